/* usage: phases CASE
 * Each case divides its time in a known way. */
#define _GNU_SOURCE
#include "work.h"

#include <assert.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef WITH_REGIONS
#include <papi.h>
#else
#define PAPI_hl_region_begin(name) ((void)0)
#define PAPI_hl_region_end(name) ((void)0)
#endif

KEPT static void first(double seconds) { COMPUTE(seconds); }
KEPT static void second(double seconds) { COMPUTE(seconds); }

KEPT static void reads(size_t size, double seconds)
{
    static char data[8 << 20];
    int file = open("/dev/urandom", O_RDONLY);
    for (double end = cpu_seconds() + seconds; cpu_seconds() < end;)
        assert(read(file, data, size) > 0);
}

KEPT static void long_calls(void) { reads(8 << 20, 0.6); __asm__(""); }
KEPT static void short_calls(void) { reads(1 << 16, 0.3); __asm__(""); }

static void *short_life(void *unused)
{
    first(0.0004);
    second(0.0004);
    return unused;
}

static void *worker(void *unused)
{
    pthread_setname_np(pthread_self(), "worker");
    second(0.6);
    return unused;
}

KEPT static void *never_runs(void *unused)
{
    pause();
    return unused;
}

/* Its frame is found through a register that a sleeping thread does not tell. */
KEPT static void naps(int length)
{
    volatile char variable[length];
    variable[0] = usleep(400000);
    assert(variable[0] == 0);
}

static void in_handler(int signal) { first(0.3); __asm__("" ::"r"(signal)); }

int main(int argc, char **argv)
{
    const char *name = argv[argc - 1];
    pthread_t thread;
    if (strcmp(name, "kernel") == 0) {
        long_calls(), short_calls(), first(0.3);
    } else if (strcmp(name, "short_threads") == 0) {
        for (int i = 0; i < 2000; i++)
            assert(pthread_create(&thread, NULL, short_life, NULL) == 0 && pthread_join(thread, NULL) == 0);
    } else if (strcmp(name, "threads") == 0) {
        assert(pthread_create(&thread, NULL, worker, NULL) == 0);
        first(0.2);
        pthread_join(thread, NULL);
    } else if (strcmp(name, "crowded") == 0) {
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET(sched_getcpu(), &one);
        assert(sched_setaffinity(0, sizeof one, &one) == 0 && pthread_create(&thread, NULL, worker, NULL) == 0);
        first(0.3);
    } else if (strcmp(name, "sleepy") == 0) {
        assert(pthread_create(&thread, NULL, never_runs, NULL) == 0);
        naps(argc), first(0.1);
    } else if (strcmp(name, "masked_handler") == 0) {
        struct sigaction action = {.sa_handler = in_handler};
        assert(sigfillset(&action.sa_mask) == 0 && sigaction(SIGUSR1, &action, NULL) == 0 && raise(SIGUSR1) == 0);
    } else if (strcmp(name, "in_turn") == 0) {
        /* The second begins 1.5 s after the start, however busy the machine is. */
        double start = seconds_of(CLOCK_MONOTONIC);
        PAPI_hl_region_begin("setup");
        while (seconds_of(CLOCK_MONOTONIC) < start + 0.3)
            first(0.001);
        PAPI_hl_region_end("setup");
        usleep(1200000);
        second(0.3);
    } else if (strcmp(name, "by_rank") == 0) {
        first(atoi(getenv("OMPI_COMM_WORLD_RANK")) ? 0.6 : 0.2);
    } else if (strcmp(name, "endless") == 0) {
        assert(pthread_create(&thread, NULL, worker, NULL) == 0 && close(creat("ready", 0600)) == 0);
        first(60);
    } else {
        return 2;
    }
    __asm__("");
}
