/* Starting, reading, resetting and accumulating give exact counts. */
#include "counting.h"

/* A running set whose first event counts page faults, after a rehearsal that has faulted in all the
 * code and data that the calls below use. From here on only `touch_pages` faults. */
static int rehearsed(int set)
{
    long long counts[8] = {0}, cycles;
    for (int round = 0; round < 2; round++) {
        CHECK_OK(PAPI_start(set));
        touch_pages(1);
        CHECK_OK(PAPI_read(set, counts));
        CHECK_OK(PAPI_read_ts(set, counts, &cycles));
        CHECK_OK(PAPI_accum(set, counts));
        CHECK_OK(PAPI_reset(set));
        CHECK_OK(PAPI_stop(set, counts));
    }
    CHECK_OK(PAPI_start(set));
    return set;
}

TEST(each_touched_page_is_one_fault)
{
    init_papi();
    int set = rehearsed(SET_OF(PAGE_FAULTS));
    CHECK_EQ(read_one(set), 0);
    touch_pages(1000);
    CHECK_EQ(read_one(set), 1000);
    touch_pages(234);
    CHECK_EQ(stop_one(set), 1234);
}

TEST(a_stopped_set_keeps_its_counts)
{
    init_papi();
    int set = rehearsed(SET_OF(PAGE_FAULTS));
    touch_pages(100);
    CHECK_EQ(stop_one(set), 100);
    touch_pages(100);
    CHECK_EQ(read_one(set), 100);
    CHECK_OK(PAPI_reset(set));
    CHECK_EQ(read_one(set), 0);
}

TEST(each_start_counts_from_zero)
{
    init_papi();
    int set = rehearsed(SET_OF(PAGE_FAULTS));
    CHECK_OK(PAPI_stop(set, NULL));
    for (int pages = 10; pages <= 50; pages += 10) {
        touch_pages(7);
        CHECK_EQ(count_touching(set, pages), pages);
    }
}

TEST(reset_zeroes_every_event_of_the_set)
{
    init_papi();
    int set = rehearsed(SET_OF(PAGE_FAULTS, TASK_CLOCK, MINOR_FAULTS));
    long long before[3], after[3];
    touch_pages(500);
    spin(100 * MILLISECOND);
    CHECK_OK(PAPI_read(set, before));
    CHECK_OK(PAPI_reset(set));
    touch_pages(20);
    CHECK_OK(PAPI_stop(set, after));
    CHECK_EQ(after[0], 20);
    CHECK_RANGE(after[1], 1, before[1] - 1);
    CHECK_EQ(after[2], 20);
}

TEST(accum_adds_to_the_array_and_restarts_the_count)
{
    init_papi();
    int set = rehearsed(SET_OF(PAGE_FAULTS, MINOR_FAULTS));
    long long totals[2] = {1000000, -5}, rest[2];
    for (int round = 0; round < 10; round++) {
        touch_pages(30);
        CHECK_OK(PAPI_accum(set, totals));
    }
    touch_pages(4);
    CHECK_OK(PAPI_stop(set, rest));
    CHECK_EQ(totals[0], 1000300);
    CHECK_EQ(totals[1], 295);
    CHECK_EQ(rest[0], 4);
}

/* The task clock runs on during the call, so any gap between its read and its reset would show. */
TEST(accum_loses_nothing_between_calls)
{
    init_papi();
    int inner = SET_OF(TASK_CLOCK), accumulated = SET_OF(TASK_CLOCK), outer = SET_OF(TASK_CLOCK);
    long long total = 0;
    CHECK_OK(PAPI_start(outer));
    CHECK_OK(PAPI_start(accumulated));
    CHECK_OK(PAPI_start(inner));
    for (int round = 0; round < 20000; round++)
        CHECK_OK(PAPI_accum(accumulated, &total));
    long long least = stop_one(inner);
    total += stop_one(accumulated);
    CHECK_RANGE(total, least - least / 100, stop_one(outer));
}

TEST(read_ts_gives_counts_and_the_time)
{
    init_papi();
    long long count, cycles, before = PAPI_get_real_cyc();
    int set = rehearsed(SET_OF(PAGE_FAULTS));
    touch_pages(50);
    CHECK_OK(PAPI_read_ts(set, &count, &cycles));
    CHECK_EQ(count, 50);
    CHECK_RANGE(cycles, before, PAPI_get_real_cyc());
}

TEST(task_clock_counts_nanoseconds_of_work)
{
    init_papi();
    int set = SET_OF(TASK_CLOCK);
    long long started = PAPI_get_real_nsec();
    CHECK_OK(PAPI_start(set));
    spin(50 * MILLISECOND);
    long long counted = stop_one(set);
    CHECK_RANGE(counted, 45 * MILLISECOND, PAPI_get_real_nsec() - started + MILLISECOND);
}

TEST(a_thread_runs_several_sets_at_once)
{
    init_papi();
    int outer = rehearsed(SET_OF(PAGE_FAULTS)), inner = rehearsed(SET_OF(PAGE_FAULTS));
    CHECK_OK(PAPI_reset(outer));
    touch_pages(100);
    CHECK_OK(PAPI_reset(inner));
    touch_pages(20);
    CHECK_EQ(stop_one(inner), 20);
    touch_pages(3);
    CHECK_EQ(stop_one(outer), 123);
}

TEST(removing_any_event_leaves_the_others_in_order)
{
    static const char *const events[] = {PAGE_FAULTS, "perf::MAJOR-FAULTS", MINOR_FAULTS};
    static const int left[][2] = {{0, 200}, {200, 200}, {200, 0}};
    init_papi();
    for (int removed = 0; removed < LENGTH(events); removed++) {
        int set = SET_OF(events[0], events[1], events[2]);
        long long counts[3] = {-1, -1, -1};
        CHECK_OK(PAPI_stop(rehearsed(set), NULL));
        CHECK_OK(PAPI_remove_named_event(set, events[removed]));
        rehearsed(set);
        touch_pages(200);
        CHECK_OK(PAPI_stop(set, counts));
        CHECK_EQ(counts[0], left[removed][0]);
        CHECK_EQ(counts[1], left[removed][1]);
        CHECK_EQ(counts[2], -1);
    }
}

TEST(an_event_added_after_a_run_counts_with_the_rest)
{
    init_papi();
    int set = SET_OF(PAGE_FAULTS);
    long long counts[2];
    CHECK_FAULTS(count_touching(set, 300), 300);
    CHECK_OK(PAPI_add_named_event(set, MINOR_FAULTS));
    rehearsed(set);
    touch_pages(100);
    CHECK_OK(PAPI_stop(set, counts));
    CHECK_EQ(counts[0], 100);
    CHECK_EQ(counts[1], 100);
}

/* The kernel keeps clocks and other software events in different PMUs, and is late to schedule a
 * group's members from the PMU that does not lead it. */
TEST(a_set_led_by_a_clock_counts_from_its_first_start)
{
    init_papi();
    int set = SET_OF(TASK_CLOCK, PAGE_FAULTS, "perf::CPU-CLOCK");
    long long counts[3];
    CHECK_OK(PAPI_start(set));
    touch_pages(100);
    CHECK_OK(PAPI_stop(set, counts));
    CHECK(counts[0] > 0 && counts[2] > 0);
    CHECK_FAULTS(counts[1], 100);
}
