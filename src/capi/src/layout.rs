//! What differs between PAPI's versions. There are two layouts: 7.0 = 7.1 and 7.2 = 7.3.

use std::ffi::{c_char, c_int};
use std::ops::RangeInclusive;

use rpapi_abi::*;
use rpapi_engine::Identity;
use rpapi_highlevel::presets::Subjects;
use rpapi_highlevel::{Derivation, EventCode, EventInfo, Result};

use crate::arguments::{int, put_text};
use crate::components::Facts;

/// What an enumeration modifier asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Modifier {
    First,
    /// The first preset of a component other than the CPU's.
    FirstOfComponent,
    Next,
    Available,
    About(Subjects),
    Variants,
    /// One that only retired platforms knew.
    Other,
}

/// The binary interface of one PAPI version.
pub trait Abi: 'static {
    /// The version that the library reports.
    const VERSION: c_int;
    /// The minor versions of PAPI 7 that have this layout.
    const MINOR_VERSIONS: RangeInclusive<c_int>;
    const ERRORS: c_int;
    /// All zeroes is a valid value of both structures.
    type EventInfo;
    type ComponentInfo;

    fn modifier(modifier: c_int) -> Modifier;
    /// Fills in a zeroed structure.
    fn describe_event(out: &mut Self::EventInfo, info: &EventInfo) -> Result<()>;
    fn describe_component(out: &mut Self::ComponentInfo, identity: &Identity, facts: &Facts);
}

/// PAPI 7.0 or 7.1.
pub struct Layout70<const MINOR: c_int>;
/// PAPI 7.2 or 7.3.
pub struct Layout72<const MINOR: c_int>;

/// The parts of an `Abi` that read the same in both layouts, though their types differ.
macro_rules! shared {
    ($layout:ident) => {
        const VERSION: c_int = PAPI_VERSION_NUMBER(7, MINOR, 0, 0);
        const ERRORS: c_int = $layout::PAPI_NUM_ERRORS;
        type EventInfo = $layout::PAPI_event_info_t;
        type ComponentInfo = $layout::PAPI_component_info_t;

        fn describe_event(out: &mut Self::EventInfo, info: &EventInfo) -> Result<()> {
            let (description, meaning) = (&info.description, info.description.meaning);
            out.event_code = info.code.raw();
            out.component_index = int(info.component.index());
            put_name(&mut out.symbol, info.code)?;
            put_text(&mut out.long_descr, &long_description(info));
            put_text(&mut out.units, &description.units);
            let is_truncated = info.component.identity().truncates_for_c;
            out.data_type = if meaning.is_float() && !is_truncated {
                PAPI_DATATYPE_FP64
            } else {
                PAPI_DATATYPE_INT64
            };
            if meaning.is_level() {
                (out.value_type, out.timescope) = (PAPI_VALUETYPE_ABSOLUTE, PAPI_TIMESCOPE_POINT);
            }
            let Some(derivation) = &info.derivation else {
                put_text(&mut out.short_descr, &description.text);
                return Ok(());
            };
            put_text(&mut out.short_descr, info.short_text);
            if let Some(preset) = info.code.preset() {
                out.event_type = u32::from(preset.subjects.bits()) << $layout::PAPI_PRESET_ENUM_MSC;
            }
            let derivation = derivation.as_ref().ok();
            put_text(
                &mut out.derived,
                derivation.map_or("NOT_DERIVED", Derivation::kind_name),
            );
            let Some(derivation) = derivation else {
                return Ok(());
            };
            put_text(&mut out.postfix, &derivation.postfix());
            put_text(&mut out.note, derivation.note);
            for ((code, name), operand) in out
                .code
                .iter_mut()
                .zip(&mut out.name)
                .zip(&derivation.operands)
            {
                *code = operand.raw();
                put_name(name, *operand)?;
                out.count += 1;
            }
            Ok(())
        }

        fn describe_component(out: &mut Self::ComponentInfo, identity: &Identity, facts: &Facts) {
            put_text(&mut out.name, identity.name);
            put_text(&mut out.short_name, identity.short_name);
            put_text(&mut out.description, identity.description);
            put_text(&mut out.version, identity.version);
            put_text(&mut out.disabled_reason, &facts.reason);
            out.disabled = facts.disabled;
            out.initialized = facts.started.into();
            out.CmpIdx = facts.index;
            out.num_cntrs = facts.survey.counters;
            out.num_mpx_cntrs = facts.survey.multiplexed_counters;
            out.num_preset_events = facts.survey.presets;
            out.num_native_events = facts.survey.natives;
            out.default_domain = facts.default_domain;
            out.available_domains = facts.survey.domains;
            out.default_granularity = facts.default_granularity;
            out.available_granularities = facts.survey.granularities;
            out.hardware_intr_sig = rpapi_engine::overflow::signal_number();
            out.flags = facts.survey.flags;
            // The last name stays null.
            for (name, unit) in out.pmu_names[..PAPI_PMU_MAX as usize - 1]
                .iter_mut()
                .zip(facts.survey.units)
            {
                *name = unit.as_ptr().cast_mut().cast::<c_char>();
            }
            Self::describe_limitation(out, facts);
        }
    };
}

