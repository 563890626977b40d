/* malloc fails from its first call on, then from its second, and so on. No call may end the program:
 * it works, or says that memory is short and works when there is some again. */
#include "reports.h"
#include "sde.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>

/* How many more allocations succeed. A negative number means all. */
static atomic_long allowance = -1;
/* Where a scenario is repeated, this points to memory that its processes share. */
static volatile struct {
    bool ran_out;
    long refusals;
} unshared, *outcome = &unshared;

static bool may_allocate(void)
{
    long left = allowance;
    while (left > 0 && !atomic_compare_exchange_weak(&allowance, &left, left - 1))
        continue;
    if (left == 0) {
        outcome->ran_out = true;
        errno = ENOMEM;
    }
    return left != 0;
}

#define RATIONED(name, parameters, arguments) \
    void *__libc_##name parameters; \
    void *name parameters \
    { \
        return may_allocate() ? __libc_##name arguments : NULL; \
    }

RATIONED(malloc, (size_t size), (size))
RATIONED(calloc, (size_t count, size_t size), (count, size))
RATIONED(realloc, (void *block, size_t size), (block, size))
RATIONED(memalign, (size_t alignment, size_t size), (alignment, size))

int posix_memalign(void **block, size_t alignment, size_t size)
{
    *block = memalign(alignment, size);
    return *block ? 0 : ENOMEM;
}

static bool is_refusal(int status)
{
    if (allowance != 0 || !(status == PAPI_ENOMEM || (status == PAPI_ESYS && errno == ENOMEM)))
        return false;
    outcome->refusals++;
    allowance = -1;
    return true;
}

#define STEP_GIVING(call, expected) \
    do { \
        int status = (call); \
        CHECK_STATUS(is_refusal(status) ? (call) : status, expected); \
    } while (0)
#define STEP(call) STEP_GIVING(call, PAPI_OK)

static void (*scenario)(void);
static long point;

static void run_rationed(void)
{
    fprintf(stdout, "after %ld allocations\n", point);
    fflush(stdout);
    allowance = point;
    scenario();
}

