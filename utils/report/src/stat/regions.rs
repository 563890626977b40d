//! A report as the merge sees it.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};

use super::totals::Totals;
use super::{Event, Meaning, Report, Thread, Value};
use crate::limits;
use crate::merge::measurement::Measurement;
use crate::merge::paths::ROOT;
use crate::merge::{Merger, Place};
use crate::summary::{Column, Kind, Summary};

impl Report {
    /// The whole command, its regions, and what a reader must know.
    pub(crate) fn to_measurement(&self) -> Result<Measurement> {
        let mut file = self.regions()?;
        let mut samples = self.runs.iter();
        ensure!(
            samples.all(|sample| sample.values.len() <= self.events.len()),
            "it is damaged: a run has more values than there are events"
        );
        let events = Totals::of_events(self, &self.runs);
        for (column, total) in file.events_mut().zip(&events) {
            column.estimate |= total.coverage < 1.0 && total.value.is_some();
        }
        if !self.runs.is_empty() {
            let time: f64 = self.runs.iter().map(|run| run.nanoseconds as f64).sum();
            let fixed = [1.0, time / self.runs.len() as f64];
            let means = (events.iter()).map(|total| total.value.map_or(f64::NAN, Value::to_float));
            file.whole = Some(fixed.into_iter().chain(means).collect());
        }
        file.command = self.command.clone();
        file.notes = self.remarks();
        Ok(file)
    }

    /// The regions of all processes and threads in one tree.
    pub(super) fn merged_regions(&self) -> Result<Summary> {
        let mut merger = Merger::new(1);
        merger.add(self.regions()?, &Place::default())?;
        Ok(merger.finish())
    }

    fn regions(&self) -> Result<Measurement> {
        let mut file = Measurement::new(self.events.iter().map(column))?;
        let mut names = HashSet::new();
        for Event { name, .. } in &self.events {
            ensure!(names.insert(name), "it has two events called {name}");
        }
        limits::check_size(0, file.columns.len() + self.metrics.len())?;
        file.metrics = self.metrics.iter().map(Column::from).collect();
        for process in &self.processes {
            for (index, column) in file.events_mut().enumerate() {
                column.estimate |= process.estimated.contains(&index);
            }
            file.processes.push(Vec::new());
            for thread in &process.threads {
                self.add_thread(&mut file, thread)?;
            }
        }
        Ok(file)
    }

    fn add_thread(&self, file: &mut Measurement, thread: &Thread) -> Result<()> {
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
            file.add(path, &row, region.unfinished > 0)?;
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

fn column(event: &Event) -> Column {
    let kind = match event.meaning {
        Meaning::Count => Kind::Count,
        Meaning::Gauge => Kind::Gauge,
    };
    let usual = Column::event(&event.name, &event.component, kind, &event.unit);
    Column {
        node_wide: event.node_wide,
        process_wide: event.process_wide || usual.process_wide,
        ..usual
    }
}
