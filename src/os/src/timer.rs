//! POSIX timers. They are made with bare system calls, which glibc 2.28 keeps in a library of their own.

use std::ffi::c_int;
use std::io;
use std::time::Duration;

use nix::libc;
pub use nix::libc::ITIMER_PROF;
use nix::sys::time::TimeSpec;

use crate::clock::ClockId;
use crate::{Errno, fork};

/// Whether a timer on a thread's CPU time sends its signal only as the thread returns to user mode. In older kernels
/// it can cut short a sleep that is just beginning.
pub fn waits_for_user_mode() -> bool {
    let since = if cfg!(target_arch = "x86_64") {
        [5, 9]
    } else {
        [5, 16]
    };
    nix::sys::utsname::uname().is_ok_and(|system| {
        let release = system.release().to_string_lossy();
        let numbers = release
            .split(['.', '-'])
            .map_while(|it| it.parse::<u32>().ok());
        numbers.ge(since)
    })
}

/// A timer that signals one thread.
#[derive(Debug)]
pub struct Timer {
    id: c_int,
    /// A child does not inherit timers, and may give the same id to one of its own.
    generation: u64,
}

impl Timer {
    /// A stopped timer that sends `signal` with `value` to the thread with this kernel id.
    pub fn new(clock: ClockId, thread: i32, signal: c_int, value: usize) -> io::Result<Self> {
        let mut id: c_int = 0;
        // SAFETY: all zeroes is a valid `sigevent`, and both pointers are valid for the call.
        Errno::result(unsafe {
            let mut event: libc::sigevent = std::mem::zeroed();
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_notify_thread_id = thread;
            event.sigev_signo = signal;
            event.sigev_value.sival_ptr = std::ptr::without_provenance_mut(value);
            libc::syscall(libc::SYS_timer_create, clock.as_raw(), &event, &mut id)
        })?;
        Ok(Self {
            id,
            generation: fork::generation(),
        })
    }

    /// Makes it expire after each `period` from now on. Safe in a signal handler.
    pub fn start(&self, period: Duration) {
        self.set(period, period);
    }

    /// Makes it expire once, after a `delay` that is not zero. Safe in a signal handler.
    pub fn start_once(&self, delay: Duration) {
        self.set(delay, Duration::ZERO);
    }

    fn set(&self, delay: Duration, period: Duration) {
        let setting = libc::itimerspec {
            it_value: *TimeSpec::from(delay).as_ref(),
            it_interval: *TimeSpec::from(period).as_ref(),
        };
        // SAFETY: `setting` outlives the call, which cannot fail for a timer of this process.
        unsafe { libc::syscall(libc::SYS_timer_settime, self.id, 0, &setting, 0_usize) };
    }

    /// Safe in a signal handler.
    pub fn stop(&self) {
        self.start(Duration::ZERO);
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        if self.generation == fork::generation() {
            // SAFETY: the timer is this process's, and nothing else uses it.
            unsafe { libc::syscall(libc::SYS_timer_delete, self.id) };
        }
    }
}
