/* Arm's CPUs with two types of core, on the fake kernel. hardware/hybrid.c has Intel's. */
#include "counting.h"
#include "fake_kernel.h"

#define MS MILLISECOND

/* A CPU of each type, and the instructions that it runs in a nanosecond. */
enum { BIG = 0, LITTLE = 4, ON_BIG = 5, ON_LITTLE = 1 };

static struct fake_pmu big_little[] = {
    {.name = "armv8_cortex_a57", .type = 8, .cpus = 0x0f, .counters = 6, .speed = ON_BIG},
    {.name = "armv8_cortex_a53", .type = 9, .cpus = 0xf0, .counters = 6, .speed = ON_LITTLE},
    {0},
};

static void count_on_both(int set, long long on_big, long long on_little, long long counts[])
{
    CHECK_OK(PAPI_start(set));
    run_on(BIG, on_big / 2);
    run_on(LITTLE, on_little);
    run_on(BIG + 1, on_big / 2);
    CHECK_OK(PAPI_stop(set, counts));
}

TEST(an_older_arm_kernel_gets_the_architectural_events)
{
    big_little[0].refuses_generic_events = big_little[1].refuses_generic_events = true;
    use_fake_kernel(big_little);
    for (int i = 0; i < 2; i++)
        write_file("event=0x11", PMUS "/%s/events/cpu_cycles", big_little[i].name);
    init_papi();
    long long count;
    count_on_both(SET_OF("cycles"), 2 * MS, MS, &count);
    CHECK_EQ(count, 2 * (2 * ON_BIG + ON_LITTLE) * MS);
    CHECK_STATUS(PAPI_query_named_event("ref-cycles"), PAPI_ENOEVNT);
}

TEST(each_type_of_core_has_its_own_table)
{
#ifndef __aarch64__
    skip("only arm64 has this");
#endif
    use_fake_kernel(big_little);
    write_file("0x00000000411fd070", "/sys/devices/system/cpu/cpu%d/regs/identification/midr_el1", BIG);
    write_file("0x00000000410fd034", "/sys/devices/system/cpu/cpu%d/regs/identification/midr_el1", LITTLE);
    init_papi();
    long long counts[3];
    count_on_both(SET_OF("PAPI_TOT_INS", "PAPI_LD_INS", "arm_ac53::INST_RETIRED"), 2 * MS, MS, counts);
    CHECK_EQ(counts[0], (2 * ON_BIG + ON_LITTLE) * MS);
    CHECK_EQ(counts[1], counts[0]);
    CHECK_EQ(counts[2], ON_LITTLE * MS);
    CHECK_EQ(fake.last_opened.type, 9);
}
