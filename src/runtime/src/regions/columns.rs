//! The quantities that are measured for each region, and their arithmetic.
//!
//! A sample has one value for each clock, then one for each event. A float is kept as its bits.

#![forbid(unsafe_code)]

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use super::event_list::Mode;
use super::stat::Process;
use crate::system::clock;
use crate::{EventCode, Meaning};

/// The report's names for the clocks.
pub(super) const CLOCKS: [&str; 2] = ["cycles", "real_time_nsec"];

/// Stands for a value that could not be measured. As a float it is -0.0, which is stored as 0.0.
pub(super) const MISSING: i64 = i64::MIN;

/// Stands for the value of a multiplexed event that has not had a counter yet. A later sample's
/// estimate covers that time, so unlike `MISSING` it spoils no difference and no sum.
pub(super) const NO_TURN: i64 = MISSING + 1;

/// Whether a value is a number, and not one of the two above.
#[inline(always)]
pub(super) fn is_number(value: i64) -> bool {
    value > NO_TURN
}

pub(super) struct Column {
    pub(super) name: String,
    /// `None` if it is not for a thread's counters, which happens only under `papi stat`.
    pub(super) code: Option<EventCode>,
    pub(super) component: &'static str,
    /// What the user asked for, if anything.
    pub(super) mode: Option<Mode>,
    /// Unset while the event does not exist yet, as with a library's that it registers later.
    pub(super) meaning: OnceLock<Meaning>,
    /// For a mean since the start, the column that weights it. Samples then hold the product of
    /// the two, which grows and adds as a count does, and the report divides.
    pub(super) weight: Option<usize>,
    /// Whether some thread has said that it cannot count the event.
    pub(super) warned: AtomicBool,
    /// Under `papi stat`, whom to tell what becomes known of the event.
    pub(super) process: Option<&'static Process>,
}

impl Column {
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

    pub(super) fn number(&self, value: i64) -> f64 {
        match value {
            MISSING | NO_TURN => f64::NAN,
            bits if self.is_float() => float(bits),
            integer => integer as f64,
        }
    }

    /// The value of one call.
    #[inline]
    pub(super) fn between(&self, first: i64, last: i64) -> i64 {
        if last == NO_TURN {
            return NO_TURN;
        }
        self.combine(first, last, |a, b| b.wrapping_sub(a), |a, b| b - a)
    }

    /// The value of the earlier calls and one more.
    #[inline]
    pub(super) fn merged(&self, earlier: i64, latest: i64) -> i64 {
        self.combine(earlier, latest, i64::wrapping_add, |a, b| a + b)
    }

    #[inline(always)]
    fn combine(
        &self,
        earlier: i64,
        later: i64,
        integers: impl Fn(i64, i64) -> i64,
        floats: impl Fn(f64, f64) -> f64,
    ) -> i64 {
        if self.is_instant() {
            later
        } else if !is_number(earlier.min(later)) {
            match (earlier, later) {
                (NO_TURN, other) | (other, NO_TURN) => other,
                _ => MISSING,
            }
        } else if self.is_float() {
            float_bits(floats(float(earlier), float(later)))
        } else {
            integers(earlier, later)
        }
    }
}

#[inline(always)]
pub(super) fn read_clocks() -> [i64; CLOCKS.len()] {
    [clock::real_cycles(), clock::monotonic_ns()]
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
        *value = column.between(*first, *value);
    }
}

/// Joins the value at some position of a sample, for earlier calls, with that of one more.
#[inline(always)]
pub(super) fn merger(columns: &[Column]) -> impl Fn(usize, i64, i64) -> i64 {
    |index, earlier, latest| match index.checked_sub(CLOCKS.len()) {
        Some(event) => columns[event].merged(earlier, latest),
        None => earlier.wrapping_add(latest),
    }
}

pub(super) fn float(bits: i64) -> f64 {
    f64::from_bits(bits as u64)
}

/// Never [`MISSING`], because adding zero turns -0.0 into 0.0.
pub(super) fn float_bits(number: f64) -> i64 {
    (number + 0.0).to_bits() as i64
}

#[cfg(test)]
impl Column {
    pub(super) fn example(name: &str, meaning: Meaning, mode: Option<Mode>) -> Self {
        Self {
            name: name.into(),
            code: None,
            component: "perf_event",
            mode,
            meaning: meaning.into(),
            weight: None,
            warned: false.into(),
            process: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_grow_and_levels_stand_unless_the_user_says_otherwise() {
        let value = |meaning, mode| Column::example("", meaning, mode).between(10, 25);
        assert_eq!(value(Meaning::Count, None), 15);
        assert_eq!(value(Meaning::Count, Some(Mode::Instant)), 25);
        assert_eq!(value(Meaning::Level, None), 25);
        assert_eq!(value(Meaning::Level, Some(Mode::Delta)), 15);
    }

    #[test]
    fn floats_are_subtracted_and_added_as_floats() {
        let column = Column::example("", Meaning::FloatCount, None);
        let (one, more) = (float_bits(1.0), float_bits(1.5));
        assert_eq!(float(column.between(one, more)), 0.5);
        assert_eq!(float(column.merged(one, more)), 2.5);
        assert_ne!(float_bits(-0.0), MISSING);
    }

    #[test]
    fn only_calls_that_end_before_the_first_turn_have_no_estimate() {
        let column = Column::example("", Meaning::Count, None);
        assert_eq!(column.between(0, NO_TURN), NO_TURN);
        assert_eq!(column.between(NO_TURN, 5), 5);
        assert_eq!(column.merged(NO_TURN, NO_TURN), NO_TURN);
        assert_eq!(column.merged(NO_TURN, 5), 5);
        assert_eq!(column.merged(MISSING, NO_TURN), MISSING);
    }

    #[test]
    fn a_missing_value_spoils_a_difference_and_a_sum() {
        let column = Column::example("", Meaning::Count, None);
        assert_eq!(column.between(MISSING, 5), MISSING);
        assert_eq!(column.merged(5, MISSING), MISSING);
    }
}
