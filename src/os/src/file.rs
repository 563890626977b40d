//! Files, where `std` does not do.

use std::ffi::CStr;

pub use nix::fcntl::OFlag;
use nix::fcntl::open;
use nix::sys::stat::Mode;

/// As much of a file as one read puts into `buffer`; nothing if it cannot be read. Safe in a signal handler.
pub fn read_start<'a>(path: &CStr, buffer: &'a mut [u8]) -> &'a [u8] {
    let file = open(path, OFlag::O_RDONLY | OFlag::O_CLOEXEC, Mode::empty());
    let length = file.and_then(|file| nix::unistd::read(file, buffer));
    &buffer[..length.unwrap_or(0)]
}
