/* The differences from PAPI that docs/compatibility.md describes. A rule is asked only about the aspects
 * that the table at the end gives it, and never about a wrong number of ours. */
#include "model.h"

#include <string.h>

#define CALL (&step->call)
#define IS(...) is_among(CALL->operation, (const int[]){__VA_ARGS__}, LENGTH(((const int[]){__VA_ARGS__})))
#define PAPI_GAVE(...) is_among(step->papi.status, (const int[]){__VA_ARGS__}, LENGTH(((const int[]){__VA_ARGS__})))
#define WE_GAVE(...) is_among(step->ours.status, (const int[]){__VA_ARGS__}, LENGTH(((const int[]){__VA_ARGS__})))
/* Ours succeeded, or named another mistake of the call. */
#define OURS_IS_FINE (step->ours.status >= 0 || error_applies(step, step->ours.status))
#define EVENT (CALL->events[0])
/* These need HAS_SET. */
#define HAS_SET (takes_set(CALL) && exists(&step->before, CALL->set))
#define SET (&step->before.sets[CALL->set])
#define PAPIS_SET (&step->papi.state.sets[CALL->set])
#define OUR_SET (&step->ours.state.sets[CALL->set])
#define HISTORY (&step->histories[CALL->set])

#define ADDING ADD, ADD_NAMED, ADD_MANY
#define REMOVING REMOVE, REMOVE_NAMED, REMOVE_MANY
#define READING STOP, READ, READ_TS, ACCUM
#define SETTING MULTIPLEX, DOMAIN, GRANULARITY, INHERIT, ATTACH, DETACH, CPU_ATTACH
#define REMOVAL (BIT(REMOVE) | BIT(REMOVE_NAMED) | BIT(REMOVE_MANY))
#define RULE(name) static bool name(const struct step *step)

static bool is_among(int value, const int *values, int count)
{
    for (int i = 0; i < count; i++)
        if (values[i] == value)
            return true;
    return false;
}

/* Errors */

RULE(either_of_two_mistakes_is_named) { return error_applies(step, step->papi.status) && error_applies(step, step->ours.status); }

RULE(a_call_before_initialisation_is_refused)
{
    return !step->before.initialized && !IS(INIT) &&
        (WE_GAVE(PAPI_ENOINIT) || (takes_set(CALL) && error_applies(step, step->ours.status)));
}

RULE(a_misspelt_name_gives_enoevnt)
{
    return IS(ADD_NAMED, REMOVE_NAMED, QUERY_NAMED) && EVENT > UNAVAILABLE && PAPI_GAVE(PAPI_ENOSUPP, PAPI_ECMP) && WE_GAVE(PAPI_ENOEVNT);
}

RULE(an_unknown_code_is_no_matter_of_components)
{
    return IS(ADDING, QUERY, QUERY_NAMED) && EVENT >= UNAVAILABLE && PAPI_GAVE(PAPI_ENOCMP) &&
        (WE_GAVE(PAPI_ENOEVNT, PAPI_ENOTPRESET) || error_applies(step, step->ours.status));
}

RULE(papis_own_locks_and_tags_are_refused)
{
    return ((IS(LOCK_AND_UNLOCK) && CALL->number >= PAPI_NUM_LOCK) || (IS(SET_SPECIFIC, GET_SPECIFIC) && CALL->number >= PAPI_NUM_TLS)) &&
        PAPI_GAVE(PAPI_OK) && WE_GAVE(PAPI_EINVAL);
}

RULE(a_bad_domain_is_an_invalid_argument_or_unsupported)
{
    return IS(DOMAIN, DEFAULT_DOMAIN) && PAPI_GAVE(PAPI_EINVAL_DOM, PAPI_ENOCMP) &&
        (CALL->number == PAPI_DOM_OTHER ? WE_GAVE(PAPI_ENOSUPP) : (CALL->number <= 0 || CALL->number > PAPI_DOM_ALL) && WE_GAVE(PAPI_EINVAL));
}

