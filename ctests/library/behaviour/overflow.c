/* PAPI_overflow calls the handler once for each threshold, on the owning thread, and loses no counts. */
#include "counting.h"
#include "machine.h"

#include <errno.h>
#include <signal.h>
#include <stdint.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

/* What the handlers saw on this thread. */
static __thread volatile struct {
    int calls, calls_by_event[3], calls_in_touch_code, set;
    long long last_count;
} seen;

static void *address_in(const ucontext_t *context)
{
#ifdef __x86_64__
    return (void *)context->uc_mcontext.gregs[REG_RIP];
#else
    return (void *)context->uc_mcontext.pc;
#endif
}

static void record(int set, void *address, long long vector, void *context)
{
    int index, number = 1;
    CHECK_OK(PAPI_get_overflow_event_index(set, vector, &index, &number));
    CHECK(number == 1 && vector == 1LL << index && address == address_in(context));
    seen.calls_by_event[index]++;
    seen.calls++;
    seen.calls_in_touch_code += (uintptr_t)address - (uintptr_t)touch_code < TOUCH_CODE_BYTES;
    seen.set = set;
}

static int armed(int set, const char *event, int threshold, int flags, PAPI_overflow_handler_t handler)
{
    CHECK_OK(PAPI_overflow(set, code_of(event), threshold, flags, handler));
    return set;
}

static int every_100_faults(PAPI_overflow_handler_t handler)
{
    return armed(SET_OF(PAGE_FAULTS), PAGE_FAULTS, 100, 0, handler);
}

TEST(the_handler_gets_the_set_and_the_interrupted_address)
{
    init_papi();
    int set = every_100_faults(record);
    CHECK_EQ(state_of(set), PAPI_STOPPED | PAPI_OVERFLOWING);
    CHECK_FAULTS(count_touching(set, 5000), 5000);
    CHECK_EQ(seen.calls, 50);
    CHECK_EQ(seen.calls_in_touch_code, 50);
    CHECK_EQ(seen.set, set);
}

static void count_call(int set, void *address, long long vector, void *context)
{
    (void)set, (void)address, (void)vector, (void)context;
    seen.calls++;
}

/* Recent kernels serve the first fault on the clock's page only at a second try. */
TEST(a_threshold_of_one_page_fault_lets_the_program_advance)
{
    long long faults;
    init_papi();
    int set = armed(SET_OF(PAGE_FAULTS), PAGE_FAULTS, 1, 0, count_call);
    CHECK_OK(PAPI_start(set));
    clock_gettime(CLOCK_MONOTONIC, &(struct timespec){0});
    touch_pages(100);
    CHECK_OK(PAPI_stop(set, &faults));
    CHECK(faults >= 100 && seen.calls >= 100 && seen.calls <= faults);
}

TEST(any_event_of_a_set_may_overflow)
{
    init_papi();
    int sets[] = {
        SET_OF(PAGE_FAULTS, TASK_CLOCK, MINOR_FAULTS),
        SET_OF(TASK_CLOCK, PAGE_FAULTS, MINOR_FAULTS),
        SET_OF(MINOR_FAULTS, TASK_CLOCK, PAGE_FAULTS),
    };
    for (int position = 0; position < LENGTH(sets); position++) {
        long long counts[3];
        CHECK_OK(PAPI_start(armed(sets[position], PAGE_FAULTS, 100, 0, record)));
        touch_pages(5000);
        CHECK_OK(PAPI_stop(sets[position], counts));
        CHECK_FAULTS(counts[position], 5000);
        CHECK_EQ(seen.calls_by_event[position], 50);
    }
    CHECK_EQ(seen.calls, 150);
}

