/* Chooses the next call: mostly one that makes sense in the present state, so that sequences get deep. */
#include "model.h"

#include <limits.h>

/* Each sequence leaves out some groups of calls, which makes the others meet more often. */
enum group {
    ALWAYS = 0,
    OPTIONS = 1 << 0,
    SAMPLING = 1 << 1,
    THREADING = 1 << 2,
    SOFTWARE_DEFINED = 1 << 3,
    PRESETS = 1 << 4,
    LIFE_CYCLE = 1 << 5,
    ALL_GROUPS = (1 << 6) - 1,
};

enum phase { NO_SET, EMPTY, STOPPED, RUNNING, PHASES };

/* How likely each call is, by the phase of the set that was chosen. */
static const struct {
    enum group group;
    int weights[PHASES];
} choices[OPERATIONS] = {
    [TOUCH] = {ALWAYS, {0, 0, 6, 60}},
    [BUMP] = {SOFTWARE_DEFINED, {0, 0, 6, 30}},
    [INIT] = {LIFE_CYCLE, {2, 1, 1, 1}},
    [SHUTDOWN] = {LIFE_CYCLE, {2, 1, 2, 2}},
    [MULTIPLEX_INIT] = {OPTIONS, {2, 1, 1, 1}},
    [THREAD_INIT] = {THREADING, {4, 2, 2, 2}},
    [REGISTER] = {THREADING, {8, 4, 4, 4}},
    [UNREGISTER] = {THREADING, {6, 1, 1, 0}},
    [SET_SPECIFIC] = {THREADING, {4, 3, 3, 3}},
    [GET_SPECIFIC] = {THREADING, {4, 3, 3, 3}},
    [LOCK_AND_UNLOCK] = {THREADING, {2, 1, 1, 1}},
    [QUERY] = {ALWAYS, {2, 1, 1, 1}},
    [QUERY_NAMED] = {ALWAYS, {2, 1, 1, 1}},
    [DEFAULT_DOMAIN] = {OPTIONS, {8, 2, 2, 1}},
    [DEFAULT_GRANULARITY] = {OPTIONS, {3, 1, 1, 1}},
    [CREATE] = {ALWAYS, {200, 1, 1, 1}},
    [DESTROY] = {ALWAYS, {2, 12, 2, 1}},
    [CLEANUP] = {ALWAYS, {1, 3, 8, 1}},
    [ASSIGN] = {ALWAYS, {1, 6, 2, 1}},
    [ADD] = {ALWAYS, {1, 40, 16, 1}},
    [ADD_NAMED] = {ALWAYS, {1, 30, 10, 1}},
    [ADD_MANY] = {ALWAYS, {1, 20, 6, 1}},
    [REMOVE] = {ALWAYS, {1, 1, 6, 1}},
    [REMOVE_NAMED] = {ALWAYS, {1, 1, 4, 1}},
    [REMOVE_MANY] = {ALWAYS, {1, 1, 4, 1}},
    [LIST] = {ALWAYS, {1, 2, 2, 2}},
    [START] = {ALWAYS, {1, 2, 70, 2}},
    [STOP] = {ALWAYS, {1, 1, 2, 30}},
    [READ] = {ALWAYS, {1, 1, 6, 24}},
    [READ_TS] = {ALWAYS, {1, 1, 2, 6}},
    [ACCUM] = {ALWAYS, {1, 1, 4, 14}},
    [RESET] = {ALWAYS, {1, 1, 4, 10}},
    [WRITE] = {ALWAYS, {1, 1, 2, 3}},
    [MULTIPLEX] = {OPTIONS, {1, 8, 5, 1}},
    [DOMAIN] = {OPTIONS, {1, 8, 6, 1}},
    [GRANULARITY] = {OPTIONS, {1, 4, 3, 1}},
    [INHERIT] = {OPTIONS, {1, 6, 4, 1}},
    [ATTACH] = {OPTIONS, {1, 8, 5, 1}},
    [DETACH] = {OPTIONS, {1, 4, 4, 1}},
    [CPU_ATTACH] = {OPTIONS, {1, 2, 2, 1}},
    [GET_OPTION] = {OPTIONS, {1, 3, 3, 2}},
    [OVERFLOW] = {SAMPLING, {1, 2, 30, 2}},
    [PROFIL] = {SAMPLING, {1, 2, 16, 2}},
    [OVERFLOW_INDEX] = {SAMPLING, {1, 1, 2, 2}},
};

