//! Runs the user's command as if `papi` were not there: the command gets the signals, once each, and
//! `papi` ends as the command did.

#![allow(unsafe_code)]

mod orphans;
mod probe;
mod provisional;
mod signals;

use std::ffi::{OsStr, OsString, c_int};
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use rpapi_os::signal::{self, SIGCHLD};
use rpapi_os::{Errno, child, process};
use rpapi_report::Exit;

use orphans::Orphans;
use probe::Probe;
pub(super) use provisional::Provisional;
pub(super) use signals::{Arrival, Signals};

use crate::tools::Status;

/// The status when `papi` itself fails. Like the next two, it is that of `env` and `timeout`.
pub(super) const OWN_FAILURE: Status = 125;
const NOT_EXECUTABLE: Status = 126;
const NOT_FOUND: Status = 127;

/// A command that ends sooner is spared the cost of a probe.
const PROBE_DELAY: Duration = Duration::from_millis(5);

/// The process of a command.
pub(super) struct Child<'a> {
    pid: i32,
    signals: &'a Signals,
    /// The process waits for a byte on this before its `exec`, and answers if that fails.
    line: UnixStream,
    /// When to make the probe, until that is done.
    probe_due: Option<Instant>,
    probe: Option<Probe>,
    orphans: Orphans,
}

/// How a command has ended.
pub(super) struct End {
    pub(super) status: ExitStatus,
    /// What it has used together with the children that it waited for.
    pub(super) usage: child::rusage,
    /// Tells of children that still run.
    pub(super) note: Option<String>,
}

/// Why a wait is over.
pub(super) enum Wakeup {
    /// The command has ended. Its files in `/proc` last until it is reaped.
    Ended,
    /// This signal came, and the command has it too.
    Signal(Arrival),
    Deadline,
}

impl<'a> Child<'a> {
    /// Makes the process for a program and its arguments, with further `variables`. It runs nothing
    /// before it is released, so counters can be attached to it first.
    pub(super) fn hold(
        words: &[OsString],
        variables: &[(OsString, OsString)],
        signals: &'a Signals,
    ) -> io::Result<Self> {
        let (program, arguments) = words.split_first().ok_or(io::ErrorKind::NotFound)?;
        let mut command = Command::new(program);
        command.args(arguments).envs(variables.iter().cloned());
        signals::pass_on_ignored_pipe(&mut command);
        let orphans = Orphans::adopt();
        let (line, mut parent) = UnixStream::pair()?;
        let mut line = Some(line);
        let run = || {
            line = None;
            // SIGKILL is the one signal that cannot be passed on.
            child::die_with_parent();
            if parent.read_exact(&mut [0]).is_ok() {
                signals.restore();
                let errno = command.exec().raw_os_error();
                let _ = parent.write_all(&errno.unwrap_or(Errno::EINVAL as i32).to_ne_bytes());
            }
            OWN_FAILURE
        };
        // SAFETY: the child takes no lock but the allocator's, which `fork` resets, and that of the
        // environment, which no thread changes.
        let pid = unsafe { child::fork(run) }?;
        Ok(Self {
            pid,
            signals,
            line: line.expect("only the child has closed it"),
            probe_due: None,
            probe: None,
            orphans,
        })
    }

    pub(super) fn pid(&self) -> i32 {
        self.pid
    }

    /// Lets the process run its program. An error says why it cannot.
    pub(super) fn release(&mut self) -> io::Result<()> {
        let mut errno = [0; size_of::<c_int>()];
        let answer = self
            .line
            .write_all(&[0])
            .and_then(|()| self.line.read_exact(&mut errno));
        self.probe_due = Some(Instant::now() + PROBE_DELAY);
        // Without an answer the `exec` has closed the line, or a signal has, which the wait will tell.
        answer.map_or(Ok(()), |()| {
            Err(io::Error::from_raw_os_error(c_int::from_ne_bytes(errno)))
        })
    }

    /// Waits for the command's end, a signal or the deadline.
    pub(super) fn wait(&mut self, deadline: Option<Instant>) -> io::Result<Wakeup> {
        loop {
            let until = deadline.into_iter().chain(self.probe_due).min();
            match self.signals.next(until) {
                Some(signal) if signal.number == SIGCHLD => {
                    if child::has_ended(self.pid)? {
                        return Ok(Wakeup::Ended);
                    }
                    Orphans::reap(&[Some(self.pid), self.probe.as_ref().map(Probe::pid)]);
                }
                // The command has told its parent something, and an echo could kill it.
                Some(signal)
                    if signal.sender == self.pid && !Signals::asks_to_end(signal.number) =>
                {
                    _ = self.has_too(signal.number)
                }
                Some(signal) => {
                    if !self.has_too(signal.number) {
                        self.send(signal.number);
                    }
                    return Ok(Wakeup::Signal(signal));
                }
                None if until == deadline => return Ok(Wakeup::Deadline),
                // Without a probe, every signal is passed on.
                None => (self.probe_due, self.probe) = (None, Probe::spawn().ok()),
            }
        }
    }

    fn send(&self, signal: c_int) {
        // The child is not reaped, so the id is still its own.
        let _ = signal::send(self.pid, signal);
    }

    /// Whether a signal that has come was sent to the command as well.
    fn has_too(&mut self, signal: c_int) -> bool {
        let widespread = self
            .probe
            .as_mut()
            .is_some_and(|probe| probe.has_seen(signal));
        widespread && child::is_in_our_group(self.pid)
    }

    pub(super) fn reap(mut self) -> io::Result<End> {
        let (status, usage) = child::reap(self.pid)?;
        self.probe = None;
        let note = self.orphans.note();
        Ok(End {
            status,
            usage,
            note,
        })
    }
}

/// The status that a shell gives when it cannot run a command for this reason.
pub(super) fn status_for(cause: &io::Error) -> Status {
    match cause.kind() {
        io::ErrorKind::NotFound => NOT_FOUND,
        _ => NOT_EXECUTABLE,
    }
}

/// Says why a program cannot be run, and returns the status for that.
pub(super) fn complain(program: &OsStr, cause: &io::Error) -> Status {
    let program = Path::new(program);
    let hint = match cause.kind() {
        io::ErrorKind::NotFound if !program.exists() => String::new(),
        io::ErrorKind::NotFound if program.components().count() == 1 => {
            format!(
                "; for the file in this folder, write ./{}",
                program.display()
            )
        }
        io::ErrorKind::NotFound => {
            "; the file is there, but its interpreter or loader is not".into()
        }
        _ => String::new(),
    };
    crate::remark(format_args!(
        "papi: cannot run {}: {cause}{hint}",
        program.display()
    ));
    status_for(cause)
}

/// How a report gives a status.
pub(super) fn exit_of(status: ExitStatus) -> Option<Exit> {
    status
        .code()
        .map(Exit::Code)
        .or(status.signal().map(Exit::Signal))
}

/// Dies of the signal that ended a command, or else returns the command's status. A shell leaves a
/// loop, and a launcher names the cause, only if the signal is real.
pub(super) fn end_as(status: ExitStatus) -> Status {
    let Some(signal) = status.signal() else {
        return status.code().map_or(OWN_FAILURE, |code| code as Status);
    };
    // A core file of ours would replace the command's.
    let _ = process::set_dumpable(false);
    signal::raise_by_default(signal);
    // The first process of a container cannot signal itself.
    128 + signal as Status
}