TEST(several_events_overflow_at_their_own_thresholds)
{
    init_papi();
    int set = SET_OF(PAGE_FAULTS, TASK_CLOCK, MINOR_FAULTS);
    long long counts[3];
    armed(set, PAGE_FAULTS, 100, 0, record);
    armed(set, MINOR_FAULTS, 250, 0, record);
    CHECK_OK(PAPI_start(set));
    touch_pages(5000);
    CHECK_OK(PAPI_stop(set, counts));
    CHECK_FAULTS(counts[0], 5000);
    CHECK_FAULTS(counts[2], 5000);
    CHECK_EQ(seen.calls_by_event[0], 50);
    CHECK_EQ(seen.calls_by_event[1], 0);
    CHECK_EQ(seen.calls_by_event[2], 20);
}

TEST(events_that_are_due_together_get_a_call_each)
{
    init_papi();
    for (int flags = 0; flags <= PAPI_OVERFLOW_FORCE_SW; flags += PAPI_OVERFLOW_FORCE_SW) {
        int set = armed(SET_OF(PAGE_FAULTS, MINOR_FAULTS), PAGE_FAULTS, 100, flags, record);
        seen.calls_by_event[0] = seen.calls_by_event[1] = 0;
        CHECK_OK(PAPI_start(armed(set, MINOR_FAULTS, 100, flags, record)));
        touch_pages(5000);
        CHECK_OK(PAPI_stop(set, NULL));
        CHECK_EQ(seen.calls_by_event[0], 50);
        CHECK_EQ(seen.calls_by_event[1], 50);
    }
}

TEST(two_running_sets_overflow_together)
{
    init_papi();
    int outer = every_100_faults(record);
    int inner = armed(SET_OF(TASK_CLOCK, PAGE_FAULTS), PAGE_FAULTS, 500, 0, record);
    CHECK_OK(PAPI_start(outer));
    CHECK_OK(PAPI_start(inner));
    touch_pages(2000);
    CHECK_OK(PAPI_stop(inner, NULL));
    touch_pages(3000);
    CHECK_FAULTS(stop_one(outer), 5000);
    CHECK_EQ(seen.calls_by_event[0], 50);
    CHECK_EQ(seen.calls_by_event[1], 4);
}

TEST(the_threshold_can_be_changed_and_removed)
{
    init_papi();
    int set = armed(every_100_faults(record), PAGE_FAULTS, 500, 0, record);
    CHECK_FAULTS(count_touching(set, 1000), 1000);
    CHECK_EQ(seen.calls, 2);
    armed(set, PAGE_FAULTS, 0, 0, NULL);
    CHECK_EQ(state_of(set), PAPI_STOPPED);
    CHECK_FAULTS(count_touching(set, 1000), 1000);
    CHECK_EQ(seen.calls, 2);
}

/* Otherwise intervals shorter than the threshold would never be sampled. */
TEST(a_period_goes_on_after_a_stop_and_a_start)
{
    init_papi();
    int set = every_100_faults(record);
    for (int round = 0; round < 5; round++) {
        CHECK_FAULTS(count_touching(set, 70), 70);
        touch_pages(500);
    }
    CHECK_EQ(seen.calls, 3);
}

TEST(overflow_follows_its_event_when_another_is_removed)
{
    init_papi();
    int set = armed(SET_OF(TASK_CLOCK, PAGE_FAULTS), PAGE_FAULTS, 100, 0, record);
    CHECK_OK(PAPI_remove_named_event(set, TASK_CLOCK));
    CHECK_FAULTS(count_touching(set, 1000), 1000);
    CHECK_EQ(seen.calls_by_event[0], 10);
}

TEST(bad_requests_are_refused)
{
    init_papi();
    int set = SET_OF(PAGE_FAULTS, TASK_CLOCK), faults = code_of(PAGE_FAULTS);
    CHECK_STATUS(PAPI_overflow(set, faults, -1, 0, record), PAPI_EINVAL);
    CHECK_STATUS(PAPI_overflow(set, code_of(MINOR_FAULTS), 100, 0, record), PAPI_ENOEVNT);
    CHECK_OK(PAPI_start(set));
    CHECK_STATUS(PAPI_overflow(set, faults, 200, 0, record), PAPI_EISRUN);
}

