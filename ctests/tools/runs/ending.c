/* usage: ending HOW
 * Ends three calls of a region with 100 page faults each, counts 42 in an SDE, and then goes as HOW says. It is a
 * program for MPI if WITH_MPI is defined. */
#include "../markers/work.h"

#include <papi.h>
#include <sde_lib.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

static void work(const char *name, int calls) {
    while (calls--) {
        assert(PAPI_hl_region_begin(name) == PAPI_OK);
        touch_pages(100);
        assert(PAPI_hl_region_end(name) == PAPI_OK);
    }
}

static void say_ready(void) {
    FILE *file = fopen("ready", "a");
    assert(file && fputs("ready\n", file) >= 0 && fclose(file) == 0);
}

int main(int count, char **arguments) {
    static long long steps;
    assert(count == 2);
    const char *how = arguments[1];
#ifdef WITH_MPI
    MPI_Init(&count, &arguments);
#endif
    papi_sde_register_counter(papi_sde_init("solver"), "steps", PAPI_SDE_RO | PAPI_SDE_DELTA, PAPI_SDE_long_long, &steps);
    work("work", 3);
    steps = 42;
#ifdef WITH_MPI
    MPI_Barrier(MPI_COMM_WORLD);
    if (strcmp(how, "MPI_Abort") == 0) MPI_Abort(MPI_COMM_WORLD, 3);
    MPI_Finalize();
#endif
    if (strcmp(how, "wait") == 0) {
        signal(SIGUSR1, SIG_IGN);
        signal(SIGUSR2, SIG_IGN);
        signal(SIGXCPU, SIG_IGN);
        say_ready();
        for (;;) pause();
    }
    if (strcmp(how, "workers") == 0) {
        for (int worker = 0; worker < 8; worker++) {
            if (fork() == 0) {
                work("worker", 1);
                worker % 2 ? _exit(0) : exit(0);
            }
        }
        while (wait(NULL) > 0) continue;
    }
    assert(PAPI_hl_region_begin("last") == PAPI_OK);
    if (strcmp(how, "_exit") == 0) _exit(0);
    if (strcmp(how, "exec") == 0) execl("/bin/true", "true", NULL);
    if (strcmp(how, "abort") == 0) abort();
    if (strcmp(how, "SIGTERM") == 0) raise(SIGTERM);
    if (strcmp(how, "SIGKILL") == 0) raise(SIGKILL);
    assert(PAPI_hl_region_end("last") == PAPI_OK);
    if (strcmp(how, "pthread_exit") == 0) pthread_exit(NULL);
}
