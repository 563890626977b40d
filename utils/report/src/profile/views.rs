//! The rows of the flat, top-down and bottom-up views of one metric.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::merge::{Extremes, Merged};
use super::sites::SiteId;
use super::tree::{Cost, PathId, ROOT};

pub(super) struct Row {
    pub(super) site: SiteId,
    pub(super) depth: usize,
    pub(super) cost: Cost,
    /// Over ranks: of the total, and in the flat view of the own value.
    pub(super) extremes: Extremes,
    pub(super) own_extremes: Option<Extremes>,
    /// Whether frames between it and the row above it are left out.
    pub(super) is_distant: bool,
}

/// The samples that share the innermost frames: each path's own value, and how far up it has got.
type Samples = Vec<(PathId, u64)>;

impl Merged {
    /// The sites that have a total, by their own values.
    pub(super) fn flat(&self, metric: usize) -> Vec<Row> {
        let row = |(site, cost)| Row {
            site,
            depth: 0,
            cost,
            extremes: self.columns[metric].sites[&site][1],
            own_extremes: Some(self.columns[metric].sites[&site][0]),
            is_distant: false,
        };
        let mut rows: Vec<_> = self.tree.costs(metric).into_iter().map(row).collect();
        rows.sort_by_key(|row| {
            (
                Reverse((row.cost.own, row.cost.total)),
                &self.sites[row.site],
            )
        });
        rows
    }

    pub(super) fn top_down(&self, metric: usize, least: u64) -> Vec<Row> {
        let (tree, totals) = (&self.tree, self.tree.totals(metric));
        let row = |(path, depth)| Row {
            site: tree.site(path),
            depth,
            cost: Cost {
                own: tree.own(metric)[path],
                total: totals[path],
            },
            extremes: self.columns[metric].paths[path],
            own_extremes: None,
            is_distant: false,
        };
        let order = |path: PathId| (Reverse(totals[path]), &self.sites[tree.site(path)]);
        let paths = tree.walk(|path| totals[path] >= least, order);
        paths.into_iter().map(row).collect()
    }

    /// The top-down view in at most so many `rows`. Small branches go, and the frames that only pass a call on.
    pub(super) fn top_down_in(&self, rows: usize, metric: usize, mut least: u64) -> Vec<Row> {
        let mut all = self.top_down(metric, least);
        if all.len() <= rows {
            return all;
        }
        loop {
            all.retain(|row| row.cost.total >= least);
            // The depth of each kept row above, and its total.
            let (mut kept, mut above) = (Vec::new(), Vec::<(usize, u64)>::new());
            for (index, row) in all.iter().enumerate() {
                while above.pop_if(|last| last.0 >= row.depth).is_some() {}
                let child = all.get(index + 1).filter(|next| next.depth > row.depth);
                let passes_on =
                    child.is_some_and(|child| row.cost.total - child.cost.total < least);
                let is_first = above.last().map_or(0, |last| last.0 + 1) == row.depth;
                let branches_off = above
                    .last()
                    .is_none_or(|last| last.1 - row.cost.total >= least);
                if !passes_on || (is_first && branches_off) {
                    let (depth, is_distant) = (above.len(), !is_first);
                    kept.push(Row {
                        depth,
                        is_distant,
                        ..*row
                    });
                    above.push((row.depth, row.cost.total));
                }
            }
            if kept.len() <= rows || least > self.columns[metric].sum / 2 {
                kept.truncate(rows);
                return kept;
            }
            least += least / 4 + 1;
        }
    }

    /// Below a site are its callers, each with the part of the site's own value that came that way.
    pub(super) fn bottom_up(&self, metric: usize, least: u64) -> Vec<(SiteId, usize, u64)> {
        let own = self.tree.own(metric).iter().copied().enumerate();
        let mut waiting = self.by_site(own.collect(), 0, least);
        let mut rows = Vec::new();
        while let Some((site, depth, value, mut samples)) = waiting.pop() {
            rows.push((site, depth, value));
            for (path, _) in &mut samples {
                // A function that calls itself is not its own caller.
                while *path != ROOT && self.tree.site(*path) == site {
                    *path = self.tree.parent(*path);
                }
            }
            waiting.extend(self.by_site(samples, depth + 1, least));
        }
        rows
    }

    /// The groups that are large enough, the largest last.
    fn by_site(
        &self,
        samples: Samples,
        depth: usize,
        least: u64,
    ) -> Vec<(SiteId, usize, u64, Samples)> {
        let mut groups = FxHashMap::<SiteId, Samples>::default();
        for (path, value) in samples {
            if path != ROOT && value != 0 {
                let group = groups.entry(self.tree.site(path)).or_default();
                group.push((path, value));
            }
        }
        let sum =
            |(site, group): (_, Samples)| (site, depth, group.iter().map(|it| it.1).sum(), group);
        let mut groups: Vec<_> = groups.into_iter().map(sum).collect();
        groups.retain(|&(_, _, value, _)| value >= least);
        groups.sort_by_key(|&(site, _, value, _)| (value, Reverse(&self.sites[site])));
        groups
    }
}
