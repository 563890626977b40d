/* What overflow adds with both our libraries. sde_pairings has what holds with PAPI's libsde too. */
#include "sde.h"

#include <signal.h>

static volatile long long variable;
static void *created, *recorder;
static atomic_llong vectors[8];

static void count_vector(int set, void *address, long long vector, void *context)
{
    CHECK_RANGE(vector, 1, LENGTH(vectors) - 1);
    vectors[vector]++;
    count_call(set, address, vector, context);
}

TEST(the_vector_has_the_bit_of_each_event_that_crossed)
{
    register_variable("variable", PAPI_SDE_DELTA, &variable);
    add_to_group("variable", "sum", PAPI_SDE_SUM);
    created = create_counter("created", PAPI_SDE_DELTA);
    int set = STOPPED_SET(SDE("created"), SDE("variable"), SDE("sum"));
    armed(set, SDE("created"), 10, count_vector);
    armed(set, SDE("variable"), 10, count_vector);
    started(armed(set, SDE("sum"), 20, count_vector));
    CHECK_OK(papi_sde_inc_counter(created, 10));
    CHECK_EQ(vectors[1], 1);
    /* Valgrind delivers even a thread's signal to itself late. */
    AWAIT(vectors[1]);
    variable = 10;
    AWAIT(vectors[2] == 1);
    variable = 20;
    AWAIT(vectors[2] == 2 && vectors[4] == 1);
}

TEST(doubles_levels_and_record_counts_overflow)
{
    static volatile double seconds = 0.5;
    variable = 1005;
    CHECK_OK(papi_sde_register_counter(library(), "seconds", PAPI_SDE_DELTA, PAPI_SDE_double, (void *)&seconds));
    register_variable("level", PAPI_SDE_INSTANT, &variable);
    recorder = create_recorder("r");
    int sets[] = {WATCH(SDE("seconds"), 2, count_call), WATCH(SDE("level"), 10, count_call), WATCH(SDE("r:CNT"), 1, count_call)};
    seconds += 5.5;
    AWAIT(calls == 2);
    variable += 19;
    AWAIT(calls == 3);
    record(recorder, 0);
    AWAIT(calls == 4);
    for (int i = 0; i < LENGTH(sets); i++)
        stop_one(sets[i]);
    CHECK_EQ(calls, 4);
}

TEST(a_double_that_is_registered_late_overflows_by_its_value)
{
    static volatile double seconds;
    create_counter("loads_libsde", PAPI_SDE_DELTA);
    int set = WATCH(SDE("late"), 2, count_call);
    CHECK_OK(papi_sde_register_counter(library(), "late", PAPI_SDE_DELTA, PAPI_SDE_double, (void *)&seconds));
    seconds = 0.5;
    stop_one(set);
    CHECK_EQ(calls, 0);
}

TEST(copies_cannot_overflow)
{
    create_recorder("r");
    create_counting_set("s");
    const char *events[] = {SDE("r"), SDE("r:MED"), SDE("s")};
    for (int i = 0; i < LENGTH(events); i++) {
        int set = STOPPED_SET(events[i]);
        CHECK_STATUS(PAPI_overflow(set, code_of(events[i]), 1, 0, count_call), PAPI_EINVAL);
    }
}

TEST(two_sets_have_thresholds_of_their_own)
{
    created = create_counter("created", PAPI_SDE_DELTA);
    int often = WATCH(SDE("created"), 10, count_call), seldom = WATCH(SDE("created"), 100, count_call);
    CHECK_OK(papi_sde_inc_counter(created, 100));
    CHECK_EQ(calls, 11);
    stop_one(often);
    destroy_set(often);
    CHECK_OK(papi_sde_inc_counter(created, 100));
    CHECK_EQ(calls, 12);
    CHECK_EQ(stop_one(seldom), 200);
}

