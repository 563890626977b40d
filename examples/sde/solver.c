/* A library that exports two events. docs/sde.md builds and reads it. */
#include <sde_lib.h>

static void *steps;
static double residual;

static papi_handle_t register_events(papi_sde_fptr_struct_t *sde)
{
    papi_handle_t library = sde->init("solver");
    sde->create_counter(library, "steps", PAPI_SDE_DELTA, &steps);
    sde->describe_counter(library, "steps", "Iterations of the solver");
    sde->register_counter(library, "residual", PAPI_SDE_INSTANT, PAPI_SDE_double, &residual);
    sde->describe_counter(library, "residual", "The error that is left");
    return library;
}

/* For papi_native_avail -sde. */
papi_handle_t papi_sde_hook_list_events(papi_sde_fptr_struct_t *sde)
{
    return register_events(sde);
}

void solver_init(void)
{
    papi_sde_fptr_struct_t sde;
    POPULATE_SDE_FPTR_STRUCT(sde);
    register_events(&sde);
}

void solver_run(void)
{
    for (residual = 512; residual > 0.5; residual /= 2)
        papi_sde_inc_counter(steps, 1);
}
