//! A tree of call paths with named frames. No walk of it recurses, since it may be thousands deep.

use std::iter;
use std::rc::Rc;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::sites::{SiteId, Sites};
use super::{Kind, Profile};
use crate::limits;

/// A path's number, which is higher than its parent's.
pub(super) type PathId = usize;
/// The whole run. It has no site, and no values of its own.
pub(super) const ROOT: PathId = 0;

/// Which frames a tree tells apart.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    /// Whether the lines of a function are apart.
    pub(super) has_lines: bool,
    /// Whether all that MPI does is charged to the call that the program has made.
    pub(super) folds_mpi: bool,
}

pub(super) struct Tree {
    shape: Shape,
    paths: Vec<(PathId, SiteId)>,
    numbers: FxHashMap<(PathId, SiteId), PathId>,
    /// For each metric, each path's own value. A metric's sum fits an `i64`.
    own: Vec<Vec<u64>>,
}

/// What a function or a line has over all its paths.
#[derive(Clone, Copy, Default)]
pub(super) struct Cost {
    pub(super) own: u64,
    /// With what it calls. A sample counts once, however often the function is on its stack.
    pub(super) total: u64,
}

impl Tree {
    pub(super) fn new(shape: Shape) -> Self {
        Self {
            shape,
            paths: vec![(ROOT, SiteId::MAX)],
            numbers: FxHashMap::default(),
            own: Vec::new(),
        }
    }

    /// A tree like this one of a checked profile, whose nodes have the sites `named`.
    pub(super) fn of_rank(
        &self,
        profile: &Profile,
        named: &[Rc<[SiteId]>],
        sites: &Sites,
    ) -> Result<Self> {
        Ok(self.of_nodes(profile, named, sites)?.0)
    }

    /// Likewise, with the path that has each node's values.
    pub(super) fn of_nodes(
        &self,
        profile: &Profile,
        named: &[Rc<[SiteId]>],
        sites: &Sites,
    ) -> Result<(Self, Vec<PathId>)> {
        let mut tree = Self::new(self.shape);
        let mut callers = Vec::with_capacity(named.len());
        let mut charged = Vec::new();
        for (node, named) in profile.nodes.iter().zip(named) {
            let parent = node.parent.map_or(ROOT, |parent| callers[parent as usize]);
            let is_top = parent == ROOT || sites[tree.site(parent)].kind == Kind::Part;
            let is_hidden = is_top && sites[named[0]].is_start_up();
            let has_values = node.values.iter().any(|&value| value != 0);
            let mut path = parent;
            while path != ROOT && sites[named[0]].is_handed_over_by(&sites[tree.site(path)]) {
                path = tree.parent(path);
            }
            if has_values || !is_hidden {
                for &site in named.iter() {
                    let is_in_mpi =
                        self.shape.folds_mpi && path != ROOT && sites[tree.site(path)].is_mpi();
                    if !is_in_mpi || sites[site].kind == Kind::Array {
                        let function = sites.function(site);
                        path = tree.child(path, if self.shape.has_lines { site } else { function });
                    }
                }
            }
            charged.push(path);
            limits::check_profile(tree.len(), profile.metrics.len())?;
            callers.push(if is_hidden { parent } else { path });
        }
        tree.own = vec![vec![0; tree.len()]; profile.metrics.len()];
        for (&path, node) in charged.iter().zip(&profile.nodes) {
            for (own, value) in tree.own.iter_mut().zip(&node.values) {
                own[path] += value;
            }
        }
        Ok((tree, charged))
    }

    pub(super) fn find(&self, parent: PathId, site: SiteId) -> Option<PathId> {
        self.numbers.get(&(parent, site)).copied()
    }

    fn child(&mut self, parent: PathId, site: SiteId) -> PathId {
        *self.numbers.entry((parent, site)).or_insert_with(|| {
            self.paths.push((parent, site));
            self.paths.len() - 1
        })
    }

