//! The overflow signals: which they are.
//!
//! Programs know one signal, PAPI's real-time one, and no overflow is delivered while they block it.
//! But the kernel's events send `SIGURG`. They would queue a real-time signal at every overflow of a
//! thread that blocks it, until the user's queue is full and `SIGIO` ends the process; and one that
//! is pending at an `exec` ends the new program. `SIGURG` does not queue, and is ignored by default.
//! The real-time signal comes only from timers and from a [`Notifier`](super::Notifier), which do neither harm.

#![forbid(unsafe_code)]

use std::ffi::c_int;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::SeqCst;

use rpapi_os::loader::global_symbol;
use rpapi_os::signal::{SIGRTMIN, SIGURG, SignalInfo};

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

/// Leaves PAPI's signal to the program.
pub(super) fn use_only_sigurg() {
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
    pub(super) fn is_on(self, info: &SignalInfo) -> bool {
        info.timer_value() == Some(self as usize)
    }
}

/// Whether a signal like this is one that engines cause.
pub fn is_ours(info: &SignalInfo) -> bool {
    info.descriptor().is_some() || Mark::Look.is_on(info) || Mark::Check.is_on(info)
}
