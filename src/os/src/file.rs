//! Files, where `std` does not do. In `/proc` and `/sys` any may be missing, which is no error.

#![forbid(unsafe_code)]

use std::ffi::CStr;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::{fs, io};

pub use nix::fcntl::OFlag;
use nix::fcntl::{AT_FDCWD, AtFlags, FcntlArg, RenameFlags, fcntl, open, renameat2};
use nix::sys::stat::Mode;

use crate::{Errno, Error, ErrorKind, HasErrno, Result};

/// Like [`optional`](crate::optional), for a system call.
pub fn if_present<T>(outcome: io::Result<T>) -> Result<Option<T>> {
    crate::optional(outcome.map_err(|cause| {
        let (kind, message) = match cause.errno() {
            Some(Errno::EMFILE | Errno::ENFILE) => (
                ErrorKind::TooMany,
                "no file descriptor is left; close some or raise ulimit -n, then try again",
            ),
            _ => (
                ErrorKind::OutOfMemory,
                "there was no memory to read a file of /proc or /sys; try again",
            ),
        };
        Error::new(kind, message).caused_by(&cause)
    }))
}

/// Whether there is such a file.
pub fn exists(path: impl AsRef<Path>) -> Result<bool> {
    Ok(if_present(path.as_ref().metadata())?.is_some())
}

/// A file's text without the space around it, or the NULs that follow some events of a hybrid CPU.
pub fn text(path: impl AsRef<Path>) -> Result<Option<String>> {
    let trimmed = |bytes: Vec<u8>| {
        let text = String::from_utf8_lossy(&bytes);
        text.trim_end_matches('\0').trim().to_owned()
    };
    Ok(if_present(fs::read(path))?.map(trimmed))
}

/// The names in a folder, sorted.
pub fn names_in(folder: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in if_present(fs::read_dir(folder))?.into_iter().flatten() {
        names.extend(if_present(entry)?.and_then(|entry| entry.file_name().into_string().ok()));
    }
    names.sort_unstable();
    Ok(names)
}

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

/// Renames, unless `to` exists. Network file systems cannot, and give `InvalidInput`.
pub fn rename_if_free(from: &Path, to: &Path) -> io::Result<()> {
    let flags = RenameFlags::RENAME_NOREPLACE;
    Ok(renameat2(AT_FDCWD, from, AT_FDCWD, to, flags)?)
}

/// Gives a name to a file that was opened without one, unless `to` exists.
pub fn link(file: &File, to: &Path) -> io::Result<()> {
    let from = format!("/proc/thread-self/fd/{}", file.as_raw_fd());
    let follow = AtFlags::AT_SYMLINK_FOLLOW;
    Ok(nix::unistd::linkat(AT_FDCWD, &*from, AT_FDCWD, to, follow)?)
}

#[test]
fn only_a_shortage_is_an_error() {
    let outcome = |cause: io::Error| if_present::<()>(Err(cause)).map_err(|error| error.kind());
    assert_eq!(outcome(Errno::ENOENT.into()), Ok(None));
    assert_eq!(outcome(Errno::EACCES.into()), Ok(None));
    assert_eq!(outcome(Errno::EMFILE.into()), Err(ErrorKind::TooMany));
    assert_eq!(outcome(Errno::ENOMEM.into()), Err(ErrorKind::OutOfMemory));
    assert_eq!(
        outcome(io::ErrorKind::OutOfMemory.into()),
        Err(ErrorKind::OutOfMemory)
    );
}
