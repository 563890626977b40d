/* Devices, contexts, threads and forks. */
#include "gpu.h"

#include <stdio.h>
#include <stdlib.h>

TEST(a_set_spans_devices_of_different_chips)
{
    long long values[3];
    init_library();
    CUcontext second = use_device(1), first = use_device(0);
    int set =
        SET_OF(FMAS ":device=1", FMAS ":device=0", "cuda:::sm__sass_thread_inst_executed_op_ffma_pred_on.avg:device=1");
    CHECK_OK(PAPI_start(set));
    for (int i = 1; i <= 3; i++) {
        launch_in(first, &small);
        launch_in(second, &large);
        CHECK_OK(PAPI_read(set, values));
        CHECK_EQ(values[0], i * LARGE_FMAS);
        CHECK_EQ(values[1], i * SMALL_FMAS);
        CHECK_EQ(values[2], i * LARGE_FMAS / MOCK_UNITS);
    }
}

/* A GH100 counts these four in one pass, and a GA100 does not. */
static int add_four_metrics(int set, int device)
{
    static const char *const metrics[] = {"sm__inst_executed", "dram__bytes", "sm__inst_executed_pipe_fma",
                                          "sm__inst_executed_pipe_fp64"};
    int status = PAPI_OK;
    for (int i = 0; i < LENGTH(metrics) && status == PAPI_OK; i++) {
        char name[128];
        snprintf(name, sizeof name, "cuda:::%s.sum:device=%d", metrics[i], device);
        status = PAPI_add_named_event(set, name);
    }
    return status;
}

TEST(passes_are_counted_for_the_chip_of_each_device)
{
    init_with_device();
    int set = empty_set();
    CHECK_STATUS(add_four_metrics(set, 1), PAPI_EMULPASS);
    CHECK_OK(add_four_metrics(set, 0));
}

TEST(a_metric_that_the_current_device_lacks_is_counted_on_the_first_that_has_it)
{
    static const struct mock_kernel kernel = {"kernel", 1, {{"sm__inst_executed_pipe_tensor_op_gmma", {3}, 0}}};
    mock_machine.chips[0] = "GA100";
    mock_machine.chips[1] = "GH100";
    init_library();
    CUcontext second = use_device(1);
    use_device(0);
    int set = SET_OF("cuda:::sm__inst_executed_pipe_tensor_op_gmma.sum");
    CHECK_OK(PAPI_start(set));
    launch_in(second, &kernel);
    CHECK_EQ(stop_one(set), 3);
}

TEST(a_counter_without_a_device_follows_the_program_and_makes_no_context)
{
    init_library();
    setenv("MOCK_NO_CONTEXTS", "1", 1);
    int early = SET_OF(FMAS);
    unsetenv("MOCK_NO_CONTEXTS");
    use_device(1);
    setenv("MOCK_NO_CONTEXTS", "1", 1);
    CHECK_EQ(count_kernel(early, &small), SMALL_FMAS);
    CHECK_EQ(count_kernel(SET_OF("PAPI_CUDA_FP32_FMA"), &large), LARGE_FMAS);
    unsetenv("MOCK_NO_CONTEXTS");
    use_device(0);
    CHECK_EQ(count_kernel(early, &large), LARGE_FMAS);
}

static void *start_a_new_set(void *set)
{
    CHECK_OK(PAPI_start(*(int *)set = SET_OF(FMAS)));
    return NULL;
}

TEST(a_thread_without_a_context_counts_the_device_that_is_in_use)
{
    int set;
    init_library();
    use_device(1);
    run_in_thread(start_a_new_set, &set);
    launch(&small);
    CHECK_EQ(stop_one(set), SMALL_FMAS);
}

TEST(a_set_that_started_before_the_choice_of_another_device_gives_an_error_and_no_zero)
{
    long long value;
    init_library();
    int set = SET_OF(FMAS);
    CHECK_OK(PAPI_start(set));
    use_device(1);
    launch(&small);
    CHECK_STATUS(PAPI_stop(set, &value), PAPI_ECLOST);
    CHECK_CONTAINS(last_error(), "after cudaSetDevice");
    CHECK_EQ(count_kernel(set, &small), SMALL_FMAS);
}

