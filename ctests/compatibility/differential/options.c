/* Reading and setting options, and what the library says about the machine. */
#include "transcript.h"

#include <unistd.h>

static void ignore_overflow(int set, void *address, long long vector, void *context)
{
    (void)set, (void)address, (void)vector, (void)context;
}

static void of_the_library(void)
{
    PAPI_option_t option = {0};
    SHOW(PAPI_get_opt(PAPI_DEFDOM, NULL));
    SHOW(PAPI_get_opt(PAPI_DEFGRN, NULL));
    SHOW(PAPI_get_opt(PAPI_MAX_CPUS, NULL));
    SHOW(PAPI_get_opt(PAPI_LIB_VERSION, NULL) >> 16);
    SHOW(PAPI_get_opt(PAPI_PRELOAD, &option));
    SHOW_TEXT(option.preload.lib_preload_env);
    SHOW_TEXT(option.preload.lib_dir_env);
    SHOW(PAPI_get_opt(PAPI_HWINFO, &option));
    SHOW(option.hw_info->totalcpus);
    SHOW(option.hw_info->vendor);
    SHOW(PAPI_get_opt(PAPI_EXEINFO, &option));
    SHOW_TEXT(option.exe_info->fullname);
    SHOW_TEXT(option.exe_info->address_info.name);
    SHOW(PAPI_get_opt(PAPI_COMPONENTINFO, &option));
    SHOW_TEXT(option.cmp_info->name);
    SHOW(PAPI_get_opt(PAPI_DEBUG, &option));
    SHOW(option.debug.level);
    SHOW(PAPI_set_debug(PAPI_QUIET));
    SHOW(PAPI_set_domain(0));
    SHOW(PAPI_set_granularity(0));
    SHOW(PAPI_set_granularity(PAPI_GRN_THR));
    SHOW(PAPI_set_domain(PAPI_DOM_USER));
    SHOW(PAPI_get_opt(1000, &option));
}

static void show_options(int set)
{
    PAPI_option_t domain = {.domain.eventset = set}, granularity = {.granularity.eventset = set};
    PAPI_option_t inherit = {.inherit.eventset = set}, attach = {.attach.eventset = set};
    SHOW(state_of(set));
    SHOW(PAPI_get_multiplex(set));
    SHOW(PAPI_get_opt(PAPI_DOMAIN, &domain));
    SHOW(domain.domain.domain);
    SHOW(PAPI_get_opt(PAPI_GRANUL, &granularity));
    SHOW(granularity.granularity.granularity);
    SHOW(PAPI_get_opt(PAPI_INHERIT, &inherit));
    SHOW(inherit.inherit.inherit);
    SHOW(PAPI_get_opt(PAPI_ATTACH, &attach));
    SHOW(attach.attach.tid == (unsigned long)getpid());
}

static void sampling(void)
{
    int set = SET_OF(TASK_CLOCK, PAGE_FAULTS), code = code_of(PAGE_FAULTS);
    SHOW(PAPI_overflow(set, code, -1, 0, ignore_overflow));
    SHOW(PAPI_overflow(set, code, 100, 0, NULL));
    SHOW(PAPI_overflow(set, code, 0, 0, NULL));
    SHOW(PAPI_overflow(set, code_of(MINOR_FAULTS), 100, 0, ignore_overflow));
    SHOW(PAPI_overflow(set, code, 100, 0, ignore_overflow));
    SHOW(state_of(set));
    SHOW(PAPI_overflow(set, code, 0, 0, NULL));
    SHOW(state_of(set));
}

/* PAPI tries these options out on a hardware event, so they fail for it without a PMU. */
static void of_hardware_sets(void)
{
    int multiplexed = empty_cpu_set(), attached = empty_cpu_set(), inherited = empty_cpu_set();
    SHOW(PAPI_set_multiplex(multiplexed));
    SHOW(PAPI_set_multiplex(multiplexed));
    show_options(multiplexed);
    SHOW(PAPI_detach(attached));
    SHOW(PAPI_attach(attached, getpid()));
    SHOW(PAPI_attach(attached, getpid()));
    show_options(attached);
    SHOW(PAPI_detach(attached));
    show_options(attached);
    SHOW(PAPI_set_opt(PAPI_INHERIT, &(PAPI_option_t){.inherit = {.eventset = inherited, .inherit = PAPI_INHERIT_ALL}}));
    show_options(inherited);
    SHOW(PAPI_cleanup_eventset(multiplexed));
    SHOW(PAPI_add_named_event(multiplexed, "perf::INSTRUCTIONS"));
    show_options(multiplexed);
}

int main(void)
{
    begin_transcript();
    init_papi();
    of_the_library();
    show_options(SET_OF(PAGE_FAULTS));
    sampling();
    if (has_pmu())
        of_hardware_sets();
}
