//! Tells a signal that was sent to `papi` alone from one that was sent to all of a job.
//!
//! A terminal, `mpirun` and Slurm signal the command themselves. Passing such a signal on would make
//! it two, and many programs take a second one to mean "stop without saving". A signal does not say
//! whom it was sent to, so an idle process stands beside the command: what it gets, the command gets.

use std::ffi::c_int;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rpapi_os::child;
use rpapi_os::signal::{self, SIGKILL, SignalSet};

use super::signals;

/// How long a sender that goes through a job's processes one by one may take to reach the probe.
const PATIENCE: Duration = Duration::from_millis(20);
/// How long a probe may take to answer, on a busy machine, before it is given up.
const SILENCE: Duration = Duration::from_secs(1);

pub(super) struct Probe {
    pid: i32,
    /// `None` once a question has gone unanswered.
    line: Option<UnixStream>,
}

impl Probe {
    /// The caller must have blocked the signals that it will ask about.
    pub(super) fn spawn() -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(SILENCE))?;
        let mut line = Some(ours);
        let run = || {
            line = None;
            // Whoever picks processes by the name of `papi` is not signalling the command.
            // SAFETY: nothing that follows uses the arguments.
            unsafe { child::rename(c"signal-probe") };
            answer(theirs);
            0
        };
        // SAFETY: the child takes no lock but the allocator's, which `fork` resets.
        let pid = unsafe { child::fork(run) }?;
        Ok(Self { pid, line })
    }

    pub(super) fn pid(&self) -> i32 {
        self.pid
    }

    /// Whether the probe has got this signal since it was last asked.
    pub(super) fn has_seen(&mut self, signal: c_int) -> bool {
        let mut message = [signal as u8];
        self.line.take_if(|line| {
            let answered = line
                .write_all(&message)
                .and_then(|()| line.read_exact(&mut message));
            answered.is_err()
        });
        self.line.is_some() && message == [1]
    }
}

/// Answers questions until `papi` has gone.
fn answer(mut line: UnixStream) {
    let mut signal = [0];
    while line.read_exact(&mut signal).is_ok() {
        let wanted = SignalSet::of(&[signal[0].into()]);
        let seen = signals::take(&wanted, Some(Instant::now() + PATIENCE)).is_some();
        // If this fails, so does the next read.
        let _ = line.write_all(&[seen.into()]);
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        // It is not reaped yet, so the id is still its own.
        let _ = signal::send(self.pid, SIGKILL).and_then(|()| child::reap(self.pid));
    }
}
