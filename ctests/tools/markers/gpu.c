/* Launches one kernel outside a region and two inside, on the mock of NVIDIA's driver. Before
 * that it ends a region, and forks a child that uses CUDA. With an argument it is killed a little later. */
#include "../../gpu/device/work.h"

#include <cuda.h>
#include <papi.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char **arguments) {
    (void)arguments;
    int status;
    PAPI_hl_region_begin("early");
    PAPI_hl_region_end("early");
    if (fork() == 0) {
        prepare_device(0);
        _exit(0);
    }
    if (wait(&status) < 0 || status != 0) return 1;
    prepare_device(0);
    run_copy_kernel();
    for (int call = 0; call < 2; call++) {
        PAPI_hl_region_begin("copy");
        run_copy_kernel();
        PAPI_hl_region_end("copy");
    }
    if (count > 1 && cuCtxSynchronize() == CUDA_SUCCESS && sleep(2) == 0) raise(SIGKILL);
}
