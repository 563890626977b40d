//! Sending the overflow signals.

#![forbid(unsafe_code)]

use std::io;
use std::os::fd::BorrowedFd;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use rpapi_os::signal::{self, SIGURG, SignalSet};

use super::signal::{Mark, kernel_signal, signal_number};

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
    /// For the thread with this id.
    pub fn new(kernel_id: i32) -> Self {
        Self { kernel_id }
    }

    /// The thread's id, which an atomic can hold.
    pub fn kernel_id(self) -> i32 {
        self.kernel_id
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
        if signal != SIGURG && word.fetch_or(bit, SeqCst) & bit != 0 && !self.cannot_wait() {
            return;
        }
        if signal::send_like_timer(self.kernel_id, signal, Mark::Look as usize).is_err() {
            self.note_arrival();
        }
    }

    /// Whether the caller is the thread itself, and another that has set its bit has yet to send the
    /// signal. A stop would then return before its overflows are delivered.
    fn cannot_wait(self) -> bool {
        self.kernel_id == rpapi_os::thread::kernel_id()
            && !SignalSet::pending().contains(signal_number())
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
        if word.load(SeqCst) & bit != 0 && !SignalSet::pending().contains(signal_number()) {
            self.note_arrival();
        }
    }

    /// Has the kernel signal the thread whenever `descriptor` has news.
    pub fn connect(self, descriptor: BorrowedFd<'_>) -> io::Result<()> {
        signal::send_on_news(descriptor, self.kernel_id, kernel_signal())
    }
}

#[test]
fn a_thread_signals_itself_once_although_another_is_about_to() {
    let (signal, notifier) = (
        SignalSet::of(&[signal_number()]),
        Notifier::new(rpapi_os::thread::kernel_id()),
    );
    let earlier = signal.block();
    let (word, bit) = notifier.pending_bit();
    word.fetch_or(bit, SeqCst);
    notifier.notify();
    notifier.notify();
    let taken = [(); 2].map(|()| signal.take_pending(Some(std::time::Duration::ZERO)));
    notifier.note_arrival();
    earlier.block_only();
    assert_eq!(taken, [Some(signal_number()), None]);
}
