//! A report as the merge sees it.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use rpapi_highlevel::regions::Timeline;

use super::other_threads::OtherThreads;
use super::totals::Totals;
use super::{Event, Meaning, Process, Report, Sample, Thread, Value};
use crate::limits;
use crate::merge::measurement::Measurement;
use crate::merge::paths::ROOT;
use crate::merge::{Affinity, Merger, Place};
use crate::summary::{Column, Combination, Kind, Summary};

/// What the kernel tells of a command that has ended: a name, a unit, and the value of a run.
type Usage = (&'static str, &'static str, fn(&Sample) -> Option<u64>);

const USAGE: [Usage; 3] = [
    ("user time", "ns", |run| run.user_nanoseconds),
    ("system time", "ns", |run| run.system_nanoseconds),
    ("peak memory", "B", |run| run.peak_memory),
];

fn mean(values: impl Iterator<Item = f64> + Clone) -> f64 {
    values.clone().sum::<f64>() / values.count() as f64
}

impl Report {
    /// The whole command with its runs and intervals, its regions, and what a reader must know.
    pub(crate) fn to_measurement(&self) -> Result<Measurement> {
        let mut samples = self.runs.iter();
        ensure!(
            samples.all(|sample| sample.values.len() <= self.events.len()),
            "it is damaged: a run has more values than there are events"
        );
        let (mut file, row) = (self.whole_and_regions()?, self.row_of_whole());
        let events = Totals::of_events(self, &self.runs);
        for (column, total) in file.events_mut().zip(&events) {
            column.estimate |= total.coverage < 1.0 && total.value.is_some();
        }
        limits::check_size(self.runs.len() + self.intervals.len(), file.columns.len())?;
        if self.runs.len() > 1 {
            file.series.runs = self.runs.chunks(1).map(&row).collect();
        }
        let interval = |it: &super::Interval| {
            (
                it.end_nanoseconds as f64,
                row(std::slice::from_ref(&it.sample)),
            )
        };
        file.series.intervals = self.intervals.iter().map(interval).collect();
        file.command = self.command.clone();
        file.start = self.started_raw_nanoseconds.filter(|&it| it >= 0);
        file.notes.splice(..0, self.remarks());
        file.failure = self.failure();
        Ok(file)
    }

