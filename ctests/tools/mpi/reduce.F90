! Five reductions of four integers, through the binding that BINDING names.
program reduce
#ifdef BINDING
  use BINDING
  implicit none
#else
  implicit none
  include 'mpif.h'
#endif
  integer :: values(4) = 1, i, error
  call MPI_Init(error)
  do i = 1, 5
    call MPI_Allreduce(MPI_IN_PLACE, values, 4, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  end do
  call MPI_Finalize(error)
  if (values(4) /= 32) stop 1
end program
