//! Warnings about lost data: the only output that a program gets without asking.

use std::io::IoSlice;
use std::sync::atomic::{AtomicBool, Ordering};

/// Writes `message` as one line on standard error. It neither locks nor allocates.
pub fn warn(message: &str) {
    let parts = ["PAPI warning: ", message, "\n"].map(|part| IoSlice::new(part.as_bytes()));
    // SAFETY: `IoSlice` has the layout of `iovec`, and the parts outlive the call.
    // The bare system call is no cancellation point.
    unsafe {
        libc::syscall(
            libc::SYS_writev,
            libc::STDERR_FILENO,
            parts.as_ptr(),
            parts.len(),
        )
    };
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
