/* The thread that polls callbacks is out of them before the process destroys what they use. */
#include "sde.h"

#include <stdio.h>

static atomic_bool is_in_callback, is_destroyed, is_exiting;
static __thread bool is_program_thread;

static void watch(papi_sde_fptr_t callback)
{
    is_program_thread = true;
    CHECK_OK(papi_sde_register_counter_cb(library(), "c", PAPI_SDE_DELTA, PAPI_SDE_long_long, callback, NULL));
    WATCH(SDE("c"), 10, count_call);
}

/* The poller stays in it until well after the exit has begun. */
static long long outlast_the_start_of_exit(void *unused)
{
    (void)unused;
    if (!is_program_thread) {
        is_in_callback = true;
        AWAIT(is_exiting);
        usleep(50000);
        is_in_callback = false;
    }
    if (is_destroyed)
        _exit(1);
    return 0;
}

static void destroy(void)
{
    is_destroyed = true;
    bool overlaps = is_in_callback;
    /* A poller that went on would come again meanwhile. */
    usleep(150000);
    if (overlaps || is_in_callback) {
        fputs("a callback ran beside a destructor\n", stderr);
        _exit(1);
    }
}

static void *exit_during_a_callback(void *unused)
{
    (void)unused;
    AWAIT(is_in_callback);
    is_exiting = true;
    exit(0);
}

TEST(exit_waits_for_a_callback_before_even_the_newest_handler)
{
    watch(outlast_the_start_of_exit);
    atexit(destroy);
    exit_during_a_callback(NULL);
}

TEST(another_thread_exits_after_a_second_library_was_armed)
{
    static long long variable;
    register_variable("first", PAPI_SDE_DELTA, &variable);
    WATCH(SDE("first"), 10, count_call);
    atexit(destroy);
    watch(outlast_the_start_of_exit);
    run_in_thread(exit_during_a_callback, NULL);
}

TEST(another_thread_exits_after_a_library_registered_what_was_armed)
{
    is_program_thread = true;
    library();
    WATCH(SDE("c"), 10, count_call);
    atexit(destroy);
    CHECK_OK(papi_sde_register_counter_cb(library(), "c", 0, PAPI_SDE_long_long, outlast_the_start_of_exit, NULL));
    run_in_thread(exit_during_a_callback, NULL);
}

static long long never_return(void *unused)
{
    (void)unused;
    is_in_callback = !is_program_thread;
    while (!is_program_thread)
        pause();
    return 0;
}

TEST(a_callback_that_never_returns_does_not_hang_the_exit)
{
    atexit(PAPI_shutdown);
    watch(never_return);
    exit_during_a_callback(NULL);
}

static long long call_exit(void *unused)
{
    (void)unused;
    if (!is_program_thread && is_exiting)
        exit(0);
    return 0;
}

TEST(a_callback_may_exit)
{
    watch(call_exit);
    atexit(PAPI_shutdown);
    is_exiting = true;
    for (;;)
        pause();
}
