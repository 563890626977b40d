/* Loads libpapi-stat.so. */
#include "load.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* It lies beside this library. */
#define COUNTING_LIBRARY "libpapi-stat.so"

const struct entries *_Atomic loaded;
atomic_bool has_begun_to_load;
const struct library *_Atomic libpapi;

/* The way to the table of regions, as it was before the program could clear its environment. Another library's
 * constructor may have a marker before this one has run. */
static const char *_Atomic table;

__attribute__((constructor)) static void find_table(void) {
    if (!table) table = secure_getenv("PAPI_REGION_TABLE");
}

static bool stop_rate(void) {
    return libpapi && libpapi->stop_rate();
}

/* No lock is held: threads that race find the same, and the loader's lock may be held already. A failure may
 * pass, as a lack of descriptors does, so the next marker tries again. */
const struct entries *load(void) {
    static atomic_bool warned;
    int kept_errno = errno;
    has_begun_to_load = true;
    find_table();
    char path[PATH_MAX + sizeof COUNTING_LIBRARY];
    Dl_info self;
    bool found = dladdr(&loaded, &self) && realpath(self.dli_fname, path);
    if (found) strcpy(strrchr(path, '/') + 1, COUNTING_LIBRARY);
    void *library = found ? dlopen(path, RTLD_LAZY | RTLD_LOCAL) : NULL;
    const struct entries *(*start)(const char *, bool (*)(void)) = library ? dlsym(library, "papi_stat_start") : NULL;
    if (start)
        loaded = start(table, stop_rate);
    else if (!atomic_exchange(&warned, true))
        dprintf(STDERR_FILENO, "PAPI warning: this process's regions are not counted: cannot load %s: %s\n",
                COUNTING_LIBRARY, found ? dlerror() : strerror(errno));
    errno = kept_errno;
    return loaded;
}
