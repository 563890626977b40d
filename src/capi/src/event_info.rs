//! An event's description, as C and Fortran get it.

use std::ffi::{c_char, c_int};
use std::mem::offset_of;

use rpapi_abi::*;
use rpapi_highlevel::{Derivation, Error, ErrorKind, EventCode, EventInfo, Result};

use crate::arguments::{event, int, place, put_text, refuse_null};
use crate::boundary::initialized_entry;
use crate::layout::of_layout;

const _: () =
    assert!(size_of::<v7_0::PAPI_event_info_t>() == offset_of!(v7_2::PAPI_event_info_t, num_quals));

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_get_event_info(
    code: c_int,
    out: *mut v7_0::PAPI_event_info_t,
) -> c_int {
    initialized_entry(|| {
        refuse_null(out)?;
        if code & (PAPI_PRESET_MASK | PAPI_NATIVE_MASK) == 0 {
            return Err(Error::new(ErrorKind::NotPreset, "this is no event code"));
        }
        let info = event(code).info()?;
        // SAFETY: the program's structure has this library's layout, and all zeroes is a valid value of it.
        unsafe {
            out.cast::<u8>()
                .write_bytes(0, of_layout!(size_of::<PAPI_event_info_t>()));
            describe(place(out)?, &info)
        }
    })
}

/// Fills in a zeroed structure. What PAPI 7.2 has appended to it stays zero.
pub(crate) fn describe(out: &mut v7_0::PAPI_event_info_t, info: &EventInfo) -> Result<()> {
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
        let first_bit = of_layout!(PAPI_PRESET_ENUM_MSC);
        out.event_type = u32::from(preset.subjects.bits()) << first_bit;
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