/* SplitMix64, which gives the same numbers with every C library. */
static int below(struct generator *generator, int limit)
{
    uint64_t bits = generator->random += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return (bits ^ bits >> 31) % limit;
}

#define ONE_IN(chances) (below(generator, chances) == 0)
#define ONE_OF(...) ((const int[]){__VA_ARGS__}[below(generator, LENGTH(((const int[]){__VA_ARGS__})))])

struct generator generator_for(uint64_t seed, unsigned events)
{
    struct generator generator = {.random = seed << 32, .events = events};
    generator.left_out = below(&generator, ALL_GROUPS + 1);
    if (generator.left_out & PRESETS)
        generator.events &= ~(1 << SAME_AS_FAULTS | 1 << SUM_OF_FAULTS);
    if (!(events & 1 << SDE_COUNT))
        generator.left_out |= SOFTWARE_DEFINED;
    if (generator.left_out & SOFTWARE_DEFINED)
        generator.events &= ~(1 << SDE_COUNT | 1 << SDE_LEVEL | 1 << SDE_CREATED);
    return generator;
}

static enum operation choose_operation(struct generator *generator, enum phase phase)
{
    int total = 0, chosen = 0;
    for (int operation = 0; operation < OPERATIONS; operation++) {
        int weight = choices[operation].group & generator->left_out ? 0 : choices[operation].weights[phase];
        if (weight && below(generator, total += weight) < weight)
            chosen = operation;
    }
    return chosen;
}

static enum event choose_event(struct generator *generator, const struct set_state *set, bool from_the_set)
{
    if (set && set->count > 0 && from_the_set && !ONE_IN(8))
        return set->events[below(generator, set->count)];
    for (;;) {
        enum event event = below(generator, EVENTS);
        bool foreign = set && set->component >= 0 && is_sde(event) != (set->component == SDE);
        if (generator->events & 1 << event && (ONE_IN(10) || !(foreign || event >= UNAVAILABLE)))
            return event;
    }
}

static int choose_number(struct generator *generator, const struct call *call)
{
    switch (call->operation) {
    case TOUCH:
    case BUMP: return THRESHOLD * ONE_OF(1, 2, 3);
    case INIT: return ONE_IN(10) ? PAPI_VERSION_NUMBER(5, 0, 0, 0) : 0;
    case SET_SPECIFIC:
    case GET_SPECIFIC:
    case LOCK_AND_UNLOCK: return ONE_OF(0, 0, 0, 1, 1, 1, 2, 3, 4, -1);
    case CREATE: return ONE_IN(30) ? 0 : PAPI_NULL;
    case ASSIGN: return ONE_IN(8) ? ONE_OF(BELOW_ALL, BEYOND_ALL) : generator->left_out & SOFTWARE_DEFINED ? CPU : ONE_OF(CPU, SDE);
    case ADD_MANY:
    case REMOVE_MANY: return ONE_OF(1, 2, 2, 2, MOST_LISTED, MOST_LISTED, 0, -1);
    case LIST:
    case OVERFLOW_INDEX: return ONE_OF(0, 1, 2, ROOM - 1, -1);
    case DOMAIN:
    case DEFAULT_DOMAIN:
        return ONE_OF(PAPI_DOM_USER, PAPI_DOM_USER, PAPI_DOM_KERNEL, PAPI_DOM_USER | PAPI_DOM_KERNEL, PAPI_DOM_ALL,
            PAPI_DOM_OTHER, PAPI_DOM_SUPERVISOR, 0, 1 << 8, -1);
    case GRANULARITY:
    case DEFAULT_GRANULARITY:
        return ONE_OF(PAPI_GRN_THR, PAPI_GRN_THR, PAPI_GRN_THR, PAPI_GRN_PROC, PAPI_GRN_PROCG, PAPI_GRN_SYS, PAPI_GRN_SYS_CPU, 0, 3, 1 << 8);
    case INHERIT: return ONE_OF(PAPI_INHERIT_ALL, PAPI_INHERIT_ALL, PAPI_INHERIT_NONE);
    case ATTACH: return ONE_OF(0, 1, 1, 1, NO_THREAD);
    case CPU_ATTACH: return ONE_OF(0, 0, 0, 1 << 20);
    case GET_OPTION: return ONE_OF(PAPI_DOMAIN, PAPI_GRANUL, PAPI_INHERIT, PAPI_ATTACH, PAPI_DETACH, PAPI_CPU_ATTACH, PAPI_MULTIPLEX, 1000);
    case OVERFLOW:
    case PROFIL: return ONE_OF(THRESHOLD, THRESHOLD, THRESHOLD, THRESHOLD, NEVER, NEVER, 0, 0, 0, -1);
    default: return 0;
    }
}

