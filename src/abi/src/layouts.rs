//! The definitions that differ between PAPI's two binary layouts.

/// Defines one layout from what sets it apart: PAPI 7.2 put new modifiers and fields among the old ones.
macro_rules! layout {
    (
        available = $available:literal, umasks = $umasks:literal;
        constants { $($own_constants:tt)* }
        modifiers { $($own_modifiers:tt)* }
        component_fields { $($own_component_fields:tt)* }
        event_fields { $($own_event_fields:tt)* }
    ) => {
        use core::ffi::{c_char, c_int, c_uint};

        use crate::component_flags::ComponentFlags;
        use crate::*;

        constants! {
            /// Describes the constants of this layout.
            pub const GROUPS;

            $($own_constants)*

            /// Modifiers of `PAPI_enum_event` and `PAPI_enum_cmp_event`: which event to step to.
            Enum {
                /// The next event.
                PAPI_ENUM_EVENTS = 0;
                /// The first event.
                PAPI_ENUM_FIRST = 1;
                /// The next preset that can be counted.
                PAPI_PRESET_ENUM_AVAIL = $available;
                /// Miscellaneous presets.
                PAPI_PRESET_ENUM_MSC = $available + 1;
                /// Presets about instructions.
                PAPI_PRESET_ENUM_INS = $available + 2;
                /// Presets about stalls and idle units.
                PAPI_PRESET_ENUM_IDL = $available + 3;
                /// Presets about branches.
                PAPI_PRESET_ENUM_BR = $available + 4;
                /// Presets about conditions.
                PAPI_PRESET_ENUM_CND = $available + 5;
                /// Presets about memory.
                PAPI_PRESET_ENUM_MEM = $available + 6;
                /// Presets about caches.
                PAPI_PRESET_ENUM_CACH = $available + 7;
                /// Presets about the level 1 cache.
                PAPI_PRESET_ENUM_L1 = $available + 8;
                /// Presets about the level 2 cache.
                PAPI_PRESET_ENUM_L2 = $available + 9;
                /// Presets about the level 3 cache.
                PAPI_PRESET_ENUM_L3 = $available + 10;
                /// Presets about TLBs.
                PAPI_PRESET_ENUM_TLB = $available + 11;
                /// Presets about floating point.
                PAPI_PRESET_ENUM_FP = $available + 12;
                /// The next qualifier of a native event.
                PAPI_NTV_ENUM_UMASKS = $umasks;
                /// The next combination of qualifiers; not supported.
                PAPI_NTV_ENUM_UMASK_COMBOS = $umasks + 1;
                /// Events that a code range can limit (Itanium only).
                PAPI_NTV_ENUM_IARR = $umasks + 2;
                /// Events that a data range can limit (Itanium only).
                PAPI_NTV_ENUM_DARR = $umasks + 3;
                /// Events that an opcode can limit (Itanium only).
                PAPI_NTV_ENUM_OPCM = $umasks + 4;
                /// Events that sample code addresses (Itanium only).
                PAPI_NTV_ENUM_IEAR = $umasks + 5;
                /// Events that sample data addresses (Itanium only).
                PAPI_NTV_ENUM_DEAR = $umasks + 6;
                /// The counter groups of an event (POWER only).
                PAPI_NTV_ENUM_GROUPS = $umasks + 7;
                $($own_modifiers)*
            }

            /// Another modifier, and the bits of `event_type` in `PAPI_event_info_t`.
            Macros {
                /// Another name of `PAPI_ENUM_EVENTS`.
                PAPI_ENUM_ALL = PAPI_ENUM_EVENTS;
                /// Miscellaneous presets.
                PAPI_PRESET_BIT_MSC = 1 << PAPI_PRESET_ENUM_MSC;
                /// Presets about instructions.
                PAPI_PRESET_BIT_INS = 1 << PAPI_PRESET_ENUM_INS;
                /// Presets about stalls and idle units.
                PAPI_PRESET_BIT_IDL = 1 << PAPI_PRESET_ENUM_IDL;
                /// Presets about branches.
                PAPI_PRESET_BIT_BR = 1 << PAPI_PRESET_ENUM_BR;
                /// Presets about conditions.
                PAPI_PRESET_BIT_CND = 1 << PAPI_PRESET_ENUM_CND;
                /// Presets about memory.
                PAPI_PRESET_BIT_MEM = 1 << PAPI_PRESET_ENUM_MEM;
                /// Presets about caches.
                PAPI_PRESET_BIT_CACH = 1 << PAPI_PRESET_ENUM_CACH;
                /// Presets about the level 1 cache.
                PAPI_PRESET_BIT_L1 = 1 << PAPI_PRESET_ENUM_L1;
                /// Presets about the level 2 cache.
                PAPI_PRESET_BIT_L2 = 1 << PAPI_PRESET_ENUM_L2;
                /// Presets about the level 3 cache.
                PAPI_PRESET_BIT_L3 = 1 << PAPI_PRESET_ENUM_L3;
                /// Presets about TLBs.
                PAPI_PRESET_BIT_TLB = 1 << PAPI_PRESET_ENUM_TLB;
                /// Presets about floating point.
                PAPI_PRESET_BIT_FP = 1 << PAPI_PRESET_ENUM_FP;
            }
        }

        records! {
            /// Describes the structures of this layout.
            pub const RECORDS;

            /// A component: one source of events.
            struct PAPI_component_info_t as _papi_component_option {
                /// Its name.
                name: [c_char; PAPI_MAX_STR_LEN as usize],
                /// A shorter name.
                short_name: [c_char; PAPI_MIN_STR_LEN as usize],
                /// What it counts.
                description: [c_char; PAPI_MAX_STR_LEN as usize],
                /// Its version.
                version: [c_char; PAPI_MIN_STR_LEN as usize],
                /// The version of the library that it uses.
                support_version: [c_char; PAPI_MIN_STR_LEN as usize],
                /// The version of the kernel interface that it uses.
                kernel_version: [c_char; PAPI_MIN_STR_LEN as usize],
                /// Why it cannot be used.
                disabled_reason: [c_char; PAPI_HUGE_STR_LEN as usize],
                /// 0 if it can be used, else an error code.
                disabled: c_int,
                $($own_component_fields)*
                /// Whether it has started.
                initialized: c_int,
                /// Its index.
                CmpIdx: c_int,
                /// The events that it can count at once.
                num_cntrs: c_int,
                /// The events that it can count in a multiplexed set.
                num_mpx_cntrs: c_int,
                /// The presets that it can count.
                num_preset_events: c_int,
                /// The native events that it has.
                num_native_events: c_int,
                /// The domain of new sets.
                default_domain: c_int,
                /// The domains that it supports.
                available_domains: c_int,
                /// The granularity of new sets.
                default_granularity: c_int,
                /// The granularities that it supports.
                available_granularities: c_int,
                /// The signal that delivers overflows.
                hardware_intr_sig: c_int,
                /// Reserved.
                component_type: c_int,
                /// The names of its PMUs, then null pointers.
                pmu_names: [*mut c_char; PAPI_PMU_MAX as usize],
                /// Zeros.
                reserved: [c_int; 8],
                /// What it can do.
                flags: ComponentFlags,
            }

            /// An event.
            struct PAPI_event_info_t as event_info {
                /// Its code.
                event_code: c_uint,
                /// Its name.
                symbol: [c_char; PAPI_HUGE_STR_LEN as usize],
                /// A label for it.
                short_descr: [c_char; PAPI_MIN_STR_LEN as usize],
                /// What it counts.
                long_descr: [c_char; PAPI_HUGE_STR_LEN as usize],
                /// Its component.
                component_index: c_int,
                /// The unit of its values.
                units: [c_char; PAPI_MIN_STR_LEN as usize],
                /// A `PAPI_LOCATION_` value.
                location: c_int,
                /// A `PAPI_DATATYPE_` value.
                data_type: c_int,
                /// A `PAPI_VALUETYPE_` value.
                value_type: c_int,
                /// A `PAPI_TIMESCOPE_` value.
                timescope: c_int,
                /// A `PAPI_UPDATETYPE_` value.
                update_type: c_int,
                /// How often its value changes, in Hz.
                update_freq: c_int,
                /// The number of its terms; 0 for a preset that cannot be counted.
                count: c_uint,
                /// `PAPI_PRESET_BIT_` bits.
                event_type: c_uint,
                /// How its terms are combined, such as `DERIVED_ADD` or `NOT_DERIVED`.
                derived: [c_char; PAPI_MIN_STR_LEN as usize],
                /// Its formula, for `DERIVED_POSTFIX`.
                postfix: [c_char; PAPI_2MAX_STR_LEN as usize],
                /// The codes of its terms.
                code: [c_uint; PAPI_MAX_INFO_TERMS as usize],
                /// The names of its terms.
                name: [[c_char; PAPI_2MAX_STR_LEN as usize]; PAPI_MAX_INFO_TERMS as usize],
                /// A caveat, if it has one.
                note: [c_char; PAPI_HUGE_STR_LEN as usize],
                $($own_event_fields)*
            }
        }
    };
}

