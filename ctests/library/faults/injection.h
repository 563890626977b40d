/* What the driver, the tracer and the checks share. */
#ifndef INJECTION_H
#define INJECTION_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A fault is an error number or one of these. */
enum {
    /* The call transfers half of its bytes. */
    SHORT = 1000,
    /* EMFILE, from here to the end of the product's function. */
    NO_DESCRIPTORS,
};
enum { MAX_FAULTS = 6, SUBJECT_BYTES = 160 };

/* A system call, and the faults that the kernel could give it. The list ends with 0. */
struct call {
    const char *name;
    char subject[SUBJECT_BYTES];
    bool is_input;
    int faults[MAX_FAULTS];
};
struct call examine_call(pid_t thread, int number, const uint64_t arguments[]);

/* One way to disturb a run. Calls are counted for each thread and number, so that the order in which
 * threads run does not matter. */
struct point {
    int thread, number, occurrence, fault;
    /* If not 0, no call is changed, and a real limit of this size causes the fault. */
    int limit;
    const char *name;
    char subject[SUBJECT_BYTES];
};
struct points {
    struct point *list;
    int count, calls;
};
void add_point(struct points *found, struct point point);
void add_limits(struct points *found);

/* Memory that the tracer shares with the run. */
struct shared {
    /* The thread between `expose` and `shield`, and how many such stretches have begun, or FOR_GOOD. */
    volatile pid_t exposed;
    volatile int stretch;
    /* The fault, once it has come. */
    volatile int fault, fault_stretch;
    volatile bool fault_hit_input;
    int limit;
    bool takes_limits;
    /* The undisturbed run's results, one string after the other. */
    bool is_undisturbed;
    char results[8 << 20];
};
extern struct shared *shared;
enum { FOR_GOOD = -1 };

/* Traces a child that has stopped itself, until it ends, and gives its wait status, or HUNG. It either
 * injects `point`, or adds all possible ones to `found`. */
enum { HUNG = -1 };
int trace(pid_t child, const struct point *point, struct points *found);

#endif
