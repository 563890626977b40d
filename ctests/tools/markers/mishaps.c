/* Finishes a region, and then does what its argument says. */
#include "work.h"

#include <papi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void region(const char *name, int pages) {
    assert(PAPI_hl_region_begin(name) == PAPI_OK);
    if (pages) touch_pages(pages);
    assert(PAPI_hl_region_end(name) == PAPI_OK);
}

static void *brief(void *unused) {
    region("brief", 0);
    return unused;
}

/* Has this many threads with regions alive at once, and then needs a descriptor itself. */
static void *crowd(void *threads) {
    region("crowd", 0);
    if (--*(int *)threads > 0)
        run_in_thread(crowd, threads);
    else
        assert(fopen("/dev/null", "r"));
    return NULL;
}

static void recurse(int depth) {
    assert(PAPI_hl_region_begin("deep") == PAPI_OK);
    if (depth > 1) recurse(depth - 1);
    assert(PAPI_hl_region_end("deep") == PAPI_OK);
}

/* Writes over the name of a region where papi stat will look for it, as a wild pointer might. */
static void overwrite(const char *name) {
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[4096], *start = NULL;
    while (!start && fgets(line, sizeof line, maps))
        if (strstr(line, "papi-stat")) assert(sscanf(line, "%p", (void **)&start) == 1);
    memset(memmem(start, 4096, name, strlen(name)), 0xff, 24);
}

int main(int count, char **arguments) {
    assert(count == 2);
    if (strcmp(arguments[1], "clearenv") == 0) clearenv();
    assert(PAPI_is_initialized() == PAPI_NOT_INITED && PAPI_hl_region_begin("main") == PAPI_OK);
    assert(PAPI_is_initialized() == (PAPI_LOW_LEVEL_INITED | PAPI_THREAD_LEVEL_INITED));
    region("done", 100);
    if (strcmp(arguments[1], "kill") == 0) raise(SIGKILL);
    if (strcmp(arguments[1], "overwrite") == 0) {
        region("victim", 0);
        region("later", 200);
        overwrite("victim");
        raise(SIGSEGV);
    }
    if (strcmp(arguments[1], "threads") == 0)
        for (int thread = 0; thread < 1000; thread++) run_in_thread(brief, NULL);
    if (strcmp(arguments[1], "crowd") == 0) crowd(&(int){100});
    if (strcmp(arguments[1], "redirect") == 0) {
        for (int number = 3; number < 10; number++) assert(dup2(STDIN_FILENO, number) == number);
        region("done", 100);
    }
    if (strcmp(arguments[1], "recurse") == 0) recurse(300);
    if (strcmp(arguments[1], "names") == 0) {
        /* Long names fill the table with few calls. */
        static char name[4000];
        for (int number = 0; number < 10000; number++) {
            snprintf(name, sizeof name, "%03999d", number);
            region(name, 0);
        }
        region("done", 100);
    }
    assert(PAPI_hl_region_end("main") == PAPI_OK);
}
