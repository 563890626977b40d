//! The signals that are meant for the command. They are blocked and waited for, so there is no handler.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{io, mem, ptr};

use libc::{c_int, pid_t, sigset_t};

/// What others send to a process. Job control is left to the kernel, which stops and continues
/// whole groups.
const FOR_THE_COMMAND: [c_int; 13] = [
    libc::SIGHUP,
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGABRT,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGALRM,
    libc::SIGTERM,
    libc::SIGURG,
    libc::SIGXCPU,
    libc::SIGVTALRM,
    libc::SIGPROF,
    libc::SIGWINCH,
];

/// Whether papi was started with `SIGPIPE` ignored, as a service is.
static PIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);

/// Rust's runtime ignores that signal before `main`, and so hides how it was.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn at_load() {
        PIPE_WAS_IGNORED.store(is_ignored(libc::SIGPIPE), Relaxed);
    }
    at_load
};

fn is_ignored(signal: c_int) -> bool {
    // SAFETY: an action is plain numbers, and without a new one the call only reads.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// Has the command ignore `SIGPIPE` if papi's parent meant it to.
pub(super) fn pass_on_ignored_pipe(command: &mut Command) {
    if PIPE_WAS_IGNORED.load(Relaxed) {
        // SAFETY: the closure makes one system call, whose action is no function.
        unsafe { command.pre_exec(|| Ok(_ = libc::signal(libc::SIGPIPE, libc::SIG_IGN))) };
    }
}

/// Proof that the signals are held back, and what the command is to inherit instead.
pub(in crate::command) struct Signals {
    held: sigset_t,
    earlier_mask: sigset_t,
    earlier_child_action: libc::sighandler_t,
}

/// A signal that has come.
pub(in crate::command) struct Arrival {
    pub(in crate::command) number: c_int,
    pub(super) sender: pid_t,
}

impl Signals {
    /// Holds the signals back for good. Call it before any thread is made, so that all do.
    pub(in crate::command) fn hold() -> Self {
        let real_time = libc::SIGRTMIN()..=libc::SIGRTMAX();
        let held = set_of(
            FOR_THE_COMMAND
                .into_iter()
                .chain(real_time)
                .chain([libc::SIGCHLD]),
        );
        let mut earlier_mask = set_of([]);
        // SAFETY: the sets are valid, and the action is no function.
        let earlier_child_action = unsafe {
            libc::pthread_sigmask(libc::SIG_BLOCK, &held, &mut earlier_mask);
            // While this signal is ignored, the kernel throws children's statuses away.
            libc::signal(libc::SIGCHLD, libc::SIG_DFL)
        };
        Self::outlast_file_size_limit();
        Self {
            held,
            earlier_mask,
            earlier_child_action,
        }
    }

    /// Makes a file of ours that passes `ulimit -f` an error, and not the end of papi.
    pub(in crate::command) fn outlast_file_size_limit() {
        // SAFETY: the set is valid, and the earlier one may be null.
        unsafe {
            libc::pthread_sigmask(libc::SIG_BLOCK, &set_of([libc::SIGXFSZ]), ptr::null_mut())
        };
    }

    /// Undoes `hold` in a forked child.
    pub(super) fn restore(&self) {
        // SAFETY: the set is valid, and the action is one that this process had.
        unsafe {
            libc::signal(libc::SIGCHLD, self.earlier_child_action);
            libc::pthread_sigmask(libc::SIG_SETMASK, &self.earlier_mask, ptr::null_mut());
        }
    }

    /// The next signal, unless the deadline comes first.
    pub(in crate::command) fn next(&self, deadline: Option<Instant>) -> Option<Arrival> {
        take(&self.held, deadline)
    }

    /// Whether a user or a batch system sends this signal to end a program.
    pub(in crate::command) fn asks_to_end(signal: c_int) -> bool {
        use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU};
        // A blocked signal comes even if `nohup` has had it ignored.
        matches!(signal, SIGINT | SIGQUIT | SIGTERM | SIGXCPU)
            || (signal == SIGHUP && !is_ignored(SIGHUP))
    }
}

pub(super) fn set_of(signals: impl IntoIterator<Item = c_int>) -> sigset_t {
    // SAFETY: a set is plain bits, and the pointers are valid.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigemptyset(&mut set);
        for signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}

/// Takes one of the blocked `signals`, waiting for it until the deadline.
pub(super) fn take(signals: &sigset_t, deadline: Option<Instant>) -> Option<Arrival> {
    loop {
        let left =
            deadline.map(|deadline| timespec(deadline.saturating_duration_since(Instant::now())));
        let left = left.as_ref().map_or(ptr::null(), ptr::from_ref);
        // SAFETY: the information is plain numbers, and the pointers are valid or may be null.
        let (number, sender) = unsafe {
            let mut information = mem::zeroed();
            let number = libc::sigtimedwait(signals, &mut information, left);
            (number, information.si_pid())
        };
        if number > 0 {
            return Some(Arrival { number, sender });
        }
        // A stop and a continuation interrupt the wait.
        if io::Error::last_os_error().kind() != io::ErrorKind::Interrupted {
            return None;
        }
    }
}

fn timespec(duration: Duration) -> libc::timespec {
    libc::timespec {
        tv_sec: duration.as_secs() as libc::time_t,
        tv_nsec: duration.subsec_nanos().into(),
    }
}

/// Sends this process a signal with its default effect.
pub(super) fn raise(signal: c_int) {
    // SAFETY: the set is valid, and the action is no function.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set_of([signal]), ptr::null_mut());
        libc::raise(signal);
    }
}
