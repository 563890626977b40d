//! Signals. They are plain numbers, because `nix` has no names for the real-time ones.
//! All of this is safe in a signal handler.

use std::ffi::{c_int, c_void};
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::time::Duration;
use std::{io, mem, ptr};

use nix::libc;
pub use nix::libc::{
    SIG_BLOCK, SIG_DFL, SIG_ERR, SIG_IGN, SIG_SETMASK, SIG_UNBLOCK, SIGABRT, SIGALRM, SIGCHLD,
    SIGHUP, SIGINT, SIGKILL, SIGPIPE, SIGPROF, SIGQUIT, SIGRTMAX, SIGRTMIN, SIGSEGV, SIGSTKFLT,
    SIGTERM, SIGURG, SIGUSR1, SIGUSR2, SIGVTALRM, SIGWINCH, SIGXCPU, SIGXFSZ,
    mcontext_t as Registers, sigaction as RawAction,
};
pub use nix::sys::signal::SaFlags;
use nix::sys::time::TimeSpec;

use crate::Errno;

/// A set of signals.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct SignalSet(libc::sigset_t);

// These only read and write the sets that they are given.
unsafe extern "C" {
    safe fn sigfillset(set: &mut SignalSet) -> c_int;
    safe fn sigaddset(set: &mut SignalSet, signal: c_int) -> c_int;
    safe fn sigdelset(set: &mut SignalSet, signal: c_int) -> c_int;
    safe fn sigismember(set: &SignalSet, signal: c_int) -> c_int;
    safe fn sigpending(set: &mut SignalSet) -> c_int;
    safe fn pthread_sigmask(how: c_int, set: &SignalSet, earlier: &mut SignalSet) -> c_int;
}

impl SignalSet {
    /// Just these.
    pub fn of(signals: &[c_int]) -> Self {
        let mut set = Self(*nix::sys::signal::SigSet::empty().as_ref());
        signals.iter().for_each(|&signal| set.add(signal));
        set
    }

    /// All that a program may block.
    pub fn all() -> Self {
        let mut set = Self::of(&[]);
        sigfillset(&mut set);
        set
    }

    /// All but those that an instruction raises. Unlike [`all`](Self::all), it has the signal by which the C
    /// library cancels a thread.
    pub fn asynchronous() -> Self {
        use libc::{SIGBUS, SIGFPE, SIGILL, SIGSYS, SIGTRAP};
        // SAFETY: a set is plain bits.
        let mut set: Self = unsafe { mem::transmute([u8::MAX; size_of::<Self>()]) };
        for fault in [SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP] {
            set.remove(fault);
        }
        set
    }

    /// Those that the calling thread blocks.
    pub fn blocked() -> Self {
        Self::of(&[]).block()
    }

    /// Those that wait to be delivered to the calling thread.
    pub fn pending() -> Self {
        let mut set = Self::of(&[]);
        sigpending(&mut set);
        set
    }

    /// The kernel's form, in which bit 0 is signal 1.
    pub fn to_bits(&self) -> u64 {
        // SAFETY: a set is plain bits, and begins with these.
        unsafe { mem::transmute_copy(self) }
    }

    /// See [`to_bits`](Self::to_bits).
    pub fn from_bits(bits: u64) -> Self {
        let mut words = [0; size_of::<Self>() / 8];
        words[0] = bits;
        // SAFETY: a set is plain bits.
        unsafe { mem::transmute(words) }
    }

    /// Adds one.
    pub fn add(&mut self, signal: c_int) {
        sigaddset(self, signal);
    }

    /// Removes one.
    pub fn remove(&mut self, signal: c_int) {
        sigdelset(self, signal);
    }

    /// Whether it has this one.
    pub fn contains(&self, signal: c_int) -> bool {
        sigismember(self, signal) == 1
    }

    /// Makes the calling thread block these too, and returns what it blocked before.
    pub fn block(&self) -> Self {
        self.change_mask(libc::SIG_BLOCK)
    }

    /// Makes the calling thread block these and no others, and returns what it blocked before.
    pub fn block_only(&self) -> Self {
        self.change_mask(libc::SIG_SETMASK)
    }

    fn change_mask(&self, how: c_int) -> Self {
        let mut earlier = Self::of(&[]);
        pthread_sigmask(how, self, &mut earlier);
        earlier
    }

