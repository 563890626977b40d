/* ROCTX's pushed ranges, and a started one that another thread stops. */
#include "work.h"

#include <stdint.h>

int roctxRangePushA(const char *), roctxRangePop(void);
uint64_t roctxRangeStartA(const char *);
void roctxRangeStop(uint64_t), roctxMarkA(const char *);

static void *stop(void *range) {
    roctxRangeStop(*(uint64_t *)range);
    return NULL;
}

int main(void) {
    assert(roctxRangePushA("outer") == 0 && roctxRangePushA("inner") == 1);
    touch_pages(100);
    assert(roctxRangePop() == 1);
    touch_pages(200);
    assert(roctxRangePop() == 0 && roctxRangePop() == -1);
    roctxMarkA("now");
    uint64_t range = roctxRangeStartA("request");
    assert(range == 70);
    touch_pages(400);
    run_in_thread(stop, &range);
}
