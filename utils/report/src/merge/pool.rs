//! Combines the rows of threads into a process's, and so on up to ranks, hosts and the total.

use super::paths::{ByPath, PathId};
use crate::summary::{Column, Kind};

/// The inclusive and the exclusive values of a path, by merged column. NaN stands for unknown, and so
/// does the lack of a column that a later file brought.
pub(super) type Rows = [Vec<f64>; 2];

/// What the rows that are combined have in common.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shared {
    Process,
    Host,
    Nothing,
    /// They may be of one host or of several.
    Unknown,
}

#[derive(Default)]
pub(super) struct Pool(ByPath<Sum>);

struct Sum {
    rows: Rows,
    /// The number of terms, for the mean of a gauge.
    terms: f64,
}

impl Pool {
    pub(super) fn add(&mut self, path: PathId, rows: Rows, columns: &[Column], shared: Shared) {
        self.add_sum(path, Sum { rows, terms: 1.0 }, columns, shared);
    }

    /// Moves everything from `other` into this.
    pub(super) fn absorb(&mut self, other: &mut Self, columns: &[Column], shared: Shared) {
        if self.0.is_empty() {
            return std::mem::swap(self, other);
        }
        for (path, sum) in other.0.drain(..) {
            self.add_sum(path, sum, columns, shared);
        }
    }

    fn add_sum(&mut self, path: PathId, new: Sum, columns: &[Column], shared: Shared) {
        let Some(sum) = self.0.get_mut(&path) else {
            self.0.insert(path, new);
            return;
        };
        sum.terms += new.terms;
        for (row, new) in sum.rows.iter_mut().zip(&new.rows) {
            row.truncate(new.len());
            for ((value, &new), column) in row.iter_mut().zip(new).zip(columns) {
                *value = combine(*value, new, column, shared);
            }
        }
    }

    pub(super) fn into_rows(self, columns: &[Column]) -> impl Iterator<Item = (PathId, Rows)> {
        self.0.into_iter().map(move |(path, mut sum)| {
            for (value, column) in sum.rows[0].iter_mut().zip(columns) {
                if column.kind == Kind::Gauge {
                    *value /= sum.terms;
                }
            }
            (path, sum.rows)
        })
    }
}

fn combine(a: f64, b: f64, column: &Column, shared: Shared) -> f64 {
    match (column.kind, shared) {
        _ if a.is_nan() || b.is_nan() => f64::NAN,
        // Threads and ranks run side by side.
        (Kind::Time, _) => a.max(b),
        // These watch the same counter, so a sum would count it several times.
        (Kind::Count, Shared::Process) if column.process_wide || column.node_wide => a.max(b),
        (Kind::Count, Shared::Host) if column.node_wide => a.max(b),
        (Kind::Count, Shared::Unknown) if column.node_wide => f64::NAN,
        _ => a + b,
    }
}
