! libsde for Fortran 2003 and later. sde_lib.h describes each call.
!
! Module files differ between compilers, so compile this file with your library, and link with -lsde.
! Each papi_sde_X of C is a subroutine papif_sde_X with the same arguments, then its result if that
! is a handle, then an optional status. Names lose their trailing blanks. Pass variables and values
! with c_loc, and callbacks and comparisons with c_funloc.
!
! SPDX-License-Identifier: BSD-3-Clause
module papi_sde_fortran_wrappers
  use, intrinsic :: iso_c_binding
  implicit none
  private :: c_text, report

#include "f90papi.h"

  integer, parameter :: PAPI_SDE_RO = 0, PAPI_SDE_RW = 1, PAPI_SDE_DELTA = 0, PAPI_SDE_INSTANT = 16
  integer, parameter :: PAPI_SDE_long_long = 0, PAPI_SDE_int = 1, PAPI_SDE_double = 2, PAPI_SDE_float = 3
  integer, parameter :: PAPI_SDE_SUM = 0, PAPI_SDE_MAX = 1, PAPI_SDE_MIN = 2
  integer, parameter :: SDE_OK = 0, SDE_EINVAL = -1, SDE_ENOMEM = -2, SDE_ECMP = -4, SDE_ENOEVNT = -7, SDE_EMISC = -14

  ! The argument of papi_sde_hook_list_events. c_f_procpointer turns a member X into a procedure(X_t).
  type, bind(c) :: fptr_struct_t
    type(c_funptr) :: init, shutdown, register_counter, register_counter_cb, unregister_counter, describe_counter
    type(c_funptr) :: add_counter_to_group, create_counter, inc_counter, create_recorder
    type(c_funptr) :: create_counting_set, counting_set_insert, counting_set_remove
    type(c_funptr) :: record, reset_recorder, reset_counter, get_counter_handle
  end type

  ! For these, convert a name with F_str_to_C, and pass the variable for a new handle with c_loc.
  abstract interface
    type(c_ptr) function init_t(name) bind(c)
      import
      type(c_ptr), value :: name
    end function

    integer(c_int) function register_counter_t(library, name, mode, type, variable) bind(c)
      import
      type(c_ptr), value :: library, name, variable
      integer(c_int), value :: mode, type
    end function

    integer(c_int) function register_counter_cb_t(library, name, mode, type, callback, parameter) bind(c)
      import
      type(c_ptr), value :: library, name, parameter
      integer(c_int), value :: mode, type
      type(c_funptr), value :: callback
    end function

    integer(c_int) function unregister_counter_t(library, name) bind(c)
      import
      type(c_ptr), value :: library, name
    end function

    integer(c_int) function describe_counter_t(library, name, description) bind(c)
      import
      type(c_ptr), value :: library, name, description
    end function

    integer(c_int) function add_counter_to_group_t(library, name, group, operation) bind(c)
      import
      type(c_ptr), value :: library, name, group
      integer(c_int), value :: operation
    end function

    integer(c_int) function create_counter_t(library, name, mode, counter) bind(c)
      import
      type(c_ptr), value :: library, name, counter
      integer(c_int), value :: mode
    end function

    integer(c_int) function inc_counter_t(counter, increment) bind(c)
      import
      type(c_ptr), value :: counter
      integer(c_long_long), value :: increment
    end function

    integer(c_int) function create_recorder_t(library, name, size, compare, recorder) bind(c)
      import
      type(c_ptr), value :: library, name, recorder
      integer(c_size_t), value :: size
      type(c_funptr), value :: compare
    end function

    integer(c_int) function record_t(recorder, size, value) bind(c)
      import
      type(c_ptr), value :: recorder, value
      integer(c_size_t), value :: size
    end function

    integer(c_int) function reset_recorder_t(recorder) bind(c)
      import
      type(c_ptr), value :: recorder
    end function

    integer(c_int) function reset_counter_t(counter) bind(c)
      import
      type(c_ptr), value :: counter
    end function

    type(c_ptr) function get_counter_handle_t(library, name) bind(c)
      import
      type(c_ptr), value :: library, name
    end function
  end interface

  interface papif_sde_register_fp_counter
    module procedure papif_sde_register_counter_cb
  end interface

  interface
    type(c_ptr) function C_malloc(size) bind(c, name='malloc')
      import
      integer(c_size_t), value :: size
    end function

    subroutine C_free(memory) bind(c, name='free')
      import
      type(c_ptr), value :: memory
    end subroutine

    type(c_ptr) function papi_sde_init(name) bind(c)
      import
      character(kind=c_char), intent(in) :: name(*)
    end function

    integer(c_int) function papi_sde_shutdown(library) bind(c)
      import
      type(c_ptr), value :: library
    end function

    integer(c_int) function papi_sde_register_counter(library, name, mode, type, variable) bind(c)
      import
      type(c_ptr), value :: library, variable
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int), value :: mode, type
    end function

    integer(c_int) function papi_sde_register_counter_cb(library, name, mode, type, callback, parameter) bind(c)
      import
      type(c_ptr), value :: library, parameter
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int), value :: mode, type
      type(c_funptr), value :: callback
    end function

    integer(c_int) function papi_sde_unregister_counter(library, name) bind(c)
      import
      type(c_ptr), value :: library
      character(kind=c_char), intent(in) :: name(*)
    end function

    integer(c_int) function papi_sde_describe_counter(library, name, description) bind(c)
      import
      type(c_ptr), value :: library
      character(kind=c_char), intent(in) :: name(*), description(*)
    end function

    integer(c_int) function papi_sde_add_counter_to_group(library, name, group, operation) bind(c)
      import
      type(c_ptr), value :: library
      character(kind=c_char), intent(in) :: name(*), group(*)
      integer(c_int), value :: operation
    end function

    type(c_ptr) function papi_sde_get_counter_handle(library, name) bind(c)
      import
      type(c_ptr), value :: library
      character(kind=c_char), intent(in) :: name(*)
    end function

    integer(c_int) function papi_sde_create_counter(library, name, mode, counter) bind(c)
      import
      type(c_ptr), value :: library
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int), value :: mode
      type(c_ptr), intent(out) :: counter
    end function

    integer(c_int) function papi_sde_inc_counter(counter, increment) bind(c)
      import
      type(c_ptr), value :: counter
      integer(c_long_long), value :: increment
    end function

    integer(c_int) function papi_sde_reset_counter(counter) bind(c)
      import
      type(c_ptr), value :: counter
    end function

    integer(c_int) function papi_sde_create_recorder(library, name, size, compare, recorder) bind(c)
      import
      type(c_ptr), value :: library
      character(kind=c_char), intent(in) :: name(*)
      integer(c_size_t), value :: size
      type(c_funptr), value :: compare
      type(c_ptr), intent(out) :: recorder
    end function

    integer(c_int) function papi_sde_record(recorder, size, value) bind(c)
      import
      type(c_ptr), value :: recorder, value
      integer(c_size_t), value :: size
    end function

    integer(c_int) function papi_sde_reset_recorder(recorder) bind(c)
      import
      type(c_ptr), value :: recorder
    end function

    integer(c_int) function papi_sde_create_counting_set(library, name, set) bind(c)
      import
      type(c_ptr), value :: library
      character(kind=c_char), intent(in) :: name(*)
      type(c_ptr), intent(out) :: set
    end function

    integer(c_int) function papi_sde_counting_set_insert(set, element_size, key_size, element, type_id) bind(c)
      import
      type(c_ptr), value :: set, element
      integer(c_size_t), value :: element_size, key_size
      integer(c_int), value :: type_id
    end function

    integer(c_int) function papi_sde_counting_set_remove(set, key_size, element, type_id) bind(c)
      import
      type(c_ptr), value :: set, element
      integer(c_size_t), value :: key_size
      integer(c_int), value :: type_id
    end function

    integer(c_int) function papi_sde_compare_long_long(left, right) bind(c)
      import
      type(c_ptr), value :: left, right
    end function

    integer(c_int) function papi_sde_compare_int(left, right) bind(c)
      import
      type(c_ptr), value :: left, right
    end function

    integer(c_int) function papi_sde_compare_double(left, right) bind(c)
      import
      type(c_ptr), value :: left, right
    end function

    integer(c_int) function papi_sde_compare_float(left, right) bind(c)
      import
      type(c_ptr), value :: left, right
    end function
  end interface

