/* Counts the events that its arguments name over a known piece of work, and prints "COUNT,NAME" for
 * each. Nothing else in the program calls write or touches the address, so perf must count the same. */
#include "counting.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#define WATCHED ((volatile int *)0x10000000)

enum { MOST_EVENTS = 8, ROUNDS = 200, STORES = 3 };

int main(int count, char *arguments[])
{
    long long counts[MOST_EVENTS];
    CHECK_RANGE(count, 2, 1 + MOST_EVENTS);
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
    CHECK(mmap((void *)WATCHED, 1, PROT_READ | PROT_WRITE, flags, -1, 0) == WATCHED);
    init_papi();
    int set = set_of((const char **)arguments + 1);
    CHECK_OK(PAPI_start(set));
    for (int round = 0; round < ROUNDS; round++) {
        CHECK_EQ(write(STDOUT_FILENO, "", 0), 0);
        for (int store = 0; store < STORES; store++)
            *WATCHED = store;
        usleep(1000);
    }
    CHECK_OK(PAPI_stop(set, counts));
    for (int i = 1; i < count; i++) {
        char line[PAPI_MAX_STR_LEN];
        struct iovec text = {line, snprintf(line, sizeof line, "%lld,%.100s\n", counts[i - 1], arguments[i])};
        CHECK(writev(STDOUT_FILENO, &text, 1) > 0);
    }
}
