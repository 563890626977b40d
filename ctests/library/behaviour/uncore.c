/* The perf_event_uncore component, on a fake machine of two packages and on the real kernel. */
#include "counting.h"
#include "fake_kernel.h"
#include "machine.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define MS MILLISECOND
#define READS "uncore_imc_0/reads/"

/* The second package counts twice as fast as the first. */
static struct fake_pmu server[] = {
    {.name = "cpu", .type = PERF_TYPE_RAW, .cpus = 0xff, .counters = 4, .speed = 1},
    {.name = "uncore_imc_0", .type = 20, .cpumask = 0x11, .counters = 2, .speed = 1},
    {.name = "uncore_imc_1", .type = 21, .cpumask = 0x11, .counters = 2, .speed = 10},
    {.name = "power", .type = 22, .cpumask = 0x11, .counters = 4, .speed = 1},
    {0},
};

static int init_server(void)
{
    use_fake_kernel(server);
    write_file("event=0xe1", PMUS "/uncore_imc_0/events/reads");
    write_file("event=0xe1", PMUS "/uncore_imc_1/events/reads");
    write_file("event=0x02", PMUS "/power/events/energy-pkg");
    write_file("2.3283064365386962890625e-10", PMUS "/power/events/energy-pkg.scale");
    write_file("Joules", PMUS "/power/events/energy-pkg.unit");
    init_papi();
    return PAPI_get_component_index("perf_event_uncore");
}

static long long count_a_millisecond(int set)
{
    CHECK_OK(PAPI_start(set));
    run_on(0, MS);
    return stop_one(set);
}

static double joules_of_a_millisecond(int set)
{
    long long bits = count_a_millisecond(set);
    double joules;
    memcpy(&joules, &bits, sizeof joules);
    return joules;
}

TEST(without_options_an_event_is_summed_over_its_cpumask)
{
    int uncore = init_server();
    CHECK_EQ(PAPI_get_event_component(code_of(READS)), uncore);
    CHECK_EQ(count_a_millisecond(SET_OF(READS)), 3 * MS);
    CHECK_EQ(count_a_millisecond(SET_OF("perf_event_uncore:::uncore_imc_1::reads")), 30 * MS);
    CHECK_EQ(count_a_millisecond(SET_OF("uncore_imc/reads/")), 33 * MS);
    CHECK_EQ(count_a_millisecond(SET_OF("IMC/event=0xe2/")), 66 * MS);
    CHECK(joules_of_a_millisecond(SET_OF("power/energy-pkg/")) == 3 * MS / 0x1p32);
}

TEST(a_scaled_count_begins_at_zero_when_its_set_is_opened_again)
{
    init_server();
    int set = SET_OF("power/energy-pkg/");
    for (int round = 0; round < 3; round++) {
        CHECK(joules_of_a_millisecond(set) == 3 * MS / 0x1p32);
        CHECK_OK(PAPI_add_named_event(set, READS));
        CHECK_OK(PAPI_remove_named_event(set, READS));
    }
}

TEST(a_cpu_stands_for_its_package)
{
    int uncore = init_server(), set = SET_OF(NULL);
    CHECK_EQ(count_a_millisecond(SET_OF(READS ":cpu=0")), MS);
    CHECK_EQ(count_a_millisecond(SET_OF(READS ":cpu=6")), 2 * MS);
    CHECK_STATUS(PAPI_add_named_event(set, READS ":cpu=8"), PAPI_EINVAL);
    CHECK_CONTAINS(last_error(), "CPU 8");

    /* As PAPI's programs do it. */
    CHECK_OK(PAPI_assign_eventset_component(set, uncore));
    CHECK_OK(PAPI_set_opt(PAPI_CPU_ATTACH, &(PAPI_option_t){.cpu = {.eventset = set, .cpu_num = 5}}));
    PAPI_option_t whole_cpu = {.granularity = {.eventset = set, .granularity = PAPI_GRN_SYS}};
    CHECK_OK(PAPI_set_opt(PAPI_GRANUL, &whole_cpu));
    set_domain(set, PAPI_DOM_ALL);
    CHECK_OK(PAPI_add_named_event(set, READS));
    CHECK_EQ(count_a_millisecond(set), 2 * MS);
}

TEST(a_set_holds_a_thread_and_the_uncore)
{
    init_server();
    int set = SET_OF("instructions", READS);
    set_domain(set, PAPI_DOM_USER);
    long long counts[2];
    CHECK_OK(PAPI_start(set));
    run_on(0, MS);
    CHECK_OK(PAPI_stop(set, counts));
    CHECK(counts[0] == MS && counts[1] == 3 * MS);
    CHECK_STATUS(PAPI_add_named_event(set, READS "u"), PAPI_ENOSUPP);
    CHECK_STATUS(PAPI_add_named_event(set, "perf_event:::imc/reads/"), PAPI_ENOEVNT);
    CHECK_STATUS(PAPI_add_named_event(set, "perf_event_uncore:::cycles"), PAPI_ENOEVNT);
}

