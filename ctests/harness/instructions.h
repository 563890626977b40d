/* Checks on a hardware instruction counter, against a loop of known length. */
#ifndef INSTRUCTIONS_H
#define INSTRUCTIONS_H

#include "counting.h"
#include "machine.h"

#define INSTRUCTIONS "PAPI_TOT_INS"
#define CYCLES "PAPI_TOT_CYC"

/* Room for the calls around the loop. Real PMUs also count a little for each interrupt. */
enum { CALL_INSTRUCTIONS = 20000, MAX_EVENTS = 256 };
#define CHECK_LOOP(count, iterations) \
    CHECK_RANGE(count, 2 * (iterations), 2 * (iterations) + CALL_INSTRUCTIONS + (pmu_is_exact() ? 0 : (iterations) / 100))

/* Skips the test where there is no PMU. */
static inline void init_hardware(void)
{
    require_pmu();
    init_papi();
}

/* Runs the loop under a stopped set, and returns the count of its first event. */
static inline long long count_loop(int set, long iterations)
{
    long long counts[MAX_EVENTS];
    CHECK_OK(PAPI_start(set));
    run_loop(iterations);
    CHECK_OK(PAPI_stop(set, counts));
    return counts[0];
}

#endif
