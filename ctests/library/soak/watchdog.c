/* Watches the soak from outside, so that it works whatever that process is stuck in, its exit included. */
#include "check.h"
#include "soak.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_S = 120, LOOKS_PER_SECOND = 10 };

static void describe_hang(pid_t child)
{
    printf("no job has ended for %d s\n", PATIENCE_S);
    for (struct place *place = board->places; place < board->places + PLACES; place++)
        if (place->job)
            printf("thread %d is in %s\n", place->thread, place->job);
    char command[512];
    snprintf(command, sizeof command,
        "for process in %d $(cat /proc/%d/task/*/children); do grep . /proc/$process/task/*/wchan; "
        "timeout 100 gdb -nx -batch -p $process -ex 'thread apply all backtrace'; done 2>&1", child, child);
    if (system(command) != 0)
        puts("gdb could not show the stacks");
}

int watch(pid_t child)
{
    int wait_status, idle_looks = 0;
    for (long jobs = 0; waitpid(child, &wait_status, WNOHANG) == 0; jobs = board->jobs) {
        usleep(1000000 / LOOKS_PER_SECOND);
        idle_looks = board->jobs == jobs ? idle_looks + 1 : 0;
        if (idle_looks == PATIENCE_S * LOOKS_PER_SECOND) {
            describe_hang(child);
            kill(child, SIGKILL);
        }
    }
    return wait_status;
}
