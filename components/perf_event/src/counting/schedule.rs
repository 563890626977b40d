//! What to make of the time for which a group was enabled but had no counters.

#![forbid(unsafe_code)]

use rpapi_engine::{Coverage, Error, ErrorKind, Result};

/// The kernel keeps its two clocks apart, so a difference this small says nothing.
const TOLERANCE_NS: i64 = 100_000;
/// If no event of a multiplexed set has had a time slice for this long, something else holds the counters.
const STARVED_NS: i64 = 500_000_000;
/// The running time over which a multiplexed event's rate is taken, when reads come faster.
const WINDOW_NS: f64 = 1e6;

#[cold]
pub(super) fn not_scheduled() -> Error {
    Error::new(
        ErrorKind::Conflict,
        "the kernel could not keep the events on the counters, so their counts are incomplete; \
         use fewer events, stop other sets and tools, turn off the NMI watchdog, or multiplex",
    )
}

/// How long a group has been enabled, and for how much of that it has had counters.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Times {
    pub(super) enabled: i64,
    pub(super) running: i64,
}

impl Times {
    fn since(self, earlier: Self) -> Self {
        Self {
            enabled: self.enabled - earlier.enabled,
            running: self.running - earlier.running,
        }
    }

    fn missed(self) -> i64 {
        self.enabled - self.running
    }
}

/// An error if a group that is not multiplexed has missed some of its time.
pub(super) fn check_complete(since_start: Times) -> Result<()> {
    let never_ran = since_start.running == 0 && since_start.enabled > 0;
    match never_ran || since_start.missed() > TOLERANCE_NS {
        true => Err(not_scheduled()),
        false => Ok(()),
    }
}

/// What tells for how long a group should have been counting.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum TimeBase {
    /// The time for which it was enabled.
    #[default]
    Own,
    /// Nothing of its own: it is a clock, or is pinned to one type of core. The reads of such a group
    /// fail once it has lost its counters, and inherited ones are checked together.
    Unneeded,
    /// A clock of the threads' time. The group is inherited.
    Thread,
    /// A clock of the threads' time on the group's type of core.
    CoreType,
}

impl TimeBase {
    fn apply(self, own: Times, clock: Times) -> Times {
        let enabled = match self {
            Self::Own => own.enabled,
            Self::Unneeded => own.running,
            // Each can only fall short.
            Self::Thread => own.enabled.max(clock.enabled),
            Self::CoreType => clock.running,
        };
        Times { enabled, ..own }
    }
}

/// Times as the kernel gave them, at the last start and at the last read.
#[derive(Debug, Default)]
struct Span {
    at_start: Times,
    latest: Times,
}

impl Span {
    fn length(&self) -> Times {
        self.latest.since(self.at_start)
    }
}

#[derive(Debug, Default)]
pub(super) struct Schedule {
    time_base: TimeBase,
    own: Span,
    clock: Span,
    /// From the start to the last read, by the time base.
    measured: Times,
    /// Present if the group is multiplexed, and then has one event.
    estimate: Option<Estimate>,
}

/// A count that is filled in for the time without a counter, interval by interval. So it never
/// falls, and the difference of two readings rests on the rate between them alone.
#[derive(Debug, Default)]
struct Estimate {
    counted: i64,
    filled_in: f64,
    /// The time that waits for a first rate.
    unfilled_ns: f64,
    /// The enabled time since the last reading that showed a time slice.
    idle_ns: i64,
    /// The times since the start at the read that ended it.
    baseline: Times,
    /// The count and the running time from which the rate is taken.
    window: (f64, f64),
}

impl Schedule {
    pub(super) fn new(multiplexed: bool, time_base: TimeBase) -> Self {
        Self {
            time_base,
            estimate: multiplexed.then(Estimate::default),
            ..Self::default()
        }
    }

    #[inline]
    pub(super) fn restart(&mut self) {
        (self.own.at_start, self.clock.at_start) = (self.own.latest, self.clock.latest);
        self.measured = Times::default();
    }

    /// Follows the read that ends a start. As groups are enabled one by one, some get a counter for a
    /// moment and lose it to the next. That is no time slice: it says nothing of the program.
    pub(super) fn begin_estimate(&mut self) {
        self.reset();
        if let Some(estimate) = &mut self.estimate {
            (estimate.idle_ns, estimate.window) = (0, (0.0, 0.0));
            estimate.baseline = self.measured;
        }
    }

    /// Keeps the time before a reset out of the estimate that a later first time slice gives.
    pub(super) fn reset(&mut self) {
        if let Some(estimate) = &mut self.estimate {
            estimate.unfilled_ns = estimate.unfilled_ns.min(0.0);
        }
    }

    pub(super) fn set_clock(&mut self, times: Times) {
        self.clock.latest = times;
    }

    /// Whether a group that is on the counters now has been there since the start.
    pub(super) fn is_complete(&self, times: Times) -> bool {
        times.since(self.own.at_start).missed() <= TOLERANCE_NS
    }

