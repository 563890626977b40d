/* A rank of a parallel run. In the region "solve" rank 2 touches five times as many fresh pages as
 * the others, and in "setup" all touch the same number. */
#include <papi.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static void touch(const char *region, size_t pages)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    volatile char *memory = mmap(NULL, pages * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        exit(1);
    madvise((void *)memory, pages * page, MADV_NOHUGEPAGE);
    PAPI_hl_region_begin(region);
    for (size_t index = 0; index < pages; index++)
        memory[index * page] = 1;
    PAPI_hl_region_end(region);
}

int main(void)
{
    const char *rank = getenv("OMPI_COMM_WORLD_RANK");
    PAPI_hl_region_begin("main");
    touch("setup", 1000);
    touch("solve", rank && atoi(rank) == 2 ? 10000 : 2000);
    return PAPI_hl_region_end("main") != PAPI_OK;
}
