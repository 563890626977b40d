//! Folds measurements, one at a time, into statistics over ranks and threads. Memory grows with the
//! number of paths, and not with that of ranks.

mod bins;
mod columns;
pub(crate) mod measurement;
mod notes;
pub(crate) mod paths;
mod placement;
mod pool;
mod ranks;
mod series;

use std::collections::BTreeMap;
use std::mem;

use anyhow::Result;

use crate::limits;
use crate::summary::{Cell, Level, Measure, Row, Summary, mpi};
use bins::Bins;
use columns::Columns;
pub(crate) use columns::bind;
use measurement::Measurement;
pub(crate) use notes::Notes;
use paths::{PathId, Paths, ROOT};
pub(crate) use placement::Affinity;
use placement::Placement;
use pool::{Pool, Rows, Shared};
pub(crate) use ranks::Ranks;
use series::Series;

/// Whose measurement is merged. The files of a rank must follow each other, as must the ranks of a
/// host.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Place {
    /// Empty if it is not known.
    pub(crate) host: String,
    pub(crate) rank: u32,
    /// How many ranks have a lower number. No two ranks share a position.
    pub(crate) position: usize,
}

pub(crate) struct Merger {
    /// Its counts, and the command. The rest comes at the end.
    summary: Summary,
    columns: Columns,
    paths: Paths,
    cells: Cells,
    bins: Bins,
    notes: Notes,
    failures: Notes,
    /// The rank that `rank` holds, and the host that `host` holds.
    place: Option<Place>,
    rank: Pool,
    host: Pool,
    total: Pool,
    series: Series,
    placement: Placement,
    /// By name, each with the seconds of the present rank.
    mpi: BTreeMap<String, (mpi::Function, Option<f64>)>,
}

impl Merger {
    pub(crate) fn new(ranks: usize) -> Self {
        Self {
            summary: Summary::default(),
            columns: Columns::default(),
            paths: Paths::default(),
            cells: Cells::default(),
            bins: Bins::new(ranks),
            notes: Notes::default(),
            failures: Notes::default(),
            place: None,
            rank: Pool::default(),
            host: Pool::default(),
            total: Pool::default(),
            series: Series::default(),
            placement: Placement::default(),
            mpi: BTreeMap::new(),
        }
    }

    /// After an error nothing of `file` has been merged.
    pub(crate) fn add(&mut self, mut file: Measurement, place: &Place) -> Result<()> {
        let (paths, columns) = (
            self.paths.len_with(&file.paths),
            self.columns.len_with(&file)?,
        );
        limits::check_tree(paths, 0)?;
        limits::check_size(paths, columns)?;

        self.move_to(Some(place));
        let paths = self.paths.adopt(&file.paths)?;
        let places = self.columns.adopt(&file);
        let width = self.columns.all.len();
        let widened = |row: &[f64]| {
            let mut ours = vec![f64::NAN; width];
            (places.iter().zip(row)).for_each(|(&place, &value)| ours[place] = value);
            ours
        };
        self.cells.by_path.resize_with(self.paths.len(), Vec::new);
        if let Some((whole, timeline)) = &file.whole {
            let rows = [widened(whole), widened(&[])];
            (self.rank).add(ROOT, rows, *timeline, &self.columns.all, Shared::Rank);
            self.series.add(&file.series, &self.columns, widened);
        }
        for threads in mem::take(&mut file.processes) {
            let mut process = Pool::default();
            for thread in threads.into_iter().filter(|thread| !thread.is_empty()) {
                self.summary.threads += 1;
                let exclusive = file.exclusive(&thread);
                let exclusive = exclusive.chunks(file.columns.len());
                for ((path, record), exclusive) in thread.into_iter().zip(exclusive) {
                    let rows = [widened(&record.inclusive), widened(exclusive)];
                    let path = paths[path];
                    for (measure, value) in self.cells.measures(&self.columns, path, &rows) {
                        measure.add(Level::Thread, value, place.rank);
                    }
                    process.add(
                        path,
                        rows,
                        record.timeline,
                        &self.columns.all,
                        Shared::Process,
                    );
                }
            }
            self.rank
                .absorb(&mut process, &self.columns.all, Shared::Rank);
        }
        self.placement.add(file.affinity, place.rank);
        for function in file.mpi {
            if self.mpi.len() < limits::COLUMNS || self.mpi.contains_key(&function.name) {
                let (sum, seconds) = self.mpi.entry(function.name).or_default();
                sum.calls = sum.calls.saturating_add(function.calls);
                sum.bytes = sum.bytes.saturating_add(function.bytes);
                *seconds.get_or_insert(0.0) += function.nanoseconds as f64 / 1e9;
            }
        }
        for note in file.notes {
            self.notes.add(note, place.rank);
        }
        if let Some(failure) = file.failure {
            self.failures.add(failure, place.rank);
        }
        if self.summary.command.is_empty() {
            self.summary.command = file.command;
        }
        self.summary.files += 1;
        Ok(())
    }