    /// How many paths there would be with those of `other`.
    pub(super) fn len_with(&self, other: &Self) -> usize {
        let mut ours = vec![Some(ROOT)];
        for &(parent, site) in &other.paths[1..] {
            ours.push(ours[parent].and_then(|parent| self.find(parent, site)));
        }
        self.len() + ours.iter().filter(|path| path.is_none()).count()
    }

    /// Adds `other`, whose metrics are our `metrics`, and gives our number for each of its paths.
    pub(super) fn add(&mut self, other: &Self, metrics: &[usize]) -> Vec<PathId> {
        let mut ours = vec![ROOT];
        for &(parent, site) in &other.paths[1..] {
            ours.push(self.child(ours[parent], site));
        }
        let count = metrics.iter().map(|metric| metric + 1);
        (self.own).resize(count.fold(self.own.len(), usize::max), Vec::new());
        for own in &mut self.own {
            own.resize(self.paths.len(), 0);
        }
        for (&metric, values) in metrics.iter().zip(&other.own) {
            for (&path, value) in ours.iter().zip(values) {
                self.own[metric][path] += value;
            }
        }
        ours
    }

    pub(super) fn len(&self) -> usize {
        self.paths.len()
    }

    /// All but the root.
    pub(super) fn paths(&self) -> std::ops::Range<PathId> {
        1..self.len()
    }

    pub(super) fn parent(&self, path: PathId) -> PathId {
        self.paths[path].0
    }

    pub(super) fn site(&self, path: PathId) -> SiteId {
        self.paths[path].1
    }

    /// The sites of a path, innermost first.
    pub(super) fn stack(&self, path: PathId) -> impl Iterator<Item = SiteId> {
        let upwards = iter::successors(Some(path), |&path| Some(self.parent(path)));
        (upwards.take_while(|&path| path != ROOT)).map(|path| self.site(path))
    }

    pub(super) fn own(&self, metric: usize) -> &[u64] {
        &self.own[metric]
    }

    /// Each path's value with those of all paths below it.
    pub(super) fn totals(&self, metric: usize) -> Vec<u64> {
        let mut totals = self.own[metric].clone();
        for path in self.paths().rev() {
            totals[self.parent(path)] += totals[path];
        }
        totals
    }

    /// The paths that are `wanted` and have only such above them, with their depths from 0. Each is
    /// followed by those below it, and siblings are in the order of `key`.
    pub(super) fn walk<K: Ord>(
        &self,
        wanted: impl Fn(PathId) -> bool,
        key: impl Fn(PathId) -> K,
    ) -> Vec<(PathId, usize)> {
        let mut sorted: Vec<_> = self.paths().filter(|&path| wanted(path)).collect();
        sorted.sort_by_key(|&path| (self.parent(path), key(path)));
        let below = |parent: PathId, depth: usize| {
            let first = sorted.partition_point(|&path| self.parent(path) < parent);
            let end = sorted.partition_point(|&path| self.parent(path) <= parent);
            sorted[first..end].iter().rev().map(move |&it| (it, depth))
        };
        let mut order = Vec::with_capacity(sorted.len());
        let mut waiting: Vec<_> = below(ROOT, 0).collect();
        while let Some((path, depth)) = waiting.pop() {
            order.push((path, depth));
            waiting.extend(below(path, depth + 1));
        }
        order
    }

    /// The cost of each site that has one.
    pub(super) fn costs(&self, metric: usize) -> FxHashMap<SiteId, Cost> {
        let totals = self.totals(metric);
        let mut costs = FxHashMap::<SiteId, Cost>::default();
        let (mut stack, mut active) = (Vec::new(), FxHashMap::<SiteId, usize>::default());
        for (path, depth) in self.walk(|path| totals[path] != 0, |_| ()) {
            for left in stack.drain(depth..) {
                active.entry(left).and_modify(|calls| *calls -= 1);
            }
            let site = self.site(path);
            let (cost, calls) = (costs.entry(site), active.entry(site).or_default());
            let cost = cost.or_default();
            cost.own += self.own[metric][path];
            cost.total += if *calls == 0 { totals[path] } else { 0 };
            *calls += 1;
            stack.push(site);
        }
        costs
    }
}
