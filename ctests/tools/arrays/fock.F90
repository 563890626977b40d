! Moves known amounts with the real Global Arrays, on two ranks; fock.expected has them for one.
program fock
  implicit none
#include "mafdecls.fh"
#include "global.fh"
  integer :: density, phases, rank
  integer(4) :: status

  call mpi_init(status)
  call ga_initialize()
  call check(ma_init(MT_DBL, 100000, 100000))
  rank = ga_nodeid()

  call check(ga_create(MT_DBL, 20, 30, 'density matrix  ', -1, -1, density))
  call blocking(density, 10 * rank + 1)
  call listed(density, 10 * rank + 1)
  call check(ga_destroy(density))
  call check(nga_create(MT_DCPL, 3, [4, 5, 6], 'phases', [-1, -1, -1], phases))
  call check(phases == density)
  call non_blocking(phases, 2 * rank + 1)
  call collective(rank)

  call ga_terminate()
  call mpi_finalize(status)
end program

subroutine check(condition)
  implicit none
  logical, intent(in) :: condition
  if (.not. condition) call ga_error('a check has failed', 1)
end subroutine

! 5 by 8 doubles are 320 bytes.
subroutine blocking(array, row)
  implicit none
  integer, intent(in) :: array, row
  double precision :: sent(5, 8), got(5, 8)
  integer :: i
  sent = 1
  call ga_put(array, row, row + 4, 3, 10, sent, 5)
  call ga_acc(array, row, row + 4, 3, 10, sent, 5, 2d0)
  call ga_sync()
  do i = 1, 3
    call ga_get(array, row, row + 4, 3, 10, got, 5)
  end do
  call check(all(nint(got) == 3))
end subroutine

! ga_scatter_acc is left out, because it crashes in GA 5.8.2 even without the wrappers.
subroutine listed(array, row)
  implicit none
  integer, intent(in) :: array, row
  double precision :: got(2)
  call ga_scatter(array, [4d0, 5d0], [row, row], [1, 30], 2)
  call ga_sync()
  call ga_gather(array, got, [row, row], [1, 30], 2)
  call check(all(nint(got) == [4, 5]))
end subroutine

! 2 by 3 by 4 double complex numbers are 384 bytes.
subroutine non_blocking(array, row)
  implicit none
  integer, intent(in) :: array, row
  complex(8), asynchronous :: sent(2, 3, 4), got(2, 3, 4)
  integer :: request
  sent = (1, 2)
  call nga_nbput(array, [row, 1, 2], [row + 1, 3, 5], sent, [2, 3], request)
  call nga_nbwait(request)
  call ga_sync()
  call nga_nbacc(array, [row, 1, 2], [row + 1, 3, 5], sent, [2, 3], (1d0, 0d0), request)
  call nga_nbwait(request)
  call ga_sync()
  call nga_nbget(array, [row, 1, 2], [row + 1, 3, 5], got, [2, 3], request)
  call nga_nbwait(request)
  call check(all(nint(aimag(got)) == 4))
end subroutine

subroutine collective(rank)
  implicit none
  integer, intent(in) :: rank
  integer :: numbers(5)
  numbers = rank
  call ga_brdcst(1, numbers, 40, 1)
  call ga_igop(2, numbers, 3, '+')
  call check(all(numbers == [2, 2, 2, 1, 1]))
end subroutine
