#include "stand_in.h"

#include <stdlib.h>

static _Thread_local long seen;

long operations_seen(void) {
    return seen;
}

Integer pnga_verify_handle(Integer array) {
    return array == LARGE || array == SMALL;
}

/* The real one too ends the program if it is asked about a bad handle. */
void pnga_inquire(Integer array, Integer *type, Integer *dimensions, Integer *extents) {
    if (!pnga_verify_handle(array)) abort();
    *type = array == LARGE ? 1004 : 1003;
    *dimensions = 2;
    extents[0] = extents[1] = 100;
}

void pnga_inquire_name(Integer array, char **name) {
    if (!pnga_verify_handle(array)) abort();
    *name = array == LARGE ? "large" : "small";
}

Integer pnga_type_f2c(Integer type) {
    return type != 1010 ? type : sizeof(Integer) == sizeof(int) ? 1001 : 1002;
}

#pragma GCC diagnostic ignored "-Wunused-parameter"

void pnga_get(Integer array, Integer *low, Integer *high, void *buffer, Integer *leading) {
    seen++;
}

void pnga_put(Integer array, Integer *low, Integer *high, void *buffer, Integer *leading) {
    seen++;
}

void pnga_gop(Integer type, void *values, Integer count, char *how) {
    seen++;
}

void pnga_msg_sync(void) {
    seen++;
}

/* As in the real one, this call passes through a wrapper too. */
void pnga_sync(void) {
    pnga_msg_sync();
}

Integer pnga_read_inc(Integer array, Integer *place, Integer increment) {
    seen++;
    return -increment;
}
