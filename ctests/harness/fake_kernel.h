/* A model of the kernel's perf_event interface, for what no guest has: the uncore, Arm's big.LITTLE, and
 * hardware events on a host where system calls are made to fail.
 *
 * A seccomp filter hands the calling thread's perf_event_open, and its calls on the descriptors that
 * come of it, to the model, so the library under test is the one that is installed. On x86-64 the
 * model also answers rdpmc. It follows perf_event_open(2), and has one thread, whose time passes
 * only in `run_on`. */
#ifndef FAKE_KERNEL_H
#define FAKE_KERNEL_H

#include "mounts.h"

#include <linux/perf_event.h>

enum { FAKE_CPUS = 8, FAKE_CPUS_PER_PACKAGE = 4 };

struct fake_pmu {
    const char *name;
    unsigned type;
    /* The CPUs of a unit of the cores, or the mask of an uncore unit: one bit for each. */
    unsigned cpus, cpumask;
    int counters;
    /* An event counts this much in a nanosecond, times its weight: 2 for cycles, N for the raw code
     * 0xeN, and else 1. An uncore's is also multiplied by the number of its package, from 1. */
    int speed;
    /* As Arm's units did before Linux 6.6. */
    bool refuses_generic_events;
};

struct fake_kernel {
    int open_events;
    struct perf_event_attr last_opened;
};
extern volatile struct fake_kernel fake;

/* Replaces sysfs's units by these, which end with one without a name, and the kernel by the model.
 * The thread starts on CPU 0. It skips the test where that cannot be done. */
void use_fake_kernel(struct fake_pmu pmus[]);
/* Moves the thread, and runs it there. Events that do not fit take turns each millisecond. */
void run_on(int cpu, long long nanoseconds);

/* Between the model and what connects it to the process. A call returns its result, or -errno. */
enum { FIRST_FAKE_DESCRIPTOR = 900, FAKE_DESCRIPTORS = 100 };
void model_start(struct fake_pmu pmus[]);
long model_call(int number, const unsigned long long arguments[]);
unsigned long long model_rdpmc(unsigned counter);

#endif
