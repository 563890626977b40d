/* libsde: software-defined events. A library exports its own counters here, and PAPI tools read
 * them as sde:::LIBRARY::name. Link with -lsde; the library does not need libpapi.
 *
 * Functions that return an int return SDE_OK or an error, and say why on stderr if PAPI_VERBOSE is
 * set. Any thread may call any function. A handle that is null, stale or of another kind gives
 * SDE_EINVAL. A signal handler may call papi_sde_inc_counter, papi_sde_reset_counter and
 * papi_sde_record.
 *
 * SPDX-License-Identifier: BSD-3-Clause */
#ifndef PAPI_SDE_LIB_H
#define PAPI_SDE_LIB_H

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define PAPI_SDE_VERSION_NUMBER(major, minor) (((major) << 16) | (minor))
#define PAPI_SDE_VERSION PAPI_SDE_VERSION_NUMBER(1, 0)

/* A mode is the bitwise OR of one of these two... */
#define PAPI_SDE_RO 0x00 /* tools only read it */
#define PAPI_SDE_RW 0x01 /* tools may set it with PAPI_write */
/* ...and one of these two. */
#define PAPI_SDE_DELTA 0x00   /* a count: a tool sees its increase since the tool's start or reset */
#define PAPI_SDE_INSTANT 0x10 /* a gauge: a tool sees the value itself */

/* Types. Tools get an int as a long long, and a float or a double as the bits of a double. */
#define PAPI_SDE_long_long 0x0
#define PAPI_SDE_int 0x1
#define PAPI_SDE_double 0x2
#define PAPI_SDE_float 0x3

/* How a group combines its members. */
#define PAPI_SDE_SUM 0x0
#define PAPI_SDE_MAX 0x1
#define PAPI_SDE_MIN 0x2

/* Return codes. SDE_X has the same value as PAPI_X. */
#define SDE_OK 0
#define SDE_EINVAL (-1)  /* a bad argument or handle */
#define SDE_ENOMEM (-2)  /* out of memory */
#define SDE_ECMP (-4)    /* an unknown mode */
#define SDE_ENOEVNT (-7) /* not the name of an event */
#define SDE_EMISC (-14)  /* a signal handler interrupted a call on the same object */

/* Other names for functions and for members of papi_sde_fptr_struct_t. */
#define papi_sde_register_fp_counter papi_sde_register_counter_cb
#define papi_sde_destroy_counter papi_sde_unregister_counter
#define papi_sde_destroy_counting_set papi_sde_unregister_counter
#define register_fp_counter register_counter_cb
#define destroy_counter unregister_counter
#define destroy_counting_set unregister_counter

/* For tools: reinterpret a long long variable as a floating-point number, or as a recorder's array.
 * Use GET_DOUBLE_SDE for PAPI_SDE_float counters too. */
#define GET_DOUBLE_SDE(value) (*(papi_sde_aliasing_double_t *)&(value))
#define GET_FLOAT_SDE(value) (*(papi_sde_aliasing_float_t *)&(value))
#define GET_SDE_RECORDER_ADDRESS(value, type) ((type *)(intptr_t)(value))
typedef double __attribute__((may_alias)) papi_sde_aliasing_double_t;
typedef float __attribute__((may_alias)) papi_sde_aliasing_float_t;

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef void *papi_handle_t;
/* Returns the counter's value; for a float or a double, its bits. */
typedef long long (*papi_sde_fptr_t)(void *parameter);
typedef int (*papi_sde_cmpr_fptr_t)(void *);

/* A tool reads a counting set as a list of these. It frees each `ptr` and each node. */
typedef struct cset_list_object_s cset_list_object_t;
struct cset_list_object_s {
    uint32_t count; /* stops at UINT32_MAX */
    uint32_t type_id;
    size_t type_size;
    void *ptr; /* the element as it was first inserted */
    cset_list_object_t *next;
};

/* Returns the handle of the library with this name, which is created on first use, or null on failure. */
papi_handle_t papi_sde_init(const char *library_name);
/* Unregisters all the library's events. Call it before the library is unloaded. */
int papi_sde_shutdown(papi_handle_t library);

/* Exports a variable, or a value computed on demand. The pointers must stay valid until the
 * counter is unregistered. If the name is registered already, the first registration stays. */
int papi_sde_register_counter(papi_handle_t library, const char *name, int mode, int type, void *variable);
int papi_sde_register_counter_cb(papi_handle_t library, const char *name, int mode, int type,
                                 papi_sde_fptr_t callback, void *parameter);
/* Removes an event of any kind. When it returns, no other thread is reading the event. */
int papi_sde_unregister_counter(papi_handle_t library, const char *name);
int papi_sde_describe_counter(papi_handle_t library, const char *name, const char *description);
/* Adds a counter or a group to a group, which is created on first use. */
int papi_sde_add_counter_to_group(papi_handle_t library, const char *name, const char *group, uint32_t operation);
/* The handle of a created counter, a recorder or a counting set, or null for an unknown name. */
void *papi_sde_get_counter_handle(papi_handle_t library, const char *name);

