/* The size of the data of a call that has succeeded. MPI ends the program if it is asked about a handle that is not
 * valid, so only arguments that the standard makes significant are looked at. */

struct call {
    word *arguments;
    uintptr_t caller;
    /* Whether its counts are MPI_Count and not int. */
    bool is_large;
};

/* What MPI says of a handle, or 0. The PMPI_ names keep this from other tools. */
#define QUESTION(function, type, asked)                                                                                \
    static inline type function(const struct call *call, word handle) {                                                \
        static struct symbol symbol = {asked, NULL};                                                                   \
        int (*ask)(word, type *) = (void *)target_of(&symbol, call->caller);                                           \
        type answer = 0;                                                                                               \
        return ask && ask(handle, &answer) == 0 && answer > 0 ? answer : 0;                                            \
    }
QUESTION(size_of_type, int64_t, "PMPI_Type_size_x")
QUESTION(is_between_groups, int, "PMPI_Comm_test_inter")
QUESTION(ranks_of, int, "PMPI_Comm_size")
QUESTION(rank_in, int, "PMPI_Comm_rank")

static inline uint64_t bytes_of(const struct call *call, int64_t count, int type) {
    return count > 0 ? (uint64_t)count * size_of_type(call, call->arguments[type]) : 0;
}

/* The sum of some elements of an array of counts. */
static int64_t sum_of(const struct call *call, int counts, int first, int length) {
    const void *array = (const void *)call->arguments[counts];
    int64_t sum = 0;
    for (int rank = first; array && rank < first + length; rank++)
        sum += call->is_large ? ((const int64_t *)array)[rank] : ((const int *)array)[rank];
    return sum;
}

static uint64_t received(const struct call *call, int type, int status) {
    static struct symbol symbols[] = {{"PMPI_Get_count", NULL}, {"PMPI_Get_count_c", NULL}};
    int (*ask)(word, word, void *) = (void *)target_of(&symbols[call->is_large], call->caller);
    union {
        int small;
        int64_t large;
    } count = {.large = 0};
    if (!ask || ask(call->arguments[status], call->arguments[type], &count) != 0) return 0;
    return bytes_of(call, call->is_large ? count.large : count.small, type);
}

/* MPI_PROC_NULL is -2 in Open MPI and -1 in MPICH, and MPI_ANY_SOURCE is the other of the two. */
static bool is_no_rank(const struct call *call, int rank) {
    static struct symbol open_mpi = {"ompi_mpi_comm_world", NULL};
    return rank < 0 && rank == (target_of(&open_mpi, call->caller) ? -2 : -1);
}

#define ARGUMENT(position) call->arguments[position]
#define BUFFER(count, type) bytes_of(call, call->is_large ? ARGUMENT(count) : (int)ARGUMENT(count), type)
#define MESSAGE(count, type, rank) (is_no_rank(call, ARGUMENT(rank)) ? 0 : BUFFER(count, type))
#define ELEMENT(type) bytes_of(call, 1, type)
#define RECEIVED(type, status) ((int)ARGUMENT(1) ? received(call, type, status) : 0)
#define RANKS(communicator) ranks_of(call, ARGUMENT(communicator))
#define OWN_PART(counts, type, communicator)                                                                           \
    bytes_of(call, sum_of(call, counts, rank_in(call, ARGUMENT(communicator)), 1), type)
#define ALL_PARTS(counts, type, communicator) bytes_of(call, sum_of(call, counts, 0, RANKS(communicator)), type)
/* MPI_IN_PLACE is 1 in Open MPI and in the standard's ABI, and -1 in MPICH. */
#define IN_PLACE(buffer) (ARGUMENT(buffer) == 1 || ARGUMENT(buffer) == -1)
/* Between two groups, other arguments are significant. */
#define WITHIN(communicator, bytes) (is_between_groups(call, ARGUMENT(communicator)) ? 0 : (bytes))
