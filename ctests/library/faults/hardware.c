/* Hardware events, with their mapped pages, on the fake kernel. */
#include "fake_kernel.h"
#include "steps.h"

#include <stdio.h>

enum { BIG_CORE = 0, SMALL_CORE = 4, BIG_SPEED = 5, SMALL_SPEED = 1 };

static struct fake_pmu server[] = {
    {.name = "cpu", .type = PERF_TYPE_RAW, .cpus = 0xff, .counters = 4, .speed = 1},
    {.name = "uncore_imc_0", .type = 20, .cpumask = 0x11, .counters = 2, .speed = 1},
    {.name = "uncore_imc_1", .type = 21, .cpumask = 0x11, .counters = 2, .speed = 10},
    {0},
};

static struct fake_pmu hybrid[] = {
    {.name = "cpu_core", .type = PERF_TYPE_RAW, .cpus = 0x0f, .counters = 4, .speed = BIG_SPEED},
    {.name = "cpu_atom", .type = 10, .cpus = 0xf0, .counters = 3, .speed = SMALL_SPEED},
    {0},
};

static void run_a_millisecond(void)
{
    run_on(0, MILLISECOND);
}

static void run_on_both_types(void)
{
    run_on(BIG_CORE, MILLISECOND);
    run_on(SMALL_CORE, MILLISECOND);
}

static void check_all_is_closed(void)
{
    check_nothing_leaks();
    CHECK_EQ(fake.open_events, 0);
}

SCENARIO(hardware_events, NULL)
{
    use_fake_kernel(server);
    try_init();
    int set = TRY_ADDING(try_set_of("perf_event"), "PAPI_TOT_INS");
    try_counting(set, run_a_millisecond, MILLISECOND, 0);
    try_counting(TRY_ADDING(set, "PAPI_TOT_CYC", "cpu/event=0xe3/", TASK_CLOCK), run_a_millisecond, MILLISECOND, 0);
    check_all_is_closed();
}

static void run_long(void)
{
    run_on(0, 60 * MILLISECOND);
}

SCENARIO(multiplexing, NULL)
{
    use_fake_kernel(server);
    try_init();
    TRY(PAPI_multiplex_init());
    int set = TRY_ADDING(try_set_of("perf_event"), "re1");
    TRY(PAPI_set_multiplex(set));
    try_counting(TRY_ADDING(set, "re2", "re3", "re4", "re5", "re6"), run_long, 59 * MILLISECOND, 4 * MILLISECOND);
    check_all_is_closed();
}

SCENARIO(a_hybrid_cpu, NULL)
{
    use_fake_kernel(hybrid);
    try_init();
    int set = TRY_ADDING(try_set_of("perf_event"), "PAPI_TOT_INS", "perf::CYCLES");
    try_counting(set, run_on_both_types, (BIG_SPEED + SMALL_SPEED) * MILLISECOND, 0);
    check_all_is_closed();
}

SCENARIO(enumeration_of_hardware, start_libpfm)
{
    use_fake_kernel((struct fake_pmu[]){server[0], {0}});
    try_init();
    try_describing("perf_event", 3);
    ASK(PAPI_num_cmp_hwctrs(0));
    check_all_is_closed();
}

SCENARIO(the_uncore, start_libpfm)
{
    use_fake_kernel(server);
    for (int unit = 0; unit < 2; unit++) {
        write_file("event=0xe1", PMUS "/uncore_imc_%d/events/reads", unit);
        write_file("64", PMUS "/uncore_imc_%d/events/reads.scale", unit);
        write_file("bytes", PMUS "/uncore_imc_%d/events/reads.unit", unit);
    }
    try_init();
    int set = TRY_ADDING(try_set_of("perf_event_uncore"), "uncore_imc/event=0xe1/", "uncore_imc_1/reads/:cpu=5");
    try_counting(set, run_a_millisecond, 33 * MILLISECOND, 0);
    try_describing("perf_event_uncore", 2);
    check_all_is_closed();
}
