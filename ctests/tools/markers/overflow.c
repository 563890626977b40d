/* Has its own overflow on an SDE, and has started the component before papi stat reads that event too. */
#include <assert.h>
#include <papi.h>
#include <sde_lib.h>

static volatile int calls;

static void overflowed(int set, void *address, long long vector, void *context) {
    (void)set, (void)address, (void)vector, (void)context;
    calls++;
}

int main(void) {
    int set = PAPI_NULL, code;
    void *steps;
    assert(PAPI_library_init(PAPI_VER_CURRENT) == PAPI_VER_CURRENT && PAPI_create_eventset(&set) == PAPI_OK);
    assert(PAPI_event_name_to_code("sde:::solver::steps", &code) == PAPI_OK && PAPI_add_event(set, code) == PAPI_OK);
    papi_sde_create_counter(papi_sde_init("solver"), "steps", PAPI_SDE_DELTA, &steps);
    assert(PAPI_overflow(set, code, 10, 0, overflowed) == PAPI_OK && PAPI_start(set) == PAPI_OK);
    for (int step = 1; step <= 100; step++) {
        papi_sde_inc_counter(steps, 1);
        assert(calls == step / 10);
    }
}
