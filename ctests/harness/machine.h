/* What the kernel allows and what the process holds, found out without the library under test. */
#ifndef MACHINE_H
#define MACHINE_H

#include "check.h"

/* Each skips the test unless the kernel grants the thing to this process. */
void require_perf_events(void);
void require_kernel_counting(void);
void require_cpu_wide_counting(void);
void require_pmu(void);
void require_user_reads(void);

bool has_pmu(void);
/* Whether the PMU is the guest's, which counts exactly. */
bool pmu_is_exact(void);

/* Settings are named by their file in /proc/sys/kernel, or by a whole path. */
int kernel_setting(const char *name);
/* Runs `body` in a child with a setting changed. Skips, except on a machine that is thrown away. */
void with_kernel_setting(const char *name, int value, void (*body)(void));

/* Gives up root, if the process has it. */
void become_unprivileged(void);
/* Makes a system call fail with `error` from now on, as a container's seccomp filter would. */
void deny_system_call(int number, int error);
/* Lowers only the soft limit, which is all that valgrind allows. */
void limit_descriptors(int count);
/* Keep this thread, and those that it starts, on one CPU. The second returns which. */
void pin_to_cpu(int cpu);
int pin_to_current_cpu(void);
/* Pins to each of the CPUs that were allowed at the first call in turn, and so to each type of core. */
void move_to_next_cpu(void);

int open_counters(void);
int mapped_counters(void);
int posix_timers(void);
long long heap_in_use(void);

#endif
