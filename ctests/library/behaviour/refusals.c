/* What cannot be counted is not offered, and the message gives the cause and the remedy. */
#include "counting.h"
#include "machine.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>

static int available_presets(void)
{
    static PAPI_event_info_t info;
    int count = 0, code = PAPI_PRESET_MASK;
    CHECK_OK(PAPI_enum_event(&code, PAPI_ENUM_FIRST));
    do {
        CHECK_OK(PAPI_get_event_info(code, &info));
        bool available = PAPI_query_event(code) == PAPI_OK;
        CHECK_EQ(info.count > 0, available);
        count += available;
    } while (PAPI_enum_event(&code, PAPI_ENUM_EVENTS) == PAPI_OK);
    return count;
}

/* The library still starts, but the CPU component is disabled and counting fails, both with these words. */
static void check_component_is_disabled(const char *cause, const char *remedy)
{
    CHECK_STATUS(PAPI_library_init(PAPI_VER_CURRENT), PAPI_VER_CURRENT);
    CHECK_FAILS(try_to_count(SET_OF(NULL), PAGE_FAULTS));
    const PAPI_component_info_t *cpu = PAPI_get_component_info(0);
    CHECK(cpu && cpu->disabled);
    CHECK_CONTAINS(cpu->disabled_reason, cause);
    CHECK_CONTAINS(cpu->disabled_reason, remedy);
    CHECK_FAILS(try_to_count(SET_OF(NULL), PAGE_FAULTS));
    CHECK_CONTAINS(last_error(), cause);
    CHECK_CONTAINS(last_error(), remedy);
    CHECK_EQ(available_presets(), 0);
    CHECK(PAPI_get_real_nsec() > 0);
}

TEST(without_a_pmu_no_preset_or_counter_is_offered)
{
    if (has_pmu())
        skip("this machine has a PMU");
    init_papi();
    CHECK_EQ(available_presets(), 0);
    CHECK_EQ(PAPI_num_hwctrs(), 0);
    CHECK_EQ(PAPI_get_component_info(0)->num_preset_events, 0);
    CHECK(!PAPI_get_component_info(0)->disabled);

    int set = SET_OF(PAGE_FAULTS);
    CHECK_STATUS(PAPI_add_event(set, PAPI_TOT_INS), PAPI_ENOEVNT);
    CHECK_CONTAINS(last_error(), "PMU");
    CHECK_FAILS(PAPI_add_named_event(set, "perf::INSTRUCTIONS"));
    CHECK_CONTAINS(last_error(), "PMU");
    CHECK_FAULTS(count_touching(set, 100), 100);
}

TEST(every_available_preset_can_be_counted)
{
    require_pmu();
    init_papi();
    int counted = 0;
    for (int code = PAPI_PRESET_MASK; code < (int)(PAPI_PRESET_MASK | PAPI_MAX_PRESET_EVENTS); code++) {
        if (PAPI_query_event(code) != PAPI_OK)
            continue;
        int set = SET_OF(NULL);
        CHECK_OK(PAPI_add_event(set, code));
        count_touching(set, 1);
        destroy_set(set);
        counted++;
    }
    CHECK(counted >= 2);
    CHECK_EQ(available_presets(), counted);
    CHECK_EQ(PAPI_get_component_info(0)->num_preset_events, counted);
}

TEST(a_seccomp_filter_is_named)
{
    deny_system_call(SYS_perf_event_open, EPERM);
    check_component_is_disabled("seccomp", "perf_event_open");
}

TEST(a_seccomp_filter_that_hides_the_call_is_named)
{
    deny_system_call(SYS_perf_event_open, ENOSYS);
    check_component_is_disabled("seccomp", "perf_event_open");
}

/* A test of the settings at which unprivileged users may count in user mode and no more. */
static void at_paranoid_2(void (*body)(void))
{
    if (kernel_setting("perf_event_paranoid") == 2)
        body();
    else
        with_kernel_setting("perf_event_paranoid", 2, body);
}

static void check_refused_as_paranoid(int status)
{
    CHECK_STATUS(status, PAPI_EPERM);
    CHECK_CONTAINS(last_error(), "perf_event_paranoid");
    CHECK_CONTAINS(last_error(), "sysctl");
    CHECK_FAULTS(count_touching(SET_OF(PAGE_FAULTS), 100), 100);
}

static void count_in_the_kernel_unprivileged(void)
{
    become_unprivileged();
    init_papi();
    check_refused_as_paranoid(try_to_count(SET_OF(NULL), PAGE_FAULTS ":k=1"));

    int set = empty_cpu_set();
    int status = PAPI_set_opt(PAPI_DOMAIN, &(PAPI_option_t){.domain = {.eventset = set, .domain = PAPI_DOM_KERNEL}});
    check_refused_as_paranoid(status == PAPI_OK ? try_to_count(set, PAGE_FAULTS) : status);
}

TEST(paranoia_about_the_kernel_domain_is_named)
{
    at_paranoid_2(count_in_the_kernel_unprivileged);
}

static void count_on_a_cpu_unprivileged(void)
{
    become_unprivileged();
    init_papi();
    int set = empty_cpu_set();
    int status = PAPI_set_opt(PAPI_GRANUL, &(PAPI_option_t){.granularity = {.eventset = set, .granularity = PAPI_GRN_SYS}});
    check_refused_as_paranoid(status == PAPI_OK ? try_to_count(set, PAGE_FAULTS) : status);
}

TEST(paranoia_about_whole_cpus_is_named)
{
    at_paranoid_2(count_on_a_cpu_unprivileged);
}

static void count_at_all_unprivileged(void)
{
    become_unprivileged();
    check_component_is_disabled("perf_event_paranoid", "sysctl");
}

/* Debian's kernels refuse everything at this level, which is their default. */
TEST(paranoia_about_all_counting_is_named)
{
    with_kernel_setting("perf_event_paranoid", 3, count_at_all_unprivileged);
}

TEST(the_environment_disables_components)
{
    setenv("PAPI_DISABLE_COMPONENTS", "no_such_component,perf_event", 1);
    check_component_is_disabled("PAPI_DISABLE_COMPONENTS", "");
}

TEST(the_environment_disables_only_whole_names)
{
    setenv("PAPI_DISABLE_COMPONENTS", "perf_event_uncore,,event", 1);
    init_papi();
    CHECK_FAULTS(count_touching(SET_OF(PAGE_FAULTS), 100), 100);
}

TEST(a_call_before_initialisation_disables_a_component)
{
    CHECK_EQ(PAPI_get_component_index("perf_event"), 0);
    CHECK_STATUS(PAPI_disable_component_by_name("no_such_component"), PAPI_ENOCMP);
    CHECK_OK(PAPI_disable_component(0));
    check_component_is_disabled("isabled", "");
}
