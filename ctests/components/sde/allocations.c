/* Reading software-defined events, changing them and their overflows neither allocate nor lock. */
#include "forbidden.h"
#include "sde.h"

static long long seven(void *unused)
{
    (void)unused;
    return 7;
}

TEST(reading_each_kind_of_number)
{
    static long long variable, level;
    register_variable("variable", PAPI_SDE_DELTA, &variable);
    register_variable("level", PAPI_SDE_INSTANT, &level);
    CHECK_OK(papi_sde_register_counter_cb(library(), "callback", PAPI_SDE_DELTA, PAPI_SDE_long_long, seven, NULL));
    create_counter("created", PAPI_SDE_DELTA);
    create_recorder("series");
    add_to_group("variable", "group", PAPI_SDE_SUM);
    add_to_group("created", "group", PAPI_SDE_SUM);
    check_counting_calls(STOPPED_SET(SDE("variable")));
    check_counting_calls(SET_OF(SDE("level"), SDE("callback"), SDE("created"), SDE("series:CNT"), SDE("group"), PAGE_FAULTS));
}

static void *increment_and_record(void *handles)
{
    forget_calls();
    for (int i = 0; i < 10000; i++) {
        CHECK_OK(papi_sde_inc_counter(((void **)handles)[0], 1));
        record(((void **)handles)[1], i);
    }
    CHECK_NO_FORBIDDEN_CALLS_IN_SIGNALS();
    return NULL;
}

TEST(increments_and_records_with_overflow_on_the_owner_and_on_a_new_thread)
{
    void *handles[] = {create_counter("created", PAPI_SDE_DELTA), create_recorder("series")};
    WATCH(SDE("created"), 100, count_call);
    increment_and_record(handles);
    CHECK_EQ(calls, 100);
    run_in_thread(increment_and_record, handles);
}

TEST(overflows_of_a_polled_variable)
{
    static long long variable;
    register_variable("variable", PAPI_SDE_DELTA, &variable);
    WATCH(SDE("variable"), 100, count_call);
    forget_calls();
    *(volatile long long *)&variable = 300;
    AWAIT(calls == 3);
    CHECK_NO_FORBIDDEN_CALLS_IN_SIGNALS();
}
