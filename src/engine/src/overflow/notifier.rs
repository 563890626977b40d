//! Sending the overflow signals.

// Not `std`, whose atomics are loom's in unit tests.
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::SeqCst;
use std::ffi::c_int;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};

use super::signal::{SignalInfo, kernel_signal, signal_number};

// From <fcntl.h>; the libc crate lacks them.
const F_SETSIG: c_int = 10;
const F_SETOWN_EX: c_int = 15;
const F_OWNER_TID: c_int = 0;

/// Linux's `PID_MAX_LIMIT`.
const KERNEL_IDS: usize = 1 << 22;

/// A bit for each thread that has a real-time signal of ours pending, so that it is sent no second.
/// Only the pages for the ids in use are ever touched.
static PENDING: [AtomicU64; KERNEL_IDS / 64] = [const { AtomicU64::new(0) }; _];

/// Tells a thread to look for overflows in the sets that it runs.
#[derive(Clone, Copy, Debug)]
pub struct Notifier {
    kernel_id: i32,
}

impl Notifier {
    pub(crate) fn new(kernel_id: i32) -> Self {
        Self { kernel_id }
    }

    /// The notifier as a number, which an atomic can hold.
    pub const fn to_raw(self) -> i32 {
        self.kernel_id
    }

    /// The notifier that [`to_raw`](Self::to_raw) was called on.
    pub const fn from_raw(kernel_id: i32) -> Self {
        Self { kernel_id }
    }

    fn pending_bit(self) -> (&'static AtomicU64, u64) {
        let id = self.kernel_id as usize % KERNEL_IDS;
        (&PENDING[id / 64], 1 << (id % 64))
    }

    /// Signals the thread, from any thread or signal handler. On the thread itself the overflows
    /// are delivered before this returns, unless the signal is blocked. It does nothing if the
    /// thread has ended, or belongs to the parent of this process.
    pub fn notify(self) {
        let (signal, (word, bit)) = (signal_number(), self.pending_bit());
        if signal != libc::SIGURG && word.fetch_or(bit, SeqCst) & bit != 0 {
            return;
        }
        let (process, info) = (std::process::id() as c_int, SignalInfo::look());
        let call = libc::SYS_rt_tgsigqueueinfo;
        // SAFETY: `info` has the layout of `siginfo_t` and outlives the call.
        if unsafe { libc::syscall(call, process, self.kernel_id, signal, &raw const info) } != 0 {
            self.note_arrival();
        }
    }

    /// Lets the next notification be sent. The thread's handler calls this before it looks.
    pub(super) fn note_arrival(self) {
        let (word, bit) = self.pending_bit();
        if word.load(SeqCst) & bit != 0 {
            word.fetch_and(!bit, SeqCst);
        }
    }

    /// Forgets a signal that will never reach the handler: `sigwait` took it, say, or it was for an
    /// earlier thread with this id. Call this on the thread itself.
    pub(crate) fn forget_lost_signal(self) {
        let (word, bit) = self.pending_bit();
        // SAFETY: all zeroes is a valid set, which the first call fills and the second reads.
        let is_pending = || unsafe {
            let mut pending = std::mem::zeroed();
            libc::sigpending(&mut pending);
            libc::sigismember(&pending, signal_number()) == 1
        };
        if word.load(SeqCst) & bit != 0 && !is_pending() {
            self.note_arrival();
        }
    }

    /// Has the kernel signal the thread whenever `descriptor` has news.
    pub fn connect(self, descriptor: BorrowedFd<'_>) -> io::Result<()> {
        let (descriptor, owner) = (descriptor.as_raw_fd(), [F_OWNER_TID, self.kernel_id]);
        // SAFETY: the descriptor is open, and `owner` has the layout of `struct f_owner_ex`.
        let failed = unsafe {
            libc::fcntl(descriptor, F_SETOWN_EX, &raw const owner) != 0
                || libc::fcntl(descriptor, F_SETSIG, kernel_signal()) != 0
                || libc::fcntl(descriptor, libc::F_SETFL, libc::O_ASYNC) != 0
        };
        if failed {
            Err(io::Error::last_os_error())
        } else {
            Ok(())
        }
    }
}
