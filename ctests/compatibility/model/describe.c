/* Prints calls and what came of them. */
#include "model.h"

#include <stddef.h>
#include <stdio.h>
#include <string.h>

/* In a call's arguments S is its set, E its event, L its list of events, N its number, F its flags and P its pointer. */
static const struct {
    const char *name, *arguments;
} forms[OPERATIONS] = {
    [BEGIN] = {"begin", ""},
    [DISCARD] = {"discard", "S"},
    [TOUCH] = {"touch_pages", "N"},
    [BUMP] = {"add_to_the_sdes", "N"},
    [INIT] = {"PAPI_library_init", "N"},
    [SHUTDOWN] = {"PAPI_shutdown", ""},
    [MULTIPLEX_INIT] = {"PAPI_multiplex_init", ""},
    [THREAD_INIT] = {"PAPI_thread_init", ""},
    [REGISTER] = {"PAPI_register_thread", ""},
    [UNREGISTER] = {"PAPI_unregister_thread", ""},
    [SET_SPECIFIC] = {"PAPI_set_thr_specific", "NF"},
    [GET_SPECIFIC] = {"PAPI_get_thr_specific", "NP"},
    [LOCK_AND_UNLOCK] = {"PAPI_lock_and_unlock", "N"},
    [QUERY] = {"PAPI_query_event", "E"},
    [QUERY_NAMED] = {"PAPI_query_named_event", "EP"},
    [DEFAULT_DOMAIN] = {"PAPI_set_domain", "N"},
    [DEFAULT_GRANULARITY] = {"PAPI_set_granularity", "N"},
    [CREATE] = {"PAPI_create_eventset", "NP"},
    [DESTROY] = {"PAPI_destroy_eventset", "SP"},
    [CLEANUP] = {"PAPI_cleanup_eventset", "S"},
    [ASSIGN] = {"PAPI_assign_eventset_component", "SN"},
    [ADD] = {"PAPI_add_event", "SE"},
    [ADD_NAMED] = {"PAPI_add_named_event", "SEP"},
    [ADD_MANY] = {"PAPI_add_events", "SLNP"},
    [REMOVE] = {"PAPI_remove_event", "SE"},
    [REMOVE_NAMED] = {"PAPI_remove_named_event", "SEP"},
    [REMOVE_MANY] = {"PAPI_remove_events", "SLNP"},
    [LIST] = {"PAPI_list_events", "SNP"},
    [START] = {"PAPI_start", "S"},
    [STOP] = {"PAPI_stop", "SP"},
    [READ] = {"PAPI_read", "SP"},
    [READ_TS] = {"PAPI_read_ts", "SP"},
    [ACCUM] = {"PAPI_accum", "SP"},
    [RESET] = {"PAPI_reset", "S"},
    [WRITE] = {"PAPI_write", "SP"},
    [MULTIPLEX] = {"PAPI_set_multiplex", "S"},
    [DOMAIN] = {"set_option_domain", "SN"},
    [GRANULARITY] = {"set_option_granularity", "SN"},
    [INHERIT] = {"set_option_inherit", "SN"},
    [ATTACH] = {"attach_to_thread", "SN"},
    [DETACH] = {"PAPI_detach", "S"},
    [CPU_ATTACH] = {"set_option_cpu", "SN"},
    [GET_OPTION] = {"PAPI_get_opt", "NSP"},
    [OVERFLOW] = {"PAPI_overflow", "SENFP"},
    [PROFIL] = {"PAPI_profil", "SENFP"},
    [OVERFLOW_INDEX] = {"PAPI_get_overflow_event_index", "SFNP"},
};

const char *name_of(enum operation operation) { return forms[operation].name; }

static const char *event_name(int event) { return event >= 0 && event < EVENTS ? event_names[event] : "?"; }

void print_call(const struct call *call)
{
    printf("    %s", name_of(call->operation));
    for (const char *argument = forms[call->operation].arguments; *argument; argument++) {
        switch (*argument) {
        case 'S': printf(" set=%d", call->set); break;
        case 'E': printf(" '%s'", event_name(call->events[0])); break;
        case 'N': printf(" %d", call->number); break;
        case 'F': printf(" flags=%#x", call->flags); break;
        case 'P': printf("%s", call->null ? " NULL" : ""); break;
        case 'L':
            for (int i = 0; i < call->number; i++)
                printf(" '%s'", event_name(call->events[i]));
        }
    }
    puts(call->thread ? ", on the second thread" : "");
}

static void print_set(int handle, const struct set_state *set)
{
    printf("; set %d: state %d, component %d, multiplex %d, domain %d, granularity %d, inherit %d, attached %d, events", handle,
        set->state, set->component, set->multiplex, set->domain, set->granularity, set->inherit, set->attached);
    for (int i = 0; i < set->count && i < ROOM; i++)
        printf(" %s", event_name(set->events[i]));
}

/* Shows of the state only what differs from the other's. */
static void print_outcome(const char *who, const struct outcome *outcome, const struct outcome *other)
{
    const struct state *state = &outcome->state;
    if (outcome->died) {
        printf("      %s: died or hung (%d)\n", who, outcome->status);
        return;
    }
    printf("      %s: returns %d", who, outcome->status);
    for (int i = 0; i < ROOM; i++)
        if (outcome->values[i] != PRESET_VALUE)
            printf(" [%d]=%lld", i, outcome->values[i]);
    if (memcmp(state, &other->state, offsetof(struct state, sets)) != 0)
        printf("; initialized %d, domain %d, granularity %d", state->initialized, state->domain, state->granularity);
    for (int set = 0; set < SETS; set++)
        if (memcmp(&state->sets[set], &other->state.sets[set], sizeof state->sets[set]) != 0)
            print_set(set, &state->sets[set]);
    putchar('\n');
}

void print_outcomes(const struct step *step)
{
    print_outcome("PAPI", &step->papi, &step->ours);
    print_outcome("ours", &step->ours, &step->papi);
}
