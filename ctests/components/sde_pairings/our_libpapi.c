/* What our libpapi promises with any libsde, ours or PAPI's. */
#include "sde.h"

#include <dirent.h>
#include <poll.h>
#include <signal.h>

static volatile long long variable;
static void *created;

TEST(a_second_set_does_not_disturb_the_first)
{
    long long level = 77, values[2];
    register_variable("variable", PAPI_SDE_DELTA, &variable);
    register_variable("level", PAPI_SDE_INSTANT, &level);
    int first = RUNNING_SET(SDE("variable"), SDE("level"));
    variable += 1000;
    int second = RUNNING_SET(SDE("variable"), SDE("level"));
    variable += 20;
    CHECK_OK(PAPI_reset(second));
    variable += 5;
    CHECK_OK(PAPI_stop(second, values));
    CHECK(values[0] == 5 && values[1] == 77);
    CHECK_OK(PAPI_stop(first, values));
    CHECK(values[0] == 1025 && values[1] == 77);
}

TEST(a_double_that_two_sets_read_is_right_or_an_error)
{
    double seconds = 8;
    long long value;
    CHECK_OK(papi_sde_register_counter(library(), "seconds", PAPI_SDE_DELTA, PAPI_SDE_double, &seconds));
    int first = RUNNING_SET(SDE("seconds"));
    seconds += 1;
    int second = RUNNING_SET(SDE("seconds"));
    seconds += 0.5;
    value = stop_one(second);
    CHECK(GET_DOUBLE_SDE(value) == 0.5);
    int status = PAPI_stop(first, &value);
    CHECK(status == PAPI_ECLOST || (status == PAPI_OK && GET_DOUBLE_SDE(value) == 1.5));
}

static void check_value(int set, void *address, long long vector, void *context)
{
    count_call(set, address, vector, context);
    CHECK_EQ(read_one(set), calls * 100);
}

TEST(a_created_counter_calls_at_each_threshold_from_the_start)
{
    created = create_counter("created", PAPI_SDE_DELTA);
    CHECK_OK(papi_sde_inc_counter(created, 12345));
    int set = armed(STOPPED_SET(SDE("created")), SDE("created"), 100, check_value);
    for (int round = 0; round < 2; round++) {
        calls = 0;
        started(set);
        for (int i = 1; i <= 1050; i++) {
            CHECK_OK(papi_sde_inc_counter(created, 1));
            CHECK_EQ(calls, i / 100);
        }
        CHECK_EQ(stop_one(set), 1050);
    }
}

TEST(resets_do_not_move_the_deadlines)
{
    long long total = 0;
    created = create_counter("created", PAPI_SDE_DELTA);
    int set = WATCH(SDE("created"), 100, count_call);
    for (int i = 1; i <= 50; i++) {
        CHECK_OK(papi_sde_inc_counter(created, 70));
        CHECK_OK(PAPI_accum(set, &total));
        CHECK_EQ(calls, i * 70 / 100);
    }
    CHECK_EQ(total, 50 * 70);
}

static void *increment(void *unused)
{
    for (int i = 0; i < 50025; i++)
        CHECK_OK(papi_sde_inc_counter(created, 1));
    variable += 1000;
    return unused;
}

static void *own_the_sets(void *unused)
{
    WATCH(SDE("created"), 1000, count_call);
    WATCH(SDE("variable"), 1000, count_call);
    run_in_thread(increment, NULL);
    run_in_thread(increment, NULL);
    AWAIT(calls == 102);
    CHECK_EQ(calls_elsewhere, 0);
    return unused;
}

TEST(the_handler_runs_on_the_owner_whoever_counts)
{
    created = create_counter("created", PAPI_SDE_DELTA);
    register_variable("variable", PAPI_SDE_DELTA, &variable);
    run_in_thread(own_the_sets, NULL);
}

TEST(a_quiet_counter_interrupts_nothing_and_then_loses_nothing)
{
    register_variable("variable", PAPI_SDE_DELTA, &variable);
    int set = STOPPED_SET(SDE("variable"));
    owner = pthread_self();
    CHECK_OK(PAPI_overflow(set, code_of(SDE("variable")), 100, PAPI_OVERFLOW_FORCE_SW, count_call));
    started(set);
    variable += 99;
    CHECK_EQ(poll(NULL, 0, 500), 0);
    variable += 5000;
    AWAIT(calls == 50);
    variable += 5000;
    CHECK_EQ(stop_one(set), 10099);
    CHECK_EQ(calls, 100);
}

TEST(reading_and_counting_never_deadlock_with_the_handler)
{
    created = create_counter("created", PAPI_SDE_DELTA);
    register_variable("variable", PAPI_SDE_DELTA, &variable);
    int set = WATCH(SDE("variable"), 1000, count_call);
    while (calls < 500) {
        variable++;
        CHECK_OK(papi_sde_inc_counter(created, 1));
        CHECK_EQ(read_one(set), variable);
    }
}

TEST(overflow_may_be_set_before_the_event_is_registered)
{
    library();
    int sets[] = {WATCH(SDE("variable"), 10, count_call), WATCH(SDE("created"), 10, count_call)};
    usleep(20000);
    register_variable("variable", PAPI_SDE_DELTA, &variable);
    variable = 30;
    AWAIT(calls == 3);
    CHECK_OK(papi_sde_inc_counter(create_counter("created", PAPI_SDE_DELTA), 29));
    CHECK_EQ(stop_one(sets[0]), 30);
    CHECK_EQ(stop_one(sets[1]), 29);
    CHECK_EQ(calls, 5);
}

static int thread_count(void)
{
    int entries = 0;
    DIR *tasks = opendir("/proc/self/task");
    while (readdir(tasks))
        entries++;
    closedir(tasks);
    return entries - 2;
}

TEST(disarming_or_removing_the_event_ends_the_polling)
{
    register_variable("variable", PAPI_SDE_DELTA, &variable);
    int set = STOPPED_SET(SDE("variable"));
    CHECK_EQ(thread_count(), 1);
    armed(set, SDE("variable"), 10, count_call);
    CHECK_EQ(thread_count(), 2);
    armed(set, SDE("variable"), 0, count_call);
    AWAIT(thread_count() == 1);
    stop_one(started(armed(set, SDE("variable"), 10, count_call)));
    CHECK_OK(PAPI_remove_named_event(set, SDE("variable")));
    AWAIT(thread_count() == 1);
}

TEST(an_armed_counter_may_be_unregistered)
{
    long long value;
    register_variable("variable", PAPI_SDE_DELTA, &variable);
    int set = WATCH(SDE("variable"), 10, count_call);
    CHECK_OK(papi_sde_unregister_counter(library(), "variable"));
    usleep(5000);
    CHECK_STATUS(PAPI_stop(set, &value), PAPI_EINVAL);
    destroy_set(set);
}
