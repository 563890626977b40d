/* A thread reads its clock and its switches without a system call, and gets what the kernel would say. */
#include "counting.h"
#include "machine.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { READS = 10000 };
/* A value without a system call lags by at most the time of the last real read, which is below this. */
enum { LAG = 60000 };

/* The calls of read that this thread has made. */
static long long read_calls(void)
{
    char text[512] = "";
    int file = open("/proc/thread-self/io", O_RDONLY);
    if (file < 0)
        skip("this kernel does not account for I/O");
    CHECK(read(file, text, sizeof text - 1) > 0 && close(file) == 0);
    return atoll(strstr(text, "syscr:") + strlen("syscr:"));
}

static long long calls_for_reads(int set)
{
    long long counts[4], last = 0;
    CHECK_OK(PAPI_start(set));
    long long before = read_calls();
    for (int i = 0; i < READS; i++) {
        CHECK_OK(PAPI_read(set, counts));
        CHECK(counts[0] >= last);
        last = counts[0];
    }
    long long calls = read_calls() - before;
    CHECK_OK(PAPI_stop(set, counts));
    CHECK(counts[0] >= last && last > 0);
    return calls;
}

TEST(the_clock_and_the_switches_need_no_system_call)
{
    require_kernel_counting();
    init_papi();
    CHECK_RANGE(calls_for_reads(SET_OF(TASK_CLOCK)), 1, READS / 10);
    CHECK_RANGE(calls_for_reads(SET_OF("cpu-clock", "context-switches", "migrations")), 1, READS / 10);
    CHECK_RANGE(calls_for_reads(SET_OF(TASK_CLOCK, PAGE_FAULTS)), READS, READS + 10);
}

TEST(nor_do_they_beside_hardware_events)
{
    require_user_reads();
    init_papi();
    CHECK_RANGE(calls_for_reads(SET_OF(TASK_CLOCK, "PAPI_TOT_INS", "PAPI_TOT_CYC")), 1, READS / 10);
}

TEST(a_variable_makes_every_read_a_system_call)
{
    setenv("PAPI_USER_READS", "0", 1);
    init_papi();
    CHECK_RANGE(calls_for_reads(SET_OF(TASK_CLOCK)), READS, READS + 10);
}

static int open_own(int config)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE, .size = sizeof attr, .config = config};
    int event = syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
    CHECK(event >= 0);
    return event;
}

static long long read_own(int event)
{
    long long count;
    CHECK(read(event, &count, sizeof count) == sizeof count);
    return count;
}

static void do_nothing(void)
{
}

static void disturb(int round)
{
    if (round % 4 == 0)
        usleep(2000);
    else if (round % 4 == 1)
        move_to_next_cpu();
    else if (round % 4 == 2)
        run_in_child(do_nothing);
    else
        spin(round % 8 == 3 ? MILLISECOND : 15 * MILLISECOND);
}

/* Each of our intervals lies between two of the kernel's own, one just inside it and one just outside. */
TEST(values_agree_with_the_kernels_across_sleeps_migrations_and_forks)
{
    require_kernel_counting();
    init_papi();
    int set = SET_OF(TASK_CLOCK, "context-switches", "migrations", PAGE_FAULTS);
    int own[] = {open_own(PERF_COUNT_SW_TASK_CLOCK), open_own(PERF_COUNT_SW_CONTEXT_SWITCHES),
                 open_own(PERF_COUNT_SW_CPU_MIGRATIONS)};
    CHECK_OK(PAPI_start(set));
    for (int round = 0; round < 40; round++) {
        long long ours[2][4], before[2][3], after[2][3];
        for (int edge = 0; edge < 2; edge++) {
            if (edge == 1)
                disturb(round);
            for (int i = 0; i < 3; i++)
                before[edge][i] = read_own(own[i]);
            for (int repeat = 0; repeat <= (round / 8 + edge) % 2; repeat++)
                CHECK_OK(PAPI_read(set, ours[edge]));
            for (int i = 0; i < 3; i++)
                after[edge][i] = read_own(own[i]);
        }
        for (int i = 0; i < 3; i++) {
            /* The kernel starts and stops two clocks one after the other at each switch. */
            long long room = i == 0 ? LAG * (1 + after[1][1] - before[0][1]) : 0;
            CHECK_RANGE(ours[1][i] - ours[0][i], before[1][i] - after[0][i] - room, after[1][i] - before[0][i] + room);
        }
    }
}

TEST(a_pause_by_prctl_does_not_spoil_the_next_run)
{
    init_papi();
    int set = SET_OF(TASK_CLOCK);
    CHECK_OK(PAPI_start(set));
    for (int i = 0; i < 10; i++)
        read_one(set);
    CHECK(prctl(PR_TASK_PERF_EVENTS_DISABLE) == 0);
    spin(3 * MILLISECOND);
    long long paused = read_one(set);
    CHECK(stop_one(set) >= paused);
    CHECK_OK(PAPI_start(set));
    spin(MILLISECOND);
    CHECK(stop_one(set) > MILLISECOND / 2);
}

static int shared_set;
static atomic_llong highest;
static atomic_bool is_over;

static void read_a_later_value(void)
{
    long long earlier = highest, now = read_one(shared_set);
    CHECK(now >= earlier);
    highest = now;
}

static void *keep_reading(void *unused)
{
    while (!is_over)
        read_a_later_value();
    return unused;
}

TEST(the_clock_never_steps_back_between_its_owner_and_another_thread)
{
    init_papi();
    shared_set = SET_OF(TASK_CLOCK);
    CHECK_OK(PAPI_start(shared_set));
    pthread_t other = start_thread(keep_reading, NULL);
    for (int i = 0; i < READS; i++)
        read_a_later_value();
    is_over = true;
    join_thread(other);
    CHECK(stop_one(shared_set) >= highest);
}

TEST(the_time_between_a_stop_and_a_start_is_not_counted)
{
    require_kernel_counting();
    init_papi();
    int set = SET_OF(TASK_CLOCK), own = open_own(PERF_COUNT_SW_TASK_CLOCK);
    for (int round = 0; round < 5; round++) {
        long long began = read_own(own);
        CHECK_OK(PAPI_start(set));
        long long first = read_one(set), second = read_one(set), last = stop_one(set);
        CHECK(0 <= first && first <= second && second <= last);
        CHECK_RANGE(last, 1, read_own(own) - began + LAG);
        spin(2 * MILLISECOND);
        CHECK_EQ(read_one(set), last);
    }
    destroy_set(set);
    CHECK_EQ(mapped_counters(), 0);
}
