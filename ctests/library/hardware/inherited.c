/* Inherited counts are right or refused, also where the kernel drops an ended thread's enabled time. */
#include "instructions.h"

#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 1000, ITERATIONS = 250000, TOTAL = 3 * THREADS * ITERATIONS };

static int inheriting_set(void)
{
    int set = empty_cpu_set();
    CHECK_OK(PAPI_set_opt(PAPI_INHERIT, &(PAPI_option_t){.inherit = {.eventset = set, .inherit = PAPI_INHERIT_ALL}}));
    return set;
}

/* Each is an event of its own that counts instructions. */
static int add_instructions(int set, int copy)
{
    char name[32];
    snprintf(name, sizeof name, "instructions:period=%d", copy + 1);
    return PAPI_add_named_event(set, name);
}

static void *loop_briefly(void *unused)
{
    run_loop(ITERATIONS);
    return unused;
}

static void run_short_threads(int count)
{
    while (count-- > 0)
        run_in_thread(loop_briefly, NULL);
}

TEST(short_threads_are_counted_whole)
{
    init_hardware();
    int set = inheriting_set();
    long long counts[2];
    CHECK_OK(PAPI_add_named_event(set, INSTRUCTIONS));
    CHECK_OK(PAPI_add_named_event(set, CYCLES));
    for (int run = 0; run < 2; run++) {
        CHECK_OK(PAPI_start(set));
        for (int round = 1; round <= 10; round++) {
            move_to_next_cpu();
            run_short_threads(3);
            CHECK_OK(PAPI_read(set, counts));
            CHECK_RANGE(counts[0], round * 3 * 2 * ITERATIONS, round * 3 * (2 * ITERATIONS + 2 * CALL_INSTRUCTIONS));
        }
        CHECK_OK(PAPI_stop(set, counts));
    }
}

TEST(multiplexed_estimates_over_short_threads_are_not_biased)
{
    init_hardware();
    int set = inheriting_set();
    long long counts[12], sum = 0;
    CHECK_OK(PAPI_set_multiplex(set));
    for (int i = 0; i < LENGTH(counts); i++)
        CHECK_OK(add_instructions(set, i));
    CHECK_OK(PAPI_start(set));
    /* A thread begins with its parent's events on the counters, and only the parent lives to rotate them. */
    for (int i = 0; i < THREADS; i += 2) {
        if (i % (THREADS / 2) == 0)
            move_to_next_cpu();
        run_loop(ITERATIONS);
        run_short_threads(2);
    }
    CHECK_OK(PAPI_stop(set, counts));
    for (int i = 0; i < LENGTH(counts); i++)
        sum += counts[i];
    CHECK_RANGE(sum / LENGTH(counts), 0.9 * TOTAL, 1.12 * TOTAL);
}

static int full_inheriting_set(void)
{
    int set = inheriting_set(), copies = 0;
    while (copies < MAX_EVENTS && add_instructions(set, copies) == PAPI_OK)
        copies++;
    CHECK_RANGE(copies, 2, MAX_EVENTS - 1);
    return set;
}

static bool has_whole_count(int set)
{
    long long counts[MAX_EVENTS];
    int status = PAPI_stop(set, counts);
    if (status == PAPI_OK)
        CHECK(counts[0] >= 10 * 2 * ITERATIONS);
    return status == PAPI_OK;
}

TEST(of_two_sets_that_do_not_fit_together_neither_gives_a_short_count)
{
    init_hardware();
    int first = full_inheriting_set(), second = full_inheriting_set();
    CHECK_OK(PAPI_start(first));
    bool second_started = PAPI_start(second) == PAPI_OK;
    run_short_threads(10);
    bool second_is_whole = second_started && has_whole_count(second);
    CHECK(!(has_whole_count(first) && second_is_whole));
}

TEST(papi_stat_counts_a_short_command)
{
    require_pmu();
    if (system("command -v papi >/dev/null") != 0)
        skip("papi is not on the PATH");
    for (int run = 0; run < 5; run++)
        CHECK_EQ(system("papi stat -e instructions,task-clock -- true 2>counts; cat counts;"
                        "[ $(grep -cE '^ +(instructions|task-clock) +[0-9]' counts) = 2 ]"),
                 0);
}
