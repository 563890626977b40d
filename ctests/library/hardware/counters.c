/* Hardware counts are right, or there is an error. */
#include "instructions.h"
#include "worker.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MILLION = 1000000 };

/* The library's own share of a count is a little larger after a context switch. */
static long long least_count(int set, long iterations)
{
    long long least = LLONG_MAX;
    for (int round = 0; round < 8; round++) {
        long long count = count_loop(set, iterations);
        CHECK_LOOP(count, iterations);
        least = count < least ? count : least;
    }
    return least;
}

TEST(a_loop_takes_two_instructions_an_iteration)
{
    static const char *const names[] = {INSTRUCTIONS, "perf::INSTRUCTIONS", "perf::PERF_COUNT_HW_INSTRUCTIONS:u=1"};
    init_hardware();
    for (int i = 0; i < LENGTH(names); i++) {
        int set = SET_OF(names[i]);
        long long shorter = least_count(set, 1), longer = least_count(set, 1 + MILLION / 10);
        if (pmu_is_exact())
            CHECK_EQ(longer - shorter, 2 * MILLION / 10);
        CHECK_LOOP(count_loop(set, 10 * MILLION), 10 * MILLION);
    }
}

TEST(hardware_and_software_events_share_a_set)
{
    init_hardware();
    for (int first = 0; first < 2; first++) {
        int set = first ? SET_OF(PAGE_FAULTS, INSTRUCTIONS, CYCLES) : SET_OF(INSTRUCTIONS, PAGE_FAULTS, CYCLES);
        long long counts[3];
        CHECK_OK(PAPI_start(set));
        run_loop(MILLION);
        touch_pages(200);
        CHECK_OK(PAPI_read(set, counts));
        CHECK_LOOP(counts[first], MILLION);
        CHECK_FAULTS(counts[!first], 200);
        CHECK(counts[2] > MILLION / 4);
        CHECK_OK(PAPI_stop(set, NULL));
    }
}

TEST(the_kernel_domain_leaves_out_the_loop)
{
    require_kernel_counting();
    init_hardware();
    int set = SET_OF(INSTRUCTIONS);
    set_domain(set, PAPI_DOM_KERNEL);
    CHECK_RANGE(count_loop(set, 10 * MILLION), 1, 10 * MILLION);
    set_domain(set, PAPI_DOM_USER | PAPI_DOM_KERNEL);
    CHECK(count_loop(set, 10 * MILLION) > 20 * MILLION);
}

TEST(an_attached_set_counts_the_other_process)
{
    init_hardware();
    struct worker stranger = start_worker_process();
    int set = SET_OF(INSTRUCTIONS);
    CHECK_OK(PAPI_attach(set, stranger.id));
    CHECK_OK(PAPI_start(set));
    run_loop(MILLION);
    ask_to_touch(&stranger, 1000);
    CHECK_RANGE(read_one(set), 3 * 1000, 3 * 1000 + CALL_INSTRUCTIONS);
}

TEST(a_stop_that_the_kernel_refuses_is_an_error)
{
    init_hardware();
    int set = SET_OF(INSTRUCTIONS);
    CHECK_OK(PAPI_start(set));
    deny_system_call(SYS_ioctl, EIO);
    CHECK_STATUS(PAPI_stop(set, &(long long){0}), PAPI_ESYS);
}

static void *loop_a_million(void *unused)
{
    run_loop(MILLION);
    return unused;
}

/* The counter that this thread can read for itself lacks its children's share. */
TEST(a_read_includes_inherited_counts)
{
    init_hardware();
    run_in_thread(loop_a_million, NULL);
    int set = SET_OF(INSTRUCTIONS);
    CHECK_OK(PAPI_set_opt(PAPI_INHERIT, &(PAPI_option_t){.inherit = {.eventset = set, .inherit = PAPI_INHERIT_ALL}}));
    CHECK_OK(PAPI_start(set));
    run_loop(MILLION);
    run_in_thread(loop_a_million, NULL);
    CHECK_LOOP(read_one(set), 2 * MILLION);
}

