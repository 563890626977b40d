//! C's strings, where `std` does not do.

use std::ffi::{CStr, c_char, c_int};

use nix::libc;

/// The bytes before a string's terminator, but no more than `limit`.
///
/// # Safety
/// `text` can be read that far, and lasts for `'a`.
pub unsafe fn bounded<'a>(text: *const c_char, limit: usize) -> &'a [u8] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(text.cast(), libc::strnlen(text, limit)) }
}

/// The C library's text for an error number, if it fits into `room`. It does not allocate.
pub fn of_errno(errno: c_int, room: &mut [u8]) -> Option<&[u8]> {
    // SAFETY: the room is valid for writing that many bytes.
    let fits = unsafe { libc::strerror_r(errno, room.as_mut_ptr().cast(), room.len()) } == 0;
    let text = CStr::from_bytes_until_nul(room).ok().filter(|_| fits);
    text.map(CStr::to_bytes)
}
