/* Intel's precise sampling: an overflow adds a record to a buffer, and only a buffer at its threshold interrupts.
 *
 * The record names the last instruction of the translated block in which the counter overflowed, whereas an interrupt
 * arrives at the first instruction of a block. So a test can tell the hardware's address from the signal's. */
#include "pmu.h"

#define STATUS_BUFFER_AT_THRESHOLD (1ULL << 62)

/* The area that the debug store's MSR points to, in format 4. */
struct debug_store {
    uint64_t branch_trace[4];
    uint64_t base, next, end, threshold;
    uint64_t reload[COUNTERS];
};

/* A record is the basic group, followed by those that the kernel has asked for. */
enum { GROUP_MEMORY = 1 << 0, GROUP_REGISTERS = 1 << 1 };
enum { BASIC_WORDS = 4, MEMORY_WORDS = 4, REGISTER_WORDS = 18 };
enum { BASIC_FORMAT, BASIC_ADDRESS, BASIC_COUNTERS, FORMAT_SIZE_SHIFT = 48, REGISTERS_ADDRESS = 1 };

/* Returns the record's size in bytes. */
static size_t fill_record(const struct pmu *pmu, int counter, uint64_t *record)
{
    size_t words = BASIC_WORDS + (pmu->pebs_groups & GROUP_MEMORY ? MEMORY_WORDS : 0);
    if (pmu->pebs_groups & GROUP_REGISTERS) {
        record[words + REGISTERS_ADDRESS] = pmu->address;
        words += REGISTER_WORDS;
    }
    size_t size = words * sizeof *record;
    record[BASIC_FORMAT] = size << FORMAT_SIZE_SHIFT | (pmu->pebs_groups & (GROUP_MEMORY | GROUP_REGISTERS));
    record[BASIC_ADDRESS] = pmu->address;
    record[BASIC_COUNTERS] = global_bit(counter);
    return size;
}

uint64_t write_pebs_record(struct pmu *pmu, int counter)
{
    struct qemu_cpu *cpu = qemu_get_cpu(pmu->cpu);
    struct debug_store store;
    if (cpu_memory_rw_debug(cpu, pmu->debug_store, &store, sizeof store, false) != 0)
        return 0;
    uint64_t record[BASIC_WORDS + MEMORY_WORDS + REGISTER_WORDS] = {0};
    size_t size = fill_record(pmu, counter, record);
    if (store.next + size <= store.end) {
        cpu_memory_rw_debug(cpu, store.next, record, size, true);
        store.next += size;
        cpu_memory_rw_debug(cpu, pmu->debug_store, &store, sizeof store, true);
    }
    if (store.next >= store.threshold) {
        pmu->global_status |= STATUS_BUFFER_AT_THRESHOLD;
        raise_interrupt(pmu);
    }
    return store.reload[counter] & COUNTER_MASK;
}
