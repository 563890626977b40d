/* usage: fine regions|tasks|fibonacci|leaves|locks N
 * Constructs with next to nothing in them. It fails if one of them was not run. */
#include <stdlib.h>
#include <string.h>

#include "work.h"

static long done;

static void count(void)
{
#pragma omp atomic
    done++;
}

/* Every task has a path of its own through tasks. */
FUNCTION void fibonacci(long tasks)
{
    if (tasks == 0)
        return;
    count();
    long smaller = (tasks - 1) * 382 / 1000;
#pragma omp task if (smaller > 0)
    fibonacci(smaller);
#pragma omp task
    fibonacci(tasks - 1 - smaller);
#pragma omp taskwait
}

/* Every task has a path of its own through calls. */
FUNCTION void leaves(long tasks)
{
    if (tasks == 1) {
#pragma omp task
        count();
    } else {
        leaves(tasks / 2);
        leaves(tasks - tasks / 2);
    }
    STAY();
}

FUNCTION void tasks(long number)
{
    for (long i = 0; i < number; i++) {
#pragma omp task
        count();
    }
}

FUNCTION void regions(long number)
{
    for (long i = 0; i < number; i++) {
#pragma omp parallel
#pragma omp master
        count();
    }
}

FUNCTION void locks(long number)
{
    for (long i = 0; i < number; i++) {
#pragma omp critical
        done++;
    }
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    long number = atol(argv[2]);
    if (strcmp(argv[1], "regions") == 0)
        regions(number);
#pragma omp parallel
#pragma omp single
    {
        if (strcmp(argv[1], "tasks") == 0)
            tasks(number);
        if (strcmp(argv[1], "fibonacci") == 0)
            fibonacci(number);
        if (strcmp(argv[1], "leaves") == 0)
            leaves(number);
        if (strcmp(argv[1], "locks") == 0)
            locks(number);
    }
    return done != number;
}
