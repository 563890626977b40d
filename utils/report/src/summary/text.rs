//! A summary as tables of text.

use std::collections::BTreeSet;
use std::io::{self, Write};

use super::{Column, Kind, Row, Scope, Spread, Summary, mpi};
use crate::extent::{MORE, SCREEN};
use crate::render::{self, Cell, Outline, Strip, Style, Table};
use crate::{Extent, OUTSIDE_MPI};

/// The columns of totals continue in another table after about this many characters.
const WIDTH: usize = 80;
/// From this imbalance on a value is coloured.
const NOTABLE: f64 = 0.2;
const EXCLUSIVE: &str = "Exclusive totals, without nested regions";

#[derive(Clone, Copy)]
enum Over {
    Ranks,
    Threads,
}

struct Writer<'a> {
    summary: &'a Summary,
    outline: Outline<'a>,
    /// The regions that are shown, in order.
    rows: Vec<usize>,
    out: &'a mut dyn Write,
    style: Style,
}

impl Summary {
    /// Writes the verdict, the totals, and then how the values of `scope` differ between ranks and threads.
    pub(crate) fn write_text(
        &self,
        out: &mut dyn Write,
        style: Style,
        scope: Scope,
        extent: Extent,
    ) -> io::Result<()> {
        let (verdict, remarks) = (self.verdict(), self.remarks());
        extent.write(out, self.regions.len() < SCREEN, |out, rows| {
            writeln!(out, "{}", style.strong(&self.title()))?;
            render::write_verdict(out, &verdict)?;
            self.write_tables(out, style, (scope, rows), |_| true)?;
            render::write_notes(out, style, &remarks)
        })
    }

    /// The `count` regions that take the most time, with those around them.
    fn longest(&self, count: usize, scope: Scope) -> Vec<usize> {
        let column = self.time_column();
        let time = |row: usize| {
            column.map_or(0.0, |it| {
                self.regions[row].measure(it, scope).total().max(0.0)
            })
        };
        let mut order = Vec::from_iter(0..self.regions.len());
        order.sort_by(|&a, &b| {
            (self.regions[b].whole.cmp(&self.regions[a].whole)).then(time(b).total_cmp(&time(a)))
        });
        let mut rows = BTreeSet::new();
        for row in order {
            if rows.len() >= count {
                break;
            }
            let outwards = std::iter::successors(Some(row), |&row| self.regions[row].parent);
            rows.extend(Vec::from_iter(
                outwards.take_while(|row| !rows.contains(row)),
            ));
        }
        rows.into_iter().collect()
    }

    /// Writes the totals, and the spread of the columns that `has_spread` picks. With a number of rows, it writes only
    /// the main tables.
    pub(crate) fn write_tables(
        &self,
        out: &mut dyn Write,
        style: Style,
        (scope, rows): (Scope, Option<usize>),
        has_spread: fn(&Column) -> bool,
    ) -> io::Result<()> {
        let mut writer = Writer {
            summary: self,
            outline: self.outline(),
            rows: rows.map_or_else(
                || (0..self.regions.len()).collect(),
                |it| self.longest(it, scope),
            ),
            out,
            style,
        };
        if let Some(rows) = rows {
            return writer.main_tables(scope, rows);
        }
        writer.totals(
            "Inclusive totals",
            Scope::Inclusive,
            |_| true,
            |it| !it.usage,
        )?;
        if self.regions.iter().any(|row| row.parent.is_some()) {
            writer.totals(EXCLUSIVE, Scope::Exclusive, |it| !it.whole, |_| true)?;
        }
        writer.totals("Usage", Scope::Inclusive, |it| it.whole, |it| it.usage)?;
        writer.mpi(usize::MAX)?;
        writer.deviations()?;
        writer.intervals()?;
        for (index, column) in self.columns.iter().enumerate() {
            if has_spread(column) {
                writer.spread(index, scope, Over::Ranks)?;
                writer.spread(index, scope, Over::Threads)?;
            }
        }
        Ok(())
    }
}

