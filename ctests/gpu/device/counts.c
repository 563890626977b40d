/* Known counts through the C API, on a real GPU. */
#include "counting.h"
#include "work.h"

#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_driver_cbid.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define FMAS "cuda:::sm__sass_thread_inst_executed_op_ffma_pred_on:stat=sum"
#define INSTRUCTIONS "cuda:::sm__inst_executed:stat=sum"
#define LAUNCHES "cuda:::kernel_launches"

/* The harness shows a test's output only if it fails, so figures go to descriptor 3. */
#define NOTE(format, ...) dprintf(3, "    " format "\n", __VA_ARGS__)

enum { SHORT_FMAS = THREADS * SHORT_CHAIN, LONG_FMAS = THREADS * LONG_CHAIN, MAX_EVENTS = 8 };

static void init_library(void) { CHECK_EQ(PAPI_library_init(PAPI_VER_CURRENT), PAPI_VER_CURRENT); }

static void prepare(void)
{
    init_library();
    prepare_device(0);
}

static long long count(const char *event, void (*work)(void))
{
    int set = PAPI_NULL;
    CHECK_OK(PAPI_create_eventset(&set));
    int status = PAPI_add_named_event(set, event);
    if (status == PAPI_EMULPASS)
        skip("this chip needs several passes for it");
    CHECK_OK(status);
    CHECK_OK(PAPI_start(set));
    work();
    long long value = stop_one(set);
    destroy_set(set);
    NOTE("%s = %lld", event, value);
    return value;
}

TEST(the_component_starts)
{
    init_library();
    CHECK_OK(PAPI_query_named_event(LAUNCHES));
}

TEST(fused_multiply_adds)
{
    prepare();
    CHECK_EQ(count(FMAS, run_short_chain), SHORT_FMAS);
    CHECK_EQ(count(FMAS, run_long_chain), LONG_FMAS);
    CHECK_EQ(count(FMAS, run_short_chain_of_doubles), 0);
}

TEST(presets)
{
    prepare();
    CHECK_EQ(count("PAPI_CUDA_FP32_FMA", run_long_chain), LONG_FMAS);
    CHECK_EQ(count("PAPI_CUDA_FP64_FMA", run_short_chain_of_doubles), SHORT_FMAS);
}

TEST(instructions)
{
    prepare();
    long long fewer = count(INSTRUCTIONS, run_short_chain), more = count(INSTRUCTIONS, run_long_chain);
    CHECK_RANGE(fewer, WARPS * SHORT_CHAIN, WARPS * (SHORT_CHAIN + 32));
    CHECK_EQ(more - fewer, WARPS * (LONG_CHAIN - SHORT_CHAIN));
}

TEST(bytes_loaded)
{
    prepare();
    CHECK_EQ(count("cuda:::l1tex__t_bytes_pipe_lsu_mem_global_op_ld.sum", run_copy_kernel), BUFFER_BYTES);
}

/* The L2 cache keeps some of what is written. */
TEST(bytes_in_memory)
{
    prepare();
    CHECK_RANGE(count("cuda:::dram__bytes_read.sum", run_copy_kernel), BUFFER_BYTES * 0.75, BUFFER_BYTES * 1.25);
    CHECK_RANGE(count("cuda:::dram__bytes_write.sum", run_copy_kernel), BUFFER_BYTES * 0.75, BUFFER_BYTES * 1.25);
}

TEST(repeated_reads_resets_and_accumulation)
{
    long long total = 0;
    prepare();
    int set = SET_OF(FMAS);
    run_long_chain();
    CHECK_OK(PAPI_start(set));
    CHECK_EQ(read_one(set), 0);
    for (long long kernels = 1; kernels <= 20; kernels++) {
        run_short_chain();
        CHECK_EQ(read_one(set), kernels * SHORT_FMAS);
    }
    CHECK_OK(PAPI_reset(set));
    for (int i = 0; i < 3; i++) {
        run_long_chain();
        CHECK_OK(PAPI_accum(set, &total));
    }
    CHECK_EQ(total, 3 * LONG_FMAS);
    CHECK_EQ(stop_one(set), 0);
}

