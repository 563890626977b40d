/* What an older kernel lacks is named. This program's `syscall` refuses as that kernel would. */
#include "counting.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

long syscall(long number, ...)
{
    static long (*_Atomic real)(long, ...);
    if (!real)
        real = dlsym(RTLD_NEXT, "syscall");
    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < LENGTH(words); i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    if (number == SYS_perf_event_open && ((struct perf_event_attr *)words[0])->inherit_thread)
        return errno = EINVAL, -1;
    return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

static int count_whole_process(int set)
{
    return PAPI_set_opt(PAPI_GRANUL, &(PAPI_option_t){.granularity = {.eventset = set, .granularity = PAPI_GRN_PROC}});
}

TEST(a_whole_process_needs_linux_5_13_or_inheritance)
{
    init_papi();
    CHECK(!(PAPI_get_component_info(0)->available_granularities & PAPI_GRN_PROC));
    int set = empty_cpu_set();
    CHECK_STATUS(count_whole_process(set), PAPI_ENOSUPP);
    CHECK_CONTAINS(last_error(), "Linux 5.13");

    CHECK_OK(PAPI_set_opt(PAPI_INHERIT, &(PAPI_option_t){.inherit = {.eventset = set, .inherit = PAPI_INHERIT_ALL}}));
    CHECK_OK(count_whole_process(set));
    CHECK_OK(PAPI_add_named_event(set, PAGE_FAULTS));
    CHECK_FAULTS(count_touching(set, 100), 100);
}
