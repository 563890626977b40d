//! The standard presets: events with the same name and code on every machine. How one is counted
//! is up to the components; see [`Backend::preset`](crate::Backend::preset).

#![forbid(unsafe_code)]

bitflags::bitflags! {
    /// The subjects by which listings select presets, in PAPI's order.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Subjects: u16 {
        /// Anything else.
        const MISC = 1 << 0;
        /// Instructions.
        const INSTRUCTION = 1 << 1;
        /// Stalled and idle cycles.
        const IDLE = 1 << 2;
        /// Branches.
        const BRANCH = 1 << 3;
        /// Conditional instructions.
        const CONDITIONAL = 1 << 4;
        /// Memory.
        const MEMORY = 1 << 5;
        /// Caches.
        const CACHE = 1 << 6;
        /// The first-level caches.
        const L1 = 1 << 7;
        /// The second-level cache.
        const L2 = 1 << 8;
        /// The third-level cache.
        const L3 = 1 << 9;
        /// Translation lookaside buffers.
        const TLB = 1 << 10;
        /// Floating point.
        const FLOAT = 1 << 11;
    }
}

/// A preset: a standard one, or one of a [component's own](crate::Backend::own_presets).
#[derive(Clone, Copy, Debug)]
pub struct Preset {
    /// Its name, such as `PAPI_TOT_INS`.
    pub name: &'static str,
    /// What it counts.
    pub description: &'static str,
    /// What it is about.
    pub subjects: Subjects,
}

macro_rules! presets {
    ($($name:ident [$($subject:ident)+] $description:literal)+) => {
        &[$(Preset {
            name: stringify!($name),
            description: $description,
            subjects: Subjects::empty()$(.union(Subjects::$subject))+,
        }),+]
    };
}

