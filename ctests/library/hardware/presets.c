/* The CPU's table of presets. */
#include "instructions.h"

#include <stdio.h>
#include <stdlib.h>

enum { LOOP = 3000000, COPIES = 8 };

TEST(every_preset_that_is_available_counts)
{
    init_hardware();
    int available = 0;
    for (int code = PAPI_PRESET_MASK; PAPI_enum_event(&code, PAPI_PRESET_ENUM_AVAIL) == PAPI_OK; available++) {
        int set = empty_cpu_set();
        CHECK_OK(PAPI_add_event(set, code));
        CHECK(count_loop(set, 1000) >= 0);
        destroy_set(set);
    }
    CHECK(available >= 2);
}

/* The operands count the same thing at different times, so their estimates differ in either direction. */
TEST(a_multiplexed_difference_is_never_negative)
{
    FILE *file = fopen("presets.csv", "w");
    CHECK(file);
    for (int i = 0; i < COPIES; i++)
        fprintf(file, "EVENT,I%d,NOT_DERIVED,perf::INSTRUCTIONS:period=%d\n", i, i + 1);
    fputs("PRESET,PAPI_L1_DCH,DERIVED_SUB,I0,I7\nPRESET,PAPI_L2_DCH,DERIVED_SUB,I7,I0\n", file);
    fputs("EVENT,SIGNED,DERIVED_SUB,I0,I7\nEVENT,CROWD,DERIVED_ADD,I1,I2,I3,I4,I5,I6\n", file);
    CHECK_EQ(fclose(file), 0);
    setenv("PAPI_USER_EVENTS_FILE", "presets.csv", 1);
    init_hardware();

    int set = empty_cpu_set();
    CHECK_OK(PAPI_set_multiplex(set));
    static const char *const events[] = {"PAPI_L1_DCH", "PAPI_L2_DCH", "SIGNED", "CROWD"};
    for (int i = 0; i < LENGTH(events); i++)
        CHECK_OK(PAPI_add_named_event(set, events[i]));
    CHECK_OK(PAPI_start(set));
    /* A read fails until each event has been scheduled. */
    run_loop(COPIES * LOOP);
    bool differed = false;
    for (int round = 0; round < 10; round++) {
        long long values[LENGTH(events)];
        run_loop(LOOP);
        CHECK_OK(PAPI_read(set, values));
        CHECK_EQ(values[0], values[2] > 0 ? values[2] : 0);
        CHECK_EQ(values[1], values[2] < 0 ? -values[2] : 0);
        differed |= values[2] != 0;
    }
    CHECK(differed || !pmu_is_exact());
}
