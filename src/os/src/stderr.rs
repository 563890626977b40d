//! Warnings about lost data: the only output that a program gets without asking.

use std::io::IoSlice;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::libc;

use crate::Errno;
use crate::signal::{SIGPIPE, SIGXFSZ, SignalSet};

/// Writes to standard error in one piece, without a lock, an allocation or a cancellation point.
pub fn write_to_stderr<const N: usize>(parts: [&[u8]; N]) {
    write_without_signals(&parts.map(IoSlice::new));
}

/// A pipe without a reader, or a file at its limit, would end the program with a signal.
fn write_without_signals(parts: &[IoSlice]) {
    let earlier = SignalSet::of(&[SIGPIPE, SIGXFSZ]).block();
    let pending = SignalSet::pending();
    let (call, start, count) = (libc::SYS_writev, parts.as_ptr(), parts.len());
    let raised = loop {
        // SAFETY: `IoSlice` has the layout of `iovec`.
        match Errno::result(unsafe { libc::syscall(call, libc::STDERR_FILENO, start, count) }) {
            Err(Errno::EINTR) => {}
            Err(Errno::EPIPE) => break Some(SIGPIPE),
            Err(Errno::EFBIG) => break Some(SIGXFSZ),
            _ => break None,
        }
    };
    // One that was pending before is the program's own.
    if let Some(signal) = raised.filter(|&signal| !pending.contains(signal)) {
        SignalSet::of(&[signal]).take_pending(Some(std::time::Duration::ZERO));
    }
    earlier.block_only();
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
