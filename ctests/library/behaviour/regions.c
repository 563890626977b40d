/* Regions give the right counts, and no mistake of the program costs a finished one. */
#include "machine.h"
#include "reports.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#define BOTH TASK_CLOCK "," PAGE_FAULTS

static void check_one_warning(const char *warnings, const char *part)
{
    CHECK_EQ(occurrences(warnings, "\n"), 1);
    CHECK_CONTAINS(warnings, part);
}

static void repeat_region(const char *name, int calls)
{
    for (int i = 0; i < calls; i++)
        touch_in_region(name, 0);
}

static void nest_and_read(void)
{
    CHECK_OK(PAPI_hl_region_begin("outer"));
    touch_pages(100);
    CHECK_OK(PAPI_hl_read("outer"));
    CHECK_OK(PAPI_hl_region_begin("inner"));
    touch_pages(200);
    CHECK_OK(PAPI_hl_read("outer"));
    CHECK_OK(PAPI_hl_region_end("inner"));
    touch_pages(400);
    CHECK_OK(PAPI_hl_region_end("outer"));
}

TEST(nested_regions_and_reads_count_from_their_beginning)
{
    CHECK_STR(run_regions(PAGE_FAULTS, nest_and_read), "");
    const char *outer = region_in(read_files(REPORTS), "outer"), *inner = region_in(outer, "inner");
    CHECK_EQ(member(outer, "parent_region_id"), -1);
    CHECK_FAULTS(member(strstr(outer, PAGE_FAULTS), "read_1"), 100);
    CHECK_FAULTS(member(strstr(outer, PAGE_FAULTS), "read_2"), 300);
    CHECK_FAULTS(member(strstr(outer, PAGE_FAULTS), "region_value"), 700);
    CHECK_EQ(member(inner, "parent_region_id"), 0);
    CHECK_FAULTS(member(inner, PAGE_FAULTS), 200);
}

static void exit_inside_regions(void)
{
    CHECK_OK(PAPI_hl_region_begin("main"));
    touch_in_region("finished", 1000);
    CHECK_OK(PAPI_hl_region_begin("stop"));
    touch_pages(2000);
}

TEST(the_exiting_threads_regions_end_at_the_exit)
{
    check_one_warning(run_regions(BOTH, exit_inside_regions), "\"main\" and 1 more were left open, and are measured");
    const char *report = read_files(REPORTS);
    /* The exit has faults of its own. */
    CHECK_RANGE(member(region_in(report, "main"), PAGE_FAULTS), 3000, 3500);
    CHECK_RANGE(member(region_in(report, "stop"), PAGE_FAULTS), 2000, 2500);
    CHECK_EQ(member(region_in(report, "finished"), "parent_region_id"), 0);
    CHECK_EQ(member(region_in(report, "stop"), "parent_region_id"), 0);
}

static void lose_every_end(void)
{
    for (int i = 0; i < 257; i++)
        CHECK_OK(PAPI_hl_region_begin("step"));
}

TEST(a_loop_that_lost_its_ends_is_left_out)
{
    check_one_warning(run_regions(BOTH, lose_every_end), "256 more were left open, and those calls are not");
    CHECK_EQ(regions_named(read_files(REPORTS), "step"), 0);
}

static void *leave_open(void *unused)
{
    CHECK_OK(PAPI_hl_region_begin("forgotten"));
    touch_in_region("finished", 100);
    CHECK_OK(PAPI_hl_region_begin("forgotten"));
    return unused;
}

static void leave_open_on_another_thread(void)
{
    run_in_thread(leave_open, NULL);
}

TEST(a_region_left_open_is_named_and_the_others_are_written)
{
    check_one_warning(run_regions(BOTH, leave_open_on_another_thread), "\"forgotten\" and 1 more");
    const char *report = read_files(REPORTS);
    CHECK_EQ(regions_named(report, "forgotten"), 0);
    CHECK_EQ(member(region_in(report, "finished"), "parent_region_id"), -1);
    CHECK_FAULTS(member(region_in(report, "finished"), PAGE_FAULTS), 100);
}

static void end_what_is_not_open(void)
{
    CHECK_OK(PAPI_hl_region_begin("right"));
    CHECK_STATUS(PAPI_hl_region_end("wrong"), PAPI_EINVAL);
    CHECK_STATUS(PAPI_hl_read("wrong"), PAPI_EINVAL);
    CHECK_STATUS(PAPI_hl_region_begin(NULL), PAPI_EINVAL);
    CHECK_STATUS(PAPI_hl_read(NULL), PAPI_EINVAL);
    CHECK_STATUS(PAPI_hl_region_end(NULL), PAPI_EINVAL);
    CHECK_OK(PAPI_hl_region_end("right"));
    CHECK_STATUS(PAPI_hl_region_end("right"), PAPI_EINVAL);
    touch_in_region("right", 0);
}

