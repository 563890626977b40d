/* Real limits, under which a scenario is run as well if it calls `limit_disk`. */
#include "faults.h"
#include "injection.h"
#include "mounts.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/statvfs.h>

/* A limit is known by the error that it causes. The smallest let the loader and a message through. */
static const struct {
    int error;
    const char *name;
    int values[12];
} limits[] = {
    {EMFILE, "descriptors", {4, 5, 6, 7, 8, 9, 10, 12, 16}},
    {EFBIG, "KiB in a file", {1, 2, 8, 64}},
    {ENOMEM, "MiB of addresses", {100, 128, 256, 1024}},
    {ENOSPC, "bytes of disk", {1, 4096, 8192, 32768}},
};

void add_limits(struct points *found)
{
    for (int kind = 0; kind < LENGTH(limits); kind++) {
        for (const int *value = limits[kind].values; *value; value++) {
            struct point point = {.name = "a limit of", .fault = limits[kind].error, .limit = *value};
            snprintf(point.subject, sizeof point.subject, "%d %s", *value, limits[kind].name);
            add_point(found, point);
        }
    }
}

/* Makes the working folder a file system with little room, and "temporary" in it one with enough. */
static void fill_disk(int bytes)
{
    struct statvfs disk;
    char size[32];
    /* A size of 0 would mean no limit. */
    write_file("", "filler");
    CHECK(statvfs(".", &disk) == 0 && mount("none", "temporary", "tmpfs", 0, NULL) == 0);
    snprintf(size, sizeof size, "nr_blocks=%lu", disk.f_blocks - disk.f_bfree + bytes / disk.f_frsize);
    CHECK(mount(NULL, ".", NULL, MS_REMOUNT, size) == 0);
}

static void set_limit(int resource, rlim_t value)
{
    CHECK(setrlimit(resource, &(struct rlimit){value, value}) == 0);
}

void limit_disk(void)
{
    shared->takes_limits = true;
    if (shared->limit && shared->fault == ENOSPC)
        fill_disk(shared->limit);
}

void limit_process(void)
{
    rlim_t value = shared->limit;
    if (value && shared->fault == EMFILE)
        set_limit(RLIMIT_NOFILE, value);
    if (value && shared->fault == EFBIG)
        set_limit(RLIMIT_FSIZE, value << 10);
    if (value && shared->fault == ENOMEM)
        set_limit(RLIMIT_AS, value << 20);
}
