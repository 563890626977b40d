/* PAPI tries a set's options out on the instruction counter, and so refuses them all on a machine
 * without a PMU. Preloaded, this gives it a software event in that counter's place, on any machine. */
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_ARGUMENTS = 6 };

long syscall(long number, ...)
{
    static long (*real)(long, ...);
    if (!real)
        real = dlsym(RTLD_NEXT, "syscall");
    long words[MOST_ARGUMENTS];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < MOST_ARGUMENTS; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);

    const struct perf_event_attr *asked = (void *)words[0];
    struct perf_event_attr stand_in = {.size = sizeof stand_in, .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY};
    if (number == SYS_perf_event_open && asked->type == PERF_TYPE_HARDWARE) {
        stand_in.exclude_user = asked->exclude_user;
        stand_in.exclude_kernel = asked->exclude_kernel;
        stand_in.exclude_hv = asked->exclude_hv;
        words[0] = (long)&stand_in;
    }
    return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