RULE(what_is_not_permitted_gives_eperm_at_once)
{
    if (IS(DOMAIN, DEFAULT_DOMAIN) && CALL->number & PAPI_DOM_KERNEL && CALL->number != PAPI_DOM_ALL)
        return PAPI_GAVE(PAPI_EINVAL_DOM, PAPI_ENOSUPP, PAPI_ENOCMP) && (WE_GAVE(PAPI_EPERM) || error_applies(step, step->ours.status));
    return IS(GRANULARITY, DEFAULT_GRANULARITY) && (CALL->number == PAPI_GRN_SYS || CALL->number == PAPI_GRN_SYS_CPU) && WE_GAVE(PAPI_EPERM);
}

RULE(a_missing_thread_or_cpu_is_an_invalid_argument)
{
    return IS(ATTACH, CPU_ATTACH) && CALL->number >= THREADS && PAPI_GAVE(PAPI_ESYS, PAPI_OK) && WE_GAVE(PAPI_EINVAL);
}

RULE(sampling_checks_its_arguments)
{
    return IS(OVERFLOW, PROFIL) && (CALL->number < 0 || (CALL->null && CALL->number > 0)) &&
        PAPI_GAVE(PAPI_OK, PAPI_EINVAL) && WE_GAVE(PAPI_EINVAL) && memcmp(&step->before, &step->ours.state, sizeof step->before) == 0;
}

/* Event sets */

RULE(a_failed_add_leaves_a_set_without_a_component)
{
    return IS(ADDING) && HAS_SET && step->ours.status < 0 && SET->component < 0 && OUR_SET->component < 0 && PAPIS_SET->count == 0;
}

RULE(a_fresh_set_takes_options)
{
    return IS(SETTING, GET_OPTION) && HAS_SET && SET->component < 0 && PAPI_GAVE(PAPI_ENOCMP) && step->ours.status >= 0;
}

RULE(a_set_holds_events_of_several_components)
{
    return IS(ADDING) && HAS_SET && OUR_SET->count > PAPIS_SET->count &&
        is_sde(OUR_SET->events[PAPIS_SET->count]) != (PAPIS_SET->component == SDE) && !HISTORY->bound;
}

RULE(a_thread_runs_several_sets)
{
    bool another_runs = false;
    for (int set = 0; set < SETS; set++)
        another_runs |= set != CALL->set && exists(&step->before, set) && step->before.sets[set].state & PAPI_RUNNING;
    return IS(START) && another_runs && PAPI_GAVE(PAPI_EISRUN) && OURS_IS_FINE;
}

RULE(more_granularities_work)
{
    return IS(GRANULARITY, DEFAULT_GRANULARITY) && (CALL->number == PAPI_GRN_PROC || CALL->number == PAPI_GRN_SYS_CPU) &&
        PAPI_GAVE(PAPI_EINVAL) && WE_GAVE(PAPI_OK, PAPI_EPERM);
}

RULE(grn_sys_needs_no_cpu)
{
    return IS(ADDING, SETTING, START, OVERFLOW, PROFIL) && HAS_SET && OUR_SET->granularity == PAPI_GRN_SYS && !(SET->state & PAPI_CPU_ATTACHED) &&
        PAPI_GAVE(PAPI_EINVAL) && OURS_IS_FINE;
}

RULE(no_option_changes_while_a_set_runs)
{
    return IS(GRANULARITY) && PAPI_GAVE(PAPI_OK) && WE_GAVE(PAPI_EISRUN) && error_applies(step, PAPI_EISRUN);
}

RULE(a_cleanup_forgets_every_option)
{
    return IS(CLEANUP) && HAS_SET && OUR_SET->state == PAPI_STOPPED && PAPIS_SET->count == 0 &&
        PAPIS_SET->state & (PAPI_MULTIPLEXING | PAPI_ATTACHED | PAPI_CPU_ATTACHED | PAPI_PROFILING);
}

RULE(a_new_initialisation_has_the_first_defaults)
{
    return IS(INIT) && !step->before.initialized && step->ours.state.domain == PAPI_DOM_USER &&
        step->ours.state.granularity == PAPI_GRN_THR && step->ours.state.initialized == step->papi.state.initialized;
}

