/* Counting software events, and starting up. */
#include "cost.h"

#include <sys/ioctl.h>
#include <unistd.h>

static const char *const NAMES[] = {TASK_CLOCK, PAGE_FAULTS, MINOR_FAULTS, "perf::CONTEXT-SWITCHES:u"};
static const int CONFIGS[] = {
    PERF_COUNT_SW_TASK_CLOCK, PERF_COUNT_SW_PAGE_FAULTS, PERF_COUNT_SW_PAGE_FAULTS_MIN, PERF_COUNT_SW_CONTEXT_SWITCHES};

static int set, counters[LENGTH(NAMES)];
static long long counts[1 + LENGTH(NAMES)];

static void build_set(int events)
{
    set = PAPI_NULL;
    OK(PAPI_create_eventset(&set));
    for (int i = 0; i < events; i++)
        OK(PAPI_add_named_event(set, NAMES[i]));
}

static void start_set(int events)
{
    OK(PAPI_library_init(PAPI_VER_CURRENT) - PAPI_VER_CURRENT);
    build_set(events);
    OK(PAPI_start(set));
}

static void open_group(int events)
{
    struct perf_event_attr event = {.type = PERF_TYPE_SOFTWARE, .read_format = events > 1 ? PERF_FORMAT_GROUP : 0};
    for (int i = 0; i < events; i++) {
        event.config = CONFIGS[i];
        counters[i] = open_counter(event, i ? counters[0] : -1);
    }
}

static void control_group(unsigned long request)
{
    CHECK(ioctl(counters[0], request, 0) == 0);
}

static void start_group(int events)
{
    open_group(events);
    control_group(PERF_EVENT_IOC_ENABLE);
}

static void read_group(void)
{
    CHECK(read(counters[0], counts, sizeof counts) > 0);
}

/* The kernel patches its own code when the first event of a kind is opened or the last is closed.
 * That takes longer than all the rest, so these stay open meanwhile. */
static void keep_kernel_ready(void)
{
    open_group(LENGTH(CONFIGS));
}

static double first_count(void)
{
    keep_kernel_ready();
    long long began = now();
    start_set(1);
    OK(PAPI_read(set, counts));
    return now() - began;
}

static double first_count_floor(void)
{
    keep_kernel_ready();
    long long began = now();
    start_group(1);
    read_group();
    return now() - began;
}
COST("Library start to first count", first_count, first_count_floor)

static double read_1(void)
{
    start_set(1);
    return TIME(OK(PAPI_read(set, counts)));
}

static double read_1_floor(void)
{
    start_group(1);
    return TIME(read_group());
}
COST("Read task-clock", read_1, read_1_floor)

static double read_4(void)
{
    start_set(4);
    return TIME(OK(PAPI_read(set, counts)));
}

static double read_4_floor(void)
{
    start_group(4);
    return TIME(read_group());
}
COST("Read four, two of them page faults", read_4, read_4_floor)

static double accumulate_4(void)
{
    start_set(4);
    return TIME(OK(PAPI_accum(set, counts)));
}
COST("Accumulate four", accumulate_4, read_4_floor)

static double stop_and_start_4(void)
{
    start_set(4);
    return TIME(OK(PAPI_stop(set, counts)); OK(PAPI_start(set)));
}

static double stop_and_start_4_floor(void)
{
    start_group(4);
    return TIME(control_group(PERF_EVENT_IOC_DISABLE); read_group(); control_group(PERF_EVENT_IOC_ENABLE));
}
COST("Start and stop four", stop_and_start_4, stop_and_start_4_floor)

static double build_4(void)
{
    keep_kernel_ready();
    init_papi();
    return TIME(build_set(4); destroy_set(set));
}

static double build_4_floor(void)
{
    keep_kernel_ready();
    return TIME(open_group(4); for (int i = 3; i >= 0; i--) close(counters[i]));
}
COST("Build and destroy a set of four", build_4, build_4_floor)
