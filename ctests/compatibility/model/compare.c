/* What it means for two outcomes to be the same, and which numbers are right. */
#include "model.h"

#include <stdio.h>
#include <string.h>

bool same_set(const struct step *step, int set)
{
    return memcmp(&step->papi.state.sets[set], &step->ours.state.sets[set], sizeof(struct set_state)) == 0;
}

/* What one of the call's values must be. Each stray may add `per_stray` to it or, of samples, take as much away. */
struct expectation {
    enum { THE_SAME, ANYTHING, THE_WORK } kind;
    long long work;
    int per_stray;
};

/* Whether the set may count other work than the player's: a CPU's, or that of the thread that polls SDEs. */
static bool counts_others(const struct step *step, const struct set_state *set)
{
    return set->state & PAPI_CPU_ATTACHED || set->granularity != PAPI_GRN_THR || (set->inherit && step->has_armed_an_sde);
}

static struct expectation expected_count(const struct step *step, int index)
{
    const struct set_state *set = &step->before.sets[step->call.set];
    if (index >= set->count)
        return (struct expectation){.kind = THE_SAME};
    int event = set->events[index];
    long long count = step->histories[step->call.set].counts[event];
    if (count == UNKNOWN || event == CLOCK || (!is_sde(event) && counts_others(step, set)))
        return (struct expectation){.kind = ANYTHING};
    count += step->call.operation == ACCUM ? PRESET_VALUE : 0;
    return (struct expectation){THE_WORK, count, is_sde(event) ? 0 : event == SUM_OF_FAULTS ? 2 : 1};
}

/* Work reports the handler's calls and the profile's samples, in this order. */
static struct expectation expected_overflows(const struct step *step, int index)
{
    struct expectation expectation = {.kind = THE_WORK};
    /* The profile covers only the code that touches pages. */
    if (index == 1 && step->call.operation == BUMP)
        return expectation;
    for (int set = 0; set < SETS; set++) {
        const struct set_state *state = &step->before.sets[set];
        const struct history *history = &step->histories[set];
        if (!exists(&step->before, set) || !(state->state & PAPI_RUNNING) || !history->frequent)
            continue;
        /* A signal for another thread's work arrives at any time. */
        if (counts_others(step, state) || state->attached || (state->component == SDE && history->starter != step->call.thread))
            return (struct expectation){.kind = ANYTHING};
        for (int event = 0; event < EVENTS; event++)
            if (history->frequent & 1 << event && !!(history->profiled & 1 << event) == index) {
                expectation.work += growth(step, set, event) / THRESHOLD;
                expectation.per_stray += !is_sde(event);
            }
    }
    return expectation;
}

static bool reads_counts(const struct step *step)
{
    const struct call *call = &step->call;
    return call->operation >= STOP && call->operation <= ACCUM && step->ours.status == PAPI_OK && !call->null &&
        exists(&step->before, call->set);
}

static struct expectation expected(const struct step *step, int index)
{
    if (reads_counts(step))
        return expected_count(step, index);
    return is_work(&step->call) && index < 2 ? expected_overflows(step, index) : (struct expectation){.kind = THE_SAME};
}

/* The strays that can have got into the call's values. */
static long long strays_in(const struct step *step, enum side side)
{
    const struct outcome *outcome = side == PAPI ? &step->papi : &step->ours;
    return outcome->strays - (reads_counts(step) ? step->histories[step->call.set].strays : step->strays)[side];
}

static bool is_right(const struct step *step, enum side side)
{
    const long long *values = side == PAPI ? step->papi.values : step->ours.values;
    for (int i = 0; i < ROOM; i++) {
        struct expectation wanted = expected(step, i);
        long long slack = wanted.per_stray * strays_in(step, side);
        bool are_samples = is_work(&step->call) && i == 1;
        if (wanted.kind == THE_WORK && (values[i] < wanted.work - are_samples * slack || values[i] > wanted.work + slack))
            return false;
    }
    return true;
}

enum aspect difference_in(const struct step *step)
{
    if (step->ours.died)
        return DIED;
    if (!is_right(step, OURS))
        return OUR_NUMBERS;
    if (step->papi.status != step->ours.status)
        return STATUS;
    if (memcmp(&step->papi.state, &step->ours.state, sizeof(struct state)) != 0)
        return STATE;
    for (int i = 0; i < ROOM; i++)
        if (expected(step, i).kind == THE_SAME && step->papi.values[i] != step->ours.values[i])
            return VALUES;
    return is_right(step, PAPI) ? SAME : PAPIS_NUMBERS;
}

void print_expectations(const struct step *step)
{
    printf("      the work:");
    for (int i = 0; i < ROOM; i++)
        if (expected(step, i).kind == THE_WORK)
            printf(" [%d]=%lld", i, expected(step, i).work);
    printf(", with %lld stray faults for PAPI and %lld for us\n", strays_in(step, PAPI), strays_in(step, OURS));
}

int numbers_checked(const struct step *step, bool exactly)
{
    int count = 0;
    for (int i = 0; i < ROOM; i++) {
        struct expectation wanted = expected(step, i);
        count += wanted.kind == THE_WORK && wanted.work % PRESET_VALUE != 0 && (!exactly || wanted.per_stray * strays_in(step, OURS) == 0);
    }
    return count;
}
