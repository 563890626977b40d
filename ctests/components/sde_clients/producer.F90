! Every call of sde_F.F90, read back through PAPI's C interface.
module reader
  use, intrinsic :: iso_c_binding
  implicit none

  interface
    integer(c_long_long) function sde_value(name) bind(c)
      import
      character(kind=c_char), intent(in) :: name(*)
    end function
  end interface

contains

  subroutine expect(name, expected)
    character(len=*), intent(in) :: name
    integer, intent(in) :: expected
    if (sde_value('sde:::Fortran::'//name//c_null_char) /= expected) error stop 'a wrong value'
  end subroutine

  type(c_ptr) function copy_of(name)
    character(len=*), intent(in) :: name
    copy_of = transfer(sde_value('sde:::Fortran::'//name//c_null_char), copy_of)
  end function

  integer(c_long_long) function doubled(parameter) bind(c)
    type(c_ptr), value :: parameter
    integer(c_int), pointer :: number
    call c_f_pointer(parameter, number)
    doubled = 2*number
  end function
end module

program producer
  use papi_sde_fortran_wrappers
  use reader
  implicit none
  type(c_ptr) :: library, counter, found, recorder, set
  integer(c_int), target, save :: number = 21
  integer(c_int), pointer :: first_int
  character(len=20), parameter :: padded = 'number'
  integer :: status
  type(fptr_struct_t) :: table
  procedure(create_counter_t), pointer :: create
  type(c_ptr), target :: hooked

  call papif_sde_init('Fortran', library, status)
  if (status /= SDE_OK) error stop 'init'
  call papif_sde_register_counter(library, padded, PAPI_SDE_INSTANT, PAPI_SDE_int, c_loc(number))
  call papif_sde_register_fp_counter(library, 'doubled', PAPI_SDE_INSTANT, PAPI_SDE_long_long, c_funloc(doubled), c_loc(number))
  call papif_sde_add_counter_to_group(library, 'number', 'sum', PAPI_SDE_SUM)
  call papif_sde_add_counter_to_group(library, 'doubled', 'sum', PAPI_SDE_SUM)
  call papif_sde_describe_counter(library, 'sum', 'Three times the number', status)
  if (status /= SDE_OK) error stop 'describe'
  call expect('sum', 63)

  call papif_sde_create_counter(library, 'counter', PAPI_SDE_INSTANT, counter)
  call papif_sde_inc_counter(counter, 9_c_long_long)
  call papif_sde_reset_counter(counter)
  call papif_sde_get_counter_handle(library, 'counter', found)
  call papif_sde_inc_counter(found, 5_c_long_long)
  call expect('counter', 5)

  table%create_counter = c_funloc(papi_sde_create_counter)
  call c_f_procpointer(table%create_counter, create)
  if (create(library, F_str_to_C('hooked  '), PAPI_SDE_INSTANT, c_loc(hooked)) /= PAPI_OK) error stop 'hook'
  call papif_sde_inc_counter(hooked, 4_c_long_long)
  call expect('hooked', 4)

  call papif_sde_create_recorder(library, 'series', c_sizeof(number), c_funloc(papi_sde_compare_int), recorder)
  call papif_sde_record(recorder, c_sizeof(number), c_loc(number))
  call papif_sde_reset_recorder(recorder)
  do number = 3, 1, -1
    call papif_sde_record(recorder, c_sizeof(number), c_loc(number))
  end do
  call c_f_pointer(copy_of('series:MAX'), first_int)
  if (first_int /= 3) error stop 'recorder'

  call papif_sde_create_counting_set(library, 'set', set)
  call papif_sde_counting_set_insert(set, c_sizeof(number), c_sizeof(number), c_loc(number), 0)
  call c_f_pointer(copy_of('set'), first_int)
  if (first_int /= 1) error stop 'counting set'
  call papif_sde_counting_set_remove(set, c_sizeof(number), c_loc(number), 0)
  call expect('set', 0)

  call papif_sde_unregister_counter(library, 'counter')
  call papif_sde_inc_counter(counter, 1_c_long_long, status)
  if (status /= SDE_EINVAL) error stop 'unregister'
  call papif_sde_shutdown(library)
  call papif_sde_reset_recorder(recorder, status)
  if (status /= SDE_EINVAL) error stop 'shutdown'
end program
