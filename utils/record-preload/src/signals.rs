//! Samples come by `SIGURG`, and the program must not notice. Our handler stays installed and the signal open, on a
//! stack of our own. What the program asks for is kept aside, shown back to it, and done for the signals that are its own.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, AtomicU64, AtomicUsize};
use std::{mem, ptr};

use rpapi_engine::overflow;
use rpapi_os::own_stack::{OwnStack, SS_DISABLE, SignalStack};
use rpapi_os::signal::{
    Action, Context, Handler, RawAction, SIG_BLOCK, SIG_DFL, SIG_ERR, SIG_IGN, SIG_SETMASK,
    SIG_UNBLOCK, SIGURG, SaFlags, SignalInfo, SignalSet,
};

use crate::original::Original;
use crate::thread::Thread;
use crate::{contained, ticks};

type SetAction = unsafe extern "C" fn(c_int, *const RawAction, *mut RawAction) -> c_int;
type SetHandler = unsafe extern "C" fn(c_int, usize) -> usize;
type SetMask = unsafe extern "C" fn(c_int, *const SignalSet, *mut SignalSet) -> c_int;
type SetStack = unsafe extern "C" fn(*const SignalStack, *mut SignalStack) -> c_int;

static SIGACTION: Original = Original::new(c"sigaction");
static SIGALTSTACK: Original = Original::new(c"sigaltstack");
static SIGNAL: Original = Original::new(c"signal");
static SYSV_SIGNAL: Original = Original::new(c"__sysv_signal");
static PTHREAD_SIGMASK: Original = Original::new(c"pthread_sigmask");
static SIGPROCMASK: Original = Original::new(c"sigprocmask");

/// The process whose handler is ours, or 0. A child of `vfork` shares our memory, but has actions of its own.
static OWNER: AtomicU32 = AtomicU32::new(0);
/// Whether some of our samples come from the engine.
static HAS_EVENTS: AtomicBool = AtomicBool::new(false);
static PROGRAMS_ACTION: Kept = Kept::new();
/// A bit for each other signal from whose handler's mask ours has been taken.
static UNMASKED: AtomicU64 = AtomicU64::new(0);

/// An action that handlers may read and replace. Each change has a slot of its own, so a reader finds a whole one.
struct Kept {
    slots: [(AtomicUsize, AtomicI32, AtomicU64); 8],
    changes: AtomicUsize,
    current: AtomicUsize,
}

impl Kept {
    const fn new() -> Self {
        Self {
            slots: [const {
                (
                    AtomicUsize::new(SIG_DFL),
                    AtomicI32::new(0),
                    AtomicU64::new(0),
                )
            }; _],
            changes: AtomicUsize::new(0),
            current: AtomicUsize::new(0),
        }
    }

    fn get(&self) -> Action {
        let (handler, flags, mask) = &self.slots[self.current.load(SeqCst) % self.slots.len()];
        Action {
            handler: handler.load(Relaxed),
            flags: SaFlags::from_bits_retain(flags.load(Relaxed)),
            mask: SignalSet::from_bits(mask.load(Relaxed)),
        }
    }

    fn set(&self, action: &Action) {
        let change = self.changes.fetch_add(1, SeqCst).wrapping_add(1);
        let (handler, flags, mask) = &self.slots[change % self.slots.len()];
        handler.store(action.handler, Relaxed);
        flags.store(action.flags.bits(), Relaxed);
        mask.store(action.mask.to_bits(), Relaxed);
        self.current.store(change, SeqCst);
    }
}

pub(crate) fn find_originals() {
    for original in [
        &SIGACTION,
        &SIGALTSTACK,
        &SIGNAL,
        &SYSV_SIGNAL,
        &PTHREAD_SIGMASK,
        &SIGPROCMASK,
    ] {
        original.address();
    }
}

fn is_function(action: &Action) -> bool {
    ![SIG_DFL, SIG_IGN].contains(&action.handler)
}

