/* usage: late LIBRARY
 *
 * Loads LIBRARY, runs its main, and unloads it. Before glibc 2.34, this program starts without libpthread. */
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **arguments)
{
    void *library = count == 2 ? dlopen(arguments[1], RTLD_NOW | RTLD_LOCAL) : NULL;
    int (*entry)(void) = library ? dlsym(library, "main") : NULL;
    if (!entry) {
        fprintf(stderr, "late: %s\n", dlerror());
        return 1;
    }
    return entry() || dlclose(library);
}
