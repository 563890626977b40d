/* The same regions with each kind of marker, through that kind's own header. */
#include "work.h"

#if defined(LIKWID_PERFMON)
#include <likwid-marker.h>
#define BEGIN(name) assert(LIKWID_MARKER_START(name) == 0)
#define END(name) assert(LIKWID_MARKER_STOP(name) == 0)
#elif defined(NVTX)
#include <nvtx3/nvToolsExt.h>
#define BEGIN(name) assert(nvtxRangePushA(name) >= 0)
#define END(name) nvtxRangePop()
#else
#include <papi.h>
#define BEGIN(name) assert(PAPI_hl_region_begin(name) == PAPI_OK)
#define END(name) assert(PAPI_hl_region_end(name) == PAPI_OK)
#endif

#define REGION(name, pages) \
    do { \
        BEGIN(name); \
        touch_pages(pages); \
        END(name); \
    } while (0)

static void *work(void *unused) {
    REGION("worker", 300);
    return unused;
}

int main(void) {
    BEGIN("outer");
    touch_pages(100);
    for (int step = 0; step < 3; step++) REGION("inner", 200);
    run_in_thread(work, NULL);
    END("outer");

    BEGIN("forking");
    pid_t child = fork();
    if (child == 0) REGION("child", 400);
    END("forking");
    if (child == 0) _exit(0);
    await_success(child);
}
