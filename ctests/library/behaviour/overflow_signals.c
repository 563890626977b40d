/* Overflow follows PAPI's signal, survives what the program does with SIGURG, and never ends the process. */
#include "counting.h"
#include "machine.h"

#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define PAPIS_SIGNAL (SIGRTMIN + 2)

static volatile sig_atomic_t calls, own_signals;

static void count_call(int set, void *address, long long vector, void *context)
{
    (void)set, (void)address, (void)vector, (void)context;
    calls++;
}

static void count_own_signal(int number)
{
    (void)number;
    own_signals++;
}

static int armed(int set, int threshold, int flags)
{
    CHECK_OK(PAPI_overflow(set, code_of(MINOR_FAULTS), threshold, flags, count_call));
    return set;
}

static int every(int faults, int flags)
{
    init_papi();
    return armed(SET_OF(MINOR_FAULTS), faults, flags);
}

static void change_mask(int how, int number)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    CHECK_OK(pthread_sigmask(how, &one, NULL));
}

/* With 0 it blocks all. */
static void block_all_but(int number)
{
    sigset_t others;
    sigfillset(&others);
    sigdelset(&others, number);
    CHECK_OK(pthread_sigmask(SIG_SETMASK, &others, NULL));
}

/* Takes this thread's pending signals of one number, and counts them. */
static int take_pending(int number)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    int count = 0;
    while (sigtimedwait(&one, NULL, &(struct timespec){0}) == number)
        count++;
    return count;
}

/* The harness ends a test in which they never come. */
static void compute_until_calls(int wanted)
{
    while (calls < wanted)
        spin(MILLISECOND);
}

TEST(the_signal_is_papis)
{
    init_papi();
    CHECK_EQ(PAPI_get_component_info(0)->hardware_intr_sig, PAPIS_SIGNAL);
}

TEST(no_call_comes_while_the_signal_is_blocked_and_none_is_lost)
{
    for (int flags = 0; flags <= PAPI_OVERFLOW_FORCE_SW; flags += PAPI_OVERFLOW_FORCE_SW) {
        int set = every(100, flags);
        calls = 0;
        CHECK_OK(PAPI_start(set));
        change_mask(SIG_BLOCK, PAPIS_SIGNAL);
        touch_pages(1000);
        spin(30 * MILLISECOND);
        CHECK_EQ(calls, 0);
        change_mask(SIG_UNBLOCK, PAPIS_SIGNAL);
        compute_until_calls(10);

        change_mask(SIG_BLOCK, PAPIS_SIGNAL);
        touch_pages(1000);
        spin(30 * MILLISECOND);
        CHECK_FAULTS(stop_one(set), 2000);
        CHECK_EQ(calls, 10);
        change_mask(SIG_UNBLOCK, PAPIS_SIGNAL);
        CHECK_EQ(calls, 20);
    }
}

TEST(calls_come_while_only_papis_signal_is_open)
{
    int set = every(100, 0);
    CHECK_OK(PAPI_start(set));
    block_all_but(PAPIS_SIGNAL);
    touch_pages(1000);
    compute_until_calls(10);
    CHECK_FAULTS(stop_one(set), 1000);
    CHECK_EQ(calls, 10);
}

TEST(sigurg_may_be_taken_or_ignored_before_the_start)
{
    sighandler_t actions[] = {count_own_signal, SIG_IGN, SIG_DFL};
    for (int i = 0; i < LENGTH(actions); i++) {
        int set = every(100, 0);
        signal(SIGURG, actions[i]);
        calls = own_signals = 0;
        CHECK_OK(PAPI_start(set));
        touch_pages(1000);
        CHECK_EQ(calls, 10);
        raise(SIGURG);
        CHECK_EQ(own_signals, actions[i] == count_own_signal);
        CHECK_OK(PAPI_stop(set, NULL));
        destroy_set(set);
        CHECK(signal(SIGURG, SIG_DFL) == actions[i]);
    }
}

TEST(sigurg_may_be_taken_or_ignored_while_the_set_runs)
{
    sighandler_t actions[] = {count_own_signal, SIG_IGN, SIG_DFL};
    for (int i = 0; i < LENGTH(actions); i++) {
        int set = every(100, 0);
        calls = 0;
        CHECK_OK(PAPI_start(set));
        signal(SIGURG, actions[i]);
        touch_pages(1000);
        compute_until_calls(10);

        /* Now each overflow interrupts again, and the program gets only its own signals. */
        own_signals = 0;
        touch_pages(1000);
        CHECK_EQ(calls, 20);
        raise(SIGURG);
        CHECK_EQ(own_signals, actions[i] == count_own_signal);
        CHECK_FAULTS(stop_one(set), 2000);
        destroy_set(set);
        CHECK(signal(SIGURG, SIG_DFL) == actions[i]);
    }
}

TEST(an_earlier_action_comes_back_whole)
{
    struct sigaction earlier = {.sa_handler = count_own_signal, .sa_flags = SA_NODEFER}, now;
    sigaddset(&earlier.sa_mask, SIGUSR1);
    CHECK_OK(sigaction(SIGURG, &earlier, NULL));
    destroy_set(every(100, 0));
    CHECK_OK(sigaction(SIGURG, NULL, &now));
    CHECK(now.sa_handler == count_own_signal && now.sa_flags & SA_NODEFER && !(now.sa_flags & SA_SIGINFO));
    CHECK(sigismember(&now.sa_mask, SIGUSR1) && !sigismember(&now.sa_mask, PAPIS_SIGNAL));
}

