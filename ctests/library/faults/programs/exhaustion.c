/* What grows with a run must give an error when memory runs out, and keep what it has. */
#include "reports.h"
#include "sde.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

static void allow_only(long bytes_more)
{
    long pages = atol(read_files("/proc/self/statm"));
    rlim_t bytes = pages * getpagesize() + bytes_more;
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){bytes, bytes}) == 0);
}

/* Takes every block that malloc has left. */
static void exhaust_heap(void)
{
    static void *volatile kept;
    for (size_t size = 1 << 16; size; size -= size > 1024 ? size / 2 : 8)
        while ((kept = malloc(size)))
            continue;
}

/* Marks regions until there is no room, and leaves their number in a file. */
static void mark_until_full(bool names_differ)
{
    FILE *tally = fopen("tally", "w");
    CHECK(tally && setvbuf(tally, NULL, _IONBF, 0) == 0);
    touch_in_region("first", 0);
    allow_only(256 << 10);
    int calls = 0, status;
    for (char name[32];; calls++) {
        snprintf(name, sizeof name, "step %d", names_differ ? calls : 0);
        if ((status = PAPI_hl_region_begin(name)) != PAPI_OK)
            break;
        CHECK_OK(PAPI_hl_region_end(name));
    }
    CHECK_STATUS(status, PAPI_ENOMEM);
    fprintf(tally, "%d", calls);
    exhaust_heap();
    CHECK_STATUS(PAPI_hl_region_begin("a new name"), PAPI_ENOMEM);
}

static void repeat_one_region(void)
{
    mark_until_full(false);
}

static void invent_regions(void)
{
    mark_until_full(true);
}

static void check_all_are_reported(void (*program)(void))
{
    const char *warnings = run_regions(PAGE_FAULTS, program);
    CHECK_EQ(occurrences(warnings, "\n"), 1);
    CHECK_CONTAINS(warnings, "no memory for them; PAPI_HL_AGGREGATE=1");
    int calls = atoi(read_files("tally"));
    CHECK_RANGE(calls, 100, 1000000);
    CHECK_EQ(occurrences(read_files(REPORTS), "\"step "), calls);
}

TEST(calls_of_regions_are_reported)
{
    check_all_are_reported(repeat_one_region);
}

TEST(names_of_regions_are_reported)
{
    check_all_are_reported(invent_regions);
}

TEST(a_recorder_keeps_its_values)
{
    void *recorder = create_recorder("r");
    int set = RUNNING_SET(SDE("r:CNT")), status;
    allow_only(1 << 20);
    long long count = 0;
    while ((status = papi_sde_record(recorder, sizeof count, &count)) == SDE_OK)
        count++;
    CHECK_EQ(status, SDE_ENOMEM);
    CHECK_EQ(stop_one(set), count);
}

TEST(a_counting_set_refuses_new_elements_and_counts_old_ones)
{
    void *set = create_counting_set("s");
    allow_only(1 << 20);
    long long element = 0;
    int status;
    while ((status = papi_sde_counting_set_insert(set, sizeof element, sizeof element, &element, 0)) == SDE_OK)
        element++;
    CHECK_EQ(status, SDE_ENOMEM);
    element--;
    CHECK_EQ(papi_sde_counting_set_insert(set, sizeof element, sizeof element, &element, 0), SDE_OK);
}

TEST(an_open_set_counts_without_memory)
{
    init_papi();
    int set = SET_OF(TASK_CLOCK, PAGE_FAULTS);
    long long values[2] = {0};
    allow_only(0);
    exhaust_heap();
    CHECK_OK(PAPI_start(set));
    spin(MILLISECOND);
    CHECK_OK(PAPI_accum(set, values));
    CHECK_OK(PAPI_stop(set, NULL));
    CHECK(values[0] > 0);
}

static void warn_to_nobody(void)
{
    int ends[2];
    CHECK(pipe(ends) == 0 && close(ends[0]) == 0 && dup2(ends[1], STDERR_FILENO) >= 0);
    CHECK(signal(SIGPIPE, SIG_DFL) != SIG_ERR);
    CHECK_FAILS(PAPI_hl_region_end("never begun"));
    PAPI_perror("unread");
}

TEST(a_warning_that_nobody_reads_does_not_end_the_program)
{
    run_in_child(warn_to_nobody);
}
