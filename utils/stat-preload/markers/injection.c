/* What libpapi-mpi.so calls, and what the loader, NVTX, NVIDIA's driver and libsde call as they start. */
#include "load.h"

#include <stdlib.h>

/* Events such as a plug-in's are counted from the start, marker or not. */
__attribute__((constructor)) static void at_load(void) {
    if (secure_getenv("PAPI_STAT_TOTALS") && is_ready()) loaded->start_totals();
}

/* MPI's calls are too many to try a load again at each. */
const struct mpi_hooks *papi_mpi_hooks(void) {
    static atomic_bool has_failed;
    if (!loaded && !has_failed) has_failed = !load();
    return loaded ? &loaded->mpi : NULL;
}

int InitializeInjectionNvtx2(void *table_of) {
    return is_ready() && loaded->nvtx_initializes(table_of);
}

/* Any other result could fail cuInit. */
int InitializeInjection(void) {
    if (is_ready()) loaded->cuda_initializes();
    return 1;
}

void papi_sde_listener(const void *libsde) {
    if (is_ready()) loaded->sde_changes(libsde);
}