/// Installs our handler, and gives the action that there was.
fn install() -> Action {
    let programs = PROGRAMS_ACTION.get();
    let mut flags = SaFlags::SA_SIGINFO | SaFlags::SA_ONSTACK;
    // A program may count on its signal to end a wait.
    flags.set(
        SaFlags::SA_RESTART,
        !is_function(&programs) || programs.flags.contains(SaFlags::SA_RESTART),
    );
    // A handler that left by `longjmp`, or a cancellation, would abandon a sample halfway.
    let (handler, mask) = (on_signal as *const () as usize, SignalSet::asynchronous());
    let (ours, mut earlier) = (
        RawAction::from(Action {
            handler,
            flags,
            mask,
        }),
        programs.into(),
    );
    // SAFETY: the original has this signature. Our handler suits its flags, and the library stays loaded.
    unsafe {
        mem::transmute::<*mut c_void, SetAction>(SIGACTION.address())(SIGURG, &ours, &mut earlier)
    };
    earlier.into()
}

fn is_ours(action: &Action) -> bool {
    action.handler == on_signal as *const () as usize
}

/// Makes the signal ours.
pub(crate) fn take() {
    OWNER.store(std::process::id(), SeqCst);
    let earlier = install();
    if !is_ours(&earlier) {
        PROGRAMS_ACTION.set(&earlier);
    }
}

/// Whether the program has taken it with a bare system call.
pub(crate) fn is_taken() -> bool {
    let mut now = PROGRAMS_ACTION.get().into();
    // SAFETY: the original has this signature, and changes nothing.
    let status = unsafe {
        mem::transmute::<*mut c_void, SetAction>(SIGACTION.address())(SIGURG, ptr::null(), &mut now)
    };
    status == 0 && !is_ours(&now.into())
}

/// Has the engine's overflows served too.
pub(crate) fn host_engine() {
    overflow::leave_signal_to_host();
    HAS_EVENTS.store(true, SeqCst);
}

/// Opens the signal for the calling thread, and returns whether it was blocked.
pub(crate) fn unblock() -> bool {
    let (ours, mut earlier) = (SignalSet::of(&[SIGURG]), SignalSet::of(&[]));
    // SAFETY: the original has this signature, and both sets outlive the call.
    unsafe {
        mem::transmute::<*mut c_void, SetMask>(PTHREAD_SIGMASK.address())(
            SIG_UNBLOCK,
            &ours,
            &mut earlier,
        )
    };
    earlier.contains(SIGURG)
}

/// It lets the unwinding of a program's handler pass.
unsafe extern "C-unwind" fn on_signal(signal: c_int, info: *mut SignalInfo, context: *mut c_void) {
    type Plain = unsafe extern "C-unwind" fn(c_int);
    let mut action = None;
    // SAFETY: the kernel has given both, and the program has installed its function with these flags.
    unsafe {
        serve(&*info, &mut *context.cast(), &mut action);
        match action {
            Some((handler, true)) => {
                mem::transmute::<usize, Handler>(handler)(signal, info, context)
            }
            Some((handler, false)) => mem::transmute::<usize, Plain>(handler)(signal),
            None => {}
        }
    }
}

/// Takes what samples are due. If the signal is for the program, gives its handler and whether that takes the information.
#[inline(never)]
extern "C" fn serve(info: &SignalInfo, context: &mut Context, handler: &mut Option<(usize, bool)>) {
    let is_tick = ticks::has_sent(info);
    Thread::with(|thread| {
        thread.own_stack.run(|| {
            contained(|| {
                if is_tick {
                    thread.tick(context.registers());
                }
                // Signals of one number merge, so any may stand for an overflow.
                if HAS_EVENTS.load(Relaxed) && !crate::sandbox::forbids_events() {
                    // SAFETY: they are the kernel's.
                    unsafe { overflow::serve(info, ptr::from_mut(context).cast()) };
                }
            });
        })
    });
    if !is_tick {
        *handler = contained(|| prepare_for_program(info, context)).flatten();
    }
}