/* A timer looks at the count, so one call may stand for several thresholds. */
TEST(forced_software_overflow_calls_only_after_a_crossing)
{
    init_papi();
    int set = armed(SET_OF(PAGE_FAULTS), PAGE_FAULTS, 1000, PAPI_OVERFLOW_FORCE_SW, record);
    CHECK_OK(PAPI_start(set));
    spin(50 * MILLISECOND);
    CHECK_EQ(seen.calls, 0);
    for (int round = 1; round <= 5; round++) {
        touch_pages(1000);
        for (int waits = 0; seen.calls < round && waits < 200; waits++)
            spin(5 * MILLISECOND);
        CHECK_EQ(seen.calls, round);
    }
    CHECK_FAULTS(stop_one(set), 5000);
    destroy_set(set);
    CHECK_EQ(posix_timers(), 0);
}

TEST(one_set_mixes_hardware_and_software_overflow)
{
    init_papi();
    int set = armed(SET_OF(PAGE_FAULTS, MINOR_FAULTS), PAGE_FAULTS, 100, 0, record);
    CHECK_OK(PAPI_start(armed(set, MINOR_FAULTS, 1000, PAPI_OVERFLOW_FORCE_SW, record)));
    touch_pages(1000);
    for (int waits = 0; seen.calls_by_event[1] == 0 && waits < 200; waits++)
        spin(5 * MILLISECOND);
    CHECK_OK(PAPI_stop(set, NULL));
    CHECK_EQ(seen.calls_by_event[0], 10);
    CHECK_EQ(seen.calls_by_event[1], 1);
}

static void *sample_own_faults(void *hundreds)
{
    int set = every_100_faults(record), pages = 100 * (intptr_t)hundreds;
    CHECK_FAULTS(count_touching(set, pages), pages);
    CHECK_EQ(seen.calls, (intptr_t)hundreds);
    CHECK_EQ(seen.set, set);
    return NULL;
}

static void *sample_own_time_in_software(void *unused)
{
    int set = armed(SET_OF(TASK_CLOCK), TASK_CLOCK, 10 * MILLISECOND, PAPI_OVERFLOW_FORCE_SW, record);
    CHECK_OK(PAPI_start(set));
    for (int waits = 0; seen.calls < 3 && waits < 200; waits++)
        spin(5 * MILLISECOND);
    long long thresholds = stop_one(set) / (10 * MILLISECOND);
    CHECK_RANGE(seen.calls, 3, thresholds);
    CHECK_EQ(seen.set, set);
    return unused;
}

TEST(each_thread_gets_its_own_overflows)
{
    pthread_t threads[8];
    init_papi();
    for (intptr_t i = 0; i < LENGTH(threads); i++)
        threads[i] = start_thread(i % 4 ? sample_own_faults : sample_own_time_in_software, (void *)(10 * i));
    for (int i = 0; i < LENGTH(threads); i++)
        join_thread(threads[i]);
    CHECK_EQ(seen.calls, 0);
}

static void read_and_inspect(int set, void *address, long long vector, void *context)
{
    int code, number = 1;
    long long count = read_one(set);
    CHECK(count >= seen.last_count);
    seen.last_count = count;
    CHECK_EQ(PAPI_get_eventset_component(set), 0);
    CHECK_OK(PAPI_list_events(set, &code, &number));
    CHECK(PAPI_strerror(PAPI_EINVAL));
    record(set, address, vector, context);
    errno = EDOM;
}

TEST(the_handler_may_read_and_keeps_errno)
{
    init_papi();
    int set = every_100_faults(read_and_inspect);
    CHECK_OK(PAPI_start(set));
    errno = 0;
    touch_pages(5000);
    CHECK(errno != EDOM);
    CHECK_FAULTS(stop_one(set), 5000);
    CHECK_EQ(seen.calls, 50);
    CHECK_RANGE(seen.last_count, 4999, 5000);
}

static void only_read(int set, void *address, long long vector, void *context)
{
    (void)address, (void)vector, (void)context;
    CHECK(read_one(set) >= 0);
    seen.calls++;
}

