//! LIKWID's marker API, for C and Fortran.
//!
//! # Safety
//! Each pointer is null, or is what LIKWID's header says.

use std::ffi::{CStr, c_char, c_double, c_int, c_void};
use std::{ptr, slice};

use super::with_recorder;
use crate::regions::columns::CLOCKS;
use crate::regions::recorder::Tag;

/// The function that LIKWID exports under this name, or null. The preloaded library has those that
/// do nothing here.
pub(super) fn function(name: &[u8]) -> *const c_void {
    match name {
        b"likwid_markerInit" | b"likwid_markerinit_" => prepare as _,
        b"likwid_markerThreadInit" | b"likwid_markerthreadinit_" => prepare as _,
        b"likwid_markerRegisterRegion" => from_c::<REGISTER> as _,
        b"likwid_markerregisterregion_" => from_fortran::<REGISTER> as _,
        b"likwid_markerStartRegion" => from_c::<START> as _,
        b"likwid_markerstartregion_" => from_fortran::<START> as _,
        b"likwid_markerStopRegion" => from_c::<STOP> as _,
        b"likwid_markerstopregion_" => from_fortran::<STOP> as _,
        b"likwid_markerResetRegion" => from_c::<RESET> as _,
        b"likwid_markerresetregion_" => from_fortran::<RESET> as _,
        b"likwid_markerGetRegion" => get_from_c as _,
        b"likwid_markergetregion_" => get_from_fortran as _,
        _ => ptr::null(),
    }
}

const REGISTER: u8 = 0;
const START: u8 = 1;
const STOP: u8 = 2;
const RESET: u8 = 3;

/// Opens the thread's counters, so that no region counts that.
extern "C" fn prepare() {
    with_recorder(|_| Ok(()));
}

fn mark(operation: u8, name: Option<&[u8]>) -> c_int {
    let done = name.and_then(|name| {
        with_recorder(|recorder| match operation {
            START => recorder.begin_tagged(name, Tag::NAMED).map(|()| true),
            STOP => Ok(recorder.end_named(name)),
            RESET => {
                recorder.reset(name);
                Ok(true)
            }
            _ => Ok(true),
        })
    });
    if done == Some(true) { 0 } else { -libc::EFAULT }
}

unsafe fn c_name<'a>(name: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: the module's contract.
    (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) }.to_bytes())
}

/// Compilers pass the length as an `int` or a `size_t`; the low half serves for both.
unsafe fn fortran_name<'a>(name: *const c_char, length: c_int) -> Option<&'a [u8]> {
    let length = usize::try_from(length).ok().filter(|_| !name.is_null())?;
    // SAFETY: the module's contract.
    let padded = unsafe { slice::from_raw_parts(name.cast::<u8>(), libc::strnlen(name, length)) };
    Some(padded.trim_ascii_end())
}

unsafe extern "C" fn from_c<const OPERATION: u8>(name: *const c_char) -> c_int {
    // SAFETY: the module's contract.
    mark(OPERATION, unsafe { c_name(name) })
}

unsafe extern "C" fn from_fortran<const OPERATION: u8>(name: *const c_char, length: c_int) {
    // SAFETY: the module's contract.
    mark(OPERATION, unsafe { fortran_name(name, length) });
}

unsafe extern "C" fn get_from_c(
    name: *const c_char,
    room: *mut c_int,
    events: *mut c_double,
    seconds: *mut c_double,
    calls: *mut c_int,
) {
    // SAFETY: the module's contract.
    unsafe { get(c_name(name), room, events, seconds, calls) }
}

unsafe extern "C" fn get_from_fortran(
    name: *const c_char,
    room: *mut c_int,
    events: *mut c_double,
    seconds: *mut c_double,
    calls: *mut c_int,
    length: c_int,
) {
    // SAFETY: the module's contract.
    unsafe { get(fortran_name(name, length), room, events, seconds, calls) }
}

/// Gives what the thread has measured under a name. `room` is the length of `events` as it comes
/// in, and the number of values as it goes out.
unsafe fn get(
    name: Option<&[u8]>,
    room: *mut c_int,
    events: *mut c_double,
    seconds: *mut c_double,
    calls: *mut c_int,
) {
    let sum = name.and_then(|name| with_recorder(|recorder| Ok(recorder.sum(name))));
    let (count, sample, columns) = sum.unwrap_or((0, vec![0; CLOCKS.len()], &[]));
    let values = sample[CLOCKS.len()..].iter().zip(columns);
    let values = values.map(|(&bits, column)| column.number(bits));
    // SAFETY: the module's contract, by which `events` has `room` elements.
    unsafe {
        if let Some(room) = room.as_mut() {
            let given = if events.is_null() { 0 } else { *room };
            *room = given.clamp(0, columns.len() as c_int);
            for (index, value) in values.take(*room as usize).enumerate() {
                events.add(index).write(value);
            }
        }
        if let Some(seconds) = seconds.as_mut() {
            *seconds = sample[1] as f64 / 1e9;
        }
        if let Some(calls) = calls.as_mut() {
            *calls = count.try_into().unwrap_or(c_int::MAX);
        }
    }
}
