/* The app.c of docs/global-arrays.md. */
#include <ga.h>
#include <macdecls.h>
#include <mpi.h>

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    GA_Initialize();
    int length = GA_Nnodes(), mine = GA_Nodeid(), unused = 1;
    int array = NGA_Create(C_INT, 1, &length, "ranks", 0);
    NGA_Put(array, &mine, &mine, &mine, &unused);
    GA_Terminate();
    return MPI_Finalize();
}
