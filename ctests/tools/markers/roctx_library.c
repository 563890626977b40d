/* A mock of ROCTX's library, which prints what a profiler would hear. */
#include <stdint.h>
#include <stdio.h>

static int depth;
static uint64_t next_range = 70;

int roctxRangePushA(const char *name) {
    return dprintf(1, "push %s\n", name), depth++;
}

int roctxRangePop(void) {
    return dprintf(1, "pop\n"), depth ? --depth : -1;
}

uint64_t roctxRangeStartA(const char *name) {
    return dprintf(1, "start %s\n", name), next_range++;
}

void roctxRangeStop(uint64_t range) {
    dprintf(1, "stop %d\n", (int)range);
}

void roctxMarkA(const char *name) {
    dprintf(1, "mark %s\n", name);
}
