/* The other side of src/mpi.rs. */
struct mpi_hooks {
    int64_t (*enter)(void);
    void (*leave)(int64_t began, const char *name, void *_Atomic *counts, uint64_t bytes);
};

/* In libpapi-markers.so. It gives NULL if nothing can be counted. */
const struct mpi_hooks *papi_mpi_hooks(void) __attribute__((weak));