/// Every preset. The place of each is its code without the preset bit, so the list only grows.
pub static ALL: &[Preset] = presets! {
    PAPI_L1_DCM [CACHE L1] "L1 data cache misses"
    PAPI_L1_ICM [INSTRUCTION CACHE L1] "L1 instruction cache misses"
    PAPI_L2_DCM [CACHE L2] "L2 data cache misses"
    PAPI_L2_ICM [INSTRUCTION CACHE L2] "L2 instruction cache misses"
    PAPI_L3_DCM [CACHE L3] "L3 data cache misses"
    PAPI_L3_ICM [INSTRUCTION CACHE L3] "L3 instruction cache misses"
    PAPI_L1_TCM [CACHE L1] "L1 cache misses, data and instructions"
    PAPI_L2_TCM [CACHE L2] "L2 cache misses, data and instructions"
    PAPI_L3_TCM [CACHE L3] "L3 cache misses, data and instructions"
    PAPI_CA_SNP [CACHE] "Snoop requests"
    PAPI_CA_SHR [CACHE] "Requests to own a shared cache line"
    PAPI_CA_CLN [CACHE] "Requests to own a clean cache line"
    PAPI_CA_INV [CACHE] "Cache line invalidation requests"
    PAPI_CA_ITV [CACHE] "Cache line intervention requests"
    PAPI_L3_LDM [CACHE L3] "L3 cache misses of loads"
    PAPI_L3_STM [CACHE L3] "L3 cache misses of stores"
    PAPI_BRU_IDL [IDLE BRANCH] "Idle cycles of the branch units"
    PAPI_FXU_IDL [IDLE] "Idle cycles of the integer units"
    PAPI_FPU_IDL [IDLE FLOAT] "Idle cycles of the floating-point units"
    PAPI_LSU_IDL [IDLE MEMORY] "Idle cycles of the load and store units"
    PAPI_TLB_DM [TLB] "Data TLB misses"
    PAPI_TLB_IM [INSTRUCTION TLB] "Instruction TLB misses"
    PAPI_TLB_TL [TLB] "Data and instruction TLB misses"
    PAPI_L1_LDM [CACHE L1] "L1 cache misses of loads"
    PAPI_L1_STM [CACHE L1] "L1 cache misses of stores"
    PAPI_L2_LDM [CACHE L2] "L2 cache misses of loads"
    PAPI_L2_STM [CACHE L2] "L2 cache misses of stores"
    PAPI_BTAC_M [BRANCH] "Misses in the branch target cache"
    PAPI_PRF_DM [CACHE] "Cache misses of data prefetches"
    PAPI_L3_DCH [CACHE L3] "L3 data cache hits"
    PAPI_TLB_SD [TLB] "TLB shootdowns"
    PAPI_CSR_FAL [CONDITIONAL MEMORY] "Conditional stores that failed"
    PAPI_CSR_SUC [CONDITIONAL MEMORY] "Conditional stores that succeeded"
    PAPI_CSR_TOT [CONDITIONAL MEMORY] "Conditional stores"
    PAPI_MEM_SCY [MEMORY] "Cycles stalled on memory"
    PAPI_MEM_RCY [MEMORY] "Cycles stalled on memory reads"
    PAPI_MEM_WCY [MEMORY] "Cycles stalled on memory writes"
    PAPI_STL_ICY [INSTRUCTION] "Cycles that issued no instruction"
    PAPI_FUL_ICY [INSTRUCTION] "Cycles that issued the most instructions possible"
    PAPI_STL_CCY [INSTRUCTION] "Cycles that retired no instruction"
    PAPI_FUL_CCY [INSTRUCTION] "Cycles that retired the most instructions possible"
    PAPI_HW_INT [MISC] "Interrupts from hardware"
    PAPI_BR_UCN [BRANCH CONDITIONAL] "Unconditional branches"
    PAPI_BR_CN [BRANCH CONDITIONAL] "Conditional branches"
    PAPI_BR_TKN [BRANCH CONDITIONAL] "Conditional branches taken"
    PAPI_BR_NTK [BRANCH CONDITIONAL] "Conditional branches not taken"
    PAPI_BR_MSP [BRANCH CONDITIONAL] "Mispredicted conditional branches"
    PAPI_BR_PRC [BRANCH CONDITIONAL] "Correctly predicted conditional branches"
    PAPI_FMA_INS [INSTRUCTION FLOAT] "Fused multiply-add instructions"
    PAPI_TOT_IIS [INSTRUCTION] "Issued instructions"
    PAPI_TOT_INS [INSTRUCTION] "Retired instructions"
    PAPI_INT_INS [INSTRUCTION] "Integer instructions"
    PAPI_FP_INS [INSTRUCTION FLOAT] "Floating-point instructions"
    PAPI_LD_INS [MEMORY] "Loads"
    PAPI_SR_INS [MEMORY] "Stores"
    PAPI_BR_INS [BRANCH] "Branches"
    PAPI_VEC_INS [MISC] "Vector instructions, integer ones included"
    PAPI_RES_STL [MISC IDLE] "Cycles stalled for want of any resource"
    PAPI_FP_STAL [IDLE FLOAT] "Stalled cycles of the floating-point units"
    PAPI_TOT_CYC [MISC] "Core clock cycles"
    PAPI_LST_INS [INSTRUCTION MEMORY] "Loads and stores"
    PAPI_SYC_INS [MISC INSTRUCTION] "Synchronisation instructions"
    PAPI_L1_DCH [CACHE L1] "L1 data cache hits"
    PAPI_L2_DCH [CACHE L2] "L2 data cache hits"
    PAPI_L1_DCA [CACHE L1] "L1 data cache accesses"
    PAPI_L2_DCA [CACHE L2] "L2 data cache accesses"
    PAPI_L3_DCA [CACHE L3] "L3 data cache accesses"
    PAPI_L1_DCR [CACHE L1] "L1 data cache reads"
    PAPI_L2_DCR [CACHE L2] "L2 data cache reads"
    PAPI_L3_DCR [CACHE L3] "L3 data cache reads"
    PAPI_L1_DCW [CACHE L1] "L1 data cache writes"
    PAPI_L2_DCW [CACHE L2] "L2 data cache writes"
    PAPI_L3_DCW [CACHE L3] "L3 data cache writes"
    PAPI_L1_ICH [INSTRUCTION CACHE L1] "L1 instruction cache hits"
    PAPI_L2_ICH [INSTRUCTION CACHE L2] "L2 instruction cache hits"
    PAPI_L3_ICH [INSTRUCTION CACHE L3] "L3 instruction cache hits"
    PAPI_L1_ICA [INSTRUCTION CACHE L1] "L1 instruction cache accesses"
    PAPI_L2_ICA [INSTRUCTION CACHE L2] "L2 instruction cache accesses"
    PAPI_L3_ICA [INSTRUCTION CACHE L3] "L3 instruction cache accesses"
    PAPI_L1_ICR [INSTRUCTION CACHE L1] "L1 instruction cache reads"
    PAPI_L2_ICR [INSTRUCTION CACHE L2] "L2 instruction cache reads"
    PAPI_L3_ICR [INSTRUCTION CACHE L3] "L3 instruction cache reads"
    PAPI_L1_ICW [INSTRUCTION CACHE L1] "L1 instruction cache writes"
    PAPI_L2_ICW [INSTRUCTION CACHE L2] "L2 instruction cache writes"
    PAPI_L3_ICW [INSTRUCTION CACHE L3] "L3 instruction cache writes"
    PAPI_L1_TCH [CACHE L1] "L1 cache hits, data and instructions"
    PAPI_L2_TCH [CACHE L2] "L2 cache hits, data and instructions"
    PAPI_L3_TCH [CACHE L3] "L3 cache hits, data and instructions"
    PAPI_L1_TCA [CACHE L1] "L1 cache accesses, data and instructions"
    PAPI_L2_TCA [CACHE L2] "L2 cache accesses, data and instructions"
    PAPI_L3_TCA [CACHE L3] "L3 cache accesses, data and instructions"
    PAPI_L1_TCR [CACHE L1] "L1 cache reads, data and instructions"
    PAPI_L2_TCR [CACHE L2] "L2 cache reads, data and instructions"
    PAPI_L3_TCR [CACHE L3] "L3 cache reads, data and instructions"
    PAPI_L1_TCW [CACHE L1] "L1 cache writes, data and instructions"
    PAPI_L2_TCW [CACHE L2] "L2 cache writes, data and instructions"
    PAPI_L3_TCW [CACHE L3] "L3 cache writes, data and instructions"
    PAPI_FML_INS [INSTRUCTION FLOAT] "Floating-point multiplications"
    PAPI_FAD_INS [INSTRUCTION FLOAT] "Floating-point additions"
    PAPI_FDV_INS [INSTRUCTION FLOAT] "Floating-point divisions"
    PAPI_FSQ_INS [INSTRUCTION FLOAT] "Floating-point square roots"
    PAPI_FNV_INS [INSTRUCTION FLOAT] "Floating-point reciprocals"
    PAPI_FP_OPS [INSTRUCTION FLOAT] "Floating-point operations"
    PAPI_SP_OPS [INSTRUCTION FLOAT] "Single-precision operations, each vector lane counted"
    PAPI_DP_OPS [INSTRUCTION FLOAT] "Double-precision operations, each vector lane counted"
    PAPI_VEC_SP [INSTRUCTION FLOAT] "Single-precision vector instructions"
    PAPI_VEC_DP [INSTRUCTION FLOAT] "Double-precision vector instructions"
    PAPI_REF_CYC [MISC] "Cycles of the constant reference clock"
};

/// Those that PAPI 7.3 has added. Their codes follow, and only the library of that version lists them.
pub static OF_7_3: &[Preset] = presets! {
    PAPI_HP_OPS [INSTRUCTION FLOAT] "Half-precision operations, each vector lane counted"
    PAPI_VEC_HP [INSTRUCTION FLOAT] "Half-precision vector instructions"
};
