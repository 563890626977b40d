//! A merged profile, or a comparison of two, as a page. `page/profile/model.js` has the types of its data.

mod calls;
mod sources;
mod threads;

use std::collections::HashMap;
use std::io::{self, Write};

use serde::Serialize;

use super::Metric;
use super::diff::{self, Diff};
use super::merge::Merged;
use super::text::Unit;
use super::tree::ROOT;
use crate::render::{self, Heading, Page};
use calls::{Calls, Whole};

const PAGE: Page = Page {
    frame: include_str!("../../../page/profile/frame.html"),
    modules: &[
        include_str!("../../../page/profile/model.js"),
        include_str!("../../../page/profile/search.js"),
        include_str!("../../../page/profile/flame.js"),
        include_str!("../../../page/profile/tables.js"),
        include_str!("../../../page/profile/timeline.js"),
        include_str!("../../../page/profile/source.js"),
        include_str!("../../../page/profile/main.js"),
    ],
};

#[derive(Serialize)]
struct Data {
    heading: Heading,
    #[serde(flatten)]
    calls: Calls,
    metrics: Vec<Values>,
    threads: Vec<threads::ThreadData>,
    listings: Vec<sources::Listing>,
}

#[derive(Serialize)]
struct Values {
    name: String,
    unit: String,
    /// The factor from the values to the unit.
    scale: f64,
    period: u64,
    own: Vec<u64>,
    /// In a comparison, the first run's.
    before: Option<Vec<u64>>,
    ranks: u32,
    /// The least and greatest total of a rank, and the rank that has the latter. Empty for one rank.
    extremes: Vec<Option<(u64, u64, u32)>>,
}

impl Values {
    fn new(metric: &Metric, own: Vec<u64>) -> Self {
        let unit = Unit::new(metric, own.iter().sum());
        Self {
            name: Page::text(&metric.name),
            unit: Page::text(unit.name),
            scale: unit.scale,
            period: metric.period,
            own,
            before: None,
            ranks: 1,
            extremes: Vec::new(),
        }
    }
}

impl Merged {
    pub(crate) fn write_html(&self, out: &mut dyn Write, metrics: &[usize]) -> io::Result<()> {
        let tree = &self.tree;
        let sites =
            (tree.paths().map(|it| tree.site(it))).map(|it| Some((it as usize, &self.sites[it])));
        let whole = Whole {
            parents: (0..tree.len()).map(|path| tree.parent(path)).collect(),
            sites: [None].into_iter().chain(sites).collect(),
            columns: metrics.iter().map(|&it| tree.own(it).to_vec()).collect(),
        };
        let calls = whole.cut(self.ranks > 1);
        let values = |&metric: &usize| {
            let column = &self.columns[metric];
            let paths = calls.origins.iter().filter(|_| column.has_spread());
            let extremes = paths.map(|path| path.map(|it| column.paths[it]));
            Values {
                ranks: column.files,
                extremes: (extremes.map(|it| it.map(|it| (it.min(column), it.max, it.max_rank))))
                    .collect(),
                ..Values::new(&self.heading.metrics[metric], calls.own(tree.own(metric)))
            }
        };
        let (threads, of_threads) = self.thread_data(&calls, metrics);
        let (listings, of_listings) = self.listings(&calls, metrics)?;
        let left_out = [calls.remark(), of_threads, of_listings]
            .into_iter()
            .flatten();
        let remarks = Vec::from_iter(left_out.chain(self.remarks()).chain(self.skips()));
        let data = Data {
            heading: Heading::new(&self.title(), &self.verdict(metrics), &remarks),
            metrics: metrics.iter().map(values).collect(),
            calls,
            threads,
            listings,
        };
        PAGE.write(out, &data)
    }
}

impl Diff<'_> {
    /// The paths of both runs, with two columns for each metric.
    fn joined(&self) -> Whole<'_> {
        let mut whole = Whole {
            parents: vec![ROOT],
            sites: vec![None],
            columns: vec![vec![0]; 2 * self.metrics.len()],
        };
        let (key, mut functions, mut paths) =
            (diff::keys(self.runs), HashMap::new(), HashMap::new());
        for (side, run) in self.runs.into_iter().enumerate() {
            let mut places = vec![ROOT];
            for path in run.tree.paths() {
                let (site, parent) = (
                    &run.sites[run.tree.site(path)],
                    places[run.tree.parent(path)],
                );
                let count = functions.len();
                let function = *functions.entry(key(side, site)).or_insert(count);
                let place = *paths.entry((parent, function)).or_insert_with(|| {
                    whole.parents.push(parent);
                    whole.sites.push(Some((function, site)));
                    whole.columns.iter_mut().for_each(|it| it.push(0));
                    whole.parents.len() - 1
                });
                places.push(place);
                for (index, comparison) in self.metrics.iter().enumerate() {
                    whole.columns[2 * index + side][place] +=
                        run.tree.own(comparison.numbers[side])[path];
                }
            }
        }
        whole
    }

    pub(crate) fn write_html(&self, out: &mut dyn Write) -> io::Result<()> {
        let whole = self.joined();
        let calls = whole.cut(false);
        let (mut verdict, mut remarks, mut metrics) =
            (Vec::new(), Vec::from_iter(calls.remark()), Vec::new());
        for (letter, run) in ["A", "B"].iter().zip(self.runs) {
            verdict.push(format!("{letter}: {}", run.title()));
            remarks.extend(
                (run.remarks().into_iter().chain(run.skips())).map(|it| format!("{letter}: {it}")),
            );
        }
        for (comparison, columns) in self.metrics.iter().zip(whole.columns.chunks(2)) {
            let (metric, sums) = (comparison.metric, comparison.sums);
            let unit = Unit::new(metric, sums[1]);
            let [a, b] = sums
                .map(|it| render::printable(format!("{} {}", unit.show(it), unit.name).trim_end()));
            let change = Some(comparison.change(sums)).filter(|it| !it.is_empty());
            let change = change.map_or(String::new(), |it| format!(" ({it})"));
            verdict.push(format!("{}: {a} in A, {b} in B{change}", metric.name));
            metrics.push(Values {
                period: comparison.period,
                before: Some(calls.own(&columns[0])),
                ..Values::new(metric, calls.own(&columns[1]))
            });
        }
        remarks.extend(self.unmatched_notes());
        let title = format!(
            "A: {}, B: {}",
            self.paths[0].display(),
            self.paths[1].display()
        );
        let data = Data {
            heading: Heading::new(&title, &verdict, &remarks),
            calls,
            metrics,
            threads: Vec::new(),
            listings: Vec::new(),
        };
        PAGE.write(out, &data)
    }
}
