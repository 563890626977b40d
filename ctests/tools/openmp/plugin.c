/* Brings the runtime into host.c, and uses it in teams of changing sizes.
 * The tasks are tied: with untied ones, libomp 14 corrupts its heap here by itself. */
#include <omp.h>

#include "work.h"

WORK(in_plugin)

/* Returns whether each thread's task has run. */
int run_teams(int round)
{
    int missing = 0;
    omp_set_max_active_levels(2);
#pragma omp parallel num_threads(2 + round % 2)
#pragma omp parallel num_threads(1 + round % 3)
    {
#pragma omp atomic
        missing++;
#pragma omp task
        {
            in_plugin(0.3);
#pragma omp taskyield
#pragma omp atomic
            missing--;
        }
    }
    return missing == 0;
}
