/* Reading hardware counters, which needs no system call. */
#include "cost.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

static const char *const NAMES[] = {"perf::INSTRUCTIONS", "perf::CYCLES"};
static const int CONFIGS[] = {PERF_COUNT_HW_INSTRUCTIONS, PERF_COUNT_HW_CPU_CYCLES};

static volatile struct perf_event_mmap_page *pages[LENGTH(NAMES)];
static long long counts[LENGTH(NAMES)];
static volatile long long sink;

static int started_set(int events)
{
    require_pmu();
    init_papi();
    int set = SET_OF(NULL);
    for (int i = 0; i < events; i++)
        OK(PAPI_add_named_event(set, NAMES[i]));
    OK(PAPI_start(set));
    return set;
}

#ifdef __x86_64__
enum { ASK_FOR_USER_READS = 0 };

static inline uint64_t read_register(uint32_t number)
{
    return __builtin_ia32_rdpmc(number);
}
#else
enum { ASK_FOR_USER_READS = 1 << 1, CYCLE_COUNTER = 31 };

static inline uint64_t read_register(uint64_t number)
{
    uint64_t value;
    if (number == CYCLE_COUNTER)
        __asm__ volatile("mrs %0, pmccntr_el0" : "=r"(value));
    else
        __asm__ volatile("msr pmselr_el0, %1; isb; mrs %0, pmxevcntr_el0" : "=r"(value) : "r"(number));
    return value;
}
#endif

static void start_and_map(int events)
{
    require_user_reads();
    int leader = -1;
    for (int i = 0; i < events; i++) {
        struct perf_event_attr event = {.type = PERF_TYPE_HARDWARE, .config = CONFIGS[i], .config1 = ASK_FOR_USER_READS};
        int counter = open_counter(event, leader);
        pages[i] = mmap(NULL, getpagesize(), PROT_READ, MAP_SHARED, counter, 0);
        CHECK(pages[i] != MAP_FAILED);
        leader = i ? leader : counter;
    }
    CHECK(ioctl(leader, PERF_EVENT_IOC_ENABLE, 0) == 0);
}

/* The protocol that perf_event_open(2) gives for the mapped page. */
static inline long long read_page(volatile struct perf_event_mmap_page *page)
{
    for (;;) {
        uint32_t sequence = page->lock, index = page->index;
        int unused_bits = 64 - page->pmc_width;
        CHECK(index != 0);
        long long count = page->offset + ((int64_t)(read_register(index - 1) << unused_bits) >> unused_bits);
        if (page->lock == sequence)
            return count;
    }
}

static double read_1(void)
{
    int set = started_set(1);
    return TIME(OK(PAPI_read(set, counts)));
}

static double read_1_floor(void)
{
    start_and_map(1);
    return TIME(sink = read_page(pages[0]));
}
COST("Read one hardware counter", read_1, read_1_floor)

static double read_2(void)
{
    int set = started_set(2);
    return TIME(OK(PAPI_read(set, counts)));
}

/* Resetting and accumulating need no more of the hardware than this. */
static double read_2_floor(void)
{
    start_and_map(2);
    return TIME(sink = read_page(pages[0]); sink = read_page(pages[1]));
}
COST("Read two", read_2, read_2_floor)

static double read_and_reset_2(void)
{
    int set = started_set(2);
    return TIME(OK(PAPI_read(set, counts)); OK(PAPI_reset(set)));
}
COST("Read and reset two", read_and_reset_2, read_2_floor)

static double accumulate_2(void)
{
    int set = started_set(2);
    return TIME(OK(PAPI_accum(set, counts)));
}
COST("Accumulate two", accumulate_2, read_2_floor)

static double region(void)
{
    require_pmu();
    setenv("PAPI_EVENTS", "PAPI_TOT_INS,PAPI_TOT_CYC", 1);
    return TIME(OK(PAPI_hl_region_begin("r")); OK(PAPI_hl_region_end("r")));
}
COST("Begin and end a region with two", region, NULL)
