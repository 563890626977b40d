//! Takes the files of single ranks apart, after a merge that has had them.

use std::collections::HashMap;

use anyhow::Result;

use super::columns::Columns;
use super::measurement::{CALLS, Measurement};
use super::paths::{Paths, ROOT};
use super::{Merger, Place};
use crate::summary::ranks::{Rank, Thread, Values, When};
use crate::summary::{Column, Interval, Number, Scope, Summary};

pub(crate) struct Ranks<'a> {
    summary: &'a Summary,
    paths: Paths,
    /// The summary's row for each path.
    rows: Vec<Option<usize>>,
    kept: Vec<Rank>,
}

/// The path of each of a summary's rows.
fn adopt(paths: &mut Paths, summary: &Summary) -> Result<Vec<usize>> {
    let mut all = Vec::with_capacity(summary.regions.len());
    for row in &summary.regions {
        all.push(match row.whole {
            true => ROOT,
            false => paths.child(row.parent.map_or(ROOT, |it| all[it]), &row.name)?,
        });
    }
    Ok(all)
}

impl<'a> Ranks<'a> {
    pub(crate) fn new(summary: &'a Summary) -> Result<Self> {
        let mut paths = Paths::default();
        let of_rows = adopt(&mut paths, summary)?;
        let mut rows = vec![None; paths.len()];
        (of_rows.into_iter().enumerate()).for_each(|(row, path)| rows[path] = Some(row));
        Ok(Self {
            summary,
            paths,
            rows,
            kept: Vec::new(),
        })
    }

    /// A run that still goes on may have got further regions since the merge.
    fn row(&self, path: usize) -> Option<usize> {
        self.rows.get(path).copied().flatten()
    }

    /// Where each of the summary's columns is among `theirs`.
    fn places(&self, theirs: &[Column]) -> Vec<Option<usize>> {
        let place = |ours| theirs.iter().position(|it| it.is_same(ours));
        self.summary.columns.iter().map(place).collect()
    }

    /// Keeps a rank, and says how many numbers it has.
    pub(crate) fn add(&mut self, place: &Place, files: Vec<Measurement>) -> Result<usize> {
        let (mut merger, mut threads) = (Merger::new(1), Vec::new());
        let alone = Place {
            position: 0,
            ..place.clone()
        };
        let start = files.iter().filter_map(|file| file.start).min();
        for mut file in files {
            // The summary may have such a column for the sake of another rank.
            (file.events_mut()).for_each(|column| column.is_optional = false);
            threads.extend(self.threads(&file)?);
            merger.add(file, &alone)?;
        }
        let own = merger.finish();
        let places = self.places(&own.columns);
        let paths = adopt(&mut self.paths, &own)?;
        let rows = own.regions.iter().zip(paths).filter_map(|(row, path)| {
            let cell = |column| Scope::BOTH.map(|scope| row.measure(column, scope).total());
            Some(Values {
                row: self.row(path)?,
                cells: places
                    .iter()
                    .map(|it| it.map_or([f64::NAN; 2], cell))
                    .collect(),
                when: None,
            })
        });
        let interval = |own: &Interval| Interval {
            end_seconds: own.end_seconds,
            values: (places
                .iter()
                .map(|it| it.map_or_else(Number::default, |it| own.values[it])))
            .collect(),
        };
        let rank = Rank {
            number: place.rank,
            host: place.host.clone(),
            origin: 0,
            start,
            rows: rows.collect(),
            threads: named(threads),
            intervals: own.intervals.iter().map(interval).collect(),
        };
        let size = rank.size();
        self.kept.push(rank);
        Ok(size)
    }

    /// The rows of each thread of each process.
    fn threads(&mut self, file: &Measurement) -> Result<Vec<Vec<Vec<Values>>>> {
        let (paths, mut columns) = (self.paths.adopt(&file.paths)?, Columns::default());
        let own = columns.adopt(file);
        let places = self.places(&columns.all);
        let completed = |values: &[f64]| {
            let mut row = vec![f64::NAN; columns.all.len()];
            (own.iter().zip(values)).for_each(|(&place, &value)| row[place] = value);
            columns.complete(&mut row);
            row
        };
        let thread = |records: &super::measurement::Records| {
            let exclusive = file.exclusive(records);
            let rows = records.iter().zip(exclusive.chunks(file.columns.len()));
            Vec::from_iter(rows.filter_map(|((&path, record), exclusive)| {
                let both = [completed(&record.inclusive), completed(exclusive)];
                let cell = |column: usize| [both[0][column], both[1][column]];
                Some(Values {
                    row: self.row(paths[path])?,
                    cells: places
                        .iter()
                        .map(|it| it.map_or([f64::NAN; 2], cell))
                        .collect(),
                    when: (record.timeline).and_then(|it| When::new(it, record.inclusive[CALLS])),
                })
            }))
        };
        let processes = (file.processes.iter())
            .map(|threads| Vec::from_iter(threads.iter().filter(|it| !it.is_empty()).map(thread)));
        Ok(processes.filter(|it| !it.is_empty()).collect())
    }

    pub(crate) fn finish(mut self) -> Vec<Rank> {
        let mut origins = HashMap::new();
        for rank in &self.kept {
            let origin = origins.entry(rank.host.clone()).or_insert(i64::MAX);
            *origin = rank
                .times()
                .map(|it| it.first)
                .chain(rank.start)
                .fold(*origin, i64::min);
        }
        (self.kept.iter_mut()).for_each(|rank| rank.origin = origins[&rank.host]);
        self.kept
    }
}

/// Threads and processes are numbered in the order of their files.
fn named(processes: Vec<Vec<Vec<Values>>>) -> Vec<Thread> {
    let (mut all, has_several) = (Vec::new(), processes.len() > 1);
    for (process, threads) in processes.into_iter().enumerate() {
        all.extend(
            threads
                .into_iter()
                .enumerate()
                .map(|(thread, rows)| Thread {
                    name: match has_several {
                        true => format!("thread {thread} of process {process}"),
                        false => format!("thread {thread}"),
                    },
                    rows,
                }),
        );
    }
    all
}