static void use_counters(int set, void *address, long long vector, void *context)
{
    long long values[3];
    CHECK_OK(papi_sde_inc_counter(created, 1));
    record(recorder, -1);
    CHECK_OK(PAPI_read(set, values));
    count_call(set, address, vector, context);
}

TEST(a_handler_may_count_record_and_read_whatever_it_interrupts)
{
    long long values[3];
    register_variable("variable", PAPI_SDE_DELTA, &variable);
    created = create_counter("created", PAPI_SDE_DELTA);
    recorder = create_recorder("r");
    int set = STOPPED_SET(SDE("variable"), SDE("created"), SDE("r:CNT"));
    started(armed(set, SDE("variable"), 500, use_counters));
    for (; calls < 1000; variable++) {
        CHECK_OK(papi_sde_inc_counter(created, 1));
        record(recorder, variable);
    }
    CHECK_OK(PAPI_stop(set, values));
    CHECK_EQ(calls, variable / 500);

    long long series = stop_one(RUNNING_SET(SDE("r"))), next = 0;
    CHECK_EQ(stop_one(RUNNING_SET(SDE("r:CNT"))), variable + calls);
    for (long long i = 0; i < variable + calls; i++)
        if (GET_SDE_RECORDER_ADDRESS(series, long long)[i] != -1)
            CHECK_EQ(GET_SDE_RECORDER_ADDRESS(series, long long)[i], next++);
    CHECK_EQ(next, variable);
}

static void restart(int set, void *address, long long vector, void *context)
{
    CHECK_EQ(stop_one(set), 10);
    started(set);
    count_call(set, address, vector, context);
}

TEST(a_handler_may_restart_its_set)
{
    register_variable("variable", PAPI_SDE_DELTA, &variable);
    WATCH(SDE("variable"), 10, restart);
    for (int round = 1; round <= 20; round++) {
        variable += 10;
        AWAIT(calls == round);
    }
}

TEST(overflow_goes_on_after_a_write)
{
    created = create_counter("created", PAPI_SDE_RW);
    CHECK_OK(papi_sde_inc_counter(created, 5000));
    int set = WATCH(SDE("created"), 10, count_call);
    CHECK_OK(PAPI_write(set, &(long long){0}));
    CHECK_OK(papi_sde_inc_counter(created, 20));
    CHECK_EQ(calls, 2);
}

TEST(calls_beyond_the_bound_are_dropped)
{
    created = create_counter("created", PAPI_SDE_DELTA);
    int set = WATCH(SDE("created"), 1, count_call);
    CHECK_OK(papi_sde_inc_counter(created, 1LL << 40));
    CHECK_EQ(stop_one(set), 1LL << 40);
    CHECK_EQ(calls, 65536);
}

static void *watch_and_end(void *unused)
{
    WATCH(SDE("variable"), 10, count_call);
    return unused;
}

static void end_every_thread(void)
{
    run_in_thread(watch_and_end, NULL);
    watch_and_end(NULL);
    pthread_exit(NULL);
}

TEST(polling_does_not_keep_a_process_alive)
{
    register_variable("variable", PAPI_SDE_DELTA, &variable);
    run_in_child(end_every_thread);
}

static void *cross_often(void *unused)
{
    for (int i = 0; i < 1000; i++)
        CHECK_OK(papi_sde_inc_counter(created, 1));
    return unused;
}

TEST(crossings_on_other_threads_queue_one_signal)
{
    sigset_t papis;
    sigemptyset(&papis);
    sigaddset(&papis, SIGRTMIN + 2);
    created = create_counter("created", PAPI_SDE_DELTA);
    WATCH(SDE("created"), 1, count_call);
    pthread_sigmask(SIG_BLOCK, &papis, NULL);
    run_in_thread(cross_often, NULL);
    CHECK_EQ(calls, 0);
    CHECK_EQ(sigtimedwait(&papis, NULL, &(struct timespec){0}), SIGRTMIN + 2);
    CHECK_EQ(sigtimedwait(&papis, NULL, &(struct timespec){0}), -1);
}
