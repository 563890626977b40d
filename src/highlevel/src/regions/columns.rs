//! The quantities that are measured for each region, and their arithmetic.
//!
//! A sample has one value for each clock, then one for each event. A float is kept as its bits.

#![forbid(unsafe_code)]

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use rpapi_engine::{EventCode, Meaning};
use rpapi_os::clock;

use super::event_list::Mode;

/// The report's names for the clocks.
pub const CLOCKS: [&str; 2] = ["cycles", "real_time_nsec"];

/// Stands for a value that could not be measured. As a float it is -0.0, which is stored as 0.0.
pub const MISSING: i64 = i64::MIN;

/// Stands for the value of a multiplexed event that has not had a counter yet. Unlike `MISSING` it spoils
/// no later estimate. In a sample, the nanoseconds for which the event has waited are added to it.
const UNSCHEDULED: i64 = MISSING + 1;
const LONGEST_WAIT_NS: i64 = 1 << 40;
/// The position of the real time in a sample.
pub const TIME: usize = 1;

pub(super) fn unscheduled(waited_ns: i64) -> i64 {
    UNSCHEDULED + waited_ns.clamp(0, LONGEST_WAIT_NS)
}

/// Whether a value is a number, and not one of the above.
#[inline(always)]
pub fn is_number(value: i64) -> bool {
    value > UNSCHEDULED + LONGEST_WAIT_NS
}

/// An event of a sample.
pub struct Column {
    /// As the user spelt it.
    pub name: String,
    /// `None` if it is not for a thread's counters.
    pub(super) code: Option<EventCode>,
    pub(super) component: &'static str,
    /// What the user asked for, if anything.
    pub(super) mode: Option<Mode>,
    /// Unset while the event does not exist yet, as with a library's that it registers later.
    pub meaning: OnceLock<Meaning>,
    /// For a mean since the start, the column that weights it. Samples then hold the product of
    /// the two, which grows and adds as a count does, and the report divides.
    pub(super) weight: Option<usize>,
    /// Whether some thread has said that it cannot count the event.
    pub(super) warned: AtomicBool,
}

impl Column {
    pub(super) fn new(name: &str, code: Option<EventCode>) -> Self {
        Self {
            name: name.into(),
            code,
            component: "",
            mode: None,
            meaning: OnceLock::new(),
            weight: None,
            warned: false.into(),
        }
    }

    #[inline]
    pub(super) fn is_float(&self) -> bool {
        self.meaning.get().is_some_and(|meaning| meaning.is_float())
    }

    /// Whether a region's total is reported as 0 if it is less. A preset that subtracts estimates
    /// can fall between two reads. Cutting each call off at 0 would bias their sum.
    pub(super) fn is_unsigned(&self) -> bool {
        self.code.is_some_and(EventCode::is_preset) && self.meaning.get() == Some(&Meaning::Count)
    }

    /// Whether a region gets the value at its end, and not the growth since its beginning.
    #[inline]
    pub(super) fn is_instant(&self) -> bool {
        match self.mode {
            Some(mode) => mode == Mode::Instant,
            None if self.weight.is_some() => false,
            None => self.meaning.get().is_some_and(|meaning| meaning.is_level()),
        }
    }

    /// A value of this column as a float. NaN stands for none.
    pub fn number(&self, value: i64) -> f64 {
        match value {
            _ if !is_number(value) => f64::NAN,
            bits if self.is_float() => float(bits),
            integer => integer as f64,
        }
    }

    /// The value of one call, which took `time` nanoseconds.
    #[inline]
    fn between(&self, first: i64, last: i64, time: i64) -> i64 {
        let difference = self.combine(first, last, |a, b| b.wrapping_sub(a), |a, b| b - a);
        difference.unwrap_or_else(|| match is_number(last) {
            // The estimate is for all the time since the start, of which the call has its share.
            true => self.scaled(last, time, time + (first - UNSCHEDULED)),
            false => UNSCHEDULED,
        })
    }

    /// The value of the earlier calls and one more, given the time of both. Calls without an estimate
    /// get the others' rate.
    #[inline]
    fn merged(&self, earlier: i64, latest: i64, times: (i64, i64)) -> i64 {
        let sum = self.combine(earlier, latest, i64::wrapping_add, |a, b| a + b);
        sum.unwrap_or_else(|| match (is_number(earlier), is_number(latest)) {
            (true, _) => self.scaled(earlier, times.0 + times.1, times.0),
            (_, true) => self.scaled(latest, times.0 + times.1, times.1),
            _ => UNSCHEDULED,
        })
    }