/// Does what the kernel would have done with the program's action and mask.
#[inline(never)]
fn prepare_for_program(info: &SignalInfo, context: &mut Context) -> Option<(usize, bool)> {
    let mut action = PROGRAMS_ACTION.get();
    // The program's libpapi tells its own overflows from ours.
    if !overflow::is_engine(&action) {
        (!(HAS_EVENTS.load(Relaxed) && overflow::is_ours(info))).then_some(())?;
        if Thread::with(|thread| thread.blocks_signal.get()) == Some(true) {
            // The thread gives no samples until it next changes its mask.
            context.keep_blocked(SIGURG);
            info.send_again();
            return None;
        }
    }
    let handler = is_function(&action)
        .then_some((action.handler, action.flags.contains(SaFlags::SA_SIGINFO)))?;
    let mut mask = SignalSet::from_bits(context.mask().to_bits() | action.mask.to_bits());
    mask.add(SIGURG);
    // SAFETY: the original has this signature, and the set outlives the call.
    unsafe {
        mem::transmute::<*mut c_void, SetMask>(PTHREAD_SIGMASK.address())(
            SIG_SETMASK,
            &mask,
            ptr::null_mut(),
        )
    };
    if action.flags.contains(SaFlags::SA_RESETHAND) {
        action.handler = SIG_DFL;
        PROGRAMS_ACTION.set(&action);
    }
    Some(handler)
}

/// Keeps an action for our signal aside, and gives the last. `None` if the kernel must be asked.
fn keep_aside(signal: c_int, new: Option<Action>) -> Option<Action> {
    (signal == SIGURG && OWNER.load(SeqCst) == std::process::id()).then_some(())?;
    let earlier = PROGRAMS_ACTION.get();
    if let Some(new) = new {
        PROGRAMS_ACTION.set(&new);
        install();
    }
    Some(earlier)
}

#[unsafe(no_mangle)]
#[unsafe(link_section = "papi_wrappers")]
unsafe extern "C" fn sigaction(
    signal: c_int,
    new: Option<&RawAction>,
    old: *mut RawAction,
) -> c_int {
    let mut new = new.map(|&raw| Action::from(raw));
    // SAFETY: the original has this signature, and `old` is null or the caller's place for an action.
    unsafe {
        if let Some(earlier) = keep_aside(signal, new) {
            (!old.is_null()).then(|| old.write(earlier.into()));
            return 0;
        }
        // A handler that blocks all signals is sampled too, unless its own stack may have no room for ours.
        let is_unmasked = new.as_mut().is_some_and(|action| {
            let is_wanted = OWNER.load(SeqCst) != 0
                && is_function(action)
                && !action.flags.contains(SaFlags::SA_ONSTACK);
            let had_it = is_wanted && action.mask.contains(SIGURG);
            had_it.then(|| action.mask.remove(SIGURG)).is_some()
        });
        let raw = new.map(RawAction::from);
        let raw = raw.as_ref().map_or(ptr::null(), ptr::from_ref);
        let status =
            mem::transmute::<*mut c_void, SetAction>(SIGACTION.address())(signal, raw, old);
        if status == 0 {
            let bit = 1 << ((signal - 1) & 63);
            let earlier = match (new, is_unmasked) {
                (None, _) => UNMASKED.load(SeqCst),
                (_, true) => UNMASKED.fetch_or(bit, SeqCst),
                (_, false) => UNMASKED.fetch_and(!bit, SeqCst),
            };
            if let Some(old) = old.as_mut().filter(|_| earlier & bit != 0) {
                let mut action = Action::from(*old);
                action.mask.add(SIGURG);
                old.sa_mask = RawAction::from(action).sa_mask;
            }
        }
        status
    }
}

/// # Safety
/// As for `signal`.
#[inline(always)]
unsafe fn set_handler(original: &Original, signal: c_int, handler: usize, flags: SaFlags) -> usize {
    let action = Action {
        handler,
        flags,
        mask: SignalSet::of(&[]),
    };
    let kept = (handler != SIG_ERR)
        .then(|| keep_aside(signal, Some(action)))
        .flatten();
    // SAFETY: the original has this signature, and these are the caller's arguments.
    let pass_on = || unsafe {
        mem::transmute::<*mut c_void, SetHandler>(original.address())(signal, handler)
    };
    kept.map_or_else(pass_on, |earlier| earlier.handler)
}

