/* Reads the events of solver.c. */
#include <papi.h>
#include <sde_lib.h>
#include <stdio.h>

void solver_init(void), solver_run(void);

int main(void)
{
    int set = PAPI_NULL;
    long long values[2];
    solver_init();
    if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT || PAPI_create_eventset(&set) ||
        PAPI_add_named_event(set, "sde:::solver::steps") || PAPI_add_named_event(set, "sde:::solver::residual") ||
        PAPI_start(set) || (solver_run(), PAPI_stop(set, values))) {
        PAPI_perror("tool");
        return 1;
    }
    printf("%lld steps, residual %g\n", values[0], GET_DOUBLE_SDE(values[1]));
    return 0;
}
