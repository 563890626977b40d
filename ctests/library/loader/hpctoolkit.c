/* HPCToolkit, known by the symbol below, keeps only PAPI's signal open when a program blocks all. */
#include "counting.h"

#include <signal.h>
#include <stdint.h>

int hpctoolkit_sampling_is_active(void)
{
    return 1;
}

static volatile sig_atomic_t calls_in_touch_code;

static void count_call(int set, void *address, long long vector, void *context)
{
    (void)set, (void)vector, (void)context;
    calls_in_touch_code += (uintptr_t)address - (uintptr_t)touch_code < TOUCH_CODE_BYTES;
}

TEST(each_overflow_interrupts_a_thread_that_blocks_all_other_signals)
{
    sigset_t others;
    sigfillset(&others);
    sigdelset(&others, SIGRTMIN + 2);
    init_papi();
    int set = SET_OF(PAGE_FAULTS);
    CHECK_OK(PAPI_overflow(set, code_of(PAGE_FAULTS), 100, 0, count_call));
    CHECK_OK(PAPI_start(set));
    CHECK_OK(pthread_sigmask(SIG_SETMASK, &others, NULL));
    for (int round = 1; round <= 10; round++) {
        touch_pages(100);
        CHECK_EQ(calls_in_touch_code, round);
    }
}
