//! Waiting for another thread without a lock. Safe in a signal handler.

use nix::libc;

/// Lets the thread that is being waited for run.
pub fn pause() {
    sleep(20_000);
}

/// For a wait that all threads may be in at once: waking often, they would leave no time to the one
/// that they wait for.
pub fn pause_longer() {
    sleep(2_000_000);
}

fn sleep(nanoseconds: libc::c_long) {
    let time = libc::timespec {
        tv_sec: 0,
        tv_nsec: nanoseconds,
    };
    // SAFETY: `time` outlives the call. The bare system call is no cancellation point.
    unsafe { libc::syscall(libc::SYS_nanosleep, &raw const time, 0_usize) };
}

/// A wait that ends after about five seconds. It adds up its own pauses and reads no clock, so that
/// the time for which a debugger or a batch system has stopped the process does not count.
#[derive(Debug, Default)]
pub struct Patience {
    paused_ns: libc::c_long,
}

impl Patience {
    const LIMIT_NS: libc::c_long = 5_000_000_000;

    /// Pauses for a part of the wait so far, or returns false if that has been long enough.
    pub fn pause(&mut self) -> bool {
        let length = (self.paused_ns / 16).clamp(20_000, 2_000_000);
        self.paused_ns += length;
        (self.paused_ns < Self::LIMIT_NS)
            .then(|| sleep(length))
            .is_some()
    }
}

/// Repeats `attempt` for a moment, since most waits are short.
pub fn spin<T>(attempt: impl Fn() -> Option<T>) -> Option<T> {
    (0..200).find_map(|_| {
        attempt().or_else(|| {
            crate::sync::spin_loop();
            None
        })
    })
}

/// Repeats `attempt` until it succeeds.
pub fn wait_for<T>(attempt: impl Fn() -> Option<T>) -> T {
    loop {
        match spin(&attempt) {
            Some(value) => return value,
            None => pause(),
        }
    }
}
