/* A PMU for Debian 12's qemu-system-x86_64, which has none, so that an unchanged kernel loads its real driver.
 * The argument is pmu=amd, pmu=intel or pmu=hybrid. This file sets the CPUs up and counts their instructions. */
#include "pmu.h"

#include <stdio.h>
#include <string.h>

/* A block's callback gets one word: the address of its last instruction, above its length. */
enum { LENGTH_BITS = 16 };
/* With -icount, QEMU lets a busy CPU starve the other. So each gives way after this many instructions. */
enum { TURN = 20000 };

EXPORTED int qemu_plugin_version = 1;
struct pmu pmus[CPUS];

static const struct pmu zen = {.vendor = AMD, .general_counters = 6};
static const struct pmu xeon = {.vendor = INTEL, .general_counters = 8, .fixed_counters = 4};
static const struct pmu p_core = {.vendor = INTEL, .core_type = P_CORE, .general_counters = 8, .fixed_counters = 4};
static const struct pmu e_core = {.vendor = INTEL, .core_type = E_CORE, .general_counters = 6, .fixed_counters = 3};

static const struct machine {
    const char *argument;
    const struct pmu *cpus[CPUS];
} machines[] = {
    {"pmu=amd", {&zen, &zen}},
    {"pmu=intel", {&xeon, &xeon}},
    {"pmu=hybrid", {&p_core, &e_core}},
};

static void count_block(unsigned cpu, void *data)
{
    static int64_t rest_of_turn;
    struct pmu *pmu = &pmus[cpu];
    int64_t length = (uintptr_t)data % (1 << LENGTH_BITS), address = (intptr_t)data >> LENGTH_BITS;
    enum mode mode = address < 0 ? KERNEL : USER;
    pmu->executed[mode] += length;
    if (pmu->executed[mode] >= pmu->next_update[mode]) {
        pmu->address = address;
        update_counters(pmu);
    }
    rest_of_turn -= length;
    if (rest_of_turn <= 0) {
        rest_of_turn = TURN;
        cpu_exit(current_cpu);
    }
}

static void instrument(uint64_t plugin, struct block *block)
{
    (void)plugin;
    uint64_t length = qemu_plugin_tb_n_insns(block);
    uint64_t last = qemu_plugin_insn_vaddr(qemu_plugin_tb_get_insn(block, length - 1));
    qemu_plugin_register_vcpu_tb_exec_cb(block, count_block, CALLBACK_READS_NO_REGISTERS, (void *)(last << LENGTH_BITS | length));
}

static const struct machine *machine_of(const char *argument)
{
    for (size_t i = 0; i < sizeof machines / sizeof *machines; i++)
        if (strcmp(argument, machines[i].argument) == 0)
            return &machines[i];
    return NULL;
}

EXPORTED int qemu_plugin_install(uint64_t plugin, const void *qemu, int argc, char **argv)
{
    (void)qemu;
    const struct machine *machine = argc == 1 ? machine_of(argv[0]) : NULL;
    if (!machine) {
        fputs("the PMU plug-in takes one of pmu=amd, pmu=intel and pmu=hybrid\n", stderr);
        return -1;
    }
    for (int cpu = 0; cpu < CPUS; cpu++) {
        pmus[cpu] = *machine->cpus[cpu];
        pmus[cpu].cpu = cpu;
        restart_counters(&pmus[cpu]);
    }
    replace_cpuid();
    replace_register_instructions();
    qemu_plugin_register_vcpu_tb_trans_cb(plugin, instrument);
    return 0;
}
