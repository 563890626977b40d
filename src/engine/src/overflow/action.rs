//! Puts our handler in front of the program's for a signal, and passes on what is not ours.

use std::ffi::{c_int, c_void};
use std::io;
use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicUsize};

use rpapi_os::fork::Gate;
use rpapi_os::lock;
use rpapi_os::signal::{Action, Handler, SIG_DFL, SIG_IGN, SIGURG, SaFlags, SignalInfo};

use super::interruption::{DELIVER, Deliver, Interruption};
use super::signal::{Mark, is_ours, signal_number, use_only_sigurg};
use crate::threads::Thread;
use crate::{Error, Result};
use rpapi_os::thread::keeping_errno;

/// A process may hold several copies of the engine, as under a profiler. They know each other's
/// handlers by these flags, which mean nothing for our signals, and pass every signal on to them.
const ENGINE_FLAGS: SaFlags = SaFlags::SA_NOCLDSTOP.union(SaFlags::SA_NOCLDWAIT);

const TAKES_INFO: usize = 1 << 63;
const IS_ENGINE: usize = 1 << 62;

/// Held while a number of users changes.
static CHANGING: Mutex<()> = Mutex::new(());
static IS_HOSTED: AtomicBool = AtomicBool::new(false);
static OF_REAL_TIME: Takeover = Takeover::new();
static OF_SIGURG: Takeover = Takeover::new();

/// Our hold on one signal. A signal handler may change it.
struct Takeover {
    users: AtomicUsize,
    /// What each of our two entries has replaced. The second takes the signal back from a program that
    /// has taken it from the first. If that program later restores the action that it found, the first
    /// entry runs again, and the program's handler is forgotten as it should be.
    replaced: [Replaced; 2],
}

struct Replaced {
    /// The handler's kind is in bits that no address has, so that a signal during a change finds
    /// both of one handler.
    handler: AtomicUsize,
    flags: AtomicI32,
    /// Whether the mask had our other signal already. The rest of the mask is kept in our action.
    masks_other: AtomicBool,
    /// The address of the `siginfo_t` that is being passed on, and of the frame that does so. The
    /// handler may pass it back, in a deeper frame. It may also leave by a jump, and then the next
    /// signal can have the same two addresses.
    passing_on: (AtomicUsize, AtomicUsize),
}

impl Replaced {
    fn flags(&self) -> SaFlags {
        SaFlags::from_bits_retain(self.flags.load(SeqCst))
    }
}

impl Takeover {
    const fn new() -> Self {
        Self {
            users: AtomicUsize::new(0),
            replaced: [const {
                Replaced {
                    handler: AtomicUsize::new(SIG_DFL),
                    flags: AtomicI32::new(0),
                    masks_other: AtomicBool::new(false),
                    passing_on: (AtomicUsize::new(0), AtomicUsize::new(0)),
                }
            }; 2],
        }
    }

    fn of(signal: c_int) -> &'static Self {
        match signal {
            SIGURG => &OF_SIGURG,
            _ => &OF_REAL_TIME,
        }
    }
}

/// The signal that must wait while the handler serves `signal`.
fn other(signal: c_int) -> c_int {
    match signal {
        SIGURG => signal_number(),
        _ => SIGURG,
    }
}

/// Installs our handler, and returns true, unless the signal reaches it already.
fn install(signal: c_int) -> io::Result<bool> {
    if IS_HOSTED.load(SeqCst) {
        return Ok(false);
    }
    let (takeover, mut action) = (Takeover::of(signal), Action::of(signal)?);
    let (own, has_users) = (own_entry(&action), takeover.users.load(SeqCst) > 0);
    if is_engine(&action) && (own.is_some() || has_users) {
        return Ok(false);
    }
    let entry = own.unwrap_or(has_users.into());
    let replaced = &takeover.replaced[entry];
    // A program that put ours back with `signal` has only dropped its flags and its mask.
    if own.is_none() {
        let bit = |applies, bit| if applies { bit } else { 0 };
        let kind = bit(action.flags.contains(SaFlags::SA_SIGINFO), TAKES_INFO)
            | bit(is_engine(&action), IS_ENGINE);
        replaced.handler.store(action.handler | kind, SeqCst);
        replaced.flags.store(action.flags.bits(), SeqCst);
        let masks_other = action.mask.contains(other(signal));
        replaced.masks_other.store(masks_other, SeqCst);
    }
    // A program may count on its signal to end a wait.
    let restart = match is_function(replaced.handler.load(SeqCst)) {
        true => replaced.flags() & SaFlags::SA_RESTART,
        false => SaFlags::SA_RESTART,
    };
    // Go's threads need every handler on the signal stack, but as a library it takes only `SIGURG`.
    let stack = (action.flags | Action::of(other(signal))?.flags) & SaFlags::SA_ONSTACK;
    action.handler = entries()[entry];
    action.flags = SaFlags::SA_SIGINFO | restart | ENGINE_FLAGS | stack;
    action.mask.add(other(signal));
    // SAFETY: our entries take the information, and the library stays loaded.
    unsafe { action.install(signal) }.map(|()| true)
}

