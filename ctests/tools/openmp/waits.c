/* In each function at_*, one of two threads keeps the other waiting. */
#include <fcntl.h>
#include <omp.h>
#include <stdatomic.h>
#include <unistd.h>

#include "work.h"

enum { UNITS = 60 };

WORK(busy)

static atomic_int has_begun;

static int zeroes;

/* Takes its time in the kernel. */
static int read_zeroes(void)
{
    static char buffer[1 << 16];
    return read(zeroes, buffer, sizeof buffer) < 0;
}

/* The runtime calls this as it waits. On a busy machine the real one gives the CPU away, so that
 * waiting takes no CPU time; this one behaves as on an idle machine. */
int sched_yield(void)
{
    return read_zeroes();
}

static void keep_waiting(void)
{
    has_begun = 1;
    busy(UNITS);
    STAY();
}

static void until_begun(void)
{
    while (!atomic_exchange(&has_begun, 0)) {
    }
}

/* A worker that has finished its share has no frames of the program, just like an idle one. */
FUNCTION void at_end_for_primary(void)
{
#pragma omp parallel num_threads(2)
    busy(omp_get_thread_num() == 0 ? UNITS : 0);
    STAY();
}

FUNCTION void at_end_for_worker(void)
{
#pragma omp parallel num_threads(2)
    busy(omp_get_thread_num() == 1 ? UNITS : 0);
    STAY();
}

FUNCTION void at_barrier(void)
{
    busy(omp_get_thread_num() == 0 ? UNITS : 0);
#pragma omp barrier
    STAY();
}

FUNCTION void at_taskwait(void)
{
#pragma omp task
    keep_waiting();
    until_begun();
#pragma omp taskwait
    STAY();
}

FUNCTION void at_taskgroup(void)
{
#pragma omp taskgroup
    {
#pragma omp task
        keep_waiting();
        until_begun();
    }
    STAY();
}

FUNCTION void at_critical(int is_first)
{
    if (!is_first)
        until_begun();
#pragma omp critical
    if (is_first)
        keep_waiting();
    STAY();
}

FUNCTION void at_lock(omp_lock_t *lock, int is_first)
{
    if (!is_first)
        until_begun();
    omp_set_lock(lock);
    if (is_first)
        keep_waiting();
    omp_unset_lock(lock);
    STAY();
}

FUNCTION void at_ordered(void)
{
#pragma omp for ordered schedule(static, 1)
    for (int i = 0; i < 2; i++) {
#pragma omp ordered
        busy(i == 0 ? UNITS : 0);
    }
    STAY();
}

FUNCTION void alone(void)
{
    busy(UNITS);
    STAY();
}

int main(void)
{
    zeroes = open("/dev/zero", O_RDONLY);
    omp_lock_t lock;
    omp_init_lock(&lock);
    at_end_for_worker();
#pragma omp parallel num_threads(2)
    {
        at_barrier();
#pragma omp single
        at_taskwait();
#pragma omp single
        at_taskgroup();
        at_critical(omp_get_thread_num() == 0);
#pragma omp barrier
        at_lock(&lock, omp_get_thread_num() == 0);
        at_ordered();
    }
    at_end_for_primary();
    alone();
    return 0;
}
