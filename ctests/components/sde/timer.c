/* The POSIX timer that drives the polling of counters which do not report their own changes. */
#include "machine.h"
#include "sde.h"

#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>

enum { THRESHOLD = 1000000000, NO_TIMER = -1 };

static atomic_long polls;
static atomic_int polling_thread;
static atomic_llong step;
static __thread bool is_program_thread;

/* Grows by `step` at each poll, and never for the set itself, so that no call is due. */
static long long note_poll(void *unused)
{
    static long long value;
    (void)unused;
    if (is_program_thread)
        return 0;
    polling_thread = syscall(SYS_gettid);
    polls++;
    return value += step;
}

static int watch(papi_sde_fptr_t callback)
{
    is_program_thread = true;
    CHECK_OK(papi_sde_register_counter_cb(library(), "c", PAPI_SDE_DELTA, PAPI_SDE_long_long, callback, NULL));
    int set = WATCH(SDE("c"), THRESHOLD, count_call);
    AWAIT(polls);
    return set;
}

/* The kernel's id of the timer that signals the polling thread. */
static int polling_timer(void)
{
    int id = NO_TIMER, found = NO_TIMER, thread;
    char line[128];
    FILE *timers = fopen("/proc/self/timers", "r");
    if (!timers)
        skip("this kernel does not list a process's timers in /proc");
    while (fgets(line, sizeof line, timers))
        if (sscanf(line, "ID: %d", &id) != 1 && sscanf(line, "notify: signal/tid.%d", &thread) == 1 && thread == polling_thread)
            found = id;
    fclose(timers);
    return found;
}

static long long nanoseconds_left(int timer)
{
    struct itimerspec setting;
    CHECK_EQ(syscall(SYS_timer_gettime, timer, &setting), 0);
    return setting.it_value.tv_sec * 1000LL * MILLISECOND + setting.it_value.tv_nsec;
}

static void await_polls(int count)
{
    long goal = polls + count;
    AWAIT(polls >= goal);
}

TEST(it_is_aimed_at_the_polling_thread_while_an_event_is_armed)
{
    int set = watch(note_poll);
    CHECK(polling_thread != getpid());
    int timer = polling_timer();
    CHECK(timer != NO_TIMER);
    await_polls(30);
    stop_one(set);
    /* The tick that was asked for is the last, and the longest period is 100 ms. */
    usleep(300000);
    long polls_when_stopped = polls;
    CHECK_EQ(nanoseconds_left(timer), 0);
    usleep(150000);
    CHECK_EQ(polls, polls_when_stopped);
    armed(set, SDE("c"), 0, count_call);
    CHECK_EQ(polling_timer(), NO_TIMER);
}

TEST(its_period_follows_the_counter)
{
    watch(note_poll);
    int timer = polling_timer();
    AWAIT(nanoseconds_left(timer) > 80 * MILLISECOND);
    CHECK_RANGE(nanoseconds_left(timer), 0, 100 * MILLISECOND);
    /* 26 steps lead from the longest period to the shortest. */
    step = THRESHOLD / 5;
    await_polls(30);
    for (int look = 0; look < 100; look++, usleep(100))
        CHECK_RANGE(nanoseconds_left(timer), 0, MILLISECOND / 10);
}

TEST(without_it_the_polling_stands_still)
{
    step = THRESHOLD / 5;
    watch(note_poll);
    await_polls(100);
    CHECK_EQ(syscall(SYS_timer_delete, polling_timer()), 0);
    long before = polls;
    usleep(500000);
    /* A tick or two were under way. With the timer there would be thousands. */
    CHECK_RANGE(polls - before, 0, 3);
}

static atomic_int signals_handled;

static void count_signal(int signal)
{
    (void)signal;
    signals_handled++;
}

TEST(the_program_keeps_its_action_for_the_signal_and_never_gets_a_tick)
{
    void (*actions[])(int) = {SIG_DFL, count_signal, SIG_IGN};
    for (int i = 0; i < LENGTH(actions); i++) {
        polls = 0;
        signal(SIGSTKFLT, actions[i]);
        int set = watch(note_poll);
        await_polls(20);
        CHECK(signal(SIGSTKFLT, actions[i]) == actions[i]);
        stop_one(set);
        destroy_set(set);
    }
    CHECK_EQ(signals_handled, 0);
}

static long long unblock_every_signal(void *unused)
{
    sigset_t none;
    sigemptyset(&none);
    if (!is_program_thread && polls > 0)
        pthread_sigmask(SIG_SETMASK, &none, NULL);
    return note_poll(unused);
}

TEST(a_callback_that_unblocks_signals_does_not_let_a_tick_end_the_process)
{
    watch(unblock_every_signal);
    await_polls(20);
}

static void poll_anew(void)
{
    int parents_thread = polling_thread;
    CHECK_EQ(posix_timers(), 0);
    polls = 0;
    watch(note_poll);
    CHECK(polling_thread != parents_thread && polling_timer() != NO_TIMER);
    await_polls(10);
}

static void become_another_program(void)
{
    step = THRESHOLD / 5;
    poll_anew();
    execl("/bin/sleep", "sleep", "0.05", NULL);
    CHECK(!"exec returned");
}

TEST(a_child_has_its_own_and_exec_leaves_no_tick_behind)
{
    watch(note_poll);
    run_in_child(poll_anew);
    run_in_child(become_another_program);
    await_polls(3);
}
