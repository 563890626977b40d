/* libpapi-markers.so: what `papi stat` preloads into its command, and the stand-in for LIKWID's library.
 *
 * Every process of the command pays for loading it, so it is a little C that only defines the markers'
 * symbols and converts their arguments. A libpapi of ours, or else the first marker, loads libpapi-stat.so, which
 * does the work. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <papi.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "mpi/hooks.h"

/* It lies beside this library. */
#define COUNTING_LIBRARY "libpapi-stat.so"

/* These three are the other side of src/highlevel/src/regions/redirect.rs. */
enum call { BEGIN, READ, END, STOP };
enum status { DONE, BUSY, NO_MEMORY, NOT_OPEN, NOT_COUNTING };
struct library {
    int (*initialize)(void);
    bool (*stop_rate)(void);
};

/* These two are the other side of src/likwid.rs and src/lib.rs. */
enum operation { REGISTER_REGION, START_REGION, STOP_REGION, RESET_REGION };
struct entries {
    enum status (*region)(enum call call, const char *name, size_t length);
    bool (*likwid)(enum operation operation, const char *name, size_t length);
    void (*likwid_results)(const char *name, size_t length, int *room, double *events, double *time, int *calls);
    int (*nvtx_initializes)(void *table_of);
    void (*cuda_initializes)(void);
    void (*sde_changes)(const void *libsde);
    void (*start_totals)(void);
    struct mpi_hooks mpi;
};

static const struct entries *_Atomic loaded;
/* The first libpapi of ours in the process, if there is any. */
static const struct library *_Atomic libpapi;
/* The way to the table of regions, as it was before the program could clear its environment. */
static const char *table;

static atomic_bool has_begun_to_load;

static bool stop_rate(void) {
    return libpapi && libpapi->stop_rate();
}

/* No lock is held: threads that race find the same, and the loader's lock may be held already. A failure may
 * pass, as a lack of descriptors does, so the next marker tries again. */
__attribute__((noinline)) static const struct entries *load(void) {
    static atomic_bool warned;
    int kept_errno = errno;
    has_begun_to_load = true;
    char path[PATH_MAX + sizeof COUNTING_LIBRARY];
    Dl_info self;
    bool found = dladdr(&loaded, &self) && realpath(self.dli_fname, path);
    if (found) strcpy(strrchr(path, '/') + 1, COUNTING_LIBRARY);
    void *library = found ? dlopen(path, RTLD_LAZY | RTLD_LOCAL) : NULL;
    const struct entries *(*start)(const char *, bool (*)(void)) = library ? dlsym(library, "papi_stat_start") : NULL;
    if (start)
        loaded = start(table, stop_rate);
    else if (!atomic_exchange(&warned, true))
        dprintf(STDERR_FILENO, "PAPI warning: this process's regions are not counted: cannot load %s: %s\n",
                COUNTING_LIBRARY, found ? dlerror() : strerror(errno));
    errno = kept_errno;
    return loaded;
}

static bool is_ready(void) {
    return loaded || load();
}

/* Events such as a plug-in's are counted from the start, marker or not. */
__attribute__((constructor)) static void at_load(void) {
    table = secure_getenv("PAPI_REGION_TABLE");
    if (secure_getenv("PAPI_STAT_TOTALS") && is_ready()) loaded->start_totals();
}

static size_t c_length(const char *name) {
    return name ? strlen(name) : 0;
}

/* Fortran pads a name with blanks. Compilers pass its length as an int or a size_t; the low half serves for both. */
static size_t fortran_length(const char *name, int padded) {
    size_t length = name && padded > 0 ? strnlen(name, (size_t)padded) : 0;
    while (length > 0 && name[length - 1] == ' ') length--;
    return length;
}

/* The regions of each libpapi that is linked statically, and of the Rust crate. */

static enum status region(enum call call, const char *name, size_t length) {
    /* Every PAPI_shutdown stops regions, and that is no reason to load anything. */
    if (call == STOP && !loaded) return NOT_COUNTING;
    return is_ready() ? loaded->region(call, name, length) : BUSY;
}

static void attach(const struct library *library) {
    atomic_compare_exchange_strong(&libpapi, &(const struct library *){NULL}, library);
}

/* Each libpapi calls this as it loads. By its first region the program may have changed its root or its user, used up
 * its descriptors, or be waiting with the loader's lock. libpapi-stat.so holds one too. */
static void prepare(void) {
    if (!has_begun_to_load) load();
}

const struct {
    enum status (*call)(enum call, const char *, size_t);
    void (*attach)(const struct library *);
    void (*prepare)(void);
} papi_region_sink = {region, attach, prepare};

/* The regions of a shared libpapi, ours or PAPI's, whose entries these take the place of. */

