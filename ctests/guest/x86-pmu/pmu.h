/* The state of each CPU's PMU. QEMU runs all CPUs on one thread, so nothing here needs a lock. */
#ifndef PMU_H
#define PMU_H

#include "qemu.h"

enum vendor { AMD, INTEL };
enum mode { USER, KERNEL, MODES };
enum core_type { NOT_HYBRID = 0, E_CORE = 0x20, P_CORE = 0x40 }; /* As CPUID gives them. */

/* Counters are numbered with the general ones first. */
enum { CPUS = 2, MAX_GENERAL = 8, MAX_FIXED = 4, FIRST_FIXED = MAX_GENERAL, COUNTERS = MAX_GENERAL + MAX_FIXED };
enum { SLOTS_COUNTER = FIRST_FIXED + 3, COUNTER_BITS = 48 };
#define COUNTER_MASK ((1ULL << COUNTER_BITS) - 1)

struct pmu {
    int cpu;
    enum vendor vendor;
    enum core_type core_type;
    unsigned general_counters, fixed_counters;

    /* Instructions so far in each mode. No counter overflows until one of these reaches its `next_update`. */
    uint64_t executed[MODES], next_update[MODES];
    /* Of the last instruction of the block that reached it. */
    uint64_t address;
    /* What each counter's event had come to when the counter was last brought up to date. */
    uint64_t counted[COUNTERS];

    /* The registers. AMD has only the first two. */
    uint64_t select[MAX_GENERAL], value[COUNTERS];
    uint64_t fixed_control, global_control, global_status;
    uint64_t pebs_enable, pebs_groups, debug_store;
    uint64_t offcore_response[2], load_latency, frontend;
};

extern struct pmu pmus[CPUS];

static inline struct pmu *current_pmu(void)
{
    return &pmus[current_cpu != qemu_get_cpu(0)];
}

/* A counter's bit in Intel's global registers. */
static inline uint64_t global_bit(int counter)
{
    return 1ULL << (counter < FIRST_FIXED ? counter : 32 + counter - FIRST_FIXED);
}

/* counters.c */
/* Brings the counters up to date, and acts on those that have overflowed. */
void update_counters(struct pmu *);
/* Counts from now on as the registers say. Call `update_counters` before changing one, and this afterwards. */
void restart_counters(struct pmu *);
void raise_interrupt(struct pmu *);

/* pebs.c: records an overflow, and returns the value that the counter is to start from again. */
uint64_t write_pebs_record(struct pmu *, int counter);

/* registers.c and cpuid.c */
void replace_register_instructions(void);
void replace_cpuid(void);

#endif
