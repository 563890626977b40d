/* The types of core of Intel's hybrid CPUs. */
#ifndef HYBRID_H
#define HYBRID_H

#include <stdbool.h>

enum core_type { P_CORE, E_CORE };

bool is_hybrid(void);
/* The first CPU of a type that the process was allowed when it first asked. Skips the test if there is none. */
int cpu_of_type(enum core_type);
/* Keeps this thread, and those that it starts, on that CPU. */
void move_to(enum core_type);
/* The number by which perf_event_open knows that type's PMU. */
int pmu_of_type(enum core_type);

#endif
