//! Files, where `std` does not do.

use std::ffi::CStr;
use std::fs::File;
use std::path::Path;

pub use nix::fcntl::OFlag;
use nix::fcntl::{FcntlArg, fcntl, open};
use nix::sys::stat::Mode;

/// As much of a file as one read puts into `buffer`; nothing if it cannot be read. Safe in a signal handler.
pub fn read_start<'a>(path: &CStr, buffer: &'a mut [u8]) -> &'a [u8] {
    let file = open(path, OFlag::O_RDONLY | OFlag::O_CLOEXEC, Mode::empty());
    let length = file.and_then(|file| nix::unistd::read(file, buffer));
    &buffer[..length.unwrap_or(0)]
}

/// Opens a pipe or a device without waiting for its other end. Its reads and writes do wait.
pub fn open_without_waiting(path: &Path, flags: OFlag) -> Result<File, crate::Errno> {
    let flags = flags | OFlag::O_CLOEXEC | OFlag::O_NOCTTY;
    let stream = open(path, flags | OFlag::O_NONBLOCK, Mode::empty())?;
    fcntl(&stream, FcntlArg::F_SETFL(flags))?;
    Ok(stream.into())
}