/// The layout of PAPI 7.0 and 7.1.
pub mod v7_0 {
    layout! {
        available = 2, umasks = 15;
        constants {
            /// Constants that depend on the version of PAPI.
            Macros {
                /// The first version with this layout.
                PAPI_VERSION = PAPI_VERSION_NUMBER(7, 0, 0, 0);
                /// That version without its revision.
                PAPI_VER_CURRENT = PAPI_VERSION & !0xffff;
                /// The number of return codes.
                PAPI_NUM_ERRORS = 28;
            }
        }
        modifiers {}
        component_fields {}
        event_fields {}
    }
}

/// The layout of PAPI 7.2 and 7.3.
pub mod v7_2 {
    layout! {
        available = 3, umasks = 18;
        constants {
            /// Constants that depend on the version of PAPI.
            Macros {
                /// The version of the interface.
                PAPI_VERSION = PAPI_VERSION_NUMBER(7, 2, 0, 0);
                /// The argument of `PAPI_library_init`, which returns it on success.
                PAPI_VER_CURRENT = PAPI_VERSION & !0xffff;
                /// A return code: only part of the component can be used.
                PAPI_PARTIAL = -28;
                /// The number of return codes.
                PAPI_NUM_ERRORS = 29;
                /// The maximum number of qualifiers of a preset.
                PAPI_MAX_COMP_QUALS = 8;
            }
        }
        modifiers {
            /// The first preset of a component other than the CPU's.
            PAPI_PRESET_ENUM_FIRST_COMP = 2;
            /// The next preset of the CPU.
            PAPI_PRESET_ENUM_CPU = 16;
            /// The next preset of the CPU that can be counted.
            PAPI_PRESET_ENUM_CPU_AVAIL = 17;
        }
        component_fields {
            /// Why part of it cannot be used.
            partially_disabled_reason: [c_char; PAPI_HUGE_STR_LEN as usize],
            /// Whether part of it cannot be used.
            partially_disabled: c_int,
        }
        event_fields {
            /// The number of a preset's qualifiers; always 0.
            num_quals: c_int,
            /// The qualifiers.
            quals: [[c_char; PAPI_HUGE_STR_LEN as usize]; PAPI_MAX_COMP_QUALS as usize],
            /// What they mean.
            quals_descrs: [[c_char; PAPI_HUGE_STR_LEN as usize]; PAPI_MAX_COMP_QUALS as usize],
        }
    }
}
