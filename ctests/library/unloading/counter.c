/* A plug-in that leaves a sampled set running. */
#include <papi.h>

static void ignore(int set, void *address, long long vector, void *context)
{
    (void)set, (void)address, (void)vector, (void)context;
}

int work(void)
{
    int set = PAPI_NULL, code;
    return PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT || PAPI_create_eventset(&set) ||
        PAPI_event_name_to_code("perf::MINOR-FAULTS", &code) || PAPI_add_event(set, code) ||
        PAPI_overflow(set, code, 1, 0, ignore) || PAPI_start(set);
}
