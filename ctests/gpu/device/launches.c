/* Known work from known call paths, for `profile` to record. It exits without waiting for the GPU. */
#include "work.h"

#define CALLER __attribute__((noinline)) static void

CALLER chain_once(void) { run_long_chain(); }

CALLER chain_twice(void)
{
    run_long_chain();
    run_long_chain();
}

CALLER replay(void) { run_graph(); }
CALLER transfer(void) { run_copies(4096); }

int main(void)
{
    prepare_device(0);
    transfer();
    chain_once();
    replay();
    chain_twice();
    return 0;
}