    /// Those parts of [`USAGE`] that any run has.
    fn usage(&self) -> Vec<&'static Usage> {
        let is_known = |(.., value): &&Usage| self.runs.iter().any(|run| value(run).is_some());
        USAGE.iter().filter(is_known).collect()
    }

    /// Makes a row of the whole command from the mean of some samples.
    fn row_of_whole(&self) -> impl Fn(&[Sample]) -> Vec<f64> {
        let (usage, other_threads) = (self.usage(), OtherThreads::new(self));
        move |samples: &[Sample]| {
            let totals = Totals::of_events(self, samples).into_iter();
            let events: Vec<_> = totals
                .map(|it| it.value.map_or(f64::NAN, Value::to_float))
                .collect();
            let of_usage =
                |(.., value): &&Usage| mean(samples.iter().filter_map(value).map(|it| it as f64));
            let fixed = [1.0, mean(samples.iter().map(|it| it.nanoseconds as f64))];
            let rest = [other_threads.of_whole(&events)]
                .into_iter()
                .chain(usage.iter().map(of_usage));
            Vec::from_iter(fixed.into_iter().chain(events).chain(rest))
        }
    }

    fn whole_and_regions(&self) -> Result<Measurement> {
        let (mut file, row) = (self.regions(&self.usage())?, self.row_of_whole());
        file.whole = (!self.runs.is_empty()).then(|| (row(&self.runs), self.timeline()));
        file.mpi.clone_from(&self.mpi);
        file.affinity = Affinity {
            cpus: self.cpus.clone(),
            threads: self
                .processes
                .iter()
                .map(threads_at_once)
                .max()
                .unwrap_or(0),
        };
        Ok(file)
    }

    /// That of the whole command, by the wall clock, if it was run once.
    fn timeline(&self) -> Option<Timeline> {
        let [run] = &self.runs[..] else { return None };
        let first = self.started_microseconds?.checked_mul(1000)?;
        let last = i64::try_from(first.checked_add(run.nanoseconds)?).ok()?;
        Some(Timeline::of(first as i64, last))
    }

    /// The whole command, and the regions of all its processes and threads in one tree.
    pub(super) fn merged(&self) -> Result<Summary> {
        let place = Place {
            rank: self.rank.unwrap_or(0),
            ..Place::default()
        };
        let mut merger = Merger::new(1);
        merger.add(self.whole_and_regions()?, &place)?;
        Ok(merger.finish())
    }

    fn regions(&self, usage: &[&Usage]) -> Result<Measurement> {
        let mut other_threads = OtherThreads::new(self);
        let events = self
            .events
            .iter()
            .map(column)
            .chain([other_threads.column()]);
        let mut file = Measurement::new(events.chain(usage.iter().copied().map(usage_column)))?;
        let mut names = HashSet::new();
        for Event { name, .. } in &self.events {
            ensure!(names.insert(name), "it has two events called {name}");
        }
        limits::check_size(0, file.columns.len() + self.metrics.len())?;
        file.metrics = self.metrics.iter().map(Column::from).collect();
        let mut with_others = None;
        for process in &self.processes {
            for (index, column) in file.events_mut().take(self.events.len()).enumerate() {
                column.estimate |= process.estimated.contains(&index);
            }
            file.processes.push(Vec::new());
            for thread in &process.threads {
                self.add_thread(&mut file, thread, &mut other_threads)?;
            }
            with_others = with_others.or(other_threads.finish_process());
        }
        if let Some(path) = with_others {
            file.events_mut()
                .for_each(|column| column.is_optional = false);
            file.notes.push(format!(
                "Other threads ran during the region \"{}\", but its counts cover only the thread \
                 that began it; papi stat --threads all counts every thread",
                file.paths.name(path)
            ));
        }
        Ok(file)
    }

    fn add_thread(
        &self,
        file: &mut Measurement,
        thread: &Thread,
        others: &mut OtherThreads,
    ) -> Result<()> {
        file.begin_thread();
        let mut paths = Vec::with_capacity(thread.regions.len());
        let mut row = Vec::new();
        for region in &thread.regions {
            let parent = region.parent.map_or(Some(&ROOT), |index| paths.get(index));
            let parent = *parent.context("it is damaged: a region comes before its parent")?;
            let path = file.paths.child(parent, &region.name)?;
            paths.push(path);
            row.clear();
            row.extend([region.calls as f64, region.nanoseconds as f64]);
            row.extend((0..self.events.len()).map(|index| Value::at(&region.values, index)));
            row.push(others.add(path, region));
            row.resize(file.columns.len(), f64::NAN);
            file.add(path, &row, region.unfinished > 0)?;
            if let Some(timeline) = region.timeline {
                file.add_timeline(path, timeline);
            }
        }
        Ok(())
    }

    /// Names the calls that never ended, if there are any.
    pub(super) fn unfinished(&self) -> Option<String> {
        let threads = self.processes.iter().flat_map(|process| &process.threads);
        let regions = threads.flat_map(|thread| &thread.regions);
        let mut open = regions.filter(|region| region.unfinished > 0);
        let calls = (open.clone().map(|region| region.unfinished)).fold(0, u64::saturating_add);
        let first = &open.next()?.name;
        Some(match calls {
            1 => format!("A call of the region \"{first}\" never ended, and is left out"),
            _ => format!(
                "{calls} calls of regions, such as \"{first}\", never ended, and are left out"
            ),
        })
    }
}

/// How many threads of a process have run side by side, in outermost regions that cover most of the same time.
fn threads_at_once(process: &Process) -> usize {
    let busy = |thread: &Thread| {
        let outermost = thread.regions.iter().filter(|it| it.parent.is_none());
        let timeline = outermost
            .clone()
            .filter_map(|it| it.timeline)
            .reduce(Timeline::union)?;
        Some((
            outermost.map(|it| it.nanoseconds as f64).sum::<f64>(),
            timeline,
        ))
    };
    let threads = Vec::from_iter(process.threads.iter().filter_map(busy));
    let all = threads.iter().map(|it| it.1).reduce(Timeline::union);
    threads
        .iter()
        .filter(|(time, _)| all.is_some_and(|all| 2.0 * time > all.span() as f64))
        .count()
}

fn column(event: &Event) -> Column {
    let kind = match event.meaning {
        Meaning::Count => Kind::Count,
        Meaning::Gauge => Kind::Gauge,
    };
    let usual = Column::event(&event.name, &event.component, kind, &event.unit);
    Column {
        node_wide: event.node_wide,
        process_wide: event.process_wide || usual.process_wide,
        formula: event.formula.clone(),
        ..usual
    }
}

fn usage_column(&(name, unit, _): &Usage) -> Column {
    let (kind, combination) = match unit {
        "B" => (Kind::Gauge, Combination::Highest),
        _ => (Kind::Count, Combination::Usual),
    };
    Column {
        combination,
        usage: true,
        ..Column::new(name, kind, unit)
    }
}