TEST(a_handler_that_the_program_has_removed_again_stays_removed)
{
    struct sigaction found;
    int set = every(100, 0);
    CHECK_OK(PAPI_start(set));
    CHECK_OK(sigaction(SIGURG, &(struct sigaction){.sa_handler = count_own_signal}, &found));
    touch_pages(1000);
    compute_until_calls(10);
    CHECK_OK(sigaction(SIGURG, &found, NULL));
    own_signals = 0;
    raise(SIGURG);
    touch_pages(1000);
    CHECK_EQ(own_signals, 0);
    CHECK_EQ(calls, 20);
    stop_one(set);
    destroy_set(set);
    CHECK(signal(SIGURG, SIG_DFL) == SIG_DFL);
}

static sigjmp_buf before_the_signal;

static void count_and_jump(int number)
{
    own_signals++;
    siglongjmp(before_the_signal, number);
}

TEST(the_programs_handler_may_leave_by_a_jump)
{
    signal(SIGURG, count_and_jump);
    CHECK_OK(PAPI_start(every(100, 0)));
    for (volatile int round = 0; round < 10; round++)
        if (sigsetjmp(before_the_signal, 1) == 0)
            raise(SIGURG);
    CHECK_EQ(own_signals, 10);
}

static void *keep_signalling(void *thread)
{
    while (pthread_kill(*(pthread_t *)thread, SIGURG) == 0)
        usleep(1000);
    return NULL;
}

TEST(the_programs_own_sigurg_still_ends_a_wait)
{
    static pthread_t self;
    int ends[2];
    CHECK_OK(sigaction(SIGURG, &(struct sigaction){.sa_handler = count_own_signal}, NULL));
    CHECK_OK(PAPI_start(every(100, 0)));
    CHECK_OK(pipe(ends));
    self = pthread_self();
    start_thread(keep_signalling, &self);
    CHECK(read(ends[0], &(char){0}, 1) == -1);
}

TEST(a_blocked_signal_does_not_fill_the_queue)
{
    /* The second mask lets the kernel's signal through. */
    int open_signals[] = {0, SIGURG};
    for (int i = 0; i < LENGTH(open_signals); i++) {
        int set = every(1, 0);
        block_all_but(open_signals[i]);
        for (int round = 0; round < 20; round++)
            CHECK_FAULTS(count_touching(set, 100), 100);
        /* One that the library sent, and one of its timer. */
        CHECK_RANGE(take_pending(PAPIS_SIGNAL), 1, 2);
        CHECK_EQ(take_pending(SIGIO), 0);
        destroy_set(set);
    }
}

TEST(a_signal_that_the_program_waited_for_does_not_end_the_calls)
{
    int set = every(100, 0);
    change_mask(SIG_BLOCK, PAPIS_SIGNAL);
    count_touching(set, 1000);
    CHECK(take_pending(PAPIS_SIGNAL) > 0);
    count_touching(set, 1000);
    change_mask(SIG_UNBLOCK, PAPIS_SIGNAL);
    CHECK_EQ(calls, 20);
}

TEST(a_full_queue_costs_neither_the_process_nor_counts_nor_calls)
{
    CHECK_OK(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){0, 0}));
    int set = every(100, 0);
    CHECK_OK(PAPI_start(set));
    change_mask(SIG_BLOCK, PAPIS_SIGNAL);
    touch_pages(1000);
    change_mask(SIG_UNBLOCK, PAPIS_SIGNAL);
    touch_pages(1000);
    CHECK_FAULTS(stop_one(set), 2000);
    CHECK_EQ(calls, 20);
}

/* This program, executed again, unblocks every signal and ends. */
__attribute__((constructor)) static void be_the_new_program(void)
{
    if (getenv("TEST_IS_NEW_PROGRAM")) {
        sigset_t none;
        sigemptyset(&none);
        _exit(sigprocmask(SIG_SETMASK, &none, NULL));
    }
}

static void execute_a_program(void)
{
    setenv("TEST_IS_NEW_PROGRAM", "1", 1);
    CHECK(execl(PAPI_get_executable_info()->fullname, "new", NULL) == 0);
}

static int flags_of_child, open_signal_of_child;

static void execute_with_overflows_pending(void)
{
    int running = every(10, flags_of_child), stopped = every(10, flags_of_child);
    CHECK_OK(PAPI_start(running));
    block_all_but(open_signal_of_child);
    count_touching(stopped, 100);
    spin(30 * MILLISECOND);
    execute_a_program();
}

TEST(a_pending_overflow_does_not_kill_after_exec)
{
    require_perf_events();
    for (flags_of_child = 0; flags_of_child <= PAPI_OVERFLOW_FORCE_SW; flags_of_child += PAPI_OVERFLOW_FORCE_SW)
        for (open_signal_of_child = 0; open_signal_of_child <= SIGURG; open_signal_of_child += SIGURG)
            run_in_child(execute_with_overflows_pending);
}

/* The kernel faults as it fills the new stack, after the old handlers are gone. */
TEST(an_overflow_during_exec_does_not_kill)
{
    require_kernel_counting();
    init_papi();
    int set = SET_OF(MINOR_FAULTS);
    set_domain(set, PAPI_DOM_USER | PAPI_DOM_KERNEL);
    CHECK_OK(PAPI_start(armed(set, 1, 0)));
    execute_a_program();
}

TEST(a_pending_signal_does_not_kill_after_the_last_overflow_is_off)
{
    int set = every(100, 0);
    change_mask(SIG_BLOCK, PAPIS_SIGNAL);
    count_touching(set, 1000);
    PAPI_shutdown();
    change_mask(SIG_UNBLOCK, PAPIS_SIGNAL);
    CHECK_EQ(calls, 0);
}
