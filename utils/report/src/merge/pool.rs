//! Combines the rows of threads into a process's, and so on up to ranks, hosts and the total.

use rpapi_highlevel::regions::Timeline;

use super::measurement::TIME;
use super::paths::{ByPath, PathId};
use crate::summary::{Column, Combination, Kind};

/// The inclusive and the exclusive values of a path, by merged column. NaN stands for unknown, and so
/// does the lack of a column that a later file brought.
pub(super) type Rows = [Vec<f64>; 2];

/// What the rows that are combined have in common.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shared {
    Process,
    Rank,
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
    /// `None` unless it is known for every term, by one clock.
    timeline: Option<Timeline>,
}

impl Pool {
    pub(super) fn add(
        &mut self,
        path: PathId,
        rows: Rows,
        timeline: Option<Timeline>,
        columns: &[Column],
        shared: Shared,
    ) {
        let terms = 1.0;
        self.add_sum(
            path,
            Sum {
                rows,
                terms,
                timeline,
            },
            columns,
            shared,
        );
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
        let has_one_clock = !matches!(shared, Shared::Nothing | Shared::Unknown);
        let timelines = sum.timeline.zip(new.timeline).filter(|_| has_one_clock);
        // Without timelines, threads and ranks are taken to run side by side. Ranks that overlap are taken to keep
        // step, so that a region's time is its slowest rank's and not however long some rank was in it.
        let together = timelines.map_or(1.0, |(one, other)| {
            let timed = [(one, sum.rows[0][TIME]), (other, new.rows[0][TIME])];
            Timeline::together(timed, shared != Shared::Host)
        });
        sum.timeline = timelines.map(|(one, other)| one.union(other));
        sum.terms += new.terms;
        for (row, new) in sum.rows.iter_mut().zip(&new.rows) {
            row.truncate(new.len());
            for ((value, &new), column) in row.iter_mut().zip(new).zip(columns) {
                *value = combine(*value, new, column, shared, together);
            }
        }
    }

    pub(super) fn into_rows(
        self,
        columns: &[Column],
    ) -> impl Iterator<Item = (PathId, Rows, Option<Timeline>)> {
        self.0.into_iter().map(move |(path, mut sum)| {
            for (value, column) in sum.rows[0].iter_mut().zip(columns) {
                if column.kind == Kind::Gauge && column.combination != Combination::Highest {
                    *value /= sum.terms;
                }
            }
            (path, sum.rows, sum.timeline)
        })
    }
}

/// `together` is the share of the shorter of the two in which both were in the region.
fn combine(a: f64, b: f64, column: &Column, shared: Shared, together: f64) -> f64 {
    let once = a.max(b) + (1.0 - together) * a.min(b);
    match (column.kind, shared) {
        _ if a.is_nan() || b.is_nan() || column.combination == Combination::Unknown => f64::NAN,
        _ if column.combination == Combination::Highest => a.max(b),
        (Kind::Time, _) => once,
        // These watch the same counter, so a sum would count it several times.
        (Kind::Count, Shared::Process) if column.process_wide || column.node_wide => once,
        (Kind::Count, Shared::Rank | Shared::Host) if column.node_wide => once,
        (Kind::Count, Shared::Unknown) if column.node_wide => f64::NAN,
        _ => a + b,
    }
}
