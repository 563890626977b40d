#include "steps.h"

#include <dlfcn.h>
#include <stdlib.h>

enum { MAX_EVENTS = 16 };

void start_libpfm(void)
{
    /* With its tables for this CPU, a listing would make thousands of calls. */
    setenv("LIBPFM_FORCE_PMU", "perf", 1);
    void *library = dlopen("libpfm.so.4", RTLD_NOW);
    if (library)
        ((int (*)(void))dlsym(library, "pfm_initialize"))();
}

void try_init(void)
{
    TRY(PAPI_library_init(PAPI_VER_CURRENT));
}

int try_set_of(const char *component)
{
    int set = PAPI_NULL, index = ASK(PAPI_get_component_index(component));
    TRY(PAPI_create_eventset(&set));
    TRY(PAPI_assign_eventset_component(set, index));
    return set;
}

int try_adding(int set, const char *const events[])
{
    for (int before = PAPI_num_events(set); *events; events++) {
        TRY(PAPI_add_named_event(set, *events));
        CHECK_EQ(PAPI_num_events(set), ++before);
    }
    return set;
}

void try_counting(int set, void (*work)(void), long long amount, long long slack)
{
    long long values[MAX_EVENTS], totals[MAX_EVENTS] = {0};
    TRY(PAPI_start(set));
    work();
    TRY(PAPI_read(set, values));
    CHECK_RANGE(values[0], amount, amount + slack);
    work();
    TRY(PAPI_accum(set, totals));
    CHECK_RANGE(totals[0], 2 * amount, 2 * amount + slack);
    work();
    TRY(PAPI_reset(set));
    work();
    TRY(PAPI_stop(set, values));
    CHECK_RANGE(values[0], amount, amount + slack);
}

static void touch(void)
{
    touch_pages(PAGES);
}

void try_counting_faults(int set)
{
    /* A forked process faults on all the code that it runs, the explaining of an error included. */
    try_counting(set, touch, PAGES, PAGES - 1);
}

static int state_of_component(int index, const PAPI_component_info_t **info)
{
    *info = PAPI_get_component_info(index);
    return *info ? (*info)->disabled : PAPI_ESYS;
}

void try_describing(const char *component, int most_events)
{
    const PAPI_component_info_t *info;
    int index = ASK(PAPI_get_component_index(component)), code = PAPI_NATIVE_MASK;
    ASK_EXPLAINED(state_of_component(index, &info), info ? info->disabled_reason : last_error());
    SAME("%s: %d events, %d counters, domains %x, granularities %x, fast reads %d: %s", info->name, info->num_native_events,
         info->num_cntrs, info->available_domains, info->available_granularities, info->fast_counter_read, info->disabled_reason);

    for (int step = PAPI_ENUM_FIRST; most_events-- && ASK(PAPI_enum_cmp_event(&code, step, index)) == PAPI_OK; step = PAPI_ENUM_EVENTS) {
        static PAPI_event_info_t event;
        TRY(PAPI_get_event_info(code, &event));
        SAME("%s in %s of type %d: %s", event.symbol, event.units, event.data_type, event.long_descr);
    }
}
