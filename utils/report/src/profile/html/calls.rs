//! A tree of call paths, cut to the size that a page can hold.

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::profile::tree::{PathId, ROOT};
use crate::profile::{Kind, Site};
use crate::render::{self, Page, Room};

const ROOM: usize = 9_000_000;
/// What stands for the small paths below a frame, if there is no room for them.
const LEFT_OUT: &str = "<left out of the page>";

/// A label, a kind, and where the code is.
type Label = (String, Kind, String);

/// A whole tree. Each list has an entry for each path, the root first.
pub(super) struct Whole<'a> {
    pub(super) parents: Vec<PathId>,
    /// A number that tells functions apart, and the site. The root has none.
    pub(super) sites: Vec<Option<(usize, &'a Site)>>,
    /// The own values of each metric.
    pub(super) columns: Vec<Vec<u64>>,
}

#[derive(Serialize)]
pub(super) struct Calls {
    sites: Vec<Label>,
    parents: Vec<usize>,
    frames: Vec<usize>,
    /// The path that holds the value of each of the whole tree.
    #[serde(skip)]
    pub(super) places: Vec<usize>,
    /// Which of the whole tree each path is, unless it stands for several.
    #[serde(skip)]
    pub(super) origins: Vec<Option<PathId>>,
    /// Our number for each function that is kept.
    #[serde(skip)]
    pub(super) numbers: FxHashMap<usize, usize>,
}

fn label(site: &Site) -> Label {
    (
        Page::text(&site.label()),
        site.kind,
        Page::text(site.home()),
    )
}

impl Whole<'_> {
    /// Keeps the paths with the greatest shares. `has_extremes` says that each will have a spread over ranks.
    fn kept(&self, has_extremes: bool) -> Vec<bool> {
        let mut shares = vec![0.0_f64; self.parents.len()];
        let mut sums = Vec::new();
        for own in &self.columns {
            let mut totals = own.clone();
            (1..own.len())
                .rev()
                .for_each(|path| totals[self.parents[path]] += totals[path]);
            for (share, &total) in shares.iter_mut().zip(&totals) {
                *share = share.max(total as f64 / totals[ROOT] as f64);
            }
            sums.push(totals);
        }
        let mut order = Vec::from_iter(1..shares.len());
        order.sort_by(|&a, &b| shares[b].total_cmp(&shares[a]));
        let (mut kept, mut room, mut named) = (
            vec![false; shares.len()],
            Room(ROOM),
            rustc_hash::FxHashSet::default(),
        );
        kept[ROOT] = true;
        for path in order {
            let site = self.sites[path].filter(|it| named.insert(it.0));
            // No number of a path is longer than its total, and it may get a second path for what is left out.
            let totals = Vec::from_iter(sums.iter().map(|it| it[path]));
            let numbers = vec![totals; if has_extremes { 6 } else { 2 }];
            if !room.take(&(site.map(|it| label(it.1)), [shares.len(); 4], numbers)) {
                break;
            }
            kept[path] = true;
        }
        kept
    }

    pub(super) fn cut(&self, has_extremes: bool) -> Calls {
        let placeholder = |name: &str| (name.into(), Kind::Placeholder, String::new());
        let mut calls = Calls {
            sites: vec![placeholder("(whole run)"), placeholder(LEFT_OUT)],
            parents: vec![ROOT],
            frames: vec![0],
            places: vec![ROOT],
            origins: vec![Some(ROOT)],
            numbers: FxHashMap::default(),
        };
        let (kept, mut rests) = (self.kept(has_extremes), FxHashMap::default());
        for (path, &parent) in self.parents.iter().enumerate().skip(1) {
            let above = calls.places[parent];
            let place = match self.sites[path].filter(|_| kept[path]) {
                Some((key, site)) => {
                    let frame = *calls.numbers.entry(key).or_insert_with(|| {
                        calls.sites.push(label(site));
                        calls.sites.len() - 1
                    });
                    calls.push(above, frame, Some(path))
                }
                None if kept[parent] => *rests
                    .entry(above)
                    .or_insert_with(|| calls.push(above, 1, None)),
                None => above,
            };
            calls.places.push(place);
        }
        calls
    }
}

impl Calls {
    fn push(&mut self, parent: usize, frame: usize, origin: Option<PathId>) -> usize {
        self.parents.push(parent);
        self.frames.push(frame);
        self.origins.push(origin);
        self.parents.len() - 1
    }

    /// The own value of each path, from those of the whole tree.
    pub(super) fn own(&self, whole: &[u64]) -> Vec<u64> {
        let mut own = vec![0; self.parents.len()];
        (self.places.iter().zip(whole)).for_each(|(&place, value)| own[place] += value);
        own
    }

    pub(super) fn remark(&self) -> Option<String> {
        let (all, kept) = (self.places.len(), self.origins.iter().flatten().count());
        let [missing, all] = [all - kept, all - 1].map(|it| render::integer(it as i64));
        (kept < self.places.len()).then(|| {
            format!(
                "The page merges the {missing} smallest of {all} call paths into {LEFT_OUT}; \
                 --folded prints them all"
            )
        })
    }
}