/* Intervals must be weighted by their warps: one of the short chain, none, and three of the long one. */
TEST(a_ratio_over_reads)
{
    const char *event = "cuda:::smsp__average_inst_executed_per_warp.ratio";
    prepare();
    long long expected = count(event, run_short_chain) + (LONG_CHAIN - SHORT_CHAIN) * 3 / 4;
    int set = SET_OF(event);
    CHECK_OK(PAPI_start(set));
    run_short_chain();
    read_one(set);
    read_one(set);
    for (int i = 0; i < 3; i++)
        run_long_chain();
    CHECK_RANGE(stop_one(set), expected - 1, expected);
}

static void at_launch(void *argument, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    long long *total = argument;
    static int set = PAPI_NULL;
    (void)domain, (void)id;
    if (set == PAPI_NULL)
        set = SET_OF(FMAS);
    if (((const CUpti_CallbackData *)data)->callbackSite == CUPTI_API_ENTER)
        CHECK_OK(PAPI_start(set));
    else
        *total += stop_one(set);
}

TEST(start_and_stop_inside_a_launch_callback)
{
    long long total = 0;
    CUpti_SubscriberHandle subscriber;
    prepare();
    CHECK_EQ(cuptiSubscribe(&subscriber, at_launch, &total), CUPTI_SUCCESS);
    CHECK_EQ(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel),
             CUPTI_SUCCESS);
    run_short_chain();
    CHECK_EQ(total, SHORT_FMAS);
    run_long_chain();
    CHECK_EQ(total, SHORT_FMAS + LONG_FMAS);
    CHECK_EQ(cuptiUnsubscribe(subscriber), CUPTI_SUCCESS);
}

TEST(launches_in_a_graph)
{
    prepare();
    CHECK_EQ(count(LAUNCHES, run_graph), GRAPH_KERNELS);
}

TEST(hardware_counters_in_a_graph)
{
    prepare();
    CHECK_EQ(count(INSTRUCTIONS, run_graph), GRAPH_KERNELS * count(INSTRUCTIONS, run_short_chain));
}

TEST(instrumented_counters_in_a_graph)
{
    prepare();
    CHECK_EQ(count(FMAS, run_graph), GRAPH_KERNELS * SHORT_FMAS);
}

TEST(launches_time_and_copies)
{
    enum { BYTES = 1 << 20 };
    long long values[MAX_EVENTS];
    prepare();
    int set = SET_OF(LAUNCHES, "cuda:::kernel_time", "cuda:::memcpy_htod_bytes", "cuda:::memcpy_dtoh_bytes",
                     "cuda:::memcpy_dtod_bytes");
    long long began = PAPI_get_real_nsec();
    CHECK_OK(PAPI_start(set));
    run_copy_kernel();
    run_short_chain();
    run_copies(BYTES);
    CHECK_OK(PAPI_stop(set, values));
    NOTE("kernel time: %lld ns", values[1]);
    CHECK_EQ(values[0], 2);
    /* No GPU moves 100,000 bytes in a nanosecond. */
    CHECK_RANGE(values[1], BUFFER_BYTES / 100000, PAPI_get_real_nsec() - began);
    for (int i = 1; i <= 3; i++)
        CHECK_EQ(values[1 + i], i * BYTES);
}

TEST(tracing_alongside_counters)
{
    long long values[2];
    prepare();
    int set = SET_OF(FMAS, LAUNCHES);
    CHECK_OK(PAPI_start(set));
    for (int kernels = 1; kernels <= 3; kernels++) {
        run_short_chain();
        CHECK_OK(PAPI_read(set, values));
        CHECK_EQ(values[0], kernels * SHORT_FMAS);
        CHECK_EQ(values[1], kernels);
    }
    CHECK_OK(PAPI_stop(set, NULL));
}

TEST(reads_without_work)
{
    prepare();
    const char *events[] = {LAUNCHES, FMAS, INSTRUCTIONS};
    for (int i = 0; i < LENGTH(events); i++) {
        int set = SET_OF(events[i]);
        CHECK_OK(PAPI_start(set));
        for (int reads = 0; reads < 5; reads++)
            CHECK_EQ(read_one(set), 0);
        run_short_chain();
        long long value = read_one(set);
        CHECK(value > 0);
        CHECK_EQ(stop_one(set), value);
    }
}

