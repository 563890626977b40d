//! The overflow signals: which they are, and their handler.
//!
//! Programs know one signal, PAPI's real-time one, and no overflow is delivered while they block it.
//! But the kernel's events send `SIGURG`. They would queue a real-time signal at every overflow of a
//! thread that blocks it, until the user's queue is full and `SIGIO` ends the process; and one that
//! is pending at an `exec` ends the new program. `SIGURG` does not queue, and is ignored by default.
//! The real-time signal comes only from timers and from a [`Notifier`], which do neither harm.

use std::ffi::{c_int, c_void};
use std::os::fd::RawFd;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::SeqCst;

use rpapi_os::loader::global_symbol;
use rpapi_os::signal::{Context, Registers, SIGRTMIN, SIGURG, SignalInfo, SignalSet};
use rpapi_os::thread::keeping_errno;

use super::{Notifier, action};
use crate::set;
use crate::threads::Thread;

/// 0 until it is chosen.
static SIGNAL: AtomicI32 = AtomicI32::new(0);
static KERNEL_SIGNAL: AtomicI32 = AtomicI32::new(0);

/// Symbols of HPCToolkit's preloaded libraries, before and since it hides libmonitor's.
const HPCTOOLKIT: [&std::ffi::CStr; 2] = [c"monitor_sigaction", c"hpctoolkit_sampling_is_active"];

/// The signal that a program blocks to hold overflows back: `SIGRTMIN + 2`, as in PAPI.
pub fn signal_number() -> c_int {
    match SIGNAL.load(SeqCst) {
        0 => SIGRTMIN() + 2,
        chosen => chosen,
    }
}

/// Leaves PAPI's signal to the program, for a profiler that has its own copy of the engine and keeps
/// `SIGURG` unblocked. Call this before any event is watched.
pub fn use_only_sigurg() {
    SIGNAL.store(SIGURG, SeqCst);
    KERNEL_SIGNAL.store(SIGURG, SeqCst);
}

/// The signal that the kernel's events send. The first call takes the loader's lock.
///
/// HPCToolkit keeps only PAPI's signal open when a program blocks all, and stops its events before an
/// `exec`. So there that signal is safe, and the only one that gives each sample its own address.
pub(super) fn kernel_signal() -> c_int {
    if KERNEL_SIGNAL.load(SeqCst) == 0 {
        let choice = match HPCTOOLKIT.iter().all(|name| global_symbol(name).is_none()) {
            true => SIGURG,
            false => signal_number(),
        };
        KERNEL_SIGNAL.store(choice, SeqCst);
    }
    KERNEL_SIGNAL.load(SeqCst)
}

/// The value by which the handler knows a timer's signal from any copy of the engine, and its purpose.
#[derive(Clone, Copy)]
#[repr(u32)]
pub(super) enum Mark {
    /// Look for overflows.
    Look = u32::from_ne_bytes(*b"rpOL"),
    /// Look only if the kernel's signal does not get through.
    Check = u32::from_ne_bytes(*b"rpOC"),
}

impl Mark {
    fn is_on(self, info: &SignalInfo) -> bool {
        info.timer_value() == Some(self as usize)
    }
}

fn is_ours(info: &SignalInfo) -> bool {
    info.descriptor().is_some() || Mark::Look.is_on(info) || Mark::Check.is_on(info)
}

/// Whether the calling thread is delivering overflows, and so may have been interrupted anywhere.
pub fn in_handler() -> bool {
    let is_blocked = || SignalSet::blocked().contains(signal_number());
    // A handler that left by `siglongjmp` has not cleared the flag, but has unblocked the signal.
    Thread::with_current(|thread| thread.delivering.load(SeqCst)) == Some(true) && is_blocked()
}

/// Where a signal interrupted its thread.
pub(crate) struct Interruption {
    context: *mut Context,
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

    /// Serves the calling thread, whose record is `thread`.
    fn serve(&self, thread: &Thread, signal: c_int, is_check: bool) {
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
        if is_check && !action::take_back(SIGURG) && !self.blocks(SIGURG) {
            return;
        }
        thread.delivering.store(true, SeqCst);
        sets.for_each(|set| set::deliver(set, thread, self));
        thread.delivering.store(false, SeqCst);
    }
}

/// The handler of both signals. It lets the unwinding of a program's handler pass.
pub(super) unsafe extern "C-unwind" fn on_signal<const ENTRY: usize>(
    signal: c_int,
    info: *mut SignalInfo,
    context: *mut c_void,
) {
    // SAFETY: the kernel gave this, or a handler that passes the signal on; that may give null.
    let details = unsafe { info.as_ref() };
    let interruption = Interruption {
        context: context.cast(),
        descriptor: details.and_then(SignalInfo::descriptor),
    };
    let is_check = details.is_some_and(|details| Mark::Check.is_on(details));
    // Signals of one number merge, so even another's may stand for one of ours.
    keeping_errno(|| Thread::with_current(|thread| interruption.serve(thread, signal, is_check)));
    let is_ours = details.is_some_and(is_ours);
    // SAFETY: these are the arguments that the kernel gave.
    unsafe { action::pass_on(ENTRY, is_ours, signal, info, context) };
}
