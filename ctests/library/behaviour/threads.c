/* Any thread may call anything at any time, and leaves nothing behind. */
#include "counting.h"
#include "machine.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <unistd.h>

enum { THREADS = 8 };
static pthread_barrier_t together;
static atomic_bool finished;

static void start_all(pthread_t threads[THREADS], void *(*body)(void *))
{
    for (intptr_t i = 0; i < THREADS; i++)
        threads[i] = start_thread(body, (void *)i);
}

static void join_all(const pthread_t threads[THREADS])
{
    for (int i = 0; i < THREADS; i++)
        join_thread(threads[i]);
}

static void run_all(void *(*body)(void *))
{
    pthread_t threads[THREADS];
    pthread_barrier_init(&together, NULL, THREADS);
    start_all(threads, body);
    join_all(threads);
}

static void *count_own_pages(void *number)
{
    int set = SET_OF(PAGE_FAULTS), pages = 100 * (1 + (intptr_t)number);
    CHECK_OK(PAPI_start(set));
    pthread_barrier_wait(&together);
    touch_pages(pages);
    pthread_barrier_wait(&together);
    CHECK_FAULTS(stop_one(set), pages);
    return NULL;
}

TEST(unregistered_threads_count_their_own_events)
{
    init_papi();
    run_all(count_own_pages);
}

static void *initialise_and_count(void *number)
{
    pthread_barrier_wait(&together);
    init_papi();
    CHECK_OK(PAPI_thread_init(pthread_self));
    return count_own_pages(number);
}

TEST(threads_may_initialise_at_the_same_time)
{
    run_all(initialise_and_count);
    CHECK_EQ(PAPI_is_initialized(), PAPI_LOW_LEVEL_INITED | PAPI_THREAD_LEVEL_INITED);
}

static unsigned long always_seven(void)
{
    return 7;
}

TEST(the_callers_thread_numbering_does_not_affect_counts)
{
    init_papi();
    CHECK_OK(PAPI_thread_init(always_seven));
    CHECK_EQ(PAPI_thread_id(), 7);
    run_all(count_own_pages);
}

static void *create_many_sets(void *unused)
{
    int running = SET_OF(PAGE_FAULTS), sets[300];
    CHECK_OK(PAPI_start(running));
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < LENGTH(sets); i++) {
            sets[i] = SET_OF(NULL);
            CHECK(read_one(running) >= 0);
        }
        /* Were a handle given to two threads, one of them would fail to destroy it. */
        for (int i = 0; i < LENGTH(sets); i++)
            destroy_set(sets[i]);
    }
    return unused;
}

TEST(sets_are_read_while_other_threads_create_thousands)
{
    init_papi();
    run_all(create_many_sets);
}

static void *read_stop_and_destroy(void *argument)
{
    int set = *(int *)argument;
    touch_pages(1000);
    CHECK_FAULTS(read_one(set), 200);
    CHECK_FAULTS(stop_one(set), 200);
    destroy_set(set);
    return NULL;
}

TEST(one_thread_stops_and_destroys_the_set_of_another)
{
    init_papi();
    int set = SET_OF(PAGE_FAULTS);
    CHECK_OK(PAPI_start(set));
    touch_pages(200);
    run_in_thread(read_stop_and_destroy, &set);
    CHECK_STATUS(PAPI_start(set), PAPI_ENOEVST);
    CHECK_FAULTS(count_touching(SET_OF(PAGE_FAULTS), 100), 100);
}

static int shared_set;

static void *read_shared_set(void *unused)
{
    long long previous = 0;
    for (int round = 0; round < 2000; round++) {
        long long count = read_one(shared_set);
        CHECK(count >= previous);
        previous = count;
    }
    return unused;
}

TEST(many_threads_read_one_set)
{
    pthread_t threads[THREADS];
    init_papi();
    shared_set = SET_OF(TASK_CLOCK);
    CHECK_OK(PAPI_start(shared_set));
    start_all(threads, read_shared_set);
    read_shared_set(NULL);
    join_all(threads);
}

static void *start_and_exit(void *set)
{
    *(int *)set = SET_OF(PAGE_FAULTS);
    CHECK_OK(PAPI_start(*(int *)set));
    touch_pages(300);
    return NULL;
}

TEST(a_set_is_stopped_after_its_thread_has_exited)
{
    int set;
    init_papi();
    run_in_thread(start_and_exit, &set);
    CHECK_FAULTS(stop_one(set), 300);
    destroy_set(set);
}

static void *count_and_tidy_up(void *unused)
{
    int set = SET_OF(PAGE_FAULTS);
    CHECK_FAULTS(count_touching(set, 10), 10);
    CHECK_OK(PAPI_set_thr_specific(PAPI_USR1_TLS, &set));
    destroy_set(set);
    CHECK_FAILS(PAPI_start(set));
    return unused;
}

