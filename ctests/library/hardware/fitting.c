/* The FLOP presets and the built-in groups fit on the counters that the NMI watchdog leaves. */
#include "instructions.h"
#include "reports.h"

#include <ctype.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PAPI "\"${TEST_PREFIX:+$TEST_PREFIX/bin/}papi\""
enum { LOOP = 100000, ENOUGH_COUNTERS = 6 };

static const char *const flop_presets[] = {
    "PAPI_FP_OPS",  "PAPI_DP_OPS",  "PAPI_SP_OPS",  "PAPI_FP_INS",  "PAPI_VEC_INS", "PAPI_VEC_DP",
    "PAPI_VEC_SP",  "PAPI_FMA_INS", "PAPI_FML_INS", "PAPI_FAD_INS", "PAPI_FDV_INS", "PAPI_FSQ_INS"};

static bool is_available(const char *preset)
{
    return PAPI_query_named_event(preset) == PAPI_OK;
}

static void init_with_counters(void)
{
    init_hardware();
    if (PAPI_num_cmp_hwctrs(0) < ENOUGH_COUNTERS)
        skip("a thread of this CPU has fewer than six counters");
}

/* Whether the name of a preset's first native event has this part. */
static bool is_made_of(const char *preset, const char *part)
{
    static PAPI_event_info_t info;
    CHECK_OK(PAPI_get_event_info(code_of(preset), &info));
    return strstr(info.name[0], part);
}

/* These CPUs are of different types on a hybrid. */
static void on_first_and_last_cpu(void (*body)(void))
{
    cpu_set_t allowed, one;
    CHECK(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    for (int cpu = 0, seen = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, &allowed) || (++seen > 1 && seen < CPU_COUNT(&allowed)))
            continue;
        CPU_ZERO(&one);
        CPU_SET(cpu, &one);
        CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
        body();
    }
}

static void count_each_beside_cycles_and_instructions(void)
{
    int counted = 0;
    for (int i = 0; i < LENGTH(flop_presets); i++) {
        const char *preset = flop_presets[i];
        if (!is_available(preset))
            continue;
        /* Zen 5 needs two pairs of counters for one precision, which leaves one for cycles. */
        bool has_room = !is_made_of(preset, "FLOP_TYPE");
        int sets[] = {has_room ? SET_OF(INSTRUCTIONS, CYCLES, preset) : SET_OF(CYCLES, preset),
                      has_room ? SET_OF(preset, CYCLES, INSTRUCTIONS) : SET_OF(preset, CYCLES)};
        CHECK(count_loop(sets[0], LOOP) > 0 && count_loop(sets[1], LOOP) >= 0);
        destroy_set(sets[0]);
        destroy_set(sets[1]);
        counted++;
    }
    if (counted == 0)
        skip("this CPU has no floating-point presets");
}

TEST(each_flop_preset_fits_beside_cycles_and_instructions)
{
    init_with_counters();
    on_first_and_last_cpu(count_each_beside_cycles_and_instructions);
}

/* Intel's eight kinds of instruction take all eight counters, whichever preset asks for them first. */
TEST(the_presets_of_all_precisions_share_their_counters)
{
    init_with_counters();
    if (!is_available("PAPI_FP_OPS") || !is_made_of("PAPI_FP_OPS", "FP_ARITH") || PAPI_num_cmp_hwctrs(0) < 8)
        skip("this is no Intel CPU with eight counters");
    for (int first = 0; first < LENGTH(flop_presets); first++) {
        for (int step = 1; step < LENGTH(flop_presets); step += LENGTH(flop_presets) - 2) {
            int set = SET_OF(INSTRUCTIONS);
            for (int i = 0; i < LENGTH(flop_presets); i++) {
                const char *preset = flop_presets[(first + i * step) % LENGTH(flop_presets)];
                if (is_available(preset))
                    CHECK_OK(PAPI_add_named_event(set, preset));
            }
            CHECK_LOOP(count_loop(set, LOOP), LOOP);
            destroy_set(set);
        }
    }
}