/* What is polled, or counts time, would overflow at times that differ from run to run. */
static void choose_sampling(struct generator *generator, struct call *call)
{
    int polled = call->operation == OVERFLOW ? PAPI_OVERFLOW_FORCE_SW : PAPI_PROFIL_FORCE_SW;
    enum event event = call->events[0];
    call->flags = ONE_IN(5) ? polled : 0;
    if (call->operation == PROFIL && ONE_IN(5))
        call->flags |= ONE_OF(PAPI_PROFIL_BUCKET_16, PAPI_PROFIL_WEIGHTED, PAPI_PROFIL_BUCKET_16 | PAPI_PROFIL_BUCKET_32);
    bool is_exact = event == FAULTS || event == MINOR || event == SAME_AS_FAULTS || event == SDE_CREATED;
    if (call->number == THRESHOLD && (call->flags & polled || !is_exact))
        call->number = NEVER;
}

int thread_for(const struct step *step)
{
    bool threaded = step->before.initialized & PAPI_THREAD_LEVEL_INITED && step->call.operation != SHUTDOWN && !step->was_shut_down;
    return threaded || step->call.operation == TOUCH ? step->call.thread : 0;
}

struct call next_call(struct generator *generator, const struct state *state)
{
    if (!state->initialized && !ONE_IN(8))
        return (struct call){.operation = INIT};
    bool threaded = state->initialized & PAPI_THREAD_LEVEL_INITED;
    if (state->initialized && !threaded && !(generator->left_out & THREADING) && ONE_IN(2))
        return (struct call){.operation = THREAD_INIT};

    struct call call = {.set = ONE_OF(0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 2), .null = ONE_IN(40)};
    const struct set_state *set = exists(state, call.set) ? &state->sets[call.set] : NULL;
    enum phase phase = !set ? NO_SET : set->state & PAPI_RUNNING ? RUNNING : set->count ? STOPPED : EMPTY;
    do
        call.operation = choose_operation(generator, state->initialized ? phase : (enum phase)below(generator, PHASES));
    while (call.operation == CREATE && exists(state, SETS - 1));
    if (set && set->component < 0 && ONE_IN(2))
        call.operation = ASSIGN;

    /* Set 1 is mostly the second thread's. */
    call.thread = call.operation == TOUCH ? ONE_IN(4) : (call.set == 1) != ONE_IN(50);
    if (ONE_IN(60))
        call.set = ONE_OF(PAPI_NULL, -7, 1000, INT_MAX);
    bool names_a_member = call.operation >= REMOVE && call.operation != ADD_MANY;
    for (int i = 0; i < MOST_LISTED; i++)
        call.events[i] = choose_event(generator, set, names_a_member);
    call.number = choose_number(generator, &call);
    if (call.operation == OVERFLOW || call.operation == PROFIL)
        choose_sampling(generator, &call);
    else if (call.operation == SET_SPECIFIC)
        call.flags = below(generator, 100);
    else if (call.operation == OVERFLOW_INDEX)
        call.flags = below(generator, 2);
    return call;
}
