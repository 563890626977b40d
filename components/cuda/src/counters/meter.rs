//! The metrics that one event set counts on one device.

#![forbid(unsafe_code)]

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use rpapi_engine::{Error, ErrorKind, Meaning, Result};

use super::combining::{Rule, Total};
use super::session::Session;
use super::{Device, Metric};
use crate::lock;
use crate::nvidia::Context;

/// The counters of one device, with their totals since the start.
pub struct Meter {
    pub(crate) device: &'static Device,
    /// The context that was current when an event was added, if it was on this device.
    chosen: Option<Context>,
    /// What is collected: the metrics and their weights.
    plan: Vec<String>,
    readings: Vec<Reading>,
    session: Option<Arc<Mutex<Session>>>,
}

struct Reading {
    /// Which of the set's values this is.
    slot: usize,
    /// Where the metric and its weight are in the plan, which only grows at its end.
    value: usize,
    weight: Option<usize>,
    rule: Rule,
    total: Total,
}

impl Meter {
    /// A meter of one metric, whose total [`write`](Self::write) puts at `slot`.
    pub fn new(metric: &Metric, slot: usize) -> Result<Self> {
        let (plan, reading) = extend(&[], metric, slot)?;
        Ok(Self {
            device: metric.device,
            chosen: metric.device.current_context(),
            plan,
            readings: vec![reading],
            session: None,
        })
    }

    /// Adds a metric of the same device, if it fits into the one pass.
    pub fn add(&mut self, metric: &Metric, slot: usize) -> Result<()> {
        let (plan, reading) = extend(&self.plan, metric, slot)?;
        self.chosen = self.chosen.or_else(|| self.device.current_context());
        self.plan = plan;
        self.readings.push(reading);
        Ok(())
    }

    pub(crate) fn meaning(&self, slot: usize) -> Option<Meaning> {
        let reading = self.readings.iter().find(|reading| reading.slot == slot);
        reading.map(|reading| reading.rule.meaning())
    }

    /// Takes over the choice of a context from the one of `earlier` that has its device.
    pub(crate) fn keep_context_of(&mut self, earlier: &[Self]) {
        let same = earlier
            .iter()
            .find(|it| it.device.number == self.device.number);
        self.chosen = same.and_then(|it| it.chosen).or(self.chosen);
    }

    /// Has each start count in the context that is current then.
    pub fn unbind(&mut self) {
        self.chosen = None;
    }

    /// After an error, [`end`](Self::end) must follow.
    pub fn start(&mut self) -> Result<()> {
        for reading in &mut self.readings {
            reading.total = Total::default();
        }
        let session = self.device.claim(&self.plan, self.chosen)?;
        lock(self.session.insert(session)).begin()
    }

    /// Takes in what was counted since the last call.
    pub fn update(&mut self, go_on: bool) -> Result<()> {
        let interval = self
            .session
            .as_ref()
            .map(|session| lock(session).interval(go_on));
        let Some(values) = interval.transpose()?.flatten() else {
            return Ok(());
        };
        self.readings.iter_mut().try_for_each(|reading| {
            let (value, weight) = (values[reading.value], reading.weight.map(|at| values[at]));
            let added = reading
                .total
                .add(&reading.rule, value, weight.unwrap_or(0.0));
            added.ok_or_else(|| {
                let message = format!(
                    "CUPTI has no usable value for {} (it gave {value}); the device may not offer \
                     its counters, or share them with other users",
                    self.plan[reading.value]
                );
                Error::new(ErrorKind::CountsLost, message)
            })
        })
    }

    /// Puts each metric's total at its slot.
    pub fn write(&self, values: &mut [i64]) {
        for reading in &self.readings {
            values[reading.slot] = reading.total.raw(&reading.rule);
        }
    }

    /// Starts the floats again from zero. A ratio has no baseline, and subtracting one from an
    /// amount could leave it just under the integer that C is to get.
    pub(crate) fn clear_floats(&mut self, baselines: &mut [i64]) {
        for reading in &mut self.readings {
            if reading.rule != Rule::Count {
                (reading.total, baselines[reading.slot]) = (Total::default(), 0);
            }
        }
    }

    /// Stops, and frees the device's counters for others.
    pub fn end(&mut self) {
        if let Some(session) = self.session.take() {
            lock(&session).end();
        }
    }
}

/// Checks that `metrics` fit into one pass on each device. Unlike an add, this needs no context.
pub(crate) fn check_passes(metrics: &[Metric]) -> Result<()> {
    let devices = metrics
        .iter()
        .map(|metric| (metric.device.number, metric.device));
    for device in BTreeMap::from_iter(devices).into_values() {
        let own = metrics
            .iter()
            .filter(|metric| metric.device.number == device.number);
        let names: BTreeSet<_> = own.flat_map(Metric::needs).cloned().collect();
        let passes = device.passes(&Vec::from_iter(names))?;
        if passes > 1 {
            let message = format!(
                "the counters of device {} need {passes} passes over the kernels, and only one is \
                 made; count them in separate runs",
                device.number
            );
            return Err(Error::new(ErrorKind::MultiplePasses, message));
        }
    }
    Ok(())
}

/// The plan for `metric` together with the `earlier` ones, if they fit into one pass.
fn extend(earlier: &[String], metric: &Metric, slot: usize) -> Result<(Vec<String>, Reading)> {
    let mut metrics = earlier.to_vec();
    let mut place = |name: &String| {
        let known = metrics.iter().position(|known| known == name);
        known.unwrap_or_else(|| {
            metrics.push(name.clone());
            metrics.len() - 1
        })
    };
    let reading = Reading {
        slot,
        value: place(&metric.name),
        weight: metric.rule.weight().map(place),
        rule: metric.rule.clone(),
        total: Total::default(),
    };
    let plan = metric.device.plan(&metrics)?;
    if plan.passes <= 1 {
        return Ok((metrics, reading));
    }
    let alone: Vec<_> = metric.needs().cloned().collect();
    let message = match metric.device.plan(&alone)?.passes {
        ..=1 => format!(
            "together with the set's other metrics it needs {} passes over the kernels, and only \
             one is made; count it in another run",
            plan.passes
        ),
        passes => format!(
            "it needs {passes} passes over the kernels, and only one is made; count its parts in \
             separate runs, or use Nsight Compute, which replays kernels"
        ),
    };
    Err(Error::new(ErrorKind::MultiplePasses, message))
}
