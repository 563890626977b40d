/* What is wrong with a call, by PAPI's manual. A call can be wrong in several ways at once. */
#include "model.h"

static bool adds(const struct call *call) { return call->operation >= ADD && call->operation <= ADD_MANY; }
static bool samples(const struct call *call) { return call->operation == OVERFLOW || call->operation == PROFIL; }

static bool changes_a_set(const struct call *call)
{
    enum operation operation = call->operation;
    return (operation >= DESTROY && operation <= REMOVE_MANY) || operation == START ||
        (operation >= MULTIPLEX && operation <= CPU_ATTACH) || samples(call);
}

static bool has_bad_domain(const struct call *call)
{
    return (call->operation == DOMAIN || call->operation == DEFAULT_DOMAIN) &&
        (call->number <= 0 || call->number > PAPI_DOM_ALL || call->number == PAPI_DOM_OTHER);
}

static bool has_bad_argument(const struct call *call, const struct set_state *set, const struct history *history)
{
    bool bad_code = call->events[0] == UNKNOWN_PRESET || call->events[0] == MALFORMED;
    bool foreign = set->state > 0 && set->component >= 0 && is_sde(call->events[0]) != (set->component == SDE);
    int two_sizes = PAPI_PROFIL_BUCKET_16 | PAPI_PROFIL_BUCKET_32;
    unsigned armed = call->operation == PROFIL ? history->profiled : history->watched & ~history->profiled;
    switch (call->operation) {
    case ASSIGN: return set->state > 0 && set->component >= 0;
    case ADD: return bad_code || foreign;
    case ADD_NAMED: return call->null || foreign;
    case ADD_MANY: return call->null || call->number <= 0 || bad_code || foreign;
    case REMOVE: return !holds(set, call->events[0]);
    case REMOVE_NAMED: return call->null || !holds(set, call->events[0]);
    case REMOVE_MANY: return call->null || call->number <= 0 || !holds(set, call->events[0]);
    case LIST: return call->number < 0 || (call->null && call->number > 0);
    case START: return set->count == 0;
    case MULTIPLEX: return set->multiplex;
    case DOMAIN: return has_bad_domain(call);
    case GRANULARITY: return call->number != PAPI_GRN_THR && call->number != PAPI_GRN_SYS;
    case ATTACH: return call->number == NO_THREAD || set->state & PAPI_ATTACHED;
    case DETACH: return !(set->state > 0 && set->state & PAPI_ATTACHED);
    case CPU_ATTACH: return call->number != 0 || set->state & (PAPI_ATTACHED | PAPI_RUNNING);
    case OVERFLOW:
    case PROFIL:
        if (call->number == 0)
            return !(armed & 1 << call->events[0]);
        return call->null || call->number < 0 || (call->operation == PROFIL && (call->flags & two_sizes) == two_sizes);
    case OVERFLOW_INDEX: return call->null || call->number <= 0 || call->flags == 0 || set->count == 0;
    case DESTROY:
    case READ:
    case READ_TS:
    case ACCUM:
    case WRITE:
    case GET_OPTION: return call->null;
    default: return false;
    }
}

bool error_applies(const struct step *step, int error)
{
    const struct call *call = &step->call;
    if (!takes_set(call))
        return false;
    bool is_there = exists(&step->before, call->set);
    const struct set_state *set = is_there ? &step->before.sets[call->set] : &(struct set_state){0};
    const struct history *history = is_there ? &step->histories[call->set] : &(struct history){0};
    bool names_an_event = adds(call) || (call->operation >= REMOVE && call->operation <= REMOVE_MANY);
    switch (error) {
    case PAPI_ENOEVST: return !is_there;
    case PAPI_EISRUN: return set->state & PAPI_RUNNING && changes_a_set(call);
    case PAPI_ENOCMP: return call->operation == ASSIGN ? call->number >= BELOW_ALL : set->component < 0 && call->operation >= START;
    case PAPI_ENOEVNT: return names_an_event ? call->events[0] >= UNAVAILABLE : samples(call) && !holds(set, call->events[0]);
    case PAPI_ECMP: return adds(call) && is_sde(call->events[0]) && set->state & (PAPI_ATTACHED | PAPI_CPU_ATTACHED);
    case PAPI_EINVAL: return has_bad_argument(call, set, history);
    case PAPI_EINVAL_DOM: return has_bad_domain(call);
    default: return false;
    }
}
