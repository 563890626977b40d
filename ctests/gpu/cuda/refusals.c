/* What can go wrong in the driver and in CUPTI: each has its reason, and none gives a wrong count. */
#include "gpu.h"

#include <cupti_result.h>
#include <stdio.h>
#include <string.h>

/* Which call reports a problem differs between machines, so the refusal may come at the add or the start. */
static void check_refusal(const char *function, int error, const char *event, int status, const char *reason)
{
    init_library();
    int set = empty_set();
    mock_fail(function, error);
    CHECK_STATUS(try_to_count(set, event), status);
    CHECK_CONTAINS(last_error(), reason);
    CHECK_EQ(mock_resources.range_profilers + mock_resources.activity_kinds, 0);

    mock_fail(function, 0);
    use_device(0);
    CHECK_EQ(count_kernel(SET_OF(INSTRUCTIONS), &small), SMALL_INSTRUCTIONS);
}

#define REFUSAL(name, ...) \
    TEST(name) { check_refusal(__VA_ARGS__); }

#define NO_PRIVILEGE \
    CUPTI_ERROR_INSUFFICIENT_PRIVILEGES, INSTRUCTIONS, PAPI_EPERM, "NVreg_RestrictProfilingToAdminUsers"
#define IN_USE PAPI_ECNFLCT, "another profiler"

REFUSAL(no_device, "cuInit", CUDA_ERROR_NO_DEVICE, INSTRUCTIONS, PAPI_ECMP, "CUDA_VISIBLE_DEVICES")
REFUSAL(a_stub_for_a_driver, "cuInit", CUDA_ERROR_STUB_LIBRARY, INSTRUCTIONS, PAPI_ECMP, "stub")
REFUSAL(no_privilege_to_initialise, "cuptiProfilerInitialize", NO_PRIVILEGE)
REFUSAL(no_privilege_to_see_the_counters, "cuptiProfilerGetCounterAvailability", NO_PRIVILEGE)
REFUSAL(no_privilege_to_enable, "cuptiRangeProfilerEnable", NO_PRIVILEGE)
REFUSAL(no_privilege_to_configure, "cuptiRangeProfilerSetConfig", NO_PRIVILEGE)
REFUSAL(another_profiler_has_the_counters, "cuptiRangeProfilerSetConfig", CUPTI_ERROR_HARDWARE_BUSY, INSTRUCTIONS,
        IN_USE)
REFUSAL(another_profiler_is_attached, "cuptiProfilerInitialize", CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED,
        INSTRUCTIONS, IN_USE)
REFUSAL(another_tracer_is_attached, "cuptiActivityEnable", CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED, LAUNCHES,
        IN_USE)

TEST(the_component_keeps_the_reason_for_which_it_is_disabled)
{
    mock_machine.chips[0] = NULL;
    init_library();
    CHECK_FAILS(PAPI_add_named_event(empty_set(), INSTRUCTIONS));
    const PAPI_component_info_t *info = PAPI_get_component_info(PAPI_get_component_index("cuda"));
    CHECK_EQ(info->disabled, PAPI_ECMP);
    CHECK_CONTAINS(info->disabled_reason, "CUDA_VISIBLE_DEVICES");
}

TEST(bad_names_are_refused)
{
    static const char *const names[] = {
        "cuda:::", "cuda:::no__such_metric", "cuda:::sm__inst_executed.nothing", "cuda:::sm__inst_executed:stat=pct",
        "cuda:::sm__inst_executed:stat=", "cuda:::sm__inst_executed.sum:stat=avg", INSTRUCTIONS ":device=2",
        INSTRUCTIONS ":device=-1", INSTRUCTIONS ":device=18446744073709551616", INSTRUCTIONS ":device=0:device=1",
        INSTRUCTIONS ":colour=red", LAUNCHES ":device=2", LAUNCHES ":stat=max",
    };
    init_with_device();
    int set = empty_set();
    for (int i = 0; i < LENGTH(names); i++)
        check_range(__FILE__, __LINE__, names[i], PAPI_add_named_event(set, names[i]), 1 - PAPI_NUM_ERRORS, -1);
    CHECK_EQ(PAPI_num_events(set), 0);
}

static void ignore_overflow(int set, void *address, long long vector, void *context)
{
    (void)set, (void)address, (void)vector, (void)context;
}

