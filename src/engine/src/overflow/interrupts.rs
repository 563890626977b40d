//! Keeps the kernel's interrupts coming to a thread, whatever the program does with `SIGURG`.

#![forbid(unsafe_code)]

use std::time::Duration;

use rpapi_os::clock::ClockId;
use rpapi_os::fork::Gate;
use rpapi_os::timer::Timer;

use super::action::Installed;
use super::signal::{Mark, kernel_signal, signal_number};
use crate::Result;

/// In the thread's CPU time, so that a thread that waits is not woken.
const CHECKING_PERIOD: Duration = Duration::from_millis(4);

/// What a set needs while some of its events interrupt.
pub(crate) struct InterruptGuard {
    /// Its signal has the handler take `SIGURG` back, or poll the events while that is blocked.
    timer: Option<Timer>,
    handler: Installed,
}

impl InterruptGuard {
    /// For the calling thread, whose id is `kernel_id`.
    pub(crate) fn new(gate: &Gate, kernel_id: i32) -> Result<Self> {
        let handler = Installed::of(gate, kernel_signal())?;
        // Where `ulimit -i` allows no timer, overflow still works for a program that leaves `SIGURG` alone.
        let clock = ClockId::CLOCK_THREAD_CPUTIME_ID;
        let timer = || Timer::new(clock, kernel_id, signal_number(), Mark::Check as usize).ok();
        let timer = (kernel_signal() != signal_number()).then(timer).flatten();
        Ok(Self { timer, handler })
    }

    pub(crate) fn start(&self) {
        self.handler.renew();
        (self.timer.iter()).for_each(|timer| timer.start(CHECKING_PERIOD));
    }

    pub(crate) fn stop(&self) {
        self.timer.iter().for_each(Timer::stop);
    }
}