TEST(a_mismatched_end_is_named_once_and_ignored)
{
    check_one_warning(run_regions(BOTH, end_what_is_not_open), "\"wrong\"");
    CHECK_EQ(regions_named(read_files(REPORTS), "right"), 2);
}

static void overlap(void)
{
    CHECK_OK(PAPI_hl_region_begin("first"));
    touch_pages(100);
    CHECK_OK(PAPI_hl_region_begin("second"));
    touch_pages(200);
    CHECK_OK(PAPI_hl_region_end("first"));
    touch_pages(400);
    CHECK_OK(PAPI_hl_region_end("second"));
}

TEST(overlapping_regions_keep_their_own_counts)
{
    check_one_warning(run_regions(BOTH, overlap), "\"first\" ended before region \"second\"");
    CHECK_FAULTS(member(region_in(read_files(REPORTS), "first"), PAGE_FAULTS), 300);
    CHECK_FAULTS(member(region_in(read_files(REPORTS), "second"), PAGE_FAULTS), 600);
}

static void nest_deeply(void)
{
    for (int i = 0; i < 1000; i++)
        CHECK_OK(PAPI_hl_region_begin("level"));
    touch_in_region("bottom", 100);
    for (int i = 0; i < 1000; i++)
        CHECK_OK(PAPI_hl_region_end("level"));
}

TEST(regions_nest_a_thousand_deep)
{
    CHECK_STR(run_regions(BOTH, nest_deeply), "");
    const char *report = read_files(REPORTS);
    CHECK_EQ(regions_named(report, "level"), 1000);
    CHECK_EQ(member(region_in(report, "bottom"), "parent_region_id"), 999);
    CHECK_FAULTS(member(region_in(report, "bottom"), PAGE_FAULTS), 100);
}

static void *one_region(void *unused)
{
    touch_in_region("task", 0);
    return unused;
}

/* The emulator takes a long time for each thread. */
static int many_threads(void)
{
    return pmu_is_exact() ? 400 : 10000;
}

static long long heap_growth_over_many_threads(void)
{
    limit_descriptors(64);
    touch_in_region("main", 0);
    long long before = 0;
    for (int i = 0, count = many_threads(); i < count; i++) {
        before = i == 300 ? heap_in_use() : before;
        run_in_thread(one_region, NULL);
    }
    CHECK_EQ(open_counters(), 2);
    return heap_in_use() - before;
}

static void start_many_threads(void)
{
    CHECK_RANGE(heap_growth_over_many_threads(), 0, many_threads() * 1000);
}

TEST(short_lived_threads_give_back_their_counters_and_are_all_reported)
{
    CHECK_STR(run_regions(BOTH, start_many_threads), "");
    CHECK_EQ(regions_named(read_files(REPORTS), "task"), many_threads());
}

static void start_many_threads_in_constant_memory(void)
{
    CHECK_RANGE(heap_growth_over_many_threads(), -10000, 10000);
}

TEST(aggregated_threads_take_constant_memory)
{
    setenv("PAPI_HL_AGGREGATE", "1", 1);
    run_regions(BOTH, start_many_threads_in_constant_memory);
    const char *report = read_files(REPORTS);
    long long calls = 0;
    for (const char *task = report; (task = strstr(task, "\"task\"")); task++)
        calls += member(task, "region_count");
    CHECK_EQ(calls, many_threads());
    CHECK_EQ(member(report, "thread_count"), many_threads() - regions_named(report, "task") + 1);
}

static atomic_int calls_made;

static void *mark_for_ever(void *unused)
{
    for (;; calls_made++)
        touch_in_region("busy", 0);
    return unused;
}

static void exit_while_threads_mark(void)
{
    for (int i = 0; i < 3; i++)
        start_thread(mark_for_ever, NULL);
    while (calls_made < 3000)
        usleep(1000);
}

TEST(threads_that_still_run_at_exit_are_reported)
{
    run_regions(BOTH, exit_while_threads_mark);
    CHECK(regions_named(read_files(REPORTS), "busy") >= 3000);
}

static void exit_now(int signal)
{
    (void)signal;
    exit(EXIT_SUCCESS);
}

static void exit_from_a_handler(void)
{
    setenv("PAPI_HL_AGGREGATE", "1", 1);
    repeat_region("busy", 100);
    signal(SIGALRM, exit_now);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 2000}, NULL);
    mark_for_ever(NULL);
}