contains

  pure function c_text(text)
    character(len=*), intent(in) :: text
    character(kind=c_char, len=len_trim(text) + 1) :: c_text
    c_text = trim(text)//c_null_char
  end function

  ! A copy as a C string, which C_free releases. It is null if there is no memory.
  function F_str_to_C(text) result(copy)
    character(len=*), intent(in) :: text
    type(c_ptr) :: copy
    character(kind=c_char), pointer :: characters(:)
    copy = C_malloc(int(len(c_text(text)), c_size_t))
    if (.not. c_associated(copy)) return
    call c_f_pointer(copy, characters, [len(c_text(text))])
    characters = transfer(c_text(text), characters)
  end function

  subroutine report(result, status)
    integer(c_int), intent(in) :: result
    integer, intent(out), optional :: status
    if (present(status)) status = result
  end subroutine

  subroutine papif_sde_init(name, library, status)
    character(len=*), intent(in) :: name
    type(c_ptr), intent(out) :: library
    integer, intent(out), optional :: status
    library = papi_sde_init(c_text(name))
    if (present(status)) status = merge(SDE_OK, SDE_EINVAL, c_associated(library))
  end subroutine

  subroutine papif_sde_shutdown(library, status)
    type(c_ptr), intent(in) :: library
    integer, intent(out), optional :: status
    call report(papi_sde_shutdown(library), status)
  end subroutine

  subroutine papif_sde_register_counter(library, name, mode, type, variable, status)
    type(c_ptr), intent(in) :: library, variable
    character(len=*), intent(in) :: name
    integer, intent(in) :: mode, type
    integer, intent(out), optional :: status
    call report(papi_sde_register_counter(library, c_text(name), int(mode, c_int), int(type, c_int), variable), status)
  end subroutine

  subroutine papif_sde_register_counter_cb(library, name, mode, type, callback, parameter, status)
    type(c_ptr), intent(in) :: library, parameter
    character(len=*), intent(in) :: name
    integer, intent(in) :: mode, type
    type(c_funptr), intent(in) :: callback
    integer, intent(out), optional :: status
    call report(papi_sde_register_counter_cb(library, c_text(name), int(mode, c_int), int(type, &
                c_int), callback, parameter), status)
  end subroutine

  subroutine papif_sde_unregister_counter(library, name, status)
    type(c_ptr), intent(in) :: library
    character(len=*), intent(in) :: name
    integer, intent(out), optional :: status
    call report(papi_sde_unregister_counter(library, c_text(name)), status)
  end subroutine

  subroutine papif_sde_describe_counter(library, name, description, status)
    type(c_ptr), intent(in) :: library
    character(len=*), intent(in) :: name, description
    integer, intent(out), optional :: status
    call report(papi_sde_describe_counter(library, c_text(name), c_text(description)), status)
  end subroutine

  subroutine papif_sde_add_counter_to_group(library, name, group, operation, status)
    type(c_ptr), intent(in) :: library
    character(len=*), intent(in) :: name, group
    integer, intent(in) :: operation
    integer, intent(out), optional :: status
    call report(papi_sde_add_counter_to_group(library, c_text(name), c_text(group), int(operation, c_int)), status)
  end subroutine

  subroutine papif_sde_get_counter_handle(library, name, handle, status)
    type(c_ptr), intent(in) :: library
    character(len=*), intent(in) :: name
    type(c_ptr), intent(out) :: handle
    integer, intent(out), optional :: status
    handle = papi_sde_get_counter_handle(library, c_text(name))
    if (present(status)) status = merge(SDE_OK, SDE_EINVAL, c_associated(handle))
  end subroutine

  subroutine papif_sde_create_counter(library, name, mode, counter, status)
    type(c_ptr), intent(in) :: library
    character(len=*), intent(in) :: name
    integer, intent(in) :: mode
    type(c_ptr), intent(out) :: counter
    integer, intent(out), optional :: status
    call report(papi_sde_create_counter(library, c_text(name), int(mode, c_int), counter), status)
  end subroutine

  subroutine papif_sde_inc_counter(counter, increment, status)
    type(c_ptr), intent(in) :: counter
    integer(c_long_long), intent(in) :: increment
    integer, intent(out), optional :: status
    call report(papi_sde_inc_counter(counter, increment), status)
  end subroutine

  subroutine papif_sde_reset_counter(counter, status)
    type(c_ptr), intent(in) :: counter
    integer, intent(out), optional :: status
    call report(papi_sde_reset_counter(counter), status)
  end subroutine

  subroutine papif_sde_create_recorder(library, name, size, compare, recorder, status)
    type(c_ptr), intent(in) :: library
    character(len=*), intent(in) :: name
    integer(c_size_t), intent(in) :: size
    type(c_funptr), intent(in) :: compare
    type(c_ptr), intent(out) :: recorder
    integer, intent(out), optional :: status
    call report(papi_sde_create_recorder(library, c_text(name), size, compare, recorder), status)
  end subroutine

  subroutine papif_sde_record(recorder, size, value, status)
    type(c_ptr), intent(in) :: recorder, value
    integer(c_size_t), intent(in) :: size
    integer, intent(out), optional :: status
    call report(papi_sde_record(recorder, size, value), status)
  end subroutine

  subroutine papif_sde_reset_recorder(recorder, status)
    type(c_ptr), intent(in) :: recorder
    integer, intent(out), optional :: status
    call report(papi_sde_reset_recorder(recorder), status)
  end subroutine

  subroutine papif_sde_create_counting_set(library, name, set, status)
    type(c_ptr), intent(in) :: library
    character(len=*), intent(in) :: name
    type(c_ptr), intent(out) :: set
    integer, intent(out), optional :: status
    call report(papi_sde_create_counting_set(library, c_text(name), set), status)
  end subroutine

  subroutine papif_sde_counting_set_insert(set, element_size, key_size, element, type_id, status)
    type(c_ptr), intent(in) :: set, element
    integer(c_size_t), intent(in) :: element_size, key_size
    integer, intent(in) :: type_id
    integer, intent(out), optional :: status
    call report(papi_sde_counting_set_insert(set, element_size, key_size, element, int(type_id, c_int)), status)
  end subroutine

  subroutine papif_sde_counting_set_remove(set, key_size, element, type_id, status)
    type(c_ptr), intent(in) :: set, element
    integer(c_size_t), intent(in) :: key_size
    integer, intent(in) :: type_id
    integer, intent(out), optional :: status
    call report(papi_sde_counting_set_remove(set, key_size, element, int(type_id, c_int)), status)
  end subroutine

end module