    /// Takes a reading. It scales a multiplexed count, and refuses any other that is incomplete.
    pub(super) fn account(&mut self, times: Times, counts: &mut [i64]) -> Result<()> {
        self.own.latest = times;
        let measured = self.time_base.apply(self.own.length(), self.clock.length());
        let interval = measured.since(std::mem::replace(&mut self.measured, measured));
        let (Some(estimate), [count]) = (&mut self.estimate, counts) else {
            return check_complete(measured);
        };
        *count = estimate.advance(*count, interval);
        Ok(())
    }

    /// Fills in the time that waits for a first time slice at another group's rate, and returns by how much
    /// that raises the count.
    pub(super) fn borrow_rate(&mut self, rate: f64) -> i64 {
        let Some(estimate) = self.estimate.as_mut().filter(|it| it.unfilled_ns > 0.0) else {
            return 0;
        };
        let before = estimate.filled_in as i64;
        estimate.filled_in += std::mem::take(&mut estimate.unfilled_ns) * rate;
        estimate.filled_in as i64 - before
    }

    pub(super) fn own_times(&self) -> Times {
        self.own.latest
    }

    pub(super) fn own_since_start(&self) -> Times {
        self.own.length()
    }
}

impl Estimate {
    fn advance(&mut self, counted: i64, interval: Times) -> i64 {
        let growth = (counted - std::mem::replace(&mut self.counted, counted)) as f64;
        self.idle_ns = if interval.running > 0 {
            0
        } else {
            self.idle_ns + interval.enabled
        };
        let running = interval.running as f64;
        let (count, time) = self.window;
        let kept = if time > 0.0 {
            ((WINDOW_NS - running) / time).clamp(0.0, 1.0)
        } else {
            0.0
        };
        self.window = (count * kept + growth, time * kept + running);
        // A clock is read just before its group, so an interval may seem to have missed less than
        // nothing. The next one makes up for that.
        self.unfilled_ns += interval.missed() as f64;
        if self.unfilled_ns > 0.0 && self.window.1 > 0.0 {
            self.filled_in += std::mem::take(&mut self.unfilled_ns) * self.window.0 / self.window.1;
        }
        counted.saturating_add(self.filled_in as i64)
    }
}

/// After a read: an error if the multiplexed events have long been kept off the counters, so that
/// their estimates rest on nothing.
pub(super) fn check_not_starved<'a>(schedules: impl Iterator<Item = &'a Schedule>) -> Result<()> {
    let idle = schedules
        .filter_map(|schedule| schedule.estimate.as_ref())
        .map(|estimate| estimate.idle_ns);
    if idle.min().is_some_and(|shortest| shortest > STARVED_NS) {
        Err(not_scheduled())
    } else {
        Ok(())
    }
}

/// The coverage of an event, if it has multiplexed groups. A time of up to `negligible_ns` needs no time slice.
pub(super) fn coverage<'a>(
    schedules: impl Iterator<Item = &'a Schedule>,
    negligible_ns: i64,
) -> Option<Coverage> {
    let mut multiplexed = schedules
        .filter_map(|it| Some((it.measured, it.estimate.as_ref()?)))
        .peekable();
    multiplexed.peek()?;
    let (mut enabled, mut counted, mut since_baseline) = (0, 0, Times::default());
    for (measured, estimate) in multiplexed {
        enabled += measured.enabled;
        // A group runs for a moment longer than its clock.
        counted += measured.running.min(measured.enabled);
        let times = measured.since(estimate.baseline);
        since_baseline.enabled += times.enabled;
        since_baseline.running += times.running;
    }
    let has_no_rate = since_baseline.running == 0 && since_baseline.enabled > 0;
    let mut coverage = Coverage::new(enabled, if has_no_rate { 0 } else { counted });
    coverage.never_scheduled = has_no_rate && since_baseline.enabled > negligible_ns;
    Some(coverage)
}

