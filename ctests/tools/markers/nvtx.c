/* What NVTX allows beyond pushing and popping in one domain. */
#include "work.h"

#include <nvtx3/nvToolsExt.h>

static void *end_range(void *range) {
    touch_pages(900);
    nvtxRangeEnd(*(nvtxRangeId_t *)range);
    return NULL;
}

static void *start_range(void *range) {
    *(nvtxRangeId_t *)range = nvtxRangeStartW(L"orphan");
    touch_pages(500);
    return NULL;
}

int main(void) {
    nvtxDomainHandle_t io = nvtxDomainCreateW(L"io");
    nvtxEventAttributes_t read = {
        .version = NVTX_VERSION,
        .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
        .messageType = NVTX_MESSAGE_TYPE_REGISTERED,
        .message.registered = nvtxDomainRegisterStringA(io, "read"),
    };
    /* Each domain has a stack of its own. */
    assert(nvtxRangePushW(L"gr\u00f6\u00dfe") == 0 && nvtxDomainRangePushEx(io, &read) == 0);
    touch_pages(100);
    assert(nvtxRangePop() == 0);
    touch_pages(200);
    assert(nvtxDomainRangePop(nvtxDomainCreateA("io")) == 0 && nvtxRangePop() < 0);

    nvtxRangeId_t range = nvtxRangeStartA("request");
    assert(nvtxRangePushA("step") == 0 && nvtxRangePushEx(NULL) == 1);
    nvtxMarkA("ignored");
    touch_pages(400);
    assert(nvtxRangePop() == 1 && nvtxRangePop() == 0);
    run_in_thread(end_range, &range);

    run_in_thread(start_range, &range);
    nvtxRangeEnd(range);

    nvtxRangeId_t in_flight[20];
    for (int each = 0; each < 20; each++) in_flight[each] = nvtxDomainRangeStartEx(io, &read);
    touch_pages(100);
    for (int each = 0; each < 20; each++) nvtxDomainRangeEnd(io, in_flight[each]);
}
