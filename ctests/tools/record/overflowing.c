/* Takes overflows of its own through libpapi, starts a thread, and fails unless they all come. */
#include <papi.h>
#include <pthread.h>
#include <stdio.h>

enum { THRESHOLD = 1000000 };

static volatile long calls;

static void count(int set, void *address, long long vector, void *context)
{
    (void)set, (void)address, (void)vector, (void)context;
    calls = calls + 1;
}

static void *nothing(void *unused)
{
    return unused;
}

__attribute__((noipa)) static void spin(void)
{
    for (long left = 1L << 36; left > 0 && calls < 200;)
        left--;
}

int main(void)
{
    int set = PAPI_NULL, event;
    long long nanoseconds;
    pthread_t thread;
    if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT || PAPI_create_eventset(&set) ||
        PAPI_event_name_to_code("perf::TASK-CLOCK", &event) || PAPI_add_event(set, event) ||
        PAPI_overflow(set, event, THRESHOLD, 0, count) || PAPI_start(set) ||
        pthread_create(&thread, NULL, nothing, NULL) || pthread_join(thread, NULL))
        return 2;
    spin();
    long before_the_stop = calls;
    if (PAPI_stop(set, &nanoseconds))
        return 2;
    printf("%ld calls, then %ld, in %lld ns\n", before_the_stop, calls, nanoseconds);
    return before_the_stop < 200 || calls != nanoseconds / THRESHOLD;
}