    /// Takes one of these, which the thread blocks, without running its handler. It waits for one for
    /// as long as `limit`, or for ever. It is no cancellation point.
    pub fn take_pending(&self, limit: Option<Duration>) -> Option<c_int> {
        self.take_with_sender(limit).ok().map(|(signal, _)| signal)
    }

    /// Like [`take_pending`](Self::take_pending), and also gives the process that has sent it, if one has.
    pub fn take_with_sender(&self, limit: Option<Duration>) -> Result<(c_int, i32), Errno> {
        let limit = limit.map(TimeSpec::from);
        let limit = limit.as_ref().map_or(ptr::null(), |it| it.as_ref());
        let (call, bytes) = (libc::SYS_rt_sigtimedwait, size_of::<u64>());
        // SAFETY: the kernel's set is the first word of ours, the information is plain numbers, and the
        // limit is null or outlives the call.
        unsafe {
            let mut info: libc::siginfo_t = mem::zeroed();
            let signal = Errno::result(libc::syscall(call, &self.0, &mut info, limit, bytes))?;
            Ok((signal as c_int, info.si_pid()))
        }
    }
}

/// Whether the process ignores `signal`.
pub fn is_ignored(signal: c_int) -> bool {
    Action::of(signal).is_ok_and(|action| action.handler == SIG_IGN)
}

/// Has the process ignore `signal`, or else gives that its default effect.
pub fn set_ignored(signal: c_int, ignored: bool) {
    // SAFETY: the action is no function.
    unsafe { libc::signal(signal, if ignored { SIG_IGN } else { SIG_DFL }) };
}

/// Signals a process.
pub fn send(process: i32, signal: c_int) -> io::Result<()> {
    unsafe extern "C" {
        safe fn kill(process: i32, signal: c_int) -> c_int;
    }
    Ok(Errno::result(kill(process, signal)).map(drop)?)
}

/// Gives `signal` its default effect, and sends it to the calling thread.
pub fn raise_by_default(signal: c_int) {
    unsafe extern "C" {
        safe fn raise(signal: c_int) -> c_int;
    }
    set_ignored(signal, false);
    SignalSet::of(&[signal]).change_mask(SIG_UNBLOCK);
    raise(signal);
}

/// Runs `work` with every signal blocked. A thread that it starts inherits the mask, and so is at no
/// moment given a signal that is meant for the program.
pub fn with_signals_blocked<T>(work: impl FnOnce() -> T) -> T {
    let earlier = SignalSet::all().block_only();
    let result = work();
    earlier.block_only();
    result
}

/// What a signal does.
#[derive(Clone, Copy)]
pub struct Action {
    /// A function's address, [`SIG_DFL`] or [`SIG_IGN`].
    pub handler: usize,
    /// The flags, with any that `nix` does not know.
    pub flags: SaFlags,
    /// What else is blocked while the handler runs.
    pub mask: SignalSet,
}

impl Action {
    /// That of `signal`.
    pub fn of(signal: c_int) -> io::Result<Self> {
        // SAFETY: all zeroes is a valid `sigaction`, and nothing is changed.
        let action = unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            Errno::result(libc::sigaction(signal, ptr::null(), &mut action))?;
            action
        };
        Ok(action.into())
    }

    /// Makes it that of `signal`.
    ///
    /// # Safety
    /// The handler suits the flags, stays loaded, and is async-signal-safe.
    pub unsafe fn install(&self, signal: c_int) -> io::Result<()> {
        // SAFETY: the caller's promise.
        Errno::result(unsafe { libc::sigaction(signal, &(*self).into(), ptr::null_mut()) })?;
        Ok(())
    }
}

impl From<RawAction> for Action {
    fn from(action: RawAction) -> Self {
        Self {
            handler: action.sa_sigaction,
            flags: SaFlags::from_bits_retain(action.sa_flags),
            mask: SignalSet(action.sa_mask),
        }
    }
}

impl From<Action> for RawAction {
    fn from(action: Action) -> Self {
        Self {
            sa_sigaction: action.handler,
            sa_mask: action.mask.0,
            sa_flags: action.flags.bits(),
            sa_restorer: None,
        }
    }
}

