/* usage: client THREADS ROUNDS
 *
 * Uses the stand-in. It is built as a program, and as a plug-in whose `main` host.c calls. */
#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "stand_in.h"

static Integer low[] = {1, 11}, high[] = {5, 12};
static long rounds;

/* A round is 80 bytes of one array and 40 of the other. */
__attribute__((noinline)) static void *exchange(void *result) {
    errno = EDOM;
    for (long round = 0; round < rounds; round++) {
        pnga_get(LARGE, low, high, NULL, NULL);
        pnga_put(SMALL, low, high, NULL, NULL);
    }
    assert(errno == EDOM && operations_seen() == 2 * rounds);
    return result;
}

__attribute__((noinline)) static void finish(void) {
    pnga_gop(1004, NULL, 3, "+");
    pnga_sync();
    assert(pnga_read_inc(SMALL, low, 5) == -5);
    pnga_get(12345, low, high, NULL, NULL);
    assert(operations_seen() == 4);
}

int main(int count, char **arguments) {
    assert(count == 3);
    rounds = atol(arguments[2]);
    int thread_count = atoi(arguments[1]);
    pthread_t threads[thread_count];
    for (int i = 0; i < thread_count; i++) assert(pthread_create(&threads[i], NULL, exchange, NULL) == 0);
    for (int i = 0; i < thread_count; i++) pthread_join(threads[i], NULL);
    finish();
    return 0;
}