/* Checks that the stack holds `below` under `top`, and nothing else. */
static void check_stack(CUcontext below, CUcontext top)
{
    CUcontext popped;
    CHECK(cuCtxPopCurrent(&popped) == CUDA_SUCCESS && popped == top);
    CHECK(cuCtxPopCurrent(&popped) == CUDA_SUCCESS && popped == below);
    CHECK(!current_context());
    CHECK(cuCtxPushCurrent(below) == CUDA_SUCCESS && cuCtxPushCurrent(top) == CUDA_SUCCESS);
}

TEST(every_call_leaves_the_callers_contexts_as_they_were)
{
    long long values[3] = {0};
    CUcontext top;
    init_library();
    CUcontext below = use_device(0);
    CHECK_CU(cuCtxCreate(&top, NULL, 0, 1));
    int set = SET_OF(FMAS ":device=0", FMAS ":device=1", LAUNCHES);
    check_stack(below, top);
#define KEEPS_STACK(call) (CHECK_OK(call), check_stack(below, top))
    KEEPS_STACK(PAPI_start(set));
    KEEPS_STACK(PAPI_read(set, values));
    KEEPS_STACK(PAPI_accum(set, values));
    KEEPS_STACK(PAPI_reset(set));
    KEEPS_STACK(PAPI_stop(set, values));
    KEEPS_STACK(PAPI_cleanup_eventset(set));
}

TEST(a_set_started_before_the_program_uses_cuda_counts_the_primary_context)
{
    init_library();
    int set = SET_OF(INSTRUCTIONS);
    CHECK_OK(PAPI_start(set));
    CHECK(!current_context());
    use_device(0);
    launch(&small);
    CHECK_EQ(stop_one(set), SMALL_INSTRUCTIONS);
}

TEST(the_context_that_is_current_at_the_add_is_counted)
{
    CUcontext own;
    init_library();
    CUcontext primary = use_device(0);
    CHECK_CU(cuCtxCreate(&own, NULL, 0, 0));
    int set = SET_OF(INSTRUCTIONS);
    CHECK_CU(cuCtxPopCurrent(NULL));
    CHECK_OK(PAPI_start(set));
    launch_in(own, &small);
    launch_in(primary, &large);
    CHECK_EQ(stop_one(set), SMALL_INSTRUCTIONS);
}

TEST(a_device_that_no_event_names_gets_no_context)
{
    unsigned flags;
    int active;
    init_with_device();
    count_kernel(SET_OF(INSTRUCTIONS), &small);
    count_kernel(SET_OF(LAUNCHES), &small);
    CHECK_CU(cuDevicePrimaryCtxGetState(1, &flags, &active));
    CHECK(!active);
}

TEST(a_device_reset_loses_the_counts_until_the_next_start)
{
    long long value;
    init_with_device();
    int set = SET_OF(INSTRUCTIONS);
    CHECK_OK(PAPI_start(set));
    launch(&small);
    CHECK_CU(cuDevicePrimaryCtxReset(0));
    use_device(0);
    CHECK_STATUS(PAPI_read(set, &value), PAPI_ECLOST);
    CHECK_STATUS(PAPI_stop(set, &value), PAPI_ECLOST);
    CHECK_EQ(count_kernel(set, &large), LARGE_INSTRUCTIONS);
}

TEST(a_set_outlives_the_context_of_its_add)
{
    CUcontext own;
    init_with_device();
    CHECK_CU(cuCtxCreate(&own, NULL, 0, 0));
    int set = SET_OF(INSTRUCTIONS);
    CHECK_EQ(count_kernel(set, &small), SMALL_INSTRUCTIONS);
    CHECK_CU(cuCtxDestroy(own));
    CHECK_EQ(count_kernel(set, &large), LARGE_INSTRUCTIONS);
}

TEST(a_device_serves_one_running_set)
{
    init_with_device();
    int first = SET_OF(INSTRUCTIONS);
    CHECK_OK(PAPI_start(first));
    launch(&small);
    int second = SET_OF(FMAS ":device=1", DRAM_BYTES ":device=0");
    CHECK_STATUS(PAPI_start(second), PAPI_ECNFLCT);
    CHECK_EQ(mock_resources.open_ranges, 1);
    CHECK_EQ(stop_one(first), SMALL_INSTRUCTIONS);
    CHECK_OK(PAPI_start(second));
}

TEST(shutdown_gives_back_the_profilers_and_contexts)
{
    init_with_device();
    CHECK_OK(PAPI_start(SET_OF(FMAS ":device=0", FMAS ":device=1", LAUNCHES)));
    CHECK_EQ(mock_resources.range_profilers, 2);
    PAPI_shutdown();
    CHECK_EQ(mock_resources.range_profilers, 0);
    CHECK_EQ(mock_resources.activity_kinds, 0);
    CHECK_EQ(mock_resources.primary_retains[0], 1);
    CHECK_EQ(mock_resources.primary_retains[1], 0);
    init_library();
    CHECK_EQ(count_kernel(SET_OF(FMAS), &small), SMALL_FMAS);
}