    /// Finishes the rank and the host, unless `next` continues them.
    fn move_to(&mut self, next: Option<&Place>) {
        if self.place.as_ref() == next {
            return;
        }
        let Some(place) = mem::replace(&mut self.place, next.cloned()) else {
            return;
        };
        self.finish_rank(&place);
        if next.is_none_or(|next| next.host != place.host) {
            self.summary.hosts += usize::from(!place.host.is_empty());
            (self.total).absorb(&mut self.host, &self.columns.all, Shared::Nothing);
            self.series.finish_host(&self.columns);
            self.placement.finish_host(&place);
        }
    }

    fn finish_rank(&mut self, place: &Place) {
        let plotted = self.columns.all.iter().filter(|it| !it.is_optional);
        let plots = 2 * self.paths.len() * plotted.count();
        while self.bins.is_too_fine(plots) {
            self.bins.widen(self.cells.all());
        }
        self.bins.enter(place.position, place.rank);
        self.summary.ranks += 1;
        for (function, seconds) in self.mpi.values_mut() {
            seconds
                .take()
                .inspect(|&it| function.seconds.add(it, place.rank));
        }
        let shared = match place.host.as_str() {
            "" => Shared::Unknown,
            _ => Shared::Host,
        };
        for (path, rows, timeline) in mem::take(&mut self.rank).into_rows(&self.columns.all) {
            for (measure, value) in self.cells.measures(&self.columns, path, &rows) {
                measure.add(Level::Rank, value, place.rank);
                self.bins.add(measure, place.position, value);
            }
            self.host
                .add(path, rows, timeline, &self.columns.all, shared);
        }
    }

    pub(crate) fn finish(mut self) -> Summary {
        self.move_to(None);
        self.cells.by_path.resize_with(self.paths.len(), Vec::new);
        for (path, rows, _) in self.total.into_rows(&self.columns.all) {
            for (measure, value) in self.cells.measures(&self.columns, path, &rows) {
                measure.add(Level::Total, value, 0);
            }
        }
        let bins = self.bins.finish(self.cells.all());
        let order = self.columns.order();
        let (intervals, repeats) = self.series.finish(&self.columns, &order);
        let functions = self
            .mpi
            .into_iter()
            .map(|(name, (it, _))| mpi::Function { name, ..it });
        let mut mpi = Vec::from_iter(functions);
        let sum = |it: &mpi::Function| it.seconds.mean() * f64::from(it.seconds.count);
        mpi.sort_by(|a, b| sum(b).total_cmp(&sum(a)));
        let mut summary = Summary {
            mpi,
            findings: self.placement.findings(),
            regions: tree(&self.paths, self.cells.by_path, &order),
            notes: self.notes.finish(self.summary.ranks),
            failures: Some(self.failures.finish(self.summary.ranks)),
            columns: self.columns.finish(&order),
            intervals,
            repeats,
            bins,
            ..self.summary
        };
        summary.efficiency = summary.efficiency();
        summary
    }
}

#[derive(Default)]
struct Cells {
    /// By path, then by column.
    by_path: Vec<Vec<Cell>>,
    /// Room for the rows that are being added.
    completed: Rows,
}

impl Cells {
    /// Each measure of `path`, with the value that `rows` give it.
    fn measures<'a>(
        &'a mut self,
        columns: &Columns,
        path: PathId,
        rows: &Rows,
    ) -> impl Iterator<Item = (&'a mut Measure, f64)> + use<'a> {
        for (completed, row) in self.completed.iter_mut().zip(rows) {
            completed.clone_from(row);
            columns.complete(completed);
        }
        let cells = &mut self.by_path[path];
        cells.reserve_exact(columns.all.len() - cells.len());
        cells.resize_with(columns.all.len(), Cell::default);
        let values = self.completed[0].iter().zip(&self.completed[1]);
        (cells.iter_mut().zip(values)).flat_map(|(cell, (&inclusive, &exclusive))| {
            [
                (&mut cell.inclusive, inclusive),
                (&mut cell.exclusive, exclusive),
            ]
        })
    }

    fn all(&mut self) -> impl Iterator<Item = &mut Measure> {
        let cells = self.by_path.iter_mut().flatten();
        cells.flat_map(|cell| [&mut cell.inclusive, &mut cell.exclusive])
    }
}

/// The rows of a summary, with the cells of each in `order`.
fn tree(paths: &Paths, mut cells: Vec<Vec<Cell>>, order: &[usize]) -> Vec<Row> {
    let has_whole = !cells[ROOT].is_empty();
    let mut positions = vec![None; paths.len()];
    let mut rows = Vec::with_capacity(paths.len());
    for path in paths
        .in_tree_order()
        .into_iter()
        .skip(usize::from(!has_whole))
    {
        let mut own = mem::take(&mut cells[path]);
        let cell = |&place: &usize| own.get_mut(place).map(mem::take).unwrap_or_default();
        let values = order.iter().map(cell).collect();
        if path != ROOT {
            positions[path] = Some(rows.len());
        }
        rows.push(Row {
            name: paths.name(path).into(),
            parent: positions[paths.parent(path)],
            whole: path == ROOT,
            values,
        });
    }
    rows
}
