/* A program whose regions hold a library's floating-point event, and last from its constructor to its destructor. */
#include <papi.h>
#include <sde_lib.h>
#include <stdlib.h>

static void check(int status)
{
    if (status != PAPI_OK)
        abort();
}

__attribute__((constructor)) static void begin_program(void)
{
    check(PAPI_hl_region_begin("program"));
}

__attribute__((destructor)) static void end_program(void)
{
    check(PAPI_hl_region_end("program"));
}

int main(void)
{
    static double work, residual = 1;
    papi_handle_t solver = papi_sde_init("solver");
    check(papi_sde_register_counter(solver, "work", PAPI_SDE_DELTA, PAPI_SDE_double, &work));
    check(papi_sde_register_counter(solver, "residual", PAPI_SDE_INSTANT, PAPI_SDE_double, &residual));
    for (int step = 0; step < 3; step++) {
        check(PAPI_hl_region_begin("step"));
        work += 0.5;
        residual /= 2;
        check(PAPI_hl_read("program"));
        check(PAPI_hl_region_end("step"));
    }
}
