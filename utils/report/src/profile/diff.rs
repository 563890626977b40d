//! Two runs side by side, function by function. Addresses and paths differ between builds, so
//! functions are matched by name.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Result, ensure};

use super::brief::Briefs;
use super::csv::{DESCRIPTION, describe, exact};
use super::merge::Merged;
use super::text::{self, Unit};
use super::tree::Cost;
use super::{Kind, Metric, Options, Site, verdict};
use crate::Extent;
use crate::extent::MORE;
use crate::gate::{Limit, NOISE, Pair};
use crate::render::csv::Sheet;
use crate::render::{self, Cell, Style};

pub(crate) struct Diff<'a> {
    pub(super) paths: [&'a Path; 2],
    pub(super) runs: [&'a Merged; 2],
    pub(super) metrics: Vec<Comparison<'a>>,
    /// The metrics that only one run has.
    unmatched: Vec<&'a str>,
}

pub(super) struct Comparison<'a> {
    pub(super) metric: &'a Metric,
    /// Its number in each run.
    pub(super) numbers: [usize; 2],
    pub(super) sums: [u64; 2],
    /// The longer of the two.
    pub(super) period: u64,
    /// The greatest change first.
    rows: Vec<(&'a Site, [Cost; 2])>,
}

impl<'a> Diff<'a> {
    /// Compares the metrics with these `names`, or all that both runs have.
    pub(crate) fn new(
        paths: [&'a Path; 2],
        runs: [&'a Merged; 2],
        names: &[String],
    ) -> Result<Self> {
        let chosen = [runs[0].choose(names)?, runs[1].choose(names)?];
        let about = |run: usize, metric: usize| &runs[run].heading.metrics[metric];
        let (mut metrics, mut unmatched) = (Vec::new(), Vec::new());
        for (run, other) in [(0, 1), (1, 0)] {
            for &ours in &chosen[run] {
                let Metric { name, unit, .. } = about(run, ours);
                let is_alike = |it: &Metric| it.name == *name && it.unit == *unit;
                match chosen[other].iter().find(|&&it| is_alike(about(other, it))) {
                    Some(&theirs) if run == 0 => {
                        metrics.push(Comparison::new(runs, [ours, theirs]))
                    }
                    Some(_) => {}
                    None => unmatched.push(&**name),
                }
            }
        }
        ensure!(
            !metrics.is_empty(),
            "the two profiles have no metric in common"
        );
        Ok(Self {
            paths,
            runs,
            metrics,
            unmatched,
        })
    }

    /// What a limit applies to: a metric's sum, or the total of the functions that it names.
    pub(crate) fn pairs(&self, limit: &Limit) -> Vec<Pair> {
        let mut pairs = Vec::new();
        for comparison @ Comparison {
            metric, sums, rows, ..
        } in &self.metrics
        {
            let pair = |what: String, values: [u64; 2]| Pair {
                what,
                values: values.map(|it| it as f64),
                noise: comparison.noise(values),
            };
            match limit.place_for(&metric.name) {
                Some(None) => pairs.push(pair(metric.name.clone(), *sums)),
                Some(Some(name)) => {
                    let named = rows.iter().filter(|(site, _)| site.name == name);
                    let what = |site: &Site| format!("{} of {}", metric.name, site.label());
                    pairs.extend(
                        named.map(|(site, costs)| pair(what(site), costs.map(|it| it.total))),
                    );
                }
                None => {}
            }
        }
        pairs
    }

    pub(crate) fn write_text(
        &self,
        out: &mut dyn Write,
        style: Style,
        options: &Options,
        extent: Extent,
    ) -> io::Result<()> {
        let text = |out: &mut dyn Write, rows| {
            self.write_rows(out, style, options.threshold(extent), rows)
        };
        match options.choose_rows() && !extent.is_limited() {
            true => text(out, None),
            false => extent.write(out, true, text),
        }
    }

    /// `threshold` is a percentage of the greater sum.
    fn write_rows(
        &self,
        out: &mut dyn Write,
        style: Style,
        threshold: f64,
        most: Option<usize>,
    ) -> io::Result<()> {
        let mut notes = Vec::new();
        for ((letter, path), run) in ["A", "B"].iter().zip(self.paths).zip(self.runs) {
            let title = format!("{letter}: {}. {}", path.display(), run.title());
            writeln!(out, "{}", style.strong(&title))?;
            notes.extend(run.remarks().iter().map(|note| format!("{letter}: {note}")));
        }
        for comparison @ Comparison {
            metric, sums, rows, ..
        } in &self.metrics
        {
            let greater = sums[0].max(sums[1]);
            let unit = Unit::new(metric, greater);
            let cells = |[a, b]: [u64; 2]| {
                let change = comparison.change([a, b]);
                [unit.show(a), unit.show(b), change].map(Cell::from)
            };
            let heading = ["self A", "self B", "change", "total A", "total B", "change"];
            let mut table = text::table(heading.map(String::from).into(), "name");
            let whole = ["", "", ""].map(Cell::from).into_iter().chain(cells(*sums));
            table.row(whole.chain(["", "(whole run)"].map(Cell::from)));
            let briefs = Briefs::of(rows.iter().map(|(site, _)| *site));
            let is_large = |[a, b]: &[Cost; 2]| {
                a.total.max(b.total) as f64 * 100.0 >= threshold * greater as f64
            };
            for (site, [a, b]) in rows
                .iter()
                .filter(|row| is_large(&row.1))
                .take(most.unwrap_or(usize::MAX))
            {
                let cells = [cells([a.own, b.own]), cells([a.total, b.total])];
                table.row(cells.into_iter().flatten().chain(text::names(
                    site,
                    (0, false),
                    &briefs,
                )));
            }
            writeln!(out, "\n{}", style.strong(&unit.title(&metric.name)))?;
            table.write(out, style)?;
        }
        writeln!(out)?;
        most.map_or(Ok(()), |_| writeln!(out, "{MORE}"))?;
        notes.extend(self.unmatched_notes());
        render::write_notes(out, style, &notes)
    }

    pub(super) fn unmatched_notes(&self) -> impl Iterator<Item = String> {
        (self.unmatched.iter()).map(|name| format!("Only one of the runs measured {name}"))
    }

    pub(crate) fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut sheet = Sheet::new(out, &format!("{DESCRIPTION},self_a,self_b,total_a,total_b"))?;
        for Comparison { metric, rows, .. } in &self.metrics {
            for (site, [a, b]) in rows {
                let values = [a.own, b.own, a.total, b.total].map(exact);
                sheet.row(describe(metric, site).into_iter().chain(values))?;
            }
        }
        sheet.finish()
    }
}

/// What is equal for the same function, or line, of two runs.
type Key<'a> = (Kind, &'a str, Option<&'a str>, &'a str, u32);

/// Gives the key of a site of the first or the second run.
pub(super) fn keys<'a>(runs: [&'a Merged; 2]) -> impl Fn(usize, &'a Site) -> Key<'a> {
    // The two programs are likely to have different file names.
    let programs = runs.map(Merged::program);
    let names = runs.map(|run| {
        let sites = run.tree.paths().map(|path| &run.sites[run.tree.site(path)]);
        BTreeSet::from_iter(sites.map(|site| &site.name))
    });
    move |index, site| {
        // Only one of the runs may have met the overloads of a function.
        let signature = runs[index].sites.signature(site);
        let name = signature.filter(|it| names[1 - index].contains(it));
        let module = Some(&*site.module).filter(|&it| Some(it) != programs[index]);
        (
            site.kind,
            name.unwrap_or(&site.name),
            module,
            &site.source,
            site.line,
        )
    }
}

impl<'a> Comparison<'a> {
    fn new(runs: [&'a Merged; 2], metrics: [usize; 2]) -> Self {
        let (key, mut rows) = (keys(runs), BTreeMap::new());
        for (index, run) in runs.into_iter().enumerate() {
            for (site, cost) in run.tree.costs(metrics[index]) {
                let site = &run.sites[site];
                rows.entry(key(index, site))
                    .or_insert((site, [Cost::default(); 2]))
                    .1[index] = cost;
            }
        }
        let mut rows: Vec<_> = rows.into_values().collect();
        rows.sort_by_key(|(_, [a, b])| Reverse((a.own.abs_diff(b.own), a.total.abs_diff(b.total))));
        Self {
            metric: &runs[0].heading.metrics[metrics[0]],
            numbers: metrics,
            sums: [0, 1].map(|run| runs[run].columns[metrics[run]].sum),
            period: [0, 1]
                .map(|run| runs[run].heading.metrics[metrics[run]].period)
                .into_iter()
                .fold(0, u64::max),
            rows,
        }
    }

    /// Empty if the values are equal.
    pub(super) fn change(&self, [a, b]: [u64; 2]) -> String {
        match (a, b) {
            _ if a == b => String::new(),
            _ if a.abs_diff(b) as f64 <= self.noise([a, b]) => NOISE.into(),
            (0, _) => "new".into(),
            _ => format!("{:+.1}%", 100.0 * (b as f64 / a as f64 - 1.0)),
        }
    }

    fn noise(&self, values: [u64; 2]) -> f64 {
        verdict::noise(values.map(|it| it as f64), self.period)
    }
}
