/* The events that the kernel describes, under perf's spelling, count known work. */
#include "counting.h"
#include "machine.h"
#include "mounts.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define WRITES "syscalls:sys_enter_write"

static long switches_so_far(void)
{
    struct rusage usage;
    CHECK(getrusage(RUSAGE_THREAD, &usage) == 0);
    return usage.ru_nvcsw + usage.ru_nivcsw;
}

static void switch_away(int times)
{
    for (long end = switches_so_far() + times; switches_so_far() < end;)
        usleep(100);
}

static void write_nothing(int times)
{
    while (times--)
        CHECK_EQ(write(STDOUT_FILENO, "", 0), 0);
}

static void check_refused(const char *event, int status, const char *explanation)
{
    CHECK_STATUS(PAPI_add_named_event(SET_OF(NULL), event), status);
    CHECK_CONTAINS(last_error(), explanation);
}

static void check_counts_switches(const char *event)
{
    int set = SET_OF(event);
    long before = switches_so_far();
    CHECK_OK(PAPI_start(set));
    switch_away(50);
    long long count = stop_one(set);
    CHECK_RANGE(count, 50, switches_so_far() - before);
}

TEST(context_switches_are_counted_unless_a_domain_is_chosen)
{
    require_kernel_counting();
    init_papi();
    check_counts_switches("context-switches");
    check_counts_switches("perf::CS");
    check_counts_switches("software/config=3/");

    int chosen = SET_OF("cs"), qualified = SET_OF("cs:u");
    set_domain(chosen, PAPI_DOM_USER);
    CHECK_OK(PAPI_start(chosen));
    CHECK_OK(PAPI_start(qualified));
    switch_away(5);
    CHECK_EQ(stop_one(chosen), 0);
    CHECK_EQ(stop_one(qualified), 0);
}

TEST(an_event_of_the_kernel_leaves_the_others_in_the_user_domain)
{
    require_kernel_counting();
    init_papi();
    int set = SET_OF("cs", "page-faults", "page-faults:K", "page-faults:uk");
    long long counts[4];
    CHECK_OK(PAPI_start(set));
    touch_pages(100);
    touch_pages_from_kernel(300);
    CHECK_OK(PAPI_stop(set, counts));
    CHECK_FAULTS(counts[1], 100);
    CHECK_FAULTS(counts[2], 300);
    CHECK_FAULTS(counts[3], 400);
}

