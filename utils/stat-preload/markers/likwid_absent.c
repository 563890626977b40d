/* The rest of libpapi-likwid.so, the stand-in for a LIKWID that is not installed. The loader ends a program that calls a
 * function which no library has, so each of LIKWID's is here, and fails. */
#include "load.h"

#include <errno.h>
#include <math.h>
#include <unistd.h>

#include "likwid_absent.h"

void *hidden_definition(const char *library, const char *name) {
    (void)library, (void)name;
    return NULL;
}

static int error(void) {
    return -ENOSYS;
}

static uintptr_t zero(void) {
    return 0;
}

static double no_number(void) {
    return NAN;
}

/* Programs do not check these pointers, because LIKWID gives its zeroed structures until they are filled. */
static void *empty(void) {
    static uint64_t larger_than_any[512];
    return larger_than_any;
}

#define AS_ERROR(name) int name(void) __attribute__((alias("error")));
#define AS_ZERO(name) uintptr_t name(void) __attribute__((alias("zero")));
#define AS_NO_NUMBER(name) double name(void) __attribute__((alias("no_number")));
#define AS_EMPTY(name) void *name(void) __attribute__((alias("empty")));

RETURN_INT_OR_NOTHING(AS_ERROR)
RETURN_TEXT_OR_UNSIGNED(AS_ZERO)
RETURN_DOUBLE(AS_NO_NUMBER)
RETURN_STRUCTURE(AS_EMPTY)

int perfmon_verbosity;
const char *power_names[] = {"", "", "", "", ""};

/* This has no result with which to fail, so it says that there are no values. */
void nvmon_markerGetRegion(const char *name, int *gpus, int *events) {
    (void)name;
    if (gpus) *gpus = 0;
    if (events) *events = 0;
}
__typeof__(nvmon_markerGetRegion) likwid_gpuMarkerGetRegion __attribute__((alias("nvmon_markerGetRegion"))),
    rocmon_markerGetRegion __attribute__((alias("nvmon_markerGetRegion")));

int timer_sleep(unsigned long microseconds) {
    return usleep(microseconds);
}
