/* `program` lists its rows' titles. `program TITLE library|floor` prints one cost, or nothing if there is no such floor. */
#include "cost.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { MAX_ROWS = 64, BATCH_NS = MILLISECOND / 2, TOTAL_NS = 50 * MILLISECOND };

static struct row {
    const char *title;
    cost_function *with_library, *floor;
} rows[MAX_ROWS];
static int row_count;

void register_cost(const char *title, cost_function *with_library, cost_function *floor)
{
    CHECK(row_count < MAX_ROWS);
    rows[row_count++] = (struct row){title, with_library, floor};
}

long long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000 * MILLISECOND + time.tv_nsec;
}

bool next_batch(struct batches *batches)
{
    long long ended = now(), elapsed = ended - batches->began;
    if (batches->size == 0) {
        *batches = (struct batches){.size = 1, .first_began = ended, .best = __builtin_inf()};
    } else {
        double each = (double)elapsed / batches->size;
        batches->best = each < batches->best ? each : batches->best;
        batches->size *= elapsed < BATCH_NS ? 2 : 1;
    }
    batches->began = now();
    return ended - batches->first_began < TOTAL_NS;
}

int open_counter(struct perf_event_attr event, int leader)
{
    event.size = sizeof event;
    event.exclude_kernel = event.exclude_hv = 1;
    event.disabled = leader < 0;
    int descriptor = syscall(SYS_perf_event_open, &event, 0, -1, leader, 0);
    CHECK(descriptor >= 0);
    return descriptor;
}

int main(int argc, char **argv)
{
    check_loaded_library();
    require_perf_events();
    for (const struct row *row = rows; row < rows + row_count; row++) {
        if (argc != 3) {
            puts(row->title);
        } else if (strcmp(argv[1], row->title) == 0) {
            cost_function *measure = strcmp(argv[2], "floor") == 0 ? row->floor : row->with_library;
            if (measure)
                printf("%.1f\n", measure());
        }
    }
}
