#include "reports.h"

#include "machine.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void copy_file(FILE *from, FILE *to)
{
    char block[4096];
    for (size_t length; (length = fread(block, 1, sizeof block, from));)
        CHECK(fwrite(block, 1, length, to) == length);
    fclose(from);
}

/* A text lasts as long as the test. The list tells valgrind that this is no leak. */
static const char *keep(const char *text)
{
    static struct kept {
        const char *text;
        struct kept *earlier;
    } *volatile latest;
    struct kept *kept = malloc(sizeof *kept);
    CHECK(kept);
    *kept = (struct kept){text, latest};
    latest = kept;
    return text;
}

const char *run_regions(const char *events, void (*program)(void))
{
    require_perf_events();
    CHECK((events ? setenv("PAPI_EVENTS", events, 1) : unsetenv("PAPI_EVENTS")) == 0);
    /* Forked children would otherwise be one run. */
    static int runs;
    char run[32];
    snprintf(run, sizeof run, "%d %d", getpid(), ++runs);
    CHECK(setenv("PAPI_RUN_ID", run, 1) == 0);
    FILE *capture = tmpfile();
    int saved = dup(STDERR_FILENO);
    CHECK(capture && saved >= 0 && dup2(fileno(capture), STDERR_FILENO) >= 0);
    pid_t child = start_child(program);
    CHECK(dup2(saved, STDERR_FILENO) >= 0 && close(saved) == 0);
    CHECK(waitid(P_PID, child, &(siginfo_t){0}, WEXITED | WNOWAIT) == 0);

    char *text;
    size_t length;
    FILE *memory = open_memstream(&text, &length);
    rewind(capture);
    copy_file(capture, memory);
    fclose(memory);
    fputs(text, stderr);
    wait_for_child(child);
    return keep(text);
}

void touch_in_region(const char *name, int pages)
{
    CHECK_OK(PAPI_hl_region_begin(name));
    if (pages)
        touch_pages(pages);
    CHECK_OK(PAPI_hl_region_end(name));
}

int count_files(const char *pattern)
{
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    int count = found.gl_pathc;
    globfree(&found);
    return count;
}

const char *read_files(const char *pattern)
{
    char *text;
    size_t length;
    FILE *memory = open_memstream(&text, &length);
    glob_t found;
    CHECK_EQ(glob(pattern, 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        FILE *file = fopen(found.gl_pathv[i], "r");
        CHECK(file);
        copy_file(file, memory);
    }
    globfree(&found);
    fclose(memory);
    return keep(text);
}

int occurrences(const char *text, const char *part)
{
    int count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

/* The text lasts until the next call. */
static const char *name_member(const char *name)
{
    static char text[256];
    snprintf(text, sizeof text, "\"name\":\"%s\"", name);
    return text;
}

int regions_named(const char *report, const char *name)
{
    return occurrences(report, name_member(name));
}

const char *region_in(const char *report, const char *name)
{
    CHECK_CONTAINS(report, name_member(name));
    return strstr(report, name_member(name));
}

long long member(const char *text, const char *key)
{
    char start[256];
    int length = snprintf(start, sizeof start, "\"%s\":\"", key);
    CHECK_CONTAINS(text, start);
    return atoll(strstr(text, start) + length);
}
