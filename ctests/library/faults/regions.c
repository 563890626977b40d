/* The high-level API, with its report at exit. */
#include "mounts.h"
#include "reports.h"
#include "steps.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static void mark_regions(void)
{
    CHECK(freopen("temporary/warnings", "w", stderr));
    for (int round = 0; round < 2; round++) {
        TRY(PAPI_hl_region_begin("outer"));
        TRY(PAPI_hl_region_begin("inner"));
        touch_pages(PAGES);
        TRY(PAPI_hl_region_end("inner"));
        TRY(PAPI_hl_read("outer"));
        TRY(PAPI_hl_region_end("outer"));
    }
    expose_until_exit();
}

/* Regions go on without what they cannot count, and warn of that. */
SCENARIO(regions, NULL)
{
    setenv("PAPI_EVENTS", PAGE_FAULTS "," TASK_CLOCK, 1);
    setenv("TMPDIR", "temporary", 1);
    write_file("earlier", "papi_hl_output/rank_000000.json");
    CHECK(mkdir("temporary", 0755) == 0);
    limit_disk();
    run_in_child(mark_regions);
    const char *warnings = read_files("temporary/warnings");
    if (*warnings && !names_the_cause(warnings))
        fail(__FILE__, __LINE__, "a warning lacks the cause: %s", warnings);
    CHECK_EQ(occurrences(read_files("papi_hl_output*/*"), "earlier"), 1);
    CHECK_EQ(count_files(".papi*") + count_files("*/.papi*"), 0);

    const char *report = read_files(strstr(warnings, "instead") ? "temporary/papi-*" : REPORTS);
    CHECK(*warnings || !strstr(report, "earlier"));
    CHECK_EQ(regions_named(report, "outer"), 2);
    CHECK_EQ(regions_named(report, "inner"), 2);
    CHECK_EQ(occurrences(report, "{"), occurrences(report, "}"));
    for (const char *inner = report; (inner = strstr(inner + 1, "\"inner\""));) {
        const char *count = strstr(inner, PAGE_FAULTS);
        if (count && count < strchr(inner, '}'))
            CHECK_RANGE(member(inner, PAGE_FAULTS), PAGES, 2 * PAGES - 1);
        else
            CHECK(*warnings);
    }
}
