/* The nvml component, on the mock in ../mocks. */
#include "counting.h"
#include "mock.h"

#include <dlfcn.h>
#include <nvml.h>
#include <stdlib.h>
#include <string.h>

#define FIRST "nvml:::NVIDIA_Mock_GH100:device_0:"
#define SECOND "nvml:::NVIDIA_Mock_GA100:device_1:"

static struct mock_sensors *const first = &mock_machine.sensors[0], *const second = &mock_machine.sensors[1];

static int add(const char *event)
{
    int set = PAPI_NULL;
    CHECK_EQ(PAPI_library_init(PAPI_VER_CURRENT), PAPI_VER_CURRENT);
    CHECK_OK(PAPI_create_eventset(&set));
    int status = PAPI_add_named_event(set, event);
    return status == PAPI_OK ? set : status;
}

static int running(const char *event)
{
    int set = add(event);
    CHECK_OK(set < 0 ? set : PAPI_start(set));
    return set;
}

static const PAPI_component_info_t *component(void)
{
    return PAPI_get_component_info(PAPI_get_component_index("nvml"));
}

TEST(levels_are_reported_as_they_are_with_their_units)
{
    static const struct {
        const char *name, *units;
        long long value;
    } events[] = {
        {FIRST "power", "mW", 123456},
        {SECOND "power", "mW", 654321},
        {"nvml:::device_1:power", "mW", 654321},
        {FIRST "gpu_inst_power", "mW", 123457},
        {FIRST "gpu_memory_avg_power", "mW", 12345},
        {FIRST "temperature", "degrees C", 61},
        {FIRST "gpu_utilization", "%", 97},
        {FIRST "memory_utilization", "%", 43},
        {FIRST "graphics_clock", "MHz", 1499},
        {FIRST "sm_clock", "MHz", 1500},
        {FIRST "memory_clock", "MHz", 1501},
        {FIRST "graphics_max_clock", "MHz", 1999},
        {FIRST "sm_max_clock", "MHz", 2000},
        {FIRST "memory_max_clock", "MHz", 2001},
        {FIRST "total_memory", "bytes", 80LL << 30},
        {FIRST "allocated_memory", "bytes", (10LL << 30) + (512 << 20)},
        {FIRST "unallocated_memory", "bytes", (70LL << 30) - (512 << 20)},
        {FIRST "pstate", "", 2},
        {FIRST "power_management_limit", "mW", 500000},
        {FIRST "power_management_limit_constraint_min", "mW", 200000},
        {FIRST "power_management_limit_constraint_max", "mW", 700000},
    };
    *first = (struct mock_sensors){.milliwatts = 123456, .limit_milliwatts = 500000, .celsius = 61, .gpu_percent = 97,
                                     .memory_percent = 43, .sm_megahertz = 1500, .pstate = 2, .used_bytes = 10LL << 30};
    second->milliwatts = 654321;
    for (int i = 0; i < LENGTH(events); i++) {
        PAPI_event_info_t info;
        int set = running(events[i].name);
        CHECK_OK(PAPI_reset(set));
        check_equal(__FILE__, __LINE__, events[i].name, stop_one(set), events[i].value);
        CHECK_OK(PAPI_get_event_info(code_of(events[i].name), &info));
        CHECK_STR(info.units, events[i].units);
    }
}

TEST(energy_and_errors_count_from_the_start)
{
    static const long long expected[] = {250, 3, 1, 0, 0, 4};
    long long values[LENGTH(expected)];
    *first = (struct mock_sensors){.millijoules = 1ULL << 40, .corrected_errors = 70, .uncorrected_errors = 9};
    add(FIRST "power");
    int set =
        SET_OF(FIRST "total_energy_consumption", FIRST "memory_single_ecc_errors", FIRST "memory_double_ecc_errors",
               FIRST "l2_single_ecc_errors", FIRST "1l_double_ecc_errors", FIRST "total_ecc_errors");
    CHECK_OK(PAPI_start(set));
    first->millijoules += 250;
    first->corrected_errors += 3;
    first->uncorrected_errors += 1;
    CHECK_OK(PAPI_stop(set, values));
    for (int i = 0; i < LENGTH(expected); i++)
        CHECK_EQ(values[i], expected[i]);
}

TEST(the_listing_has_what_each_device_can_report)
{
    int code = PAPI_NATIVE_MASK, listed[2] = {0};
    CHECK_STATUS(add(FIRST "fan_speed"), PAPI_ENOEVNT);
    CHECK_STATUS(add(SECOND "total_energy_consumption"), PAPI_ENOEVNT);
    CHECK_STATUS(add("nvml:::NVIDIA_Mock_GA100:device_0:power"), PAPI_ENOEVNT);
    CHECK_STATUS(add("nvml:::device_2:power"), PAPI_ENOEVNT);
    for (int how = PAPI_ENUM_FIRST; PAPI_enum_cmp_event(&code, how, component()->CmpIdx) == PAPI_OK;
         how = PAPI_ENUM_EVENTS) {
        PAPI_event_info_t info;
        CHECK_OK(PAPI_get_event_info(code, &info));
        CHECK(add(info.symbol) >= 0);
        bool is_second = strstr(info.symbol, SECOND);
        CHECK(is_second || strstr(info.symbol, FIRST));
        listed[is_second]++;
    }
    CHECK_EQ(listed[0], 29);
    CHECK_EQ(listed[1], 27);
}

