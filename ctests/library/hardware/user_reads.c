/* Counters are read without a system call where the kernel allows it, and with one elsewhere. */
#include "hybrid.h"
#include "instructions.h"
#include "mounts.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LOOP = 1000000 };

static int running_set(void)
{
    init_hardware();
    int set = SET_OF(INSTRUCTIONS, CYCLES);
    CHECK_OK(PAPI_start(set));
    return set;
}

/* A sum over a hybrid CPU's types of core takes a system call after each context switch. hybrid.c tests that. */
static int running_set_of_one_pmu(void)
{
    if (!is_hybrid())
        return running_set();
    move_to(P_CORE);
    init_hardware();
    int set = SET_OF("cpu_core/instructions/", "cpu_core/cycles/");
    CHECK_OK(PAPI_start(set));
    return set;
}

static void check_read_reset_and_accum(int set)
{
    long long counts[2], totals[2] = {0};
    CHECK_OK(PAPI_reset(set));
    run_loop(LOOP);
    CHECK_OK(PAPI_read(set, counts));
    CHECK_LOOP(counts[0], LOOP);
    for (int round = 0; round < 3; round++) {
        run_loop(LOOP);
        CHECK_OK(PAPI_accum(set, totals));
    }
    CHECK_LOOP(totals[0], 4 * LOOP);
    CHECK(totals[1] > counts[1] && counts[1] > 0);
}

static void check_reads_use_the_kernel(int set)
{
    long long counts[2];
    check_read_reset_and_accum(set);
    deny_system_call(SYS_read, EIO);
    CHECK_FAILS(PAPI_read(set, counts));
}

TEST(the_owning_thread_needs_no_system_call)
{
    require_user_reads();
    int set = running_set_of_one_pmu();
    CHECK(PAPI_get_component_info(0)->fast_counter_read);
    deny_system_call(SYS_read, EIO);
    deny_system_call(SYS_ioctl, EIO);
    check_read_reset_and_accum(set);
}

TEST(a_variable_turns_them_off)
{
    setenv("PAPI_USER_READS", "0", 1);
    int set = running_set();
    CHECK(!PAPI_get_component_info(0)->fast_counter_read);
    check_reads_use_the_kernel(set);
}

static void start_and_read_through_the_kernel(void)
{
    check_reads_use_the_kernel(running_set());
}

TEST(a_kernel_setting_turns_them_off)
{
#ifdef __x86_64__
    const char *setting = is_hybrid() ? PMUS "/cpu_core/rdpmc" : PMUS "/cpu/rdpmc";
#else
    const char *setting = "perf_user_access";
#endif
    with_kernel_setting(setting, 0, start_and_read_through_the_kernel);
}

/* The kernel takes the counter away at each sleep, and folds its value into an offset. */
TEST(counts_go_on_across_context_switches)
{
    int set = running_set_of_one_pmu();
    long long counts[2];
    for (int round = 1; round <= 10; round++) {
        run_loop(LOOP);
        usleep(1000);
        CHECK_OK(PAPI_read(set, counts));
        CHECK_LOOP(counts[0], round * LOOP);
    }
    CHECK_OK(PAPI_stop(set, counts));
    CHECK_LOOP(counts[0], 10 * LOOP);
}

/* Arm's counters are 32 bits wide. */
TEST(counts_go_on_past_the_width_of_the_counter)
{
#ifdef __x86_64__
    if (pmu_is_exact())
        skip("x86's counters are too wide to fill, and the arm64 guest shows that counts pass 32 bits");
#endif
    const long step = 100L * LOOP;
    int set = running_set();
    long long counts[2];
    for (long done = step; done <= 22 * step; done += step) {
        run_loop(step);
        CHECK_OK(PAPI_read(set, counts));
        /* Each earlier read is in the count too. A lost carry would be billions. */
        CHECK_RANGE(counts[0], 2 * done, 2 * done + done / step * CALL_INSTRUCTIONS + (pmu_is_exact() ? 0 : done / 100));
    }
}

static void *read_while_counting_too(void *owners_set)
{
    long long counts[2];
    CHECK_OK(PAPI_start(SET_OF(INSTRUCTIONS, CYCLES)));
    run_loop(5 * LOOP);
    CHECK_OK(PAPI_read(*(int *)owners_set, counts));
    CHECK_LOOP(counts[0], LOOP);
    return NULL;
}

TEST(another_thread_gets_the_owners_counts)
{
    int set = running_set();
    run_loop(LOOP);
    run_in_thread(read_while_counting_too, &set);
}

static int parents_set;

/* The kernel does not copy a counter's page into the child, so touching it there would crash. */
static void read_parents_set_and_count(void)
{
    long long counts[2];
    PAPI_read(parents_set, counts);
    check_read_reset_and_accum(running_set());
}

TEST(a_forked_child_survives_reading_its_parents_set)
{
    parents_set = running_set();
    run_in_child(read_parents_set_and_count);
    check_read_reset_and_accum(parents_set);
}

TEST(destroying_a_set_unmaps_its_counters)
{
    require_user_reads();
    int set = running_set();
    CHECK(mapped_counters() > 0);
    CHECK_OK(PAPI_stop(set, NULL));
    destroy_set(set);
    CHECK_EQ(mapped_counters(), 0);
    CHECK_EQ(open_counters(), 0);
}
