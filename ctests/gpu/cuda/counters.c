/* Counting on one device: names, statistics, and how the intervals between reads combine. */
#include "gpu.h"
#include "reports.h"

#include <stdlib.h>
#include <string.h>

TEST(kernels_are_counted_although_the_program_never_waits_for_them)
{
    long long values[2];
    init_with_device();
    int set = SET_OF(INSTRUCTIONS, DRAM_BYTES);
    CHECK_OK(PAPI_start(set));
    for (int i = 0; i < 1000; i++)
        launch(&small);
    CHECK_OK(PAPI_stop(set, values));
    CHECK_EQ(values[0], 1000 * SMALL_INSTRUCTIONS);
    CHECK_EQ(values[1], 1000 * SMALL_BYTES);
}

TEST(kernels_launched_before_a_start_or_after_a_stop_are_not_counted)
{
    init_with_device();
    int set = SET_OF(INSTRUCTIONS);
    for (int i = 0; i < 2; i++) {
        launch(&large);
        CHECK_EQ(count_kernel(set, &small), SMALL_INSTRUCTIONS);
    }
    launch(&large);
    CHECK_EQ(read_one(set), SMALL_INSTRUCTIONS);
}

TEST(both_spellings_select_a_statistic_and_the_default_is_the_average)
{
    static const struct {
        const char *name;
        int value;
    } events[] = {
        {"cuda:::sm__inst_executed", 25},
        {"cuda:::sm__inst_executed:stat=avg", 25},
        {"cuda:::sm__inst_executed:stat=min", 10},
        {"cuda:::sm__inst_executed:stat=max:device=0", 40},
        {"cuda:::sm__inst_executed:device=0:stat=sum", 100},
        {"cuda:::sm__inst_executed.sum", 100},
        {"cuda:::sm__inst_executed.max:device=0", 40},
        {"cuda:::sm__inst_executed.per_second:stat=sum", 100000000},
        {"cuda:::sm__inst_executed.sum.per_second", 100000000},
        {"cuda:::l1tex__t_sector_hit_rate:stat=pct", 90},
        {"cuda:::l1tex__t_sector_hit_rate.pct", 90},
    };
    init_with_device();
    for (int i = 0; i < LENGTH(events); i++) {
        int set = SET_OF(events[i].name);
        check_equal(__FILE__, __LINE__, events[i].name, count_kernel(set, &small), events[i].value);
        destroy_set(set);
    }
}

/* The small kernel, a read, an idle interval, a read, and the large kernel. */
static void count_with_reads(int set, long long values[])
{
    CHECK_OK(PAPI_start(set));
    launch(&small);
    CHECK_OK(PAPI_read(set, values));
    CHECK_OK(PAPI_read(set, values));
    launch(&large);
    CHECK_OK(PAPI_stop(set, values));
}

TEST(reads_do_not_change_the_statistics_of_a_counter)
{
    long long values[4];
    init_with_device();
    count_with_reads(SET_OF("cuda:::sm__inst_executed.sum", "cuda:::sm__inst_executed.avg",
                            "cuda:::sm__inst_executed.min", "cuda:::sm__inst_executed.max"),
                     values);
    CHECK_EQ(values[0], 8100);
    CHECK_EQ(values[1], 8100 / MOCK_UNITS);
    CHECK_EQ(values[2], 10 + 1000);
    CHECK_EQ(values[3], 40 + 3000);
}

TEST(rates_and_ratios_are_those_of_the_whole_run)
{
    long long value;
    init_with_device();
    count_with_reads(SET_OF("cuda:::dram__bytes.sum.per_second"), &value);
    CHECK_EQ(value, (SMALL_BYTES + LARGE_BYTES) * 1000000000LL / (SMALL_TIME + LARGE_TIME));
    count_with_reads(SET_OF("cuda:::dram__bytes.sum.per_cycle_elapsed"), &value);
    CHECK_EQ(value, (SMALL_BYTES + LARGE_BYTES) / (SMALL_TIME + LARGE_TIME));
    count_with_reads(SET_OF("cuda:::sm__inst_executed.avg.pct_of_peak_sustained_elapsed"), &value);
    CHECK_EQ(value, 100 * (8100 / MOCK_UNITS) / (SMALL_TIME + LARGE_TIME));
    count_with_reads(SET_OF("cuda:::l1tex__t_sector_hit_rate.pct"), &value);
    CHECK_EQ(value, 100 * (90 + 160) / (100 + 900));
}

