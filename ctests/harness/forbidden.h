/* Replaces the allocator, and the other functions that a counting or signal path must not call, with
 * ones that count their calls. It is all definitions, so that only a program that includes it gets them. */
#ifndef FORBIDDEN_H
#define FORBIDDEN_H

#include "check.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>

/* This thread's calls, those of its signal handlers included, since it last called `forget_calls`. */
static __thread volatile struct {
    long heap;
    long locks;
    /* Thread-local storage of a library that was loaded late is allocated at its first use. */
    long thread_locals;
    /* Rust's mutexes are not the C library's. The engine takes them inside the fork gate, which calls this.
       Those that a component takes while counting go unseen. */
    long cancel_states;
} made;

static inline void forget_calls(void)
{
    made.heap = made.locks = made.thread_locals = made.cancel_states = 0;
}

/* dlsym allocates, so the allocator is reached by its second names. */
#define COUNT_HEAP(type, name, parameters, arguments) \
    type __libc_##name parameters; \
    type name parameters \
    { \
        made.heap++; \
        return __libc_##name arguments; \
    }

COUNT_HEAP(void *, malloc, (size_t size), (size))
COUNT_HEAP(void *, calloc, (size_t count, size_t size), (count, size))
COUNT_HEAP(void *, realloc, (void *block, size_t size), (block, size))
COUNT_HEAP(void *, memalign, (size_t alignment, size_t size), (alignment, size))
COUNT_HEAP(void, free, (void *block), (block))

void *aligned_alloc(size_t alignment, size_t size)
{
    return memalign(alignment, size);
}

int posix_memalign(void **block, size_t alignment, size_t size)
{
    *block = memalign(alignment, size);
    return *block ? 0 : ENOMEM;
}

#define COUNT(kind, type, name, parameters, arguments) \
    type name parameters \
    { \
        static type(*_Atomic next) parameters; \
        if (!next) \
            next = dlsym(RTLD_NEXT, #name); \
        made.kind++; \
        return next arguments; \
    }

COUNT(locks, int, pthread_mutex_lock, (pthread_mutex_t * mutex), (mutex))
COUNT(locks, int, pthread_rwlock_rdlock, (pthread_rwlock_t * lock), (lock))
COUNT(locks, int, pthread_rwlock_wrlock, (pthread_rwlock_t * lock), (lock))
COUNT(locks, int, dladdr, (const void *address, Dl_info *info), (address, info))
COUNT(locks, int, dl_iterate_phdr, (int (*visit)(struct dl_phdr_info *, size_t, void *), void *data), (visit, data))
COUNT(thread_locals, void *, __tls_get_addr, (void *index), (index))
COUNT(cancel_states, int, pthread_setcancelstate, (int state, int *earlier), (state, earlier))

/* A program's overflow handler runs with cancellation deferred, so a signal path may do that. */
#define CHECK_NO_FORBIDDEN_CALLS_IN_SIGNALS() (CHECK_EQ(made.heap, 0), CHECK_EQ(made.locks, 0), CHECK_EQ(made.thread_locals, 0))
#define CHECK_NO_FORBIDDEN_CALLS() (CHECK_NO_FORBIDDEN_CALLS_IN_SIGNALS(), CHECK_EQ(made.cancel_states, 0))

/* Makes each call that counts, on a stopped set of up to 8 events. Only the first start is let off. */
static inline void check_counting_calls(int set)
{
    long long values[8] = {0};
    CHECK_OK(PAPI_start(set));
    forget_calls();
    for (int round = 0; round < 3; round++) {
        CHECK_OK(PAPI_read(set, values));
        CHECK_OK(PAPI_read_ts(set, values, &(long long){0}));
        CHECK_OK(PAPI_accum(set, values));
        CHECK_OK(PAPI_reset(set));
        CHECK_OK(PAPI_state(set, &(int){0}));
        CHECK_OK(PAPI_stop(set, round ? values : NULL));
        CHECK_OK(PAPI_read(set, values));
        CHECK_OK(PAPI_start(set));
    }
    CHECK_OK(PAPI_stop(set, values));
    CHECK_NO_FORBIDDEN_CALLS();
}

#endif