/* A long long that libsde keeps, and that many threads can increment without slowing each other. */
int papi_sde_create_counter(papi_handle_t library, const char *name, int mode, void **counter);
int papi_sde_inc_counter(void *counter, long long increment);
int papi_sde_reset_counter(void *counter);

/* A series of values of one size, with the event name:CNT. Given a comparison, as for qsort, it
 * also has name:MIN, :Q1, :MED, :Q3 and :MAX. A tool reads the series and each of these five as the
 * address of a copy, which it frees. */
int papi_sde_create_recorder(papi_handle_t library, const char *name, size_t size,
                             int (*compare)(const void *, const void *), void **recorder);
int papi_sde_record(void *recorder, size_t size, const void *value);
int papi_sde_reset_recorder(void *recorder);
int papi_sde_compare_long_long(const void *left, const void *right);
int papi_sde_compare_int(const void *left, const void *right);
int papi_sde_compare_double(const void *left, const void *right);
int papi_sde_compare_float(const void *left, const void *right);

/* Counts how often each element was inserted and not removed. Two elements are the same if their
 * type_id and their first key_size bytes are. */
int papi_sde_create_counting_set(papi_handle_t library, const char *name, void **set);
int papi_sde_counting_set_insert(void *set, size_t element_size, size_t key_size, const void *element,
                                 uint32_t type_id);
int papi_sde_counting_set_remove(void *set, size_t key_size, const void *element, uint32_t type_id);

/* Pointers to the functions above, named without the papi_sde_ prefix. */
typedef struct papi_sde_fptr_struct_s {
    papi_handle_t (*init)(const char *);
    int (*shutdown)(papi_handle_t);
    int (*register_counter)(papi_handle_t, const char *, int, int, void *);
    int (*register_counter_cb)(papi_handle_t, const char *, int, int, papi_sde_fptr_t, void *);
    int (*unregister_counter)(papi_handle_t, const char *);
    int (*describe_counter)(papi_handle_t, const char *, const char *);
    int (*add_counter_to_group)(papi_handle_t, const char *, const char *, uint32_t);
    int (*create_counter)(papi_handle_t, const char *, int, void **);
    int (*inc_counter)(void *, long long);
    int (*create_recorder)(papi_handle_t, const char *, size_t, int (*)(const void *, const void *), void **);
    int (*create_counting_set)(papi_handle_t, const char *, void **);
    int (*counting_set_insert)(void *, size_t, size_t, const void *, uint32_t);
    int (*counting_set_remove)(void *, size_t, const void *, uint32_t);
    int (*record)(void *, size_t, const void *);
    int (*reset_recorder)(void *);
    int (*reset_counter)(void *);
    void *(*get_counter_handle)(papi_handle_t, const char *);
} papi_sde_fptr_struct_t;

/* A library defines this to register its events through `functions`, so that
 * `papi_native_avail -sde LIBRARY` can list them without running it. */
papi_handle_t papi_sde_hook_list_events(papi_sde_fptr_struct_t *functions);

/* Fills a papi_sde_fptr_struct_t, so that the hook and the library's start-up can share their code. */
#define POPULATE_SDE_FPTR_STRUCT(functions) \
    do { \
        papi_sde_fptr_struct_t papi_sde_all_ = { \
            papi_sde_init, papi_sde_shutdown, papi_sde_register_counter, papi_sde_register_counter_cb, \
            papi_sde_unregister_counter, papi_sde_describe_counter, papi_sde_add_counter_to_group, \
            papi_sde_create_counter, papi_sde_inc_counter, papi_sde_create_recorder, \
            papi_sde_create_counting_set, papi_sde_counting_set_insert, papi_sde_counting_set_remove, \
            papi_sde_record, papi_sde_reset_recorder, papi_sde_reset_counter, papi_sde_get_counter_handle}; \
        (functions) = papi_sde_all_; \
    } while (0)

/* Set by papi_sde_init from PAPI_VERBOSE, and from PAPI_DEBUG=ALL or SUBSTRATE. */
extern int _sde_be_verbose;
extern int _sde_debug;

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

/* printf-style messages for a library's own use: SDEDBG prints if _sde_debug is set, and SDE_ERROR if
 * _sde_be_verbose is. */
#define SDEDBG(...) { if (_sde_debug) fprintf(stderr, __VA_ARGS__); }

static __inline__ void SDE_ERROR(const char *format, ...)
{
    va_list arguments;
    if (!_sde_be_verbose)
        return;
    fputs("PAPI SDE Error: ", stderr);
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
}

#endif
