/* What the parts of the soak share. */
#ifndef SOAK_H
#define SOAK_H

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

enum {
    PLACES = 200,
    LASTING = 20, /* The first places keep their threads through every shutdown. */
};

/* A place is held by one thread after another. */
struct place {
    pid_t thread;
    const char *_Atomic job; /* What it is doing, if anything. */
    int number, set;         /* The set runs for as long as the thread does. */
    long long pages;         /* Those touched under that set. */
    long long variable;
    void *counter;
    unsigned random;
};

/* Shared with the watchdog, which is another process. */
struct board {
    struct place places[PLACES];
    atomic_long jobs, threads, regions, samples, forks, late_forks;
};
extern struct board *board;

/* jobs.c */
void prepare_place(struct place *place);
void do_every_job(struct place *place);

/* resources.c: takes a sample, and prints it if asked to. One after the warm-up must be no greater than
 * the greatest in it, give or take an allowance. */
void check_resources(double seconds, bool warming_up, bool print);
void print_resources(void);

/* watchdog.c: returns the child's wait status. If no job ends for a long time, it says what each
 * thread is doing, and kills the child. */
int watch(pid_t child);

#endif