static void fail_each_allocation(void (*steps)(void), void (*run)(void (*)(void)))
{
    outcome = mmap(NULL, sizeof *outcome, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(outcome != MAP_FAILED);
    run_in_child(init_papi);
    scenario = steps;
    do {
        outcome->ran_out = false;
        run(run_rationed);
        point += 1 + point / 200;
    } while (outcome->ran_out);
    CHECK_RANGE(outcome->refusals, 5, point);
}

static void on_overflow(int set, void *address, long long vector, void *context)
{
    (void)set, (void)address, (void)vector, (void)context;
}

static void count(void)
{
    int set = PAPI_NULL, code;
    long long values[2];
    static PAPI_event_info_t info;
    STEP_GIVING(PAPI_library_init(PAPI_VER_CURRENT), PAPI_VER_CURRENT);
    STEP(PAPI_create_eventset(&set));
    STEP(PAPI_event_name_to_code(PAGE_FAULTS, &code));
    STEP(PAPI_get_event_info(code, &info));
    STEP(PAPI_add_event(set, code));
    STEP(PAPI_add_named_event(set, TASK_CLOCK));
    STEP(PAPI_overflow(set, code, 10, 0, on_overflow));
    STEP(PAPI_start(set));
    touch_pages(100);
    CHECK_OK(PAPI_stop(set, values));
    CHECK_FAULTS(values[0], 100);
    CHECK_OK(PAPI_cleanup_eventset(set));
    CHECK_OK(PAPI_destroy_eventset(&set));
    PAPI_shutdown();
}

TEST(counting)
{
    fail_each_allocation(count, run_in_child);
}

static int open_library(papi_handle_t *handle)
{
    return (*handle = library()) ? SDE_OK : SDE_ENOMEM;
}

static void export_events(void)
{
    static long long variable;
    papi_handle_t handle;
    void *counter, *recorder;
    int set = PAPI_NULL;
    STEP(open_library(&handle));
    STEP(papi_sde_register_counter(handle, "v", PAPI_SDE_DELTA, PAPI_SDE_long_long, &variable));
    STEP(papi_sde_describe_counter(handle, "v", "a variable"));
    STEP(papi_sde_create_counter(handle, "c", PAPI_SDE_DELTA, &counter));
    STEP(papi_sde_create_recorder(handle, "r", sizeof variable, papi_sde_compare_long_long, &recorder));
    STEP(papi_sde_add_counter_to_group(handle, "v", "g", PAPI_SDE_SUM));
    STEP(papi_sde_add_counter_to_group(handle, "c", "g", PAPI_SDE_SUM));
    STEP_GIVING(PAPI_library_init(PAPI_VER_CURRENT), PAPI_VER_CURRENT);
    STEP(PAPI_create_eventset(&set));
    STEP(PAPI_add_named_event(set, SDE("g")));
    STEP(PAPI_start(set));
    variable += 3;
    CHECK_OK(papi_sde_inc_counter(counter, 4));
    CHECK_EQ(stop_one(set), 7);
    CHECK_OK(papi_sde_shutdown(handle));
}

TEST(software_defined_events)
{
    fail_each_allocation(export_events, run_in_child);
}

static void mark_regions(void)
{
    STEP(PAPI_hl_region_begin("outer"));
    STEP(PAPI_hl_region_begin("inner"));
    touch_pages(100);
    STEP(PAPI_hl_region_end("inner"));
    STEP(PAPI_hl_region_end("outer"));
}

static void run_and_read_report(void (*program)(void))
{
    /* The C library needs memory to list a folder, so an earlier run's reports cannot be looked for. */
    const char *warnings = run_regions(PAGE_FAULTS, program);
    int refusals = occurrences(warnings, "not recorded: there is no memory");
    CHECK_RANGE(refusals, 0, 1);
    CHECK_EQ(occurrences(warnings, "\n") - refusals,
             occurrences(warnings, "cannot be renamed: Cannot allocate memory"));
    CHECK_FAULTS(member(region_in(read_files(REPORTS), "inner"), PAGE_FAULTS), 100);
    CHECK_EQ(system("rm -r papi_hl_output"), 0);
}

TEST(regions)
{
    fail_each_allocation(mark_regions, run_and_read_report);
}

/* The reserve must not be used up by a program that goes on asking. */
TEST(what_grows_is_refused_in_the_end)
{
    int running = RUNNING_SET(PAGE_FAULTS), refused[3] = {0};
    papi_handle_t handle = library();
    allowance = 0;
    enum { TRIES = 100000 };
    for (int try = 0; try < TRIES; try++) {
        char name[32];
        int set = PAPI_NULL, code;
        snprintf(name, sizeof name, "r%x", try);
        refused[0] += PAPI_create_eventset(&set) == PAPI_ENOMEM;
        refused[1] += PAPI_event_name_to_code(name, &code) == PAPI_ENOMEM;
        refused[2] += papi_sde_register_counter(handle, name, PAPI_SDE_DELTA, PAPI_SDE_int, &refused) == SDE_ENOMEM;
    }
    CHECK_OK(PAPI_reset(running));
    touch_pages(100);
    long long faults = stop_one(running);
    destroy_set(running);
    allowance = -1;
    CHECK_FAULTS(faults, 100);
    for (int kind = 0; kind < LENGTH(refused); kind++)
        CHECK_RANGE(refused[kind], TRIES - 100, TRIES);
    CHECK_FAULTS(count_touching(SET_OF(PAGE_FAULTS), 100), 100);
}

TEST(a_large_library_shuts_down_without_memory)
{
    static long long variable;
    char name[32];
    for (int event = 0; event < 200000; event++) {
        snprintf(name, sizeof name, "v%d", event);
        register_variable(name, PAPI_SDE_DELTA, &variable);
    }
    int set = RUNNING_SET(SDE("v199999"));
    papi_handle_t handle = library();
    allowance = 0;
    CHECK_OK(papi_sde_shutdown(handle));
    allowance = -1;
    CHECK_FAILS(PAPI_read(set, &variable));
}
