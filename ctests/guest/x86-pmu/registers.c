/* The instructions that reach the PMU's registers: rdmsr, wrmsr and rdpmc. */
#include "pmu.h"

enum {
    MSR_COUNTER_32_BITS = 0xc1,
    MSR_EVENT_SELECT = 0x186,
    MSR_OFFCORE_RESPONSE = 0x1a6,
    MSR_FIXED_COUNTER = 0x309,
    MSR_METRICS = 0x329,
    MSR_CAPABILITIES = 0x345,
    MSR_FIXED_CONTROL = 0x38d,
    MSR_GLOBAL_STATUS = 0x38e,
    MSR_GLOBAL_CONTROL = 0x38f,
    MSR_GLOBAL_STATUS_RESET = 0x390,
    MSR_PEBS_ENABLE = 0x3f1,
    MSR_PEBS_GROUPS = 0x3f2,
    MSR_LOAD_LATENCY = 0x3f6,
    MSR_FRONTEND = 0x3f7,
    MSR_COUNTER = 0x4c1,
    MSR_DEBUG_STORE = 0x600,
};
/* From here, AMD's registers alternate between an event select and its counter. */
#define MSR_AMD_FIRST 0xc0010200

enum {
    CAN_PEBS_TRAP = 1 << 6,
    CAN_PEBS_REGISTERS = 1 << 7,
    CAN_PEBS_FORMAT_4 = 4 << 8,
    CAN_WRITE_FULL_WIDTH = 1 << 13,
    CAN_PEBS_GROUPS = 1 << 14,
    CAN_METRICS = 1 << 15,
    CAPABILITIES = CAN_PEBS_TRAP | CAN_PEBS_REGISTERS | CAN_PEBS_FORMAT_4 | CAN_WRITE_FULL_WIDTH | CAN_PEBS_GROUPS | CAN_METRICS,
};

enum { RDPMC_METRICS = 1 << 29, RDPMC_FIXED = 1 << 30, RDPMC_BYTES = 2 };
enum { CR4_USER_RDPMC = 1 << 8, GENERAL_PROTECTION_FAULT = 13 };

static helper *qemu_rdmsr, *qemu_wrmsr;

/* Top-down's shares of the slots, in 255ths. They differ, so that a test can tell them apart. */
static uint64_t metrics(const struct pmu *pmu)
{
    static const union {
        struct {
            uint8_t retiring, bad_speculation, frontend_bound, backend_bound;
            uint8_t heavy_operations, branch_mispredicts, fetch_latency, memory_bound;
        };
        uint64_t all;
    } shares = {{102, 17, 51, 85, 34, 5, 15, 68}};
    return pmu->value[SLOTS_COUNTER] ? shares.all : 0;
}

/* The element that `number` names, if `length` of them are numbered from `first`. */
static uint64_t *element(uint64_t *array, uint32_t length, uint32_t first, uint32_t number)
{
    return number - first < length ? &array[number - first] : NULL;
}

static uint64_t *counter_register(struct pmu *pmu, uint32_t msr)
{
    if (pmu->vendor == AMD)
        return msr % 2 ? element(pmu->value, pmu->general_counters, MSR_AMD_FIRST / 2, msr / 2) : NULL;
    return element(pmu->value, MAX_GENERAL, MSR_COUNTER, msr)
        ?: element(pmu->value, MAX_GENERAL, MSR_COUNTER_32_BITS, msr)
        ?: element(pmu->value + FIRST_FIXED, MAX_FIXED, MSR_FIXED_COUNTER, msr);
}

