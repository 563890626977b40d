/* Regions and rates with the CPU's counters. */
#include "instructions.h"
#include "reports.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MILLION = 1000000 };

static float real_time, processor_time, rate;
static long long count;

static void loop_in_region(const char *name, long iterations)
{
    CHECK_OK(PAPI_hl_region_begin(name));
    run_loop(iterations);
    CHECK_OK(PAPI_hl_region_end(name));
}

static void two_loops(void)
{
    loop_in_region("first", 1);
    loop_in_region("short", MILLION);
    loop_in_region("long", 40 * MILLION);
}

static long long instructions_of(const char *name)
{
    return member(region_in(read_files(REPORTS), name), INSTRUCTIONS);
}

TEST(regions_count_instructions_by_default)
{
    require_pmu();
    CHECK_STR(run_regions(NULL, two_loops), "");
    CHECK_LOOP(instructions_of("short"), MILLION);
    CHECK_LOOP(instructions_of("long"), 40 * MILLION);
}

/* The instructions, under more names than any CPU has counters. Each is an event of its own. */
static const char *too_many_events(void)
{
    static char list[2048] = INSTRUCTIONS;
    for (int i = 0; i < 24; i++)
        sprintf(list + strlen(list), ",perf::INSTRUCTIONS:period=%d", 1000 * MILLION + i);
    return list;
}

TEST(events_beyond_the_counters_are_named_or_multiplexed)
{
    require_pmu();
    const char *events = too_many_events();
    CHECK_CONTAINS(run_regions(events, two_loops), "PAPI_MULTIPLEX=1");
    CHECK_LOOP(instructions_of("short"), MILLION);
    setenv("PAPI_MULTIPLEX", "1", 1);
    CHECK_STR(run_regions(events, two_loops), "");
    CHECK_EQ(occurrences(read_files(REPORTS), "\"component\""), 25);
    CHECK_RANGE(instructions_of("long"), 50 * MILLION, 110 * MILLION);
}

static void check_ipc_of_a_loop(void)
{
    CHECK_OK(PAPI_ipc(&real_time, &processor_time, &count, &rate));
    run_loop(MILLION);
    CHECK_OK(PAPI_ipc(&real_time, &processor_time, &count, &rate));
    CHECK_LOOP(count, MILLION);
    CHECK(rate > 0 && rate < 16);
}

static void alternate_with_rates(void)
{
    loop_in_region("before", MILLION);
    check_ipc_of_a_loop();
    loop_in_region("after", MILLION);
}

TEST(regions_and_rates_take_the_counters_from_each_other)
{
    require_pmu();
    run_regions(too_many_events(), alternate_with_rates);
    CHECK_LOOP(instructions_of("before"), MILLION);
    CHECK_LOOP(instructions_of("after"), MILLION);
}

TEST(a_rate_starts_with_zeroes_and_then_gives_each_interval)
{
    require_pmu();
    real_time = count = rate = -1;
    CHECK_OK(PAPI_ipc(&real_time, &processor_time, &count, &rate));
    CHECK(real_time == 0 && count == 0 && rate == 0);
    usleep(50000);
    CHECK_OK(PAPI_ipc(&real_time, &processor_time, &count, &rate));
    CHECK(real_time >= 0.05f && processor_time > 0 && processor_time < 0.025f);
    check_ipc_of_a_loop();
    run_in_child(check_ipc_of_a_loop);
    CHECK_OK(PAPI_rate_stop());
    CHECK_STATUS(PAPI_rate_stop(), PAPI_ENOEVNT);
    CHECK_EQ(open_counters(), 0);
}

TEST(any_event_has_a_rate_per_cycle)
{
    init_hardware();
    int events[] = {0, PAPI_TOT_CYC, code_of(PAGE_FAULTS)};
    long long reference, cycles[LENGTH(events)], counts[LENGTH(events)];
    for (int i = 0; i < LENGTH(events); i++) {
        CHECK_OK(PAPI_epc(events[i], &real_time, &processor_time, &reference, &cycles[i], &counts[i], &rate));
        CHECK(counts[i] == 0 && cycles[i] == 0);
        run_loop(MILLION);
        touch_pages(100);
        CHECK_OK(PAPI_epc(events[i], &real_time, &processor_time, &reference, &cycles[i], &counts[i], &rate));
        CHECK(cycles[i] > 0 && rate == (float)((double)counts[i] / cycles[i]));
    }
    CHECK_LOOP(counts[0], MILLION);
    CHECK_EQ(counts[1], cycles[1]);
    CHECK_FAULTS(counts[2], 100);
}

TEST(the_removed_rate_calls_give_times_since_their_first_call)
{
    init_hardware();
    if (PAPI_query_event(PAPI_FP_INS) != PAPI_OK)
        skip("this CPU does not count floating-point instructions");
    CHECK_OK(PAPI_flips(&real_time, &processor_time, &count, &rate));
    spin(20 * MILLISECOND);
    CHECK_OK(PAPI_flips(&real_time, &processor_time, &count, &rate));
    CHECK_OK(PAPI_flips(&real_time, &processor_time, &count, &rate));
    CHECK(processor_time >= 0.02f);
    CHECK_OK(PAPI_flips_rate(PAPI_FP_INS, &real_time, &processor_time, &count, &rate));
    CHECK(processor_time < 0.01f);
    CHECK_OK(PAPI_stop_counters(NULL, 0));
    CHECK_EQ(open_counters(), 0);
}
