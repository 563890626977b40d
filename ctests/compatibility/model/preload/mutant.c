/* Preloaded before our library, this gives it the fault that MUTATION names, for the test to find. */
#include <dlfcn.h>
#include <papi.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define REAL(function) ((typeof(&function))dlsym(RTLD_NEXT, #function))

static bool is_chosen(const char *mutation)
{
    const char *chosen = getenv("MUTATION");
    return chosen && strcmp(chosen, mutation) == 0;
}

/* A set that holds events is refused with the wrong error. */
int PAPI_destroy_eventset(int *set)
{
    int status = REAL(PAPI_destroy_eventset)(set);
    return is_chosen("status") && status == PAPI_EINVAL ? PAPI_EISRUN : status;
}

/* The set keeps its component. */
int PAPI_cleanup_eventset(int set)
{
    int component = PAPI_get_eventset_component(set), status = REAL(PAPI_cleanup_eventset)(set);
    if (is_chosen("state") && status == PAPI_OK && component >= 0)
        PAPI_assign_eventset_component(set, component);
    return status;
}

/* The first total is one too low. */
int PAPI_accum(int set, long long *totals)
{
    int status = REAL(PAPI_accum)(set, totals);
    if (is_chosen("count") && status == PAPI_OK && PAPI_num_events(set) > 0)
        totals[0]--;
    return status;
}
