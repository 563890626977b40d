/* Each process has a report of its own, which is whole, and lies with those of its run only. */
#include "machine.h"
#include "reports.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EARLIER_REPORTS "papi_hl_output-[0-9]*-[0-9]*/rank_*.json"

static const char *name = "work";

static void one_region(void)
{
    touch_in_region(name, 100);
}

TEST(a_program_without_regions_writes_nothing)
{
    CHECK_STR(run_regions(PAGE_FAULTS, init_papi), "");
    CHECK_EQ(count_files("*"), 0);
}

TEST(names_are_escaped)
{
    name = "\"\\\n\x01\xff";
    run_regions(PAGE_FAULTS, one_region);
    CHECK_EQ(regions_named(read_files(REPORTS), "\\\"\\\\\\n\\u0001\\\\xff"), 1);
}

static void change_directory(void)
{
    one_region();
    CHECK(mkdir("elsewhere", 0700) == 0 && chdir("elsewhere") == 0);
}

TEST(the_output_directory_is_made_and_is_fixed_at_the_start)
{
    setenv("PAPI_OUTPUT_DIRECTORY", "a b/c", 1);
    run_regions(PAGE_FAULTS, change_directory);
    CHECK_EQ(count_files("a b/c/papi_hl_output/rank_[0-9][0-9][0-9][0-9][0-9][0-9].json"), 1);
}

static void mark_the_time(void)
{
    one_region();
    fputs("The region has ended.\n", stderr);
}

TEST(an_unwritable_folder_is_named_at_the_start)
{
    CHECK(close(creat("file", 0600)) == 0);
    setenv("PAPI_OUTPUT_DIRECTORY", "file/folder", 1);
    setenv("TMPDIR", ".", 1);
    const char *warnings = run_regions(PAGE_FAULTS, mark_the_time), *end = strstr(warnings, "\nThe region has ended.\n");
    CHECK(end && end == strchr(warnings, '\n') && strstr(warnings, "file/folder") < end);
    CHECK_CONTAINS(warnings, "file/folder");
    CHECK_CONTAINS(end, "it is in \"./papi-rank_");
    CHECK_EQ(regions_named(read_files("papi-rank_*"), name), 1);
}

TEST(each_run_moves_the_one_before_aside)
{
    for (int run = 0; run < 5; run++) {
        name = run < 4 ? "earlier" : "latest";
        run_regions(PAGE_FAULTS, one_region);
    }
    CHECK_EQ(count_files(REPORTS), 1);
    CHECK_EQ(regions_named(read_files(REPORTS), "latest"), 1);
    CHECK_EQ(count_files("papi_hl_output-*"), 4);
    CHECK_EQ(regions_named(read_files(EARLIER_REPORTS), "earlier"), 4);
}

static void set_number(const char *variable, int number)
{
    char text[16];
    snprintf(text, sizeof text, "%d", number);
    setenv(variable, text, 1);
}

TEST(each_launcher_names_the_file)
{
    static const char *const by_priority[] = {
        "SLURM_PROCID", "PMIX_RANK", "PALS_RANKID", "PMI_RANK", "ALPS_APP_PE", "OMPI_COMM_WORLD_RANK"};
    for (int rank = 0; rank < LENGTH(by_priority); rank++) {
        char path[64];
        snprintf(path, sizeof path, "papi_hl_output/rank_%06d.json", rank);
        set_number(by_priority[rank], rank);
        run_regions(PAGE_FAULTS, one_region);
        CHECK_EQ(member(read_files(path), "rank"), rank);
    }
}

TEST(ranks_that_start_together_share_a_new_folder)
{
    enum { RUNS = 6, MOST_RANKS = 12 };
    require_perf_events();
    for (int run = 0, earlier = 0; run < RUNS; run++) {
        int ranks = MOST_RANKS - run % 3 * 4;
        pid_t children[MOST_RANKS];
        set_number("PMIX_NAMESPACE", run);
        for (int rank = 0; rank < ranks; rank++) {
            set_number("OMPI_COMM_WORLD_RANK", rank);
            set_number("PAPI_RUN_ID", run * MOST_RANKS + rank);
            children[rank] = start_child(one_region);
        }
        for (int rank = 0; rank < ranks; rank++)
            wait_for_child(children[rank]);
        CHECK_EQ(count_files(REPORTS), ranks);
        CHECK_EQ(count_files(EARLIER_REPORTS), earlier);
        CHECK_EQ(count_files("papi_hl_output-*"), run);
        earlier += ranks;
    }
}

