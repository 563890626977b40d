/* usage: regions [held]
 *
 * Known work in regions, for `stat` to count on the last device. With an argument, the edges of a region also come
 * while a kernel waits for the host. It exits without waiting for the GPU. */
#include "counting.h"
#include "work.h"

#define REGION(name, work) (CHECK_OK(PAPI_hl_region_begin(name)), work, CHECK_OK(PAPI_hl_region_end(name)))

static void *help(void *unused)
{
    prepare_device(count_devices() - 1);
    run_long_chain();
    return unused;
}

static void solve(void)
{
    run_short_chain();
    for (int i = 0; i < 3; i++)
        REGION("step", run_long_chain());
    REGION("idle", (void)0);
    REGION("helper", run_in_thread(help, NULL));
}

static void marked_chains(void) { REGION("captured", (run_short_chain(), run_short_chain())); }

static void everything(int has_held_kernel)
{
    prepare_device(count_devices() - 1);
    run_short_chain();
    REGION("solve", solve());
    run_short_chain();
    capture(marked_chains);
    REGION("replay", run_captured());
    if (has_held_kernel) {
        REGION("held", run_held_kernel());
        release_kernel();
    }
    REGION("reset", (run_short_chain(), reset_device(), run_short_chain()));
}

int main(int argc, char **argv)
{
    (void)argv;
    REGION("all", everything(argc > 1));
    run_short_chain();
    return 0;
}
