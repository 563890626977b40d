/* LIKWID's markers, and what programs ask about the markers' events. */
#include "load.h"

#include <errno.h>
#include <sched.h>

/* Whether the program has called a marker, and whether it has set LIKWID's own counting up. */
static atomic_bool has_markers, counts_for_itself;

static int likwid(enum operation operation, const char *name, size_t length) {
    if (!has_markers) has_markers = true;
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

static int likwid_write(const char *path, size_t length) {
    return path && is_ready() ? loaded->likwid_write(path, length) : -EFAULT;
}

int likwid_markerWriteFile(const char *path) {
    return likwid_write(path, c_length(path));
}

void likwid_markerwritefile_(const char *path, int padded) {
    likwid_write(path, fortran_length(path, padded));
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

int perfmon_init(int threads, const int *cpus) {
    __typeof__(perfmon_init) *theirs = hidden_definition("likwid", __func__);
    /* LIKWID asks its own questions through us while it starts. */
    bool counted = atomic_exchange(&counts_for_itself, true);
    int code = theirs ? theirs(threads, cpus) : -ENOSYS;
    counts_for_itself = counted || code >= 0;
    return code;
}

/* The markers' events are one group, number 0, without metrics. LIKWID itself has not seen the markers start. */
#define QUESTION(type, name, parameters, arguments, answer, failure)                                                   \
    type name parameters {                                                                                             \
        if (has_markers && !counts_for_itself) return is_ready() ? (answer) : (failure);                               \
        __typeof__(name) *theirs = hidden_definition("likwid", #name);                                                 \
        return theirs ? theirs arguments : (failure);                                                                  \
    }

QUESTION(int, perfmon_getNumberOfGroups, (void), (), 1, -EINVAL)
QUESTION(int, perfmon_getIdOfActiveGroup, (void), (), 0, -EINVAL)
/* A negative group stands for the active one. */
QUESTION(int, perfmon_getNumberOfEvents, (int group), (group), group > 0 ? -EINVAL : loaded->likwid_events(), -EINVAL)
QUESTION(int, perfmon_getNumberOfMetrics, (int group), (group), group > 0 ? -EINVAL : 0, -EINVAL)
QUESTION(const char *, perfmon_getGroupName, (int group), (group), group > 0 ? NULL : "Custom", NULL)
QUESTION(const char *, perfmon_getEventName, (int group, int event), (group, event),
         group > 0 ? NULL : loaded->likwid_event_name(event), NULL)
QUESTION(const char *, perfmon_getCounterName, (int group, int event), (group, event),
         group > 0 ? NULL : loaded->likwid_event_name(event), NULL)
