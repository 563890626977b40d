/* What a program asks about its markers, and the file that it saves. It is built without LIKWID's headers, which
 * may be older than likwid_markerWriteFile. */
#include "work.h"

#include <errno.h>
#include <string.h>

void likwid_markerInit(void), likwid_markerGetRegion(const char *, int *, double *, double *, int *);
int likwid_markerStartRegion(const char *), likwid_markerStopRegion(const char *), likwid_markerWriteFile(const char *);
int perfmon_getIdOfActiveGroup(void), perfmon_getNumberOfEvents(int);
const char *perfmon_getEventName(int, int);

static void *sweep(void *pages) {
    likwid_markerStartRegion("sweep");
    touch_pages((long)pages);
    likwid_markerStopRegion("sweep");
    return NULL;
}

int main(void) {
    likwid_markerInit();
    sweep((void *)100);
    sweep((void *)200);
    run_in_thread(sweep, (void *)400);
    assert(likwid_markerWriteFile("so-far.txt") == 0 && likwid_markerWriteFile("no/folder") == -ENOENT);

    int group = perfmon_getIdOfActiveGroup(), events = perfmon_getNumberOfEvents(group), calls;
    assert(events == 1 && !strcmp(perfmon_getEventName(group, 0), "page-faults") && !perfmon_getEventName(group, 1));
    double faults, seconds;
    likwid_markerGetRegion("sweep", &events, &faults, &seconds, &calls);
    assert(calls == 2 && faults >= 300 && faults < 400);
}
