/* The top-down metrics of Ice Lake and later, which the kernel counts only in a group that slots leads. */
#include "hybrid.h"
#include "instructions.h"
#include "mounts.h"
#include "reports.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LOOP = 2000000 };

/* The four parts of the slots, and the guest's share for each in 255ths. */
static const struct {
    const char *name;
    int share;
} parts[] = {{"topdown-retiring", 102}, {"topdown-bad-spec", 17}, {"topdown-fe-bound", 51}, {"topdown-be-bound", 85}};

static void init_top_down(void)
{
    if (access(is_hybrid() ? PMUS "/cpu_core/events/slots" : PMUS "/cpu/events/slots", F_OK) != 0)
        skip("this CPU has no top-down metrics");
    if (is_hybrid())
        move_to(P_CORE);
    init_hardware();
}

static int with_event(int set, const char *event)
{
    char name[64];
    snprintf(name, sizeof name, is_hybrid() ? "cpu_core/%s/" : "%s", event);
    CHECK_OK(PAPI_add_named_event(set, name));
    return set;
}

static void check_part(int part, long long count, long long slots)
{
    CHECK_RANGE(count, 0, slots);
    if (pmu_is_exact())
        CHECK_RANGE(count, 0.99 * slots * parts[part].share / 255, 1.01 * slots * parts[part].share / 255);
}

/* The guest has a slot for each instruction. */
static void check_retiring(long long count, long iterations)
{
    CHECK(count >= iterations / 2);
    if (pmu_is_exact())
        check_part(0, count, 2 * iterations);
}

TEST(a_metric_gets_its_leader)
{
    init_top_down();
    check_retiring(count_loop(with_event(empty_cpu_set(), parts[0].name), LOOP), LOOP);
}

/* The register that rdpmc would read holds fractions, not a count. */
TEST(the_metrics_share_out_the_slots_at_each_read)
{
    init_top_down();
    int set = empty_cpu_set();
    for (int part = 0; part < LENGTH(parts); part++)
        with_event(set, parts[part].name);
    CHECK_OK(PAPI_start(with_event(with_event(set, "slots"), "instructions")));
    for (int round = 1; round <= 3; round++) {
        long long counts[LENGTH(parts) + 2], sum = 0;
        run_loop(LOOP);
        CHECK_OK(PAPI_read(set, counts));
        long long slots = counts[LENGTH(parts)];
        for (int part = 0; part < LENGTH(parts); part++) {
            check_part(part, counts[part], slots);
            sum += counts[part];
        }
        CHECK_RANGE(sum, 0.98 * slots, 1.02 * slots);
        check_retiring(counts[0], round * LOOP);
        CHECK_LOOP(counts[LENGTH(parts) + 1], round * LOOP);
    }
}

TEST(a_raw_code_is_known_for_a_metric)
{
    init_top_down();
    check_retiring(count_loop(SET_OF(is_hybrid() ? "cpu_core/config=0x8000/" : "r8000"), LOOP), LOOP);
}

TEST(a_metric_stays_whole_among_multiplexed_events)
{
    init_top_down();
    int set = empty_cpu_set();
    CHECK_OK(PAPI_set_opt(PAPI_INHERIT, &(PAPI_option_t){.inherit = {.eventset = set, .inherit = PAPI_INHERIT_ALL}}));
    CHECK_OK(PAPI_set_multiplex(set));
    with_event(set, parts[0].name);
    for (int copy = 1; copy <= 12; copy++) {
        char name[32];
        snprintf(name, sizeof name, "branches:period=%d", copy);
        CHECK_OK(PAPI_add_named_event(set, name));
    }
    check_retiring(count_loop(set, 20 * LOOP), 20 * LOOP);
}

/* The component's events, and the guest's share for each. The last eight are of the second level. */
static const struct {
    const char *name;
    int share;
} percentages[] = {{"RETIRING", 102}, {"BAD_SPEC", 17},       {"FE_BOUND", 51},   {"BE_BOUND", 85},
                   {"HEAVY_OPS", 34}, {"BR_MISPREDICT", 5},   {"FETCH_LAT", 15},  {"MEM_BOUND", 68},
                   {"LIGHT_OPS", 68}, {"MACHINE_CLEARS", 12}, {"FETCH_BAND", 36}, {"CORE_BOUND", 17}};

TEST(the_topdown_component_gives_percentages)
{
    init_top_down();
    const char *file = is_hybrid() ? PMUS "/cpu_core/events/topdown-mem-bound" : PMUS "/cpu/events/topdown-mem-bound";
    int set = PAPI_NULL, events = access(file, F_OK) == 0 ? LENGTH(percentages) : 4;
    CHECK_OK(PAPI_create_eventset(&set));
    for (int event = 0; event < events; event++) {
        char name[64];
        snprintf(name, sizeof name, "topdown:::TOPDOWN_%s_PERC", percentages[event].name);
        CHECK_OK(PAPI_add_named_event(set, name));
    }
    for (int round = 0; round < 2; round++) {
        union {
            long long bits[LENGTH(percentages)];
            double percent[LENGTH(percentages)];
        } values;
        CHECK_OK(PAPI_start(set));
        run_loop(LOOP);
        CHECK_OK(PAPI_stop(set, values.bits));
        CHECK_RANGE(values.percent[0] + values.percent[1] + values.percent[2] + values.percent[3], 97, 102);
        for (int event = 0; pmu_is_exact() && event < events; event++)
            CHECK_RANGE(255 * values.percent[event], 100 * percentages[event].share - 25, 100 * percentages[event].share + 25);
    }
}

static void loop_in_two_regions(void)
{
    for (int call = 0; call < 2; call++) {
        CHECK_OK(PAPI_hl_region_begin(call ? "second" : "first"));
        run_loop(LOOP);
        CHECK_OK(PAPI_hl_region_end(call ? "second" : "first"));
    }
}

TEST(a_region_gets_a_percentage_of_its_slots)
{
    init_top_down();
    CHECK_STR(run_regions("topdown:::TOPDOWN_RETIRING_PERC", loop_in_two_regions), "");
    const char *second = region_in(read_files(REPORTS), "second");
    CHECK_CONTAINS(second, "_PERC\":");
    double percent = atof(strstr(second, "_PERC\":") + strlen("_PERC\":"));
    CHECK_RANGE(100 * percent, 1, 10000);
    check_retiring(percent * member(second, "topdown:::TOPDOWN_SLOTS") / 100, LOOP);
}

TEST(the_group_topdown_of_papi_stat_gives_percentages)
{
    init_top_down();
    char line[300];
    double retiring = 0, core_bound = 0;
    FILE *output = popen("papi stat --all -g topdown sh -c 'for i in $(seq 300); do :; done' 2>&1", "r");
    while (fgets(line, sizeof line, output)) {
        sscanf(line, " retiring %lf", &retiring);
        sscanf(line, " core bound %lf", &core_bound);
    }
    CHECK_EQ(pclose(output), 0);
    CHECK_RANGE(retiring, 1, 100);
    if (pmu_is_exact()) {
        CHECK_RANGE(10 * retiring, 395, 405);
        CHECK_RANGE(10 * core_bound, 62, 72);
    }
}