TEST(overflows_that_interrupt_calls_on_the_set_are_delivered)
{
    init_papi();
    int set = armed(SET_OF(TASK_CLOCK), TASK_CLOCK, MILLISECOND / 10, 0, only_read);
    long long total = 0;
    CHECK_OK(PAPI_start(set));
    while (seen.calls < 200) {
        CHECK(read_one(set) >= 0);
        CHECK_OK(PAPI_accum(set, &total));
    }
    total += stop_one(set);
    CHECK(total >= 199 * MILLISECOND / 10);
}

static void outlast_the_period(int set, void *address, long long vector, void *context)
{
    (void)set, (void)address, (void)vector, (void)context;
    spin(2 * MILLISECOND);
    seen.calls++;
}

TEST(a_handler_slower_than_its_period_lets_the_program_finish)
{
    init_papi();
    for (int flags = 0; flags <= PAPI_OVERFLOW_FORCE_SW; flags += PAPI_OVERFLOW_FORCE_SW) {
        int set = armed(SET_OF(TASK_CLOCK), TASK_CLOCK, MILLISECOND / 2, flags, outlast_the_period);
        seen.calls = 0;
        CHECK_OK(PAPI_start(set));
        while (seen.calls < 10)
            run_loop(10000);
        CHECK(stop_one(set) >= 20 * MILLISECOND);
    }
}

static volatile sig_atomic_t earlier_calls;

static void earlier_handler(int number)
{
    (void)number;
    earlier_calls++;
}

TEST(an_earlier_signal_handler_is_chained_and_restored)
{
    init_papi();
    int number = PAPI_get_component_info(0)->hardware_intr_sig;
    CHECK(signal(number, earlier_handler) != SIG_ERR);
    int set = every_100_faults(record);
    CHECK_OK(PAPI_start(set));
    touch_pages(1000);
    raise(number);
    CHECK_OK(PAPI_stop(set, NULL));
    CHECK_EQ(seen.calls, 10);
    CHECK_EQ(earlier_calls, 1);

    armed(set, PAGE_FAULTS, 0, 0, NULL);
    CHECK(signal(number, earlier_handler) == earlier_handler);

    CHECK_OK(PAPI_start(every_100_faults(record)));
    PAPI_shutdown();
    CHECK(signal(number, SIG_DFL) == earlier_handler);
    touch_pages(1000);
    CHECK_EQ(seen.calls, 10);
}

/* The signal's default action ends the process, so none may still be on its way when that is restored. */
TEST(a_pending_overflow_does_not_kill_after_shutdown)
{
    sigset_t blocked;
    sigfillset(&blocked);
    init_papi();
    CHECK_OK(PAPI_start(every_100_faults(record)));
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
    touch_pages(1000);
    PAPI_shutdown();
    pthread_sigmask(SIG_UNBLOCK, &blocked, NULL);
    CHECK_EQ(seen.calls, 0);
}

static void touch_without_overflows(void)
{
    int before = seen.calls;
    touch_pages(5000);
    CHECK_EQ(seen.calls, before);
    PAPI_shutdown();
}

TEST(a_forked_child_neither_gets_nor_ends_overflows)
{
    init_papi();
    int set = every_100_faults(record);
    CHECK_OK(PAPI_start(set));
    run_in_child(touch_without_overflows);
    touch_pages(1000);
    long long count = stop_one(set);
    CHECK_RANGE(count, 1000, 1200);
    CHECK_RANGE(seen.calls, count / 100 - 1, count / 100);
}

static void *exit_while_sampling(void *flags)
{
    CHECK_OK(PAPI_start(armed(SET_OF(TASK_CLOCK), TASK_CLOCK, MILLISECOND / 10, (intptr_t)flags, only_read)));
    spin(MILLISECOND);
    return NULL;
}

TEST(a_thread_may_exit_while_sampling)
{
    init_papi();
    for (intptr_t round = 0; round < 50; round++)
        run_in_thread(exit_while_sampling, (void *)(round % 2 * PAPI_OVERFLOW_FORCE_SW));
    spin(30 * MILLISECOND);
    CHECK_EQ(seen.calls, 0);
    CHECK_EQ(posix_timers(), 0);
}