TEST(threads_that_exit_without_unregistering_leak_nothing)
{
    init_papi();
    CHECK_OK(PAPI_thread_init(pthread_self));
    for (int i = 0; i < 20; i++)
        run_in_thread(count_and_tidy_up, NULL);
    long long before = heap_in_use();
    for (int i = 0; i < 1000; i++)
        run_in_thread(count_and_tidy_up, NULL);
    CHECK_RANGE(heap_in_use() - before, -8192, 8192);
    CHECK_EQ(open_counters(), 0);
    CHECK_EQ(mapped_counters(), 0);
    int threads = 0;
    CHECK_OK(PAPI_list_threads(NULL, &threads));
    CHECK_RANGE(threads, 0, 1);
}

TEST(threads_that_exit_while_counting_leave_no_descriptors)
{
    int set;
    init_papi();
    for (int i = 0; i < 100; i++)
        run_in_thread(start_and_exit, &set);
    CHECK_EQ(open_counters(), 0);
    CHECK_EQ(mapped_counters(), 0);
}

static void *count_across_a_restart(void *unused)
{
    CHECK_OK(PAPI_start(SET_OF(PAGE_FAULTS)));
    pthread_barrier_wait(&together);
    pthread_barrier_wait(&together);
    CHECK_FAULTS(count_touching(SET_OF(PAGE_FAULTS), 100), 100);
    return unused;
}

TEST(a_thread_goes_on_after_another_shut_down_and_initialised)
{
    init_papi();
    pthread_barrier_init(&together, NULL, 2);
    pthread_t thread = start_thread(count_across_a_restart, NULL);
    pthread_barrier_wait(&together);
    PAPI_shutdown();
    CHECK_EQ(open_counters(), 0);
    init_papi();
    pthread_barrier_wait(&together);
    join_thread(thread);
}

static atomic_int rounds_completed;

/* Any of these calls may fail, since the library comes and goes, but not with a caught panic. */
static bool worked(int status)
{
    CHECK(status != PAPI_EBUG);
    return status == PAPI_OK;
}

static void *count_until_finished(void *unused)
{
    while (!finished) {
        int set = PAPI_NULL;
        long long counts[THREADS];
        if (worked(PAPI_create_eventset(&set)) && worked(try_to_count(set, PAGE_FAULTS)))
            for (int i = 0; i < 20 && worked(PAPI_read(set, counts)); i++)
                worked(PAPI_reset(set));
        rounds_completed += worked(PAPI_stop(set, counts));
        worked(PAPI_cleanup_eventset(set));
        worked(PAPI_destroy_eventset(&set));
        sched_yield();
    }
    return unused;
}

TEST(shutdown_races_with_counting_threads)
{
    pthread_t threads[THREADS];
    require_perf_events();
    start_all(threads, count_until_finished);
    for (int round = 0; round < 100; round++) {
        init_papi();
        for (int before = rounds_completed; rounds_completed == before;)
            usleep(50);
        PAPI_shutdown();
    }
    finished = true;
    join_all(threads);
    CHECK_EQ(open_counters(), 0);
    init_papi();
    CHECK_FAULTS(count_touching(SET_OF(PAGE_FAULTS), 100), 100);
}

static volatile int guarded_total;

static void *add_under_lock(void *unused)
{
    for (int round = 0; round < 500; round++) {
        CHECK_OK(PAPI_lock(PAPI_USR1_LOCK));
        int total = guarded_total;
        if (round % 50 == 0)
            usleep(1);
        guarded_total = total + 1;
        CHECK_OK(PAPI_unlock(PAPI_USR1_LOCK));
    }
    return unused;
}

TEST(the_user_lock_excludes_other_threads)
{
    init_papi();
    CHECK_OK(PAPI_thread_init(pthread_self));
    run_all(add_under_lock);
    CHECK_EQ(guarded_total, THREADS * 500);
}

static void *keep_a_pointer(void *number)
{
    void *kept = &kept;
    CHECK_OK(PAPI_get_thr_specific(PAPI_USR2_TLS, &kept));
    CHECK(kept == NULL);
    CHECK_OK(PAPI_set_thr_specific(PAPI_USR2_TLS, number));
    pthread_barrier_wait(&together);
    CHECK_OK(PAPI_get_thr_specific(PAPI_USR2_TLS, &kept));
    CHECK(kept == number);
    return NULL;
}

TEST(each_thread_keeps_its_own_pointers)
{
    init_papi();
    CHECK_OK(PAPI_thread_init(pthread_self));
    run_all(keep_a_pointer);
}