enum { LAUNCHERS = 4, LAUNCHES_EACH = 200 };

static void *launch_many(void *unused)
{
    prepare_device(0);
    for (int i = 0; i < LAUNCHES_EACH; i++)
        run_short_chain();
    return unused;
}

static void launch_from_threads(void)
{
    pthread_t threads[LAUNCHERS];
    for (int i = 0; i < LAUNCHERS; i++)
        threads[i] = start_thread(launch_many, NULL);
    for (int i = 0; i < LAUNCHERS; i++)
        join_thread(threads[i]);
}

TEST(launches_from_several_threads)
{
    prepare();
    CHECK_EQ(count(LAUNCHES, launch_from_threads), LAUNCHERS * LAUNCHES_EACH);
    CHECK_EQ(count(FMAS, launch_from_threads), 1LL * LAUNCHERS * LAUNCHES_EACH * SHORT_FMAS);
}

TEST(a_reset_of_the_device_loses_counters_until_the_next_start)
{
    long long value;
    prepare();
    int set = SET_OF(FMAS);
    CHECK_OK(PAPI_start(set));
    run_short_chain();
    reset_device();
    CHECK_STATUS(PAPI_stop(set, &value), PAPI_ECLOST);
    CHECK_OK(PAPI_start(set));
    run_long_chain();
    CHECK_EQ(stop_one(set), LONG_FMAS);
}

static void launch_around_a_reset(void)
{
    run_short_chain();
    reset_device();
    run_short_chain();
}

TEST(a_reset_of_the_device_loses_no_record)
{
    prepare();
    CHECK_EQ(count(LAUNCHES, launch_around_a_reset), 2);
}

TEST(a_set_starts_before_the_program_uses_cuda)
{
    long long values[2];
    init_library();
    int set = SET_OF(FMAS, LAUNCHES);
    CHECK_OK(PAPI_start(set));
    prepare_device(0);
    run_short_chain();
    CHECK_OK(PAPI_stop(set, values));
    CHECK_EQ(values[0], SHORT_FMAS);
    CHECK_EQ(values[1], 1);
}

static int set_at_exit;

static void stop_at_exit(void)
{
    long long values[2];
    CHECK_OK(PAPI_stop(set_at_exit, values));
    CHECK_EQ(values[0], SHORT_FMAS);
    CHECK_EQ(values[1], 1);
}

TEST(an_exit_handler_stops_a_running_set)
{
    atexit(stop_at_exit);
    prepare();
    set_at_exit = SET_OF(FMAS, LAUNCHES);
    CHECK_OK(PAPI_start(set_at_exit));
    run_short_chain();
}

TEST(the_program_exits_with_a_running_set)
{
    prepare();
    CHECK_OK(PAPI_start(SET_OF(FMAS, LAUNCHES)));
    run_short_chain();
}

static int kernels_of_other_tool;

static void lend_buffer(uint8_t **buffer, size_t *size, size_t *most_records)
{
    *buffer = malloc(*size = 1 << 16);
    *most_records = 0;
}

static void take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
    (void)context, (void)stream, (void)size;
    for (CUpti_Activity *record = NULL; cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS;)
        kernels_of_other_tool += record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    free(buffer);
}

static uint64_t cycles_at_3_ghz(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return 3 * (now.tv_sec * 1000000000ULL + now.tv_nsec);
}

/* The other tool does what PyTorch's profiler does: it leaves its callbacks and its clock behind. */
TEST(another_tracer_keeps_its_records_and_its_clock_spoils_no_time)
{
    prepare();
    for (int turn = 1; turn <= 2; turn++) {
        CHECK_EQ(cuptiActivityRegisterTimestampCallback(cycles_at_3_ghz), CUPTI_SUCCESS);
        CHECK_EQ(cuptiActivityRegisterCallbacks(lend_buffer, take_buffer), CUPTI_SUCCESS);
        CHECK_EQ(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL), CUPTI_SUCCESS);
        CHECK_STATUS(PAPI_start(SET_OF(LAUNCHES)), PAPI_ECNFLCT);
        run_copy_kernel();
        wait_for_device();
        CHECK_EQ(cuptiActivityFlushAll(0), CUPTI_SUCCESS);
        CHECK_EQ(cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL), CUPTI_SUCCESS);
        CHECK_EQ(kernels_of_other_tool, turn);

        long long expected = time_of_copy_kernel();
        CHECK_RANGE(count("cuda:::kernel_time", run_copy_kernel), expected / 2, expected * 2);
    }
}

