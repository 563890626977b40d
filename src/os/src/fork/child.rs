//! Running code in a forked child.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use nix::libc;
use nix::unistd::{ForkResult, alarm, fork};

use crate::Errno;

/// Runs `body` in a child that exits with its result. `None` if that was stopped after so many `seconds`.
///
/// # Safety
/// `body` does not unwind, and does only what is safe in the child of a process with threads.
pub unsafe fn run_in_child(
    seconds: u32,
    body: impl FnOnce() -> i32,
) -> io::Result<Option<ExitStatus>> {
    // SAFETY: the caller's promise. The child does not return, and runs no exit handler of the parent's.
    let child = unsafe {
        match fork()? {
            ForkResult::Parent { child } => child.as_raw(),
            ForkResult::Child => {
                alarm::set(seconds);
                libc::_exit(body())
            }
        }
    };
    let mut status = 0;
    // SAFETY: `status` is valid for writing.
    while let Err(errno) = Errno::result(unsafe { libc::waitpid(child, &mut status, 0) }) {
        if errno != Errno::EINTR {
            return Err(errno.into());
        }
    }
    Ok(Some(ExitStatus::from_raw(status)).filter(|status| status.signal() != Some(libc::SIGALRM)))
}
