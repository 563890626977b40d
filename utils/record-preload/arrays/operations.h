/* The functions of Global Arrays that are wrapped. Its C, C++ and Fortran interfaces all lead to them.
 * packaging/papi-ga.pc.in names the same ones. */
#pragma once
#include <stdint.h>

/* GA's Integer has 32 or 64 bits, as its build chose. Either kind travels in one register or stack
 * slot, so it is passed on as it came. Only the lower half of a narrow one means anything. */
typedef int64_t word;

#define PATCH word array, void *low, void *high
#define BUFFER void *buffer, void *leading
#define FIELD word offset, word size

/* Calls X(name, what the profile calls it, its kind, parameters, arguments, how to tell what it moved). */
#define OPERATIONS(X)                                                                                                  \
    PATCH_OPERATION(X, get, "get", (PATCH, BUFFER), (array, low, high, buffer, leading))                               \
    PATCH_OPERATION(X, put, "put", (PATCH, BUFFER), (array, low, high, buffer, leading))                               \
    PATCH_OPERATION(X, acc, "acc", (PATCH, BUFFER, void *alpha), (array, low, high, buffer, leading, alpha))           \
    PATCH_OPERATION(X, nbget, "nbget", (PATCH, BUFFER, void *request), (array, low, high, buffer, leading, request))   \
    PATCH_OPERATION(X, nbput, "nbput", (PATCH, BUFFER, void *request), (array, low, high, buffer, leading, request))   \
    PATCH_OPERATION(X, nbacc, "nbacc", (PATCH, BUFFER, void *alpha, void *request),                                    \
                    (array, low, high, buffer, leading, alpha, request))                                               \
    X(nbwait, "wait", WAIT, (void *request), (request), NOTHING)                                                       \
                                                                                                                       \
    STRIDED_OPERATION(X, strided_get, "get", (PATCH, void *steps, BUFFER), (array, low, high, steps, buffer, leading)) \
    STRIDED_OPERATION(X, strided_put, "put", (PATCH, void *steps, BUFFER), (array, low, high, steps, buffer, leading)) \
    STRIDED_OPERATION(X, strided_acc, "acc", (PATCH, void *steps, BUFFER, void *alpha),                                \
                      (array, low, high, steps, buffer, leading, alpha))                                               \
                                                                                                                       \
    FIELD_OPERATION(X, get_field, "get", (PATCH, FIELD, BUFFER), (array, low, high, offset, size, buffer, leading))    \
    FIELD_OPERATION(X, put_field, "put", (PATCH, FIELD, BUFFER), (array, low, high, offset, size, buffer, leading))    \
    FIELD_OPERATION(X, nbget_field, "nbget", (PATCH, FIELD, BUFFER, void *request),                                    \
                    (array, low, high, offset, size, buffer, leading, request))                                        \
    FIELD_OPERATION(X, nbput_field, "nbput", (PATCH, FIELD, BUFFER, void *request),                                    \
                    (array, low, high, offset, size, buffer, leading, request))                                        \
                                                                                                                       \
    LIST_OPERATION(X, gather, "gather", (word array, void *values, void *places, word from_c, word count),             \
                   (array, values, places, from_c, count))                                                             \
    LIST_OPERATION(X, scatter, "scatter", (word array, void *values, void *places, word from_c, word count),           \
                   (array, values, places, from_c, count))                                                             \
    LIST_OPERATION(X, scatter_acc, "scatter_acc",                                                                      \
                   (word array, void *values, void *places, word from_c, word count, void *alpha),                     \
                   (array, values, places, from_c, count, alpha))                                                      \
    LIST_OPERATION(X, gather2d, "gather", (word array, void *values, void *rows, void *columns, word count),           \
                   (array, values, rows, columns, count))                                                              \
    LIST_OPERATION(X, scatter2d, "scatter", (word array, void *values, void *rows, void *columns, word count),         \
                   (array, values, rows, columns, count))                                                              \
    LIST_OPERATION(X, scatter_acc2d, "scatter_acc",                                                                    \
                   (word array, void *values, void *rows, void *columns, word count, void *alpha),                     \
                   (array, values, rows, columns, count, alpha))                                                       \
                                                                                                                       \
    BROADCAST(X, brdcst, (word tag, void *buffer, word length, word root), (tag, buffer, length, root))                \
    BROADCAST(X, msg_brdcst, (word tag, void *buffer, word length, word root), (tag, buffer, length, root))            \
    BROADCAST(X, pgroup_brdcst, (word group, word tag, void *buffer, word length, word root),                          \
              (group, tag, buffer, length, root))                                                                      \
    REDUCTION(X, gop, (word type, void *values, word count, char *how), (type, values, count, how))                    \
    REDUCTION(X, pgroup_gop, (word group, word type, void *values, word count, char *how),                             \
              (group, type, values, count, how))                                                                       \
    SYNC(X, sync, (void), ())                                                                                          \
    SYNC(X, msg_sync, (void), ())                                                                                      \
    SYNC(X, pgroup_sync, (word group), (group))

/* The one that has a result. */
#define READ_INC(X)                                                                                                    \
    LIST_OF(1, X, read_inc, "read_inc", (word array, void *place, word increment), (array, place, increment))

#define PATCH_OPERATION(X, name, title, ...) X(name, title, ONE_SIDED, __VA_ARGS__, patch(array, low, high, NULL, NULL))
#define STRIDED_OPERATION(X, name, title, ...)                                                                         \
    X(name, title, ONE_SIDED, __VA_ARGS__, patch(array, low, high, steps, NULL))
#define FIELD_OPERATION(X, name, title, ...)                                                                           \
    X(name, title, ONE_SIDED, __VA_ARGS__, patch(array, low, high, NULL, &(word){size}))
#define LIST_OF(length, X, name, title, ...) X(name, title, ONE_SIDED, __VA_ARGS__, elements(array, length))
#define LIST_OPERATION(...) LIST_OF(count, __VA_ARGS__)
#define BROADCAST(X, name, ...) X(name, "broadcast", COLLECTIVE, __VA_ARGS__, message(C_CHAR, length))
#define REDUCTION(X, name, ...) X(name, "reduce", COLLECTIVE, __VA_ARGS__, message(type, count))
#define SYNC(X, name, ...) X(name, "sync", COLLECTIVE, __VA_ARGS__, NOTHING)
