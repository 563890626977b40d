//! What the Python package needs and PAPI's calls cannot give: an error's cause as text, values
//! with their types, and whether a handle is stale. These entry points are private to it, and are in no header.

use std::ffi::{c_int, c_longlong};

use rpapi_engine::{Coverage, Meaning, library};

use crate::arguments::{int, room};
use crate::boundary::entry;
use crate::reporting;
use crate::sets::set;

/// How to take a value. `python/rpapi/_sets.py` has the same numbers.
#[derive(Clone, Copy)]
enum Kind {
    Integer = 0,
    /// The bits of a double.
    Float = 1,
    /// No value: no library has registered this software-defined event.
    Unregistered = 2,
    /// No value: this multiplexed event has not had a counter.
    Unscheduled = 3,
}

/// Copies the cause of this thread's last error, if that had this code, and returns its length.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn papi_python_cause(code: c_int, text: *mut u8, size: c_int) -> c_int {
    entry(|| {
        // SAFETY: the entry point's contract.
        let text = unsafe { room(text, size) }?;
        Ok(int(reporting::copy_cause(code, text)))
    })
}

/// Reads a set, and stops it if asked to. `values` and `kinds` have `count` elements each.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn papi_python_read(
    handle: c_int,
    stop: c_int,
    values: *mut c_longlong,
    kinds: *mut u8,
    count: c_int,
) -> c_int {
    entry(|| {
        // SAFETY: the entry point's contract.
        let (values, kinds) = unsafe { (room(values, count)?, room(kinds, count)?) };
        match stop {
            0 => set(handle).read(values),
            _ => set(handle).stop_and_read(values),
        }?;
        let mut kinds = kinds.iter_mut();
        set(handle).each_meaning(|meaning, coverage| {
            let kind = match meaning {
                Meaning::Pending => Kind::Unregistered,
                _ if coverage.map(Coverage::share) == Some(0.0) => Kind::Unscheduled,
                _ if meaning.is_float() => Kind::Float,
                _ => Kind::Integer,
            };
            if let Some(place) = kinds.next() {
                *place = kind as u8;
            }
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn papi_python_shutdowns() -> u32 {
    library::shutdowns()
}
