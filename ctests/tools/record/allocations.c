/* Fails if papi record allocates or locks as it samples the main thread, or a new one. */
#include "counting.h"
#include "forbidden.h"

#include <sde_lib.h>

static void *steps;

__attribute__((noipa)) static void work_at(int depth)
{
    if (depth > 0)
        work_at(depth - 1);
    touch_pages(4);
    run_loop(100000);
    CHECK_OK(papi_sde_inc_counter(steps, 10));
}

/* Each depth is a new path, and the deepest are longer than a walk can be. */
static void *work(void *unused)
{
    forget_calls();
    work_at(1100);
    CHECK_NO_FORBIDDEN_CALLS_IN_SIGNALS();
    return unused;
}

int main(void)
{
    CHECK_OK(papi_sde_create_counter(papi_sde_init("work"), "steps", PAPI_SDE_DELTA, &steps));
    work(NULL);
    run_in_thread(work, NULL);
}
