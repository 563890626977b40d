/* Has no MPI, and must not find one. It runs `main` of each library that it is given, each in a scope of its own. */
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <stddef.h>

int MPI_Finalize(void) __attribute__((weak));

int main(int count, char **words) {
    assert(!MPI_Finalize && !dlsym(RTLD_DEFAULT, "MPI_Init") && !dlsym(RTLD_DEFAULT, "PMPI_Send"));
    for (int i = 1; i < count; i++) {
        int (*run)(int, char **) = dlsym(dlopen(words[i], RTLD_NOW | RTLD_LOCAL), "main");
        assert(run(1, words) == 0);
    }
}
