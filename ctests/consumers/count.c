/* A user's program in brief, for trying each way to link the library. Exits with 0 if it counted. */
#include <papi.h>

int main(void)
{
    int set = PAPI_NULL;
    long long nanoseconds = 0;
    if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT || PAPI_create_eventset(&set) != PAPI_OK ||
        PAPI_add_named_event(set, "perf::TASK-CLOCK") != PAPI_OK || PAPI_start(set) != PAPI_OK ||
        PAPI_stop(set, &nanoseconds) != PAPI_OK)
        PAPI_perror("count");
    return nanoseconds > 0 ? 0 : 1;
}
