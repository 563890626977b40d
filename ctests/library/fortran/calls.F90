! Calls the Fortran interface with software events. The argument names the part to run.
#include "fpapi.h"
#define EXPECT(condition) call expect(condition, __LINE__)
#define EXPECT_OK call expect(check == PAPI_OK, __LINE__)

module parts
  use iso_c_binding, only: c_int
  use iso_fortran_env, only: int64
  implicit none

  character(*), parameter :: faults = 'perf::PAGE-FAULTS', clock = 'perf::TASK-CLOCK'
  integer, parameter :: stray_faults = 40
  integer :: check

  interface
    subroutine touch_pages(pages) bind(c)
      import :: c_int
      integer(c_int), value :: pages
    end subroutine
    subroutine require_perf_events() bind(c)
    end subroutine
    subroutine check_loaded_library() bind(c)
    end subroutine
  end interface

contains

  subroutine expect(condition, line)
    logical, intent(in) :: condition
    integer, intent(in) :: line
    if (condition) return
    print *, 'failed at line', line, 'with check =', check
    call PAPIF_perror('last error')
    error stop 1
  end subroutine

  logical function is_faults(count, pages)
    integer(int64), intent(in) :: count
    integer, intent(in) :: pages
    is_faults = count >= pages .and. count <= pages + stray_faults
  end function

  integer function set_of_faults() result(set)
    character(PAPI_MAX_STR_LEN) :: padded
    padded = faults
    set = PAPI_NULL
    call PAPIF_create_eventset(set, check); EXPECT_OK
    call PAPIF_add_named_event(set, padded, check); EXPECT_OK
  end function

  subroutine counting()
    integer(int64) :: values(1), cycles, earlier
    integer :: set, state
    set = set_of_faults()
    call PAPIF_start(set, check); EXPECT_OK
    call PAPIF_state(set, state, check); EXPECT(state == PAPI_RUNNING)
    call touch_pages(1000)
    call PAPIF_read(set, values, check); EXPECT(is_faults(values(1), 1000))
    call PAPIF_reset(set, check); EXPECT_OK
    call touch_pages(200)
    values = 5000
    call PAPIF_accum(set, values, check); EXPECT(is_faults(values(1), 5200))
    call PAPIF_get_real_cyc(earlier)
    call PAPIF_read_ts(set, values, cycles, check); EXPECT(is_faults(values(1), 0) .and. cycles >= earlier)
    call touch_pages(300)
    call PAPIF_stop(set, values, check); EXPECT(is_faults(values(1), 300))
    call PAPIF_stop(set, values, check); EXPECT(check == PAPI_ENOTRUN)
    call PAPIF_cleanup_eventset(set, check); EXPECT_OK
    call PAPIF_destroy_eventset(set, check); EXPECT(set == PAPI_NULL)
  end subroutine

  subroutine building()
    integer :: set, codes(2), listed(4), count
    call PAPIF_event_name_to_code(faults, codes(1), check); EXPECT_OK
    call PAPIF_event_name_to_code(clock // char(0) // 'ignored', codes(2), check); EXPECT_OK
    set = PAPI_NULL
    call PAPIF_create_eventset(set, check); EXPECT_OK
    call PAPIF_assign_eventset_component(set, 0, check); EXPECT_OK
    call PAPIF_add_events(set, codes, 2, check); EXPECT_OK
    count = size(listed)
    call PAPIF_list_events(set, listed, count, check); EXPECT(count == 2 .and. all(listed(:2) == codes))
    call PAPIF_remove_event(set, codes(1), check); EXPECT_OK
    call PAPIF_remove_named_event(set, clock, check); EXPECT_OK
    call PAPIF_add_event(set, codes(1), check); EXPECT_OK
    call PAPIF_num_events(set, count); EXPECT(count == 1)
    call PAPIF_remove_events(set, codes, 1, check); EXPECT_OK
    call PAPIF_num_events(set, count); EXPECT(count == 0)
  end subroutine

  subroutine options()
    integer :: set, value
    set = set_of_faults()
    call PAPIF_get_domain(set, value, PAPI_DEFDOM, check); EXPECT(value == PAPI_DOM_USER)
    call PAPIF_set_event_domain(set, PAPI_DOM_USER + PAPI_DOM_SUPERVISOR, check); EXPECT_OK
    call PAPIF_get_domain(set, value, PAPI_DOMAIN, check); EXPECT(value == PAPI_DOM_USER + PAPI_DOM_SUPERVISOR)
    call PAPIF_get_domain(set, value, PAPI_DEFGRN, check); EXPECT(check == PAPI_EINVAL)
    call PAPIF_set_cmp_domain(PAPI_DOM_USER, 99, check); EXPECT(check == PAPI_ENOCMP)
    call PAPIF_set_cmp_granularity(PAPI_GRN_THR, 0, check); EXPECT_OK
    call PAPIF_get_granularity(set, value, PAPI_GRANUL, check); EXPECT(value == PAPI_GRN_THR)
    call PAPIF_multiplex_init(check); EXPECT_OK
    call PAPIF_get_multiplex(set, value); EXPECT(value == 0)
    call PAPIF_set_multiplex(set, check); EXPECT_OK
    call PAPIF_get_multiplex(set, value); EXPECT(value == 1)
  end subroutine

  integer(int64) function faults_of_a_child() result(count)
    integer(int64) :: values(1)
    integer :: set
    set = set_of_faults()
    call PAPIF_start(set, check); EXPECT_OK
    call execute_command_line('for i in $(seq 50); do env true; done')
    call PAPIF_stop(set, values, check); EXPECT_OK
    count = values(1)
  end function

  subroutine inheriting()
    EXPECT(faults_of_a_child() < 500)
    call PAPIF_set_inherit(PAPI_INHERIT_ALL, check); EXPECT_OK
    EXPECT(faults_of_a_child() > 500)
  end subroutine

  subroutine strings()
    character(40) :: name, description, label, note
    character(12) :: fenced
    character(PAPI_MAX_STR_LEN) :: usual
    integer :: code, again, count, flags
    name = repeat('x', len(name))
    call PAPIF_event_code_to_name(PAPI_TOT_INS, name, check); EXPECT(name == 'PAPI_TOT_INS')
    fenced = repeat('#', len(fenced))
    call PAPIF_event_code_to_name(PAPI_TOT_INS, fenced(2:9), check); EXPECT(fenced == '#        ###')
    EXPECT(check == PAPI_EBUF)
    call PAPIF_get_event_info(PAPI_TOT_CYC, fenced, description, label, count, note, flags, check); EXPECT_OK
    call PAPIF_get_event_info(PAPI_TOT_CYC, fenced(2:9), description, label, count, note, flags, check)
    EXPECT(check == PAPI_OK .and. fenced == 'P        CYC')
    call PAPIF_event_name_to_code(faults // repeat(':u=1', 40), code, check); EXPECT_OK
    call PAPIF_event_code_to_name(code, usual, check); EXPECT_OK
    call PAPIF_event_name_to_code(usual, again, check); EXPECT(check == PAPI_OK .and. again == code)
    call PAPIF_get_event_info(PAPI_TOT_CYC, name, description, label, count, note, flags, check); EXPECT_OK
    EXPECT(name == 'PAPI_TOT_CYC' .and. index(description, 'cycles') > 0 .and. index(label, 'cycles') > 0)
    EXPECT(index(description // label // note, char(0)) == 0)
    call PAPIF_query_named_event(faults // '   ', check); EXPECT_OK
    call PAPIF_query_named_event('', check); EXPECT(check < 0)
    call PAPIF_query_named_event(repeat('x', 100000), check); EXPECT(check == PAPI_ENOEVNT)
    code = PAPI_L1_DCM
    call PAPIF_enum_event(code, PAPI_ENUM_EVENTS, check); EXPECT(code == PAPI_L1_ICM)
  end subroutine

  subroutine machine()
    character(PAPI_HUGE_STR_LEN) :: vendor_name, model_name, text, name
    integer :: per_node, nodes, cpus, vendor, model, number, handle
    integer(int64) :: ends(6), memory(PAPIF_DMEM_MAXVAL)
    real :: revision, mhz
    call PAPIF_get_hardware_info(per_node, nodes, cpus, vendor, vendor_name, model, model_name, revision, mhz)
    call PAPIF_get_clockrate(number); EXPECT(number > 0 .and. nint(mhz) == number)
    call PAPIF_enum_dev_type(PAPI_DEV_TYPE_ENUM__ALL, handle, check); EXPECT_OK
    call PAPIF_get_dev_type_attr(handle, PAPI_DEV_TYPE_ATTR__INT_VENDOR_ID, number, text, check)
    EXPECT(number == vendor .and. vendor_name /= '' .and. vendor_name /= model_name)
    call PAPIF_get_dev_attr(handle, 0, PAPI_DEV_ATTR__CPU_CHAR_NAME, number, text, check); EXPECT(text == model_name)
    call PAPIF_get_dev_attr(handle, 0, PAPI_DEV_ATTR__CPU_UINT_THREAD_COUNT, number, text, check)
    EXPECT(number == cpus)
    call PAPIF_enum_dev_type(PAPI_DEV_TYPE_ENUM__ALL, handle, check); EXPECT_OK
    call PAPIF_get_dev_type_attr(handle, PAPI_DEV_TYPE_ATTR__INT_PAPI_ID, number, text, check)
    EXPECT(number == PAPI_DEV_TYPE_ID__CUDA)
    call PAPIF_get_exe_info(text, name, ends(1), ends(2), ends(3), ends(4), ends(5), ends(6), check); EXPECT_OK
    EXPECT(name == 'calls' .and. text(1:1) == '/' .and. all(ends(2:) >= ends(:5)) .and. ends(1) > 0)
    call PAPIF_get_dmem_info(memory, check); EXPECT_OK
    EXPECT(memory(PAPIF_DMEM_VMSIZE) > memory(PAPIF_DMEM_RESIDENT) .and. memory(PAPIF_DMEM_RESIDENT) > 100)
    EXPECT(popcnt(memory(PAPIF_DMEM_PAGESIZE)) == 1)
    call PAPIF_get_exe_info(text(:3), name, ends(1), ends(2), ends(3), ends(4), ends(5), ends(6), check)
    EXPECT(check == PAPI_EBUF)
    call PAPIF_get_preload(text, check); EXPECT(text == 'LD_PRELOAD')
  end subroutine

  ! The suite looks for the region in the report.
  subroutine regions()
    character(30) :: padded = 'the region'
    call PAPIF_hl_region_begin(padded, check); EXPECT_OK
    call PAPIF_hl_read('the region ', check); EXPECT_OK
    call PAPIF_hl_region_end('the region', check); EXPECT_OK
    call PAPIF_hl_stop(check); EXPECT_OK
  end subroutine

  subroutine removed_calls()
    integer(int64) :: values(1)
    integer :: codes(1), counters, same
    call PAPIF_num_counters(counters)
    call PAPIF_get_component_index('perf_event  ', same); EXPECT(same == 0)
    call PAPIF_get_component_index('absent', same); EXPECT(same == PAPI_ENOCMP)
    call PAPIF_num_hwctrs(same); EXPECT(counters >= 0 .and. counters == same)
    call PAPIF_event_name_to_code(faults, codes(1), check); EXPECT_OK
    call PAPIF_start_counters(codes, 1, check); EXPECT_OK
    call touch_pages(1000)
    call PAPIF_read_counters(values, 1, check); EXPECT(is_faults(values(1), 1000))
    call touch_pages(200)
    call PAPIF_accum_counters(values, 1, check); EXPECT(is_faults(values(1), 1200))
    call touch_pages(300)
    call PAPIF_stop_counters(values, 1, check); EXPECT(is_faults(values(1), 300))
  end subroutine

  integer function own_numbering()
    own_numbering = 42
  end function

  subroutine threads()
    integer :: number
    call PAPIF_thread_init(own_numbering, check); EXPECT_OK
    call PAPIF_thread_id(number); EXPECT(number == 42)
    call PAPIF_register_thread(check); EXPECT_OK
    call PAPIF_lock(PAPI_USR1_LOCK, check); EXPECT_OK
    call PAPIF_unlock(PAPI_USR1_LOCK, check); EXPECT_OK
    call PAPIF_unregister_thread(check); EXPECT_OK
    call PAPIF_shutdown()
    call PAPIF_is_initialized(number); EXPECT(number == PAPI_NOT_INITED)
  end subroutine
end module

program calls
  use parts
  implicit none
  character(20) :: part
  call require_perf_events()
  call check_loaded_library()
  check = PAPI_VER_CURRENT
  call PAPIF_library_init(check); EXPECT(check == PAPI_VER_CURRENT)
  call get_command_argument(1, part)
  select case (part)
  case ('counting'); call counting()
  case ('building'); call building()
  case ('options'); call options()
  case ('inheriting'); call inheriting()
  case ('strings'); call strings()
  case ('machine'); call machine()
  case ('regions'); call regions()
  case ('removed_calls'); call removed_calls()
  case ('threads'); call threads()
  case default; error stop 'no such part'
  end select
end program
