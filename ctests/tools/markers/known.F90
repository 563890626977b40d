! Regions in Fortran, whose names are padded with blanks.
program known
#ifdef LIKWID_PERFMON
  use likwid
#define BEGIN(name) call likwid_markerStartRegion(name)
#define FINISH(name) call likwid_markerStopRegion(name)
#else
#define BEGIN(name) call PAPIF_hl_region_begin(name, check); if (check /= 0) stop 1
#define FINISH(name) call PAPIF_hl_region_end(name, check); if (check /= 0) stop 1
#endif
  implicit none
  character(len=20) :: padded = 'inner'
  integer :: check, step
#ifdef LIKWID_PERFMON
  integer :: room = 4
  double precision :: events(4), seconds
  call likwid_markerInit()
  call likwid_markerThreadInit()
  call likwid_markerRegisterRegion('inner')
#endif

  BEGIN('outer')
  do step = 1, 3
    BEGIN(padded)
    call touch(200)
    FINISH('inner')
  end do
  FINISH('outer')

#ifdef LIKWID_PERFMON
  call likwid_markerGetRegion(padded, room, events, seconds, check)
  if (room /= 1 .or. check /= 3 .or. events(1) < 600 .or. seconds <= 0) stop 1
  call likwid_markerNextGroup()
  call likwid_markerClose()
#endif

contains

  subroutine touch(pages)
    use iso_c_binding, only: c_int
    integer, intent(in) :: pages
    interface
      subroutine touch_from_fortran(pages) bind(c)
        import c_int
        integer(c_int), value :: pages
      end subroutine
    end interface
    call touch_from_fortran(pages)
  end subroutine
end program
