//! The samples of single threads, as far as a page has room for them.

use std::collections::BTreeMap;

use serde::Serialize;

use super::calls::Calls;
use crate::detail::{self, Detail};
use crate::profile::merge::Merged;
use crate::profile::threads::Thread;
use crate::render::{Page, Room};

const ROOM: usize = 7_000_000;
/// Before a rank is left out, so many slices of time are joined.
const MOST_JOINED: u32 = 8;
/// Before the last rank is left out, all are.
const ALL_SLICES: u32 = 128;

#[derive(Serialize)]
pub(super) struct ThreadData {
    rank: Option<u32>,
    name: String,
    /// The beginning of the first slice, and the length of each, in seconds.
    start: f64,
    slice: f64,
    /// Each has a slice, a path, a metric and a value.
    samples: Vec<(Option<u32>, usize, usize, u64)>,
}

impl Merged {
    /// With a remark on what is left out.
    pub(super) fn thread_data(
        &self,
        calls: &Calls,
        metrics: &[usize],
    ) -> (Vec<ThreadData>, Option<String>) {
        let (mut ranks, delay) = (self.threads_by_rank(), self.delays());
        ranks.truncate(Detail::PAGE.ranks);
        let data = |thread: &Thread, joined: u32| {
            let mut samples = BTreeMap::<_, u64>::new();
            for sample in &thread.samples {
                if let Some(metric) = metrics.iter().position(|&it| it == sample.metric) {
                    let key = (
                        sample.slice.map(|it| it / joined),
                        calls.places[sample.path],
                        metric,
                    );
                    *samples.entry(key).or_default() += sample.value;
                }
            }
            ThreadData {
                rank: thread.rank,
                name: Page::text(&thread.name),
                start: delay(thread) / 1e9,
                slice: thread.slice as f64 * f64::from(joined) / 1e9,
                samples: Vec::from_iter(
                    samples
                        .into_iter()
                        .map(|((slice, path, metric), value)| (slice, path, metric, value)),
                ),
            }
        };
        let mut joined = 1;
        loop {
            let mut room = Room(ROOM);
            let all = (ranks.iter())
                .map(|threads| Vec::from_iter(threads.iter().map(|it| data(it, joined))));
            let mut kept = Vec::from_iter(all.take_while(|it| room.take(it)));
            let most = if kept.is_empty() {
                ALL_SLICES
            } else {
                MOST_JOINED
            };
            if kept.len() == ranks.len() || joined >= most {
                kept.sort_by_key(|threads| threads[0].rank.unwrap_or(u32::MAX));
                let count = kept.iter().filter(|it| it[0].rank.is_some()).count();
                let remark = detail::remark("page", count, self.ranks)
                    .filter(|_| self.columns.iter().any(|it| it.sum > 0));
                return (kept.into_iter().flatten().collect(), remark);
            }
            joined *= 2;
        }
    }
}
