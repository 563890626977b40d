/* libpapi-mpi.so: times the calls of any MPI for `papi stat`, without linking one or reading its header.
 *
 * It defines each function under its MPI_ and its PMPI_ name, and passes a call on under the same name, so another tool
 * still gets its calls. Every binding for Fortran calls one of the two. Only a thread's outermost call counts.
 *
 * The symbols have a hidden version. The loader binds a program's references to the first version even so, but dlsym
 * does not, so a program that asks whether it has an MPI gets the true answer. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "targets.h"

#include "bytes.h"
#include "hooks.h"
#include "weak.h"

enum { MOST_WORDS = 13, MPI_ERR_OTHER = 16 };

enum {
#define CALL(name, words, bytes) name##_number,
#define BOTH CALL
#include "functions.h"
#undef CALL
#undef BOTH
};

struct function {
    const char *name;
    int number;
    uint64_t (*bytes)(const struct call *);
    bool is_large;
    /* Its MPI_ and its PMPI_ name. */
    struct symbol symbols[2];
    /* Belongs to the hooks. */
    void *_Atomic counts;
};

static _Thread_local bool is_inside __attribute__((tls_model("initial-exec")));

static int forward(target next, const word *a) {
    return next(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12]);
}

static int pass(struct function *function, bool is_pmpi, word *arguments, void *caller) {
    const struct call call = {arguments, (uintptr_t)caller, function->is_large};
    target next = target_of(&function->symbols[is_pmpi], call.caller);
    if (!next) return MPI_ERR_OTHER;
    const struct mpi_hooks *hooks = is_inside || !papi_mpi_hooks ? NULL : papi_mpi_hooks();
    if (!hooks) return forward(next, arguments);

    /* Only a status tells how much has arrived. MPI_STATUS_IGNORE is 0 in Open MPI, and 1 in MPICH. */
    word own_status[8] = {0};
    word *status = function->number == Recv_number ? &arguments[6] : function->number == Mrecv_number ? &arguments[4] : NULL;
    if (status && (uintptr_t)*status <= 1) *status = (word)own_status;

    is_inside = true;
    int64_t began = hooks->enter();
    int result = forward(next, arguments);
    hooks->leave(began, function->name, &function->counts, result == 0 ? function->bytes(&call) : 0);
    is_inside = false;
    return result;
}

#define EACH_6(f) f(0), f(1), f(2), f(3), f(4), f(5)
#define EACH_7(f) EACH_6(f), f(6)
#define EACH_8(f) EACH_7(f), f(7)
#define EACH_9(f) EACH_8(f), f(8)
#define EACH_10(f) EACH_9(f), f(9)
#define EACH_12(f) EACH_10(f), f(10), f(11)
#define EACH_13(f) EACH_12(f), f(12)
#define PARAMETER(position) word a##position
#define VALUE(position) a##position

#define ENTRY(symbol, function, is_pmpi, words)                                                                        \
    int wrapper_of_##symbol(EACH_##words(PARAMETER)) {                                                                 \
        return pass(&function, is_pmpi, (word[MOST_WORDS]){EACH_##words(VALUE)}, __builtin_return_address(0));         \
    }                                                                                                                  \
    __asm__(".symver wrapper_of_" #symbol "," #symbol "@PAPI_MPI");

#define FORM(name, form, words, is_large)                                                                              \
    static struct function form##_function = {                                                                         \
        "MPI_" #name, name##_number, name##_bytes, is_large, {{"MPI_" #form, NULL}, {"PMPI_" #form, NULL}}, NULL};     \
    ENTRY(MPI_##form, form##_function, false, words)                                                                   \
    ENTRY(PMPI_##form, form##_function, true, words)

#define CALL(name, words, bytes)                                                                                       \
    static uint64_t name##_bytes(__attribute__((unused)) const struct call *call) {                                    \
        return bytes;                                                                                                  \
    }                                                                                                                  \
    FORM(name, name, words, false)
#define BOTH(name, words, bytes) CALL(name, words, bytes) FORM(name, name##_c, words, true)
#include "functions.h"
