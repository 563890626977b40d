//! Conversions between C's pointers and strings and Rust's.

use std::ffi::{CStr, OsStr, c_char, c_int, c_longlong};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rpapi_engine::{MAX_NAME_LENGTH, Values};
use rpapi_highlevel::{ComponentId, Error, ErrorKind, EventCode, Result};

#[cold]
pub(crate) fn invalid(message: &'static str) -> Error {
    Error::new(ErrorKind::InvalidArgument, message)
}

#[cold]
fn null() -> Error {
    invalid("a pointer argument is null")
}

pub(crate) fn refuse_null<T>(pointer: *const T) -> Result<()> {
    if pointer.is_null() {
        Err(null())
    } else {
        Ok(())
    }
}

/// # Safety
/// `pointer` is null, or valid for reading and writing during the call.
pub(crate) unsafe fn place<'a, T>(pointer: *mut T) -> Result<&'a mut T> {
    // SAFETY: the caller's promise.
    unsafe { pointer.as_mut() }.ok_or_else(null)
}

/// An array with at least one element.
///
/// # Safety
/// `pointer` is null, or valid for reading `count` elements during the call.
pub(crate) unsafe fn array<'a, T>(pointer: *const T, count: c_int) -> Result<&'a [T]> {
    let count = checked_length(pointer, count)?;
    // SAFETY: the caller's promise.
    Ok(unsafe { std::slice::from_raw_parts(pointer, count) })
}

/// Room for at least one element.
///
/// # Safety
/// `pointer` is null, or valid for writing `count` elements during the call.
pub(crate) unsafe fn room<'a, T>(pointer: *mut T, count: c_int) -> Result<&'a mut [T]> {
    let count = checked_length(pointer, count)?;
    // SAFETY: the caller's promise.
    Ok(unsafe { std::slice::from_raw_parts_mut(pointer, count) })
}

fn checked_length<T>(pointer: *const T, count: c_int) -> Result<usize> {
    refuse_null(pointer)?;
    let count = usize::try_from(count).ok().filter(|&count| count > 0);
    count.ok_or_else(|| invalid("an array's length must be positive"))
}

/// The name of an event or a component. No more of it is read than a name can have, and one that
/// is too long or not UTF-8 gives an error of kind `unknown`.
///
/// # Safety
/// `pointer` is null, or a C string that lasts during the call.
pub(crate) unsafe fn name<'a>(pointer: *const c_char, unknown: ErrorKind) -> Result<&'a str> {
    refuse_null(pointer)?;
    // SAFETY: the caller's promise.
    let bytes = unsafe { rpapi_os::c_text::bounded(pointer, MAX_NAME_LENGTH + 1) };
    let name = str::from_utf8(bytes)
        .ok()
        .filter(|name| name.len() <= MAX_NAME_LENGTH);
    name.ok_or_else(|| Error::new(unknown, "a name must be UTF-8 text of at most 1023 bytes"))
}

/// # Safety
/// As for [`name`].
pub(crate) unsafe fn named_event(pointer: *const c_char) -> Result<EventCode> {
    // SAFETY: the caller's promise.
    EventCode::named(unsafe { name(pointer, ErrorKind::NoSuchEvent) }?)
}

/// # Safety
/// As for [`name`].
pub(crate) unsafe fn path<'a>(pointer: *const c_char) -> Result<&'a Path> {
    refuse_null(pointer)?;
    // SAFETY: the caller's promise.
    Ok(Path::new(OsStr::from_bytes(
        unsafe { CStr::from_ptr(pointer) }.to_bytes(),
    )))
}

pub(crate) fn event(code: c_int) -> EventCode {
    EventCode::from_raw(code as u32)
}

pub(crate) fn component(index: c_int) -> Result<ComponentId> {
    let _ = rpapi_highlevel::components()?;
    ComponentId::at(usize::try_from(index).unwrap_or(usize::MAX))
}

/// A count as C's `int`, which holds it or else its own greatest value.
pub(crate) fn int(count: impl TryInto<c_int>) -> c_int {
    count.try_into().unwrap_or(c_int::MAX)
}

/// Stores as much of `text` as fits before a terminator, cut between characters.
pub(crate) fn put_text(field: &mut [c_char], text: &str) {
    let kept = &text[..text.floor_char_boundary(field.len().saturating_sub(1))];
    for (place, byte) in field.iter_mut().zip(kept.bytes().chain([0])) {
        *place = byte as c_char;
    }
}

/// A C array with one value for each event of a set.
pub(crate) struct CValues(*mut c_longlong);

impl CValues {
    /// # Safety
    /// `pointer` is null, or valid for as many values as the set that it is used with has events.
    #[inline(always)]
    pub(crate) unsafe fn new(pointer: *mut c_longlong) -> Self {
        Self(pointer)
    }
}

impl Values for CValues {
    const FOR_C: bool = true;

    #[inline(always)]
    fn room(&mut self, count: usize) -> Result<&mut [i64]> {
        if self.0.is_null() {
            return Err(null());
        }
        // SAFETY: the promise of `new`'s caller; `count` is the set's number of events.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.0, count) })
    }
}

/// The union of the bits whose conditions hold.
pub(crate) fn bits<T: std::ops::BitOr<Output = T> + Default>(
    flags: impl IntoIterator<Item = (bool, T)>,
) -> T {
    let set = flags.into_iter().filter(|(holds, _)| *holds);
    set.fold(T::default(), |all, (_, bit)| all | bit)
}
