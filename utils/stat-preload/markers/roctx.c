/* ROCTX's ranges. The calls go on to its library, where a profiler may be listening. */
#include "load.h"

/* Declares `theirs`, the function that this one hides, or NULL. */
#define FIND_THEIRS(function)                                                                                          \
    static void *_Atomic found;                                                                                        \
    static atomic_bool has_looked;                                                                                     \
    if (!has_looked) {                                                                                                 \
        found = hidden_definition("roctx", #function);                                                                 \
        has_looked = true;                                                                                             \
    }                                                                                                                  \
    __typeof__(function) *theirs = found

int roctxRangePushA(const char *name) {
    FIND_THEIRS(roctxRangePushA);
    int their_level = theirs ? theirs(name) : 0;
    int level = is_ready() ? loaded->roctx_push(name) : -1;
    return theirs ? their_level : level;
}

int roctxRangePop(void) {
    int level = is_ready() ? loaded->roctx_pop() : -1;
    FIND_THEIRS(roctxRangePop);
    return theirs ? theirs() : level;
}

uint64_t roctxRangeStartA(const char *name) {
    FIND_THEIRS(roctxRangeStartA);
    uint64_t range = theirs ? theirs(name) : 0;
    return is_ready() ? loaded->roctx_start(name, range) : range;
}

void roctxRangeStop(uint64_t range) {
    if (is_ready()) range = loaded->roctx_stop(range);
    FIND_THEIRS(roctxRangeStop);
    if (theirs) theirs(range);
}

/* A program that finds the others by their names expects this one too. */
void roctxMarkA(const char *name) {
    FIND_THEIRS(roctxMarkA);
    if (theirs) theirs(name);
}