macro_rules! shared_modifier {
    ($layout:ident, $modifier:expr) => {
        match $modifier {
            $layout::PAPI_ENUM_FIRST => Modifier::First,
            $layout::PAPI_ENUM_EVENTS => Modifier::Next,
            $layout::PAPI_PRESET_ENUM_AVAIL => Modifier::Available,
            $layout::PAPI_NTV_ENUM_UMASKS => Modifier::Variants,
            subject @ $layout::PAPI_PRESET_ENUM_MSC..=$layout::PAPI_PRESET_ENUM_FP => {
                Modifier::About(Subjects::from_bits_truncate(
                    1 << (subject - $layout::PAPI_PRESET_ENUM_MSC),
                ))
            }
            _ => Modifier::Other,
        }
    };
}

fn put_name(field: &mut [c_char], event: EventCode) -> Result<()> {
    let name = event.name_within(field.len() - 1)?;
    put_text(field, &name);
    Ok(())
}

/// Tools find the description of a unit mask after `masks:`.
fn long_description(info: &EventInfo) -> String {
    let text = &info.description.text;
    let Some(variant) = &info.variant_text else {
        return text.clone();
    };
    // They also split it at colons, one part for each mask; and it must not be cut off.
    let text = &text[..text.floor_char_boundary(PAPI_HUGE_STR_LEN as usize / 2)];
    format!("{text}, masks:{}", variant.replace(':', ";"))
}

impl<const MINOR: c_int> Layout70<MINOR> {
    /// This layout has only `disabled_reason` for it.
    fn describe_limitation(_out: &mut v7_0::PAPI_component_info_t, _facts: &Facts) {}
}

impl<const MINOR: c_int> Abi for Layout70<MINOR> {
    const MINOR_VERSIONS: RangeInclusive<c_int> = 0..=1;

    shared!(v7_0);

    fn modifier(modifier: c_int) -> Modifier {
        shared_modifier!(v7_0, modifier)
    }
}

impl<const MINOR: c_int> Layout72<MINOR> {
    fn describe_limitation(out: &mut v7_2::PAPI_component_info_t, facts: &Facts) {
        let limitation = if facts.started {
            facts.reason.as_str()
        } else {
            ""
        };
        out.partially_disabled = (!limitation.is_empty()).into();
        put_text(&mut out.partially_disabled_reason, limitation);
    }
}

impl<const MINOR: c_int> Abi for Layout72<MINOR> {
    const MINOR_VERSIONS: RangeInclusive<c_int> = 2..=3;

    shared!(v7_2);

    fn modifier(modifier: c_int) -> Modifier {
        match modifier {
            v7_2::PAPI_PRESET_ENUM_FIRST_COMP => Modifier::FirstOfComponent,
            // Every standard preset is the CPU's, and a walk through them ends with them.
            v7_2::PAPI_PRESET_ENUM_CPU => Modifier::Next,
            v7_2::PAPI_PRESET_ENUM_CPU_AVAIL => Modifier::Available,
            _ => shared_modifier!(v7_2, modifier),
        }
    }
}