static void copy_16_mib(void) { run_copies(16 << 20); }

TEST(bytes_over_pcie)
{
    prepare();
    /* Both directions also carry the requests of the other. */
    CHECK_RANGE(count("cuda:::pcie__read_bytes.sum", copy_16_mib), 16 << 20, 48 << 20);
}

TEST(two_devices)
{
    long long values[2];
    if (count_devices() < 2)
        skip("this machine has one GPU");
    prepare_device(1);
    prepare();
    int set = SET_OF(FMAS ":device=0", FMAS ":device=1");
    CHECK_OK(PAPI_start(set));
    run_short_chain();
    prepare_device(1);
    run_long_chain();
    CHECK_OK(PAPI_stop(set, values));
    CHECK_EQ(values[0], SHORT_FMAS);
    CHECK_EQ(values[1], LONG_FMAS);
}

static int compare(const void *a, const void *b)
{
    return (*(const long long *)a > *(const long long *)b) - (*(const long long *)a < *(const long long *)b);
}

/* The times are only reported. */
static void time_reads(const char *event)
{
    long long times[31], last = 0, began = PAPI_get_real_usec();
    int set = SET_OF(event);
    long long added = PAPI_get_real_usec();
    CHECK_OK(PAPI_start(set));
    long long started = PAPI_get_real_usec();
    for (int i = 0; i < LENGTH(times); i++) {
        run_short_chain();
        long long before = PAPI_get_real_usec(), value = read_one(set);
        times[i] = PAPI_get_real_usec() - before;
        CHECK(value > last);
        last = value;
    }
    stop_one(set);
    qsort(times, LENGTH(times), sizeof *times, compare);
    NOTE("%s: add %lld us, start %lld us, read %lld us (median of %d; longest %lld us)", event, added - began,
         started - added, times[LENGTH(times) / 2], LENGTH(times), times[LENGTH(times) - 1]);
}

TEST(time_of_a_read)
{
    prepare();
    time_reads(LAUNCHES);
    time_reads(FMAS);
    if (PAPI_query_named_event(INSTRUCTIONS) == PAPI_OK)
        time_reads(INSTRUCTIONS);
}

static void work_for_a_second(void)
{
    for (long long end = PAPI_get_real_usec() + 1000000; PAPI_get_real_usec() < end;)
        run_copy_kernel();
}

TEST(every_nvml_event_is_read)
{
    init_library();
    int code = PAPI_NATIVE_MASK, component = PAPI_get_component_index("nvml");
    CHECK_OK(PAPI_enum_cmp_event(&code, PAPI_ENUM_FIRST, component));
    do {
        char name[PAPI_MAX_STR_LEN];
        CHECK_OK(PAPI_event_code_to_name(code, name));
        int set = SET_OF(name);
        CHECK_OK(PAPI_start(set));
        NOTE("%s = %lld", name, stop_one(set));
    } while (PAPI_enum_cmp_event(&code, PAPI_ENUM_EVENTS, component) == PAPI_OK);
}

/* Even an idle GPU draws watts, and none draws kilowatts. */
TEST(nvml_energy_agrees_with_power)
{
    long long values[2];
    prepare();
    int set = SET_OF("nvml:::device_0:total_energy_consumption", "nvml:::device_0:power");
    CHECK_OK(PAPI_start(set));
    long long began = PAPI_get_real_usec();
    work_for_a_second();
    CHECK_OK(PAPI_stop(set, values));
    long long milliwatts = values[0] * 1000000 / (PAPI_get_real_usec() - began);
    NOTE("mean power from the energy: %lld mW; power at the end: %lld mW", milliwatts, values[1]);
    CHECK_RANGE(values[1], 1000, 2000000);
    CHECK_RANGE(milliwatts, values[1] / 4, values[1] * 4);
}
