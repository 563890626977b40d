/* Nested regions, tasks and a dynamic loop. Each function in_* is reached on one path only. */
#include <omp.h>
#include <string.h>

#include "work.h"

WORK(in_inner_region)
WORK(in_loop)
WORK(in_task)
WORK(in_child_task)
WORK(in_undeferred_task)
WORK(in_untied_task)
WORK(in_taskloop)
WORK(in_region_of_task)
WORK(in_serial_region)
WORK(in_serial_code)
WORK(in_first)
WORK(in_second)

FUNCTION void inner(void)
{
#pragma omp parallel num_threads(2)
    in_inner_region(15);
    STAY();
}

FUNCTION void nested(void)
{
#pragma omp parallel num_threads(2)
    inner();
    STAY();
}

FUNCTION void loop(void)
{
#pragma omp parallel for schedule(dynamic) num_threads(3)
    for (int i = 0; i < 60; i++)
        in_loop(1);
    STAY();
}

FUNCTION void spawn_child(void)
{
#pragma omp task
    in_child_task(2);
#pragma omp task if (0)
    in_undeferred_task(2);
#pragma omp taskwait
    STAY();
}

FUNCTION void region_in_task(void)
{
#pragma omp parallel num_threads(2)
    in_region_of_task(8);
    STAY();
}

/* It returns before its tasks run, so they are not above it on any stack. */
FUNCTION void spawn(void)
{
    for (int i = 0; i < 10; i++) {
#pragma omp task
        {
            in_task(2);
            spawn_child();
        }
#pragma omp task untied
        {
            in_untied_task(1);
#pragma omp taskyield
            in_untied_task(1);
        }
    }
#pragma omp task
    region_in_task();
#pragma omp taskloop grainsize(1) nogroup
    for (int i = 0; i < 100; i++)
        in_taskloop(0.2);
    STAY();
}

FUNCTION void tasks(void)
{
#pragma omp parallel num_threads(3)
#pragma omp single
    spawn();
    STAY();
}

FUNCTION void serial(int is_parallel)
{
#pragma omp parallel if (is_parallel)
    in_serial_region(15);
    in_serial_code(15);
    STAY();
}

FUNCTION void shared(void (*work)(double))
{
#pragma omp parallel num_threads(2)
    work(1);
    STAY();
}

/* These two start the same region with the same stack pointer. */
FUNCTION void first(void)
{
    shared(in_first);
    STAY();
}

FUNCTION void second(void)
{
    shared(in_second);
    STAY();
}

char block[1 << 22];

/* The region ends in a jump to the C library, whose frame then stands right on the runtime's. */
FUNCTION void clear(void)
{
    for (int i = 0; i < 50; i++) {
#pragma omp parallel num_threads(2)
        memset(block + omp_get_thread_num() * (sizeof block / 2), i, sizeof block / 2);
    }
}

int main(int argc, char **argv)
{
    (void)argv;
    omp_set_max_active_levels(2);
    for (int round = 0; round < 2; round++) {
        nested();
        loop();
        tasks();
        serial(argc > 1);
        clear();
        for (int turn = 0; turn < 4; turn++) {
            first();
            second();
        }
    }
    return 0;
}
