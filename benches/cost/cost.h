/* A file of COST rows is a program that measures one cost at a time, on whichever libpapi it is given.
 * benches/compare runs each of them on every library, and prints the table. */
#ifndef COST_H
#define COST_H

#include "counting.h"
#include "machine.h"

#include <linux/perf_event.h>

/* Returns nanoseconds for one operation. */
typedef double cost_function(void);

/* One row of the table. `floor` does the same with the kernel alone, and may be NULL. */
#define COST(title, with_library, floor) \
    __attribute__((constructor)) static void register_##with_library(void) { register_cost(title, with_library, floor); }
void register_cost(const char *title, cost_function *with_library, cost_function *floor);

/* The time that a statement takes in the best of many batches. These are short, so that some run undisturbed. */
#define TIME(statement) \
    ({ \
        struct batches batches = {0}; \
        while (next_batch(&batches)) \
            for (long left = batches.size; left > 0; left--) { \
                statement; \
            } \
        batches.best; \
    })

struct batches {
    long size;
    long long began, first_began;
    double best;
};
bool next_batch(struct batches *batches);
long long now(void);

/* Unlike CHECK_OK, adds no call to what is being timed. */
#define OK(call) CHECK((call) == PAPI_OK)

/* For floors: opens an event for this thread in user mode. A group's leader, which has `leader` -1, starts disabled. */
int open_counter(struct perf_event_attr event, int leader);

#endif