TEST(more_events_than_counters_need_multiplexing)
{
    init_server();
    int set = SET_OF(READS, "uncore_imc_0/event=0xe2/");
    CHECK_STATUS(PAPI_add_named_event(set, "uncore_imc_0/event=0xe3/"), PAPI_ECNFLCT);
    CHECK_OK(PAPI_set_multiplex(set));
    CHECK_OK(PAPI_add_named_event(set, "uncore_imc_0/event=0xe3/"));
    long long counts[3];
    CHECK_OK(PAPI_start(set));
    run_on(0, 60 * MS);
    CHECK_OK(PAPI_stop(set, counts));
    for (int i = 0; i < LENGTH(counts); i++)
        CHECK_RANGE(counts[i], (i + 1) * 179 * MS, (i + 1) * 181 * MS);
}

TEST(the_listing_has_each_unit_and_their_sum)
{
    static const char *const expected[] = {"power/energy-pkg/", READS, "uncore_imc_1/reads/", "uncore_imc/reads/"};
    int uncore = init_server(), code = PAPI_NATIVE_MASK, found = 0;
    int status = PAPI_enum_cmp_event(&code, PAPI_ENUM_FIRST, uncore);
    for (; status == PAPI_OK; status = PAPI_enum_cmp_event(&code, PAPI_ENUM_EVENTS, uncore)) {
        char name[PAPI_HUGE_STR_LEN];
        CHECK_OK(PAPI_event_code_to_name(code, name));
        /* libpfm may have names for the units of the real CPU. */
        if (strstr(name, "::"))
            continue;
        CHECK(found < LENGTH(expected));
        CHECK_STR(name, expected[found++]);
    }
    CHECK_EQ(found, LENGTH(expected));
    CHECK_STR(PAPI_get_component_info(uncore)->short_name, "peu");
}

static void pretend_libpfm_found(const char *unit)
{
    if (!dlopen("libpfm.so.4", RTLD_LAZY))
        skip_missing("libpfm4");
    setenv("LIBPFM_FORCE_PMU", unit, 1);
}

TEST(libpfm_gives_the_names_that_papi_has)
{
#ifndef __x86_64__
    skip("only x86-64 has this");
#endif
    pretend_libpfm_found("skx_unc_imc1");
    init_server();
    CHECK_EQ(count_a_millisecond(SET_OF("skx_unc_imc1::UNC_M_CAS_COUNT:RD:cpu=4")), 20 * MS);
    CHECK(fake.last_opened.type == 21 && fake.last_opened.config == 0x304);
}

TEST(a_unit_that_the_kernel_lacks_is_not_counted_on_the_cores)
{
#ifndef __x86_64__
    skip("only x86-64 has this");
#endif
    pretend_libpfm_found("skx_unc_imc2");
    init_server();
    /* For some units that it does not find, libpfm gives the type of the cores. */
    write_file("4", PMUS "/uncore_imc_2/type");
    write_file("4", "/sys/devices/%s/type", "uncore_imc_2");
    CHECK_STATUS(PAPI_query_named_event("skx_unc_imc2::UNC_M_CAS_COUNT:RD"), PAPI_ENOEVNT);
    CHECK_CONTAINS(last_error(), "no driver");
}

/* The real kernel's CPU clock, described as if it were an uncore unit. */
static void describe_clock(void)
{
    mount_privately("tmpfs", PMUS);
    write_file("1", PMUS "/clock/type");
    write_file("0", PMUS "/clock/cpumask");
    write_file("config=0", PMUS "/clock/events/time");
}

TEST(the_count_goes_on_while_the_thread_sleeps)
{
    describe_clock();
    require_cpu_wide_counting();
    init_papi();
    int set = SET_OF("clock/time/");
    long long before = PAPI_get_real_nsec();
    CHECK_OK(PAPI_start(set));
    nanosleep(&(struct timespec){.tv_nsec = 50 * MS}, NULL);
    long long count = stop_one(set);
    CHECK_RANGE(count, 49 * MS, 1.02 * (PAPI_get_real_nsec() - before));
}

TEST(an_ordinary_user_is_told_what_would_allow_it)
{
    if (kernel_setting("perf_event_paranoid") <= 0)
        skip("every user may count on a whole CPU");
    describe_clock();
    become_unprivileged();
    init_papi();
    CHECK_STATUS(PAPI_add_named_event(SET_OF(NULL), "clock/time/"), PAPI_EPERM);
    CHECK_CONTAINS(last_error(), "perf_event_paranoid=0");
}

TEST(a_machine_without_uncore_units_says_so)
{
    mount_privately("tmpfs", PMUS);
    init_papi();
    const PAPI_component_info_t *uncore = PAPI_get_component_info(PAPI_get_component_index("perf_event_uncore"));
    CHECK(uncore->disabled);
    CHECK_CONTAINS(uncore->disabled_reason, "no uncore PMU");
}
