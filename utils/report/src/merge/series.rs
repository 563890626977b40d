//! The whole command's values in each interval and in each repeated run, summed over the ranks.

use super::columns::Columns;
use super::measurement::Series as OfFile;
use super::pool::{Pool, Shared};
use crate::summary::{Interval, Number, Repeats};

/// In each pool, the intervals have the even keys and the runs the odd ones.
#[derive(Default)]
pub(super) struct Series {
    host: Pool,
    total: Pool,
    /// The latest end of each interval, in nanoseconds.
    ends: Vec<f64>,
    /// How many runs every rank has made.
    runs: Option<usize>,
}

impl Series {
    /// `widened` gives a row of the file with the merged columns.
    pub(super) fn add(
        &mut self,
        file: &OfFile,
        columns: &Columns,
        widened: impl Fn(&[f64]) -> Vec<f64>,
    ) {
        let intervals = (0..)
            .step_by(2)
            .zip(file.intervals.iter().map(|(_, row)| row));
        for (key, row) in intervals.chain((1..).step_by(2).zip(&file.runs)) {
            (self.host).add(
                key,
                [widened(row), Vec::new()],
                None,
                &columns.all,
                Shared::Host,
            );
        }
        self.ends
            .resize(self.ends.len().max(file.intervals.len()), 0.0);
        (self.ends.iter_mut().zip(&file.intervals))
            .for_each(|(end, (own, _))| *end = end.max(*own));
        self.runs = Some(self.runs.unwrap_or(usize::MAX).min(file.runs.len()));
    }

    pub(super) fn finish_host(&mut self, columns: &Columns) {
        (self.total).absorb(&mut self.host, &columns.all, Shared::Nothing);
    }

    /// `order` has the position of each column that is reported.
    pub(super) fn finish(
        self,
        columns: &Columns,
        order: &[usize],
    ) -> (Vec<Interval>, Option<Repeats>) {
        let (mut intervals, mut runs) = (Vec::new(), Vec::new());
        for (key, [mut row, _], _) in self.total.into_rows(&columns.all) {
            columns.complete(&mut row);
            let values = order.iter().map(|&place| Number(row[place])).collect();
            match key % 2 {
                0 => intervals.push(Interval {
                    end_seconds: self.ends[key / 2] / 1e9,
                    values,
                }),
                _ if Some(key / 2) < self.runs => runs.push(values),
                _ => {}
            }
        }
        let deviation = |column: usize| {
            let values = || runs.iter().map(|row: &Vec<Number>| row[column].0);
            let mean = values().sum::<f64>() / runs.len() as f64;
            let squares: f64 = values().map(|value| (value - mean).powi(2)).sum();
            Number((squares / (runs.len() - 1) as f64).sqrt())
        };
        let repeats = (runs.len() > 1).then(|| Repeats {
            runs: runs.len(),
            deviations: (0..order.len()).map(deviation).collect(),
        });
        (intervals, repeats)
    }
}
