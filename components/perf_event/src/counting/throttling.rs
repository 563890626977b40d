//! Keeps the kernel's throttling from losing counts.
//!
//! The kernel stops a hardware event that overflows too often until its next tick, and lets both of its
//! clocks run on. It also lowers its limit by itself, whenever interrupts take long.
//!
//! The overflow handler restarts a stopped event of its own thread before the program goes on. For any
//! other event the loss can only be inferred from the rate of interrupts, and gives a warning.

#![forbid(unsafe_code)]

use std::time::{Duration, Instant};

use rpapi_os::stderr::OnceWarning;

/// A few ticks.
const WINDOW: Duration = Duration::from_millis(20);
/// A throttled event stays somewhat below the limit, which is rounded to interrupts per tick.
const NEAR: f64 = 0.8;

static THROTTLED: OnceWarning = OnceWarning::new(
    "an event overflows as often as kernel.perf_event_max_sample_rate allows, and above that the \
     kernel loses counts; raise the threshold",
);

/// Watches one hardware event that interrupts.
pub(super) struct Throttling {
    pub(super) slot: usize,
    /// The count at the last check for a stop.
    checked: i64,
    /// The events per second at which throttling is likely.
    limit: f64,
    /// The time and the count at which the present window began.
    window: Option<(Instant, i64)>,
}

impl Throttling {
    /// For the event at `slot`, whose value is the sum over `targets` threads or CPUs.
    pub(super) fn new(slot: usize, threshold: i64, targets: usize) -> Self {
        let rate = crate::kernel::setting("perf_event_max_sample_rate").unwrap_or(i64::MAX);
        Self {
            slot,
            checked: 0,
            limit: NEAR * rate as f64 * threshold as f64 * targets as f64,
            window: None,
        }
    }

    /// The event's count, if it has grown since the last such call and so may have overflowed. The
    /// caller checks for a stop, so the time before needs no warning.
    pub(super) fn take_check(&mut self, values: &[i64]) -> Option<i64> {
        let count = values[self.slot];
        (count != self.checked).then(|| {
            (self.checked, self.window) = (count, Some((Instant::now(), count)));
            count
        })
    }

    /// Safe in a signal handler.
    pub(super) fn observe(&mut self, values: &[i64]) {
        if self.is_throttled(Instant::now(), values[self.slot]) {
            THROTTLED.give();
        }
    }

    fn is_throttled(&mut self, now: Instant, count: i64) -> bool {
        let (then, earlier) = *self.window.get_or_insert((now, count));
        let elapsed = now - then;
        if elapsed < WINDOW {
            return false;
        }
        self.window = Some((now, count));
        (count - earlier) as f64 >= self.limit * elapsed.as_secs_f64()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn judges_each_window_by_its_own_rate() {
        let (mut event, start) = (
            Throttling {
                limit: 1000.0,
                ..Throttling::new(0, 1, 1)
            },
            Instant::now(),
        );
        let mut at = |ms, count| event.is_throttled(start + Duration::from_millis(ms), count);
        assert_eq!(
            [at(0, 0), at(1, 50), at(1000, 100), at(1030, 140)],
            [false, false, false, true]
        );
    }
}
