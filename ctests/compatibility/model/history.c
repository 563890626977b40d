/* The model: what each set must have counted, given the calls so far. */
#include "model.h"

#include <string.h>

long long growth(const struct step *step, int set, enum event event)
{
    const struct call *call = &step->call;
    const struct set_state *state = &step->before.sets[set];
    if (!exists(&step->before, set) || !(state->state & PAPI_RUNNING) || !holds(state, event))
        return 0;
    if (call->operation == BUMP)
        return is_sde(event) ? call->number : 0;
    int counted = state->attached ? state->attached - 1 : step->histories[set].starter;
    if (call->operation != TOUCH || call->thread != counted || !(state->domain & PAPI_DOM_USER))
        return 0;
    return event == SUM_OF_FAULTS ? 2 * call->number : event == FAULTS || event == MINOR || event == SAME_AS_FAULTS ? call->number : 0;
}

static void set_counts(struct history *history, long long value)
{
    for (int event = 0; event < EVENTS; event++)
        if (event != SDE_LEVEL)
            history->counts[event] = value;
}

static void remember_sampling(struct history *history, const struct call *call)
{
    unsigned event = 1 << call->events[0];
    history->watched &= ~event, history->frequent &= ~event, history->profiled &= ~event;
    history->watched |= call->number > 0 ? event : 0;
    history->frequent |= call->number == THRESHOLD ? event : 0;
    history->profiled |= call->number > 0 && call->operation == PROFIL ? event : 0;
}

static void remember_success(struct step *step, struct history *history)
{
    const struct call *call = &step->call;
    const struct set_state *set = &step->before.sets[call->set];
    switch (call->operation) {
    case START:
        history->starter = call->thread, history->lately = 0;
        /* fall through */
    case RESET:
    case ACCUM:
        set_counts(history, 0);
        memcpy(history->strays, step->strays, sizeof step->strays);
        break;
    case WRITE:
        set_counts(history, PRESET_VALUE);
        if (set->state & PAPI_RUNNING && holds(set, SDE_LEVEL))
            step->level = PRESET_VALUE;
        break;
    case ASSIGN:
    case CLEANUP: history->bound = call->operation == ASSIGN; break;
    case OVERFLOW:
    case PROFIL: remember_sampling(history, call); break;
    default: break;
    }
    history->options_came_late |= call->operation >= MULTIPLEX && call->operation <= CPU_ATTACH && set->count > 0;
    history->threads |= 1 << call->thread;
    history->ever |= BIT(call->operation);
    history->lately |= BIT(call->operation);
}

static void remember_set(struct step *step, int set)
{
    struct history *history = &step->histories[set];
    const struct set_state *now = &step->ours.state.sets[set];
    for (int event = 0; event < EVENTS; event++) {
        if (history->counts[event] != UNKNOWN)
            history->counts[event] += growth(step, set, event);
        if (holds(now, event))
            continue;
        history->watched &= ~(1 << event), history->frequent &= ~(1 << event), history->profiled &= ~(1 << event);
        /* Added to a set that has values, an event may share one with another. */
        history->counts[event] = history->ever & (BIT(START) | BIT(WRITE)) ? UNKNOWN : 0;
    }
    for (int other = 0; other < SETS; other++)
        history->had_company |= other != set && now->component == SDE && step->ours.state.sets[other].component == SDE;
    if (now->state & PAPI_RUNNING)
        history->counts[SDE_LEVEL] = step->level;
}

void remember(struct step *step)
{
    const struct call *call = &step->call;
    step->was_shut_down |= call->operation == SHUTDOWN;
    step->has_attached |= call->operation == ATTACH || call->operation == CPU_ATTACH;
    step->has_armed_an_sde |= (call->operation == OVERFLOW || call->operation == PROFIL) && is_sde(call->events[0]);
    step->level += call->operation == BUMP ? call->number : 0;
    if (takes_set(call) && exists(&step->before, call->set) && step->ours.status >= 0)
        remember_success(step, &step->histories[call->set]);
    for (int set = 0; set < SETS; set++) {
        if (exists(&step->before, set) && exists(&step->ours.state, set))
            remember_set(step, set);
        else
            step->histories[set] = (struct history){.threads = 1 << call->thread};
    }
    step->strays[PAPI] = step->papi.strays;
    step->strays[OURS] = step->ours.strays;
}
