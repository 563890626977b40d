/* The calls that PAPI 6 removed, and the arguments of the rate calls. */
#include "counting.h"
#include "machine.h"

static void start_faults(void)
{
    int events[] = {code_of(TASK_CLOCK), code_of(PAGE_FAULTS)};
    CHECK_OK(PAPI_start_counters(events, LENGTH(events)));
}

TEST(reading_and_accumulating_count_on_from_zero)
{
    long long values[2];
    init_papi();
    start_faults();
    touch_pages(100);
    CHECK_OK(PAPI_read_counters(values, 2));
    CHECK_FAULTS(values[1], 100);
    touch_pages(200);
    CHECK_OK(PAPI_read_counters(values, 2));
    CHECK_FAULTS(values[1], 200);
    touch_pages(400);
    CHECK_OK(PAPI_accum_counters(values, 2));
    CHECK_FAULTS(values[1], 600);
    touch_pages(800);
    CHECK_OK(PAPI_stop_counters(values, 2));
    CHECK_FAULTS(values[1], 800);
    CHECK_EQ(open_counters(), 0);
}

TEST(counting_the_counters_starts_the_library)
{
    int counters = PAPI_num_counters();
    CHECK(PAPI_is_initialized() & PAPI_LOW_LEVEL_INITED);
    CHECK_EQ(counters > 0, has_pmu());
}

TEST(mistakes_are_refused_and_lose_no_count)
{
    long long values[2];
    init_papi();
    int events[] = {code_of(PAGE_FAULTS), PAPI_BRU_IDL};
    CHECK_STATUS(PAPI_read_counters(values, 2), PAPI_ENOTRUN);
    CHECK_STATUS(PAPI_stop_counters(values, 2), PAPI_ENOTRUN);
    CHECK_STATUS(PAPI_start_counters(NULL, 1), PAPI_EINVAL);
    CHECK_STATUS(PAPI_start_counters(events, 0), PAPI_EINVAL);
    CHECK_STATUS(PAPI_start_counters(events, 2), PAPI_ENOEVNT);
    CHECK_EQ(open_counters(), 0);
    start_faults();
    touch_pages(100);
    CHECK_STATUS(PAPI_start_counters(events, 1), PAPI_EISRUN);
    CHECK_STATUS(PAPI_read_counters(values, 1), PAPI_EINVAL);
    CHECK_STATUS(PAPI_accum_counters(NULL, 2), PAPI_EINVAL);
    CHECK_STATUS(PAPI_stop_counters(values, 1), PAPI_EINVAL);
    CHECK_OK(PAPI_stop_counters(values, 2));
    CHECK_FAULTS(values[1], 100);
}

static void count_alone(void)
{
    long long values[2];
    CHECK_STATUS(PAPI_read_counters(values, 2), PAPI_ENOTRUN);
    start_faults();
    touch_pages(1000);
    CHECK_OK(PAPI_read_counters(values, 2));
    CHECK_FAULTS(values[1], 1000);
}

static void *count_alone_on_a_thread(void *unused)
{
    count_alone();
    return unused;
}

TEST(each_thread_and_each_child_has_its_own_counters)
{
    long long values[2];
    init_papi();
    start_faults();
    run_in_thread(count_alone_on_a_thread, NULL);
    CHECK_EQ(open_counters(), 2);
    run_in_child(count_alone);
    CHECK_OK(PAPI_stop_counters(values, 2));
    CHECK_RANGE(values[1], 0, 500);
}

TEST(a_shutdown_stops_the_counters)
{
    init_papi();
    start_faults();
    PAPI_shutdown();
    CHECK_EQ(open_counters(), 0);
}

TEST(rate_calls_check_their_arguments)
{
    float number;
    long long count;
    CHECK_STATUS(PAPI_ipc(&number, &number, NULL, &number), PAPI_EINVAL);
    CHECK_STATUS(PAPI_epc(0, &number, &number, NULL, &count, &count, &number), PAPI_EINVAL);
    CHECK_STATUS(PAPI_flops(&number, &number, &count, NULL), PAPI_EINVAL);
    CHECK_STATUS(PAPI_flips(NULL, &number, &count, &number), PAPI_EINVAL);
    CHECK_STATUS(PAPI_flops_rate(PAPI_FP_INS, &number, &number, &count, &number), PAPI_ENOEVNT);
    CHECK_STATUS(PAPI_flips_rate(PAPI_TOT_INS, &number, &number, &count, &number), PAPI_ENOEVNT);
    CHECK_STATUS(PAPI_rate_stop(), PAPI_ENOEVNT);
}
