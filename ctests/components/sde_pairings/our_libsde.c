/* What our libsde promises with any libpapi, ours or PAPI's. */
#include "sde.h"

static volatile long long variable;

TEST(counters_and_groups_are_read_and_reset)
{
    long long values[3];
    double seconds = 2;
    variable = 100;
    register_variable("variable", PAPI_SDE_DELTA, &variable);
    CHECK_OK(papi_sde_register_counter(library(), "seconds", PAPI_SDE_DELTA, PAPI_SDE_double, &seconds));
    void *created = create_counter("created", PAPI_SDE_DELTA);
    add_to_group("variable", "max", PAPI_SDE_MAX);
    add_to_group("created", "max", PAPI_SDE_MAX);
    int set = RUNNING_SET(SDE("variable"), SDE("seconds"), SDE("max"));
    variable += 50;
    CHECK_OK(PAPI_reset(set));
    variable += 1, seconds += 0.5;
    CHECK_OK(papi_sde_inc_counter(created, 2));
    CHECK_OK(PAPI_stop(set, values));
    CHECK(values[0] == 1 && GET_DOUBLE_SDE(values[1]) == 0.5 && values[2] == 2);
}

TEST(a_writable_counter_is_written)
{
    register_variable("variable", WRITABLE_LEVEL, &variable);
    CHECK_OK(PAPI_write(RUNNING_SET(SDE("variable")), &(long long){9}));
    CHECK_EQ(variable, 9);
}

TEST(a_registered_counter_overflows)
{
    register_variable("variable", PAPI_SDE_DELTA, &variable);
    int set = WATCH(SDE("variable"), 1000, count_call);
    while (calls < 3)
        variable++;
    stop_one(set);
}

TEST(a_counter_that_was_armed_in_advance_overflows)
{
    library();
    int set = WATCH(SDE("variable"), 1000, count_call);
    register_variable("variable", PAPI_SDE_DELTA, &variable);
    while (calls < 3)
        variable++;
    stop_one(set);
}

TEST(a_set_is_cleaned_up_after_its_library_has_shut_down)
{
    long long value;
    create_counter("created", PAPI_SDE_DELTA);
    int set = STOPPED_SET(SDE("created"));
    stop_one(started(armed(set, SDE("created"), 10, count_call)));
    CHECK_OK(papi_sde_shutdown(library()));
    CHECK_OK(PAPI_cleanup_eventset(set));
    CHECK_OK(PAPI_add_named_event(set, SDE("other")));
    create_counter("other", PAPI_SDE_DELTA);
    CHECK_OK(papi_sde_shutdown(library()));
    CHECK_FAILS(PAPI_read(started(set), &value));
}
