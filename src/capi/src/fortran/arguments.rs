//! Arguments as Fortran passes them.
//!
//! Only the caller of a subroutine makes values of these types, and it vouches for their pointers.
//! They are no Rust references, because one variable may be passed twice, and a constant may lie in
//! read-only memory.

use std::ffi::{CStr, CString, c_char, c_int};
use std::ops::Range;

use rpapi_abi::{PAPI_MAX_PRESET_EVENTS, PAPI_MAX_STR_LEN, PAPI_PRESET_MASK};
use rpapi_highlevel::{Error, ErrorKind, EventCode, Result};

use crate::arguments::invalid;

/// A scalar.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub(super) struct Variable<T>(*mut T);

/// A default `INTEGER`.
pub(super) type Int = Variable<c_int>;

impl<T: Copy> Variable<T> {
    pub(super) fn get(self) -> Result<T> {
        // SAFETY: the pointer is null, or the caller's variable.
        unsafe { self.0.as_ref() }.copied().ok_or_else(absent)
    }

    /// Does nothing if the argument is absent.
    pub(super) fn set(self, value: T) {
        // SAFETY: the pointer is null, or the caller's variable.
        if let Some(variable) = unsafe { self.0.as_mut() } {
            *variable = value;
        }
    }
}

/// The event of a rate call. PAPI takes it by value, which Fortran does only when told to, so the
/// programs that work with PAPI pass 0 or a preset's code where the others pass an address.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub(super) struct Event(Int);

impl Event {
    pub(super) fn get(self) -> Result<c_int> {
        const PRESETS: Range<c_int> = PAPI_PRESET_MASK..PAPI_PRESET_MASK + PAPI_MAX_PRESET_EVENTS;
        let bits = self.0.0.addr();
        let (high, low) = ((bits >> 32) as c_int, bits as c_int);
        let is_value = bits == 0 || (matches!(high, 0 | -1) && PRESETS.contains(&low));
        if is_value { Ok(low) } else { self.0.get() }
    }
}

/// The length of a string. Compilers pass an `int` or a `size_t`; the low half serves for both.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub(super) struct Length(c_int);

impl Length {
    fn bytes(self) -> usize {
        usize::try_from(self.0).unwrap_or(0)
    }
}

/// A `CHARACTER` argument, which is padded with blanks and has no terminator.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub(super) struct Text(*mut u8);

impl Text {
    /// The text without its padding. One that the program ended with `CHAR(0)` ends there.
    ///
    /// # Safety
    /// `length` is the one that came with this argument.
    pub(super) unsafe fn get(self, length: Length) -> Result<CString> {
        if self.0.is_null() {
            return Err(absent());
        }
        // SAFETY: the caller's promise.
        let bytes = unsafe { rpapi_os::c_text::bounded(self.0.cast(), length.bytes()) };
        let end = bytes
            .iter()
            .rposition(|&byte| byte != b' ')
            .map_or(0, |last| last + 1);
        Ok(CString::new(&bytes[..end]).unwrap_or_default())
    }

    /// Stores `text`, cut or padded to the length as Fortran's assignment does.
    ///
    /// # Safety
    /// `length` is the one that came with this argument.
    pub(super) unsafe fn set(self, length: Length, text: impl AsRef<[u8]>) {
        if self.0.is_null() {
            return;
        }
        // SAFETY: the caller's promise.
        let room = unsafe { std::slice::from_raw_parts_mut(self.0, length.bytes()) };
        let padded = text.as_ref().iter().chain(std::iter::repeat(&b' '));
        for (place, &byte) in room.iter_mut().zip(padded) {
            *place = byte;
        }
    }

    /// Stores a name, which would stand for something else if it were cut. If it does not fit, the
    /// string is left blank.
    ///
    /// # Safety
    /// `length` is the one that came with this argument.
    pub(super) unsafe fn set_name(self, length: Length, name: &[u8]) -> Result<()> {
        let fits = name.len() <= length.bytes() || self.0.is_null();
        // SAFETY: the caller's promise.
        unsafe { self.set(length, if fits { name } else { b"" }) };
        fits.then_some(()).ok_or_else(|| {
            let message = format!("the name needs a string of {} characters", name.len());
            Error::new(ErrorKind::BufferTooSmall, message)
        })
    }

    /// Like [`set_name`](Self::set_name), with the event's shortened name if only that fits.
    ///
    /// # Safety
    /// `length` is the one that came with this argument.
    pub(super) unsafe fn set_event(self, length: Length, event: EventCode) -> Result<()> {
        let name = event.name_within(length.bytes().max(PAPI_MAX_STR_LEN as usize - 1))?;
        // SAFETY: the caller's promise.
        unsafe { self.set_name(length, name.as_bytes()) }
    }
}

/// The text in a field of one of C's structures.
pub(super) fn field_text(field: &[c_char]) -> &[u8] {
    // SAFETY: `c_char` and `u8` have the same layout.
    let bytes = unsafe { std::slice::from_raw_parts(field.as_ptr().cast(), field.len()) };
    CStr::from_bytes_until_nul(bytes).map_or(bytes, CStr::to_bytes)
}

fn absent() -> Error {
    invalid("a required argument is absent")
}
