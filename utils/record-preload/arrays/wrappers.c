/* The wrappers of Global Arrays' operations, for `papi record`. This is built twice: into libpapi-ga.a,
 * for a static GA, and with PRELOADED defined into the library that stands in front of a shared one.
 *
 * An operation is examined only after it has returned. So its latency holds none of our work, and GA
 * itself has dealt with bad arguments. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <time.h>

#include "recorder.h"
#ifdef PRELOADED
#include "shared.h"
#else
#include "static.h"
#endif

/* GA allows 7, unless it was configured for more. */
#define MAX_DIMENSIONS 64

struct array {
    const char *name;
    bool is_narrow;
    int dimensions;
    uint64_t element_size;
};

/* What an operation has moved. */
struct traffic {
    const char *array;
    uint64_t bytes;
};

#define NOTHING ((struct traffic){NULL, 0})

static uint64_t size_of(int type) {
    switch (type) {
    case C_CHAR: return 1;
    case C_INT: return sizeof(int);
    case C_LONG: return sizeof(long);
    case C_LONGLONG: return sizeof(long long);
    case C_FLOAT: return sizeof(float);
    case C_DBL: return sizeof(double);
    case C_LDBL: return sizeof(long double);
    case C_SCPL: return 2 * sizeof(float);
    case C_DCPL: return 2 * sizeof(double);
    case C_LDCPL: return 2 * sizeof(long double);
    }
    bool is_listed = HELPER(ga_types) && type >= C_CHAR && type < C_CHAR + TYPES;
    return is_listed ? (*HELPER(ga_types))[type - C_CHAR].size : 0;
}

static uint64_t count_of(word count, bool is_narrow) {
    if (is_narrow) count = (int32_t)count;
    return count > 0 ? count : 0;
}

static int64_t item(const struct array *array, const void *integers, int index) {
    return array->is_narrow ? ((const int32_t *)integers)[index] : ((const int64_t *)integers)[index];
}

/* GA is asked each time, because it gives a destroyed array's handle to the next one. */
static struct array describe(word handle) {
    struct array array = {0};
    if (!HELPER(pnga_inquire) || (HELPER(pnga_verify_handle) && !HELPER(pnga_verify_handle)(handle))) return array;
    word type = -1, dimensions = 0, extents[MAX_DIMENSIONS];
    HELPER(pnga_inquire)(handle, &type, &dimensions, extents);
    /* A narrow Integer leaves the upper half as it was. */
    array.is_narrow = type < 0;
    array.dimensions = (int)dimensions;
    array.element_size = size_of((int)type);
    if (HELPER(pnga_inquire_name)) HELPER(pnga_inquire_name)(handle, &array.name);
    return array;
}

/* Bounds are inclusive. Without `steps` every element is moved, and without `field_size` all of it. */
static struct traffic patch(word handle, const void *low, const void *high, const void *steps, const word *field_size) {
    struct array array = describe(handle);
    uint64_t bytes = field_size && array.element_size ? count_of(*field_size, array.is_narrow) : array.element_size;
    for (int i = 0; i < array.dimensions; i++) {
        int64_t span = item(&array, high, i) - item(&array, low, i), step = steps ? item(&array, steps, i) : 1;
        bytes *= span >= 0 && step > 0 ? span / step + 1 : 0;
    }
    return (struct traffic){array.name, bytes};
}

static struct traffic elements(word handle, word count) {
    struct array array = describe(handle);
    return (struct traffic){array.name, count_of(count, array.is_narrow) * array.element_size};
}

static struct traffic message(word type, word count) {
    bool is_narrow = HELPER(pnga_type_f2c) && HELPER(pnga_type_f2c)(F_INT) == C_INT;
    return (struct traffic){NULL, count_of(count, is_narrow) * size_of((int)type)};
}

static uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
}

static _Thread_local struct recorder *own_recorder;

/* The symbol is looked up, since the linker may settle a program's weak reference as null for good. */
__attribute__((cold)) static struct recorder *find_recorder(void) {
    static struct recorder absent = {.is_busy = true};
    int kept_errno = errno;
    struct recorder *(*of_thread)(uint32_t) = dlsym(RTLD_DEFAULT, RECORDER_SYMBOL);
    if (!of_thread) dlerror();
    struct recorder *found = of_thread ? of_thread(RECORDER_VERSION) : NULL;
    errno = kept_errno;
    return own_recorder = found ? found : &absent;
}

/* `keep` is what to do with the result, and `result` how to return it. */
#define BODY(keep, result, name, title, kind, arguments, moved)                                                        \
    struct recorder *recorder = own_recorder ? own_recorder : find_recorder();                                         \
    if (recorder->is_busy) return ORIGINAL(name) arguments;                                                            \
    __typeof__(&WRAPPER(name)) operation = ORIGINAL(name);                                                             \
    recorder->is_busy = true;                                                                                          \
    if (__builtin_expect(--recorder->countdown != 0, true)) {                                                          \
        keep operation arguments;                                                                                      \
        recorder->is_busy = false;                                                                                     \
        return result;                                                                                                 \
    }                                                                                                                  \
    uint64_t start = now();                                                                                            \
    keep operation arguments;                                                                                          \
    uint64_t latency = now() - start;                                                                                  \
    struct traffic traffic = moved;                                                                                    \
    recorder->charge(&(struct sample){"<ga " title ">", traffic.array, __builtin_return_address(0), kind,              \
                                      traffic.bytes, latency});                                                        \
    recorder->is_busy = false;                                                                                         \
    return result;

#define DEFINE(name, title, kind, parameters, ...)                                                                     \
    void WRAPPER(name) parameters {                                                                                    \
        BODY(, , name, title, kind, __VA_ARGS__)                                                                       \
    }
#define DEFINE_WITH_RESULT(name, title, kind, parameters, ...)                                                         \
    word WRAPPER(name) parameters {                                                                                    \
        BODY(word value =, value, name, title, kind, __VA_ARGS__)                                                      \
    }
OPERATIONS(DEFINE)
READ_INC(DEFINE_WITH_RESULT)
