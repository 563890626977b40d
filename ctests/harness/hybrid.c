#include "hybrid.h"

#include "machine.h"
#include "mounts.h"

#include <sched.h>
#include <stdio.h>
#include <unistd.h>

static const char *const pmus[] = {[P_CORE] = "cpu_core", [E_CORE] = "cpu_atom"};

bool is_hybrid(void)
{
    return access(PMUS "/cpu_core", F_OK) == 0 && access(PMUS "/cpu_atom", F_OK) == 0;
}

static FILE *open_attribute(enum core_type type, const char *name)
{
    char path[128];
    if (!is_hybrid())
        skip("this is not one of Intel's hybrid CPUs");
    snprintf(path, sizeof path, PMUS "/%s/%s", pmus[type], name);
    FILE *file = fopen(path, "r");
    CHECK(file);
    return file;
}

static int first_allowed_cpu(enum core_type type)
{
    cpu_set_t allowed;
    CHECK(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    FILE *list = open_attribute(type, "cpus");
    for (int first, last, fields; (fields = fscanf(list, "%d-%d", &first, &last)) > 0; fgetc(list)) {
        for (int cpu = first; cpu <= (fields == 2 ? last : first); cpu++) {
            if (CPU_ISSET(cpu, &allowed)) {
                fclose(list);
                return cpu;
            }
        }
    }
    skip("this process may not run on both types of core");
}

int cpu_of_type(enum core_type type)
{
    static int cpus[LENGTH(pmus)];
    if (cpus[P_CORE] == cpus[E_CORE])
        for (int each = 0; each < LENGTH(cpus); each++)
            cpus[each] = first_allowed_cpu(each);
    return cpus[type];
}

void move_to(enum core_type type)
{
    pin_to_cpu(cpu_of_type(type));
}

int pmu_of_type(enum core_type type)
{
    int number;
    FILE *file = open_attribute(type, "type");
    CHECK_EQ(fscanf(file, "%d", &number), 1);
    fclose(file);
    return number;
}
