//! The values of a set's events at one moment.

use std::fmt;
use std::sync::Arc;

use rpapi_engine::{Coverage, Meaning, SetHandle};

use crate::{Error, ErrorKind, Result};

/// The value of each event of a set, in the order in which they were added. It prints as a table.
///
/// ```
/// let (_, reading) = rpapi::measure(["page-faults", "task-clock"], || vec![1_u8; 1 << 24])?;
///
/// let faults: u64 = reading.count("page-faults")?;
/// let time = reading.get("task-clock")?;
/// assert_eq!(time.unit(), "ns");
/// println!("{:.0} ns a fault", time.as_f64() / faults as f64);
/// # Ok::<(), rpapi::Error>(())
/// ```
#[derive(Clone)]
pub struct Reading {
    /// As the engine writes them: a float is its bit pattern.
    raw: Vec<i64>,
    columns: Vec<Column>,
}

#[derive(Clone)]
struct Column {
    name: Arc<str>,
    unit: Arc<str>,
    meaning: Meaning,
    coverage: f64,
}

/// One event's value in a [`Reading`]. It prints as the number and the unit.
///
/// ```
/// let (_, reading) = rpapi::measure(["task-clock"], || ())?;
/// for value in reading.iter().filter(|value| value.coverage() == 1.0) {
///     println!("{:<20} {value:12}", value.name());
/// }
/// # Ok::<(), rpapi::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Value<'a> {
    raw: i64,
    column: &'a Column,
}

/// A value in the type that its event has.
///
/// ```
/// let (_, reading) = rpapi::measure(["task-clock"], || ())?;
/// assert!(matches!(reading.get("task-clock")?.number(), rpapi::Number::Integer(0..)));
/// # Ok::<(), rpapi::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Number {
    /// A whole number.
    Integer(i64),
    /// A number with a fraction, such as a ratio.
    Float(f64),
}

impl Reading {
    /// The value of the event that was added under this name, in any letter case.
    ///
    /// # Errors
    ///
    /// The set has no such event; or the event is multiplexed and has not had a counter yet; or it is
    /// software-defined and no library has registered it.
    pub fn get(&self, name: &str) -> Result<Value<'_>> {
        let exact = self.iter().find(|value| value.name() == name);
        let value = exact
            .or_else(|| self.iter().find(|v| v.name().eq_ignore_ascii_case(name)))
            .ok_or_else(|| self.absent(name))?;
        if value.column.meaning == Meaning::Pending {
            let message = "no library has registered the event; check its spelling";
            return Err(Error::new(ErrorKind::NoSuchEvent, message).about(name));
        }
        if value.coverage() == 0.0 {
            let message = "the event never had a counter; measure for longer, or fewer events";
            return Err(Error::new(ErrorKind::CountsLost, message).about(name));
        }
        Ok(value)
    }

    /// Like [`get`](Self::get), for the usual event whose value is a count.
    ///
    /// # Errors
    ///
    /// As for `get`; or the value is a float or is negative.
    pub fn count(&self, name: &str) -> Result<u64> {
        match self.get(name)?.number() {
            Number::Integer(count @ 0..) => Ok(count as u64),
            other => {
                let message = format!("the value {other} is no count; take it with `get`");
                Err(Error::new(ErrorKind::InvalidArgument, message).about(name))
            }
        }
    }

    /// Every value, in order.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Value<'_>> + Clone {
        let pairs = self.raw.iter().zip(&self.columns);
        pairs.map(|(&raw, column)| Value { raw, column })
    }

    pub(crate) fn empty() -> Self {
        Self {
            raw: Vec::new(),
            columns: Vec::new(),
        }
    }

    #[cold]
    fn absent(&self, name: &str) -> Error {
        let names: Vec<_> = self.iter().map(|value| value.name()).collect();
        let message = format!("the set has no such event; it has {}", names.join(", "));
        Error::new(ErrorKind::NoSuchEvent, message).about(name)
    }

    #[inline(always)]
    pub(crate) fn raw(&mut self) -> &mut [i64] {
        &mut self.raw
    }

    pub(crate) fn push(&mut self, name: &str, unit: &str) {
        self.raw.push(0);
        self.columns.push(Column {
            name: name.into(),
            unit: unit.into(),
            meaning: Meaning::Count,
            coverage: 1.0,
        });
    }

    /// Takes over how the values of `set` are to be understood, and returns whether some event has
    /// yet to be registered by its library, so that its type is not known.
    #[inline(never)]
    pub(crate) fn update_meanings(&mut self, set: SetHandle) -> Result<bool> {
        let (mut columns, mut pending) = (self.columns.iter_mut(), false);
        set.each_meaning(|meaning, coverage| {
            pending |= meaning == Meaning::Pending;
            if let Some(column) = columns.next() {
                (column.meaning, column.coverage) =
                    (meaning, coverage.map_or(1.0, Coverage::share));
            }
        })?;
        Ok(pending)
    }
}

