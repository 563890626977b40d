/* Measures the CPU time of some work with an event set. */
#include <papi.h>
#include <stdio.h>
#include <stdlib.h>

static void check(int status, const char *call)
{
    if (status != PAPI_OK) {
        PAPI_perror(call);
        exit(EXIT_FAILURE);
    }
}

static void work(void)
{
    for (volatile int i = 0; i < 20000000; i++)
        continue;
}

int main(void)
{
    if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT)
        return EXIT_FAILURE;

    int set = PAPI_NULL;
    check(PAPI_create_eventset(&set), "create");
    check(PAPI_add_named_event(set, "perf::TASK-CLOCK"), "add");

    long long value, total = 0;
    check(PAPI_start(set), "start");
    work();
    check(PAPI_read(set, &value), "read");
    printf("first step: %lld ns\n", value);

    for (int step = 0; step < 3; step++) {
        check(PAPI_reset(set), "reset");
        work();
        check(PAPI_accum(set, &total), "accum");
        work(); /* The next reset discards this part. */
    }
    check(PAPI_stop(set, NULL), "stop");
    printf("three more steps: %lld ns\n", total);
    return EXIT_SUCCESS;
}
