! Nested regions, tasks and a dynamic loop, under the names that constructs.c has.
module constructs
  implicit none
contains
  subroutine spin(units)
    integer, intent(in) :: units
    integer, volatile :: value
    integer :: i
    value = 0
    do i = 1, units * 1000000
      value = ieor(value, i)
    end do
  end subroutine

  subroutine in_inner_region()
    call spin(30)
  end subroutine

  subroutine in_loop()
    call spin(1)
  end subroutine

  subroutine in_task()
    call spin(3)
  end subroutine

  subroutine inner()
    !$omp parallel num_threads(2)
    call in_inner_region()
    !$omp end parallel
  end subroutine

  subroutine nested()
    !$omp parallel num_threads(2)
    call inner()
    !$omp end parallel
  end subroutine

  subroutine loop()
    integer :: i
    !$omp parallel do schedule(dynamic) num_threads(3)
    do i = 1, 90
      call in_loop()
    end do
  end subroutine

  subroutine spawn()
    integer :: i
    do i = 1, 30
      !$omp task
      call in_task()
      !$omp end task
    end do
  end subroutine

  subroutine tasks()
    !$omp parallel num_threads(3)
    !$omp single
    call spawn()
    !$omp end single
    !$omp end parallel
  end subroutine
end module

program all_constructs
  use constructs
  use omp_lib
  implicit none
  call omp_set_max_active_levels(2)
  call nested()
  call loop()
  call tasks()
end program
