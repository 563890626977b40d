/* Markers that a program looks up in a library's handle, as ctypes and Julia do. Preloading does not reach those. */
#include "load.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>

#if defined __x86_64__
#define FIRST_GLIBC "GLIBC_2.2.5"
#elif defined __aarch64__
#define FIRST_GLIBC "GLIBC_2.17"
#endif

typedef void *lookup(void *handle, const char *name);

#ifdef FIRST_GLIBC
static lookup *libcs_dlsym(void) {
    static lookup *_Atomic found;
    if (!found) found = dlvsym(RTLD_NEXT, "dlsym", FIRST_GLIBC);
    return found;
}
#else
#define libcs_dlsym() dlsym
#endif

struct search {
    const char *part, *path;
    int skip;
};

static int match_path(struct dl_phdr_info *object, size_t size, void *data) {
    struct search *search = data;
    (void)size;
    const char *file = strrchr(object->dlpi_name, '/');
    if (!file || !strstr(file, search->part) || search->skip-- > 0) return 0;
    search->path = object->dlpi_name;
    return 1;
}

/* The handle stays open, so that the address stays valid. */
static void *definition_in(const char *path, const char *name) {
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    void *found = library ? libcs_dlsym()(library, name) : NULL;
    if (library && !found) dlclose(library);
    return found;
}

/* RTLD_NEXT misses a library that was loaded with RTLD_LOCAL, as what a Python module needs is. */
void *hidden_definition(const char *library, const char *name) {
    int kept_errno = errno;
    void *found = libcs_dlsym()(RTLD_NEXT, name);
    for (int skip = 0; !found; skip++) {
        struct search search = {library, NULL, skip};
        if (!dl_iterate_phdr(match_path, &search)) break;
        found = definition_in(search.path, name);
    }
    dlerror();
    errno = kept_errno;
    return found;
}

#ifdef FIRST_GLIBC
/* Ours passes calls on if `library` is given. It must then pass them to the function that was asked for. */
__attribute__((noinline)) static void *find_marker(void *handle, const char *name, const char *library) {
    Dl_info self;
    void *ours = dladdr(&loaded, &self) ? definition_in(self.dli_fname, name) : NULL;
    void *hidden = ours && library ? hidden_definition(library, name) : NULL;
    /* This comes last, so that dlerror tells of it alone. */
    void *theirs = libcs_dlsym()(handle, name);
    return theirs && ours && (!library || hidden == theirs) ? ours : theirs;
}

/* libc takes the meaning of RTLD_NEXT and RTLD_DEFAULT from the return address, so the last call must be a jump.
 * Compilers make it one at -Os, and the tests check that. */
void *dlsym(void *restrict handle, const char *restrict name) {
    if (handle != RTLD_DEFAULT && handle != RTLD_NEXT) {
        if (after("likwid_marker", name)) return find_marker(handle, name, NULL);
        if (after("perfmon_", name)) return find_marker(handle, name, "likwid");
        if (after("roctx", name)) return find_marker(handle, name, "roctx");
    }
    return libcs_dlsym()(handle, name);
}
#endif
