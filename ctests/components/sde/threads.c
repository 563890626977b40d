/* Threads and fork. */
#include "sde.h"

#include <malloc.h>
#include <stdio.h>

enum { THREADS = 4, ROUNDS = 20000 };

static void *created, *recorder, *counting_set;
static atomic_bool finished;

static void use_everything(long long key)
{
    CHECK_OK(papi_sde_inc_counter(created, 1));
    record(recorder, key);
    CHECK_OK(papi_sde_counting_set_insert(counting_set, sizeof key, sizeof key, &key, 0));
}

static void create_everything(void)
{
    created = create_counter("created", PAPI_SDE_DELTA);
    recorder = create_recorder("r");
    counting_set = create_counting_set("s");
    add_to_group("created", "max", PAPI_SDE_MAX);
}

static void *produce(void *unused)
{
    for (int i = 0; i < ROUNDS; i++)
        use_everything(i % 100);
    return unused;
}

TEST(nothing_is_lost_between_threads_or_between_intervals)
{
    pthread_t threads[THREADS];
    long long totals[2] = {0};
    create_everything();
    int set = RUNNING_SET(SDE("created"), SDE("max"));
    for (int i = 0; i < THREADS; i++)
        threads[i] = start_thread(produce, NULL);
    for (int i = 0; i < THREADS; i++)
        while (pthread_tryjoin_np(threads[i], NULL) != 0)
            CHECK_OK(PAPI_accum(set, totals));
    CHECK_OK(PAPI_accum(set, totals));
    CHECK_EQ(totals[0], THREADS * ROUNDS);
    CHECK_EQ(totals[1], THREADS * ROUNDS);
    CHECK_EQ(stop_one(RUNNING_SET(SDE("r:CNT"))), THREADS * ROUNDS);
    CHECK_EQ(consume_list(stop_one(RUNNING_SET(SDE("s")))), THREADS * ROUNDS);
}

static long long load(void *variable)
{
    return *(long long *)variable;
}

static atomic_long good_reads;

static void *read_while_they_come_and_go(void *event)
{
    for (int set = SET_OF(event); !finished;) {
        long long value;
        CHECK_OK(PAPI_start(set));
        for (int i = 0; i < 100 && PAPI_read(set, &value) == PAPI_OK; i++) {
            /* -1 is from before the first registration. */
            CHECK(value == 1 || value == -1);
            good_reads += value == 1;
        }
        PAPI_stop(set, &value);
    }
    return NULL;
}

TEST(no_read_touches_what_was_unregistered)
{
    static volatile long long variable;
    init_papi();
    pthread_t readers[] = {
        start_thread(read_while_they_come_and_go, SDE("variable")), start_thread(read_while_they_come_and_go, SDE("callback"))};
    for (int i = 0; i < ROUNDS / 10 || good_reads < ROUNDS; i++) {
        variable = 1;
        register_variable("variable", PAPI_SDE_INSTANT, &variable);
        CHECK_OK(papi_sde_register_counter_cb(library(), "callback", PAPI_SDE_INSTANT, PAPI_SDE_long_long, load, (void *)&variable));
        run_loop(5000);
        CHECK_OK(papi_sde_shutdown(library()));
        variable = 666;
        run_loop(1000);
    }
    finished = true;
    join_thread(readers[0]);
    join_thread(readers[1]);
}

static void *add_and_remove(void *event)
{
    int set = SET_OF(event);
    for (int i = 0; i < ROUNDS; i++) {
        CHECK_OK(PAPI_remove_named_event(set, event));
        CHECK_OK(PAPI_add_named_event(set, event));
    }
    finished = true;
    return NULL;
}

TEST(an_event_can_be_added_while_it_is_unregistered)
{
    static long long variable;
    init_papi();
    pthread_t adder = start_thread(add_and_remove, SDE("variable"));
    while (!finished) {
        register_variable("variable", PAPI_SDE_INSTANT, &variable);
        CHECK_OK(papi_sde_unregister_counter(library(), "variable"));
    }
    join_thread(adder);
}

static long long unregister_itself(void *unused)
{
    (void)unused;
    CHECK_OK(papi_sde_unregister_counter(library(), "callback"));
    return 0;
}

TEST(a_callback_may_unregister_itself)
{
    long long value;
    CHECK_OK(papi_sde_register_counter_cb(library(), "callback", PAPI_SDE_DELTA, PAPI_SDE_int, unregister_itself, NULL));
    CHECK_STATUS(PAPI_read(RUNNING_SET(SDE("callback")), &value), PAPI_EINVAL);
}

TEST(names_that_come_and_go_take_no_more_memory)
{
    char name[32];
    size_t settled = 0;
    for (int i = 0; i < ROUNDS; i++) {
        snprintf(name, sizeof name, "task %05d", i);
        create_counter(name, PAPI_SDE_DELTA);
        add_to_group(name, "all", PAPI_SDE_SUM);
        CHECK_OK(papi_sde_describe_counter(library(), name, name));
        CHECK_OK(papi_sde_unregister_counter(library(), name));
        if (i == 1000)
            settled = mallinfo2().uordblks;
    }
    CHECK_RANGE(mallinfo2().uordblks, 0, settled + 4096);
}

static void *hold_every_lock_in_turn(void *unused)
{
    for (int set = RUNNING_SET(SDE("max"), SDE("variable")); !finished;) {
        long long values[2];
        use_everything(0);
        CHECK_OK(papi_sde_reset_recorder(recorder));
        create_counter("passing", PAPI_SDE_DELTA);
        CHECK_OK(papi_sde_unregister_counter(library(), "passing"));
        CHECK_OK(PAPI_read(set, values));
    }
    return unused;
}

static volatile long long variable;

static void use_and_shut_down(void)
{
    int set = WATCH(SDE("variable"), 10, count_call);
    calls = 0;
    variable += 10;
    AWAIT(calls == 1);
    CHECK_EQ(stop_one(set), 10);
    use_everything(1);
    CHECK_OK(papi_sde_shutdown(library()));
}

TEST(a_child_inherits_no_held_lock_and_polls_for_itself)
{
    create_everything();
    register_variable("variable", PAPI_SDE_DELTA, &variable);
    int set = WATCH(SDE("variable"), 10, count_call);
    pthread_t thread = start_thread(hold_every_lock_in_turn, NULL);
    for (int i = 0; i < 100; i++)
        run_in_child(use_and_shut_down);
    finished = true;
    join_thread(thread);
    variable += 20;
    AWAIT(calls == 2);
    CHECK_EQ(stop_one(set), 20);
}

static void *add_events(void *unused)
{
    while (!finished)
        destroy_set(SET_OF(SDE("variable")));
    return unused;
}

/* Here libsde installs its fork handlers after libpapi, which makes them run first. */
TEST(a_fork_does_not_wait_for_a_thread_that_waits_for_libsde)
{
    destroy_set(STOPPED_SET(TASK_CLOCK));
    create_everything();
    register_variable("variable", PAPI_SDE_DELTA, &variable);
    pthread_t thread = start_thread(add_events, NULL);
    for (int i = 0; i < 100; i++)
        run_in_child(use_and_shut_down);
    finished = true;
    join_thread(thread);
}
