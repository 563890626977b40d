/* Counting and overflow. Cycles and slots equal instructions, and any other event comes once in eight instructions. */
#include "pmu.h"

enum {
    SELECT_USER = 1 << 16,
    SELECT_KERNEL = 1 << 17,
    SELECT_INTERRUPT = 1 << 20,
    SELECT_ENABLE = 1 << 22,
};
enum { FIXED_KERNEL = 1 << 0, FIXED_USER = 1 << 1, FIXED_INTERRUPT = 1 << 3, FIXED_CONTROL_BITS = 4 };
enum { EVENT_INSTRUCTIONS = 0xc0, EVENT_INTEL_CYCLES = 0x3c, EVENT_AMD_CYCLES = 0x76, EVENT_AMD_MERGE = 0xfff };
enum { INSTRUCTIONS_PER_OTHER_EVENT = 8 };

/* What the registers ask of one counter. */
struct setting {
    bool counts[MODES], interrupts;
    unsigned instructions_per_event;
};

static struct setting general_setting(enum vendor vendor, uint64_t select)
{
    /* AMD keeps the upper four bits of an event's number in bits 32 to 35. */
    unsigned event = (select & 0xff) | (vendor == AMD ? select >> 24 & 0xf00 : 0);
    unsigned cycles = vendor == AMD ? EVENT_AMD_CYCLES : EVENT_INTEL_CYCLES;
    /* A counter with the merge event only lends its width to its neighbour. */
    bool enabled = select & SELECT_ENABLE && event != EVENT_AMD_MERGE;
    return (struct setting){
        .counts[USER] = enabled && select & SELECT_USER,
        .counts[KERNEL] = enabled && select & SELECT_KERNEL,
        .interrupts = select & SELECT_INTERRUPT,
        .instructions_per_event = event == EVENT_INSTRUCTIONS || event == cycles ? 1 : INSTRUCTIONS_PER_OTHER_EVENT,
    };
}

static struct setting setting_of(const struct pmu *pmu, int counter)
{
    if (pmu->vendor == INTEL && !(pmu->global_control & global_bit(counter)))
        return (struct setting){.instructions_per_event = 1};
    if (counter < FIRST_FIXED)
        return general_setting(pmu->vendor, pmu->select[counter]);
    uint64_t control = pmu->fixed_control >> FIXED_CONTROL_BITS * (counter - FIRST_FIXED);
    return (struct setting){{control & FIXED_USER, control & FIXED_KERNEL}, control & FIXED_INTERRUPT, 1};
}

static uint64_t events_so_far(const struct pmu *pmu, struct setting setting)
{
    uint64_t instructions = setting.counts[USER] * pmu->executed[USER] + setting.counts[KERNEL] * pmu->executed[KERNEL];
    return instructions / setting.instructions_per_event;
}

static void deliver_nmi(struct qemu_cpu *cpu, void *unused)
{
    (void)unused;
    cpu_interrupt(cpu, CPU_INTERRUPT_NMI);
}

/* With -icount, QEMU takes an interrupt only between blocks. This one arrives after the current block. */
void raise_interrupt(struct pmu *pmu)
{
    async_run_on_cpu(qemu_get_cpu(pmu->cpu), deliver_nmi, NULL);
}

void restart_counters(struct pmu *pmu)
{
    pmu->next_update[USER] = pmu->next_update[KERNEL] = UINT64_MAX;
    for (int counter = 0; counter < COUNTERS; counter++) {
        struct setting setting = setting_of(pmu, counter);
        pmu->counted[counter] = events_so_far(pmu, setting);
        /* One of the modes must go at least half of the way to an overflow. */
        uint64_t half_way = (COUNTER_MASK + 1 - pmu->value[counter]) * setting.instructions_per_event / MODES;
        for (enum mode mode = 0; mode < MODES; mode++)
            if (setting.counts[mode] && pmu->executed[mode] + half_way < pmu->next_update[mode])
                pmu->next_update[mode] = pmu->executed[mode] + half_way;
    }
}

void update_counters(struct pmu *pmu)
{
    for (int counter = 0; counter < COUNTERS; counter++) {
        struct setting setting = setting_of(pmu, counter);
        uint64_t value = pmu->value[counter] + events_so_far(pmu, setting) - pmu->counted[counter];
        while (value > COUNTER_MASK && pmu->pebs_enable & global_bit(counter))
            value = (value & COUNTER_MASK) + write_pebs_record(pmu, counter);
        if (value > COUNTER_MASK) {
            pmu->global_status |= global_bit(counter);
            if (setting.interrupts)
                raise_interrupt(pmu);
        }
        pmu->value[counter] = value & COUNTER_MASK;
    }
    restart_counters(pmu);
}
