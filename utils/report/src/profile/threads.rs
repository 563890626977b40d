//! What single threads have added to the merged tree, and when.

use std::collections::BTreeMap;

use anyhow::Result;
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::merge::Merged;
use super::parts::Selection;
use super::symbols::Symbols;
use super::tree::{PathId, ROOT};
use super::{Kind, Profile, Site};
use crate::detail::Detail;

pub(super) struct Thread {
    /// A launcher's own processes have none.
    pub(super) rank: Option<u32>,
    pub(super) name: String,
    /// When its command began, in microseconds since 1970.
    pub(super) started: Option<u64>,
    /// The length of a slice of time, in nanoseconds.
    pub(super) slice: u64,
    pub(super) samples: Vec<Sample>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Sample {
    /// None if the time is not known.
    pub(super) slice: Option<u32>,
    pub(super) path: PathId,
    pub(super) metric: usize,
    pub(super) value: u64,
}

impl Merged {
    /// Keeps the threads of a file that has been merged, and says how many numbers they have.
    pub(super) fn keep_threads(
        &mut self,
        profile: &Profile,
        rank: u32,
        selection: Selection,
        symbols: &mut Symbols,
    ) -> Result<usize> {
        profile.check()?;
        let named = symbols.name(profile, &mut self.sites);
        let (own, paths) = self.tree.of_nodes(profile, &named, &self.sites)?;
        let known = &self.heading.metrics;
        let metrics = Vec::from_iter(
            profile
                .metrics
                .iter()
                .map(|it| known.iter().position(|ours| ours.name == it.name)),
        );
        let mut found = FxHashMap::default();
        let mut tasks = BTreeMap::<_, BTreeMap<_, u64>>::new();
        selection.visit(profile, |piece| {
            let site = piece
                .top
                .map(|title| self.sites.add(Site::new(Kind::Part, title).into()));
            let path = *found
                .entry((site, paths[piece.node as usize]))
                .or_insert_with_key(|&(site, path)| {
                    let stack = Vec::from_iter(own.stack(path).chain(site));
                    stack
                        .into_iter()
                        .try_rfold(ROOT, |parent, site| self.tree.find(parent, site))
                });
            if let Some((path, metric)) = path.zip(metrics[piece.metric]) {
                let samples = tasks.entry(piece.task).or_default();
                *samples.entry((piece.slice, path, metric)).or_default() += piece.amount;
            }
            Ok(())
        })?;
        let (has_ranks, mut size) = (profile.has_ranks(), 0);
        for (task, samples) in tasks {
            let task = task.map(|it| &profile.tasks[it as usize]);
            let sample = |((slice, path, metric), value)| Sample {
                slice,
                path,
                metric,
                value,
            };
            size += 4 * samples.len();
            self.threads.push(Thread {
                rank: if has_ranks {
                    task.and_then(|it| it.rank)
                } else {
                    Some(rank)
                },
                name: match task {
                    None => "no known thread".into(),
                    Some(task) if task.pid == 0 => format!("other threads {}", task.name),
                    Some(task) => format!("thread {} {}", task.tid, task.name),
                },
                started: profile.started_microseconds,
                slice: profile.slice_nanoseconds.unwrap_or(1).max(1),
                samples: samples.into_iter().map(sample).collect(),
            });
        }
        Ok(size)
    }

    /// The ranks that have the most of a metric outside MPI, then those that have the most of the largest paths.
    pub(super) fn notable_ranks(&self) -> impl Iterator<Item = u32> {
        let slowest = self.columns.iter().map(|it| it.outside_mpi);
        let mut paths = Vec::from_iter(
            self.columns
                .iter()
                .take(1)
                .flat_map(|it| it.paths.iter().copied()),
        );
        paths.sort_by_key(|it| std::cmp::Reverse(it.max));
        slowest
            .chain(paths)
            .filter(|it| it.max > 0)
            .map(|it| it.max_rank)
    }

    /// The kept threads of each rank, the most notable rank first.
    pub(super) fn threads_by_rank(&self) -> Vec<Vec<&Thread>> {
        let mut ranks = IndexMap::<_, Vec<_>, FxBuildHasher>::default();
        let notable = Detail::PAGE.choose(self.notable_ranks(), &[]);
        ranks.extend(notable.into_iter().map(|rank| (Some(rank), Vec::new())));
        (self.threads.iter()).for_each(|thread| ranks.entry(thread.rank).or_default().push(thread));
        ranks.into_values().filter(|it| !it.is_empty()).collect()
    }

    /// Gives the nanoseconds from the start of the first command to that of a thread's, by the hosts' wall clocks.
    pub(super) fn delays(&self) -> impl Fn(&Thread) -> f64 {
        let first = self.threads.iter().filter_map(|it| it.started).min();
        move |thread| {
            (thread.started.zip(first)).map_or(0.0, |(own, first)| (own - first) as f64 * 1e3)
        }
    }
}
