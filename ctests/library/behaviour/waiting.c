/* A call that needs a set which another thread is using never waits for ever. */
#include "counting.h"

#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

enum { RING = 3 };

static int sets[RING];
static __thread int position;
static pthread_barrier_t all_are_interrupted;
static atomic_int refusals;
static __thread void *forbidden_page;

/* A read into this page raises SIGSEGV in the middle of the call. */
static long long *trap(void)
{
    forbidden_page = mmap(NULL, getpagesize(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return forbidden_page;
}

static void read_the_next_set(int signal)
{
    (void)signal;
    long long count;
    pthread_barrier_wait(&all_are_interrupted);
    int status = PAPI_read(sets[(position + 1) % RING], &count);
    CHECK(status == PAPI_OK || status == PAPI_EMISC);
    if (status != PAPI_OK) {
        CHECK_CONTAINS(last_error(), "waiting for each other");
        refusals++;
    }
    CHECK(mprotect(forbidden_page, getpagesize(), PROT_READ | PROT_WRITE) == 0);
}

static void *read_into_the_trap(void *index)
{
    position = (long)index;
    sets[position] = SET_OF(PAGE_FAULTS);
    CHECK_OK(PAPI_start(sets[position]));
    CHECK_OK(PAPI_read(sets[position], trap()));
    pthread_barrier_wait(&all_are_interrupted);
    return NULL;
}

static void require_real_faults(void)
{
    if (is_under_valgrind())
        skip("the test writes to a forbidden page on purpose");
}

TEST(signal_handlers_that_need_each_others_sets_get_an_error_at_once)
{
    require_real_faults();
    init_papi();
    signal(SIGSEGV, read_the_next_set);
    pthread_barrier_init(&all_are_interrupted, NULL, RING);
    pthread_t threads[RING];
    for (long i = 0; i < RING; i++)
        threads[i] = start_thread(read_into_the_trap, (void *)i);
    for (int i = 0; i < RING; i++)
        join_thread(threads[i]);
    CHECK_RANGE(refusals, 1, RING);
    for (int i = 0; i < RING; i++)
        CHECK(stop_one(sets[i]) >= 0);
}

static sigjmp_buf outside;

static void jump_out(int signal)
{
    siglongjmp(outside, signal);
}

/* Were each call to wait in full, the test would run out of time. */
static void *use_the_abandoned_set(void *unused)
{
    long long count;
    for (int i = 0; i < 1000; i++)
        CHECK_STATUS(PAPI_read(sets[0], &count), PAPI_EMISC);
    CHECK_CONTAINS(last_error(), "jumped out");
    CHECK_FAULTS(count_touching(SET_OF(PAGE_FAULTS), 100), 100);
    PAPI_shutdown();
    return unused;
}

TEST(a_jump_out_of_a_call_costs_only_its_set)
{
    require_real_faults();
    init_papi();
    sets[0] = SET_OF(PAGE_FAULTS);
    CHECK_OK(PAPI_start(sets[0]));
    signal(SIGSEGV, jump_out);
    if (sigsetjmp(outside, 1) == 0)
        CHECK_FAILS(PAPI_read(sets[0], trap()));
    run_in_thread(use_the_abandoned_set, NULL);
}