    /// `None` if one of the two has not had a counter yet.
    #[inline(always)]
    fn combine(
        &self,
        earlier: i64,
        later: i64,
        integers: impl Fn(i64, i64) -> i64,
        floats: impl Fn(f64, f64) -> f64,
    ) -> Option<i64> {
        if self.is_instant() {
            Some(later)
        } else if !is_number(earlier.min(later)) {
            Some(MISSING).filter(|_| earlier.min(later) == MISSING)
        } else if self.is_float() {
            Some(float_bits(floats(float(earlier), float(later))))
        } else {
            Some(integers(earlier, later))
        }
    }

    #[cold]
    fn scaled(&self, value: i64, to: i64, from: i64) -> i64 {
        let number = self.number(value) * to as f64 / from.max(1) as f64;
        if self.is_float() {
            float_bits(number)
        } else {
            number as i64
        }
    }
}

#[inline(always)]
pub(super) fn read_clocks() -> [i64; CLOCKS.len()] {
    [rpapi_machine::real_cycles(), clock::monotonic_ns()]
}

/// Turns `sample`, which was taken as a call ended, into the values of that call.
#[inline(always)]
pub(super) fn subtract(columns: &[Column], beginning: &[i64], sample: &mut [i64]) {
    let (clocks, events) = sample.split_at_mut(CLOCKS.len());
    let (first_clocks, first_events) = beginning.split_at(CLOCKS.len());
    for (value, first) in clocks.iter_mut().zip(first_clocks) {
        *value = value.wrapping_sub(*first);
    }
    for ((value, column), first) in events.iter_mut().zip(columns).zip(first_events) {
        *value = column.between(*first, *value, clocks[TIME]);
    }
}

/// Joins the value at some position of a sample, for earlier calls, with that of one more. It must be
/// given the positions in order.
#[inline(always)]
pub fn merger(columns: &[Column]) -> impl Fn(usize, i64, i64) -> i64 {
    let times = std::cell::Cell::new((0, 0));
    move |index, earlier, latest| match index.checked_sub(CLOCKS.len()) {
        Some(event) => columns[event].merged(earlier, latest, times.get()),
        None => {
            // The real time is the last clock.
            times.set((earlier, latest));
            earlier.wrapping_add(latest)
        }
    }
}

/// The float that a value holds.
pub fn float(bits: i64) -> f64 {
    f64::from_bits(bits as u64)
}

/// Never [`MISSING`], because adding zero turns -0.0 into 0.0.
pub fn float_bits(number: f64) -> i64 {
    (number + 0.0).to_bits() as i64
}

#[cfg(test)]
impl Column {
    pub(super) fn example(name: &str, meaning: Meaning, mode: Option<Mode>) -> Self {
        Self {
            component: "perf_event",
            mode,
            meaning: meaning.into(),
            ..Self::new(name, None)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_grow_and_gauges_stand_unless_the_user_says_otherwise() {
        let value = |meaning, mode| Column::example("", meaning, mode).between(10, 25, 1);
        assert_eq!(value(Meaning::Count, None), 15);
        assert_eq!(value(Meaning::Count, Some(Mode::Instant)), 25);
        assert_eq!(value(Meaning::Level, None), 25);
        assert_eq!(value(Meaning::Level, Some(Mode::Delta)), 15);
    }

    #[test]
    fn floats_are_subtracted_and_added_as_floats() {
        let column = Column::example("", Meaning::FloatCount, None);
        let (one, more) = (float_bits(1.0), float_bits(1.5));
        assert_eq!(float(column.between(one, more, 1)), 0.5);
        assert_eq!(float(column.merged(one, more, (1, 1))), 2.5);
        assert_ne!(float_bits(-0.0), MISSING);
    }

    #[test]
    fn the_first_estimate_is_shared_out_by_time() {
        let column = Column::example("", Meaning::Count, None);
        assert!(!is_number(column.between(0, unscheduled(10), 10)));
        assert_eq!(column.between(unscheduled(90), 500, 10), 50);
        assert!(!is_number(column.merged(
            UNSCHEDULED,
            UNSCHEDULED,
            (10, 10)
        )));
        assert_eq!(column.merged(UNSCHEDULED, 50, (30, 10)), 200);
        assert_eq!(column.merged(MISSING, UNSCHEDULED, (10, 10)), MISSING);
    }

    #[test]
    fn a_missing_value_spoils_a_difference_and_a_sum() {
        let column = Column::example("", Meaning::Count, None);
        assert_eq!(column.between(MISSING, 5, 1), MISSING);
        assert_eq!(column.merged(5, MISSING, (1, 1)), MISSING);
    }
}
