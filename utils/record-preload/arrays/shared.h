/* How the preloaded wrappers reach GA: they bear its names, and look it up when it is first called.
 * Until then they do nothing, because every process under `papi record` has them. */
#pragma once
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "helpers.h"
#include "operations.h"

#define WRAPPER(name) pnga_##name
#define ORIGINAL(name) ((__typeof__(&pnga_##name))original(NUMBER_OF_pnga_##name))
#define HELPER(name) ((__typeof__(&name))atomic_load(&addresses[NUMBER_OF_##name]))

#define OPERATION_NUMBER(name, ...) NUMBER_OF_pnga_##name,
#define HELPER_NUMBER(name) NUMBER_OF_##name,
enum { HELPERS(HELPER_NUMBER) OPERATIONS(OPERATION_NUMBER) READ_INC(OPERATION_NUMBER) SYMBOLS };

#define OPERATION_NAME(name, ...) "pnga_" #name,
#define HELPER_NAME(name) #name,
static const char names[SYMBOLS][24] = {HELPERS(HELPER_NAME) OPERATIONS(OPERATION_NAME) READ_INC(OPERATION_NAME)};

static void *_Atomic addresses[SYMBOLS];

/* The loader must not be entered while its list is locked, so names are copied out of it one by one. */
struct cursor {
    size_t to_skip;
    char *name;
};

static int copy_name(struct dl_phdr_info *object, size_t size, void *data) {
    (void)size;
    struct cursor *cursor = data;
    if (cursor->to_skip-- > 0) return 0;
    cursor->name = strdup(object->dlpi_name);
    return 1;
}

/* Whether `library` defines the symbol itself, and is not this one. */
static bool defines(void *library, const char *path, const char *symbol) {
    Dl_info ours, holder;
    void *address = dlsym(library, symbol);
    return address && dladdr(address, &holder) && dladdr(names, &ours) && holder.dli_fbase != ours.dli_fbase &&
           strcmp(holder.dli_fname, path) == 0;
}

/* The first library that defines this function. A plug-in's calls come to us even if its GA is hidden
 * from RTLD_NEXT. The handle is never closed, so that GA's addresses stay valid. */
static void *library_with(const char *function) {
    /* The first object is the program. */
    for (size_t index = 1;; index++) {
        struct cursor cursor = {.to_skip = index};
        dl_iterate_phdr(copy_name, &cursor);
        if (!cursor.name) return NULL;
        void *library = dlopen(cursor.name, RTLD_LAZY | RTLD_NOLOAD);
        bool is_found = library && defines(library, cursor.name, function);
        free(cursor.name);
        if (is_found) return library;
        if (library) dlclose(library);
    }
}

static word do_nothing(void) {
    return 0;
}

/* No lock is held: threads that race find the same. */
__attribute__((cold)) static void *look_up(int number) {
    int kept_errno = errno;
    void *library = library_with(names[number]);
    /* The helpers come first, and so are there for any thread that finds an operation. */
    for (int each = 0; library && each < SYMBOLS; each++) {
        /* Another tool may stand between us and GA. */
        void *next = dlsym(RTLD_NEXT, names[each]);
        if (!addresses[each]) addresses[each] = next ? next : dlsym(library, names[each]);
    }
    dlerror();
    static atomic_flag has_warned = ATOMIC_FLAG_INIT;
    if (!addresses[number] && !atomic_flag_test_and_set(&has_warned))
        dprintf(STDERR_FILENO, "PAPI warning: %s was called, but Global Arrays is not loaded; the call is ignored\n",
                names[number]);
    errno = kept_errno;
    return addresses[number] ? addresses[number] : (void *)do_nothing;
}

static inline void *original(int number) {
    void *address = addresses[number];
    return address ? address : look_up(number);
}