/// A `siginfo_t`, as a timer or a descriptor fills it.
#[repr(C)]
pub struct SignalInfo {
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
    /// The descriptor that has news, if that is what the signal tells.
    pub fn descriptor(&self) -> Option<RawFd> {
        // From <signal.h>; the libc crate lacks them.
        const POLL_IN: c_int = 1;
        const POLL_HUP: c_int = 6;
        // `si_fd` is the first half of the value.
        ((POLL_IN..=POLL_HUP).contains(&self.code)).then_some(self.value as RawFd)
    }

    /// Sends the signal once more: to the calling thread if it was meant for that, and else to the process.
    pub fn send_again(&self) {
        let process = std::process::id() as i32;
        if self.code == libc::SI_TKILL {
            // SAFETY: the call takes no pointer.
            unsafe {
                libc::syscall(
                    libc::SYS_tgkill,
                    process,
                    crate::thread::kernel_id(),
                    self.signal,
                )
            };
        } else {
            let _ = send(process, self.signal);
        }
    }

    /// The value of the timer that has sent the signal, if one has.
    pub fn timer_value(&self) -> Option<usize> {
        (self.code == libc::SI_TIMER).then_some(self.value)
    }
}

/// Signals a thread of this process as a timer with this `value` would. Unlike other pending signals,
/// `exec` discards those.
pub fn send_like_timer(thread: i32, signal: c_int, value: usize) -> io::Result<()> {
    let info = SignalInfo {
        signal,
        errno: 0,
        code: libc::SI_TIMER,
        padding: 0,
        timer: [0; 2],
        value,
        rest: [0; 12],
    };
    let (call, process) = (libc::SYS_rt_tgsigqueueinfo, std::process::id());
    // SAFETY: `info` has the layout of `siginfo_t` and outlives the call.
    Errno::result(unsafe { libc::syscall(call, process, thread, signal, &info) })?;
    Ok(())
}

/// Has the kernel signal a thread whenever `descriptor` has news.
pub fn send_on_news(descriptor: BorrowedFd<'_>, thread: i32, signal: c_int) -> io::Result<()> {
    // From <fcntl.h>; the libc crate lacks them.
    const F_SETOWN_EX: c_int = 15;
    const F_OWNER_TID: c_int = 0;
    let (number, owner) = (descriptor.as_raw_fd(), [F_OWNER_TID, thread]);
    // SAFETY: the descriptor is open, and `owner` has the layout of `struct f_owner_ex`.
    unsafe {
        Errno::result(libc::fcntl(number, F_SETOWN_EX, &owner))?;
        Errno::result(libc::fcntl(number, crate::descriptors::F_SETSIG, signal))?;
        Errno::result(libc::fcntl(number, libc::F_SETFL, libc::O_ASYNC))?;
    }
    Ok(())
}

/// The state of a thread that a signal has interrupted: a handler's third argument.
#[repr(transparent)]
pub struct Context(libc::ucontext_t);

impl Context {
    /// The registers.
    pub fn registers(&self) -> &Registers {
        &self.0.uc_mcontext
    }

    /// The address of the next instruction.
    pub fn address(&self) -> usize {
        #[cfg(target_arch = "x86_64")]
        return self.registers().gregs[libc::REG_RIP as usize] as usize;
        #[cfg(target_arch = "aarch64")]
        return self.registers().pc as usize;
    }

    /// Whether the interrupted code has `signal` blocked.
    pub fn blocks(&self, signal: c_int) -> bool {
        self.mask().contains(signal)
    }

    /// What the interrupted code has blocked.
    pub fn mask(&self) -> SignalSet {
        SignalSet(self.0.uc_sigmask)
    }

    /// Has `signal` stay blocked when the handler returns.
    pub fn keep_blocked(&mut self, signal: c_int) {
        // SAFETY: this sets one bit in the first word of the set.
        unsafe { libc::sigaddset(&mut self.0.uc_sigmask, signal) };
    }
}

/// The sixteen general registers and then the instruction pointer, in the order of DWARF's numbers.
#[cfg(target_arch = "x86_64")]
#[inline]
pub fn in_dwarf_order(registers: &Registers) -> [u64; 17] {
    use libc::*;
    let places = [
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8, REG_R9,
        REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
    ];
    places.map(|place| registers.gregs[place as usize] as u64)
}

/// A handler that was installed with `SA_SIGINFO`. A program's may unwind.
pub type Handler = unsafe extern "C-unwind" fn(c_int, *mut SignalInfo, *mut c_void);
