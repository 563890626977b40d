! A user's program in Fortran. Exits with 0 if it counted.
module papi
  implicit none
  include 'f90papi.h'
end module

program count
  use iso_fortran_env, only: int64
  use papi
  implicit none
  integer :: check = PAPI_VER_CURRENT, set = PAPI_NULL
  integer(int64) :: nanoseconds(1) = 0

  call PAPIF_library_init(check)
  if (check /= PAPI_VER_CURRENT) error stop 'the header is not that of the library'
  call PAPIF_create_eventset(set, check)
  call PAPIF_add_named_event(set, 'perf::TASK-CLOCK', check)
  call PAPIF_start(set, check)
  call PAPIF_stop(set, nanoseconds, check)
  if (check /= PAPI_OK .or. nanoseconds(1) <= 0) error stop 'nothing was counted'
end program
