/* The low-level API, on the real kernel's software events. */
#include "mounts.h"
#include "reports.h"
#include "steps.h"
#include "worker.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

static int try_cpu_set(void)
{
    try_init();
    return try_set_of("perf_event");
}

SCENARIO(counting, NULL)
{
    int set = TRY_ADDING(try_cpu_set(), PAGE_FAULTS);
    try_counting_faults(set);
    try_counting_faults(TRY_ADDING(set, TASK_CLOCK, MINOR_FAULTS));
    TRY(PAPI_remove_named_event(set, PAGE_FAULTS));
    TRY(PAPI_remove_named_event(set, TASK_CLOCK));
    TRY(PAPI_set_opt(PAPI_DOMAIN, &(PAPI_option_t){.domain = {.eventset = set, .domain = PAPI_DOM_USER}}));
    try_counting_faults(set);
    TRY(PAPI_cleanup_eventset(set));
    TRY(PAPI_destroy_eventset(&set));
    check_nothing_leaks();
}

static void *count_on_this_thread(void *set)
{
    TRY(PAPI_register_thread());
    try_counting_faults(*(int *)set);
    TRY(PAPI_unregister_thread());
    return NULL;
}

SCENARIO(a_set_that_changes_threads, NULL)
{
    int set = TRY_ADDING(try_cpu_set(), PAGE_FAULTS, TASK_CLOCK);
    TRY(PAPI_thread_init(pthread_self));
    run_in_thread(count_on_this_thread, &set);
    try_counting_faults(set);
    check_nothing_leaks();
}

static struct worker worker;

static void touch_in_worker(void)
{
    ask_to_touch(&worker, PAGES);
}

SCENARIO(attaching, NULL)
{
    worker = start_worker_process();
    int set = try_cpu_set();
    TRY_ADDING(set, PAGE_FAULTS, TASK_CLOCK);
    TRY(PAPI_attach(set, worker.id));
    try_counting(set, touch_in_worker, PAGES, PAGES - 1);
    TRY(PAPI_detach(set));
    try_counting_faults(set);
    end_worker(&worker);
    check_nothing_leaks();
}

SCENARIO(a_whole_process, NULL)
{
    worker = start_worker_thread();
    int set = try_cpu_set();
    TRY(PAPI_set_opt(PAPI_GRANUL, &(PAPI_option_t){.granularity = {.eventset = set, .granularity = PAPI_GRN_PROC}}));
    try_counting(TRY_ADDING(set, PAGE_FAULTS, TASK_CLOCK), touch_in_worker, PAGES, PAGES - 1);
    end_worker(&worker);
    check_nothing_leaks();
}

/* Collects the library's warnings from now on, for `has_warned`. */
static void expect_warnings(void)
{
    CHECK(freopen("warnings", "w", stderr));
}

static bool has_warned(const char *words)
{
    const char *warnings = read_files("warnings");
    if (*warnings)
        CHECK_CONTAINS(warnings, words);
    return *warnings;
}

SCENARIO(inheriting, NULL)
{
    expect_warnings();
    int set = TRY_ADDING(try_cpu_set(), PAGE_FAULTS, MINOR_FAULTS);
    TRY(PAPI_set_opt(PAPI_INHERIT, &(PAPI_option_t){.inherit = {.eventset = set, .inherit = PAPI_INHERIT_ALL}}));
    TRY(PAPI_remove_named_event(set, MINOR_FAULTS));
    worker = start_worker_thread();
    long long count;
    TRY(PAPI_start(set));
    touch_in_worker();
    TRY(PAPI_stop(set, &count));
    if (!has_warned("will miss the threads"))
        CHECK_RANGE(count, PAGES, 2 * PAGES - 1);
    end_worker(&worker);
    check_nothing_leaks();
}

static volatile int overflows;

static void count_overflow(int set, void *address, long long vector, void *context)
{
    (void)set, (void)address, (void)vector, (void)context;
    overflows++;
}

