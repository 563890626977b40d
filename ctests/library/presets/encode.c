/*
 * Reads event names of the form CPU::EVENT, one a line, and prints each with libpfm's encoding of it:
 * "NAME,CONFIG,CONFIG1". A CPU or event that libpfm lacks gives "NAME,no such CPU" or "NAME,no such event".
 */
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { USER_AND_KERNEL = 0x9, OS_PERF_EVENT = 1, UNIT_LIMIT = 1024 };

/* libpfm's headers are not installed. In its structures a size of 0 selects these layouts. */
struct encoding {
    struct perf_event_attr *attributes;
    char **full_name;
    size_t size;
    int unused[4];
};

struct unit {
    const char *name, *description;
    size_t size;
    int unused[8];
};

static bool knows_cpu(void *libpfm, const char *event)
{
    int (*describe)(int, struct unit *) = dlsym(libpfm, "pfm_get_pmu_info");
    size_t length = strcspn(event, ":");
    for (int number = 0; number < UNIT_LIMIT; number++) {
        struct unit unit = {0};
        if (describe(number, &unit) == 0 && strlen(unit.name) == length && !strncmp(unit.name, event, length))
            return true;
    }
    return false;
}

int main(void)
{
    setenv("LIBPFM_ENCODE_INACTIVE", "1", 1);
    void *libpfm = dlopen("libpfm.so.4", RTLD_NOW);
    if (!libpfm) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    int (*initialize)(void) = dlsym(libpfm, "pfm_initialize");
    int (*encode)(const char *, int, int, struct encoding *) = dlsym(libpfm, "pfm_get_os_event_encoding");
    if (initialize() != 0)
        return 1;

    for (char name[1024]; scanf("%1023s", name) == 1;) {
        struct perf_event_attr attributes = {0};
        if (encode(name, USER_AND_KERNEL, OS_PERF_EVENT, &(struct encoding){.attributes = &attributes}) == 0)
            printf("%s,0x%llx,0x%llx\n", name, attributes.config, attributes.config1);
        else
            printf("%s,no such %s\n", name, knows_cpu(libpfm, name) ? "event" : "CPU");
    }
    return 0;
}