/// Puts the earlier action back, unless the program has installed another since.
fn uninstall(signal: c_int) -> io::Result<()> {
    let mut action = Action::of(signal)?;
    let Some(replaced) = own_entry(&action).map(|entry| &Takeover::of(signal).replaced[entry])
    else {
        return Ok(());
    };
    let earlier = replaced.handler.load(SeqCst) & !(TAKES_INFO | IS_ENGINE);
    // By default a real-time signal ends the process, and one may still be pending.
    if signal != SIGURG && earlier == SIG_DFL {
        return Ok(());
    }
    (action.handler, action.flags) = (earlier, replaced.flags());
    if !replaced.masks_other.load(SeqCst) {
        action.mask.remove(other(signal));
    }
    // SAFETY: this is the action that the program had installed.
    unsafe { action.install(signal) }
}

/// Installs our handler again, and returns true, if it is needed and the program has replaced it.
/// The program's handler then gets the signals that are not ours. Safe in a signal handler.
fn take_back(signal: c_int) -> bool {
    Takeover::of(signal).users.load(SeqCst) > 0 && install(signal).unwrap_or(false)
}

/// Keeps the handler installed for a signal.
pub(crate) struct Installed(c_int);

impl Installed {
    /// For the signal that programs know.
    pub(crate) fn new(gate: &Gate, deliver: Deliver) -> Result<Self> {
        DELIVER.get_or_init(|| deliver);
        Self::of(gate, signal_number())
    }

    pub(super) fn of(_gate: &Gate, signal: c_int) -> Result<Self> {
        let _changing = lock(&CHANGING);
        let message = "cannot install the overflow signal's handler";
        install(signal).map_err(|cause| Error::system(message, &cause))?;
        Takeover::of(signal).users.fetch_add(1, SeqCst);
        Ok(Self(signal))
    }

    /// See [`take_back`].
    pub(crate) fn renew(&self) {
        take_back(self.0);
    }
}

impl Drop for Installed {
    fn drop(&mut self) {
        let _changing = lock(&CHANGING);
        if Takeover::of(self.0).users.fetch_sub(1, SeqCst) == 1 {
            // Ours does no harm if it has to stay.
            let _ = uninstall(self.0);
        }
    }
}

/// Has a profiler with its own copy of the engine take the signal, which is then only `SIGURG`. Its handler must
/// call [`serve`]. Call this before any event is watched.
pub fn leave_signal_to_host() {
    use_only_sigurg();
    IS_HOSTED.store(true, SeqCst);
}

/// Delivers the calling thread's overflows.
///
/// # Safety
/// The arguments must be those that the kernel gave a handler of `SIGURG`.
pub unsafe fn serve(info: &SignalInfo, context: *mut c_void) {
    let interruption = Interruption {
        context: context.cast(),
        descriptor: info.descriptor(),
    };
    Thread::with_current(|thread| interruption.serve(thread, SIGURG, || false));
}

fn is_function(handler: usize) -> bool {
    ![SIG_DFL, SIG_IGN].contains(&handler)
}

/// Whether the action is that of some copy of the engine.
pub fn is_engine(action: &Action) -> bool {
    is_function(action.handler) && action.flags.contains(ENGINE_FLAGS)
}

fn entries() -> [usize; 2] {
    [on_signal::<0> as *const (), on_signal::<1> as *const ()].map(|it| it as usize)
}

/// Which of our entries an action has.
fn own_entry(action: &Action) -> Option<usize> {
    entries().iter().position(|&it| it == action.handler)
}

/// The handler of both signals. It lets the unwinding of a program's handler pass.
unsafe extern "C-unwind" fn on_signal<const ENTRY: usize>(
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
    let is_needless = || is_check && !take_back(SIGURG);
    // Signals of one number merge, so even another's may stand for one of ours.
    keeping_errno(|| {
        Thread::with_current(|thread| interruption.serve(thread, signal, is_needless))
    });
    let is_ours = details.is_some_and(is_ours);
    // SAFETY: these are the arguments that the kernel gave.
    unsafe { pass_on(ENTRY, is_ours, signal, info, context) };
}

/// Calls the handler that our `entry` replaced, if the signal may be for it.
///
/// # Safety
/// The last three arguments must be those of a signal handler.
unsafe fn pass_on(
    entry: usize,
    is_ours: bool,
    signal: c_int,
    info: *mut SignalInfo,
    context: *mut c_void,
) {
    type Plain = unsafe extern "C-unwind" fn(c_int);
    let replaced = &Takeover::of(signal).replaced[entry];
    let earlier = replaced.handler.load(SeqCst);
    let handler = earlier & !(TAKES_INFO | IS_ENGINE);
    if !is_function(handler) || (is_ours && earlier & IS_ENGINE == 0) {
        return;
    }
    let (identity, frame) = (info as usize | 1, (&raw const handler).addr());
    let is_again = replaced.passing_on.0.swap(identity, SeqCst) == identity;
    let is_deeper = replaced.passing_on.1.swap(frame, SeqCst) > frame;
    if !(is_again && is_deeper) {
        // SAFETY: the program installed this function for this signal, with these flags.
        unsafe {
            if earlier & TAKES_INFO != 0 {
                std::mem::transmute::<usize, Handler>(handler)(signal, info, context);
            } else {
                std::mem::transmute::<usize, Plain>(handler)(signal);
            }
        }
    }
    replaced.passing_on.0.store(0, SeqCst);
}
