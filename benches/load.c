/* usage: load ROUNDS PROGRAM...
 * Prints the median and the least time of each program, from its spawn to its end. They alternate. */
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>

extern char **environ;

static double microseconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e6 + time.tv_nsec / 1e3;
}

static double run(char *program)
{
    pid_t child;
    int status;
    double began = microseconds();
    if (posix_spawn(&child, program, NULL, NULL, (char *[]){program, NULL}, environ) != 0 ||
        waitpid(child, &status, 0) != child || status != 0) {
        fprintf(stderr, "%s failed\n", program);
        exit(1);
    }
    return microseconds() - began;
}

static int ascending(const void *one, const void *other)
{
    double a = *(const double *)one, b = *(const double *)other;
    return (a > b) - (a < b);
}

int main(int argc, char **argv)
{
    int programs = argc - 2, rounds = programs > 0 ? atoi(argv[1]) : 0;
    if (rounds < 1)
        return 2;
    double(*times)[rounds] = calloc(programs, sizeof *times);
    if (!times)
        return 1;
    for (int round = 0; round < rounds; round++)
        for (int i = 0; i < programs; i++)
            times[i][round] = run(argv[2 + i]);
    for (int i = 0; i < programs; i++)
        qsort(times[i], rounds, sizeof(double), ascending);
    for (int i = 0; i < programs; i++)
        printf("| %s | %.0f | %.0f | %.0f |\n", strrchr(argv[2 + i], '/') + 1, times[i][rounds / 2], times[i][0],
               times[i][rounds / 2] - times[0][rounds / 2]);
}
