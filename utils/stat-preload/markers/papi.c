/* PAPI's regions. */
#include "load.h"

#include <dlfcn.h>
#include <limits.h>
#include <papi.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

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

/* PAPI accepts only its own version, which its file's name has. */
static void initialize_by_its_calls(void) {
    __typeof__(PAPI_is_initialized) *state = hidden_definition("libpapi.", "PAPI_is_initialized");
    __typeof__(PAPI_library_init) *initialize = hidden_definition("libpapi.", "PAPI_library_init");
    __typeof__(PAPI_thread_init) *initialize_threads = hidden_definition("libpapi.", "PAPI_thread_init");
    Dl_info library;
    char path[PATH_MAX];
    unsigned major, minor;
    if (!state || !initialize || !initialize_threads || state() != PAPI_NOT_INITED) return;
    if (!dladdr(initialize, &library) || !realpath(library.dli_fname, path)) return;
    if (sscanf(strrchr(path, '/'), "/libpapi.so.%u.%u", &major, &minor) != 2) return;
    if (initialize((int)PAPI_VERSION_NUMBER(major, minor, 0, 0)) > 0) initialize_threads(pthread_self);
}

/* A first region initialises the library, and programs rely on that. This is for one that has not attached itself: PAPI's,
 * or ours of another release. Other threads wait, but not a forked child, in which nobody would finish. */
static void initialize_another(void) {
    static _Atomic pid_t busy;
    static atomic_bool is_done;
    while (!is_done) {
        pid_t process = getpid();
        if (atomic_exchange(&busy, process) == process) {
            sched_yield();
            continue;
        }
        initialize_by_its_calls();
        is_done = true;
    }
}

static int papi_region(enum call call, const char *name, size_t length) {
    if (!name) return PAPI_EINVAL;
    if (call == BEGIN && !libpapi) initialize_another();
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
