//! A merge forgets single ranks and threads. For a page or a trace, some ranks are read again and kept.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use crate::render;

/// How much may be kept.
#[derive(Clone, Copy)]
pub(crate) struct Detail {
    pub(crate) ranks: usize,
    /// No further rank is read once there are so many numbers.
    pub(crate) values: usize,
}

impl Detail {
    pub(crate) const NONE: Self = Self {
        ranks: 0,
        values: 0,
    };
    pub(crate) const PAGE: Self = Self {
        ranks: 64,
        values: 4_000_000,
    };
    pub(crate) const TRACE: Self = Self {
        ranks: usize::MAX,
        values: 20_000_000,
    };

    /// The ranks to read, the most wanted first: `notable` ones, then some from all over the run, then the rest.
    pub(crate) fn choose(self, notable: impl Iterator<Item = u32>, all: &[u32]) -> Vec<u32> {
        let (mut chosen, half) = (
            IndexSet::<_, FxBuildHasher>::default(),
            Self::PAGE.ranks / 2,
        );
        for rank in notable {
            if chosen.len() == half {
                break;
            }
            chosen.insert(rank);
        }
        chosen.extend(all.iter().step_by(all.len().div_ceil(half).max(1)));
        chosen.extend(all);
        chosen.into_iter().take(self.ranks).collect()
    }
}

/// What to say if an `output` has the threads of only some of a run's ranks.
pub(crate) fn remark(output: &str, kept: usize, all: usize) -> Option<String> {
    let ranks = render::counted(all, "rank");
    (kept < all).then(|| {
        format!(
            "The {output} has per-thread values and timelines for only {} of {ranks}; for the \
             others, give papi report the ranks' own files and --rank",
            render::integer(kept as i64)
        )
    })
}