static int papi_region(enum call call, const char *name, size_t length) {
    if (!name) return PAPI_EINVAL;
    int code = call == BEGIN && libpapi ? libpapi->initialize() : PAPI_OK;
    if (code != PAPI_OK) return code;
    switch (region(call, name, length)) {
    case DONE: return PAPI_OK;
    case NO_MEMORY: return PAPI_ENOMEM;
    case NOT_OPEN: return PAPI_EINVAL;
    case NOT_COUNTING: return call == STOP ? PAPI_ENOEVNT : PAPI_EMISC;
    default: return PAPI_EMISC;
    }
}

/* Compilers spell a subroutine's name in four ways. */
#define OTHER_SPELLINGS(lower, upper)                                                                                  \
    __typeof__(papif_##lower) papif_##lower##_ __attribute__((alias("papif_" #lower))),                                \
        papif_##lower##__ __attribute__((alias("papif_" #lower))),                                                     \
        PAPIF_##upper __attribute__((alias("papif_" #lower)));

#define PAPI_REGION_CALL(lower, upper, call)                                                                           \
    int PAPI_##lower(const char *name) {                                                                               \
        return papi_region(call, name, c_length(name));                                                                \
    }                                                                                                                  \
    void papif_##lower(const char *name, int *check, int padded) {                                                     \
        int code = papi_region(call, name, fortran_length(name, padded));                                              \
        if (check) *check = code;                                                                                      \
    }                                                                                                                  \
    OTHER_SPELLINGS(lower, upper)

PAPI_REGION_CALL(hl_region_begin, HL_REGION_BEGIN, BEGIN)
PAPI_REGION_CALL(hl_read, HL_READ, READ)
PAPI_REGION_CALL(hl_region_end, HL_REGION_END, END)

int PAPI_hl_stop(void) {
    return papi_region(STOP, "", 0);
}

void papif_hl_stop(int *check) {
    int code = PAPI_hl_stop();
    if (check) *check = code;
}
OTHER_SPELLINGS(hl_stop, HL_STOP)

/* LIKWID's markers. */

static int likwid(enum operation operation, const char *name, size_t length) {
    return name && is_ready() && loaded->likwid(operation, name, length) ? 0 : -EFAULT;
}

#define LIKWID_REGION_CALL(c_name, fortran_name, operation)                                                            \
    int c_name(const char *name) {                                                                                     \
        return likwid(operation, name, c_length(name));                                                                \
    }                                                                                                                  \
    void fortran_name(const char *name, int padded) {                                                                  \
        likwid(operation, name, fortran_length(name, padded));                                                         \
    }

LIKWID_REGION_CALL(likwid_markerRegisterRegion, likwid_markerregisterregion_, REGISTER_REGION)
LIKWID_REGION_CALL(likwid_markerStartRegion, likwid_markerstartregion_, START_REGION)
LIKWID_REGION_CALL(likwid_markerStopRegion, likwid_markerstopregion_, STOP_REGION)
LIKWID_REGION_CALL(likwid_markerResetRegion, likwid_markerresetregion_, RESET_REGION)

/* Opens the thread's counters, so that no region counts that. */
void likwid_markerInit(void) {
    likwid(REGISTER_REGION, "", 0);
}
void likwid_markerinit_(void) __attribute__((alias("likwid_markerInit")));
void likwid_markerThreadInit(void) __attribute__((alias("likwid_markerInit")));
void likwid_markerthreadinit_(void) __attribute__((alias("likwid_markerInit")));

/* `room` is the length of `events` as it comes in, and the number of values as it goes out. */
static void likwid_results(const char *name, size_t length, int *room, double *events, double *time, int *calls) {
    int values = room && events && *room > 0 ? *room : 0, count = 0;
    double seconds = 0;
    if (name && is_ready())
        loaded->likwid_results(name, length, &values, events, &seconds, &count);
    else
        values = 0;
    if (room) *room = values;
    if (time) *time = seconds;
    if (calls) *calls = count;
}

void likwid_markerGetRegion(const char *name, int *room, double *events, double *time, int *calls) {
    likwid_results(name, c_length(name), room, events, time, calls);
}

void likwid_markergetregion_(const char *name, int *room, double *events, double *time, int *calls, int padded) {
    likwid_results(name, fortran_length(name, padded), room, events, time, calls);
}

/* All events are counted at once, and `papi stat` writes the report. */
void likwid_markerNextGroup(void) {}
void likwid_markernextgroup_(void) {}
void likwid_markerClose(void) {}
void likwid_markerclose_(void) {}

/* The helpers that LIKWID declares beside its markers. Pinning returns 1 for success. */
int likwid_getProcessorId(void) {
    return sched_getcpu();
}

int likwid_pinThread(int cpu) {
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    return sched_setaffinity(0, sizeof cpus, &cpus) == 0;
}

/* As in LIKWID, this moves the calling thread, and so the threads that it makes later. */
int likwid_pinProcess(int cpu) __attribute__((alias("likwid_pinThread")));

/* What libpapi-mpi.so calls, and what NVTX, NVIDIA's driver and libsde call as they start. */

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
