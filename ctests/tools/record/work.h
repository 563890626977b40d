/* Work of a known length in CPU time, whatever the machine's speed and load. */
#include <time.h>

#define KEPT __attribute__((noipa))

static inline double seconds_of(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

static inline double cpu_seconds(void)
{
    return seconds_of(CLOCK_THREAD_CPUTIME_ID);
}

/* It stays in the caller's frame, and nearly all in user mode. The clock is read seldom, because that lets a busy
 * scheduler take the CPU away between its ticks. */
#define COMPUTE(seconds)                                                        \
    for (double end = cpu_seconds() + (seconds); cpu_seconds() < end;)          \
        for (volatile int left = (seconds) < 0.05 ? 50000 : 8000000; left > 0;) \
            left = left - 1
