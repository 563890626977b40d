//! The bits of the `flags` field of `PAPI_component_info_t`, which C sees as bit-fields.

/// A set of this module's bits.
pub type ComponentFlags = core::ffi::c_int;

constants! {
    /// Describes the bits. C has their names in lower case.
    pub const BIT_FIELDS;

    /// What a component can do, lowest bit first.
    Macros {
        /// Its counters can interrupt on overflow.
        HARDWARE_INTR = 1 << 0;
        /// Those interrupts name the exact instruction.
        PRECISE_INTR = 1 << 1;
        /// It samples with POSIX timers.
        POSIX1B_TIMERS = 1 << 2;
        /// The kernel fills profiles for it.
        KERNEL_PROFILE = 1 << 3;
        /// The kernel multiplexes its events.
        KERNEL_MULTIPLEX = 1 << 4;
        /// It reads counters without a system call.
        FAST_COUNTER_READ = 1 << 5;
        /// Real time is read without a system call.
        FAST_REAL_TIMER = 1 << 6;
        /// Virtual time is read without a system call.
        FAST_VIRTUAL_TIMER = 1 << 7;
        /// It can count another thread or process.
        ATTACH = 1 << 8;
        /// Set as in PAPI, although attaching needs no ptrace.
        ATTACH_MUST_PTRACE = 1 << 9;
        /// Its events have qualifiers.
        CNTR_UMASKS = 1 << 10;
        /// It can count one CPU.
        CPU = 1 << 11;
        /// It can count children.
        INHERIT = 1 << 12;
    }
}
