//! Warnings about lost data: the only output that a program gets without asking.

use std::io::IoSlice;
use std::sync::atomic::{AtomicBool, Ordering};

/// Writes to standard error in one piece, without a lock, an allocation or a cancellation point.
pub fn write_to_stderr<const N: usize>(parts: [&[u8]; N]) {
    let parts = parts.map(IoSlice::new);
    // SAFETY: `IoSlice` has the layout of `iovec`, and the parts outlive the call.
    unsafe { libc::syscall(libc::SYS_writev, libc::STDERR_FILENO, parts.as_ptr(), N) };
}

/// Writes `message` as one line on standard error. Safe in a signal handler.
pub fn warn(message: &str) {
    write_to_stderr([b"PAPI warning: ", message.as_bytes(), b"\n"]);
}

/// A warning that a process gives once, however often its cause recurs.
#[derive(Debug)]
pub struct OnceWarning {
    message: &'static str,
    given: AtomicBool,
}

impl OnceWarning {
    /// A warning that has not been given yet.
    pub const fn new(message: &'static str) -> Self {
        Self {
            message,
            given: AtomicBool::new(false),
        }
    }

    /// Gives the warning, unless it was given before. Safe in a signal handler.
    pub fn give(&self) {
        if !self.given.swap(true, Ordering::Relaxed) {
            warn(self.message);
        }
    }
}
