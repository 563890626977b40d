//! Takes samples of the events that `papi stat` asks for.

#![forbid(unsafe_code)]

use std::sync::OnceLock;

use rpapi_os::descriptors;

use super::Process;
use crate::regions::columns::{CLOCKS, Column, read_clocks};
use crate::regions::counters::Counters;
use crate::regions::options::Options;
use crate::{ErrorKind, EventCode, Result};

/// What a sample is of, beside a thread's counters.
#[derive(Clone, Copy)]
pub(in crate::regions) struct Probe {
    pub(in crate::regions) process: &'static Process,
    /// One for each event of the plan.
    pub(in crate::regions) columns: &'static [Column],
}

/// Makes a column for each event of the plan, and opens the counters of the first thread. They are
/// multiplexed only if they must be, since the estimate of a short region says little.
pub(in crate::regions) fn choose(
    process: &'static Process,
    options: &mut Options,
) -> Result<(Counters, Vec<Column>)> {
    let plan = process.plan;
    let column = |(position, name): (usize, &str)| {
        let named = (position < plan.of_threads.len()).then(|| look_up(name));
        let report = |error: &_| process.report_failure(position, error);
        Column {
            name: name.into(),
            code: named.and_then(|named| named.inspect_err(report).ok()),
            component: "",
            mode: None,
            meaning: OnceLock::new(),
            weight: None,
            warned: false.into(),
            process: Some(process),
        }
    };
    let columns: Vec<_> = plan.names().enumerate().map(column).collect();
    (options.domain, options.multiplex) = (Some(plan.domain), false);
    let (mut counters, refusals) = Counters::try_to_open(options, &columns)?;
    if (refusals.iter()).any(|(_, error)| error.kind() == ErrorKind::Conflict) {
        options.multiplex = true;
        counters = Counters::open(options, &columns)?;
    } else {
        Counters::tell_of(&refusals, &columns);
    }
    Ok((counters, columns))
}

/// Naming an event starts its component, for which a library such as NVML may open its devices.
fn look_up(name: &str) -> Result<EventCode> {
    match name.contains(":::") {
        true => descriptors::placing_all(|| EventCode::named(name)),
        false => EventCode::named(name),
    }
}

impl Probe {
    /// The columns of a thread's own counters.
    pub(in crate::regions) fn of_threads(self) -> &'static [Column] {
        &self.columns[..self.process.plan.of_threads.len()]
    }

    /// Samples as a region begins. The thread's counters are read last here and first at the end,
    /// so that they do not count the reading of the others.
    pub(in crate::regions) fn begin(self, counters: &mut Counters, sample: &mut [i64]) {
        let (clocks, own, shared) = self.split(sample);
        self.read_shared(shared);
        clocks.copy_from_slice(&read_clocks());
        counters.read(self.of_threads(), own);
    }

    /// Samples as a region ends.
    pub(in crate::regions) fn end(self, counters: &mut Counters, sample: &mut [i64]) {
        let (clocks, own, shared) = self.split(sample);
        counters.read(self.of_threads(), own);
        clocks.copy_from_slice(&read_clocks());
        self.read_shared(shared);
    }

    fn read_shared(self, values: &mut [i64]) {
        if !values.is_empty() {
            let columns = &self.columns[self.of_threads().len()..];
            self.process.read_totals(columns, values);
        }
    }

    fn split(self, sample: &mut [i64]) -> (&mut [i64], &mut [i64], &mut [i64]) {
        let (clocks, events) = sample.split_at_mut(CLOCKS.len());
        let (own, shared) = events.split_at_mut(self.of_threads().len());
        (clocks, own, shared)
    }
}
