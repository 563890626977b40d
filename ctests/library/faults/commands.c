/* The papi command and the utilities, and our libraries inside the commands that it runs. */
#include "command.h"
#include "mounts.h"
#include "reports.h"

#include <ctype.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A text in which each number is a 0, as are the origin of a run and each timeline. */
static const char *shape_of(const char *text)
{
    char *shape = strdup(text), *next = shape;
    while (*text) {
        size_t length = isdigit(*text) ? strspn(text, "0123456789.e+-") : 0;
        if (strncmp(text, "origin\"", 7) == 0 || strncmp(text, "timeline\"", 9) == 0)
            length = strcspn(text, ",\n");
        *next++ = length ? '0' : *text;
        text += length ?: 1;
    }
    *next = '\0';
    return shape;
}

/* The report of a run that has ended: in its file, or in the one that an error names. */
static const char *saved(const char *file, const struct outcome *outcome)
{
    const char *text = read_files(file);
    if (strcmp(text, EARLIER) != 0) {
        EXPECT(outcome, occurrences(text, "{") == occurrences(text, "}") && strchr(text, '{'));
        return text;
    }
    EXPECT(outcome, outcome->status == OWN_FAILURE && names_the_cause(outcome->errors));
    /* A limit on the size of files holds in every folder. */
    if (fault() == EFBIG && strstr(outcome->errors, "to a temporary folder either"))
        exit(EXIT_SUCCESS);
    EXPECT(outcome, strstr(outcome->errors, "/temporary/papi-"));
    return read_files("temporary/papi-*");
}

/* Whether the command was run. If not, nothing may have changed. */
static bool has_run(const char *file, const struct outcome *outcome)
{
    if (access("ran", F_OK) == 0)
        return true;
    EXPECT(outcome, outcome->status >= OWN_FAILURE && names_the_cause(outcome->errors));
    CHECK_STR(read_files(file), EARLIER);
    return false;
}

static long long number_after(const char *text, const char *start, const char *key)
{
    text = strstr(text, start);
    text = text ? strstr(text, key) : NULL;
    return text ? atoll(text + strlen(key) + strspn(text + strlen(key), "\": [\n")) : 0;
}

static void check_counts(const char *file, struct outcome outcome)
{
    if (!has_run(file, &outcome))
        return;
    const char *report = saved(file, &outcome), *shape = shape_of(report);
    if (strcmp(shape, usual(shape)) != 0 && !names_the_cause(report) && !names_the_cause(outcome.errors))
        fail(__FILE__, __LINE__, "the report differs, and does not say why: %s", outcome.errors);
    /* A value that is missing reads as 0. */
    long long in_all = number_after(report, "\"runs\"", "\"values\""), in_region = number_after(report, "\"touch\"", "\"values\"");
    CHECK(in_all == 0 || (in_all >= WORKLOAD_PAGES && in_all < 3 * WORKLOAD_PAGES));
    CHECK(in_region == 0 || (in_region >= WORKLOAD_PAGES && in_region < 1.1 * WORKLOAD_PAGES));
    EXPECT(&outcome, in_all || names_the_cause(report));
}

SCENARIO(stat, NULL)
{
    write_file("earlier", "r.json");
    check_counts("r.json", PAPI("stat", "--no-regions", "-e", "page-faults,task-clock", "--json", "r.json", workload()));
}

SCENARIO(stat_with_markers, NULL)
{
    write_file("earlier", "ranks/rank_000000.json");
    check_counts("ranks/rank_000000.json", PAPI("stat", "-e", "page-faults,task-clock", "-o", "ranks", workload()));
}

SCENARIO(record, NULL)
{
    write_file("earlier", "p.json");
    struct outcome outcome = PAPI("record", "-e", "page-faults@100", "-o", "p.json", workload());
    if (!has_run("p.json", &outcome))
        return;
    const char *profile = saved("p.json", &outcome);
    bool is_whole = number_after(profile, "", "\"samples\"") >= WORKLOAD_PAGES / 100 && occurrences(profile, workload()) > 1;
    EXPECT(&outcome, is_whole || names_the_cause(outcome.errors));
}

/* Each of the files is as usual or as it was. Only input that was skipped makes another difference. */
static void check_conversion(struct outcome outcome, const char *const files[])
{
    bool has_complained = names_the_cause(outcome.errors) || names_the_cause(outcome.output);
    EXPECT(&outcome, outcome.status == 0 || has_complained);
    EXPECT(&outcome, strcmp(outcome.output, usual(outcome.output)) == 0 || has_complained);
    for (; *files; files++) {
        const char *text = read_files(*files);
        if (strcmp(text, usual(text)) == 0)
            continue;
        EXPECT(&outcome, has_complained);
        EXPECT(&outcome, strcmp(text, EARLIER) == 0 ? outcome.status != 0 : fault_hit_input());
    }
}

static void write_earlier(const char *const files[])
{
    for (; *files; files++)
        write_file("earlier", "%s", *files);
}

static void count_two_ranks(void)
{
    for (const char *rank = "01"; *rank; rank++) {
        setenv("SLURM_PROCID", (char[]){*rank, '\0'}, 1);
        CHECK_EQ(PAPI("stat", "-e", "page-faults", "-o", "ranks", workload()).status, 0);
    }
}

SCENARIO(report, count_two_ranks)
{
    const char *files[] = {"r.json", "r.csv", "r.html", NULL};
    write_earlier(files);
    check_conversion(PAPI("report", "--json", files[0], "--csv", files[1], "--html", files[2], "../ranks"), files);
}

static void record_a_profile(void)
{
    CHECK_EQ(PAPI("record", "-e", "page-faults@400", workload()).status, 0);
    /* How the C library's functions are named depends on what is installed, so it is to be gone. */
    char *profile = strdup(read_files("papi-profile.json"));
    for (char *name = profile; (name = strstr(name, "/libc."));)
        name[1] = 'X';
    write_file(profile, "papi-profile.json");
}

SCENARIO(report_of_a_profile, record_a_profile)
{
    const char *files[] = {"p.json", "p.csv", "p.html", "p.pb", NULL};
    write_earlier(files);
    check_conversion(PAPI("report", "--json", files[0], "--csv", files[1], "--html", files[2], "--pprof", files[3], "--folded",
                          "../papi-profile.json"),
                     files);
}

SCENARIO(a_utility, NULL)
{
    /* It only prints, so like any filter it leaves that signal as it finds it. */
    signal(SIGXFSZ, SIG_IGN);
    check_conversion(PAPI("papi_mem_info"), (const char *[]){NULL});
}
