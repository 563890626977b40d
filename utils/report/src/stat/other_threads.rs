//! Shows when a region's counts leave out work that other threads of its process did meanwhile, as around a
//! parallel loop.

use super::{Region, Report, Value};
use crate::merge::paths::{ByPath, PathId};
use crate::summary::{Column, Kind};

/// The kernel adds up other threads' time at its ticks, so less time than this says nothing.
const LEAST_NS: f64 = 10e6;
/// The share of a region's own time from which the rest is worth showing.
const NOTABLE: f64 = 0.1;

pub(super) struct OtherThreads {
    /// The position of the event that counts CPU time, if there is one.
    clock: Option<usize>,
    /// For each path of the present process: its threads' own CPU time, and the most that the process had.
    sums: ByPath<(f64, f64)>,
}

impl OtherThreads {
    pub(super) fn new(report: &Report) -> Self {
        let is_clock = |event: &super::Event| {
            let name = event.name.to_ascii_uppercase().replace('_', "-");
            event.component == "perf_event"
                && (name.contains("TASK-CLOCK") || name.contains("CPU-CLOCK"))
        };
        Self {
            clock: report.events.iter().position(is_clock),
            sums: ByPath::default(),
        }
    }

    pub(super) fn column(&self) -> Column {
        let name = self
            .clock
            .map_or("other threads' CPU time", |_| "process CPU time");
        Column {
            process_wide: true,
            is_optional: true,
            ..Column::new(name, Kind::Count, "ns")
        }
    }

    /// The column's value for the whole command.
    pub(super) fn of_whole(&self, events: &[f64]) -> f64 {
        self.clock.map_or(f64::NAN, |clock| events[clock])
    }

    /// The column's value for a region of one thread.
    pub(super) fn add(&mut self, path: PathId, region: &Region) -> f64 {
        let (time, others) = (
            region.nanoseconds as f64,
            region.other_threads_nanoseconds as f64,
        );
        let own = self.clock.map(|clock| Value::at(&region.values, clock));
        let busy = own.filter(|own| own.is_finite()).unwrap_or(time);
        let (threads, process) = self.sums.entry(path).or_default();
        *threads += busy;
        match time >= LEAST_NS {
            true => *process = process.max(busy + others),
            false => return f64::NAN,
        }
        own.unwrap_or(0.0) + others
    }

    /// Ends a process, and gives the first path whose threads had notably less CPU time than that.
    pub(super) fn finish_process(&mut self) -> Option<PathId> {
        let differs =
            |(threads, process): (f64, f64)| process - threads >= LEAST_NS.max(NOTABLE * threads);
        self.sums
            .drain(..)
            .find_map(|(path, sums)| differs(sums).then_some(path))
    }
}
