/* Counts each thread with its own set. Compile with -pthread. */
#include <papi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 4 };
static long long total;

static void check(int status, const char *call)
{
    if (status != PAPI_OK) {
        PAPI_perror(call);
        exit(EXIT_FAILURE);
    }
}

static void *run(void *unused)
{
    check(PAPI_register_thread(), "register");
    int set = PAPI_NULL;
    check(PAPI_create_eventset(&set), "create");
    check(PAPI_add_named_event(set, "perf::TASK-CLOCK"), "add");

    long long value;
    check(PAPI_start(set), "start");
    for (volatile int i = 0; i < 20000000; i++)
        continue;
    check(PAPI_stop(set, &value), "stop");

    check(PAPI_lock(PAPI_USR1_LOCK), "lock");
    total += value;
    check(PAPI_unlock(PAPI_USR1_LOCK), "unlock");

    check(PAPI_cleanup_eventset(set), "cleanup");
    check(PAPI_destroy_eventset(&set), "destroy");
    check(PAPI_unregister_thread(), "unregister");
    return unused;
}

int main(void)
{
    if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT)
        return EXIT_FAILURE;
    check(PAPI_thread_init(pthread_self), "thread_init");

    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], NULL, run, NULL) != 0)
            return EXIT_FAILURE;
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);

    printf("all threads: %lld ns\n", total);
    return EXIT_SUCCESS;
}