TEST(an_exit_that_interrupts_a_call_still_reports)
{
    for (int run = 0; run < 20; run++) {
        run_regions(BOTH, exit_from_a_handler);
        CHECK(member(read_files(REPORTS), "region_count") >= 100);
    }
    CHECK_EQ(count_files("papi_hl_output*/rank_*.json"), 20);
}

static void end_whole_program(void)
{
    CHECK_OK(PAPI_hl_region_end("program"));
}

static void end_in_an_exit_handler(void)
{
    atexit(end_whole_program);
    CHECK_OK(PAPI_hl_region_begin("program"));
}

TEST(an_exit_handler_may_end_a_region)
{
    CHECK_STR(run_regions(BOTH, end_in_an_exit_handler), "");
    CHECK_EQ(regions_named(read_files(REPORTS), "program"), 1);
}

static void stop_and_shut_down(void)
{
    touch_in_region("before", 0);
    CHECK_OK(PAPI_hl_stop());
    CHECK_STATUS(PAPI_hl_stop(), PAPI_ENOEVNT);
    CHECK_OK(PAPI_hl_region_begin("across"));
    CHECK_OK(PAPI_hl_stop());
    CHECK_FAULTS(count_touching(SET_OF(PAGE_FAULTS), 1000), 1000);
    PAPI_shutdown();
    touch_pages(1000);
    CHECK_OK(PAPI_hl_region_end("across"));
    touch_in_region("after", 100);
    PAPI_shutdown();
}

TEST(stops_shutdowns_and_event_sets_do_not_disturb_regions)
{
    CHECK_STR(run_regions(BOTH, stop_and_shut_down), "");
    const char *report = read_files(REPORTS);
    CHECK_EQ(regions_named(report, "before"), 1);
    CHECK_RANGE(member(region_in(report, "across"), PAGE_FAULTS), 2000, 2000 + 3 * STRAY_FAULTS);
    CHECK_FAULTS(member(region_in(report, "after"), PAGE_FAULTS), 100);
}

static void close_the_counters(void)
{
    touch_in_region("counted", 0);
    for (int descriptor = 3; descriptor < 64; descriptor++)
        close(descriptor);
    repeat_region("timed", 1);
    touch_in_region("counted again", 100);
}

TEST(counts_that_cannot_be_read_are_left_out_and_times_stay)
{
    check_one_warning(run_regions(BOTH, close_the_counters), "times but no counts");
    const char *timed = region_in(read_files(REPORTS), "timed");
    CHECK(member(timed, "real_time_nsec") > 0 && occurrences(timed, PAGE_FAULTS) == 1);
    CHECK_FAULTS(member(region_in(read_files(REPORTS), "counted again"), PAGE_FAULTS), 100);
}

static void make_many_calls(void)
{
    enum { CALLS = 10000 };
    CHECK_OK(PAPI_hl_region_begin("outer"));
    long long before = heap_in_use();
    repeat_region("inner", CALLS);
    CHECK_RANGE(heap_in_use() - before, CALLS, 80 * CALLS);
    CHECK_OK(PAPI_hl_region_end("outer"));
}

TEST(a_call_takes_at_most_80_bytes)
{
    run_regions(BOTH, make_many_calls);
    CHECK_EQ(regions_named(read_files(REPORTS), "inner"), 10000);
}

static void follow_two_paths(void)
{
    touch_in_region("leaf", 100);
    touch_in_region("leaf", 200);
    CHECK_OK(PAPI_hl_region_begin("branch"));
    touch_in_region("leaf", 400);
    long long before = heap_in_use();
    repeat_region("leaf", 2000);
    CHECK_EQ(heap_in_use(), before);
    CHECK_OK(PAPI_hl_region_end("branch"));
    CHECK_OK(PAPI_hl_region_begin("branch"));
}

TEST(aggregation_keeps_one_record_for_each_path)
{
    setenv("PAPI_HL_AGGREGATE", "1", 1);
    check_one_warning(run_regions(BOTH, follow_two_paths), "\"branch\" was left open");
    const char *report = read_files(REPORTS), *inner = region_in(region_in(report, "branch"), "leaf");
    CHECK_EQ(occurrences(report, "\"name\""), 3);
    CHECK_EQ(member(region_in(report, "leaf"), "region_count"), 2);
    CHECK_FAULTS(member(region_in(report, "leaf"), PAGE_FAULTS), 300);
    CHECK_EQ(member(region_in(report, "branch"), "region_count"), 2);
    CHECK_EQ(member(inner, "region_count"), 2001);
    CHECK_EQ(member(inner, "parent_region_id"), 1);
    CHECK_FAULTS(member(inner, PAGE_FAULTS), 400);
}