TEST(fractions_of_an_average_are_not_lost_between_reads)
{
    static const struct mock_kernel one = {"one", 1, {{"sm__inst_executed", {1}, 0}}};
    init_with_device();
    int set = SET_OF("cuda:::sm__inst_executed.avg");
    CHECK_OK(PAPI_start(set));
    for (int i = 1; i <= 40; i++) {
        launch(&one);
        CHECK_EQ(read_one(set), i / MOCK_UNITS);
    }
}

#define HIT_RATE "cuda:::l1tex__t_sector_hit_rate.ratio"

static long long thousandths_of_hits(const char *region)
{
    const char *value = strstr(region, HIT_RATE "\":");
    CHECK(value);
    return 1000 * atof(value + strlen(HIT_RATE "\":")) + 0.5;
}

static void count_in_regions(void)
{
    use_device(0);
    CHECK_OK(PAPI_hl_region_begin("outer"));
    launch(&large);
    CHECK_OK(PAPI_hl_region_begin("inner"));
    launch(&small);
    CHECK_OK(PAPI_hl_region_end("inner"));
    CHECK_OK(PAPI_hl_region_end("outer"));
    CHECK_OK(PAPI_hl_region_begin("idle"));
    CHECK_OK(PAPI_hl_region_end("idle"));
}

TEST(a_report_has_each_regions_own_ratio_with_its_fraction)
{
    run_regions(HIT_RATE "," INSTRUCTIONS, count_in_regions);
    const char *report = read_files(REPORTS);
    CHECK_EQ(thousandths_of_hits(region_in(report, "outer")), 250);
    CHECK_EQ(thousandths_of_hits(region_in(report, "inner")), 900);
    CHECK_EQ(member(region_in(report, "inner"), INSTRUCTIONS), SMALL_INSTRUCTIONS);
    CHECK(!strstr(region_in(report, "idle"), HIT_RATE));
}

TEST(a_reset_begins_counts_and_rates_anew)
{
    long long values[3];
    init_with_device();
    int set = SET_OF(INSTRUCTIONS, DRAM_BYTES, "cuda:::dram__bytes.sum.per_second");
    CHECK_OK(PAPI_start(set));
    /* With fewer reads than events, and then with more. */
    for (int reads = 0; reads <= 8; reads += 8) {
        for (int i = 0; i < reads; i++)
            CHECK_OK(PAPI_read(set, values));
        launch(&large);
        CHECK_OK(PAPI_reset(set));
        launch(&small);
        CHECK_OK(PAPI_read(set, values));
        CHECK_EQ(values[0], SMALL_INSTRUCTIONS);
        CHECK_EQ(values[1], SMALL_BYTES);
        CHECK_EQ(values[2], SMALL_BYTES * 1000000000LL / SMALL_TIME);
    }
}

TEST(accumulating_adds_each_kernel_once)
{
    long long total = 5;
    init_with_device();
    int set = SET_OF(INSTRUCTIONS);
    CHECK_OK(PAPI_start(set));
    for (int i = 0; i < 3; i++) {
        launch(&small);
        CHECK_OK(PAPI_accum(set, &total));
    }
    CHECK_EQ(total, 5 + 3 * SMALL_INSTRUCTIONS);
    CHECK_EQ(stop_one(set), 0);
}

TEST(accumulating_keeps_the_fractions_of_an_average)
{
    static const struct mock_kernel one = {"one", 1, {{"sm__inst_executed", {1}, 0}}};
    long long total = 0;
    init_with_device();
    int set = SET_OF("cuda:::sm__inst_executed.avg");
    CHECK_OK(PAPI_start(set));
    for (int i = 1; i <= 10 * MOCK_UNITS + 3; i++) {
        launch(&one);
        CHECK_OK(PAPI_accum(set, &total));
        CHECK_EQ(total, i / MOCK_UNITS);
    }
    CHECK_OK(PAPI_reset(set));
    launch(&one);
    CHECK_OK(PAPI_accum(set, &total));
    CHECK_EQ(total, 10);
}