/// The rate of an event over those of its groups that have had a time slice.
pub(super) fn common_rate<'a>(schedules: impl Iterator<Item = &'a Schedule>) -> Option<f64> {
    let windows = schedules.filter_map(|it| Some(it.estimate.as_ref()?.window));
    let (count, time) = windows.fold((0.0, 0.0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
    (time > 0.0).then(|| count / time)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: i64 = 1_000_000;

    fn read(schedule: &mut Schedule, count: i64, enabled: i64, running: i64) -> Result<i64> {
        let mut counts = [count];
        schedule
            .account(Times { enabled, running }, &mut counts)
            .map(|()| counts[0])
    }

    #[test]
    fn an_unscaled_count_must_be_complete() {
        assert_eq!(
            read(&mut Schedule::new(false, TimeBase::Own), 7, 9 * MS, 9 * MS).unwrap(),
            7
        );
        assert_eq!(
            read(&mut Schedule::new(false, TimeBase::Own), 0, 0, 0).unwrap(),
            0
        );
        assert!(read(&mut Schedule::new(false, TimeBase::Own), 7, 9 * MS, 8 * MS).is_err());
        assert!(read(&mut Schedule::new(false, TimeBase::Own), 0, 500, 0).is_err());
    }

    #[test]
    fn each_interval_is_scaled_by_its_own_rate() {
        let mut schedule = Schedule::new(true, TimeBase::Own);
        assert_eq!(read(&mut schedule, 1000, 40 * MS, 10 * MS).unwrap(), 4000);
        // Scaling the totals would give 2020 here, and so a negative interval.
        assert_eq!(read(&mut schedule, 1010, 60 * MS, 30 * MS).unwrap(), 4010);
        assert_eq!(read(&mut schedule, 1110, 80 * MS, 40 * MS).unwrap(), 4210);
    }

    #[test]
    fn an_interval_without_a_turn_takes_the_nearest_rate() {
        let mut schedule = Schedule::new(true, TimeBase::Own);
        assert_eq!(read(&mut schedule, 0, 4 * MS, 0).unwrap(), 0);
        assert_eq!(read(&mut schedule, 400, 8 * MS, 4 * MS).unwrap(), 800);
        assert_eq!(read(&mut schedule, 400, 10 * MS, 4 * MS).unwrap(), 1000);
    }

    #[test]
    fn a_clock_that_is_read_a_moment_earlier_adds_nothing_to_a_whole_count() {
        let mut schedule = Schedule::new(true, TimeBase::CoreType);
        for (step, lag) in (1..).zip([900, 10, 700, 0, 500]) {
            schedule.clock.latest.running = step * 1000 - lag;
            assert_eq!(
                read(&mut schedule, step * MS, 50 * MS, step * 1000).unwrap(),
                step * MS
            );
        }
    }

    #[test]
    fn an_old_rate_is_not_used_for_ever() {
        let mut schedules = [Schedule::new(true, TimeBase::Own)];
        read(&mut schedules[0], 100, 4 * MS, 4 * MS).unwrap();
        read(&mut schedules[0], 100, 400 * MS, 4 * MS).unwrap();
        assert!(check_not_starved(schedules.iter()).is_ok());
        read(&mut schedules[0], 100, 800 * MS, 4 * MS).unwrap();
        assert!(check_not_starved(schedules.iter()).is_err());
    }

    #[test]
    fn an_event_lacks_a_turn_until_one_of_its_groups_has_had_one() {
        let never_scheduled = |times: &[(i64, i64)]| {
            let schedule = |&(enabled, running)| {
                let mut schedule = Schedule::new(true, TimeBase::Own);
                read(&mut schedule, 0, enabled, running).unwrap();
                schedule
            };
            let schedules: Vec<_> = times.iter().map(schedule).collect();
            coverage(schedules.iter(), MS / 10).unwrap().never_scheduled
        };
        assert!(never_scheduled(&[(MS, 0)]));
        assert!(!never_scheduled(&[(MS / 20, 0)]));
        assert!(!never_scheduled(&[(10 * MS, 0), (50 * MS, MS)]));
    }

    #[test]
    fn a_group_without_a_turn_is_filled_in_at_the_others_rate_and_only_once() {
        let mut schedules = [(); 2].map(|()| Schedule::new(true, TimeBase::Own));
        read(&mut schedules[0], 100, 4 * MS, MS).unwrap();
        read(&mut schedules[1], 0, 8 * MS, 0).unwrap();
        let rate = common_rate(schedules.iter()).unwrap();
        assert_eq!(
            schedules.each_mut().map(|it| it.borrow_rate(rate)),
            [0, 800]
        );
        assert_eq!(read(&mut schedules[1], 10, 9 * MS, MS).unwrap(), 810);
    }

    #[test]
    fn time_that_an_inherited_copy_has_dropped_is_taken_from_the_clock() {
        let clock = Times {
            enabled: 40 * MS,
            running: 40 * MS,
        };
        let [mut estimated, mut whole] =
            [true, false].map(|it| Schedule::new(it, TimeBase::Thread));
        estimated.set_clock(clock);
        whole.set_clock(clock);
        assert_eq!(read(&mut estimated, 100, 30 * MS, 10 * MS).unwrap(), 400);
        assert!(read(&mut whole, 100, 10 * MS, 10 * MS).is_err());
    }

    #[test]
    fn a_moment_on_a_counter_during_the_start_is_no_time_slice() {
        let mut schedule = Schedule::new(true, TimeBase::Own);
        let baseline = read(&mut schedule, 3, MS, MS / 100).unwrap();
        schedule.begin_estimate();
        assert_eq!(read(&mut schedule, 3, 9 * MS, MS / 100).unwrap(), baseline);
        assert!(
            coverage([&schedule].into_iter(), MS)
                .unwrap()
                .never_scheduled
        );
    }

    #[test]
    fn a_first_turn_fills_in_no_time_from_before_a_reset() {
        let mut schedule = Schedule::new(true, TimeBase::Own);
        read(&mut schedule, 0, 20 * MS, 0).unwrap();
        schedule.reset();
        assert_eq!(read(&mut schedule, 400, 28 * MS, 4 * MS).unwrap(), 800);
    }
}
