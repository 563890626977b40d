//! The signals that are meant for the command. They are blocked and waited for, so there is no handler.

use std::ffi::c_int;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use rpapi_os::Errno;
use rpapi_os::signal::*;

/// What others send to a process. Job control is left to the kernel, which stops and continues
/// whole groups.
const FOR_THE_COMMAND: [c_int; 13] = [
    SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGUSR1, SIGUSR2, SIGALRM, SIGTERM, SIGURG, SIGXCPU,
    SIGVTALRM, SIGPROF, SIGWINCH,
];

/// Whether papi was started with `SIGPIPE` ignored, as a service is.
static PIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);

/// Rust's runtime ignores that signal before `main`, and so hides how it was.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn at_load() {
        PIPE_WAS_IGNORED.store(is_ignored(SIGPIPE), Relaxed);
    }
    at_load
};

/// Has the command ignore `SIGPIPE` if papi's parent meant it to.
pub(super) fn pass_on_ignored_pipe(command: &mut Command) {
    if PIPE_WAS_IGNORED.load(Relaxed) {
        // SAFETY: the closure makes one system call.
        unsafe {
            command.pre_exec(|| {
                set_ignored(SIGPIPE, true);
                Ok(())
            })
        };
    }
}

/// Proof that the signals are held back, and what the command is to inherit instead.
pub(in crate::command) struct Signals {
    held: SignalSet,
    earlier_mask: SignalSet,
    children_were_ignored: bool,
}

/// A signal that has come.
pub(in crate::command) struct Arrival {
    pub(in crate::command) number: c_int,
    pub(super) sender: i32,
}

impl Arrival {
    /// Whether `SIGKILL` may follow. A batch system warns with any signal that its user chooses; a key at a
    /// terminal has no sender.
    pub(in crate::command) fn may_warn(&self) -> bool {
        match self.number {
            SIGWINCH => false,
            SIGHUP | SIGXCPU => Signals::asks_to_end(self.number),
            SIGINT | SIGQUIT => self.sender != 0,
            _ => true,
        }
    }
}

impl Signals {
    /// Holds the signals back for good. Call it before any thread is made, so that all do.
    pub(in crate::command) fn hold() -> Self {
        let mut held = SignalSet::of(&FOR_THE_COMMAND);
        (SIGRTMIN()..=SIGRTMAX())
            .chain([SIGCHLD])
            .for_each(|signal| held.add(signal));
        let (earlier_mask, children_were_ignored) = (held.block(), is_ignored(SIGCHLD));
        // While this signal is ignored, the kernel throws children's statuses away.
        set_ignored(SIGCHLD, false);
        Self::outlast_file_size_limit();
        Self {
            held,
            earlier_mask,
            children_were_ignored,
        }
    }

    /// Makes a file of ours that passes `ulimit -f` an error, and not the end of papi.
    pub(in crate::command) fn outlast_file_size_limit() {
        SignalSet::of(&[SIGXFSZ]).block();
    }

    /// Undoes `hold` in a forked child.
    pub(super) fn restore(&self) {
        set_ignored(SIGCHLD, self.children_were_ignored);
        self.earlier_mask.block_only();
    }

    /// The next signal, unless the deadline comes first.
    pub(in crate::command) fn next(&self, deadline: Option<Instant>) -> Option<Arrival> {
        take(&self.held, deadline)
    }

    /// Whether a user or a batch system sends this signal to end a program.
    pub(in crate::command) fn asks_to_end(signal: c_int) -> bool {
        // A blocked signal comes even if `nohup` has had it ignored.
        matches!(signal, SIGINT | SIGQUIT | SIGTERM | SIGXCPU)
            || (signal == SIGHUP && !is_ignored(SIGHUP))
    }
}

/// Takes one of the blocked `signals`, waiting for it until the deadline.
pub(super) fn take(signals: &SignalSet, deadline: Option<Instant>) -> Option<Arrival> {
    loop {
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        match signals.take_with_sender(left) {
            // A stop and a continuation interrupt the wait.
            Err(Errno::EINTR) => {}
            taken => {
                return taken
                    .ok()
                    .map(|(number, sender)| Arrival { number, sender });
            }
        }
    }
}