static void *count_on_device(void *argument)
{
    int device = (intptr_t)argument;
    char fmas[128], launches[128];
    long long values[2];
    snprintf(fmas, sizeof fmas, FMAS ":device=%d", device);
    snprintf(launches, sizeof launches, LAUNCHES ":device=%d", device);
    use_device(device);
    for (int run = 0; run < 20; run++) {
        int set = SET_OF(fmas, launches);
        CHECK_OK(PAPI_start(set));
        for (int i = 1; i <= 5; i++) {
            launch(device % 2 ? &large : &small);
            CHECK_OK(i < 5 ? PAPI_read(set, values) : PAPI_stop(set, values));
            CHECK_EQ(values[0], i * (device % 2 ? LARGE_FMAS : SMALL_FMAS));
            CHECK_EQ(values[1], i);
        }
        destroy_set(set);
    }
    return NULL;
}

TEST(threads_count_on_a_device_each)
{
    pthread_t threads[4];
    mock_machine.chips[2] = mock_machine.chips[3] = "GH100";
    init_library();
    for (intptr_t i = 0; i < LENGTH(threads); i++)
        threads[i] = start_thread(count_on_device, (void *)i);
    for (int i = 0; i < LENGTH(threads); i++)
        join_thread(threads[i]);
}

static void *start_and_launch(void *set)
{
    use_device(0);
    *(int *)set = SET_OF(INSTRUCTIONS);
    CHECK_OK(PAPI_start(*(int *)set));
    launch(&small);
    return NULL;
}

TEST(a_thread_without_a_context_stops_the_set_of_one_that_has_ended)
{
    int set;
    init_library();
    run_in_thread(start_and_launch, &set);
    CHECK_EQ(stop_one(set), SMALL_INSTRUCTIONS);
    CHECK(!current_context());
}

static int set_at_exit;

static void stop_at_exit(void)
{
    long long values[2];
    CHECK_EQ(cuCtxSynchronize(), CUDA_ERROR_DEINITIALIZED);
    CHECK_EQ(mock_resources.range_profilers, 0);
    CHECK_OK(PAPI_read(set_at_exit, values));
    CHECK_OK(PAPI_stop(set_at_exit, values));
    CHECK_EQ(values[0], SMALL_INSTRUCTIONS);
    CHECK_EQ(values[1], SMALL_TIME);
    CHECK_STATUS(PAPI_start(set_at_exit), PAPI_ECMP);
    PAPI_shutdown();
}

TEST(a_tools_exit_handler_gets_the_counts_after_the_driver_has_shut_down)
{
    atexit(stop_at_exit);
    init_with_device();
    set_at_exit = SET_OF(INSTRUCTIONS, KERNEL_TIME);
    CHECK_OK(PAPI_start(set_at_exit));
    launch(&small);
}

static int inherited_set;

static void be_refused_in_the_child(void)
{
    CHECK_FAILS(PAPI_read(inherited_set, (long long[2]){0}));
    init_library();
    CHECK_FAILS(try_to_count(empty_set(), INSTRUCTIONS));
    CHECK_CONTAINS(last_error(), "fork");
    CHECK_FAILS(try_to_count(empty_set(), LAUNCHES));
    PAPI_shutdown();
}

TEST(a_forked_child_is_refused_and_the_parent_counts_on)
{
    long long values[2];
    init_with_device();
    inherited_set = SET_OF(INSTRUCTIONS, LAUNCHES);
    CHECK_OK(PAPI_start(inherited_set));
    launch(&small);
    run_in_child(be_refused_in_the_child);
    launch(&small);
    CHECK_OK(PAPI_stop(inherited_set, values));
    CHECK_EQ(values[0], 2 * SMALL_INSTRUCTIONS);
    CHECK_EQ(values[1], 2);
}

static void count_in_the_child(void)
{
    init_with_device();
    CHECK_EQ(count_kernel(SET_OF(INSTRUCTIONS), &small), SMALL_INSTRUCTIONS);
}

TEST(a_child_forked_before_the_first_cuda_event_counts)
{
    init_library();
    run_in_child(count_in_the_child);
}
