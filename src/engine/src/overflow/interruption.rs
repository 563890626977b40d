//! What a thread does when an overflow signal interrupts it.

use std::ffi::{c_int, c_void};
use std::os::fd::RawFd;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;

use rpapi_os::signal::{Context, Registers, SIGURG, SignalSet};

use super::notifier::Notifier;
use super::signal::signal_number;
use crate::threads::Thread;

/// Delivers what is due of the set with this handle. It is given with the handler's installation.
pub(crate) type Deliver = fn(i32, &Thread, &Interruption);

pub(super) static DELIVER: OnceLock<Deliver> = OnceLock::new();

/// Whether the calling thread is delivering overflows, and so may have been interrupted anywhere.
pub fn in_handler() -> bool {
    let is_blocked = || SignalSet::blocked().contains(signal_number());
    // A handler that left by `siglongjmp` has not cleared the flag, but has unblocked the signal.
    Thread::with_current(|thread| thread.delivering.load(SeqCst)) == Some(true) && is_blocked()
}

/// Where a signal interrupted its thread.
pub(crate) struct Interruption {
    pub(super) context: *mut Context,
    /// That for which the kernel has sent the signal.
    pub(crate) descriptor: Option<RawFd>,
}

impl Interruption {
    fn context(&self) -> Option<&Context> {
        // SAFETY: the context lives on the stack of the handler that made this value.
        unsafe { self.context.as_ref() }
    }

    pub(crate) fn registers(&self) -> Option<&Registers> {
        self.context().map(Context::registers)
    }

    pub(crate) fn address(&self) -> usize {
        self.context().map_or(0, Context::address)
    }

    pub(super) fn raw_context(&self) -> *mut c_void {
        self.context.cast()
    }

    fn blocks(&self, signal: c_int) -> bool {
        self.context().is_some_and(|context| context.blocks(signal))
    }

    /// Serves the calling thread, whose context is `thread`. `is_needless` is asked last whether the
    /// signal was only a check that has found nothing amiss.
    pub(super) fn serve(&self, thread: &Thread, signal: c_int, is_needless: impl FnOnce() -> bool) {
        let notifier = Notifier::new(thread.kernel_id());
        if signal == signal_number() {
            notifier.note_arrival();
        }
        let mut sets = thread.running.sets().peekable();
        if sets.peek().is_none() {
            return;
        }
        if signal != signal_number() && self.blocks(signal_number()) {
            return notifier.notify();
        }
        if is_needless() && !self.blocks(SIGURG) {
            return;
        }
        thread.delivering.store(true, SeqCst);
        if let Some(deliver) = DELIVER.get() {
            sets.for_each(|set| deliver(set, thread, self));
        }
        thread.delivering.store(false, SeqCst);
    }
}