/* Adds the instruction count and then other presets, until one is refused. Returns the last status. */
static int add_presets(int set)
{
    int status = PAPI_add_event(set, PAPI_TOT_INS), code = PAPI_PRESET_MASK;
    CHECK_OK(status);
    while (status == PAPI_OK && PAPI_enum_event(&code, PAPI_PRESET_ENUM_AVAIL) == PAPI_OK)
        if (code != PAPI_TOT_INS)
            status = PAPI_add_event(set, code);
    return status;
}

/* A set that takes nearly every counter. */
static int full_set(void)
{
    int set = SET_OF(NULL), status = add_presets(set);
    if (status == PAPI_OK)
        skip("all the presets of this CPU fit on its counters at once");
    CHECK_STATUS(status, PAPI_ECNFLCT);
    return set;
}

TEST(more_events_than_counters_conflict)
{
    init_hardware();
    int set = full_set();
    CHECK_CONTAINS(last_error(), "multiplex");
    CHECK(PAPI_num_hwctrs() >= 2);
    CHECK_LOOP(count_loop(set, MILLION), MILLION);
}

/* Stops a set under which the loop ran, and returns whether it could count. */
static bool counted_rightly(int set, long iterations)
{
    long long counts[MAX_EVENTS];
    int read_status = PAPI_read(set, counts);
    if (read_status == PAPI_OK)
        CHECK_RANGE(counts[0], 2 * iterations, 2 * iterations + 10 * CALL_INSTRUCTIONS + iterations / 100);
    int stop_status = PAPI_stop(set, counts);
    if (stop_status == PAPI_OK)
        CHECK_RANGE(counts[0], 2 * iterations, 2 * iterations + 10 * CALL_INSTRUCTIONS + iterations / 100);
    return read_status == PAPI_OK && stop_status == PAPI_OK;
}

/* A preset that needs several counters may be refused while some are free. */
static int fill_up(int set)
{
    for (int period = 1;; period++) {
        char name[32];
        snprintf(name, sizeof name, "instructions:period=%d", period);
        int status = PAPI_add_named_event(set, name);
        if (status != PAPI_OK) {
            CHECK_STATUS(status, PAPI_ECNFLCT);
            return set;
        }
    }
}

/* The short loop ends before the kernel would let the sets take turns; the long one does not. */
TEST(two_sets_that_do_not_fit_together_give_an_error)
{
    init_hardware();
    int first = fill_up(full_set()), second = fill_up(full_set());
    for (long iterations = 10000; iterations <= 100 * MILLION; iterations *= 10000) {
        CHECK_OK(PAPI_start(first));
        bool second_started = PAPI_start(second) == PAPI_OK;
        run_loop(iterations);
        bool second_counted = second_started && counted_rightly(second, iterations);
        bool first_counted = counted_rightly(first, iterations);
        CHECK(!(first_counted && second_counted));
        CHECK_LOOP(count_loop(second, MILLION), MILLION);
    }
}

TEST(multiplexing_scales_counts_to_the_whole_run)
{
    const long iterations = pmu_is_exact() ? 200L * MILLION : 2000L * MILLION;
    init_hardware();
    int fitting = PAPI_num_events(full_set()), set = SET_OF(NULL);
    CHECK_OK(PAPI_multiplex_init());
    CHECK_OK(PAPI_set_multiplex(set));
    CHECK_OK(add_presets(set));
    CHECK(PAPI_num_events(set) > fitting);
    CHECK_RANGE(count_loop(set, iterations), 1.7 * iterations, 2.3 * iterations);

    /* The scale after a reset must come from the time since then, in which the rate was different. */
    long long counts[MAX_EVENTS];
    CHECK_OK(PAPI_start(set));
    for (int round = 0; round < 20; round++)
        touch_pages(1000);
    CHECK_OK(PAPI_reset(set));
    run_loop(iterations);
    CHECK_OK(PAPI_read(set, counts));
    CHECK_RANGE(counts[0], 1.7 * iterations, 2.3 * iterations);
}

static volatile int overflows;

