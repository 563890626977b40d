//! What one file holds, whatever its format. A file is read whole into this before it is merged, so
//! one that turns out to be damaged leaves no trace.

use std::iter;

use anyhow::Result;
use rpapi_highlevel::regions::Timeline;

use super::Affinity;
use super::paths::{ByPath, PathId, Paths, ROOT};
use crate::summary::{Column, Combination, Kind};
use crate::{MpiFunction, limits};

/// The places in a row of values. The events follow.
pub(crate) const CALLS: usize = 0;
pub(crate) const TIME: usize = 1;
pub(crate) const FIRST_EVENT: usize = 2;

/// In a row of values NaN stands for unknown, and time is in nanoseconds, so that it adds up exactly.
#[derive(Clone, Debug, Default)]
pub(crate) struct Measurement {
    pub(crate) command: Vec<String>,
    /// Calls, time and the events.
    pub(crate) columns: Vec<Column>,
    pub(crate) metrics: Vec<Column>,
    pub(crate) paths: Paths,
    /// The row of the whole command, and when that ran.
    pub(crate) whole: Option<(Vec<f64>, Option<Timeline>)>,
    pub(crate) series: Series,
    /// Whether any region may lie inside any other.
    pub(crate) is_flat: bool,
    /// The threads of each process.
    pub(crate) processes: Vec<Vec<Records>>,
    pub(crate) notes: Vec<String>,
    /// Says so if the command has not succeeded.
    pub(crate) failure: Option<String>,
    pub(crate) mpi: Vec<MpiFunction>,
    pub(crate) affinity: Affinity,
    /// When the command began, by the clock of the timelines.
    pub(crate) start: Option<i64>,
    records: usize,
}

/// Further rows of the whole command.
#[derive(Clone, Debug, Default)]
pub(crate) struct Series {
    /// Each after the time of its end.
    pub(crate) intervals: Vec<(f64, Vec<f64>)>,
    /// Empty unless there were several.
    pub(crate) runs: Vec<Vec<f64>>,
}

/// What one thread measured.
pub(crate) type Records = ByPath<Record>;

/// The finished calls of one path on one thread.
#[derive(Clone, Debug)]
pub(crate) struct Record {
    pub(crate) inclusive: Vec<f64>,
    /// Whether its children may have run in a call that never ended.
    pub(crate) has_unfinished: bool,
    pub(crate) timeline: Option<Timeline>,
}

impl Measurement {
    pub(crate) fn new(events: impl IntoIterator<Item = Column>) -> Result<Self> {
        let fixed = [
            Column::new("calls", Kind::Calls, ""),
            Column::new(crate::formula::TIME, Kind::Time, "s"),
        ];
        let columns: Vec<_> = fixed.into_iter().chain(events).collect();
        limits::check_size(0, columns.len())?;
        Ok(Self {
            columns,
            ..Self::default()
        })
    }

    pub(crate) fn events_mut(&mut self) -> impl Iterator<Item = &mut Column> {
        self.columns.iter_mut().skip(FIRST_EVENT)
    }

    /// Adds a thread to the last process. One without regions takes no room.
    pub(crate) fn begin_thread(&mut self) {
        if let Some(threads) = self.processes.last_mut()
            && threads.last().is_none_or(|last| !last.is_empty())
        {
            threads.push(Records::default());
        }
    }

    /// Adds calls of `path` to the last thread. A sum that lacks one of its terms is unknown.
    pub(crate) fn add(&mut self, path: PathId, row: &[f64], has_unfinished: bool) -> Result<()> {
        let thread = self
            .processes
            .last_mut()
            .and_then(|threads| threads.last_mut());
        let Some(thread) = thread.filter(|_| row[CALLS] > 0.0) else {
            return Ok(());
        };
        let Some(record) = thread.get_mut(&path) else {
            let record = Record {
                inclusive: row.to_vec(),
                has_unfinished,
                timeline: None,
            };
            thread.insert(path, record);
            self.records += 1;
            return limits::check_size(self.records, row.len());
        };
        record.has_unfinished |= has_unfinished;
        let share_of = |place: usize| row[place] / (record.inclusive[place] + row[place]);
        let share = Some(share_of(TIME))
            .filter(|it| it.is_finite())
            .unwrap_or(share_of(CALLS));
        for ((sum, &value), column) in record.inclusive.iter_mut().zip(row).zip(&self.columns) {
            match (column.kind, column.combination) {
                (_, Combination::Unknown) => *sum = f64::NAN,
                (_, Combination::MeanOfCalls) => *sum += (value - *sum) * share,
                (Kind::Gauge, _) if value.is_nan() => {}
                (Kind::Gauge, _) => *sum = value,
                _ => *sum += value,
            }
        }
        Ok(())
    }

    /// Says when some of the last thread's calls of `path` ran.
    pub(crate) fn add_timeline(&mut self, path: PathId, timeline: Timeline) {
        let thread = self.processes.last_mut().and_then(|it| it.last_mut());
        if let Some(record) = thread.and_then(|thread| thread.get_mut(&path)) {
            record.timeline = Some(record.timeline.map_or(timeline, |it| it.union(timeline)));
        }
    }

    /// The rows of a thread's paths without their children, one after the other.
    pub(super) fn exclusive(&self, thread: &Records) -> Vec<f64> {
        let width = self.columns.len();
        let wholes = || thread.values().flat_map(|record| &record.inclusive);
        let mut rows: Vec<_> = wholes().copied().collect();
        if self.is_flat {
            rows.fill(f64::NAN);
        }
        for (&path, child) in thread {
            let above = |&path: &PathId| Some(self.paths.parent(path)).filter(|&it| it != ROOT);
            let mut ancestors = iter::successors(above(&path), above);
            if let Some((index, _, parent)) = ancestors.find_map(|path| thread.get_full(&path)) {
                let row = &mut rows[index * width..][..width];
                match parent.has_unfinished {
                    true => row.fill(f64::NAN),
                    false => (row.iter_mut().zip(&child.inclusive)).for_each(|(a, b)| *a -= b),
                }
            }
        }
        let columns = self.columns.iter().cycle();
        for ((rest, &whole), column) in rows.iter_mut().zip(wholes()).zip(columns) {
            *rest = remainder(*rest, whole, column.kind);
        }
        rows
    }
}

/// `rest` is what the children leave of `whole`.
fn remainder(rest: f64, whole: f64, kind: Kind) -> f64 {
    const ROUNDING: f64 = 1e-12;
    if !matches!(kind, Kind::Time | Kind::Count) {
        f64::NAN
    } else if rest.abs() < whole.abs() * ROUNDING && rest.abs() < 1.0 {
        0.0
    } else if rest < 0.0 && whole >= 0.0 {
        // A child outlasted its parent, so the parent's own share cannot be told.
        f64::NAN
    } else {
        rest
    }
}