static void try_overflow(int flags)
{
    enum { THRESHOLD = PAGES / 4, LARGEST_PAGE = 1 << 16 };
    static volatile char fresh[PAGES][LARGEST_PAGE] __attribute__((aligned(LARGEST_PAGE)));
    CHECK(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0);
    long long values[2];
    int set = TRY_ADDING(try_cpu_set(), PAGE_FAULTS, TASK_CLOCK), code;
    TRY(PAPI_event_name_to_code(PAGE_FAULTS, &code));
    TRY(PAPI_overflow(set, code, THRESHOLD, flags, count_overflow));
    TRY(PAPI_start(set));
    /* The handler's calls can fail too. */
    expose();
    for (int page = 0; page < PAGES; page++)
        fresh[page][0] += 1;
    shield();
    TRY(PAPI_stop(set, values));
    CHECK_RANGE(values[0], PAGES, 5 * PAGES);
    CHECK_EQ(overflows, values[0] / THRESHOLD);
    TRY(PAPI_overflow(set, code, 0, 0, NULL));
    try_counting_faults(set);
    check_nothing_leaks();
}

SCENARIO(overflow, NULL)
{
    try_overflow(0);
}

SCENARIO(overflow_by_a_timer, NULL)
{
    try_overflow(PAPI_OVERFLOW_FORCE_SW);
}

SCENARIO(tracepoints, require_tracepoints)
{
    long long value;
    int set = TRY_ADDING(try_cpu_set(), "syscalls:SYS_ENTER_GETPPID");
    TRY(PAPI_start(set));
    getppid();
    TRY(PAPI_stop(set, &value));
    CHECK_EQ(value, 1);
    check_nothing_leaks();
}

static void write_definitions(void)
{
    write_file("EVENT,TWICE,DERIVED_ADD," PAGE_FAULTS "," MINOR_FAULTS "\nEVENT,ONCE,DERIVED_SUB,TWICE," MINOR_FAULTS, "events.csv");
    write_file("PRESET,PAPI_TLB_DM,NOT_DERIVED," PAGE_FAULTS, "presets.csv");
    setenv("PAPI_USER_EVENTS_FILE", "../events.csv", 1);
    setenv("PAPI_CSV_EVENT_FILE", "../presets.csv", 1);
}

SCENARIO(user_events, write_definitions)
{
    expect_warnings();
    try_init();
    /* A disk's error may last, so it does not fail the initialisation. The next one reads the file again. */
    if (has_warned(strerror(EIO)))
        PAPI_shutdown();
    try_counting_faults(TRY_ADDING(try_cpu_set(), "ONCE", "PAPI_TLB_DM"));
    check_nothing_leaks();
}

/* A path whose links could not be followed is as good as the real one. */
static unsigned long file_number(const char *path)
{
    struct stat status;
    CHECK(stat(path, &status) == 0);
    return status.st_ino;
}

SCENARIO(facts_of_the_machine, NULL)
{
    const PAPI_hw_info_t *machine;
    const PAPI_exe_info_t *program;
    const PAPI_shlib_info_t *libraries;
    PAPI_dmem_info_t memory;
    try_init();
    TRY((machine = PAPI_get_hardware_info()) ? PAPI_OK : PAPI_ESYS);
    SAME("%s: %d CPUs, %d threads, %d cores, %d sockets, %d nodes, virtual %d", machine->model_string, machine->totalcpus,
         machine->threads, machine->cores, machine->sockets, machine->nnodes, machine->virtualized);
    for (int level = 0; level < machine->mem_hierarchy.levels; level++) {
        const PAPI_mh_cache_info_t *cache = machine->mem_hierarchy.level[level].cache;
        SAME("caches of %d and %d bytes, lines of %d, %d ways", cache[0].size, cache[1].size, cache->line_size, cache->associativity);
    }
    TRY((program = PAPI_get_executable_info()) ? PAPI_OK : PAPI_ESYS);
    SAME("file %lu at %p", file_number(program->fullname), program->address_info.text_start);
    TRY((libraries = PAPI_get_shared_lib_info()) ? PAPI_OK : PAPI_ESYS);
    for (int i = 0; i < libraries->count; i++)
        SAME("file %lu", file_number(libraries->map[i].name));
    TRY(PAPI_get_dmem_info(&memory));
    CHECK(memory.resident > 0);
    check_nothing_leaks();
}

SCENARIO(enumeration, start_libpfm)
{
    try_init();
    try_describing("perf_event", 20);
    ASK(PAPI_query_named_event("PAPI_TOT_INS"));
    ASK(PAPI_query_named_event("msr/tsc/"));
    ASK(PAPI_num_cmp_hwctrs(0));
    check_nothing_leaks();
}
