//! A merged profile as tables of text. Names come last in a row, since they may be long.

use std::io::{self, Write};

use super::brief::Briefs;
use super::merge::{Column, Extremes, Merged};
use super::options::{Options, View};
use super::views::Row;
use super::{Kind, Metric, Site};
use crate::Extent;
use crate::extent::MORE;
use crate::render::{self, Align, Cell, Style, Table};

/// Deeper frames begin again at the margin, and show their depth as a number.
const MAX_LEVELS: usize = 32;
/// From this share above the mean on, a rank's value is coloured.
const NOTABLE: f64 = 0.2;
/// The rows of a flat view whose first function is already below the default threshold.
const ROWS_OF_EVEN_PROFILE: usize = 10;

/// The unit in which a metric's values are shown.
pub(super) struct Unit<'a> {
    pub(super) scale: f64,
    pub(super) name: &'a str,
}

impl<'a> Unit<'a> {
    /// `sum` is that of a rank, so that the ranks' values keep their digits.
    pub(super) fn new(metric: &'a Metric, sum: u64) -> Self {
        let (scale, name) = match &*metric.unit {
            // Counts of bytes may be exact, and would lose that.
            unit @ ("B" | "bytes") => (1.0, unit),
            unit => render::readable_unit_of(sum as f64, unit),
        };
        Self { scale, name }
    }

    pub(super) fn show(&self, value: u64) -> String {
        match self.scale {
            1.0 => render::integer(value as i64),
            _ => self.show_mean(value as f64),
        }
    }

    /// Times have the same decimals throughout, so that a column reads at a glance.
    fn show_mean(&self, value: f64) -> String {
        match self.scale {
            1.0 => render::count(value),
            scale => format!("{:.3}", value * scale),
        }
    }

    pub(super) fn title(&self, what: &str) -> String {
        match self.name {
            "" => what.into(),
            unit => format!("{what} [{unit}]"),
        }
    }
}

/// The tables of one metric.
struct Writer<'a> {
    merged: &'a Merged,
    briefs: &'a Briefs,
    metric: usize,
    column: &'a Column,
    unit: Unit<'a>,
    least: u64,
    /// Whether the user has chosen `least`.
    has_threshold: bool,
    /// How many rows a table may have.
    rows: Option<usize>,
}

impl Merged {
    pub(crate) fn write_text(
        &self,
        out: &mut dyn Write,
        style: Style,
        metrics: &[usize],
        options: &Options,
        extent: Extent,
    ) -> io::Result<()> {
        let briefs = Briefs::of((self.tree.paths()).map(|path| &self.sites[self.tree.site(path)]));
        let threshold = options.threshold(extent);
        let text = |out: &mut dyn Write, rows| {
            writeln!(out, "{}", style.strong(&self.title()))?;
            render::write_verdict(out, &self.verdict(metrics))?;
            self.write_tables(out, style, metrics, (options, threshold, rows), &briefs)?;
            match rows {
                Some(_) => writeln!(out, "{MORE}")?,
                None if threshold > 0.0 => writeln!(
                    out,
                    "Functions below {threshold}% are left out; --threshold changes that"
                )?,
                None => {}
            }
            render::write_notes(out, style, &self.remarks())
        };
        match options.choose_rows() && !extent.is_limited() {
            true => text(out, None),
            false => extent.write(out, true, text),
        }
    }

    fn write_tables(
        &self,
        out: &mut dyn Write,
        style: Style,
        metrics: &[usize],
        (options, threshold, rows): (&Options, f64, Option<usize>),
        briefs: &Briefs,
    ) -> io::Result<()> {
        for &metric in metrics {
            let (about, column) = (&self.heading.metrics[metric], &self.columns[metric]);
            let writer = Writer {
                merged: self,
                briefs,
                rows,
                metric,
                column,
                unit: Unit::new(about, column.mean(column.sum) as u64),
                least: column.least(threshold),
                has_threshold: options.has_threshold(),
            };
            let sum = format!("{} {}", writer.unit.show(column.sum), writer.unit.name);
            let title = format!("{}: {}", about.name, sum.trim_end());
            if column.sum == 0 {
                writeln!(out, "{}\n", style.strong(&title))?;
                continue;
            }
            let views = options.views().iter().map(|&view| writer.view(view));
            for (what, table) in views.chain(writer.arrays()) {
                writeln!(out, "{}", style.strong(&format!("{title}, {what}")))?;
                table.write(out, style)?;
                writeln!(out)?;
            }
        }
        Ok(())
    }
}

