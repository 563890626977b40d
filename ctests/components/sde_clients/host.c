/* usage: host LIBRARY. Starts without libsde, then loads examples/sde/solver.c privately, as Python would. */
#include "counting.h"

#include <dlfcn.h>

#define STEPS "sde:::solver::steps"

static int calls;

static void count_call(int set, void *address, long long vector, void *context)
{
    (void)set, (void)address, (void)vector, (void)context;
    calls++;
}

int main(int argc, char **argv)
{
    CHECK_EQ(argc, 2);
    init_papi();
    int component = PAPI_get_component_index("sde");
    CHECK(PAPI_get_component_info(component)->disabled);
    CHECK_CONTAINS(PAPI_get_component_info(component)->disabled_reason, "none of its libraries is linked with libsde");
    CHECK_FAILS(PAPI_query_named_event(STEPS));

    void *library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    CHECK(library);
    ((void (*)(void))dlsym(library, "solver_init"))();
    int set = SET_OF(STEPS);
    CHECK(!PAPI_get_component_info(component)->disabled);
    CHECK_OK(PAPI_overflow(set, code_of(STEPS), 5, 0, count_call));
    CHECK_OK(PAPI_start(set));
    ((void (*)(void))dlsym(library, "solver_run"))();
    CHECK_EQ(calls, 2);

    /* libsde stays when the last library that needs it goes. */
    CHECK_EQ(dlclose(library), 0);
    CHECK_EQ(stop_one(set), 10);
    return 0;
}
