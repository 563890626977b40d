/* A plug-in with version 1 of the table, as it was first released. Every later library must load it,
 * so never change this file to suit one. The macros let tests build variants that must be refused. */
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#ifndef VERSION
#define VERSION 1
#endif
#ifndef NAME
#define NAME "frozen"
#endif
#ifndef FLAGS
#define FLAGS ATTACHES
#endif
#ifndef CLOSE
#define CLOSE close_counters
#endif

/* UTF-8, without a terminator. */
struct text { const char *bytes; size_t length; };
#define TEXT(literal) {literal, sizeof literal - 1}

/* An integer, or the bits of a double. */
struct value { int64_t bits; uint32_t is_float; };

/* Comes zeroed. Without `release` the message must last for ever. */
struct failure { struct text message; void (*release)(struct text); int os_error; };

enum { STARTS_LATE = 1, ATTACHES = 2, NODE_WIDE = 4, LOCKS = 8 };
struct about { struct text name, description, version; uint32_t flags; };

enum { COUNT, FLOAT_COUNT, LEVEL, FLOAT_LEVEL };
enum { WRITABLE = 1, UNLISTED = 2 };
struct event { struct text name, description, unit; uint32_t meaning, flags; uintptr_t key; };

/* Each function returns 0, or one of PAPI's error codes after filling in the failure. */
struct table {
    uint32_t version;
    int (*create)(void **component, struct about *, struct failure *);
    int (*start)(void *component, struct failure *);
    int (*events)(void *component, void (*take)(void *list, const struct event *), void *list, struct failure *);
    int (*open)(void *component, uint32_t attached, void **counters, struct failure *);
    int (*add)(void *counters, uintptr_t key, struct failure *);
    int (*start_counters)(void *counters, struct failure *);
    int (*read)(void *counters, struct value *, size_t count, struct failure *);
    int (*stop_counters)(void *counters, struct failure *);
    int (*write)(void *counters, size_t index, const struct value *, struct failure *);
    int (*close)(void *counters, bool inherited, struct failure *);
};

enum { READS, HALF, SETTING, ATTACHED, RUNNING, FORBIDDEN, EVENTS };
static const struct event EVENT[EVENTS] = {
    {TEXT("READS"), TEXT("Reads of the set"), TEXT("calls"), COUNT, 0, READS},
    {TEXT("HALF"), TEXT("A half"), TEXT(""), FLOAT_LEVEL, 0, HALF},
    {TEXT("SETTING"), TEXT("What was written"), TEXT(""), LEVEL, WRITABLE, SETTING},
    {TEXT("ATTACHED"), TEXT("The attached process"), TEXT(""), LEVEL, 0, ATTACHED},
    {TEXT("RUNNING"), TEXT("Sets that are running"), TEXT(""), LEVEL, 0, RUNNING},
    {TEXT("FORBIDDEN"), TEXT("Cannot be added"), TEXT(""), COUNT, UNLISTED, FORBIDDEN},
};

struct counters { int64_t of[EVENTS]; uintptr_t keys[EVENTS]; size_t count; };
static int running;

#pragma GCC diagnostic ignored "-Wunused-parameter"

static int create(void **component, struct about *about, struct failure *failure)
{
    *about = (struct about){TEXT(NAME), TEXT("A plug-in in C"), TEXT("1.2.3"), FLAGS};
    return 0;
}

static int start(void *component, struct failure *failure)
{
    return 0;
}

static int events(void *component, void (*take)(void *, const struct event *), void *list, struct failure *failure)
{
    for (int i = 0; i < EVENTS; i++)
        take(list, &EVENT[i]);
    return 0;
}

static int open_counters(void *component, uint32_t attached, void **out, struct failure *failure)
{
    struct counters *counters = *out = calloc(1, sizeof *counters);
    if (!counters)
        return -2;
    counters->of[HALF] = 0x3fe0000000000000;
    counters->of[ATTACHED] = attached;
    return 0;
}

static int add(void *object, uintptr_t key, struct failure *failure)
{
    struct counters *counters = object;
    if (key == FORBIDDEN || counters->count == EVENTS) {
        *failure = (struct failure){TEXT("not for you"), NULL, 13};
        return -15;
    }
    counters->keys[counters->count++] = key;
    return 0;
}

static int start_counters(void *counters, struct failure *failure)
{
    running++;
    return 0;
}

static int read_counters(void *object, struct value *values, size_t count, struct failure *failure)
{
    struct counters *counters = object;
    counters->of[READS]++;
    counters->of[RUNNING] = running;
    for (size_t i = 0; i < count; i++)
        values[i] = (struct value){counters->of[counters->keys[i]], counters->keys[i] == HALF};
    return 0;
}

static int stop_counters(void *counters, struct failure *failure)
{
    running--;
    return 0;
}

static int write_counter(void *object, size_t index, const struct value *value, struct failure *failure)
{
    struct counters *counters = object;
    counters->of[counters->keys[index]] = value->bits;
    return 0;
}

__attribute__((unused)) static int close_counters(void *counters, bool inherited, struct failure *failure)
{
    if (inherited)
        running = 0;
    free(counters);
    return 0;
}

const struct table rpapi_component_table = {
    VERSION, create, start, events, open_counters, add, start_counters, read_counters, stop_counters, write_counter, CLOSE,
};