RULE(presets_are_there_after_a_shutdown)
{
    if (!step->was_shut_down || !IS(ADDING, QUERY, QUERY_NAMED))
        return false;
    int refused = CALL->events[IS(ADD_MANY) && step->papi.status > 0 ? step->papi.status : 0];
    return (refused == SAME_AS_FAULTS || refused == SUM_OF_FAULTS) && (step->papi.status > 0 || PAPI_GAVE(PAPI_ENOCMP, PAPI_ENOEVNT)) && OURS_IS_FINE;
}

RULE(attaching_combines_with_other_options)
{
    return HAS_SET && PAPI_GAVE(PAPI_ECMP, PAPI_EINVAL) && OURS_IS_FINE &&
        (IS(ATTACH, DETACH, INHERIT) ? SET->state & PAPI_CPU_ATTACHED : IS(CPU_ATTACH) && SET->state & (PAPI_ATTACHED | PAPI_OVERFLOWING));
}

RULE(an_attached_set_is_not_started_twice)
{
    return IS(START) && HAS_SET && SET->state & (PAPI_ATTACHED | PAPI_CPU_ATTACHED) && SET->state & PAPI_RUNNING && WE_GAVE(PAPI_EISRUN);
}

RULE(a_derived_event_cannot_be_written) { return IS(WRITE) && HAS_SET && holds(SET, SUM_OF_FAULTS) && WE_GAVE(PAPI_ENOSUPP); }

RULE(a_changed_set_goes_on_working)
{
    if (!HAS_SET || !(HISTORY->options_came_late || HISTORY->ever & REMOVAL || IS(REMOVE_MANY)))
        return false;
    if (IS(OVERFLOW_INDEX))
        return PAPI_GAVE(PAPI_OK) && WE_GAVE(PAPI_OK) && step->ours.values[0] == 1;
    if (IS(REMOVING, CLEANUP))
        return HISTORY->watched && OUR_SET->count < PAPIS_SET->count;
    return IS(OVERFLOW, PROFIL) ? HISTORY->ever & REMOVAL && PAPI_GAVE(PAPI_EINVAL) && WE_GAVE(PAPI_OK)
                                : IS(READING, START, RESET) && PAPI_GAVE(PAPI_ESYS, PAPI_EBUG) && WE_GAVE(PAPI_OK);
}

RULE(unregistering_never_destroys_sets)
{
    return IS(UNREGISTER) && !(step->before.initialized & PAPI_THREAD_LEVEL_INITED) &&
        memcmp(&step->before, &step->ours.state, sizeof step->before) == 0;
}

RULE(thread_init_may_follow_an_attach)
{
    return IS(THREAD_INIT) && step->has_attached && PAPI_GAVE(PAPI_EINVAL) && WE_GAVE(PAPI_OK);
}

RULE(any_thread_may_unregister) { return IS(UNREGISTER) && PAPI_GAVE(PAPI_EMISC, PAPI_EBUG) && WE_GAVE(PAPI_OK); }

/* Numbers. A rule is asked only if ours are the work that was done, and PAPI's are not. */

/* What has happened to the set that is read or, after work, to those that overflow. */
static struct history involved(const struct step *step)
{
    struct history all = {.threads = is_work(CALL) ? 0 : 1 << CALL->thread};
    for (int set = 0; set < SETS; set++) {
        const struct history *history = &step->histories[set];
        if (is_work(CALL) ? history->watched && step->before.sets[set].state & PAPI_RUNNING : set == CALL->set) {
            all.threads |= history->threads;
            all.ever |= history->ever;
            all.options_came_late |= history->options_came_late;
        }
    }
    return all;
}

RULE(a_set_counts_the_thread_that_starts_it) { return involved(step).threads == (1 << THREADS) - 1; }

RULE(counts_stay_with_their_events) { return involved(step).ever & (REMOVAL | BIT(CLEANUP)); }

RULE(an_option_applies_to_the_events_in_a_set) { return involved(step).options_came_late; }

RULE(each_set_has_its_own_baseline) { return IS(READING) && SET->component == SDE && HISTORY->had_company; }

