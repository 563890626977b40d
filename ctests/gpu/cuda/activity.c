/* The events that come from activity records, and need no privilege. */
#include "gpu.h"

#include <cupti_result.h>

TEST(launches_and_time_are_counted_where_the_counters_are_locked)
{
    long long values[2];
    mock_fail("cuptiProfilerInitialize", CUPTI_ERROR_INSUFFICIENT_PRIVILEGES);
    init_with_device();
    int set = SET_OF(LAUNCHES, KERNEL_TIME);
    CHECK_STATUS(PAPI_add_named_event(set, INSTRUCTIONS), PAPI_EPERM);
    launch(&large);
    CHECK_OK(PAPI_start(set));
    launch(&small);
    launch(&large);
    CHECK_OK(PAPI_stop(set, values));
    CHECK_EQ(values[0], 2);
    CHECK_EQ(values[1], SMALL_TIME + LARGE_TIME);
    CHECK_EQ(mock_resources.activity_kinds, 0);
}

TEST(copies_are_counted_in_each_direction)
{
    static const long long expected[] = {1, 5LL << 30, 2, 2 * 20, 3, 3 * 300, 4, 4 * 4000};
    long long values[LENGTH(expected)];
    init_library();
    CUcontext peer = use_device(1), own = use_device(0);
    int set = SET_OF("cuda:::memcpy_htod_count", "cuda:::memcpy_htod_bytes", "cuda:::memcpy_dtoh_count",
                     "cuda:::memcpy_dtoh_bytes", "cuda:::memcpy_dtod_count", "cuda:::memcpy_dtod_bytes",
                     "cuda:::memcpy_ptop_count", "cuda:::memcpy_ptop_bytes");
    CHECK_OK(PAPI_start(set));
    CHECK_CU(cuMemcpyHtoDAsync(0, NULL, 5LL << 30, NULL));
    for (int i = 0; i < 2; i++)
        CHECK_CU(cuMemcpyDtoHAsync(NULL, 0, 20, NULL));
    for (int i = 0; i < 3; i++)
        CHECK_CU(cuMemcpyDtoDAsync(0, 0, 300, NULL));
    for (int i = 0; i < 4; i++)
        CHECK_CU(cuMemcpyPeerAsync(0, peer, 0, own, 4000, NULL));
    CHECK_OK(PAPI_stop(set, values));
    for (int i = 0; i < LENGTH(expected); i++)
        CHECK_EQ(values[i], expected[i]);
}

TEST(an_event_covers_every_device_unless_it_names_one)
{
    long long values[3];
    init_library();
    CUcontext second = use_device(1);
    use_device(0);
    int set = SET_OF(KERNEL_TIME, KERNEL_TIME ":device=0", KERNEL_TIME ":device=1");
    CHECK_OK(PAPI_start(set));
    launch(&small);
    launch_in(second, &large);
    CHECK_OK(PAPI_stop(set, values));
    CHECK_EQ(values[0], SMALL_TIME + LARGE_TIME);
    CHECK_EQ(values[1], SMALL_TIME);
    CHECK_EQ(values[2], LARGE_TIME);
}

/* Records of both devices share a buffer, which an unfinished one holds back. */
TEST(unfinished_work_on_another_device_hides_nothing)
{
    init_library();
    CUcontext second = use_device(1);
    use_device(0);
    int set = SET_OF(KERNEL_TIME ":device=0"), other = SET_OF(KERNEL_TIME ":device=1");
    CHECK_OK(PAPI_start(set));
    CHECK_OK(PAPI_start(other));
    launch_in(second, &large);
    launch(&small);
    CHECK_EQ(stop_one(set), SMALL_TIME);
    CHECK_EQ(stop_one(other), LARGE_TIME);
}

TEST(a_context_that_the_program_made_is_waited_for)
{
    CUcontext own;
    init_with_device();
    int set = SET_OF(KERNEL_TIME);
    CHECK_OK(PAPI_start(set));
    launch(&small);
    CHECK_CU(cuCtxCreate(&own, NULL, 0, 0));
    launch(&large);
    CHECK_EQ(stop_one(set), SMALL_TIME + LARGE_TIME);
}

TEST(more_records_than_a_buffer_holds_are_all_counted)
{
    enum { KERNELS = 100000 };
    init_with_device();
    int set = SET_OF(LAUNCHES);
    CHECK_OK(PAPI_start(set));
    for (int i = 1; i <= KERNELS; i++) {
        launch(&small);
        if (i % 30000 == 0)
            CHECK_CU(cuCtxSynchronize());
    }
    CHECK_EQ(stop_one(set), KERNELS);
}

TEST(sets_overlap_with_each_other_and_with_counters)
{
    long long values[2];
    init_with_device();
    int outer = SET_OF(INSTRUCTIONS, LAUNCHES), inner = SET_OF(LAUNCHES);
    CHECK_OK(PAPI_start(outer));
    launch(&small);
    CHECK_EQ(count_kernel(inner, &small), 1);
    launch(&small);
    CHECK_OK(PAPI_stop(outer, values));
    CHECK_EQ(values[0], 3 * SMALL_INSTRUCTIONS);
    CHECK_EQ(values[1], 3);
}

static void check_loss_until_the_next_start(int set)
{
    long long value;
    CHECK_OK(PAPI_start(set));
    launch(&small);
    launch(&small);
    CHECK_STATUS(PAPI_read(set, &value), PAPI_ECLOST);
    CHECK_STATUS(PAPI_stop(set, &value), PAPI_ECLOST);
    CHECK_EQ(count_kernel(set, &large), LARGE_TIME);
}

TEST(a_dropped_record_is_an_error)
{
    init_with_device();
    mock_machine.records_to_drop = 1;
    check_loss_until_the_next_start(SET_OF(KERNEL_TIME));
}

TEST(a_kernel_without_timestamps_is_an_error_for_the_time)
{
    init_with_device();
    mock_machine.records_without_times = 1;
    check_loss_until_the_next_start(SET_OF(KERNEL_TIME));
}
