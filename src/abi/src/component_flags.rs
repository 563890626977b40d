//! The bits of the `flags` field of `PAPI_component_info_t`, which C sees as bit-fields.

use crate::describe::BitField;

/// A set of this module's bits.
pub type ComponentFlags = u32;

macro_rules! bit_fields {
    ($( #[doc = $doc:literal] $constant:ident as $name:ident = $position:literal; )+) => {
        $( #[doc = $doc] pub const $constant: ComponentFlags = 1 << $position; )+

        /// Describes the bit-fields, lowest first.
        pub const BIT_FIELDS: &[BitField] = &[
            $( BitField { name: stringify!($name), doc: $doc, mask: $constant }, )+
        ];
    };
}

bit_fields! {
    /// Its counters can interrupt on overflow.
    HARDWARE_INTR as hardware_intr = 0;
    /// Those interrupts name the exact instruction.
    PRECISE_INTR as precise_intr = 1;
    /// It samples with POSIX timers.
    POSIX1B_TIMERS as posix1b_timers = 2;
    /// The kernel fills profiles for it.
    KERNEL_PROFILE as kernel_profile = 3;
    /// The kernel multiplexes its events.
    KERNEL_MULTIPLEX as kernel_multiplex = 4;
    /// It reads counters without a system call.
    FAST_COUNTER_READ as fast_counter_read = 5;
    /// Real time is read without a system call.
    FAST_REAL_TIMER as fast_real_timer = 6;
    /// Virtual time is read without a system call.
    FAST_VIRTUAL_TIMER as fast_virtual_timer = 7;
    /// It can count another thread or process.
    ATTACH as attach = 8;
    /// That process must be stopped under `ptrace` first.
    ATTACH_MUST_PTRACE as attach_must_ptrace = 9;
    /// Its events have qualifiers.
    CNTR_UMASKS as cntr_umasks = 10;
    /// It can count one CPU.
    CPU as cpu = 11;
    /// It can count children.
    INHERIT as inherit = 12;
}
