/* Calls a handler after every millisecond of CPU time. */
#include <papi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

static volatile sig_atomic_t calls;

static void handler(int set, void *address, long long vector,
                    void *context)
{
    (void)address;
    (void)context;
    int position, count = 1;
    if (PAPI_get_overflow_event_index(set, vector, &position, &count)
            == PAPI_OK && position == 0)
        calls++;
}

static void check(int status, const char *call)
{
    if (status != PAPI_OK) {
        PAPI_perror(call);
        exit(EXIT_FAILURE);
    }
}

int main(void)
{
    if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT)
        return EXIT_FAILURE;

    int code;
    check(PAPI_event_name_to_code("perf::TASK-CLOCK", &code), "name");
    int set = PAPI_NULL;
    check(PAPI_create_eventset(&set), "create");
    check(PAPI_add_event(set, code), "add");
    check(PAPI_overflow(set, code, 1000000, 0, handler), "overflow");

    long long value;
    check(PAPI_start(set), "start");
    for (volatile int i = 0; i < 100000000; i++)
        continue;
    check(PAPI_stop(set, &value), "stop");

    printf("%d calls in %lld ms\n", (int)calls, value / 1000000);
    return EXIT_SUCCESS;
}
