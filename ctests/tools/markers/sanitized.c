/* Threads that share only the library's state, or with an argument also a variable of their own. */
#include <papi.h>
#include <pthread.h>
#include <sde_lib.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 4 };

static int has_race;
int unguarded;

static void check(int code) {
    if (code < 0) abort();
}

static void *work(void *nothing) {
    void *steps, *series;
    papi_handle_t library = papi_sde_init("threads");
    check(papi_sde_create_counter(library, "steps", PAPI_SDE_DELTA, &steps));
    check(papi_sde_create_recorder(library, "series", sizeof(int), NULL, &series));
    for (int step = 0; step < 100; step++) {
        char name[16];
        snprintf(name, sizeof name, "step %d", step);
        check(PAPI_hl_region_begin("outer"));
        check(PAPI_hl_region_begin(name));
        check(papi_sde_inc_counter(steps, 1));
        check(papi_sde_record(series, sizeof step, &step));
        if (has_race) unguarded++;
        check(PAPI_hl_region_end(name));
        check(PAPI_hl_region_end("outer"));
    }
    int set = PAPI_NULL;
    long long values[2];
    check(PAPI_create_eventset(&set));
    check(PAPI_add_named_event(set, "page-faults"));
    check(PAPI_add_named_event(set, "sde:::threads::steps"));
    check(PAPI_start(set));
    check(PAPI_stop(set, values));
    check(PAPI_cleanup_eventset(set));
    check(PAPI_destroy_eventset(&set));
    return nothing;
}

int main(int count, char **arguments) {
    pthread_t threads[THREADS];
    has_race = count > 1 && arguments[1];
    for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}
