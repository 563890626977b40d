//! The timer that polls events which cannot interrupt.

#![forbid(unsafe_code)]

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use rpapi_os::clock::ClockId;
use rpapi_os::timer::Timer;

use super::signal::{Mark, signal_number};
use crate::{Error, Result};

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

/// A stopped timer that has the thread with `kernel_id` look for overflows.
pub(crate) fn polling_timer(kernel_id: i32, clock: ClockId) -> Result<Timer> {
    let message = "cannot make a timer to poll for overflow; raise ulimit -i";
    Timer::new(clock, kernel_id, signal_number(), Mark::Look as usize)
        .map_err(|cause| Error::system(message, &cause))
}
