/* usage: shapes SHAPE
 * Marks regions in ways that invite wrong numbers. Some shapes print the seconds that their regions really took. */
#include "../markers/work.h"

#include <papi.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

static double seconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

static void begin(const char *name) { assert(PAPI_hl_region_begin(name) == PAPI_OK); }
static void end(const char *name) { assert(PAPI_hl_region_end(name) == PAPI_OK); }

static void touch_in(const char *name, int pages) {
    begin(name);
    touch_pages(pages);
    end(name);
}

static pthread_barrier_t barrier;

static void *nap(void *meets) {
    begin("nap");
    if (meets) pthread_barrier_wait(&barrier);
    usleep(50000);
    end("nap");
    return NULL;
}

static void *crowd(void *unused) {
    touch_in("crowd", 100);
    pthread_barrier_wait(&barrier);
    return unused;
}

static void *spin(void *unused) {
    touch_pages(100);
    while (seconds(CLOCK_THREAD_CPUTIME_ID) < 0.1) continue;
    return unused;
}

static void run_threads(int count, void *(*body)(void *)) {
    pthread_t threads[count];
    pthread_barrier_init(&barrier, NULL, count);
    for (int i = 0; i < count; i++) assert(pthread_create(&threads[i], NULL, body, &barrier) == 0);
    for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
}

int main(int count, char **arguments) {
    assert(count == 2);
    const char *shape = arguments[1];
    touch_in("first", 1);
    double began = seconds(CLOCK_MONOTONIC_RAW);
    if (strcmp(shape, "in_turn") == 0)
        for (int i = 0; i < 5; i++) run_in_thread(nap, NULL);
    if (strcmp(shape, "at_once") == 0) run_threads(5, nap);
    if (strcmp(shape, "crowd") == 0) run_threads(192, crowd);
    if (strcmp(shape, "parallel_loop") == 0) {
        begin("loop");
        run_threads(3, spin);
        end("loop");
    }
    if (strcmp(shape, "nested") == 0) {
        begin("outer");
        for (int i = 0; i < 20000; i++) begin("inner"), end("inner");
        end("outer");
    }
    if (strcmp(shape, "ratio") == 0) {
        touch_in("busy", 2000);
        for (int i = 0; i < 2; i++) begin("idle"), usleep(1000), end("idle");
    }
    if (strcmp(shape, "skipped_ends") == 0 || strcmp(shape, "misspelt_ends") == 0) {
        begin("main");
        for (int i = 0; i < 100000; i++) {
            begin("step");
            if (*shape == 'm') assert(PAPI_hl_region_end("stpe") != PAPI_OK);
        }
        touch_in("later", 100);
        end("main");
    }
    printf("%f\n", seconds(CLOCK_MONOTONIC_RAW) - began);
}
