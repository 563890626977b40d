//! The timer that polls events which cannot interrupt.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::signal::{self, Mark};
use crate::{Error, Result, fork};

const SHORTEST_PERIOD: Duration = Duration::from_micros(100);
const LONGEST_PERIOD: Duration = Duration::from_secs(1);

static PERIOD_NS: AtomicU64 = AtomicU64::new(10_000_000);

/// How often events that cannot interrupt are polled for overflow; at first every 10 ms.
pub fn polling_period() -> Duration {
    Duration::from_nanos(PERIOD_NS.load(Ordering::Relaxed))
}

/// Changes the polling period of the sets that start from now on. It is kept between 100 µs and 1 s.
pub fn set_polling_period(period: Duration) {
    let period = period.clamp(SHORTEST_PERIOD, LONGEST_PERIOD);
    PERIOD_NS.store(period.as_nanos() as u64, Ordering::Relaxed);
}

/// A POSIX timer that signals one thread. It is made with bare system calls, which older C
/// libraries keep in a library of their own.
pub(crate) struct Timer {
    id: c_int,
    /// A child does not inherit timers, and may give the same id to one of its own.
    generation: u64,
}

impl Timer {
    /// A stopped timer for the calling thread, whose id is `kernel_id`.
    pub(crate) fn new(kernel_id: i32, clock: libc::clockid_t) -> Result<Self> {
        Self::marked(kernel_id, clock, Mark::Look)
    }

    pub(super) fn marked(kernel_id: i32, clock: libc::clockid_t, mark: Mark) -> Result<Self> {
        // SAFETY: all zeroes is a valid `sigevent`.
        let mut event: libc::sigevent = unsafe { std::mem::zeroed() };
        event.sigev_notify = libc::SIGEV_THREAD_ID;
        event.sigev_notify_thread_id = kernel_id;
        event.sigev_signo = signal::signal_number();
        event.sigev_value.sival_ptr = std::ptr::without_provenance_mut(mark as usize);
        let mut id: c_int = 0;
        // SAFETY: both pointers are valid for the call.
        if unsafe { libc::syscall(libc::SYS_timer_create, clock, &raw mut event, &raw mut id) } != 0
        {
            let message = "cannot make a timer to poll for overflow; raise ulimit -i";
            return Err(Error::system(message, &std::io::Error::last_os_error()));
        }
        Ok(Self {
            id,
            generation: fork::generation(),
        })
    }

    pub(crate) fn start(&self) {
        self.set(polling_period());
    }

    pub(crate) fn stop(&self) {
        self.set(Duration::ZERO);
    }

    pub(super) fn set(&self, period: Duration) {
        let time = libc::timespec {
            tv_sec: period.as_secs() as _,
            tv_nsec: period.subsec_nanos().into(),
        };
        let setting = libc::itimerspec {
            it_interval: time,
            it_value: time,
        };
        // SAFETY: `setting` outlives the call, which cannot fail for a timer of this process.
        unsafe {
            libc::syscall(
                libc::SYS_timer_settime,
                self.id,
                0,
                &raw const setting,
                0_usize,
            )
        };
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
