/* What the wrappers know of libpapi-record.so; ../src/arrays.rs is the other side.
 *
 * The wrappers are linked into programs, which the `papi record` of another release may run. So any
 * change here needs a higher RECORDER_VERSION, on both sides. */
#pragma once
#include <stdint.h>

#define RECORDER_VERSION 1

/* A `struct recorder *(uint32_t version)`, which gives the calling thread's, or null if it is not to record. */
#define RECORDER_SYMBOL "papi_record_ga"

enum kind { ONE_SIDED, COLLECTIVE, WAIT };

/* An operation that has just returned. */
struct sample {
    const char *title;
    /* Null if it concerns no array. */
    const char *array;
    /* The wrapper's return address. */
    const void *caller;
    uint64_t kind;
    uint64_t bytes;
    uint64_t nanoseconds;
};

/* All copies of the wrappers in a process share a thread's recorder. It lasts as long as the thread. */
struct recorder {
    /* Set during an operation, so that those which GA builds it from are not counted again. */
    uint32_t is_busy;
    /* Each operation takes one off. That which leaves zero is a sample. */
    uint32_t countdown;
    /* Takes the sample, and winds the countdown up again. */
    void (*charge)(const struct sample *);
};
