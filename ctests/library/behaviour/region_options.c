/* The variables that choose the regions' events and output. */
#include "machine.h"
#include "reports.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

static void two_regions(void)
{
    touch_in_region("first", 100);
    touch_in_region("second", 200);
}

static const char *second_region(void)
{
    return region_in(read_files(REPORTS), "second");
}

TEST(the_list_of_events_may_be_untidy)
{
    static const char *const lists[] = {" " TASK_CLOCK " , " PAGE_FAULTS " ,", TASK_CLOCK " " PAGE_FAULTS,
        "\"" TASK_CLOCK ";" PAGE_FAULTS "=delta\"", PAGE_FAULTS ",," TASK_CLOCK "," PAGE_FAULTS};
    for (int i = 0; i < LENGTH(lists); i++) {
        CHECK_STR(run_regions(lists[i], two_regions), "");
        CHECK(member(second_region(), TASK_CLOCK) > 0);
        CHECK_FAULTS(member(second_region(), PAGE_FAULTS), 200);
        CHECK_EQ(occurrences(second_region(), PAGE_FAULTS), 1);
    }
}

TEST(an_instant_event_gives_its_value_at_the_end)
{
    run_regions(PAGE_FAULTS "=instant," MINOR_FAULTS, two_regions);
    CHECK_EQ(occurrences(read_files(REPORTS), "\"type\":\"instant\""), 1);
    CHECK_FAULTS(member(second_region(), PAGE_FAULTS), 300);
    CHECK_FAULTS(member(second_region(), MINOR_FAULTS), 200);
}

static void *two_regions_on_a_thread(void *unused)
{
    two_regions();
    return unused;
}

static void on_two_threads(void)
{
    two_regions();
    run_in_thread(two_regions_on_a_thread, NULL);
}

TEST(events_that_cannot_be_counted_are_named_once_and_the_rest_is_measured)
{
    const char *warnings = run_regions("NO_SUCH_EVENT," PAGE_FAULTS ",PAPI_BRU_IDL,NO_SUCH_EVENT", on_two_threads);
    CHECK_EQ(occurrences(warnings, "NO_SUCH_EVENT"), 1);
    CHECK_EQ(occurrences(warnings, "PAPI_BRU_IDL"), 1);
    CHECK_FAULTS(member(second_region(), PAGE_FAULTS), 200);
    CHECK(!strstr(read_files(REPORTS), "PAPI_BRU_IDL"));
}

TEST(the_default_events_give_times_on_any_machine)
{
    CHECK_STR(run_regions(NULL, two_regions), "");
    CHECK_RANGE(member(second_region(), TASK_CLOCK), 1, member(second_region(), "real_time_nsec") * 11 / 10);
    CHECK(member(second_region(), "cycles") > 0);
    CHECK_EQ(occurrences(second_region(), "PAPI_TOT_"), has_pmu() ? 2 : 0);
    CHECK_CONTAINS(run_regions("NO_SUCH_EVENT", two_regions), "default events");
    CHECK(member(second_region(), TASK_CLOCK) > 0);
}

static void without_perf_events(void)
{
    deny_system_call(SYS_perf_event_open, EPERM);
    on_two_threads();
}

TEST(real_time_is_measured_where_the_kernel_counts_nothing)
{
    CHECK_EQ(occurrences(run_regions(NULL, without_perf_events), "only real time"), 1);
    CHECK(member(second_region(), "real_time_nsec") > 0);
}

TEST(threads_are_kept_apart_whatever_the_program_promises)
{
    setenv("PAPI_HL_THREAD_MULTIPLE", "0", 1);
    setenv("PAPI_MULTIPLEX", "1", 1);
    CHECK_STR(run_regions(PAGE_FAULTS, on_two_threads), "");
    CHECK_EQ(occurrences(read_files(REPORTS), "\"regions\""), 2);
    CHECK_FAULTS(member(region_in(second_region() + 1, "second"), PAGE_FAULTS), 200);
}

static void print_to_a_file(void)
{
    CHECK(freopen("printed", "w", stdout));
    two_regions();
    puts("The program's last line");
}

TEST(the_report_and_the_progress_are_printed_only_on_request)
{
    setenv("PAPI_REPORT", "0", 1);
    run_regions(PAGE_FAULTS, print_to_a_file);
    CHECK_STR(read_files("printed"), "The program's last line\n");

    setenv("PAPI_REPORT", "1", 1);
    setenv("PAPI_HL_VERBOSE", "1", 1);
    run_regions(PAGE_FAULTS, print_to_a_file);
    char *expected;
    CHECK(asprintf(&expected,
              "PAPI regions: counting these events:\n  " PAGE_FAULTS
              "\nThe program's last line\nPAPI regions: writing the report\n\n\nPAPI-HL Output:\n%s\n",
              read_files(REPORTS)) > 0);
    CHECK_STR(read_files("printed"), expected);
    free(expected);
}
