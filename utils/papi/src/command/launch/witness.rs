//! Tells a signal that was sent to `papi` alone from one that was sent to all of a job.
//!
//! A terminal, `mpirun` and Slurm signal the command themselves. Passing such a signal on would make
//! it two, and many programs take a second one to mean "stop without saving". A signal does not say
//! whom it was sent to, so an idle process stands beside the command: what it gets, the command gets.

use std::ffi::c_char;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};
use std::{env, ptr};

use libc::{c_int, pid_t};

use super::signals;

/// How long a sender that goes through a job's processes one by one may take to reach the witness.
const PATIENCE: Duration = Duration::from_millis(20);
/// How long a witness may take to answer, on a busy machine, before it is given up.
const SILENCE: Duration = Duration::from_secs(1);

unsafe extern "C" {
    /// The C library's pointer to the first argument. The others follow it in memory.
    static program_invocation_name: *mut c_char;
}

pub(super) struct Witness {
    pid: pid_t,
    /// `None` once a question has gone unanswered.
    line: Option<UnixStream>,
}

impl Witness {
    /// The caller must have blocked the signals that it will ask about.
    pub(super) fn spawn() -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(SILENCE))?;
        let arguments = env::args_os().map(|word| word.len() + 1).sum();
        // SAFETY: the child only makes system calls, and never returns.
        match unsafe { libc::fork() } {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                drop(ours);
                // SAFETY: the arguments take up that many writable bytes, and are not used again.
                unsafe {
                    // Whoever picks processes by the name of `papi` is not signalling the command.
                    libc::prctl(libc::PR_SET_NAME, c"signal-witness".as_ptr());
                    ptr::write_bytes(program_invocation_name, 0, arguments);
                }
                testify(theirs);
                // SAFETY: the call takes no pointer.
                unsafe { libc::_exit(0) }
            }
            pid => Ok(Self {
                pid,
                line: Some(ours),
            }),
        }
    }

    /// Whether the witness has got this signal since it was last asked.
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
fn testify(mut line: UnixStream) {
    let mut signal = [0];
    while line.read_exact(&mut signal).is_ok() {
        let wanted = signals::set_of([signal[0].into()]);
        let seen = signals::take(&wanted, Some(Instant::now() + PATIENCE)).is_some();
        // If this fails, so does the next read.
        let _ = line.write_all(&[seen.into()]);
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        // SAFETY: the status may be null. The witness is not reaped yet, so the id is its own.
        unsafe {
            libc::kill(self.pid, libc::SIGKILL);
            libc::waitpid(self.pid, ptr::null_mut(), 0);
        }
    }
}
