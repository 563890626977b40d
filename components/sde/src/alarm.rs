//! Deadlines: when a counter's growth passes the next multiple of its threshold, the thread that
//! owns the set is notified. The engine then works out how many calls are due.
//!
//! Any thread and any signal handler may report growth, so all of this is atomics. Alarms are
//! reused and never freed; a report that races with reuse costs at most a needless signal.

#![forbid(unsafe_code)]

use std::ffi::c_longlong;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use rpapi_engine::overflow::Notifier;
use rpapi_os::sync::{AtomicBool, AtomicI32, AtomicI64, AtomicU32};

const SILENT: u32 = u32::MAX;
/// As `zero`: the next total that is reported is the one to count from.
const UNCALIBRATED: i64 = i64::MIN;

static ALARMS: boxcar::Vec<Alarm> = boxcar::Vec::new();

#[derive(Default)]
pub(crate) struct Alarm {
    taken: AtomicBool,
    /// The event's code while its set runs, and otherwise `SILENT`.
    code: AtomicU32,
    notifier: AtomicI32,
    threshold: AtomicI64,
    /// A created counter's total at the start.
    zero: AtomicI64,
    deadline: AtomicI64,
    latest: AtomicI64,
}

/// The first multiple of the threshold above `growth`, so that lateness does not add up.
fn deadline_after(growth: i64, threshold: i64) -> i64 {
    (growth / threshold)
        .saturating_add(1)
        .saturating_mul(threshold)
}

fn running_alarms(code: u32) -> impl Iterator<Item = &'static Alarm> {
    let alarms = ALARMS.iter().map(|(_, alarm)| alarm);
    alarms.filter(move |alarm| code != SILENT && alarm.code.load(Acquire) == code)
}

/// `papi_sde_check_overflow_status`: libsde reports the new total of a created counter.
pub extern "C" fn check_overflow_status(code: u32, total: c_longlong) {
    for alarm in running_alarms(code) {
        match alarm.zero.load(Relaxed) {
            UNCALIBRATED => drop(alarm.calibrate(total)),
            zero => alarm.report(total.wrapping_sub(zero)),
        }
    }
}

impl Alarm {
    /// A silent alarm, until [`release`](Self::release).
    pub(crate) fn take(threshold: i64, notifier: Notifier) -> &'static Self {
        let free = ALARMS
            .iter()
            .map(|(_, alarm)| alarm)
            .find(|alarm| !alarm.taken.swap(true, Acquire));
        let alarm = free.unwrap_or_else(|| {
            &ALARMS[ALARMS.push(Self {
                taken: true.into(),
                code: SILENT.into(),
                ..Self::default()
            })]
        });
        alarm.notifier.store(notifier.kernel_id(), Relaxed);
        alarm.threshold.store(threshold, Relaxed);
        alarm
    }

    pub(crate) fn release(&self) {
        self.silence();
        self.taken.store(false, Release);
    }

    /// Counts from the total `zero` or, if that is unknown, from the first that is reported.
    pub(crate) fn start(&self, code: u32, zero: Option<i64>) {
        self.zero.store(zero.unwrap_or(UNCALIBRATED), Relaxed);
        self.latest.store(0, Relaxed);
        self.deadline.store(self.threshold(), Relaxed);
        self.code.store(code, SeqCst);
    }

    /// Counts from `total`, and returns true, unless there is a total to count from already.
    pub(crate) fn calibrate(&self, total: i64) -> bool {
        self.zero
            .compare_exchange(UNCALIBRATED, total, Relaxed, Relaxed)
            .is_ok()
    }

    pub(crate) fn silence(&self) {
        self.code.store(SILENT, SeqCst);
    }

    pub(crate) fn is_silent(&self) -> bool {
        self.code.load(Acquire) == SILENT
    }

    pub(crate) fn threshold(&self) -> i64 {
        self.threshold.load(Relaxed)
    }

    /// The growth that was last reported.
    pub(crate) fn latest(&self) -> i64 {
        self.latest.load(SeqCst)
    }

    /// The last multiple of the threshold that was passed.
    pub(crate) fn passed(&self) -> i64 {
        self.deadline.load(SeqCst) - self.threshold()
    }

    /// On the owning thread, the program's handler runs inside this.
    pub(crate) fn report(&self, growth: i64) {
        self.latest.store(growth, Release);
        if self.passes_deadline(growth) {
            Notifier::new(self.notifier.load(Relaxed)).notify();
        }
    }

    /// Moves the deadline on if `growth` has reached it.
    fn passes_deadline(&self, growth: i64) -> bool {
        let next =
            |deadline| (growth >= deadline).then(|| deadline_after(growth, self.threshold()));
        self.deadline.fetch_update(SeqCst, Relaxed, next).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deadlines_are_multiples_of_the_threshold() {
        assert_eq!(deadline_after(100, 100), 200);
        assert_eq!(deadline_after(199, 100), 200);
        assert_eq!(deadline_after(1234, 100), 1300);
        assert_eq!(deadline_after(i64::MAX, 1), i64::MAX);
    }
}

#[cfg(all(test, rpapi_loom))]
mod models {
    use rpapi_os::sync::model::{Needs, check, race};

    use super::*;

    /// A silent alarm with a threshold of 100.
    fn alarm() -> &'static Alarm {
        Alarm::take(100, Notifier::new(0))
    }

    #[test]
    fn a_crossing_that_two_threads_see_is_told_once() {
        let alarm = alarm();
        check(Needs::Atomicity, move || {
            alarm.start(0, Some(0));
            let passes = |growth| alarm.passes_deadline(growth);
            let (first, [second, later]) = race(|| passes(100), || [101, 250].map(passes));
            assert_eq!((first != second, later, alarm.passed()), (true, true, 200));
        });
    }

    #[test]
    fn a_report_during_a_start_counts_from_that_start() {
        let alarm = alarm();
        check(Needs::Ordering, move || {
            race(
                || alarm.start(0, Some(1000)),
                || check_overflow_status(0, 1050),
            );
            assert_eq!(alarm.passed(), 0);
            assert!(matches!(alarm.latest(), 0 | 50));
        });
    }
}
