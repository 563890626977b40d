/* The library that `papi stat` preloads into its command, and the stand-in for LIKWID's.
 *
 * Every process of the command pays for loading it, so it is a little C that holds no logic. It
 * passes each marker to the process's one region engine, and loads libpapi for that only when a
 * marker is reached. src/highlevel/src/regions/stat is the other side. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Where our libpapi is, seen from this library's folder. The build defines its soname. */
#define LIBPAPI_PATH "../" LIBPAPI_SONAME
/* PAPI_ENOINIT, for a call that no library can serve. */
#define NO_LIBRARY (-16)
#define NOT_COUNTED "PAPI warning: this process's regions are not counted: "

typedef void *lookup_function(const char *name);

/* Gives the elected engine's functions by name. */
static lookup_function *_Atomic engine;

/* Each copy of the engine calls this as it is loaded. The first is elected. */
lookup_function *papi_markers_elect(lookup_function *candidate) {
    lookup_function *elected = NULL;
    return atomic_compare_exchange_strong(&engine, &elected, candidate) ? candidate : elected;
}

static void *load_libpapi(void) {
    char path[PATH_MAX + sizeof LIBPAPI_PATH];
    Dl_info self;
    if (!dladdr(&engine, &self) || !realpath(self.dli_fname, path)) {
        dprintf(STDERR_FILENO, NOT_COUNTED "cannot find libpapi: %m\n");
        return NULL;
    }
    strcpy(strrchr(path, '/') + 1, LIBPAPI_PATH);
    void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    if (!library) dprintf(STDERR_FILENO, NOT_COUNTED "%s\n", dlerror());
    return library;
}

static void *function_of_engine(const char *name) {
    return engine ? engine(name) : NULL;
}

/* PAPI's own calls go to the library that holds the engine, so that they initialise it as ever. */
static void *libpapi(void) {
    Dl_info holder, found;
    void *library = dladdr(engine, &holder) ? dlopen(holder.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *function = library ? dlsym(library, "PAPIF_HL_STOP") : NULL;
    bool has_calls = function && dladdr(function, &found) && found.dli_fbase == holder.dli_fbase;
    return has_calls ? library : load_libpapi();
}

/* Each list calls X(result, name, parameters, arguments, what to do if there is no such function). */
#define SPELLINGS(X, lower, upper, ...)                                                                                \
    X(void, papif_##lower, __VA_ARGS__)                                                                                \
    X(void, papif_##lower##_, __VA_ARGS__)                                                                             \
    X(void, papif_##lower##__, __VA_ARGS__)                                                                            \
    X(void, PAPIF_##upper, __VA_ARGS__)
#define FORTRAN_REGION_CALL(X, lower, upper)                                                                           \
    SPELLINGS(X, lower, upper, (const char *name, int *check, size_t length), (name, check, length), refuse(check))

#define PAPI_CALLS(X)                                                                                                  \
    X(int, PAPI_hl_region_begin, (const char *name), (name), NO_LIBRARY)                                               \
    X(int, PAPI_hl_read, (const char *name), (name), NO_LIBRARY)                                                       \
    X(int, PAPI_hl_region_end, (const char *name), (name), NO_LIBRARY)                                                 \
    X(int, PAPI_hl_stop, (void), (), NO_LIBRARY)                                                                       \
    FORTRAN_REGION_CALL(X, hl_region_begin, HL_REGION_BEGIN)                                                           \
    FORTRAN_REGION_CALL(X, hl_read, HL_READ)                                                                           \
    FORTRAN_REGION_CALL(X, hl_region_end, HL_REGION_END)                                                               \
    SPELLINGS(X, hl_stop, HL_STOP, (int *check), (check), refuse(check))

#define LIKWID_REGION_CALL(X, c_name, fortran_name)                                                                    \
    X(int, c_name, (const char *name), (name), -EFAULT)                                                                \
    X(void, fortran_name, (const char *name, size_t length), (name, length), (void)0)

#define ENGINE_CALLS(X)                                                                                                \
    X(void, likwid_markerInit, (void), (), (void)0)                                                                    \
    X(void, likwid_markerinit_, (void), (), (void)0)                                                                   \
    X(void, likwid_markerThreadInit, (void), (), (void)0)                                                              \
    X(void, likwid_markerthreadinit_, (void), (), (void)0)                                                             \
    LIKWID_REGION_CALL(X, likwid_markerRegisterRegion, likwid_markerregisterregion_)                                   \
    LIKWID_REGION_CALL(X, likwid_markerStartRegion, likwid_markerstartregion_)                                         \
    LIKWID_REGION_CALL(X, likwid_markerStopRegion, likwid_markerstopregion_)                                           \
    LIKWID_REGION_CALL(X, likwid_markerResetRegion, likwid_markerresetregion_)                                         \
    X(void, likwid_markerGetRegion, (const char *name, int *room, double *events, double *time, int *calls),           \
      (name, room, events, time, calls), give_nothing(room, time, calls))                                              \
    X(void, likwid_markergetregion_,                                                                                   \
      (const char *name, int *room, double *events, double *time, int *calls, size_t length),                          \
      (name, room, events, time, calls, length), give_nothing(room, time, calls))                                      \
    X(int, InitializeInjectionNvtx2, (void *table_of), (table_of), 0)                                                  \
    X(int, InitializeInjection, (void), (), 1)                                                                         \
    X(void, papi_markers_sde_changes, (const void *libsde), (libsde), (void)0)

static void refuse(int *check) {
    if (check) *check = NO_LIBRARY;
}

static void give_nothing(int *room, double *time, int *calls) {
    if (room) *room = 0;
    if (time) *time = 0;
    if (calls) *calls = 0;
}

#define NUMBER(result, name, ...) NUMBER_OF_##name,
enum { PAPI_CALLS(NUMBER) ENGINE_CALLS(NUMBER) CALLS };
enum { FIRST_ENGINE_CALL = NUMBER_OF_likwid_markerInit };

static void *_Atomic targets[CALLS];

/* All calls of a kind are looked up at once, so that the first end of a region costs no more than
 * the next. No lock is held: threads that race find the same, and the loader's lock may be held. */
static void *target(int number) {
#define NAME(result, name, ...) #name "\0"
    static const char names[] = PAPI_CALLS(NAME) ENGINE_CALLS(NAME);
    static atomic_bool looked_up[2];
    bool of_engine = number >= FIRST_ENGINE_CALL;
    if (!looked_up[of_engine]) {
        int kept_errno = errno;
        void *library = !engine ? load_libpapi() : of_engine ? NULL : libpapi();
        const char *name = names;
        for (int each = 0; each < CALLS; each++, name += strlen(name) + 1) {
            if (each >= FIRST_ENGINE_CALL)
                targets[each] = function_of_engine(name);
            else if (library)
                targets[each] = dlsym(library, name);
        }
        looked_up[of_engine] = true;
        errno = kept_errno;
    }
    return targets[number];
}

#define DEFINE(result, name, parameters, arguments, otherwise)                                                         \
    result name parameters {                                                                                           \
        result(*function) parameters = target(NUMBER_OF_##name);                                                       \
        return function ? function arguments : otherwise;                                                              \
    }
PAPI_CALLS(DEFINE)
ENGINE_CALLS(DEFINE)

/* Events such as a plug-in's are counted from the start, marker or not. */
__attribute__((constructor)) static void start_totals(void) {
    if (!getenv("PAPI_STAT_TOTALS")) return;
    if (!engine) load_libpapi();
    void (*start)(void) = function_of_engine("papi_markers_start_totals");
    if (start) start();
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