static void read_on_overflow(int set, void *address, long long vector, void *context)
{
    (void)address, (void)vector, (void)context;
    long long counts[2];
    CHECK_OK(PAPI_read(set, counts));
    CHECK(counts[1] >= (long long)++overflows * MILLION);
}

TEST(overflow_on_cycles_comes_at_every_threshold)
{
    init_hardware();
    int set = SET_OF(INSTRUCTIONS, CYCLES);
    long long counts[2];
    CHECK_OK(PAPI_overflow(set, PAPI_TOT_CYC, MILLION, 0, read_on_overflow));
    CHECK_OK(PAPI_start(set));
    run_loop(50 * MILLION);
    CHECK_OK(PAPI_stop(set, counts));
    CHECK_RANGE(counts[0], 100 * MILLION, 101 * MILLION);
    CHECK(overflows >= 10);
    CHECK_RANGE(overflows, counts[1] / MILLION - 1, counts[1] / MILLION);
}

static long long counted_vector;

static void count_overflow(int set, void *address, long long vector, void *context)
{
    (void)set, (void)address, (void)context;
    overflows += vector == counted_vector;
}

static void overflow_faster_than_the_kernel_allows(void)
{
    enum { THRESHOLD = MILLION / 2 };
    init_hardware();
    /* The event that overflows is a group's leader, then its member, then one of two that overflow. */
    for (int round = 0; round < 3; round++) {
        int cycles = round > 0;
        int set = cycles ? SET_OF(INSTRUCTIONS, CYCLES) : SET_OF(CYCLES, INSTRUCTIONS);
        long long counts[2];
        overflows = 0;
        counted_vector = 1 << cycles;
        CHECK_OK(PAPI_overflow(set, PAPI_TOT_CYC, THRESHOLD, 0, count_overflow));
        if (round == 2)
            CHECK_OK(PAPI_overflow(set, PAPI_TOT_INS, THRESHOLD * 7 / 10, 0, count_overflow));
        CHECK_OK(PAPI_start(set));
        run_loop(20 * MILLION);
        int calls = overflows;
        CHECK_OK(PAPI_stop(set, counts));
        /* The handlers are counted too. */
        CHECK_RANGE(counts[!cycles], 40 * MILLION, 46 * MILLION);
        CHECK_RANGE(counts[cycles], 40 * MILLION, 46 * MILLION);
        CHECK_RANGE(calls, 40 * MILLION / THRESHOLD - 1, counts[cycles] / THRESHOLD);
    }
}

TEST(the_kernels_throttling_loses_no_counts)
{
    with_kernel_setting("perf_event_max_sample_rate", 500, overflow_faster_than_the_kernel_allows);
}

/* The rounds differ in length: the kernel rotates multiplexed events only if its timer finds the thread
   running, and on a guest equal rounds can keep step with that timer. */
static void *loop_and_sleep(void *unused)
{
    for (int round = 0; round < 2000; round++) {
        run_loop(MILLION / 20 + (2 * (round % 40) - 39) * 1000);
        usleep(10);
    }
    return unused;
}

/* The kernel does not say when an inherited copy loses its counter, so a clock runs beside it. */
TEST(a_pinned_event_stays_whole_among_inherited_ones_that_take_turns)
{
    init_hardware();
    int set = empty_cpu_set();
    CHECK_OK(PAPI_set_multiplex(set));
    CHECK_OK(PAPI_set_opt(PAPI_INHERIT, &(PAPI_option_t){.inherit = {.eventset = set, .inherit = PAPI_INHERIT_ALL}}));
    CHECK_OK(PAPI_add_named_event(set, "instructions:D"));
    long long counts[13];
    for (int i = 1; i < LENGTH(counts); i++) {
        char name[32];
        snprintf(name, sizeof name, "cycles:period=%d", i);
        CHECK_OK(PAPI_add_named_event(set, name));
    }
    CHECK_OK(PAPI_start(set));
    run_in_thread(loop_and_sleep, NULL);
    CHECK_OK(PAPI_stop(set, counts));
    CHECK_RANGE(counts[0], 200 * MILLION, 201 * MILLION);
}
