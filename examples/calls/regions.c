/* Marks nested regions. Run it, and then read its report:
 *
 *     PAPI_EVENTS=perf::TASK-CLOCK,perf::PAGE-FAULTS ./regions
 *     papi report papi_hl_output
 */
#include <papi.h>
#include <stdlib.h>

static void check(int status, const char *call)
{
    if (status != PAPI_OK) {
        PAPI_perror(call);
        exit(EXIT_FAILURE);
    }
}

int main(void)
{
    check(PAPI_hl_region_begin("solve"), "begin");
    for (int step = 0; step < 10; step++) {
        check(PAPI_hl_region_begin("step"), "begin");
        for (volatile int i = 0; i < 1000000; i++)
            continue;
        check(PAPI_hl_region_end("step"), "end");
    }
    check(PAPI_hl_region_end("solve"), "end");
    return EXIT_SUCCESS;
}
