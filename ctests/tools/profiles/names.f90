! Touches fresh memory in an external procedure, which a module's procedure calls.
subroutine fill(cells, count)
  integer, intent(in) :: count
  real, intent(out) :: cells(count)
  cells = 1.0
end subroutine

module heat
contains
  subroutine step()
    real, allocatable :: cells(:)
    allocate (cells(4000000))
    call fill(cells, size(cells))
  end subroutine
end module

program simulate
  use heat
  call step()
end program
