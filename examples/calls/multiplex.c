/* Counts all available events of a list in one multiplexed set. */
#include <papi.h>
#include <stdio.h>
#include <stdlib.h>

static const char *const wanted[] = {
    "perf::TASK-CLOCK", "PAPI_TOT_INS", "PAPI_TOT_CYC", "PAPI_BR_INS",
    "PAPI_BR_MSP", "PAPI_L1_DCM", "PAPI_L2_DCM", "PAPI_TLB_DM",
};
enum { WANTED = sizeof wanted / sizeof *wanted };

static void check(int status, const char *call)
{
    if (status != PAPI_OK) {
        PAPI_perror(call);
        exit(EXIT_FAILURE);
    }
}

int main(void)
{
    if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT)
        return EXIT_FAILURE;
    check(PAPI_multiplex_init(), "multiplex_init");

    int set = PAPI_NULL;
    check(PAPI_create_eventset(&set), "create");
    check(PAPI_assign_eventset_component(set, 0), "assign");
    check(PAPI_set_multiplex(set), "set_multiplex");

    const char *names[WANTED];
    int count = 0;
    for (int i = 0; i < WANTED; i++)
        if (PAPI_add_named_event(set, wanted[i]) == PAPI_OK)
            names[count++] = wanted[i];

    /* Run for long enough that every event gets a counter. */
    long long values[WANTED];
    check(PAPI_start(set), "start");
    long long end = PAPI_get_virt_usec() + 200000;
    while (PAPI_get_virt_usec() < end)
        continue;
    check(PAPI_stop(set, values), "stop");

    for (int i = 0; i < count; i++)
        printf("%s: %lld\n", names[i], values[i]);
    return EXIT_SUCCESS;
}