impl<'a> Value<'a> {
    /// The name under which the event was added.
    #[inline]
    pub fn name(self) -> &'a str {
        &self.column.name
    }

    /// The unit, such as `ns` or `uJ`; empty for a number of events.
    pub fn unit(self) -> &'a str {
        &self.column.unit
    }

    /// The number, in the type that the event has; -1 for a software-defined event that no library
    /// has registered.
    #[inline]
    pub fn number(self) -> Number {
        if self.column.meaning.is_float() {
            Number::Float(f64::from_bits(self.raw as u64))
        } else if self.column.meaning == Meaning::Pending {
            Number::Integer(-1)
        } else {
            Number::Integer(self.raw)
        }
    }

    /// The number, whatever its type. A count beyond 2⁵³ is rounded.
    #[inline]
    pub fn as_f64(self) -> f64 {
        match self.number() {
            Number::Integer(integer) => integer as f64,
            Number::Float(float) => float,
        }
    }

    /// Whether this is a gauge, such as a temperature, and not what has grown over the interval.
    pub fn is_level(self) -> bool {
        self.column.meaning.is_level()
    }

    /// The share of the time since the start for which the event had a counter. It is 1 unless the
    /// set is [multiplexed](crate::Builder::multiplex). Below 1 the number is an estimate for the
    /// whole time, and at 0 it says nothing. It is 0 too for a software-defined event that no library
    /// has registered.
    pub fn coverage(self) -> f64 {
        match self.column.meaning {
            Meaning::Pending => 0.0,
            _ => self.column.coverage,
        }
    }

    /// The number as it is printed, and what follows it.
    fn parts(self, precision: Option<usize>) -> (String, String) {
        let number = match precision {
            _ if self.coverage() == 0.0 => return ("not counted".into(), String::new()),
            Some(digits) => format!("{:.digits$}", self.number()),
            None => self.number().to_string(),
        };
        let mut rest = match self.unit() {
            "" => String::new(),
            unit => format!(" {unit}"),
        };
        if self.coverage() < 1.0 {
            let percent = (self.coverage() * 100.0).floor();
            rest += &format!(" (estimated from {percent}% of the time)");
        }
        (number, rest)
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(integer) => integer.fmt(f),
            Self::Float(float) => float.fmt(f),
        }
    }
}

/// A width applies to the number, so that numbers line up, and a precision to a float.
impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (number, rest) = self.parts(f.precision());
        write!(f, "{number:>0$}{rest}", f.width().unwrap_or(0))
    }
}

impl fmt::Debug for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.name())
    }
}

impl fmt::Display for Reading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let precision = f.precision();
        let rows = self.iter().map(|v| (v.name(), v.parts(precision)));
        let (names, numbers) = rows.clone().fold((0, 0), |widths, (name, (number, _))| {
            (name.len().max(widths.0), number.len().max(widths.1))
        });
        for (index, (name, (number, rest))) in rows.enumerate() {
            let separator = if index == 0 { "" } else { "\n" };
            write!(f, "{separator}{name:<names$}  {number:>numbers$}{rest}")?;
        }
        Ok(())
    }
}

impl fmt::Debug for Reading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_estimate_is_marked_and_an_event_without_a_turn_has_no_value() {
        let mut reading = Reading::empty();
        for (name, unit) in [("whole", "ns"), ("part", ""), ("never", "")] {
            reading.push(name, unit);
        }
        reading.raw().copy_from_slice(&[1200, 34, 0]);
        reading.columns[1].coverage = Coverage::new(1000, 999).share();
        reading.columns[2].coverage = Coverage::new(1000, 0).share();
        let table = "whole         1200 ns\n\
                     part            34 (estimated from 99% of the time)\n\
                     never  not counted";
        assert_eq!(reading.to_string(), table);
        assert_eq!(reading.count("PART").unwrap(), 34);
        let error = reading.count("never").unwrap_err();
        assert_eq!(error.kind(), ErrorKind::CountsLost);
    }
}