TEST(the_library_is_loaded_only_for_its_events)
{
    CHECK_FAILS(add("no_such_event"));
    CHECK_EQ(component()->disabled, PAPI_EDELAY_INIT);
    CHECK(!dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_NOLOAD));
    running(FIRST "power");
    CHECK_EQ(component()->disabled, PAPI_OK);
    PAPI_shutdown();
    running(FIRST "power");
    CHECK_EQ(mock_calls("nvmlInit"), 1);
    CHECK_EQ(mock_calls("cuInit"), 0);
}

TEST(the_power_limit_is_written_within_its_bounds)
{
    first->limit_milliwatts = second->limit_milliwatts = 500000;
    int set = running(SECOND "power_management_limit");
    CHECK_OK(PAPI_write(set, (long long[]){300000}));
    CHECK_EQ(read_one(set), 300000);
    CHECK_EQ(first->limit_milliwatts, 500000);

    CHECK_STATUS(PAPI_write(set, (long long[]){(1LL << 32) + 400000}), PAPI_EINVAL);
    CHECK_STATUS(PAPI_write(set, (long long[]){199999}), PAPI_EINVAL);
    CHECK_CONTAINS(last_error(), "from 200000 to 700000 mW");
    mock_fail("nvmlDeviceSetPowerManagementLimit", NVML_ERROR_NO_PERMISSION);
    CHECK_STATUS(PAPI_write(set, (long long[]){400000}), PAPI_EPERM);
    CHECK_EQ(read_one(set), 300000);
    CHECK_FAILS(PAPI_write(running(FIRST "temperature"), (long long[]){300000}));
}

/* NVML takes locks, so it cannot be polled from a signal handler. */
TEST(overflow_is_refused)
{
    const char *event = FIRST "total_energy_consumption";
    int set = add(event);
    CHECK_STATUS(PAPI_overflow(set, code_of(event), 1, PAPI_OVERFLOW_FORCE_SW, (PAPI_overflow_handler_t)abort),
                 PAPI_ENOSUPP);
}

static void check_disabled(const char *reason)
{
    CHECK_STATUS(add(FIRST "power"), PAPI_ECMP);
    CHECK_CONTAINS(component()->disabled_reason, reason);
}

TEST(each_failure_to_start_has_its_reason)
{
    setenv("PAPI_NVML_MAIN", "/no/such/library", 1);
    check_disabled("/no/such/library");
    setenv("PAPI_NVML_MAIN", "libm.so.6", 1);
    check_disabled("PAPI_NVML_MAIN does not name NVML");
    unsetenv("PAPI_NVML_MAIN");
    mock_fail("nvmlInit", NVML_ERROR_DRIVER_NOT_LOADED);
    check_disabled("not loaded");
    mock_fail("nvmlInit", NVML_ERROR_LIB_RM_VERSION_MISMATCH);
    check_disabled("different versions");
    mock_fail("nvmlInit", 0);
    mock_machine.chips[0] = NULL;
    check_disabled("no GPU");
    mock_machine.chips[0] = "GH100";
    mock_fail("nvmlDeviceGetHandleByIndex", NVML_ERROR_NO_PERMISSION);
    check_disabled("may not use");
    mock_fail("nvmlDeviceGetHandleByIndex", 0);
    running(FIRST "power");
}

/* This is how PAPI's papi_component_avail finds out whether a delayed component works. */
TEST(a_listing_updates_the_info_that_the_program_holds)
{
    int code = PAPI_NATIVE_MASK;
    CHECK_EQ(PAPI_library_init(PAPI_VER_CURRENT), PAPI_VER_CURRENT);
    const PAPI_component_info_t *held = component();
    CHECK_EQ(held->disabled, PAPI_EDELAY_INIT);
    CHECK_OK(PAPI_enum_cmp_event(&code, PAPI_ENUM_FIRST, held->CmpIdx));
    CHECK_EQ(held->disabled, PAPI_OK);
    CHECK(held->num_native_events > 0);
}

TEST(a_device_of_another_job_does_not_hide_the_rest)
{
    mock_fail_once("nvmlDeviceGetHandleByIndex", NVML_ERROR_NO_PERMISSION, 0);
    running(SECOND "power");
    CHECK_STATUS(add(FIRST "power"), PAPI_ENOEVNT);
}

TEST(a_failed_query_is_an_error_and_not_a_value)
{
    long long value;
    int set = running(FIRST "power");
    mock_fail("nvmlDeviceGetPowerUsage", NVML_ERROR_GPU_IS_LOST);
    CHECK_STATUS(PAPI_read(set, &value), PAPI_ECLOST);
    mock_fail("nvmlDeviceGetPowerUsage", 12345);
    CHECK_STATUS(PAPI_read(set, &value), PAPI_ECMP);
}