TEST(the_rate_of_each_flop_preset_is_counted)
{
    init_with_counters();
    if (!is_available("PAPI_FP_OPS") && !is_available("PAPI_FP_INS"))
        skip("this CPU has no floating-point presets");
    const int presets[] = {PAPI_FP_OPS, PAPI_SP_OPS, PAPI_DP_OPS, PAPI_FP_INS, PAPI_VEC_SP, PAPI_VEC_DP};
    for (int i = 0; i < LENGTH(presets); i++) {
        if (PAPI_query_event(presets[i]) != PAPI_OK)
            continue;
        float real_time, processor_time, rate;
        long long count;
        for (int call = 0; call < 2; call++) {
            CHECK_OK((i < 3 ? PAPI_flops_rate : PAPI_flips_rate)(presets[i], &real_time, &processor_time, &count, &rate));
            run_loop(LOOP);
        }
        CHECK_OK(PAPI_rate_stop());
    }
}

static void loop_in_region(void)
{
    CHECK_OK(PAPI_hl_region_begin("loop"));
    run_loop(LOOP);
    CHECK_OK(PAPI_hl_region_end("loop"));
}

TEST(regions_count_flops_beside_their_default_events)
{
    init_with_counters();
    if (!is_available("PAPI_FP_OPS"))
        skip("this CPU does not count floating-point operations");
    PAPI_shutdown();
    CHECK_STR(run_regions(TASK_CLOCK "," INSTRUCTIONS "," CYCLES ",PAPI_FP_OPS", loop_in_region), "");
    const char *region = region_in(read_files(REPORTS), "loop");
    CHECK_LOOP(member(region, INSTRUCTIONS), LOOP);
    CHECK(member(region, CYCLES) > 0 && member(region, "PAPI_FP_OPS") >= 0);
}

/* Whether a line of papi stat's table is about an event of the cores. */
static bool is_of_cores(const char *line)
{
    static const char *const starts[] = {"  PAPI_", "  instructions  ", "  cycles  ", "  branches  ", "  branch-misses"};
    for (int i = 0; i < LENGTH(starts); i++)
        if (strncmp(line, starts[i], strlen(starts[i])) == 0)
            return true;
    return false;
}

static int count_group(const char *group)
{
    char *command, line[4096];
    CHECK(asprintf(&command, PAPI " stat -g %s -- sh -c : 2>&1", group) > 0);
    FILE *table = popen(command, "r");
    int events = 0;
    while (fgets(line, sizeof line, table)) {
        fputs(line, stdout);
        /* An estimate starts with a tilde, and a missing value is a dash. */
        char first;
        if (is_of_cores(line))
            events++, CHECK(sscanf(line, "%*s %c", &first) == 1 && isdigit(first));
        /* A preset that works alone must not have been turned away. */
        if (strncmp(line, "Not available", 13) == 0)
            for (char *word = strtok(line, " ,\n"); word; word = strtok(NULL, " ,\n"))
                CHECK(strncmp(word, "PAPI_", 5) != 0 || !is_available(word));
    }
    /* A group of which nothing can be counted is an error. */
    CHECK(pclose(table) == 0 || events == 0);
    free(command);
    return events;
}

static void count_each_group(void)
{
    FILE *groups = popen(PAPI " list group", "r");
    int events = 0;
    for (char group[64]; fscanf(groups, "%63s%*[^\n]", group) == 1;)
        events += count_group(group);
    CHECK_EQ(pclose(groups), 0);
    CHECK(events >= 10);
}

TEST(each_built_in_group_is_counted_without_multiplexing)
{
    init_with_counters();
    unsetenv("PAPI_GROUP_PATH");
    setenv("XDG_CONFIG_HOME", ".", 1);
    on_first_and_last_cpu(count_each_group);
}

/* An older kernel puts the codes that libpfm has for some of these on a general counter, where they count nothing. */
TEST(the_names_of_intels_fixed_counters_count)
{
    init_hardware();
    if (!is_available("INST_RETIRED:ANY_P"))
        skip("this is no Intel CPU with a table");
    CHECK_LOOP(count_loop(SET_OF("INST_RETIRED:ANY"), LOOP), LOOP);
    /* The second is in no table, so libpfm encodes it, if it knows the CPU. */
    static const char *const names[] = {"CPU_CLK_UNHALTED:THREAD", "CPU_CLK_UNHALTED:THREAD:e=0"};
    for (int i = 0; i < LENGTH(names); i++) {
        if (i > 0 && !is_available(names[i]))
            continue;
        int set = SET_OF(CYCLES, names[i]);
        long long counts[2];
        CHECK_OK(PAPI_start(set));
        run_loop(10 * LOOP);
        CHECK_OK(PAPI_stop(set, counts));
        CHECK_RANGE(counts[1], 0.9 * counts[0], 1.1 * counts[0]);
    }
}
