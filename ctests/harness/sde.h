/* What the tests of software-defined events share. Their library is called L. */
#ifndef SDE_H
#define SDE_H

#include "counting.h"

#include <sde_lib.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#define SDE(name) "sde:::L::" name
#define WRITABLE_LEVEL (PAPI_SDE_RW | PAPI_SDE_INSTANT)

static inline papi_handle_t library(void)
{
    return papi_sde_init("L");
}

static inline void register_variable(const char *name, int mode, volatile long long *variable)
{
    CHECK_OK(papi_sde_register_counter(library(), name, mode, PAPI_SDE_long_long, (void *)variable));
}

static inline void *create_counter(const char *name, int mode)
{
    void *counter;
    CHECK_OK(papi_sde_create_counter(library(), name, mode, &counter));
    return counter;
}

static inline void *create_recorder(const char *name)
{
    void *recorder;
    CHECK_OK(papi_sde_create_recorder(library(), name, sizeof(long long), papi_sde_compare_long_long, &recorder));
    return recorder;
}

static inline void *create_counting_set(const char *name)
{
    void *set;
    CHECK_OK(papi_sde_create_counting_set(library(), name, &set));
    return set;
}

static inline void record(void *recorder, long long value)
{
    CHECK_OK(papi_sde_record(recorder, sizeof value, &value));
}

static inline void add_to_group(const char *name, const char *group, int operation)
{
    CHECK_OK(papi_sde_add_counter_to_group(library(), name, group, operation));
}

/* Initialises PAPI, and makes a set: RUNNING_SET(SDE("a"), SDE("b")). */
#define STOPPED_SET(...) (init_papi(), SET_OF(__VA_ARGS__))
#define RUNNING_SET(...) started(STOPPED_SET(__VA_ARGS__))
static inline int started(int set)
{
    CHECK_OK(PAPI_start(set));
    return set;
}

/* Frees the list of a counting set, and returns the sum of its counts. */
static inline long long consume_list(long long value)
{
    long long total = 0;
    for (cset_list_object_t *node = (void *)value, *next; node; node = next) {
        next = node->next;
        total += node->count;
        free(node->ptr);
        free(node);
    }
    return total;
}

static __attribute__((unused)) atomic_long calls, calls_elsewhere;
static __attribute__((unused)) pthread_t owner;

static inline void count_call(int set, void *address, long long vector, void *context)
{
    (void)set, (void)address, (void)vector, (void)context;
    calls++;
    calls_elsewhere += !pthread_equal(pthread_self(), owner);
}

static inline int armed(int set, const char *event, int threshold, PAPI_overflow_handler_t handler)
{
    owner = pthread_self();
    CHECK_OK(PAPI_overflow(set, code_of(event), threshold, PAPI_OVERFLOW_HARDWARE, handler));
    return set;
}

#define WATCH(event, threshold, handler) started(armed(STOPPED_SET(event), event, threshold, handler))

/* The harness ends a test in which this never comes true. */
#define AWAIT(condition) \
    while (!(condition)) \
        usleep(200)

#endif
