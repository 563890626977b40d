//! A clock or an event, as each region of a report shows it.

#![forbid(unsafe_code)]

use std::io::{Result, Write};

use rpapi_formula::Formula;

use crate::regions::calls::Reading;
use crate::regions::columns::{self, Column, FIRST_EVENT, MISSING, TIME, is_number};
use crate::regions::json::{Stream, Text, Token};

pub(super) struct Field<'a> {
    key: Text,
    is_float: bool,
    source: Source<'a>,
}

/// A number is a position in a sample.
enum Source<'a> {
    Value(usize),
    /// Likewise, but never below 0.
    Unsigned(usize),
    /// The time at this many cycles a nanosecond.
    Cycles(f64),
    /// A product, and what to divide it by.
    Mean(usize, Operand<'a>),
    Formula(Formula, Vec<Operand<'a>>),
}

struct Operand<'a>(usize, &'a Column);

impl Operand<'_> {
    fn number(&self, sample: impl Fn(usize) -> i64) -> f64 {
        self.1.number(sample(self.0))
    }
}

impl<'a> Source<'a> {
    /// `None` only for a column of a damaged journal.
    fn of(place: usize, columns: &'a [Column]) -> Option<Self> {
        let operand = |place| Some(Operand(FIRST_EVENT + place, columns.get(place)?));
        let (column, index) = (&columns[place], FIRST_EVENT + place);
        if let Some(text) = &column.formula {
            let names: Vec<_> = columns.iter().map(|column| &*column.name).collect();
            let formula = Formula::parse_among(text, &names).ok()?;
            let named = |name: &String| operand(names.iter().position(|it| it == name)?);
            let operands = formula
                .operands()
                .iter()
                .map(named)
                .collect::<Option<_>>()?;
            return Some(Self::Formula(formula, operands));
        }
        Some(match column.weight {
            Some(weight) => Self::Mean(index, operand(weight.min(columns.len()))?),
            None if column.is_unsigned() => Self::Unsigned(index),
            None => Self::Value(index),
        })
    }
}

impl<'a> Field<'a> {
    /// The clocks, and the events that have come to exist.
    pub(super) fn all(columns: &'a [Column], cycles_per_ns: Option<f64>) -> Vec<Self> {
        let field = |name: &str, is_float, source| Self {
            key: Text::new(name),
            is_float,
            source,
        };
        let cycles = cycles_per_ns.map(|rate| field("cycles", false, Source::Cycles(rate)));
        let time = field("real_time_nsec", false, Source::Value(TIME));
        let existing = columns.iter().enumerate().filter(|(_, it)| it.exists());
        let events = existing.filter_map(|(place, column)| {
            Some(field(
                &column.name,
                column.is_float(),
                Source::of(place, columns)?,
            ))
        });
        cycles.into_iter().chain([time]).chain(events).collect()
    }

    /// The field's value, given each of a sample's. A mean or a ratio over nothing is not known.
    #[inline]
    fn value(&self, sample: impl Fn(usize) -> i64 + Copy) -> i64 {
        match &self.source {
            &Source::Unsigned(index) if is_number(sample(index)) => sample(index).max(0),
            &Source::Mean(index, ref weight) if is_number(sample(index)) => {
                columns::float_bits(columns::float(sample(index)) / weight.number(sample))
            }
            &(Source::Value(index) | Source::Unsigned(index) | Source::Mean(index, _)) => {
                sample(index)
            }
            Source::Cycles(rate) => (sample(TIME) as f64 * rate) as i64,
            // Its value is an integer, as in an event set.
            Source::Formula(formula, operands) => {
                let value = formula.evaluate_float(|index| operands[index].number(sample));
                value.map_or(MISSING, |value| value as i64)
            }
        }
    }

    /// JSON has no way to write infinity or NaN.
    fn is_known(&self, value: i64) -> bool {
        is_number(value) && (!self.is_float || columns::float(value).is_finite())
    }

    /// Writes it for a region with these values and readings.
    #[inline]
    pub(super) fn write(
        &self,
        json: &mut Stream<impl Write>,
        values: &[i64],
        readings: &[Reading],
    ) -> Result<()> {
        let value = self.value(|index| values[index]);
        if readings.is_empty() || !self.is_known(value) {
            return self.write_value(json, &self.key, value);
        }
        json.object(&self.key, |json| {
            self.write_value(json, "region_value", value)?;
            (1_u64..).zip(readings).try_for_each(|(number, reading)| {
                let key = Text::new(format!("read_{number}"));
                self.write_value(json, &key, self.value(|at| reading.value(at)))
            })
        })
    }

    #[inline]
    fn write_value(
        &self,
        json: &mut Stream<impl Write>,
        key: impl Token,
        value: i64,
    ) -> Result<()> {
        if !self.is_known(value) {
            Ok(())
        } else if self.is_float {
            json.member(key, columns::float(value))
        } else {
            json.member(key, value)
        }
    }
}
