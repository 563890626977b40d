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

use rpapi_system::thread::keeping_errno;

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
        0 => libc::SIGRTMIN() + 2,
        chosen => chosen,
    }
}

/// Leaves PAPI's signal to the program, for a profiler that has its own copy of the engine and keeps
/// `SIGURG` unblocked. Call this before any event is watched.
pub fn use_only_sigurg() {
    SIGNAL.store(libc::SIGURG, SeqCst);
    KERNEL_SIGNAL.store(libc::SIGURG, SeqCst);
}

/// The signal that the kernel's events send. The first call takes the loader's lock.
///
/// HPCToolkit keeps only PAPI's signal open when a program blocks all, and stops its events before an
/// `exec`. So there that signal is safe, and the only one that gives each sample its own address.
pub(super) fn kernel_signal() -> c_int {
    if KERNEL_SIGNAL.load(SeqCst) == 0 {
        // SAFETY: the name is a C string, and the symbol is not used.
        let address =
            |name: &std::ffi::CStr| unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
        let choice = match HPCTOOLKIT.iter().all(|name| address(name).is_null()) {
            true => libc::SIGURG,
            false => signal_number(),
        };
        KERNEL_SIGNAL.store(choice, SeqCst);
    }
    KERNEL_SIGNAL.load(SeqCst)
}

// From <signal.h>; the libc crate lacks them.
const POLL_IN: c_int = 1;
const POLL_HUP: c_int = 6;

/// The value by which the handler knows a timer's signal from any copy of the engine, and its purpose.
#[derive(Clone, Copy)]
#[repr(u32)]
pub(super) enum Mark {
    /// Look for overflows.
    Look = u32::from_ne_bytes(*b"rpOL"),
    /// Look only if the kernel's signal does not get through.
    Check = u32::from_ne_bytes(*b"rpOC"),
}

/// The start of a `siginfo_t` as a timer fills it, padded to its full size.
#[repr(C)]
pub(super) struct SignalInfo {
    signal: c_int,
    errno: c_int,
    code: c_int,
    padding: c_int,
    timer: [c_int; 2],
    value: usize,
    rest: [u64; 12],
}

const _: () = assert!(size_of::<SignalInfo>() == size_of::<libc::siginfo_t>());

impl SignalInfo {
    /// That of a signal which says to look. It has a timer's code, because `exec` discards the
    /// pending signals that have it.
    pub(super) fn look() -> Self {
        Self {
            signal: signal_number(),
            errno: 0,
            code: libc::SI_TIMER,
            padding: 0,
            timer: [0; 2],
            value: Mark::Look as usize,
            rest: [0; 12],
        }
    }

    /// The descriptor that has news, if that is what the signal tells.
    fn descriptor(&self) -> Option<RawFd> {
        // `si_fd` is the first half of the value.
        (POLL_IN..=POLL_HUP)
            .contains(&self.code)
            .then_some(self.value as RawFd)
    }

    fn has(&self, mark: Mark) -> bool {
        self.code == libc::SI_TIMER && self.value == mark as usize
    }

    fn is_ours(&self) -> bool {
        self.descriptor().is_some() || self.has(Mark::Look) || self.has(Mark::Check)
    }
}

/// Whether the calling thread is delivering overflows, and so may have been interrupted anywhere.
pub fn in_handler() -> bool {
    let is_blocked = || {
        // SAFETY: all zeroes is a valid set, which the first call fills and the second reads.
        unsafe {
            let mut blocked = std::mem::zeroed();
            libc::pthread_sigmask(libc::SIG_BLOCK, std::ptr::null(), &mut blocked);
            libc::sigismember(&blocked, signal_number()) == 1
        }
    };
    // A handler that left by `siglongjmp` has not cleared the flag, but has unblocked the signal.
    Thread::with_current(|thread| thread.delivering.load(SeqCst)) == Some(true) && is_blocked()
}

/// Where a signal interrupted its thread.
pub(crate) struct Interruption {
    context: *mut libc::ucontext_t,
    /// That for which the kernel has sent the signal.
    pub(crate) descriptor: Option<RawFd>,
}

impl Interruption {
    pub(crate) fn registers(&self) -> Option<&libc::mcontext_t> {
        // SAFETY: the context lives on the stack of the handler that made this value.
        (!self.context.is_null()).then(|| unsafe { &(*self.context).uc_mcontext })
    }

    pub(crate) fn address(&self) -> usize {
        let Some(registers) = self.registers() else {
            return 0;
        };
        #[cfg(target_arch = "x86_64")]
        return registers.gregs[libc::REG_RIP as usize] as usize;
        #[cfg(target_arch = "aarch64")]
        return registers.pc as usize;
    }

    pub(super) fn context(&self) -> *mut c_void {
        self.context.cast()
    }

    /// Whether the interrupted code has `signal` blocked.
    fn blocks(&self, signal: c_int) -> bool {
        // SAFETY: the context lives on the stack of the handler that made this value.
        !self.context.is_null()
            && unsafe { libc::sigismember(&raw const (*self.context).uc_sigmask, signal) } == 1
    }

    /// Serves the calling thread, whose record is `thread`.
    fn serve(&self, thread: &Thread, signal: c_int, is_check: bool) {
        let notifier = Notifier::new(thread.kernel_id());
        if signal == signal_number() {
            notifier.note_arrival();
        }
        let mut sets = thread.roster.sets().peekable();
        if sets.peek().is_none() {
            return;
        }
        if signal != signal_number() && self.blocks(signal_number()) {
            return notifier.notify();
        }
        if is_check && !action::take_back(libc::SIGURG) && !self.blocks(libc::SIGURG) {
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
    info: *mut libc::siginfo_t,
    context: *mut c_void,
) {
    // SAFETY: `SignalInfo` has the layout of `siginfo_t`.
    let details = unsafe { info.cast::<SignalInfo>().as_ref() };
    let interruption = Interruption {
        context: context.cast(),
        descriptor: details.and_then(SignalInfo::descriptor),
    };
    let is_check = details.is_some_and(|details| details.has(Mark::Check));
    // Signals of one number merge, so even another's may stand for one of ours.
    keeping_errno(|| Thread::with_current(|thread| interruption.serve(thread, signal, is_check)));
    let is_ours = details.is_some_and(SignalInfo::is_ours);
    // SAFETY: these are the arguments that the kernel gave.
    unsafe { action::pass_on(ENTRY, is_ours, signal, info, context) };
}
