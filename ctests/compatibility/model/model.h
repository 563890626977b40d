/* The model test: what the driver and the two players say to each other, and what the driver's parts share. */
#ifndef MODEL_H
#define MODEL_H

#include "check.h"

#include <stdint.h>

enum {
    SETS = 4,    /* The handles 0 to 3. Both libraries give out the lowest that is free. */
    THREADS = 2, /* The main thread, and one that also serves as the target of an attach. */
    ROOM = 16,   /* More than the events that a set can get. */
    MOST_LISTED = 3,
    /* Work comes in multiples of the threshold, so its overflows do not depend on what went before. */
    THRESHOLD = 40,
    NEVER = 2000000000, /* A threshold that nothing reaches. */
    PRESET_VALUE = 1000000, /* What an array holds before it is read into. */
    UNKNOWN = -1,
    NO_THREAD = 0x3ffffff0, /* Above the kernel's limit on ids. */
};

/* Events go by these numbers, because each library has its own codes. */
enum event {
    FAULTS, MINOR, CLOCK, MAJOR, SAME_AS_FAULTS, SUM_OF_FAULTS,
    SDE_COUNT, SDE_LEVEL, SDE_CREATED,
    UNAVAILABLE, UNKNOWN_NATIVE, UNKNOWN_PRESET, MALFORMED,
    EVENTS
};
extern const char *const event_names[EVENTS];

/* So do components. */
enum component { CPU, SDE, BELOW_ALL, BEYOND_ALL, COMPONENTS };

enum operation {
    BEGIN, /* A new process, which has not called the library. */
    DISCARD, /* Gets rid of a set on which the libraries no longer agree. */
    TOUCH, BUMP,
    INIT, SHUTDOWN, MULTIPLEX_INIT,
    THREAD_INIT, REGISTER, UNREGISTER, SET_SPECIFIC, GET_SPECIFIC, LOCK_AND_UNLOCK,
    QUERY, QUERY_NAMED, DEFAULT_DOMAIN, DEFAULT_GRANULARITY,
    CREATE,
    /* The rest take a set. */
    DESTROY, CLEANUP, ASSIGN,
    ADD, ADD_NAMED, ADD_MANY, REMOVE, REMOVE_NAMED, REMOVE_MANY, LIST,
    START, STOP, READ, READ_TS, ACCUM, RESET, WRITE,
    MULTIPLEX, DOMAIN, GRANULARITY, INHERIT, ATTACH, DETACH, CPU_ATTACH, GET_OPTION,
    OVERFLOW, PROFIL, OVERFLOW_INDEX,
    OPERATIONS
};

struct call {
    enum operation operation;
    int thread, set;
    enum event events[MOST_LISTED];
    int number; /* The count, threshold, component, option or tag. */
    int flags;
    bool null;  /* Whether the pointer argument is null. */
};

/* What a library says of one set. Where it gives an error, the member is that error. */
struct set_state {
    int state, count, component, multiplex, domain, granularity, inherit, attached;
    int events[ROOM];
};

struct state {
    int initialized, domain, granularity;
    struct set_state sets[SETS];
};

struct outcome {
    bool died;
    int status; /* Of a process that died, its wait status; after BEGIN, its id. */
    long long values[ROOM];
    /* The page faults so far that no TOUCH asked for. A count can be too high by these, and no more. */
    long long strays;
    struct state state;
};

enum side { PAPI, OURS, SIDES };

/* What the calls on a set have done that its state does not show. */
struct history {
    long long counts[EVENTS]; /* What a read must give, or UNKNOWN. */
    long long strays[SIDES];  /* Those before the counts were last zero. */
    unsigned threads;         /* A bit for each thread that has used the set. */
    int starter;
    /* A bit for each event that can overflow, that does so at THRESHOLD, and that is profiled. */
    unsigned watched, frequent, profiled;
    /* A bit for each operation that has succeeded: since the creation, and since the last start. */
    uint64_t ever, lately;
    bool options_came_late; /* After an event. */
    bool had_company;       /* Whether another set has held SDEs while this one did. */
    bool bound; /* By PAPI_assign_eventset_component. */
};

/* One call on both libraries. All but the outcomes is as it was before the call. */
struct step {
    struct call call;
    struct state before;
    struct history histories[SETS];
    long long strays[SIDES], level;
    bool was_shut_down, has_attached, has_armed_an_sde;
    struct outcome papi, ours;
};

#define BIT(number) (UINT64_C(1) << (number))

static inline bool takes_set(const struct call *call) { return call->operation > CREATE; }
static inline bool is_work(const struct call *call) { return call->operation == TOUCH || call->operation == BUMP; }
static inline bool is_sde(int event) { return event >= SDE_COUNT && event <= SDE_CREATED; }
static inline bool exists(const struct state *state, int set) { return set >= 0 && set < SETS && state->sets[set].state > 0; }

static inline bool holds(const struct set_state *set, int event)
{
    for (int i = 0; i < set->count; i++)
        if (set->events[i] == event)
            return true;
    return false;
}

/* player.c: answers calls on a socket until that is closed. */
_Noreturn void be_a_player(int socket);

/* generate.c */
struct generator {
    uint64_t random;
    unsigned events; /* A bit for each event that both libraries can be asked for. */
    unsigned left_out; /* The groups of calls that this sequence does without. */
};
struct generator generator_for(uint64_t seed, unsigned events);
struct call next_call(struct generator *generator, const struct state *state);

/* PAPI allows a second thread only after PAPI_thread_init, and gives it freed memory after a shutdown. */
int thread_for(const struct step *step);

/* history.c */
/* How much the step's work adds to an event of a set. */
long long growth(const struct step *step, int set, enum event event);
/* Takes the step's call into account, for the next one. */
void remember(struct step *step);

/* compare.c */
enum aspect { SAME, DIED, OUR_NUMBERS, STATUS, STATE, VALUES, PAPIS_NUMBERS };
/* The first thing that is amiss. Counts and overflows are compared with the work that was done. */
enum aspect difference_in(const struct step *step);
bool same_set(const struct step *step, int set);
void print_expectations(const struct step *step);
/* How many such numbers, other than zero, the step has; or how many that allow for no stray. */
int numbers_checked(const struct step *step, bool exactly);

/* mistakes.c: whether PAPI's manual gives `error` for something that is wrong with the step's call. */
bool error_applies(const struct step *step, int error);

/* known.c: the differences that docs/compatibility.md describes. */
struct rule {
    const char *name;
    unsigned aspects; /* A bit for each. */
    bool (*explains)(const struct step *step);
    enum { GO_ON, DISCARD_THE_SET, END_THE_SEQUENCE } then;
};
extern const struct rule rules[];
extern const int rule_count;

/* describe.c */
const char *name_of(enum operation operation);
void print_call(const struct call *call);
void print_outcomes(const struct step *step);

#endif
