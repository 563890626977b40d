/* A command that makes no system call which could be made to fail. Under papi stat it marks a region. */
#include "../command.h"

#include <sys/prctl.h>
#include <sys/stat.h>

int likwid_markerStartRegion(const char *name) __attribute__((weak));
int likwid_markerStopRegion(const char *name) __attribute__((weak));

enum { LARGEST_PAGE = 1 << 16 };

int main(void)
{
    static volatile char memory[WORKLOAD_PAGES][LARGEST_PAGE] __attribute__((aligned(LARGEST_PAGE)));
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    if (likwid_markerStartRegion)
        likwid_markerStartRegion("touch");
    for (int page = 0; page < WORKLOAD_PAGES; page++)
        memory[page][0] = 1;
    if (likwid_markerStopRegion)
        likwid_markerStopRegion("touch");
    mkfifo("ran", 0600);
    return memory[0][1];
}
