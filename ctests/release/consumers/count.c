/* A user's program in brief, for trying each way to link the library. Exits with 0 if it counted
 * the page faults that it caused. */
#include <papi.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGES = 500, STRAY_FAULTS = 40 };

int main(void)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    volatile char *memory = mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return 1;
    madvise((void *)memory, PAGES * page, MADV_NOHUGEPAGE);

    int set = PAPI_NULL;
    long long faults = 0;
    if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT || PAPI_create_eventset(&set) != PAPI_OK ||
        PAPI_add_named_event(set, "perf::PAGE-FAULTS") != PAPI_OK || PAPI_start(set) != PAPI_OK)
        PAPI_perror("count");
    for (size_t index = 0; index < PAGES; index++)
        memory[index * page] = 1;
    PAPI_stop(set, &faults);
    printf("%lld page faults\n", faults);
    return faults < PAGES || faults > PAGES + STRAY_FAULTS;
}
