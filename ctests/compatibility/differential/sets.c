/* Every call on an event set, in each state that the set can be in. */
#include "transcript.h"

static void show_contents(int set)
{
    int codes[4], number = LENGTH(codes);
    char name[PAPI_MAX_STR_LEN];
    SHOW(state_of(set));
    SHOW(PAPI_num_events(set));
    SHOW(PAPI_get_multiplex(set));
    SHOW(PAPI_get_eventset_component(set));
    SHOW(PAPI_list_events(set, codes, &number));
    SHOW(number);
    for (int i = 0; i < number; i++)
        SHOW_TEXT(PAPI_event_code_to_name(codes[i], name) == PAPI_OK ? name : NULL);
}

static void while_empty(int set)
{
    long long counts[4];
    show_contents(set);
    SHOW(PAPI_start(set));
    SHOW(PAPI_stop(set, counts));
    SHOW(PAPI_read(set, counts));
    SHOW(PAPI_accum(set, counts));
    SHOW(PAPI_reset(set));
    SHOW(PAPI_cleanup_eventset(set));
}

static void while_stopped(int set)
{
    long long counts[4] = {0};
    int codes[1], number = 0;
    show_contents(set);
    SHOW(PAPI_stop(set, counts));
    SHOW(PAPI_read(set, counts));
    SHOW(PAPI_reset(set));
    SHOW(PAPI_accum(set, counts));
    /* The library's own code may fault in a page. */
    SHOW(counts[0] / 100);
    SHOW(PAPI_add_named_event(set, PAGE_FAULTS));
    SHOW(PAPI_remove_named_event(set, "perf::CPU-MIGRATIONS"));
    SHOW(PAPI_assign_eventset_component(set, 0));
    SHOW(PAPI_destroy_eventset(&set));
    SHOW(PAPI_list_events(set, NULL, &number));
    SHOW(number);
    number = LENGTH(codes);
    SHOW(PAPI_list_events(set, codes, &number));
    SHOW(number);
}

static void while_running(int set)
{
    long long counts[4] = {0};
    SHOW(PAPI_start(set));
    show_contents(set);
    SHOW(PAPI_start(set));
    SHOW(PAPI_add_named_event(set, TASK_CLOCK));
    SHOW(PAPI_remove_named_event(set, PAGE_FAULTS));
    SHOW(PAPI_cleanup_eventset(set));
    SHOW(PAPI_destroy_eventset(&set));
    SHOW(PAPI_set_multiplex(set));
    SHOW(PAPI_attach(set, 1));
    SHOW(PAPI_set_opt(PAPI_DOMAIN, &(PAPI_option_t){.domain = {.eventset = set, .domain = PAPI_DOM_USER}}));

    touch_pages(1000);
    SHOW(PAPI_accum(set, counts));
    touch_pages(500);
    SHOW(PAPI_accum(set, counts));
    SHOW(counts[0] / 100);
    touch_pages(300);
    SHOW(PAPI_read(set, counts));
    SHOW(counts[0] / 100);
    SHOW(PAPI_reset(set));
    touch_pages(200);
    SHOW(PAPI_stop(set, counts));
    SHOW(counts[0] / 100);
    SHOW(counts[1] / 100);
}

static void adding_and_removing_several(int set)
{
    int codes[] = {code_of(PAGE_FAULTS), code_of(MINOR_FAULTS), code_of(TASK_CLOCK)};
    /* No CPU can count writes to an instruction cache. */
    int one_bad[] = {codes[2], PAPI_L3_ICW, codes[0]};
    SHOW(PAPI_add_events(set, codes, 0));
    SHOW(PAPI_add_events(set, one_bad + 1, 2));
    SHOW(PAPI_add_events(set, one_bad, 3));
    SHOW(PAPI_add_events(set, codes, 2));
    show_contents(set);
    SHOW(PAPI_remove_events(set, one_bad, 3));
    SHOW(PAPI_remove_events(set, codes, 2));
    show_contents(set);
}

int main(void)
{
    int set = PAPI_NULL, taken = 5;
    begin_transcript();
    init_papi();
    SHOW(PAPI_create_eventset(&taken));
    SHOW(PAPI_create_eventset(&set));
    SHOW(set);
    while_empty(set);

    SHOW(PAPI_add_named_event(set, PAGE_FAULTS));
    SHOW(PAPI_add_named_event(set, MINOR_FAULTS));
    while_stopped(set);
    while_running(set);
    while_stopped(set);

    SHOW(PAPI_cleanup_eventset(set));
    while_empty(set);
    adding_and_removing_several(set);

    int stale = set;
    SHOW(PAPI_destroy_eventset(&set));
    SHOW(set);
    SHOW(PAPI_start(stale));
    SHOW(PAPI_num_events(stale));
    SHOW(PAPI_destroy_eventset(&set));
}
