/* The calls that count, and the delivery of overflows, neither allocate nor lock. */
#include "forbidden.h"
#include "instructions.h"
#include "mounts.h"
#include "worker.h"

#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

#define ZONE "/sys/class/powercap/intel-rapl:0/"

TEST(the_librarys_allocations_and_locks_are_seen)
{
    init_papi();
    forget_calls();
    SET_OF(PAGE_FAULTS);
    CHECK_RANGE(made.heap, 1, 10000);
    CHECK_RANGE(made.cancel_states, 1, 10000);
}

TEST(software_events)
{
    init_papi();
    check_counting_calls(SET_OF(PAGE_FAULTS));
    check_counting_calls(SET_OF(PAGE_FAULTS, MINOR_FAULTS, TASK_CLOCK));
}

static int multiplexed(int set)
{
    CHECK_OK(PAPI_set_multiplex(set));
    return set;
}

TEST(hardware_events)
{
    init_hardware();
    check_counting_calls(SET_OF(INSTRUCTIONS));
    check_counting_calls(SET_OF(INSTRUCTIONS, "PAPI_TOT_CYC"));
    check_counting_calls(SET_OF(INSTRUCTIONS, PAGE_FAULTS));
    check_counting_calls(multiplexed(SET_OF(INSTRUCTIONS, "PAPI_TOT_CYC")));
}

TEST(derived_events)
{
    write_file("EVENT,SUM,DERIVED_ADD," PAGE_FAULTS "," MINOR_FAULTS "\n"
               "EVENT,RATIO,DERIVED_INFIX,(N0+1)/(N1+1)," PAGE_FAULTS "," MINOR_FAULTS, "./events.csv");
    setenv("PAPI_USER_EVENTS_FILE", "events.csv", 1);
    init_papi();
    check_counting_calls(SET_OF("SUM", "RATIO", TASK_CLOCK));
}

TEST(multiplexed_inherited_and_attached_sets)
{
    init_papi();
    check_counting_calls(multiplexed(SET_OF(PAGE_FAULTS, TASK_CLOCK)));

    int set = SET_OF(PAGE_FAULTS, TASK_CLOCK);
    CHECK_OK(PAPI_set_opt(PAPI_INHERIT, &(PAPI_option_t){.inherit = {.eventset = set, .inherit = PAPI_INHERIT_ALL}}));
    check_counting_calls(set);

    set = SET_OF(PAGE_FAULTS);
    CHECK_OK(PAPI_attach(set, start_worker_thread().id));
    check_counting_calls(set);
}

TEST(several_components_in_one_set)
{
    if (access("/proc/self/io", R_OK) != 0)
        skip("the kernel keeps no I/O statistics");
    init_papi();
    check_counting_calls(SET_OF(PAGE_FAULTS, "io:::rchar", "net:::lo:rx:bytes", "stealtime:::TOTAL"));
}

TEST(energy_and_levels)
{
    init_papi();
    mount_privately("tmpfs", "/sys");
    write_file("package-0", ZONE "name");
    write_file("262143328850", ZONE "max_energy_range_uj");
    write_file("1000", ZONE "energy_uj");
    write_file("150000000", ZONE "constraint_0_power_limit_uw");
    check_counting_calls(SET_OF("rapl:::PACKAGE_ENERGY:PACKAGE0", "powercap:::POWER_LIMIT_A_UW:ZONE0"));
}

static void *use_anothers_set(void *set)
{
    long long value = 0;
    forget_calls();
    CHECK_OK(PAPI_read(*(int *)set, &value));
    CHECK_OK(PAPI_accum(*(int *)set, &value));
    CHECK_OK(PAPI_reset(*(int *)set));
    CHECK_OK(PAPI_stop(*(int *)set, &value));
    CHECK_NO_FORBIDDEN_CALLS();
    return NULL;
}

TEST(a_thread_that_the_library_has_never_seen)
{
    init_papi();
    int set = SET_OF(PAGE_FAULTS);
    CHECK_OK(PAPI_start(set));
    run_in_thread(use_anothers_set, &set);
}

TEST(calls_that_fail)
{
    long long value;
    init_papi();
    int stopped = SET_OF(PAGE_FAULTS), running = SET_OF(MINOR_FAULTS);
    CHECK_OK(PAPI_start(running));
    forget_calls();
    CHECK_STATUS(PAPI_read(12345, &value), PAPI_ENOEVST);
    CHECK_STATUS(PAPI_read(running, NULL), PAPI_EINVAL);
    CHECK_STATUS(PAPI_start(running), PAPI_EISRUN);
    CHECK_STATUS(PAPI_stop(stopped, &value), PAPI_ENOTRUN);
    CHECK_NO_FORBIDDEN_CALLS();
}

static __thread volatile long deliveries;

static void read_in_handler(int set, void *address, long long vector, void *context)
{
    (void)address, (void)context;
    int index, count = 1;
    CHECK_OK(PAPI_get_overflow_event_index(set, vector, &index, &count));
    read_one(set);
    deliveries++;
}

/* Samples arrive outside the library and during its calls, and the stop delivers the rest. */
static void work_until(int set, volatile long *samples)
{
    CHECK_OK(PAPI_start(set));
    forget_calls();
    for (int round = 0; round < 2; round++) {
        for (long enough = *samples + 5; *samples < enough; read_one(set)) {
            touch_pages(50);
            run_loop(100000);
        }
        stop_one(set);
        CHECK_OK(PAPI_start(set));
    }
    stop_one(set);
    CHECK_NO_FORBIDDEN_CALLS_IN_SIGNALS();
}

static void overflow_on(const char *event, int threshold, int flags)
{
    int set = SET_OF(event);
    CHECK_OK(PAPI_overflow(set, code_of(event), threshold, flags, read_in_handler));
    work_until(set, &deliveries);
}

static void *overflow_and_profile(void *unused)
{
    overflow_on(PAGE_FAULTS, 20, 0);
    overflow_on(PAGE_FAULTS, 20, PAPI_OVERFLOW_FORCE_SW);
    overflow_on(TASK_CLOCK, MILLISECOND, 0);

    /* With this scale every address is in the first bucket. */
    static __thread long bucket;
    int set = SET_OF(PAGE_FAULTS);
    CHECK_OK(PAPI_profil(&bucket, sizeof bucket, NULL, 2, set, code_of(PAGE_FAULTS), 20, PAPI_PROFIL_BUCKET_64));
    work_until(set, &bucket);
    return unused;
}

TEST(overflows_and_profiles_from_the_first_on_each_thread)
{
    init_papi();
    overflow_and_profile(NULL);
    run_in_thread(overflow_and_profile, NULL);
}

TEST(overflows_of_a_hardware_event)
{
    init_hardware();
    overflow_on("PAPI_TOT_CYC", 1000000, 0);
}

static void count_delivery(int number)
{
    (void)number;
    deliveries++;
}

static void *raise_the_signal(void *unused)
{
    forget_calls();
    raise(SIGURG);
    CHECK_NO_FORBIDDEN_CALLS();
    CHECK_EQ(deliveries, 1);
    return unused;
}

TEST(a_signal_that_is_passed_on_by_a_thread_without_sets)
{
    signal(SIGURG, count_delivery);
    init_papi();
    CHECK_OK(PAPI_overflow(SET_OF(PAGE_FAULTS), code_of(PAGE_FAULTS), 20, 0, read_in_handler));
    run_in_thread(raise_the_signal, NULL);
}