TEST(migrations_are_counted)
{
    require_kernel_counting();
    cpu_set_t allowed, others;
    CHECK(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    if (CPU_COUNT(&allowed) < 2)
        skip("the thread has one CPU");
    init_papi();
    int set = SET_OF("cpu-migrations");
    pin_to_current_cpu();
    CHECK_OK(PAPI_start(set));
    for (int move = 0; move < 10; move++) {
        others = allowed;
        CPU_CLR(sched_getcpu(), &others);
        CHECK(sched_setaffinity(0, sizeof others, &others) == 0);
        pin_to_current_cpu();
    }
    /* With a choice of CPUs the scheduler may move the thread once more. */
    CHECK_RANGE(stop_one(set), 10, CPU_COUNT(&allowed) == 2 ? 10 : 30);
}

static void count_switches_unprivileged(void)
{
    become_unprivileged();
    init_papi();
    check_refused("context-switches", PAPI_EPERM, "it happens in the kernel");
    CHECK_CONTAINS(last_error(), "perf_event_paranoid=1");
    CHECK_FAILS(PAPI_query_named_event("migrations"));
    CHECK_OK(try_to_count(SET_OF(NULL), "cs:u"));
}

TEST(a_user_who_may_not_count_the_kernel_is_told_so)
{
    if (kernel_setting("perf_event_paranoid") == 2)
        count_switches_unprivileged();
    else
        with_kernel_setting("perf_event_paranoid", 2, count_switches_unprivileged);
}

TEST(tracepoints_count_each_hit)
{
    require_tracepoints();
    require_kernel_counting();
    init_papi();
    int set = SET_OF(TASK_CLOCK, WRITES, "SYSCALLS:Sys_Exit_Write:u", PAGE_FAULTS);
    long long counts[4];
    CHECK_OK(PAPI_start(set));
    write_nothing(123);
    CHECK_OK(PAPI_stop(set, counts));
    CHECK_EQ(counts[1], 123);
    CHECK_EQ(counts[2], 123);
    check_counts_switches("sched:sched_switch");
    check_refused("syscalls:sys_enter_writ", PAPI_ENOEVNT, WRITES);
    check_refused(WRITES ":zz", PAPI_ENOEVNT, "zz");
}

static int overflows;

static void count_overflow(int set, void *address, long long vector, void *context)
{
    (void)set, (void)address, (void)vector, (void)context;
    overflows++;
}

TEST(a_tracepoint_overflows)
{
    require_tracepoints();
    init_papi();
    int set = SET_OF(WRITES);
    CHECK_OK(PAPI_overflow(set, code_of(WRITES), 10, 0, count_overflow));
    CHECK_OK(PAPI_start(set));
    write_nothing(105);
    CHECK_EQ(stop_one(set), 105);
    CHECK_EQ(overflows, 10);
}

TEST(tracefs_is_found_wherever_it_is_mounted)
{
    mount_privately("tmpfs", "/sys/kernel");
    CHECK(mkdir("a folder", 0700) == 0);
    mount_privately("debugfs", "a folder");
    if (access("a folder/tracing/events/sched", R_OK) != 0)
        skip("this kernel's debugfs does not lead to tracefs");
    init_papi();
    check_counts_switches("sched:sched_switch");
}

TEST(a_tracepoint_without_tracefs_comes_with_the_remedy)
{
    mount_privately("tmpfs", "/sys/kernel");
    init_papi();
    if (PAPI_query_named_event(WRITES) == PAPI_OK)
        skip("tracefs is mounted in an unusual place");
    check_refused(WRITES, PAPI_ENOEVNT, "mount -t tracefs");
}

static volatile long watched[8];

__attribute__((noinline)) static void watched_function(void)
{
    __asm__ volatile("");
}

static const char *breakpoint(const volatile void *address, const char *rest)
{
    static char name[64];
    snprintf(name, sizeof name, "mem:%p%s", (const void *)address, rest);
    return name;
}

static int set_with_breakpoint(const volatile void *address, const char *rest)
{
    int set = SET_OF(NULL);
    if (access(PMUS "/breakpoint", F_OK) != 0)
        skip("this kernel has no hardware breakpoints");
    CHECK_OK(PAPI_add_named_event(set, breakpoint(address, rest)));
    return set;
}

TEST(breakpoints_count_each_access)
{
    init_papi();
    int set = set_with_breakpoint(&watched[0], ":w");
    CHECK_OK(PAPI_add_named_event(set, breakpoint(&watched[2], "/8")));
    CHECK_OK(PAPI_add_named_event(set, breakpoint(watched_function, ":X:u")));
    long long counts[3];
    CHECK_OK(PAPI_start(set));
    for (int i = 0; i < 100; i++) {
        long value = watched[2];
        /* Between the two, because QEMU repeats a breakpoint's hit if the next access hits another. */
        watched[4] = i;
        watched[0] = value;
        watched[2] = watched[0];
        if (i < 7)
            watched_function();
    }
    CHECK_OK(PAPI_stop(set, counts));
    CHECK_EQ(counts[0], 100);
    CHECK_EQ(counts[1], 200);
    CHECK_EQ(counts[2], 7);
}

TEST(a_breakpoint_that_cannot_be_set_is_explained)
{
    static volatile long many[64];
    init_papi();
    int set = set_with_breakpoint(many, ":w"), added = 1, status;
    while ((status = PAPI_add_named_event(set, breakpoint(&many[added], ":w"))) == PAPI_OK)
        CHECK(++added < LENGTH(many));
    CHECK_STATUS(status, PAPI_ECNFLCT);
    CHECK_CONTAINS(last_error(), "debug registers");
    CHECK_EQ(PAPI_num_events(set), added);
    destroy_set(set);
    check_refused("mem:0x1001/8:w", PAPI_ENOEVNT, "multiple of the length");
    check_refused("mem:main", PAPI_ENOEVNT, "mem:ADDRESS");
}

TEST(a_unit_that_cannot_tell_modes_apart_counts_both)
{
#ifndef __x86_64__
    skip("only x86-64 has this");
#else
    require_kernel_counting();
    if (access(PMUS "/msr/events/tsc", R_OK) != 0)
        skip("this kernel has no msr unit");
    init_papi();
    int set = SET_OF("msr/tsc/", "MSR/Event=0/", "tsc");
    long long counts[3], before = __builtin_ia32_rdtsc();
    CHECK_OK(PAPI_start(set));
    spin(20 * MILLISECOND);
    CHECK_OK(PAPI_stop(set, counts));
    long long elapsed = __builtin_ia32_rdtsc() - before;
    for (int i = 0; i < LENGTH(counts); i++)
        CHECK_RANGE(counts[i], 10 * MILLISECOND, elapsed);
    check_refused("msr/tsc/u", PAPI_ENOSUPP, "cannot tell user mode from the kernel");
#endif
}

/* Names for the kernel's software events, whose type is 1 and of which page faults are number 2. */
static void describe_own_unit(void)
{
    mount_privately("tmpfs", PMUS);
    write_file("1", PMUS "/own/type");
    write_file("config:0", PMUS "/own/format/low");
    write_file("config:1,2-3", PMUS "/own/format/high");
    write_file("high=0x1", PMUS "/own/events/faulted");
    write_file("high=0x1", PMUS "/own/events/bytes");
    write_file("4096", PMUS "/own/events/bytes.scale");
    write_file("high=0x1", PMUS "/own/events/Mebibytes");
    write_file("3.90625e-3", PMUS "/own/events/Mebibytes.scale");
    write_file("MiB", PMUS "/own/events/Mebibytes.unit");
    write_file("high=?", PMUS "/own/events/open");
}

TEST(sysfs_gives_terms_names_scales_and_units)
{
    static PAPI_event_info_t info;
    describe_own_unit();
    init_papi();
    int set = SET_OF("own/mebibytes/", "own/bytes/", "OWN/Faulted/u", "own/high=1, low=0/",
                     "own/high=1,open/:u=1", "own::faulted");
    union {
        long long counts[6];
        double mebibytes;
    } values;
    for (int round = 0; round < 2; round++) {
        CHECK_OK(PAPI_start(set));
        touch_pages(512);
        CHECK_OK(PAPI_stop(set, values.counts));
        for (int i = 2; i < LENGTH(values.counts); i++)
            CHECK_FAULTS(values.counts[i], 512);
        CHECK(values.mebibytes == values.counts[2] / 256.0);
        CHECK_EQ(values.counts[1], values.counts[2] * 4096);
    }
    CHECK_OK(PAPI_get_event_info(code_of("own/Mebibytes/"), &info));
    CHECK_STR(info.units, "MiB");
    CHECK_EQ(info.data_type, PAPI_DATATYPE_FP64);
}

TEST(wrong_terms_are_explained)
{
    describe_own_unit();
    init_papi();
    check_refused("own/high=8/", PAPI_ENOEVNT, "from 0 to 0x7");
    check_refused("own/middle=1/", PAPI_ENOEVNT, "high, low");
    check_refused("own/faulted", PAPI_ENOEVNT, "a slash must follow");
    check_refused("own/faulted,bytes/", PAPI_ENOEVNT, "two events");
    check_refused("own/bytes.scale/", PAPI_ENOEVNT, "no event or term");
    check_refused("own/open/", PAPI_EATTR, "high=NUMBER");
    check_refused("other/faulted/", PAPI_ENOEVNT, "it has own");
}

static void check_starts(int code)
{
    int set = SET_OF(NULL);
    CHECK_OK(PAPI_add_event(set, code));
    CHECK_OK(PAPI_start(set));
    stop_one(set);
    destroy_set(set);
}

/* Closing a tracepoint is slow, so only some are tried. */
static int check_listed_events_start(int component)
{
    int code = PAPI_NATIVE_MASK, tracepoints = 0, stride = 199;
    int status = PAPI_enum_cmp_event(&code, PAPI_ENUM_FIRST, component);
    for (; status == PAPI_OK; status = PAPI_enum_cmp_event(&code, PAPI_ENUM_EVENTS, component)) {
        char name[PAPI_HUGE_STR_LEN];
        CHECK_OK(PAPI_event_code_to_name(code, name));
        bool is_tracepoint = strchr(name, ':') && !strstr(name, "::");
        if (!is_tracepoint || tracepoints++ % stride == 0)
            check_starts(code);
    }
    return tracepoints;
}

static void check_all_that_is_listed_starts(void)
{
    if (has_pmu())
        skip("on a PMU some listed events need a unit mask");
    init_papi();
    int code = PAPI_PRESET_MASK, status = PAPI_enum_event(&code, PAPI_ENUM_FIRST);
    for (; status == PAPI_OK; status = PAPI_enum_event(&code, PAPI_ENUM_EVENTS))
        if (PAPI_query_event(code) == PAPI_OK)
            check_starts(code);
    int tracepoints = check_listed_events_start(0);
    CHECK_EQ(tracepoints > 0, PAPI_query_named_event(WRITES) == PAPI_OK);
    check_listed_events_start(PAPI_get_component_index("perf_event_uncore"));
}

TEST(all_that_is_listed_starts)
{
    require_tracepoints();
    check_all_that_is_listed_starts();
}

TEST(all_that_is_listed_for_an_ordinary_user_starts)
{
    become_unprivileged();
    check_all_that_is_listed_starts();
}
