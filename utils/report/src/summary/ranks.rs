//! The values of single ranks and threads, by the rows and columns of their summary.

use rpapi_highlevel::regions::Timeline;

use super::{Interval, Scope, Summary};

#[derive(Debug)]
pub(crate) struct Rank {
    pub(crate) number: u32,
    pub(crate) host: String,
    /// When the first command of its host began or, if that is not known, the first region.
    pub(crate) origin: i64,
    /// When its own command began.
    pub(crate) start: Option<i64>,
    pub(crate) rows: Vec<Values>,
    pub(crate) threads: Vec<Thread>,
    pub(crate) intervals: Vec<Interval>,
}

#[derive(Debug)]
pub(crate) struct Thread {
    pub(crate) name: String,
    pub(crate) rows: Vec<Values>,
}

#[derive(Debug)]
pub(crate) struct Values {
    pub(crate) row: usize,
    /// For each column, the inclusive and the exclusive value.
    pub(crate) cells: Vec<[f64; 2]>,
    pub(crate) when: Option<When>,
}

/// What is known of the times of a region's calls, in nanoseconds of its host.
#[derive(Debug)]
pub(crate) struct When {
    pub(crate) first: i64,
    pub(crate) last: i64,
    /// The distance of the moments, or 0 if there was only one call.
    pub(crate) step: i64,
    moments: [u64; 4],
}

impl When {
    /// It reads the timeline in the form that files have.
    pub(crate) fn new(timeline: Timeline, calls: f64) -> Option<Self> {
        let text = timeline.to_string();
        let [first, last, shift, a, b, c, d] = text.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let [a, b, c, d] = [a, b, c, d].map(|word| u64::from_str_radix(word, 16).ok());
        Some(Self {
            first: first.parse().ok()?,
            last: last.parse().ok()?,
            step: i64::from(calls > 1.0) << shift.parse::<u32>().ok()?,
            moments: [a?, b?, c?, d?],
        })
    }

    /// The only call, or else half a step on both sides of each moment at which one was under way.
    pub(crate) fn spans(&self) -> Vec<[i64; 2]> {
        if self.step == 0 {
            return vec![[self.first, self.last]];
        }
        let mut spans = Vec::<[i64; 2]>::new();
        for bit in (0..256).filter(|bit| self.moments[bit / 64] >> (bit % 64) & 1 != 0) {
            let moment = (self.first / self.step + bit as i64) * self.step;
            let [start, end] = [moment - self.step / 2, moment + self.step / 2]
                .map(|time| time.clamp(self.first, self.last));
            match spans.last_mut() {
                Some(last) if last[1] == start => last[1] = end,
                _ => spans.push([start, end]),
            }
        }
        spans
    }
}

impl Rank {
    /// How many numbers it holds.
    pub(crate) fn size(&self) -> usize {
        let rows = (self.rows.iter()).chain(self.threads.iter().flat_map(|it| &it.rows));
        let intervals = self.intervals.iter().map(|it| it.values.len());
        rows.map(|it| 2 * it.cells.len()).chain(intervals).sum()
    }

    pub(crate) fn times(&self) -> impl Iterator<Item = &When> {
        let rows = self.threads.iter().flat_map(|it| &it.rows);
        rows.filter_map(|it| it.when.as_ref())
    }
}

impl Summary {
    /// The positions of the rows, the longest first, and none before its parent.
    pub(super) fn by_time(&self) -> Vec<usize> {
        let time = |row: &super::Row| {
            Some(
                row.measure(self.time_column()?, Scope::Inclusive)
                    .ranks()
                    .max,
            )
        };
        let mut times = Vec::from_iter(self.regions.iter().map(|row| time(row).unwrap_or(0.0)));
        for (index, row) in self.regions.iter().enumerate().rev() {
            if let Some(parent) = row.parent {
                times[parent] = times[parent].max(times[index]);
            }
        }
        let mut order = Vec::from_iter(0..times.len());
        order.sort_by(|&a, &b| times[b].total_cmp(&times[a]));
        order
    }

    /// The ranks that have the most of something in the longest regions.
    pub(crate) fn notable_ranks(&self) -> impl Iterator<Item = u32> {
        let outside = self.of_whole(crate::OUTSIDE_MPI);
        let (order, time) = (self.by_time(), self.time_column());
        let slowest = order.into_iter().filter_map(move |row| {
            Some(self.regions[row].measure(time?, Scope::Inclusive).ranks())
        });
        let spreads = outside
            .into_iter()
            .chain(self.of_whole("peak memory"))
            .chain(slowest);
        spreads.filter(|it| !it.is_empty()).map(|it| it.max_rank)
    }
}
