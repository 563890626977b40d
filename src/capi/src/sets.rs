//! Event sets: building them, and counting.
//!
//! A call on an existing set does not check that the library is initialised: if it is not, there
//! is no such set.

use std::ffi::{c_char, c_int, c_longlong};

use rpapi_abi::*;
use rpapi_engine::{Accumulate, Read, Reset};
use rpapi_highlevel::{ErrorKind, Result, SetHandle};

use crate::arguments::{
    self, CValues, array, component, event, int, invalid, named_event, place, room,
};
use crate::boundary::{entry, initialized_entry, reading_entry};
use crate::reporting;

#[inline(always)]
pub(crate) fn set(handle: c_int) -> SetHandle {
    SetHandle::from_raw(handle)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_create_eventset(handle: *mut c_int) -> c_int {
    initialized_entry(|| {
        // SAFETY: the entry point's contract.
        let handle = unsafe { place(handle) }?;
        if *handle != PAPI_NULL {
            return Err(invalid(
                "set the handle to PAPI_NULL before creating an event set",
            ));
        }
        *handle = SetHandle::create()?.raw();
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_destroy_eventset(handle: *mut c_int) -> c_int {
    entry(|| {
        // SAFETY: the entry point's contract.
        let handle = unsafe { place(handle) }?;
        set(*handle).destroy()?;
        *handle = PAPI_NULL;
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_cleanup_eventset(handle: c_int) -> c_int {
    entry(|| set(handle).clear())
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_assign_eventset_component(handle: c_int, index: c_int) -> c_int {
    entry(|| set(handle).bind(component(index)?))
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_get_eventset_component(handle: c_int) -> c_int {
    entry(|| Ok(int(set(handle).component()?.index())))
}

fn add(handle: c_int, code: c_int) -> Result<()> {
    let is_malformed = code & (PAPI_PRESET_MASK | PAPI_NATIVE_MASK) == 0;
    set(handle)
        .add_event(event(code))
        .map_err(|error| match error.kind() {
            ErrorKind::NotPreset => invalid("no preset has this code"),
            ErrorKind::NoSuchEvent if is_malformed => invalid("this is no event code"),
            _ => error,
        })
}

/// Applies `change` to each code. After a failure it returns how many went before, if any did.
fn for_each(codes: &[c_int], change: impl Fn(c_int) -> Result<()>) -> Result<c_int> {
    for (done, &code) in codes.iter().enumerate() {
        match change(code) {
            Ok(()) => {}
            Err(error) if done == 0 => return Err(error),
            Err(error) => {
                reporting::report(error);
                return Ok(int(done));
            }
        }
    }
    Ok(PAPI_OK)
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_add_event(handle: c_int, code: c_int) -> c_int {
    entry(|| add(handle, code))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_add_events(handle: c_int, codes: *mut c_int, count: c_int) -> c_int {
    // SAFETY: the entry point's contract.
    entry(|| for_each(unsafe { array(codes, count) }?, |code| add(handle, code)))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_add_named_event(handle: c_int, name: *const c_char) -> c_int {
    // SAFETY: the entry point's contract.
    initialized_entry(|| set(handle).add_event(unsafe { named_event(name) }?))
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_remove_event(handle: c_int, code: c_int) -> c_int {
    entry(|| set(handle).remove_event(event(code)))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_remove_events(
    handle: c_int,
    codes: *mut c_int,
    count: c_int,
) -> c_int {
    entry(|| {
        // SAFETY: the entry point's contract.
        let codes = unsafe { array(codes, count) }?;
        for_each(codes, |code| set(handle).remove_event(event(code)))
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_remove_named_event(handle: c_int, name: *const c_char) -> c_int {
    // SAFETY: the entry point's contract.
    initialized_entry(|| set(handle).remove_event(unsafe { named_event(name) }?))
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_num_events(handle: c_int) -> c_int {
    entry(|| set(handle).event_count().map(int))
}

/// With a count of 0 it only says how many events there are.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_list_events(
    handle: c_int,
    codes: *mut c_int,
    count: *mut c_int,
) -> c_int {
    entry(|| {
        // SAFETY: the entry point's contract.
        let count = unsafe { place(count) }?;
        if *count == 0 {
            *count = int(set(handle).event_count()?);
            return Ok(());
        }
        // SAFETY: the entry point's contract.
        let codes = unsafe { room(codes, *count) }?;
        let total = set(handle).each_event(|index, code| {
            if let Some(place) = codes.get_mut(index) {
                *place = code.raw() as c_int;
            }
        })?;
        *count = int(total.min(codes.len()));
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_state(handle: c_int, status: *mut c_int) -> c_int {
    entry(|| {
        // SAFETY: the entry point's contract.
        let status = unsafe { place(status) }?;
        let state = set(handle).state()?;
        let bits = [
            (state.running, PAPI_RUNNING),
            (!state.running, PAPI_STOPPED),
            (state.calls_handler || state.records, PAPI_OVERFLOWING),
            (state.records, PAPI_PROFILING),
            (state.settings.multiplex, PAPI_MULTIPLEXING),
            (state.settings.attached.is_some(), PAPI_ATTACHED),
            (state.settings.cpu.is_some(), PAPI_CPU_ATTACHED),
        ];
        *status = arguments::bits(bits);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_start(handle: c_int) -> c_int {
    entry(|| set(handle).start())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_stop(handle: c_int, values: *mut c_longlong) -> c_int {
    if values.is_null() {
        return entry(|| set(handle).stop());
    }
    // SAFETY: the entry point's contract.
    entry(|| set(handle).stop_and_read(unsafe { CValues::new(values) }))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_read(handle: c_int, values: *mut c_longlong) -> c_int {
    // SAFETY: the entry point's contract.
    reading_entry(set(handle), Read(unsafe { CValues::new(values) }))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_read_ts(
    handle: c_int,
    values: *mut c_longlong,
    cycles: *mut c_longlong,
) -> c_int {
    entry(|| {
        // SAFETY: the entry point's contract.
        let (values, cycles) = unsafe { (CValues::new(values), place(cycles)?) };
        set(handle).read(values)?;
        *cycles = rpapi_machine::real_cycles();
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_accum(handle: c_int, values: *mut c_longlong) -> c_int {
    // SAFETY: the entry point's contract.
    reading_entry(set(handle), Accumulate(unsafe { CValues::new(values) }))
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_reset(handle: c_int) -> c_int {
    reading_entry(set(handle), Reset)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_write(handle: c_int, values: *mut c_longlong) -> c_int {
    // SAFETY: the entry point's contract.
    entry(|| set(handle).write(unsafe { CValues::new(values) }))
}
