/* Markers of every kind inside each other, which only one engine can make one tree of. */
#include "work.h"

#include <likwid-marker.h>
#include <nvtx3/nvToolsExt.h>
#include <papi.h>

int main(void) {
    nvtxRangePushA("nvtx");
    assert(PAPI_hl_region_begin("papi") == PAPI_OK);
    LIKWID_MARKER_START("likwid");
    touch_pages(100);
    LIKWID_MARKER_STOP("likwid");
    assert(PAPI_hl_region_end("papi") == PAPI_OK);
    nvtxRangePop();
    assert(PAPI_hl_region_end("papi") == PAPI_EINVAL && PAPI_hl_stop() == PAPI_OK);
}
