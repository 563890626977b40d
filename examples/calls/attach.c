/* Measures the CPU time of a child process. */
#include <papi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void check(int status, const char *call)
{
    if (status != PAPI_OK) {
        PAPI_perror(call);
        exit(EXIT_FAILURE);
    }
}

int main(void)
{
    int go[2];
    if (pipe(go) != 0)
        return EXIT_FAILURE;
    pid_t child = fork();
    if (child < 0)
        return EXIT_FAILURE;
    if (child == 0) {
        /* Wait until the parent closes the pipe. */
        char byte;
        close(go[1]);
        if (read(go[0], &byte, 1) == 0)
            for (volatile int i = 0; i < 20000000; i++)
                continue;
        _exit(0);
    }

    if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT)
        return EXIT_FAILURE;
    int set = PAPI_NULL;
    check(PAPI_create_eventset(&set), "create");
    check(PAPI_add_named_event(set, "perf::TASK-CLOCK"), "add");
    check(PAPI_attach(set, child), "attach");

    long long value;
    check(PAPI_start(set), "start");
    close(go[1]);
    waitpid(child, NULL, 0);
    check(PAPI_stop(set, &value), "stop");

    printf("child: %lld ns\n", value);
    return EXIT_SUCCESS;
}