static uint64_t *control_register(struct pmu *pmu, uint32_t msr)
{
    if (pmu->vendor == AMD)
        return msr % 2 ? NULL : element(pmu->select, pmu->general_counters, MSR_AMD_FIRST / 2, msr / 2);
    switch (msr) {
    case MSR_FIXED_CONTROL: return &pmu->fixed_control;
    case MSR_GLOBAL_STATUS: return &pmu->global_status;
    case MSR_GLOBAL_STATUS_RESET: return &pmu->global_status;
    case MSR_GLOBAL_CONTROL: return &pmu->global_control;
    case MSR_PEBS_ENABLE: return &pmu->pebs_enable;
    case MSR_PEBS_GROUPS: return &pmu->pebs_groups;
    case MSR_LOAD_LATENCY: return &pmu->load_latency;
    case MSR_FRONTEND: return &pmu->frontend;
    case MSR_DEBUG_STORE: return &pmu->debug_store;
    }
    return element(pmu->select, MAX_GENERAL, MSR_EVENT_SELECT, msr) ?: element(pmu->offcore_response, 2, MSR_OFFCORE_RESPONSE, msr);
}

static void give(struct x86_state *state, uint64_t value)
{
    state->rax = (uint32_t)value;
    state->rdx = value >> 32;
}

static void rdmsr(struct x86_state *state)
{
    struct pmu *pmu = current_pmu();
    uint32_t msr = state->rcx;
    uint64_t *stored = counter_register(pmu, msr) ?: control_register(pmu, msr);
    if (stored) {
        update_counters(pmu);
        give(state, *stored);
    } else if (pmu->vendor == INTEL && msr == MSR_CAPABILITIES) {
        give(state, CAPABILITIES);
    } else if (pmu->vendor == INTEL && msr == MSR_METRICS) {
        give(state, metrics(pmu));
    } else {
        qemu_rdmsr(state);
    }
}

static void wrmsr(struct x86_state *state)
{
    struct pmu *pmu = current_pmu();
    uint32_t msr = state->rcx;
    uint64_t *counter = counter_register(pmu, msr), *control = control_register(pmu, msr);
    if (!counter && !control) {
        qemu_wrmsr(state);
        return;
    }
    uint64_t value = state->rdx << 32 | (uint32_t)state->rax;
    update_counters(pmu);
    if (counter)
        *counter = (msr - MSR_COUNTER_32_BITS < MAX_GENERAL ? (uint64_t)(int32_t)value : value) & COUNTER_MASK;
    else
        *control = msr == MSR_GLOBAL_STATUS_RESET ? *control & ~value : value;
    restart_counters(pmu);
}

/* Faults on a counter that this core lacks, as an E-core does on the P-cores' extra ones. */
static void rdpmc(struct x86_state *state)
{
    struct pmu *pmu = current_pmu();
    uint32_t index = state->rcx;
    uint64_t *counter = element(pmu->value, pmu->general_counters, 0, index)
                     ?: element(pmu->value + FIRST_FIXED, pmu->fixed_counters, RDPMC_FIXED, index);
    bool is_metrics = index == RDPMC_METRICS && FIRST_FIXED + pmu->fixed_counters > SLOTS_COUNTER;
    bool allowed = !(state->hflags & HFLAGS_PRIVILEGE_LEVEL) || state->cr4 & CR4_USER_RDPMC;
    if (!allowed || !(counter || is_metrics))
        raise_exception_err(state, GENERAL_PROTECTION_FAULT, 0);
    update_counters(pmu);
    give(state, counter ? *counter : metrics(pmu));
    /* QEMU's own helper always faults, so it translates nothing after the call. */
    state->rip += RDPMC_BYTES;
    cpu_loop_exit_noexc(current_cpu);
}

void replace_register_instructions(void)
{
    /* push %rbx; mov 8(%rsp), %rcx */
    qemu_rdmsr = REPLACE_HELPER("rdmsr", "\x53\x48\x8b\x4c\x24\x08", rdmsr);
    qemu_wrmsr = REPLACE_HELPER("wrmsr", "\x53\x48\x8b\x4c\x24\x08", wrmsr);
    /* push %rbx; mov %rdi, %rbx */
    REPLACE_HELPER("rdpmc", "\x53\x48\x89\xfb", rdpmc);
}
