//! Notices when a hardware event overflows so often that the kernel throttles it.
//!
//! The kernel then stops the event until its next tick, and lets both of its clocks run on. So the
//! lost counts can be inferred only from the rate of interrupts.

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

pub(super) struct Gauge {
    slot: usize,
    /// The events per second at which throttling is likely.
    limit: f64,
    /// The time and the count at which the present window began.
    window: Option<(Instant, i64)>,
}

impl Gauge {
    /// For the event at `slot`, whose value is the sum over `targets` threads or CPUs.
    pub(super) fn new(slot: usize, threshold: i64, targets: usize) -> Option<Self> {
        let rate = crate::kernel::setting("perf_event_max_sample_rate")?;
        let limit = NEAR * rate as f64 * threshold as f64 * targets as f64;
        Some(Self {
            slot,
            limit,
            window: None,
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
        let (mut gauge, start) = (
            Gauge {
                slot: 0,
                limit: 1000.0,
                window: None,
            },
            Instant::now(),
        );
        let mut at = |ms, count| gauge.is_throttled(start + Duration::from_millis(ms), count);
        assert_eq!(
            [at(0, 0), at(1, 50), at(1000, 100), at(1030, 140)],
            [false, false, false, true]
        );
    }
}
