//! Events: names and enumeration.

use std::ffi::{c_char, c_int};

use rpapi_abi::v7_2::*;
use rpapi_abi::*;
use rpapi_highlevel::presets::Subjects;
use rpapi_highlevel::{ComponentId, Error, ErrorKind, EventCode, Result};

use crate::arguments::{component, event, int, named_event, place, put_text, room};
use crate::boundary::initialized_entry;
use crate::{components, layout, reporting};

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_event_name_to_code(name: *const c_char, code: *mut c_int) -> c_int {
    initialized_entry(|| {
        // SAFETY: the entry point's contract.
        let (code, found) = unsafe { (place(code)?, named_event(name)?) };
        *code = found.raw() as c_int;
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_event_code_to_name(code: c_int, name: *mut c_char) -> c_int {
    initialized_entry(|| {
        let text = event(code).name_within(PAPI_MAX_STR_LEN as usize - 1)?;
        // SAFETY: the entry point's contract. No more is touched than the name needs.
        put_text(unsafe { room(name, int(text.len() + 1)) }?, &text);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_get_event_component(code: c_int) -> c_int {
    initialized_entry(|| Ok(int(event(code).component()?.index())))
}

/// The answer to a query. "No" is kept for `PAPI_perror`, but is no error to tell of.
fn answer(found: Result<EventCode>) -> c_int {
    found
        .and_then(EventCode::check_available)
        .map_or_else(|error| reporting::record(&error), |()| PAPI_OK)
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_query_event(code: c_int) -> c_int {
    initialized_entry(|| Ok(answer(Ok(event(code)))))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_query_named_event(name: *const c_char) -> c_int {
    // SAFETY: the entry point's contract.
    initialized_entry(|| Ok(answer(unsafe { named_event(name) })))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_enum_event(code: *mut c_int, modifier: c_int) -> c_int {
    // SAFETY: the entry point's contract.
    initialized_entry(|| advance(unsafe { place(code) }?, normalized(modifier), None))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_enum_cmp_event(
    code: *mut c_int,
    modifier: c_int,
    index: c_int,
) -> c_int {
    initialized_entry(|| {
        // SAFETY: the entry point's contract.
        let (code, component) = (unsafe { place(code) }?, component(index)?);
        let outcome = advance(code, normalized(modifier), Some(component));
        components::update_if_delayed(component)?;
        outcome
    })
}

/// A modifier's number in PAPI 7.2, which put new modifiers among the old ones.
fn normalized(modifier: c_int) -> c_int {
    match modifier {
        v7_0::PAPI_NTV_ENUM_UMASKS.. if layout::is_old() => {
            modifier.saturating_add(PAPI_NTV_ENUM_UMASKS - v7_0::PAPI_NTV_ENUM_UMASKS)
        }
        v7_0::PAPI_PRESET_ENUM_AVAIL.. if layout::is_old() => {
            modifier + PAPI_PRESET_ENUM_AVAIL - v7_0::PAPI_PRESET_ENUM_AVAIL
        }
        // Every standard preset is the CPU's, and a walk through them ends with them.
        PAPI_PRESET_ENUM_CPU => PAPI_ENUM_EVENTS,
        PAPI_PRESET_ENUM_CPU_AVAIL => PAPI_PRESET_ENUM_AVAIL,
        _ => modifier,
    }
}

/// The end of a listing is `PAPI_ENOEVNT`, but no error to tell of.
fn advance(code: &mut c_int, modifier: c_int, component: Option<ComponentId>) -> Result<c_int> {
    let current = event(*code);
    let next = if current.is_preset() {
        next_preset(current, modifier)?
    } else if current.is_native()
        && !matches!(
            modifier,
            PAPI_ENUM_FIRST | PAPI_ENUM_EVENTS | PAPI_PRESET_ENUM_AVAIL | PAPI_NTV_ENUM_UMASKS
        )
    {
        // PAPI's utilities probe for each event whether such a modifier works.
        let message =
            "native events are listed with PAPI_ENUM_EVENTS and PAPI_NTV_ENUM_UMASKS only";
        return Ok(reporting::record(&Error::new(
            ErrorKind::Unsupported,
            message,
        )));
    } else if current.is_native() {
        match next_native(current, modifier, component) {
            // They also wake each component in this way, and then show its reason themselves.
            Err(error) if modifier == PAPI_ENUM_FIRST => return Ok(reporting::record(&error)),
            next => next?,
        }
    } else if current.is_user_defined() {
        next_user_defined(current, modifier)?
    } else {
        let message = "start a listing from PAPI_PRESET_MASK or PAPI_NATIVE_MASK";
        return Err(Error::new(ErrorKind::InvalidArgument, message));
    };
    Ok(next.map_or(PAPI_ENOEVNT, |next| {
        *code = next.raw() as c_int;
        PAPI_OK
    }))
}

fn next_preset(current: EventCode, modifier: c_int) -> Result<Option<EventCode>> {
    // A walk through the standard presets ends with them, so that it starts no other component.
    let of_components = (current >= EventCode::FIRST_COMPONENT_PRESET)
        .then(EventCode::component_presets)
        .into_iter()
        .flatten();
    let mut later = EventCode::presets()
        .chain(EventCode::presets_of_7_3().filter(|_| layout::MINOR_VERSION >= 3))
        .chain(of_components)
        .filter(|&code| code > current);
    Ok(match modifier {
        PAPI_ENUM_FIRST => EventCode::presets().next(),
        PAPI_PRESET_ENUM_FIRST_COMP => EventCode::component_presets().next(),
        PAPI_PRESET_ENUM_AVAIL => first_available(later)?,
        PAPI_PRESET_ENUM_MSC..=PAPI_PRESET_ENUM_FP => {
            let subject = Subjects::from_bits_truncate(1 << (modifier - PAPI_PRESET_ENUM_MSC));
            later.find(|code| {
                code.preset()
                    .is_some_and(|it| it.subjects.contains(subject))
            })
        }
        _ => later.next(),
    })
}

fn next_user_defined(current: EventCode, modifier: c_int) -> Result<Option<EventCode>> {
    let mut later =
        EventCode::user_defined()?.filter(|&code| modifier == PAPI_ENUM_FIRST || code > current);
    match modifier {
        PAPI_PRESET_ENUM_AVAIL => first_available(later),
        _ => Ok(later.next()),
    }
}

fn first_available(codes: impl Iterator<Item = EventCode>) -> Result<Option<EventCode>> {
    for code in codes {
        if code.is_available()? {
            return Ok(Some(code));
        }
    }
    Ok(None)
}

fn next_native(
    current: EventCode,
    modifier: c_int,
    component: Option<ComponentId>,
) -> Result<Option<EventCode>> {
    if modifier == PAPI_ENUM_FIRST {
        return component
            .map_or_else(|| ComponentId::at(0), Ok)?
            .first_event();
    }
    // Programs go on from PAPI_NATIVE_MASK when a component has no first event.
    if component.is_some() && current.component().ok() != component {
        return Ok(None);
    }
    if modifier == PAPI_NTV_ENUM_UMASKS {
        current.next_variant()
    } else {
        current.next_event()
    }
}