impl Writer<'_> {
    fn view(&self, view: View) -> (&'static str, Table) {
        let Self {
            merged,
            metric,
            least,
            ..
        } = *self;
        match view {
            View::Flat => {
                let values = |row: &Row| vec![row.cost.own, row.cost.total];
                ("flat", self.table(&["self", "total"], &self.flat(), values))
            }
            View::TopDown => {
                let rows = merged.top_down_in(self.rows.unwrap_or(usize::MAX), metric, least);
                let values = |row: &Row| vec![row.cost.total, row.cost.own];
                let title = match rows.iter().any(|row| row.is_distant) {
                    true => "top-down (… stands for callers that are left out)",
                    false => "top-down",
                };
                (title, self.table(&["total", "self"], &rows, values))
            }
            View::BottomUp => {
                let heading = [self.unit.title("self"), "%".into()];
                let mut table = table(heading.into(), "function, then its callers");
                for (site, depth, value) in merged
                    .bottom_up(metric, least)
                    .into_iter()
                    .take(self.rows.unwrap_or(usize::MAX))
                {
                    let names = names(&merged.sites[site], (depth, false), self.briefs);
                    table.row(self.cells(value).into_iter().chain(names));
                }
                ("bottom-up", table)
            }
        }
    }

    fn flat(&self) -> Vec<Row> {
        let mut rows = self.merged.flat(self.metric);
        // Arrays have a table of their own.
        rows.retain(|row| self.merged.sites[row.site].kind != Kind::Array);
        let is_small = |row: &Row| row.cost.total < self.least;
        if self.has_threshold {
            rows.retain(|row| !is_small(row));
        } else if let Some(end) = rows.iter().position(is_small) {
            // The table ends there, so that no function in it has less self than one that is left out.
            rows.truncate(if end == 0 { ROWS_OF_EVEN_PROFILE } else { end });
        }
        if let Some(most) = self.rows {
            rows.truncate(most);
            rows.retain(|row| row.cost.own != 0);
        }
        rows
    }

    /// All arrays, whatever the threshold.
    fn arrays(&self) -> Option<(&'static str, Table)> {
        let mut rows = self.merged.flat(self.metric);
        rows.retain(|row| self.merged.sites[row.site].kind == Kind::Array);
        let table = || self.table(&["total"], &rows, |row| vec![row.cost.own]);
        (!rows.is_empty()).then(|| ("by array", table()))
    }

    /// The spread over ranks is that of the total. A flat view that has no limit gives that of the own value too.
    fn table(&self, titles: &[&str], rows: &[Row], values: fn(&Row) -> Vec<u64>) -> Table {
        let heading = titles.iter().map(|it| [self.unit.title(it), "%".into()]);
        let mut heading: Vec<_> = heading.flatten().collect();
        let has_own = self.rows.is_none() && titles[0] == "self";
        let spreads = [("self", has_own), ("total", true)]
            .map(|(title, is_shown)| (title, is_shown && self.column.has_spread()));
        for (title, _) in spreads.iter().filter(|it| it.1) {
            heading.extend(["min", "mean", "max"].map(|it| format!("{title} {it}")));
            heading.push("on rank".into());
        }
        let mut table = table(heading, "name");
        for row in rows {
            let values = values(row);
            let extremes = [row.own_extremes.unwrap_or_default(), row.extremes]
                .into_iter()
                .zip(spreads);
            let spread = extremes
                .filter(|it| it.1.1)
                .map(|(extremes, _)| self.spread(extremes));
            let cells = values.iter().flat_map(|&value| self.cells(value));
            let cells = cells.chain(spread.flatten());
            table.row(cells.chain(names(
                &self.merged.sites[row.site],
                (row.depth, row.is_distant),
                self.briefs,
            )));
        }
        table
    }

    fn cells(&self, value: u64) -> [Cell; 2] {
        let share = value as f64 / self.column.sum as f64;
        match value {
            0 => ["-", ""].map(Cell::from),
            _ => [self.unit.show(value), render::percent(share)].map(Cell::from),
        }
    }

    fn spread(&self, extremes: Extremes) -> [Cell; 4] {
        let (min, max) = (extremes.min(self.column), extremes.max);
        let mean = self.column.mean(extremes.sum);
        let rank = (min < max).then(|| extremes.max_rank.to_string());
        match extremes.sum {
            0 => [""; 4].map(Cell::from),
            _ => [
                self.unit.show(min).into(),
                self.unit.show_mean(mean).into(),
                match self.unit.show(max) {
                    shown if max as f64 >= mean * (1.0 + NOTABLE) => Cell::warning(shown),
                    shown => shown.into(),
                },
                rank.unwrap_or_default().into(),
            ],
        }
    }
}

/// A table of numbers under `heading`, followed by [`names`].
pub(super) fn table(heading: Vec<String>, name: &str) -> Table {
    let mut table = Table::new(heading.iter().map(|_| Align::Right).chain([Align::Left]));
    let titles = heading.iter().map(String::as_str).chain(["in", name]);
    table.row(titles.map(Cell::strong));
    table
}

pub(super) fn names(site: &Site, (depth, is_distant): (usize, bool), briefs: &Briefs) -> [Cell; 2] {
    let mut name = " ".repeat(2 * (depth % MAX_LEVELS));
    if depth >= MAX_LEVELS {
        name += &format!("[{depth}] ");
    }
    name += if is_distant { "… " } else { "" };
    name += &briefs.label(site);
    [render::shortened(site.home(), 24).into(), name.into()]
}
