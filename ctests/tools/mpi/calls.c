/* Two ranks make calls whose sizes are known, and check what arrives. Rank 0 waits for at least 0.3 s. With "hang",
 * a rank waits until a signal kills it. */
#include <assert.h>
#include <mpi.h>
#include <papi.h>
#include <unistd.h>

static void wait_for_rank_1(int rank) {
    double out[100] = {0}, in[100];
    PAPI_hl_region_begin("exchange");
    if (rank == 0) {
        MPI_Sendrecv(out, 10, MPI_DOUBLE, 1, 0, in, 100, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else {
        MPI_Recv(in, 100, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        PAPI_hl_region_begin("work");
        usleep(300000);
        PAPI_hl_region_end("work");
        MPI_Send(out, 50, MPI_DOUBLE, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
        MPI_Send(out, 3, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
    }
    PAPI_hl_region_end("exchange");
}

/* What the standard lets a caller leave invalid is so here. */
static void collectives(int rank) {
    int all[4] = {rank, rank, rank, rank}, counts[] = {1, 3}, places[] = {0, 1}, other[4], twos[] = {2, 2};
    MPI_Allgatherv(MPI_IN_PLACE, 7, MPI_DATATYPE_NULL, all, counts, places, MPI_INT, MPI_COMM_WORLD);
    assert(all[0] == 0 && all[3] == 1);
    if (rank == 0)
        MPI_Gather(MPI_IN_PLACE, 7, MPI_DATATYPE_NULL, all, 2, MPI_INT, 0, MPI_COMM_WORLD);
    else
        MPI_Gather(all, 2, MPI_INT, NULL, 7, MPI_DATATYPE_NULL, 0, MPI_COMM_WORLD);
    MPI_Alltoallv(all, twos, (int[]){0, 2}, MPI_INT, other, twos, (int[]){0, 2}, MPI_INT, MPI_COMM_WORLD);
    for (int i = 0; i < 5; i++) MPI_Allreduce(MPI_IN_PLACE, all, 4, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    assert(MPI_Bcast(all, 1, MPI_DATATYPE_NULL, 0, MPI_COMM_WORLD) != MPI_SUCCESS);
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (argc > 1) {
        alarm(1);
        MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    wait_for_rank_1(rank);
    collectives(rank);
    return MPI_Finalize();
}
