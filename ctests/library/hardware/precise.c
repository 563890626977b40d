/* With the qualifier `precise`, an overflow has the hardware's address, or is refused. */
#include "instructions.h"

#include <stdlib.h>
#include <ucontext.h>

enum { THRESHOLD = 1300000, OVERFLOWS = 20 };
/* The hardware may find the thread in the library's own handler, for the timer that checks on SIGURG. */
enum { LEAST_IN_THE_LOOP = OVERFLOWS - 3 };

static volatile int calls, in_the_loop, not_interrupted;

static bool is_in_the_loop(const void *address)
{
    return (size_t)((const char *)address - (const char *)run_loop) < 64;
}

static void note(int set, void *address, long long vector, void *context)
{
    (void)set, (void)vector, (void)context;
    calls++;
    in_the_loop += is_in_the_loop(address);
#ifdef __x86_64__
    not_interrupted += (greg_t)address != ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
#endif
}

static void check_refusal(int status)
{
    CHECK_STATUS(status, PAPI_ENOSUPP);
    CHECK_CONTAINS(last_error(), "leave out :p");
}

static int precise_set(const char *event)
{
    init_hardware();
    pin_to_current_cpu();
    int set = SET_OF(CYCLES, event), status = PAPI_overflow(set, code_of(event), THRESHOLD, 0, note);
    if (status != PAPI_OK) {
        check_refusal(status);
        CHECK(count_loop(set, THRESHOLD) > 0);
        skip("this CPU records no addresses, and says so");
    }
    return set;
}

TEST(a_handler_is_called_at_once_with_the_hardwares_address)
{
    int set = precise_set("instructions:pp");
    CHECK_OK(PAPI_start(set));
    run_loop(OVERFLOWS * THRESHOLD / 2 + THRESHOLD / 4);
    CHECK_EQ(calls, OVERFLOWS);
    CHECK_OK(PAPI_stop(set, NULL));
    CHECK_RANGE(in_the_loop, LEAST_IN_THE_LOOP, OVERFLOWS);
    /* On a real CPU the signal may come at the same instruction of the loop by chance. */
    CHECK_RANGE(not_interrupted, 1, OVERFLOWS);
}

static int fullest_bucket(int set, const char *event)
{
    unsigned short buckets[32] = {0};
    CHECK_OK(PAPI_profil(buckets, sizeof buckets, (void *)run_loop, 65536, set, code_of(event), THRESHOLD, 0));
    count_loop(set, OVERFLOWS * THRESHOLD / 2 + THRESHOLD / 4);
    CHECK_OK(PAPI_profil(buckets, sizeof buckets, (void *)run_loop, 65536, set, code_of(event), 0, 0));
    int fullest = 0, samples = 0;
    for (int i = 0; i < LENGTH(buckets); i++) {
        samples += buckets[i];
        fullest = buckets[i] > buckets[fullest] ? i : fullest;
    }
    CHECK_RANGE(samples, LEAST_IN_THE_LOOP, OVERFLOWS);
    return fullest;
}

TEST(a_profile_gets_the_hardwares_address)
{
    int precise = fullest_bucket(precise_set("instructions:pp"), "instructions:pp");
    int late = fullest_bucket(SET_OF("instructions"), "instructions");
    /* The guest's record names the loop's jump, and its signal the instruction before. */
    if (getenv("TEST_MACHINE_IS_DISPOSABLE"))
        CHECK(precise > late);
}

TEST(an_overflow_that_cannot_be_precise_is_refused)
{
    init_hardware();
    int set = SET_OF("instructions:pp"), code = code_of("instructions:pp");
    check_refusal(PAPI_overflow(set, code, THRESHOLD, PAPI_OVERFLOW_FORCE_SW, note));
    CHECK_OK(PAPI_set_opt(PAPI_INHERIT, &(PAPI_option_t){.inherit = {.eventset = set, .inherit = PAPI_INHERIT_ALL}}));
    check_refusal(PAPI_overflow(set, code, THRESHOLD, 0, note));
    CHECK_LOOP(count_loop(set, THRESHOLD), THRESHOLD);
    CHECK_EQ(calls, 0);
}
