/* Moves known amounts with the real Global Arrays, on two ranks; traffic.expected has them for one.
 * Each function checks what it gets, which shows that the wrappers pass their arguments on. */
#include <ga.h>
#include <macdecls.h>
#include <mpi.h>
#include <stddef.h>
#include <stdio.h>
#include <unistd.h>

#define STEP __attribute__((noinline, noclone)) static void
#define CHECK(condition) ((condition) ? (void)0 : GA_Error(#condition, __LINE__))

static int rank;

static int create(int type, char *name, int dimensions, int *extents) {
    int array = NGA_Create(type, dimensions, extents, name, NULL);
    CHECK(array);
    return array;
}

/* 5 by 8 doubles are 320 bytes. */
STEP blocking(int array) {
    int low[] = {10 * rank, 3}, high[] = {10 * rank + 4, 10}, leading[] = {8};
    double sent[40], got[40], twice = 2;
    for (int i = 0; i < 40; i++) sent[i] = i + rank;
    NGA_Put(array, low, high, sent, leading);
    for (int i = 0; i < 2; i++) NGA_Acc(array, low, high, sent, leading, &twice);
    GA_Sync();
    for (int i = 0; i < 7; i++) NGA_Get(array, low, high, got, leading);
    CHECK(got[39] == 5 * sent[39]);
}

/* 2 by 3 by 4 ints are 96 bytes. */
STEP non_blocking(int array) {
    int low[] = {2 * rank, 0, 1}, high[] = {2 * rank + 1, 2, 4}, leading[] = {3, 4}, sent[24], got[24], thrice = 3;
    ga_nbhdl_t request;
    for (int i = 0; i < 24; i++) sent[i] = i;
    NGA_NbPut(array, low, high, sent, leading, &request);
    NGA_NbWait(&request);
    GA_Sync();
    NGA_NbAcc(array, low, high, sent, leading, &thrice, &request);
    NGA_NbWait(&request);
    GA_Sync();
    NGA_NbGet(array, low, high, got, leading, &request);
    NGA_NbWait(&request);
    CHECK(got[23] == 4 * 23);
}

/* Every third of 10 longs makes 32 bytes, and the list has 24. */
STEP sparse(int array) {
    int low = 20 * rank, high = low + 9, step = 3, places[] = {low, low + 6, low + 9};
    long sent[] = {1, 2, 3, 4}, got[4], once = 1;
    NGA_Strided_put(array, &low, &high, &step, sent, NULL);
    NGA_Strided_acc(array, &low, &high, &step, sent, NULL, &once);
    GA_Sync();
    NGA_Gather_flat(array, got, places, 3);
    CHECK(got[2] == 8);
    NGA_Scatter_flat(array, sent, places, 3);
    NGA_Scatter_acc_flat(array, sent, places, 3, &once);
    GA_Sync();
    CHECK(NGA_Read_inc(array, &high, 10) == 6);
    NGA_Strided_get(array, &low, &high, &step, got, NULL);
    CHECK(got[3] == 16);
}

struct particle {
    double place[2], mass;
};

/* Five particles are 120 bytes, and their masses 40. */
STEP own_type(int array) {
    int low = 5 * rank, high = low + 4;
    struct particle sent[5] = {[4].mass = 7};
    double masses[5];
    ga_nbhdl_t request;
    NGA_Put(array, &low, &high, sent, NULL);
    GA_Sync();
    NGA_Nbget_field(array, &low, &high, offsetof(struct particle, mass), sizeof(double), masses, NULL, &request);
    NGA_NbWait(&request);
    CHECK(masses[4] == 7);
}

STEP collective(void) {
    char text[100] = {rank};
    double sums[6] = {1};
    int world = GA_Pgroup_get_world(), most[3] = {rank};
    GA_Brdcst(text, 100, 1);
    GA_Pgroup_brdcst(world, text, 11, 0);
    GA_Dgop(sums, 6, "+");
    GA_Pgroup_igop(world, most, 3, "max");
    GA_Pgroup_sync(world);
    CHECK(text[0] == 1 && sums[0] == 2 && most[0] == 1);
}

/* Rank 0 waits for half a second. */
STEP imbalance(void) {
    if (rank == 1) usleep(500000);
    GA_Sync();
    CHECK(GA_Nnodes() == 2);
}

int main(int count, char **arguments) {
    MPI_Init(&count, &arguments);
    GA_Initialize();
    CHECK(MA_init(C_DBL, 100000, 100000));
    rank = GA_Nodeid();

    int matrix = create(C_DBL, "matrix", 2, (int[]){20, 30});
    blocking(matrix);
    GA_Destroy(matrix);
    int cube = create(C_INT, "cube", 3, (int[]){4, 5, 6});
    CHECK(cube == matrix);
    non_blocking(cube);
    sparse(create(C_LONG, "long list", 1, (int[]){40}));
    own_type(create(NGA_Register_type(sizeof(struct particle)), "particles", 1, (int[]){10}));
    collective();
    imbalance();

    if (rank == 0) puts("done");
    GA_Terminate();
    return MPI_Finalize();
}