impl Writer<'_> {
    fn main_tables(&mut self, scope: Scope, rows: usize) -> io::Result<()> {
        match scope {
            Scope::Inclusive => self.totals("Inclusive totals", scope, |_| true, |it| !it.usage),
            Scope::Exclusive => self.totals(EXCLUSIVE, scope, |it| !it.whole, |_| true),
        }?;
        let columns = &self.summary.columns;
        let time = self.summary.time_column();
        if let Some(work) = columns
            .iter()
            .position(|it| it.name == OUTSIDE_MPI)
            .or(time)
        {
            self.spread(work, scope, Over::Ranks)?;
        }
        time.map_or(Ok(()), |time| self.spread(time, scope, Over::Threads))?;
        self.mpi(rows)?;
        writeln!(self.out, "{MORE}")
    }

    fn mpi(&mut self, rows: usize) -> io::Result<()> {
        match &self.summary.mpi[..] {
            [] => Ok(()),
            functions => self.write(
                Some(match self.summary.ranks {
                    0 | 1 => "MPI",
                    _ => "MPI (calls and bytes are sums over ranks)",
                }),
                &mpi::table(functions, rows, self.summary.ranks),
            ),
        }
    }

    fn totals(
        &mut self,
        title: &str,
        scope: Scope,
        has_row: fn(&Row) -> bool,
        has_column: fn(&Column) -> bool,
    ) -> io::Result<()> {
        let (summary, outline) = (self.summary, self.summary.outline());
        let shown = self.rows.clone();
        let rows = shown
            .iter()
            .copied()
            .filter(|&row| has_row(&summary.regions[row]));
        let values = |index| {
            let measures = rows
                .clone()
                .map(move |row| summary.regions[row].measure(index, scope));
            let is_shown =
                has_column(&summary.columns[index]) && measures.clone().any(|it| !it.is_empty());
            is_shown.then(|| measures.map(move |it| summary.columns[index].show(it.total())))
        };
        let names = || rows.clone().map(|row| outline.indented(row));
        let is_summed = summary.ranks > 1
            && summary
                .columns
                .iter()
                .any(|it| it.kind == Kind::Time && has_column(it));
        let title = match is_summed {
            true => format!("{title} (time is elapsed time; calls and counts are sums over ranks)"),
            false => title.into(),
        };
        self.wrapped(&title, "region", names, values)
    }

    fn deviations(&mut self) -> io::Result<()> {
        let summary = self.summary;
        let Some((repeats, whole)) = summary.repeats.as_ref().zip(summary.regions.first()) else {
            return Ok(());
        };
        let values = |index: usize| {
            let (column, deviation) = (&summary.columns[index], repeats.deviations[index].0);
            let share = deviation / whole.measure(index, Scope::Inclusive).total().abs();
            (column.kind != Kind::Calls && deviation.is_finite())
                .then(|| [column.show(deviation), render::percent(share)].into_iter())
        };
        let title = format!(
            "Standard deviation of the whole command, whose values are the mean of {} runs",
            repeats.runs
        );
        self.wrapped(
            &title,
            "",
            || ["absolute", "relative"].map(Cell::from).into_iter(),
            values,
        )
    }

    fn intervals(&mut self) -> io::Result<()> {
        let Summary {
            columns, intervals, ..
        } = self.summary;
        let values = |index: usize| {
            let values = intervals.iter().map(move |it| it.values[index].0);
            let is_fixed = matches!(columns[index].kind, Kind::Calls | Kind::Time);
            (!is_fixed && values.clone().any(f64::is_finite))
                .then(|| values.map(move |it| columns[index].show(it)))
        };
        let ends = || {
            intervals
                .iter()
                .map(|it| format!("{:.3}", it.end_seconds).into())
        };
        self.wrapped("Intervals", "until [s]", ends, values)
    }

    /// Writes a table with the columns that have `values`, in as many parts as its width needs.
    fn wrapped<N: Iterator<Item = Cell>, V: Iterator<Item = String>>(
        &mut self,
        title: &str,
        heading: &str,
        names: impl Fn() -> N,
        values: impl Fn(usize) -> Option<V>,
    ) -> io::Result<()> {
        let (mut title, mut table, mut used) = (Some(title), None, 0);
        let table_of_names = || {
            let mut table = Table::of_numbers();
            table.column([Cell::strong(heading)].into_iter().chain(names()).collect());
            table
        };
        for (index, column) in self.summary.columns.iter().enumerate() {
            let Some(values) = values(index) else {
                continue;
            };
            let cells = [Cell::strong(column.title())]
                .into_iter()
                .chain(values.map(Cell::from));
            let strip = Strip::from_iter(cells);
            let width = 2 + strip.width();
            if let Some(full) = table.take_if(|_| used + width > WIDTH) {
                self.write(title.take(), &full)?;
                used = 0;
            }
            used += width;
            table.get_or_insert_with(table_of_names).column(strip);
        }
        table.map_or(Ok(()), |table| self.write(title, &table))
    }

    /// Writes nothing where the table would say no more than the one before it.
    fn spread(&mut self, index: usize, scope: Scope, over: Over) -> io::Result<()> {
        let column = &self.summary.columns[index];
        let (scope, title) = column.in_scope(scope);
        let regions = &self.summary.regions;
        let measures = self
            .rows
            .iter()
            .map(|&row| regions[row].measure(index, scope));
        let mut each = measures.clone();
        let (noun, is_news) = match over {
            Over::Ranks => ("ranks", self.summary.ranks > 1),
            Over::Threads => (
                "threads",
                each.any(|it| it.threads().count > it.ranks().count),
            ),
        };
        let spreads = measures.map(|measure| match over {
            Over::Ranks => measure.ranks(),
            Over::Threads => measure.threads(),
        });
        let is_even = || spreads.clone().all(|spread| spread.min == spread.max);
        if !is_news
            || spreads.clone().all(|spread| spread.is_empty())
            || (column.kind == Kind::Calls && is_even())
        {
            return Ok(());
        }
        let has_ranks = self.summary.ranks > 1;
        let mut table = Table::of_numbers();
        let heading = ["region", noun, "min", "mean", "max", "imbalance"];
        let last = has_ranks.then_some("max on rank");
        table.row(heading.into_iter().chain(last).map(Cell::strong));
        for (&row, spread) in self.rows.iter().zip(spreads) {
            let name = self.outline.indented(row);
            if !spread.is_empty() {
                table.row([name].into_iter().chain(cells(column, &spread, has_ranks)));
            } else if !self.summary.regions[row].whole && !column.usage {
                table.row([name, "0".into()]);
            }
        }
        self.write(Some(&format!("{title}, over {noun}")), &table)
    }

    fn write(&mut self, title: Option<&str>, table: &Table) -> io::Result<()> {
        if let Some(title) = title {
            writeln!(self.out, "{}", self.style.strong(title))?;
        }
        table.write(self.out, self.style)?;
        writeln!(self.out)
    }
}

fn cells(column: &Column, spread: &Spread, has_ranks: bool) -> [Cell; 6] {
    let imbalance = match spread.imbalance() {
        share if share >= NOTABLE => Cell::warning(render::percent(share)),
        share => render::percent(share).into(),
    };
    let rank = (has_ranks && spread.min < spread.max).then(|| spread.max_rank.to_string());
    [
        render::integer(spread.count.into()).into(),
        column.show(spread.min).into(),
        column.show(spread.mean()).into(),
        column.show(spread.max).into(),
        imbalance,
        rank.unwrap_or_default().into(),
    ]
}