#[unsafe(no_mangle)]
#[unsafe(link_section = "papi_wrappers")]
unsafe extern "C" fn signal(signal: c_int, handler: usize) -> usize {
    // SAFETY: these are the caller's arguments.
    unsafe { set_handler(&SIGNAL, signal, handler, SaFlags::SA_RESTART) }
}

/// What `signal` means in strict ISO C.
#[unsafe(no_mangle)]
#[unsafe(link_section = "papi_wrappers")]
unsafe extern "C" fn __sysv_signal(signal: c_int, handler: usize) -> usize {
    // SAFETY: these are the caller's arguments.
    unsafe {
        set_handler(
            &SYSV_SIGNAL,
            signal,
            handler,
            SaFlags::SA_RESETHAND | SaFlags::SA_NODEFER,
        )
    }
}

#[unsafe(no_mangle)]
#[unsafe(link_section = "papi_wrappers")]
unsafe extern "C" fn sigaltstack(new: *const SignalStack, old: *mut SignalStack) -> c_int {
    // SAFETY: the original has this signature, and each pointer is null or the caller's.
    unsafe {
        let disables = new
            .as_ref()
            .is_some_and(|new| new.ss_flags & SS_DISABLE != 0);
        let status = mem::transmute::<*mut c_void, SetStack>(SIGALTSTACK.address())(new, old);
        Thread::with(|thread| {
            if let Some(old) = old
                .as_mut()
                .filter(|old| status == 0 && thread.own_stack.is(old))
            {
                *old = OwnStack::NONE;
            }
            (status == 0 && disables).then(|| thread.own_stack.offer());
        });
        status
    }
}

#[unsafe(no_mangle)]
#[unsafe(link_section = "papi_wrappers")]
unsafe extern "C" fn pthread_sigmask(
    how: c_int,
    new: *const SignalSet,
    old: *mut SignalSet,
) -> c_int {
    // SAFETY: these are the caller's arguments.
    unsafe { change_mask(&PTHREAD_SIGMASK, how, new, old) }
}

#[unsafe(no_mangle)]
#[unsafe(link_section = "papi_wrappers")]
unsafe extern "C" fn sigprocmask(how: c_int, new: *const SignalSet, old: *mut SignalSet) -> c_int {
    // SAFETY: these are the caller's arguments.
    unsafe { change_mask(&SIGPROCMASK, how, new, old) }
}

/// Thread pools block every signal. Their threads would give no samples, and one in `sigwait` would be handed ours.
///
/// # Safety
/// As for `sigprocmask`.
#[inline(always)]
unsafe fn change_mask(
    original: &Original,
    how: c_int,
    new: *const SignalSet,
    old: *mut SignalSet,
) -> c_int {
    // SAFETY: the original has this signature, and each pointer is null or a set.
    unsafe {
        let (change, mut wanted) = (
            mem::transmute::<*mut c_void, SetMask>(original.address()),
            new.as_ref().copied(),
        );
        let names_ours = wanted.is_some_and(|set| set.contains(SIGURG));
        let was_blocked = Thread::with(|thread| {
            let blocks = &thread.blocks_signal;
            blocks.replace(match (how, wanted) {
                (SIG_BLOCK, Some(_)) => blocks.get() || names_ours,
                (SIG_UNBLOCK, Some(_)) => blocks.get() && !names_ours,
                (SIG_SETMASK, Some(_)) => names_ours,
                _ => blocks.get(),
            })
        });
        if let Some(set) = wanted
            .as_mut()
            .filter(|_| was_blocked.is_some() && how != SIG_UNBLOCK)
        {
            set.remove(SIGURG);
        }
        let status = change(how, wanted.as_ref().map_or(ptr::null(), ptr::from_ref), old);
        if let Some(old) = old
            .as_mut()
            .filter(|_| status == 0 && was_blocked == Some(true))
        {
            old.add(SIGURG);
        }
        status
    }
}
