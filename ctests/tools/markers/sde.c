/* A library's own events, through all that may happen to them before the program exits. */
#include "work.h"

#include <sde_lib.h>
#include <stdlib.h>

#ifdef WITH_REGIONS
#include <papi.h>
#define REGION(name, work) (PAPI_hl_region_begin(name), work, PAPI_hl_region_end(name))
#else
#define REGION(name, work) (work)
#endif

static void *library, *steps, *series;
static double residual;

static void open_library(int first_steps) {
    library = papi_sde_init("solver");
    papi_sde_create_counter(library, "steps", PAPI_SDE_DELTA, &steps);
    papi_sde_register_counter(library, "residual", PAPI_SDE_INSTANT, PAPI_SDE_double, &residual);
    papi_sde_create_recorder(library, "series", sizeof(double), NULL, &series);
    papi_sde_inc_counter(steps, first_steps);
}

int main(void) {
    REGION("open", open_library(1));
    REGION("solve", (papi_sde_inc_counter(steps, 20), residual = 0.25));
    pid_t child = fork();
    if (child == 0) {
        papi_sde_inc_counter(steps, 300);
        exit(0);
    }
    await_success(child);
    REGION("close", (papi_sde_inc_counter(steps, 4000), papi_sde_shutdown(library)));
    open_library(50000);
    residual = 0.125;
    int local = 0;
    papi_sde_register_counter(library, "local", PAPI_SDE_DELTA, PAPI_SDE_int, &local);
}
