/* Regions, with two software events unless a title says otherwise. */
#include "cost.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

enum { NAMES = 1000, REPORTED_CALLS = 50000 };

static void mark(const char *name)
{
    OK(PAPI_hl_region_begin(name));
    OK(PAPI_hl_region_end(name));
}

static void start_regions(void)
{
    setenv("PAPI_EVENTS", TASK_CLOCK "," PAGE_FAULTS, 1);
    mark("first");
}

static double region(void)
{
    start_regions();
    return TIME(mark("region"));
}

/* Each end of a region reads the events and the time. */
static double region_floor(void)
{
    struct perf_event_attr event = {
        .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_TASK_CLOCK, .read_format = PERF_FORMAT_GROUP};
    int leader = open_counter(event, -1);
    event.config = PERF_COUNT_SW_PAGE_FAULTS;
    open_counter(event, leader);
    CHECK(ioctl(leader, PERF_EVENT_IOC_ENABLE, 0) == 0);
    long long counts[3];
    return 2 * TIME(CHECK(read(leader, counts, sizeof counts) > 0); now());
}
COST("Begin and end a region", region, region_floor)

static double clock_alone(void)
{
    setenv("PAPI_EVENTS", TASK_CLOCK, 1);
    mark("first");
    return TIME(mark("region"));
}
COST("The same with task-clock alone", clock_alone, NULL)

static double many_names(void)
{
    static char names[NAMES][16];
    start_regions();
    for (int i = 0; i < NAMES; i++) {
        snprintf(names[i], sizeof names[i], "region %d", i);
        mark(names[i]);
    }
    unsigned next = 0;
    return TIME(mark(names[next++ % NAMES]));
}
COST("The same among 1,000 names", many_names, region_floor)

static long long *exit_began;

static void mark_and_exit(void)
{
    start_regions();
    for (int i = 1; i < REPORTED_CALLS; i++)
        mark("region");
    *exit_began = now();
}

static double report(void)
{
    exit_began = mmap(NULL, sizeof *exit_began, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(exit_began != MAP_FAILED);
    run_in_child(mark_and_exit);
    return (double)(now() - *exit_began) / REPORTED_CALLS;
}
COST("Report a region at exit", report, NULL)
