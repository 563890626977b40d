/* Announces the PMU in CPUID, from which the kernel chooses its driver. */
#include "pmu.h"

enum { LEAF_FEATURES = 1, LEAF_MORE_FEATURES = 7, LEAF_PMU = 0xa, LEAF_CORE_TYPE = 0x1a };
#define LEAF_AMD_FEATURES 0x80000001

enum {
    ECX_64_BIT_DEBUG_STORE = 1 << 2,
    ECX_CAPABILITIES_MSR = 1 << 15,
    EDX_DEBUG_STORE = 1 << 21,
    EDX_HYBRID = 1 << 15,
    ECX_AMD_CORE_COUNTERS = 1 << 23,
};
enum { PMU_VERSION = 5, ARCHITECTURAL_EVENTS = 8, EDX_NO_ANY_THREAD = 1 << 15, NATIVE_MODEL = 1 };

static helper *qemu_cpuid;

/* A hybrid CPU gives the counters that all its cores have, which are those of the last CPU here. */
static void describe_counters(struct x86_state *state)
{
    const struct pmu *least = &pmus[CPUS - 1];
    state->rax = PMU_VERSION | least->general_counters << 8 | COUNTER_BITS << 16 | ARCHITECTURAL_EVENTS << 24;
    state->rbx = 0; /* No architectural event is missing. */
    state->rcx = (1 << least->fixed_counters) - 1;
    state->rdx = least->fixed_counters | COUNTER_BITS << 5 | EDX_NO_ANY_THREAD;
}

static void cpuid(struct x86_state *state)
{
    const struct pmu *pmu = current_pmu();
    uint32_t leaf = state->rax, subleaf = state->rcx;
    qemu_cpuid(state);
    if (pmu->vendor == AMD) {
        if (leaf == LEAF_AMD_FEATURES)
            state->rcx |= ECX_AMD_CORE_COUNTERS;
    } else if (leaf == LEAF_FEATURES) {
        state->rcx |= ECX_64_BIT_DEBUG_STORE | ECX_CAPABILITIES_MSR;
        state->rdx |= EDX_DEBUG_STORE;
    } else if (leaf == LEAF_PMU) {
        describe_counters(state);
    } else if (leaf == LEAF_MORE_FEATURES && subleaf == 0 && pmu->core_type != NOT_HYBRID) {
        state->rdx |= EDX_HYBRID;
    } else if (leaf == LEAF_CORE_TYPE && pmu->core_type != NOT_HYBRID) {
        state->rax = pmu->core_type << 24 | NATIVE_MODEL;
    }
}

void replace_cpuid(void)
{
    /* push %rbx; xor %edx, %edx; mov $0x72, %esi */
    qemu_cpuid = REPLACE_HELPER("cpuid", "\x53\x31\xd2\xbe\x72\0\0\0", cpuid);
}
