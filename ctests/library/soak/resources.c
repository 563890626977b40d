/* What the process holds between two rounds, when only the lasting threads are there. */
#include "machine.h"
#include "soak.h"

#include <dirent.h>
#include <malloc.h>
#include <stdio.h>
#include <unistd.h>

static long long entries_of(const char *path)
{
    long long count = 0;
    DIR *folder = opendir(path);
    CHECK(folder);
    for (struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

static long long descriptors(void) { return entries_of("/proc/self/fd"); }
static long long timers(void) { return posix_timers(); }
static long long heap_kib(void) { return heap_in_use() / 1024; }

/* A thread that has been joined can stay in /proc for a moment. */
static long long threads(void)
{
    for (int tries = 0; entries_of("/proc/self/task") > LASTING + 1 && tries < 3000; tries++)
        usleep(10000);
    return entries_of("/proc/self/task");
}

static long long mappings(void)
{
    long long count = 0;
    FILE *file = fopen("/proc/self/maps", "r");
    CHECK(file);
    for (int character; (character = getc(file)) != EOF;)
        count += character == '\n';
    fclose(file);
    return count;
}

static long long resident_kib(void)
{
    long long pages;
    malloc_trim(0);
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fscanf(file, "%*d %lld", &pages) == 1);
    fclose(file);
    return pages * getpagesize() / 1024;
}

static struct resource {
    const char *name;
    long long (*measure)(void);
    /* For the C library's caches of stacks and memory, which the order of threads affects. */
    long long allowance;
    long long in_warm_up, afterwards; /* The greatest samples. */
} resources[] = {
    {.name = "threads", .measure = threads},
    {.name = "descriptors", .measure = descriptors},
    {.name = "timers", .measure = timers},
    {.name = "mappings", .measure = mappings, .allowance = 64},
    {.name = "heap KiB", .measure = heap_kib, .allowance = 512},
    {.name = "resident KiB", .measure = resident_kib, .allowance = 8192},
};

void check_resources(double seconds, bool warming_up, bool print)
{
    if (print)
        printf("%6.0f s", seconds);
    for (struct resource *resource = resources; resource < resources + LENGTH(resources); resource++) {
        long long now = resource->measure(), limit = resource->in_warm_up + resource->allowance;
        long long *greatest = warming_up ? &resource->in_warm_up : &resource->afterwards;
        *greatest = now > *greatest ? now : *greatest;
        if (print)
            printf(", %s %lld", resource->name, now);
        if (!warming_up && now > limit)
            fail(__FILE__, __LINE__, "%s grew from %lld to %lld", resource->name, resource->in_warm_up, now);
    }
    if (print)
        putchar('\n');
}

void print_resources(void)
{
    for (int i = 0; i < LENGTH(resources); i++)
        printf("%s: at most %lld in the warm-up, and %lld after it\n", resources[i].name, resources[i].in_warm_up, resources[i].afterwards);
}
