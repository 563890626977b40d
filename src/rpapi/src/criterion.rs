//! Lets a benchmark of criterion 0.8 report an event in place of time.
//!
//! ```no_run
//! use criterion::{Criterion, criterion_group, criterion_main};
//! use rpapi::criterion::Counted;
//!
//! fn sorting(criterion: &mut Criterion<Counted>) {
//!     criterion.bench_function("sort", |bencher| bencher.iter(|| [3, 1, 2].sort()));
//! }
//!
//! criterion_group! {
//!     name = benches;
//!     config = Criterion::default().with_measurement(Counted::new("PAPI_TOT_INS").unwrap());
//!     targets = sorting
//! }
//! criterion_main!(benches);
//! ```
//!
//! Criterion labels every measurement "time", and skips a benchmark in which the event does not
//! happen at all.

use std::cell::RefCell;

use ::criterion::Throughput;
use ::criterion::measurement::{Measurement, ValueFormatter};

use crate::{Error, ErrorKind, EventSet, Result, Running};

/// The measurement of one event.
///
/// # Panics
///
/// A benchmark panics if the event cannot be read, since criterion takes no errors.
#[derive(Debug)]
pub struct Counted {
    running: RefCell<Running>,
    units: Units,
}

/// Criterion wants names that last for ever.
#[derive(Debug)]
struct Units {
    plain: &'static str,
    per_byte: &'static str,
    per_bit: &'static str,
    per_element: &'static str,
}

impl Counted {
    /// Counts `event` on this thread, which is the one that criterion runs benchmarks on.
    ///
    /// # Errors
    ///
    /// As for [`EventSet::new`] and [`of`](Self::of).
    pub fn new(event: &str) -> Result<Self> {
        Self::of(EventSet::new([event])?)
    }

    /// Counts the one event of `set`, with its options: for example, over all threads.
    ///
    /// # Errors
    ///
    /// The set has not exactly one event, or that is a gauge, which does not add up over iterations.
    pub fn of(set: EventSet) -> Result<Self> {
        let values: Vec<_> = set.reading.iter().collect();
        let unit = match values[..] {
            [value] if value.is_level() => {
                let message = "this is a gauge, which does not add up; choose a count";
                return Err(Error::new(ErrorKind::InvalidArgument, message).about(value.name()));
            }
            [value] if value.unit().is_empty() => value.name().to_owned(),
            [value] => format!("{} of {}", value.unit(), value.name()),
            _ => {
                let message = "criterion reports one number; give it a set of one event";
                return Err(Error::new(ErrorKind::InvalidArgument, message));
            }
        };
        let per = |what| &*format!("{unit}{what}").leak();
        Ok(Self {
            running: set.into_running()?.into(),
            units: Units {
                plain: per(""),
                per_byte: per("/byte"),
                per_bit: per("/bit"),
                per_element: per("/element"),
            },
        })
    }
}

const UNREADABLE: &str = "the benchmark's event cannot be read";

impl Measurement for Counted {
    type Intermediate = ();
    type Value = f64;

    fn start(&self) {
        self.running.borrow_mut().reset().expect(UNREADABLE);
    }

    fn end(&self, (): ()) -> f64 {
        let mut running = self.running.borrow_mut();
        let values = running.read().expect(UNREADABLE).iter();
        values.map(|value| value.as_f64()).sum()
    }

    fn add(&self, one: &f64, other: &f64) -> f64 {
        one + other
    }

    fn zero(&self) -> f64 {
        0.0
    }

    fn to_f64(&self, value: &f64) -> f64 {
        *value
    }

    fn formatter(&self) -> &dyn ValueFormatter {
        &self.units
    }
}

impl ValueFormatter for Units {
    fn scale_values(&self, _typical: f64, _values: &mut [f64]) -> &'static str {
        self.plain
    }

    /// Events for each byte or element, which is how such figures are given: cycles per byte.
    fn scale_throughputs(&self, _: f64, work: &Throughput, values: &mut [f64]) -> &'static str {
        let (amount, unit) = match *work {
            Throughput::Bits(bits) => (bits, self.per_bit),
            Throughput::Bytes(bytes) | Throughput::BytesDecimal(bytes) => (bytes, self.per_byte),
            Throughput::Elements(elements) | Throughput::ElementsAndBytes { elements, .. } => {
                (elements, self.per_element)
            }
        };
        values.iter_mut().for_each(|value| *value /= amount as f64);
        unit
    }

    fn scale_for_machines(&self, _values: &mut [f64]) -> &'static str {
        self.plain
    }
}
