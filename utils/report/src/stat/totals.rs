//! The mean and the spread of a report's samples, with its metrics evaluated.

use rpapi_formula::Formula;
use serde::Serialize;

use super::{Report, Sample, Value};
use crate::formula::{self, Bound};

/// The member `totals` of a `papi-stat` file: the printed table, which follows from `runs`.
#[derive(Debug, Serialize)]
pub(super) struct Totals<'a> {
    /// Elapsed, user and system time, and peak memory.
    pub(super) usage: Vec<Total<'a>>,
    pub(super) events: Vec<Total<'a>>,
    pub(super) metrics: Vec<Total<'a>>,
}

/// One row of that table.
#[derive(Debug, Serialize)]
pub(super) struct Total<'a> {
    pub(super) name: &'a str,
    pub(super) unit: &'a str,
    /// The mean over the samples that have a value.
    pub(super) value: Option<Value>,
    /// The sample standard deviation, which takes two values.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) deviation: Option<f64>,
    /// How many samples have a value.
    pub(super) runs: usize,
    /// The mean share of the time in which it was counted. Below 1 the value is an estimate.
    pub(super) coverage: f64,
    /// Why there is no value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) reason: Option<String>,
}

impl<'a> Total<'a> {
    pub(super) fn new(
        name: &'a str,
        unit: &'a str,
        values: impl Iterator<Item = Option<Value>>,
    ) -> Self {
        let known = |value: &Value| value.to_float().is_finite();
        let values: Vec<_> = values.flatten().filter(known).collect();
        let floats = || values.iter().map(|value| value.to_float());
        let count = values.len() as f64;
        let mean = floats().sum::<f64>() / count;
        let squares: f64 = floats().map(|value| (value - mean).powi(2)).sum();
        Self {
            name,
            unit,
            value: match values[..] {
                [only] => Some(only),
                _ => Value::computed(mean),
            },
            deviation: (values.len() > 1).then(|| (squares / (count - 1.0)).sqrt()),
            runs: values.len(),
            coverage: 1.0,
            reason: values.is_empty().then(|| "not measured".into()),
        }
    }
}

impl<'a> Totals<'a> {
    pub(super) fn new(report: &'a Report, samples: &[Sample]) -> Self {
        let time = |name, nanoseconds: fn(&Sample) -> Option<u64>| {
            let seconds = |sample| Some(Value::Float(nanoseconds(sample)? as f64 / 1e9));
            Total::new(name, "s", samples.iter().map(seconds))
        };
        let bytes = |sample: &Sample| Value::computed(sample.peak_memory? as f64);
        let mut usage = vec![
            time("elapsed time", |sample| Some(sample.nanoseconds)),
            time("user time", |sample| sample.user_nanoseconds),
            time("system time", |sample| sample.system_nanoseconds),
            Total::new("peak memory", "B", samples.iter().map(bytes)),
        ];
        usage.retain(|total| total.value.is_some());
        let events = Self::of_events(report, samples);
        Self {
            usage,
            metrics: metrics(report, samples, &events),
            events,
        }
    }

    pub(super) fn of_events(report: &'a Report, samples: &[Sample]) -> Vec<Total<'a>> {
        let total = |(index, event): (usize, &'a super::Event)| {
            let value = |sample: &Sample| sample.values.get(index).copied().flatten();
            let share = |sample: &Sample| sample.coverage.get(index).copied().unwrap_or(1.0);
            let mut total = Total::new(&event.name, &event.unit, samples.iter().map(value));
            if !samples.is_empty() {
                total.coverage = samples.iter().map(share).sum::<f64>() / samples.len() as f64;
            }
            if total.value.is_none() && total.coverage == 0.0 {
                total.reason = Some(
                    "it never got a hardware counter during multiplexing; run for longer, or count fewer events"
                        .into(),
                );
            }
            total
        };
        report.events.iter().enumerate().map(total).collect()
    }
}

fn metrics<'a>(report: &'a Report, samples: &[Sample], events: &[Total]) -> Vec<Total<'a>> {
    let rows: Vec<_> = samples.iter().map(|sample| report.row(sample)).collect();
    let place = |name: &str| match events.iter().position(|event| event.name == name) {
        Some(index) => Some(index + 1),
        None => (name == formula::TIME).then_some(0),
    };
    let total = |metric: &'a super::Metric| {
        let bound = Bound::new(Formula::parse(&metric.formula), place);
        let value = |row: &Vec<f64>| Some(Value::Float(bound.as_ref().ok()?.evaluate(row)));
        let mut total = Total::new(&metric.name, &metric.unit, rows.iter().map(value));
        let places = bound.iter().flat_map(Bound::places);
        let mut operands = places.filter_map(|place| events.get(place.checked_sub(1)?));
        let shares = operands.clone().map(|event| event.coverage);
        total.coverage = shares.fold(1.0, f64::min);
        if total.value.is_none() {
            total.reason = Some(match (&bound, operands.find(|event| event.runs == 0)) {
                (Err(problem), _) => problem.clone(),
                (_, Some(event)) => format!("{} was not measured", event.name),
                _ => "it divides by zero".into(),
            });
        }
        total
    };
    report.metrics.iter().map(total).collect()
}