TEST(late_ranks_join_their_run_even_if_it_has_no_name)
{
    for (int ranks = 3; ranks > 1; ranks--) {
        for (int rank = 0; rank < ranks; rank++) {
            set_number("PMI_RANK", rank);
            run_regions(PAGE_FAULTS, one_region);
        }
        CHECK_EQ(count_files(REPORTS), ranks);
    }
    CHECK_EQ(count_files(EARLIER_REPORTS), 3);
}

static void return_through_parents_region(void)
{
    touch_in_region("child", 1000);
    CHECK_OK(PAPI_hl_region_end("around"));
}

static void only_end_parents_region(void)
{
    CHECK_OK(PAPI_hl_region_end("around"));
}

static void fork_inside_a_region(void)
{
    touch_in_region("before", 0);
    CHECK_OK(PAPI_hl_region_begin("around"));
    run_in_child(return_through_parents_region);
    run_in_child(only_end_parents_region);
    run_in_child(return_through_parents_region);
    touch_pages(300);
    CHECK_OK(PAPI_hl_region_end("around"));
}

TEST(a_forked_child_reports_only_its_own_regions)
{
    setenv("PMI_RANK", "7", 1);
    CHECK_STR(run_regions(PAGE_FAULTS, fork_inside_a_region), "");
    CHECK_EQ(count_files(REPORTS), 3);
    const char *parent = read_files("papi_hl_output/rank_000007.json");
    const char *children = read_files("papi_hl_output/rank_8??????.json");
    CHECK_EQ(occurrences(parent, "\"name\""), 2);
    CHECK_RANGE(member(region_in(parent, "around"), PAGE_FAULTS), 300, 900);
    CHECK_EQ(occurrences(children, "\"name\""), 2);
    CHECK_FAULTS(member(region_in(children, "child"), PAGE_FAULTS), 1000);
}

static void outgrow_the_size_limit(void)
{
    for (int i = 0; i < 2000; i++)
        touch_in_region(name, 0);
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){100000, 100000}) == 0);
}

TEST(a_report_that_does_not_fit_leaves_only_the_journal)
{
    CHECK_CONTAINS(run_regions(PAGE_FAULTS, outgrow_the_size_limit), "File too large");
    CHECK_EQ(count_files("papi_hl_output/*"), 1);
    CHECK_EQ(count_files("papi_hl_output/*.journal"), 1);
    CHECK_EQ(count_files(".papi*"), 0);
}

/* The library maps a journal only on a file system that it knows. */
static void die_on_an_unknown_file_system(void)
{
    deny_system_call(SYS_fstatfs, ENOSYS);
    for (int call = 0; call < 3; call++)
        one_region();
    CHECK(!strstr(read_files("/proc/self/maps"), ".journal"));
    _exit(0);
}

TEST(a_journal_that_cannot_be_mapped_is_written)
{
    CHECK_STR(run_regions(PAGE_FAULTS, die_on_an_unknown_file_system), "");
    CHECK_EQ(system("papi report papi_hl_output >shown"), 0);
    CHECK_EQ(system("grep -Eq '^ +work +3 +[0-9.]+ +3[0-2][0-9]$' shown"), 0);
}

static void without_links(void)
{
    one_region();
    deny_system_call(SYS_linkat, EPERM);
#ifdef SYS_link
    deny_system_call(SYS_link, EPERM);
#endif
}

TEST(a_file_system_without_links_gets_the_report_too)
{
    CHECK_STR(run_regions(PAGE_FAULTS, without_links), "");
    CHECK_EQ(regions_named(read_files(REPORTS), name), 1);
    CHECK_EQ(count_files(".papi*"), 0);
}

static void use_up_the_descriptors(void)
{
    one_region();
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, 32}) == 0);
    while (dup(STDOUT_FILENO) >= 0)
        continue;
}

static void begin_without_descriptors(void)
{
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, 32}) == 0);
    while (dup(STDOUT_FILENO) >= 0)
        continue;
    CHECK_FAILS(PAPI_hl_region_begin("refused"));
    for (int descriptor = 16; descriptor < 32; descriptor++)
        close(descriptor);
    touch_in_region("later", 100);
}

TEST(a_want_of_descriptors_at_the_first_region_costs_later_ones_no_event)
{
    CHECK_CONTAINS(run_regions(PAGE_FAULTS, begin_without_descriptors), "ulimit -n");
    CHECK_FAULTS(member(region_in(read_files(REPORTS), "later"), PAGE_FAULTS), 100);
}

TEST(a_program_without_a_free_descriptor_gets_its_report)
{
    CHECK_STR(run_regions(PAGE_FAULTS, use_up_the_descriptors), "");
    CHECK_EQ(regions_named(read_files(REPORTS), name), 1);
}