RULE(a_write_sets_a_stopped_sets_counts) { return IS(READING) && SET->state & PAPI_STOPPED && HISTORY->lately & BIT(WRITE); }

RULE(a_reset_leaves_a_level)
{
    return IS(READING) && SET->state & PAPI_STOPPED && holds(SET, SDE_LEVEL) && HISTORY->lately & (BIT(RESET) | BIT(ACCUM));
}

RULE(sampling_loses_no_counts) { return IS(READING) && HISTORY->frequent; }

RULE(every_overflow_goes_where_it_was_last_sent)
{
    uint64_t both = BIT(OVERFLOW) | BIT(PROFIL);
    return is_work(CALL) &&
        (step->papi.values[0] < step->ours.values[0] || step->papi.values[1] < step->ours.values[1] || (involved(step).ever & both) == both);
}

/* Sampling */

RULE(derived_events_overflow)
{
    return IS(OVERFLOW, PROFIL) && EVENT == SUM_OF_FAULTS && PAPI_GAVE(PAPI_EINVAL) && WE_GAVE(PAPI_OK);
}

RULE(an_attached_set_overflows)
{
    return HAS_SET && SET->state & (PAPI_ATTACHED | PAPI_CPU_ATTACHED) && PAPI_GAVE(PAPI_EINVAL) &&
        (IS(OVERFLOW, PROFIL) || (IS(REMOVING, CLEANUP) && HISTORY->watched)) && OURS_IS_FINE;
}

RULE(a_bit_of_the_vector_is_one_event)
{
    return IS(OVERFLOW_INDEX) && HAS_SET && (holds(SET, SAME_AS_FAULTS) || holds(SET, SUM_OF_FAULTS)) && step->ours.values[0] == 1;
}

RULE(a_sampled_set_takes_more_events) { return IS(ADDING) && HAS_SET && HISTORY->watched && OUR_SET->count > SET->count; }

RULE(an_events_sampling_is_replaced_or_ended_by_either_call)
{
    return IS(OVERFLOW, PROFIL) && HAS_SET && HISTORY->watched & 1 << EVENT && WE_GAVE(PAPI_OK);
}

RULE(interrupts_and_polling_share_a_set)
{
    return IS(OVERFLOW, PROFIL) && HAS_SET && HISTORY->watched && PAPI_GAVE(PAPI_ECNFLCT) && OURS_IS_FINE;
}

RULE(a_profile_ends_with_its_event)
{
    return IS(REMOVING, CLEANUP) && HAS_SET && HISTORY->profiled && step->ours.status >= 0 &&
        (PAPIS_SET->state ^ OUR_SET->state) & (PAPI_PROFILING | PAPI_OVERFLOWING);
}

/* Software-defined events */

RULE(a_read_only_sde_cannot_be_written)
{
    return IS(WRITE) && HAS_SET && (holds(SET, SDE_COUNT) || holds(SET, SDE_CREATED)) && PAPI_GAVE(PAPI_OK) && WE_GAVE(PAPI_EINVAL);
}

RULE(sdes_ignore_options)
{
    if (!HAS_SET || SET->component != SDE)
        return false;
    if (IS(ADDING))
        return SET->multiplex && OUR_SET->count > PAPIS_SET->count;
    return IS(SETTING) && PAPI_GAVE(PAPI_OK, PAPI_ECMP, PAPI_EINVAL, PAPI_EINVAL_DOM) && OURS_IS_FINE;
}