TEST(events_may_be_added_and_removed_between_runs)
{
    long long values[2];
    init_with_device();
    int set = SET_OF(INSTRUCTIONS);
    CHECK_EQ(count_kernel(set, &small), SMALL_INSTRUCTIONS);
    CHECK_OK(PAPI_add_named_event(set, DRAM_BYTES));
    count_with_reads(set, values);
    CHECK_EQ(values[0], SMALL_INSTRUCTIONS + LARGE_INSTRUCTIONS);
    CHECK_EQ(values[1], SMALL_BYTES + LARGE_BYTES);
    CHECK_OK(PAPI_remove_named_event(set, INSTRUCTIONS));
    CHECK_EQ(count_kernel(set, &large), LARGE_BYTES);
}

TEST(presets_count_fused_multiply_adds)
{
    long long values[3];
    init_with_device();
    count_with_reads(SET_OF("PAPI_CUDA_FP32_FMA", "PAPI_CUDA_FP64_FMA", "PAPI_CUDA_FP_FMA"), values);
    CHECK_EQ(values[0], SMALL_FMAS + LARGE_FMAS);
    CHECK_EQ(values[1], 7);
    CHECK_EQ(values[2], SMALL_FMAS + LARGE_FMAS + 7);
}

TEST(one_set_counts_on_the_cpu_and_the_gpu)
{
    long long values[2];
    init_papi();
    use_device(0);
    int set = SET_OF(INSTRUCTIONS, PAGE_FAULTS);
    CHECK_OK(PAPI_start(set));
    launch(&small);
    touch_pages(1000);
    CHECK_OK(PAPI_stop(set, values));
    CHECK_EQ(values[0], SMALL_INSTRUCTIONS);
    CHECK_RANGE(values[1], 1000, 2000);
}

TEST(several_passes_are_refused_when_the_event_is_added)
{
    init_with_device();
    CHECK_STATUS(PAPI_add_named_event(empty_set(), "cuda:::sm__throughput.avg.pct_of_peak_sustained_elapsed"),
                 PAPI_EMULPASS);
    /* Each of these two needs one pass by itself. */
    int set = SET_OF(FMAS);
    CHECK_STATUS(PAPI_add_named_event(set, INSTRUCTIONS), PAPI_EMULPASS);
    CHECK_CONTAINS(last_error(), "passes");
    CHECK_EQ(PAPI_num_events(set), 1);
    CHECK_EQ(count_kernel(set, &small), SMALL_FMAS);
}

TEST(a_set_like_an_earlier_one_needs_no_new_image)
{
    init_with_device();
    destroy_set(SET_OF(INSTRUCTIONS, DRAM_BYTES));
    int images = mock_calls("cuptiProfilerHostGetConfigImage");
    CHECK(images > 0);
    for (int i = 0; i < 5; i++) {
        int set = SET_OF(INSTRUCTIONS, DRAM_BYTES);
        count_with_reads(set, (long long[2]){0});
        destroy_set(set);
    }
    CHECK_EQ(mock_calls("cuptiProfilerHostGetConfigImage"), images);
}

TEST(the_profiler_stays_set_up_between_reads)
{
    init_with_device();
    int set = SET_OF(INSTRUCTIONS);
    CHECK_OK(PAPI_start(set));
    read_one(set);
    int enables = mock_calls("cuptiRangeProfilerEnable"), hosts = mock_calls("cuptiProfilerHostInitialize");
    for (int i = 1; i <= 20; i++) {
        launch(&small);
        CHECK_EQ(read_one(set), i * SMALL_INSTRUCTIONS);
    }
    CHECK_EQ(mock_calls("cuptiRangeProfilerEnable"), enables);
    CHECK_EQ(mock_calls("cuptiProfilerHostInitialize"), hosts);
}

TEST(reads_work_if_a_stop_uses_up_the_configuration)
{
    long long value;
    mock_machine.config_lasts_one_pass = true;
    init_with_device();
    count_with_reads(SET_OF(INSTRUCTIONS), &value);
    CHECK_EQ(value, SMALL_INSTRUCTIONS + LARGE_INSTRUCTIONS);
}
