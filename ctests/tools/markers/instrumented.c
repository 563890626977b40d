/* Uses every macro of papi_instrumentation.h. It is C and C++. */
#include <stdlib.h>

#ifndef WITHOUT_MARKERS
#include <papi_instrumentation.h>
#define MARKER(statement) statement
#else
#define MARKER(statement)
#endif

static void *volatile leaked;

int main(void) {
    MARKER(LIKWID_MARKER_INIT);
    MARKER(LIKWID_MARKER_THREADINIT);
    MARKER(NVTX_MARKER_INIT);
    MARKER(LIKWID_MARKER_START("outer"));
    MARKER(NVTX_MARKER_START("inner"));
    MARKER(LSAN_DISABLE);
    leaked = malloc(1111);
    MARKER(LSAN_ENABLE);
#ifdef LEAK
    leaked = malloc(2222);
    leaked = malloc(3333);
#endif
    leaked = NULL;
    MARKER(NVTX_MARKER_STOP("inner"));
    MARKER(LIKWID_MARKER_STOP("outer"));
    MARKER(NVTX_MARKER_CLOSE);
    MARKER(LIKWID_MARKER_CLOSE);
    return 0;
}