#define IN(aspect) (1 << aspect)
#define KNOWN(name, aspects, then) {#name, aspects, name, then}
const struct rule rules[] = {
    KNOWN(either_of_two_mistakes_is_named, IN(STATUS), GO_ON),
    KNOWN(a_call_before_initialisation_is_refused, IN(STATUS), GO_ON),
    KNOWN(a_misspelt_name_gives_enoevnt, IN(STATUS), GO_ON),
    KNOWN(an_unknown_code_is_no_matter_of_components, IN(STATUS), GO_ON),
    KNOWN(papis_own_locks_and_tags_are_refused, IN(STATUS), GO_ON),
    KNOWN(a_bad_domain_is_an_invalid_argument_or_unsupported, IN(STATUS), GO_ON),
    KNOWN(what_is_not_permitted_gives_eperm_at_once, IN(STATUS), GO_ON),
    KNOWN(a_missing_thread_or_cpu_is_an_invalid_argument, IN(STATUS), DISCARD_THE_SET),
    KNOWN(sampling_checks_its_arguments, IN(STATUS) | IN(STATE), DISCARD_THE_SET),
    KNOWN(a_failed_add_leaves_a_set_without_a_component, IN(STATE), GO_ON),
    KNOWN(a_fresh_set_takes_options, IN(STATUS), DISCARD_THE_SET),
    KNOWN(a_set_holds_events_of_several_components, IN(STATUS), GO_ON),
    KNOWN(a_thread_runs_several_sets, IN(STATUS), GO_ON),
    KNOWN(more_granularities_work, IN(STATUS), GO_ON),
    KNOWN(grn_sys_needs_no_cpu, IN(STATUS), GO_ON),
    KNOWN(no_option_changes_while_a_set_runs, IN(STATUS), DISCARD_THE_SET),
    KNOWN(a_cleanup_forgets_every_option, IN(STATE), GO_ON),
    KNOWN(a_new_initialisation_has_the_first_defaults, IN(STATE), END_THE_SEQUENCE),
    KNOWN(presets_are_there_after_a_shutdown, IN(STATUS), GO_ON),
    KNOWN(attaching_combines_with_other_options, IN(STATUS), GO_ON),
    KNOWN(an_attached_set_is_not_started_twice, IN(STATUS), DISCARD_THE_SET),
    KNOWN(a_derived_event_cannot_be_written, IN(STATUS), DISCARD_THE_SET),
    KNOWN(unregistering_never_destroys_sets, IN(STATE), END_THE_SEQUENCE),
    KNOWN(thread_init_may_follow_an_attach, IN(STATUS), END_THE_SEQUENCE),
    KNOWN(any_thread_may_unregister, IN(STATUS), GO_ON),
    KNOWN(a_set_counts_the_thread_that_starts_it, IN(PAPIS_NUMBERS), GO_ON),
    KNOWN(counts_stay_with_their_events, IN(PAPIS_NUMBERS), GO_ON),
    KNOWN(an_option_applies_to_the_events_in_a_set, IN(PAPIS_NUMBERS), GO_ON),
    KNOWN(each_set_has_its_own_baseline, IN(PAPIS_NUMBERS), GO_ON),
    KNOWN(a_write_sets_a_stopped_sets_counts, IN(PAPIS_NUMBERS), GO_ON),
    KNOWN(a_reset_leaves_a_level, IN(PAPIS_NUMBERS), GO_ON),
    KNOWN(sampling_loses_no_counts, IN(PAPIS_NUMBERS), GO_ON),
    KNOWN(every_overflow_goes_where_it_was_last_sent, IN(PAPIS_NUMBERS), GO_ON),
    KNOWN(derived_events_overflow, IN(STATUS), GO_ON),
    KNOWN(a_changed_set_goes_on_working, IN(STATUS) | IN(VALUES), DISCARD_THE_SET),
    KNOWN(an_attached_set_overflows, IN(STATUS), GO_ON),
    KNOWN(a_bit_of_the_vector_is_one_event, IN(VALUES), GO_ON),
    KNOWN(a_sampled_set_takes_more_events, IN(STATUS), DISCARD_THE_SET),
    KNOWN(an_events_sampling_is_replaced_or_ended_by_either_call, IN(STATUS) | IN(STATE), DISCARD_THE_SET),
    KNOWN(interrupts_and_polling_share_a_set, IN(STATUS), DISCARD_THE_SET),
    KNOWN(a_profile_ends_with_its_event, IN(STATUS) | IN(STATE), GO_ON),
    KNOWN(a_read_only_sde_cannot_be_written, IN(STATUS), END_THE_SEQUENCE),
    KNOWN(sdes_ignore_options, IN(STATUS) | IN(STATE), DISCARD_THE_SET),
};
const int rule_count = LENGTH(rules);
