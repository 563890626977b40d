//! Keeps a passing want of descriptors or memory from being taken for a fact about the machine.
//!
//! Code that explores the machine takes a failure to mean "absent" in many places, some of them inside
//! iterators. Instead of passing an error through each, whatever asks the kernel [`note`]s a shortage,
//! and whatever returns or keeps a conclusion reaches it inside [`checked`]. None of this is for signal
//! handlers.

#![forbid(unsafe_code)]

use std::cell::Cell;
use std::io;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use nix::libc;

use crate::{Error, ErrorKind, Result};

/// Spares a process that has had none the first use of thread-local storage.
static IN_ANY_THREAD: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// How many shortages this thread has met, and the error number of the last.
    static MET: Cell<(u64, i32)> = const { Cell::new((0, 0)) };
}

fn met() -> (u64, i32) {
    match IN_ANY_THREAD.load(Relaxed) {
        true => MET.get(),
        false => (0, 0),
    }
}

/// Tells the [`checked`] calls in progress on this thread of an error, if it is a shortage.
#[cold]
pub fn note(cause: &io::Error) {
    let error = Error::system("", cause);
    if let (true, Some(errno)) = (error.is_shortage(), error.os_error()) {
        IN_ANY_THREAD.store(true, Relaxed);
        MET.set((met().0 + 1, errno));
    }
}

/// Whether there is such a file. If a shortage hides that, it is noted.
pub fn exists(path: impl AsRef<Path>) -> bool {
    path.as_ref().metadata().inspect_err(note).is_ok()
}

/// Gives what `explore` has found out, unless a shortage was noted meanwhile.
#[inline]
pub fn checked<T>(explore: impl FnOnce() -> Result<T>) -> Result<T> {
    let before = met();
    match explore() {
        Err(error) if error.is_shortage() => {
            // The caller may be one that takes any error for absence.
            note(&io::Error::from_raw_os_error(error.os_error().unwrap_or(0)));
            Err(error)
        }
        outcome if met() == before => outcome,
        _ => Err(explain(met().1)),
    }
}

#[cold]
fn explain(errno: i32) -> Error {
    let error = match errno {
        libc::ENOMEM => Error::new(
            ErrorKind::OutOfMemory,
            "there is no memory to find that out; try again",
        ),
        _ => Error::new(
            ErrorKind::TooMany,
            "no file descriptor is left; close some or raise ulimit -n, then try again",
        ),
    };
    error.caused_by(&io::Error::from_raw_os_error(errno))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn meet(errno: i32) -> Result<()> {
        note(&io::Error::from_raw_os_error(errno));
        Ok(())
    }

    #[test]
    fn a_shortage_spoils_the_conclusions_around_it_and_no_others() {
        let swallowed = checked(|| Ok(checked(|| meet(libc::EMFILE)).is_ok()));
        assert_eq!(swallowed.unwrap_err().os_error(), Some(libc::EMFILE));
        assert!(checked(|| meet(libc::ENOENT)).is_ok());
        let unnumbered = checked(|| {
            note(&io::ErrorKind::OutOfMemory.into());
            Ok(())
        });
        assert_eq!(unnumbered.unwrap_err().os_error(), Some(libc::ENOMEM));
        let elsewhere = || std::thread::spawn(|| meet(libc::ENOMEM)).join().unwrap();
        assert!(checked(elsewhere).is_ok());
    }
}
