//! The quantities that are measured for each region, and their arithmetic.
//!
//! A sample has the time, then one value for each event. A float is kept as its bits.

#![forbid(unsafe_code)]

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use rpapi_engine::{EventCode, Meaning};
use rpapi_formula::Formula;
use serde::{Deserialize, Serialize};

use super::event_list::Mode;

/// The positions in a sample of the time, by the raw clock, and of the first event.
pub const TIME: usize = 0;
/// See [`TIME`].
pub const FIRST_EVENT: usize = 1;

/// Stands for a value that could not be measured. As a float it is -0.0, which is stored as 0.0.
pub const MISSING: i64 = i64::MIN;

/// Stands for the value of a multiplexed event that has not had a counter yet. Unlike `MISSING` it spoils
/// no later estimate. In a sample, the nanoseconds for which the event has waited are added to it.
const UNSCHEDULED: i64 = MISSING + 1;
const LONGEST_WAIT_NS: i64 = 1 << 40;

pub(super) fn unscheduled(waited_ns: i64) -> i64 {
    UNSCHEDULED + waited_ns.clamp(0, LONGEST_WAIT_NS)
}

/// Whether a value is a number, and not one of the above.
#[inline(always)]
pub fn is_number(value: i64) -> bool {
    value > UNSCHEDULED + LONGEST_WAIT_NS
}

/// An event of a sample. A journal begins with these.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Column {
    /// As the user spelt it.
    pub name: String,
    /// `None` if it is not for a thread's counters.
    #[serde(skip)]
    pub(super) code: Option<EventCode>,
    pub(super) component: String,
    /// What the user asked for, if anything.
    pub(super) mode: Option<Mode>,
    pub(super) is_preset: bool,
    /// Whether it counts the nanoseconds for which a thread or a CPU runs.
    #[serde(skip)]
    pub(super) is_cpu_time: bool,
    /// Unset while the event does not exist yet, as with a library's that it registers later.
    #[serde(skip)]
    pub meaning: OnceLock<Meaning>,
    /// For a mean since the start, the column that weights it. Samples then hold the product of
    /// the two, which grows and adds as a count does, and the report divides.
    pub(super) weight: Option<usize>,
    /// For a ratio or the like, its formula over other columns. Samples have no value for it, and the report
    /// works it out from those of each region.
    pub(super) formula: Option<String>,
    /// Whether some thread has said that it cannot count the event.
    #[serde(skip)]
    pub(super) warned: AtomicBool,
}

/// The formula of a user's event over the names of native events, unless it is a weighted sum. The growth of such
/// an event is not its value for the time in between.
pub fn ratio_formula(code: EventCode) -> Option<Formula> {
    code.formula().filter(|formula| !formula.is_linear())
}

/// Whether the event counts the nanoseconds for which a thread or a CPU runs.
pub fn is_cpu_time(code: EventCode) -> bool {
    let is_of_cpu = code.is_native() && code.component().is_ok_and(|it| it.index() == 0);
    is_of_cpu && code.name().is_ok_and(rpapi_perf_event::is_cpu_clock)
}

impl Column {
    pub(super) fn new(name: &str, code: Option<EventCode>) -> Self {
        Self {
            name: name.into(),
            code,
            is_preset: code.is_some_and(EventCode::is_preset),
            is_cpu_time: code.is_some_and(is_cpu_time),
            ..Self::default()
        }
    }

    /// Whether it is known to be an integer of which a region gets the growth.
    pub(super) fn is_plain(&self) -> bool {
        self.meaning.get() == Some(&Meaning::Count) && !self.is_instant()
    }

    /// False for an event that the program has not registered.
    pub(super) fn exists(&self) -> bool {
        self.meaning.get().is_some() || self.formula.is_some()
    }

    #[inline]
    pub(super) fn is_float(&self) -> bool {
        self.meaning.get().is_some_and(|meaning| meaning.is_float())
    }

    /// Whether a region's total is reported as 0 if it is less. A preset that subtracts estimates
    /// can fall between two reads. Cutting each call off at 0 would bias their sum.
    pub(super) fn is_unsigned(&self) -> bool {
        self.is_preset && self.meaning.get() == Some(&Meaning::Count)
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

/// Turns `sample`, which was taken as a call ended, into the values of that call.
pub(super) fn subtract(columns: &[Column], beginning: &[i64], sample: &mut [i64]) {
    let time = sample[TIME].wrapping_sub(beginning[TIME]);
    sample[TIME] = time;
    let events = sample.iter_mut().zip(beginning).skip(FIRST_EVENT);
    for ((value, first), column) in events.zip(columns) {
        *value = column.between(*first, *value, time);
    }
}

/// Joins the value at some position of a sample, for earlier calls, with that of one more. It must be
/// given the positions in order.
pub fn merger(columns: &[Column]) -> impl Fn(usize, i64, i64) -> i64 {
    let times = std::cell::Cell::new((0, 0));
    move |index, earlier, latest| match index.checked_sub(FIRST_EVENT) {
        Some(event) => columns[event].merged(earlier, latest, times.get()),
        None => {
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
            component: "perf_event".into(),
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
