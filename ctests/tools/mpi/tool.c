/* Another tool. It reaches MPI by its PMPI_ name, or with NEXT through the loader. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

int MPI_Allreduce(const void *from, void *to, int count, MPI_Datatype type, MPI_Op operation, MPI_Comm ranks) {
    puts("the tool saw a reduction");
#ifdef NEXT
    __typeof__(PMPI_Allreduce) *PMPI_Allreduce = dlsym(RTLD_NEXT, "PMPI_Allreduce");
#endif
    return PMPI_Allreduce(from, to, count, type, operation, ranks);
}
