/* What a program is told when events get no counter. */
#include "instructions.h"
#include "reports.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* So many that the last waits for its turn far longer than the short loop takes. */
enum { EVENTS = 48, SHORT_LOOP = 10000000, LONG_LOOP = 300000000 };

static const char *instructions(int copy)
{
    static char name[32];
    snprintf(name, sizeof name, "instructions:period=%d", copy + 1);
    return name;
}

static int crowded_set(void)
{
    init_hardware();
    pin_to_current_cpu();
    int set = empty_cpu_set();
    CHECK_OK(PAPI_set_multiplex(set));
    for (int i = 0; i < EVENTS; i++)
        CHECK_OK(PAPI_add_named_event(set, instructions(i)));
    return set;
}

/* Either every event has an estimate, or the call fails. Returns whether it did. */
static bool is_refused(int status, const long long counts[])
{
    if (status != PAPI_OK) {
        CHECK_STATUS(status, PAPI_ECNFLCT);
        CHECK_CONTAINS(last_error(), "has not had a counter");
        return true;
    }
    for (int i = 0; i < EVENTS; i++)
        CHECK(counts[i] > 0);
    return false;
}

TEST(a_multiplexed_event_without_a_turn_is_an_error_and_not_zero)
{
    int set = crowded_set();
    long long counts[EVENTS], totals[EVENTS] = {0};
    CHECK_OK(PAPI_start(set));
    run_loop(SHORT_LOOP);
    bool read_is_refused = is_refused(PAPI_read(set, counts), counts);
    if (is_refused(PAPI_accum(set, totals), totals))
        for (int i = 0; i < EVENTS; i++)
            CHECK_EQ(totals[i], 0);
    is_refused(PAPI_stop(set, counts), counts);
    CHECK(read_is_refused);
}

TEST(a_read_just_after_the_start_succeeds_and_so_does_one_after_every_turn)
{
    int set = crowded_set();
    long long counts[EVENTS];
    CHECK_OK(PAPI_start(set));
    CHECK_OK(PAPI_read(set, counts));
    for (int round = 0; is_refused((run_loop(LONG_LOOP / 10), PAPI_read(set, counts)), counts); round++)
        CHECK(round < 1000);
    CHECK(!is_refused(PAPI_stop(set, counts), counts));
}

static void run_equal_regions(void)
{
    pin_to_current_cpu();
    for (int i = 0; i < 40; i++) {
        CHECK_OK(PAPI_hl_region_begin("equal"));
        run_loop(SHORT_LOOP / 10);
        CHECK_OK(PAPI_hl_region_end("equal"));
    }
}

static const char *list_of(int count)
{
    static char events[EVENTS * 32];
    for (int i = 0; i < count; i++)
        strcat(strcat(events, instructions(i)), ",");
    return events;
}

TEST(the_region_of_an_events_first_turn_is_not_given_the_time_before_it)
{
    require_pmu();
    setenv("PAPI_MULTIPLEX", "1", 1);
    run_regions(list_of(14), run_equal_regions);
    int values = 0;
    for (const char *rest = region_in(read_files(REPORTS), "equal"); (rest = strstr(rest, "instructions:period")); values++) {
        rest = strstr(rest, ":\"") + 2;
        CHECK_RANGE(atoll(rest), 1, 3 * SHORT_LOOP / 10);
    }
    CHECK(values > 14);
}

static void run_a_short_region(void)
{
    pin_to_current_cpu();
    CHECK_OK(PAPI_hl_region_begin("short"));
    run_loop(SHORT_LOOP);
    CHECK_OK(PAPI_hl_region_end("short"));
}

TEST(a_region_has_no_value_for_an_event_without_a_turn)
{
    require_pmu();
    setenv("PAPI_MULTIPLEX", "1", 1);
    run_regions(list_of(EVENTS), run_a_short_region);
    const char *region = region_in(read_files(REPORTS), "short");
    CHECK_RANGE(occurrences(region, "instructions:period"), 1, EVENTS - 1);
    CHECK_EQ(occurrences(region, ":\"0\""), 0);
}

/* Adds cycle counters until one is refused. */
static int fill_a_set(void)
{
    init_hardware();
    int set = empty_cpu_set(), status = PAPI_OK;
    for (int i = 0; status == PAPI_OK; i++) {
        char name[32];
        snprintf(name, sizeof name, "cycles:period=%d", i + 1);
        status = PAPI_add_named_event(set, name);
    }
    CHECK_STATUS(status, PAPI_ECNFLCT);
    return set;
}

TEST(a_running_set_makes_no_preset_unavailable)
{
    bool is_available[PAPI_MAX_PRESET_EVENTS];
    int set = fill_a_set();
    for (int i = 0; i < LENGTH(is_available); i++)
        is_available[i] = PAPI_query_event(PAPI_PRESET_MASK | i) == PAPI_OK;
    CHECK_OK(PAPI_start(set));
    for (int i = 0; i < LENGTH(is_available); i++)
        CHECK_EQ(PAPI_query_event(PAPI_PRESET_MASK | i) == PAPI_OK, is_available[i]);
}

static void fill_a_set_without_the_watchdog(void)
{
    fill_a_set();
    CHECK_CONTAINS(last_error(), "no counter is left");
    CHECK(!strstr(last_error(), "watchdog"));
}

TEST(the_watchdog_is_named_if_it_holds_the_counter_that_a_set_needs)
{
#ifndef __x86_64__
    skip("the watchdog takes a counter only on x86-64");
#endif
    require_pmu();
    if (kernel_setting("nmi_watchdog") != 1)
        skip("the NMI watchdog is off");
    int set = fill_a_set();
    CHECK_CONTAINS(last_error(), "kernel.nmi_watchdog=0");
    CHECK(count_loop(set, SHORT_LOOP) > 0);
}

TEST(the_watchdog_is_not_blamed_when_it_is_off)
{
#ifndef __x86_64__
    skip("the watchdog takes a counter only on x86-64");
#endif
    require_pmu();
    with_kernel_setting("nmi_watchdog", 0, fill_a_set_without_the_watchdog);
}