/* It would call the driver from a signal handler. */
TEST(overflow_is_refused)
{
    init_with_device();
    int set = SET_OF(INSTRUCTIONS);
    CHECK_STATUS(PAPI_overflow(set, code_of(INSTRUCTIONS), 100, 0, ignore_overflow), PAPI_ENOSUPP);
    CHECK_STATUS(PAPI_overflow(set, code_of(INSTRUCTIONS), 100, PAPI_OVERFLOW_FORCE_SW, ignore_overflow), PAPI_ENOSUPP);
    CHECK_EQ(count_kernel(set, &small), SMALL_INSTRUCTIONS);
}

TEST(a_dropped_range_is_an_error_until_the_next_start)
{
    long long value;
    init_with_device();
    int set = SET_OF(INSTRUCTIONS);
    CHECK_OK(PAPI_start(set));
    launch(&small);
    mock_machine.ranges_to_drop = 1;
    CHECK_STATUS(PAPI_read(set, &value), PAPI_ECLOST);
    CHECK_STATUS(PAPI_stop(set, &value), PAPI_ECLOST);
    CHECK_EQ(count_kernel(set, &large), LARGE_INSTRUCTIONS);
}

static void check_values(int status, const long long values[], int kernels)
{
    CHECK(status != PAPI_EBUG);
    CHECK(status != PAPI_OK || (values[0] == kernels * SMALL_INSTRUCTIONS && values[1] == kernels));
}

/* A whole measurement, in which any call may fail but none may give a wrong count. Returns whether all worked. */
static bool measure(void)
{
    long long values[2];
    CUcontext context = current_context();
    int set = empty_set();
    int status = PAPI_add_named_event(set, INSTRUCTIONS);
    status = status ? status : try_to_count(set, LAUNCHES);
    CHECK(status != PAPI_EBUG);
    for (int kernels = 1; kernels <= 3 && state_of(set) & PAPI_RUNNING; kernels++) {
        launch(&small);
        int last = kernels < 3 ? PAPI_read(set, values) : PAPI_stop(set, values);
        check_values(last, values, kernels);
        status = status ? status : last;
    }
    destroy_set(set);
    CHECK(current_context() == context);
    return status == PAPI_OK;
}

static void check_recovery(const char *function, int successes)
{
    dprintf(1, "%s fails after %d calls\n", function, successes);
    mock_fail_once(function, CUPTI_ERROR_UNKNOWN, successes);
    /* Nothing says whether a failed pop leaves the range open, so trying to stop after it is fair. */
    if (strstr(function, "PopRange"))
        mock_expect_misuse();
    int calls = mock_calls(function);
    measure();
    CHECK(mock_calls(function) > calls + successes);
    CHECK(measure());
    CHECK_EQ(mock_resources.range_profilers + mock_resources.activity_kinds, 0);
}

/* The test's own calls, and those without which nothing can be given back. */
static bool must_work(const char *function)
{
    static const char *const names[] = {"cuLaunchKernel", "cuCtxGetCurrent", "cuCtxPop", "Disable", "Release"};
    for (int i = 0; i < LENGTH(names); i++)
        if (strstr(function, names[i]))
            return true;
    return false;
}

TEST(each_call_of_a_measurement_may_fail)
{
    int injected = 0;
    init_with_device();
    CHECK(measure());
    const char *function;
    for (int i = 0; (function = mock_called_function(i)); i++) {
        int before = mock_calls(function);
        CHECK(measure());
        int calls = must_work(function) ? 0 : mock_calls(function) - before;
        for (int successes = 0; successes < calls; successes++, injected++)
            check_recovery(function, successes);
    }
    CHECK(injected > 30);
}

TEST(each_call_of_the_first_use_may_fail)
{
    static const char *const functions[] = {
        "cuInit", "cuDeviceGetCount", "cuptiGetVersion", "cuptiProfilerInitialize", "cuptiDeviceGetChipName",
        "cuptiProfilerHostInitialize", "cuptiProfilerHostGetBaseMetrics", "cuptiProfilerHostConfigAddMetrics",
        "cuptiProfilerHostGetConfigImageSize", "cuptiProfilerHostGetConfigImage", "cuptiProfilerHostGetNumOfPasses",
        "cuptiActivityRegisterCallbacks",
    };
    init_with_device();
    for (int i = 0; i < LENGTH(functions); i++)
        mock_fail(functions[i], CUPTI_ERROR_UNKNOWN);
    for (int i = 0; i < LENGTH(functions); i++) {
        dprintf(1, "%s fails\n", functions[i]);
        CHECK(!measure());
        mock_fail(functions[i], 0);
    }
    CHECK(measure());
}
