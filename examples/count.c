/* Counts what it takes to fill and sum an array. `make example` builds and runs this program. */
#include <papi.h>
#include <stdio.h>
#include <stdlib.h>

/* The first two need a hardware PMU, which many virtual machines lack. The kernel counts the rest. */
static const char *const WANTED[] = {"PAPI_TOT_INS", "PAPI_TOT_CYC", "perf::TASK-CLOCK", "perf::PAGE-FAULTS"};
enum { MAX_EVENTS = sizeof WANTED / sizeof *WANTED, LENGTH = 1000000 };

static void require(int status, const char *call)
{
    if (status < PAPI_OK) {
        PAPI_perror(call);
        exit(EXIT_FAILURE);
    }
}

static double fill_and_sum(void)
{
    static volatile double numbers[LENGTH];
    double sum = 0;
    for (int i = 0; i < LENGTH; i++)
        numbers[i] = i;
    for (int i = 0; i < LENGTH; i++)
        sum += numbers[i];
    return sum;
}

int main(void)
{
    int set = PAPI_NULL;
    require(PAPI_library_init(PAPI_VER_CURRENT), "PAPI_library_init");
    require(PAPI_create_eventset(&set), "PAPI_create_eventset");

    const char *names[MAX_EVENTS];
    int added = 0;
    for (int i = 0; i < MAX_EVENTS; i++) {
        if (PAPI_add_named_event(set, WANTED[i]) == PAPI_OK)
            names[added++] = WANTED[i];
        else
            PAPI_perror("left out");
    }

    long long counts[MAX_EVENTS];
    require(PAPI_start(set), "PAPI_start");
    double sum = fill_and_sum();
    require(PAPI_stop(set, counts), "PAPI_stop");

    printf("The sum of %d numbers is %.0f. It took:\n", LENGTH, sum);
    for (int i = 0; i < added; i++)
        printf("%12lld  %s\n", counts[i], names[i]);

    PAPI_shutdown();
    return EXIT_SUCCESS;
}
