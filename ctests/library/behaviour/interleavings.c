/* What must hold when a thread, a fork or a signal comes at an awkward moment. */
#include "counting.h"
#include "worker.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

static int shared_set;

static int inheriting(int set)
{
    PAPI_option_t option = {.inherit = {.eventset = set, .inherit = PAPI_INHERIT_ALL}};
    CHECK_OK(PAPI_set_opt(PAPI_INHERIT, &option));
    return set;
}

TEST(a_thread_created_after_a_removal_is_inherited)
{
    init_papi();
    int set = inheriting(SET_OF(PAGE_FAULTS, TASK_CLOCK));
    CHECK_OK(PAPI_remove_named_event(set, TASK_CLOCK));
    struct worker worker = start_worker_thread();
    CHECK_OK(PAPI_start(set));
    ask_to_touch(&worker, 1000);
    CHECK_FAULTS(stop_one(set), 1000);
}

TEST(a_thread_created_between_two_adds_has_every_event_of_its_process)
{
    long long counts[2];
    init_papi();
    CHECK_OK(PAPI_set_granularity(PAPI_GRN_PROC));
    int set = SET_OF(PAGE_FAULTS);
    struct worker worker = start_worker_thread();
    CHECK_OK(PAPI_add_named_event(set, MINOR_FAULTS));
    CHECK_OK(PAPI_start(set));
    ask_to_touch(&worker, 1000);
    end_worker(&worker);
    CHECK_OK(PAPI_stop(set, counts));
    CHECK_FAULTS(counts[0], 1000);
    CHECK_FAULTS(counts[1], 1000);
}

static void *borrow_and_unregister(void *unused)
{
    CHECK_FAULTS(count_touching(shared_set, 200), 200);
    CHECK_OK(PAPI_unregister_thread());
    return unused;
}

TEST(unregistering_spares_a_borrowed_set)
{
    init_papi();
    shared_set = SET_OF(PAGE_FAULTS);
    run_in_thread(borrow_and_unregister, NULL);
    CHECK_FAULTS(count_touching(shared_set, 300), 300);
}

TEST(unregistering_keeps_the_threads_sets)
{
    init_papi();
    int set = SET_OF(PAGE_FAULTS);
    CHECK_OK(PAPI_unregister_thread());
    CHECK_FAULTS(count_touching(set, 300), 300);
    destroy_set(set);
}

TEST(a_change_to_a_stopped_set_keeps_its_final_counts)
{
    init_papi();
    int set = SET_OF(PAGE_FAULTS);
    long long count = count_touching(set, 300);
    CHECK_OK(PAPI_set_multiplex(set));
    CHECK_EQ(read_one(set), count);
    CHECK_FAULTS(count_touching(set, 200), 200);
}

static void restart_inherited_set(void)
{
    long long count;
    CHECK_EQ(state_of(shared_set), PAPI_RUNNING);
    CHECK_STATUS(PAPI_read(shared_set, &count), PAPI_ECLOST);
    CHECK_OK(PAPI_stop(shared_set, NULL));
    CHECK_RANGE(count_touching(shared_set, 5000), 5000, 5200);
}

TEST(a_child_gets_no_values_from_a_running_set_until_it_restarts_it)
{
    init_papi();
    shared_set = SET_OF(PAGE_FAULTS);
    CHECK_OK(PAPI_start(shared_set));
    run_in_child(restart_inherited_set);
}

static pthread_mutex_t tools_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool locked, forking;

static void before_fork(void)
{
    forking = true;
    pthread_mutex_lock(&tools_lock);
}

static void after_fork(void)
{
    pthread_mutex_unlock(&tools_lock);
}

static void *call_under_the_lock(void *unused)
{
    pthread_mutex_lock(&tools_lock);
    locked = true;
    while (!forking)
        usleep(1000);
    destroy_set(SET_OF(PAGE_FAULTS));
    pthread_mutex_unlock(&tools_lock);
    return unused;
}

static void count_in_child(void)
{
    CHECK_RANGE(count_touching(SET_OF(PAGE_FAULTS), 5000), 5000, 5200);
}

TEST(a_fork_handler_may_wait_for_a_thread_that_calls_the_library)
{
    CHECK_EQ(pthread_atfork(before_fork, after_fork, after_fork), 0);
    init_papi();
    pthread_t thread = start_thread(call_under_the_lock, NULL);
    while (!locked)
        usleep(1000);
    run_in_child(count_in_child);
    join_thread(thread);
}

static void mask_signals(int how)
{
    sigset_t all;
    sigfillset(&all);
    CHECK_EQ(pthread_sigmask(how, &all, NULL), 0);
}

TEST(a_profile_may_be_freed_as_soon_as_its_set_has_stopped)
{
    init_papi();
    int set = SET_OF(PAGE_FAULTS);
    unsigned short *rest = mmap(NULL, sizeof *rest, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK_OK(PAPI_profil(rest, sizeof *rest, NULL, 2, set, code_of(PAGE_FAULTS), 100, PAPI_PROFIL_POSIX));
    mask_signals(SIG_BLOCK);
    CHECK_FAULTS(count_touching(set, 1000), 1000);
    CHECK_EQ(*rest, 10);
    CHECK_EQ(munmap(rest, sizeof *rest), 0);
    mask_signals(SIG_UNBLOCK);
}

static volatile int calls;

static void stop_at_once(int set, void *address, long long vector, void *context)
{
    (void)address, (void)vector, (void)context;
    calls++;
    CHECK_OK(PAPI_stop(set, NULL));
}

TEST(a_handler_that_stops_its_set_is_not_called_again)
{
    init_papi();
    int set = SET_OF(PAGE_FAULTS);
    CHECK_OK(PAPI_overflow(set, code_of(PAGE_FAULTS), 100, 0, stop_at_once));
    mask_signals(SIG_BLOCK);
    CHECK_OK(PAPI_start(set));
    touch_pages(1000);
    mask_signals(SIG_UNBLOCK);
    CHECK_EQ(calls, 1);
}

TEST(polling_does_not_wake_an_idle_process)
{
    init_papi();
    int set = inheriting(SET_OF(PAGE_FAULTS));
    CHECK_OK(PAPI_overflow(set, code_of(PAGE_FAULTS), 1000000, PAPI_OVERFLOW_FORCE_SW, stop_at_once));
    CHECK_OK(PAPI_start(set));
    CHECK_EQ(usleep(100000), 0);
}
