//! The table that `papi stat` prints.

use std::io::{self, Write};
use std::slice;

use anyhow::Result;

use super::totals::{Total, Totals};
use super::{Exit, Interval, Report, STILL_RUNNING, Uncounted, Value};
use crate::extent::SCREEN;
use crate::render::Align::{Left, Right};
use crate::render::{self, Cell, Style, Table};
use crate::summary::{Column, Kind, Scope, Summary};
use crate::{Extent, Loss};

/// So many reasons for not counting are each named once; a search of all would be quadratic.
const MAX_FOLDED: usize = 100;

/// Room for a count of billions.
const INTERVAL_WIDTH: usize = 14;

impl Report {
    /// Writes the verdict, the totals, the metrics, the regions, and what could not be counted or was lost.
    /// Intervals are left to [`write_interval`](Self::write_interval).
    pub fn write_table(&self, out: &mut dyn Write, style: Style, extent: Extent) -> io::Result<()> {
        let mut regions = self.merged();
        let verdict = regions.as_ref().map(Summary::verdict).unwrap_or_default();
        // The table of totals stands for the whole command.
        regions.iter_mut().for_each(Summary::remove_whole);
        let may_fit = !regions.as_ref().is_ok_and(|it| it.regions.len() >= SCREEN);
        extent.write(out, may_fit, |out, rows| {
            writeln!(out, "\n{}", style.strong(&self.title()))?;
            render::write_verdict(out, &verdict)?;
            self.write_rows(out, style, &regions, rows)
        })
    }

    fn write_rows(
        &self,
        out: &mut dyn Write,
        style: Style,
        regions: &Result<Summary>,
        rows: Option<usize>,
    ) -> io::Result<()> {
        let totals = Totals::new(self, &self.runs);
        let mut table = Table::new([Left, Right, Left, Right, Left]);
        for section in [&totals.events, &totals.metrics, &totals.usage] {
            for total in section {
                table.row(cells(total, self.runs.len()));
            }
            if !section.is_empty() {
                table.row([]);
            }
        }
        table.write(out, style)?;
        let mut remarks = self.remarks();
        match regions {
            Ok(regions) if regions.regions.is_empty() && regions.mpi.is_empty() => {}
            Ok(regions) => {
                let is_time = |column: &Column| column.kind == Kind::Time;
                regions.write_tables(out, style, (Scope::Inclusive, rows), is_time)?;
                remarks.extend(regions.remarks());
            }
            Err(_) if self.processes.is_empty() => {}
            Err(error) => remarks.push(format!("The report's regions are not shown: {error}")),
        }
        render::write_notes(out, style, &remarks)
    }

    /// Writes the line of an interval, while the command runs. The first gets a heading.
    pub fn write_interval(
        &self,
        out: &mut dyn Write,
        interval: &Interval,
        style: Style,
    ) -> io::Result<()> {
        let totals = Totals::new(self, slice::from_ref(&interval.sample));
        let end = format!("{:.3}", interval.end_nanoseconds as f64 / 1e9);
        let mut heading = vec![Cell::strong("until [s]")];
        let mut values = vec![Cell::from(end)];
        for total in totals.events.iter().chain(&totals.metrics) {
            let column = Column {
                estimate: total.coverage < 1.0,
                ..Column::new(total.name, Kind::Count, total.unit)
            };
            heading.push(Cell::strong(column.title()).padded(INTERVAL_WIDTH));
            values.push(
                column
                    .show(total.value.map_or(f64::NAN, Value::to_float))
                    .into(),
            );
        }
        // Widths that depend only on the heading keep the lines of all intervals aligned.
        let widths = heading.iter().map(Cell::width);
        let values: Vec<_> = values
            .into_iter()
            .zip(widths)
            .map(|(cell, width)| cell.padded(width))
            .collect();
        let mut table = Table::new([Right]);
        if interval.end_nanoseconds <= interval.sample.nanoseconds {
            table.row(heading);
        }
        table.row(values);
        table.write(out, style)
    }

    fn title(&self) -> String {
        let mut title = render::command_line(&self.command);
        if !self.attached.is_empty() {
            let pids: Vec<_> = self.attached.iter().map(u32::to_string).collect();
            title = format!("process {}", pids.join(", "));
        }
        if let Some(rank) = self.rank {
            title += &format!(" (rank {rank} on {})", self.host);
        }
        match self.runs.len() {
            0 | 1 => format!("Counts for {title}"),
            runs => format!("Counts for {title}: mean and standard deviation of {runs} runs"),
        }
    }

    /// What a reader must know beside the numbers.
    pub(crate) fn remarks(&self) -> Vec<String> {
        let mut by_reason: Vec<(&str, Vec<&str>)> = Vec::new();
        for Uncounted { name, reason } in &self.uncounted {
            match by_reason
                .iter_mut()
                .take(MAX_FOLDED)
                .find(|(known, _)| known == reason)
            {
                Some((_, names)) => names.push(name),
                None => by_reason.push((reason, vec![name])),
            }
        }
        let uncounted = by_reason.into_iter().map(|(reason, names)| {
            let verb = if names.len() == 1 { "was" } else { "were" };
            format!("{} {verb} not counted: {reason}", names.join(", "))
        });
        let lost = self.lost.iter().map(Loss::sentence);
        let failure = self.exit.and_then(Exit::failure);
        let failure = failure.or_else(|| self.provisional.then(|| STILL_RUNNING.into()));
        let notes = self.unfinished().into_iter().chain(self.notes.clone());
        uncounted.chain(lost).chain(notes).chain(failure).collect()
    }
}

/// The name, the value, its unit, its spread and a remark.
fn cells(total: &Total, runs: usize) -> [Cell; 5] {
    let is_estimate = total.coverage < 1.0 && total.value.is_some();
    let mean = total.value.map_or(f64::NAN, Value::to_float);
    let (scale, unit) = render::readable_unit_of(mean, total.unit);
    let value = match total.value {
        Some(Value::Integer(value)) if scale == 1.0 => render::integer(value),
        _ => render::number(mean * scale),
    };
    let spread = match total.deviation {
        Some(deviation) if mean != 0.0 => format!("± {:.1}%", 100.0 * deviation / mean.abs()),
        _ => String::new(),
    };
    let mut remarks: Vec<_> = total.reason.iter().cloned().collect();
    if is_estimate {
        // Rounding down keeps an estimate from claiming 100%.
        let percent = (total.coverage * 1000.0).floor() / 10.0;
        remarks.push(format!("estimate, counted {percent}% of the time"));
    }
    if (1..runs).contains(&total.runs) {
        remarks.push(format!("in {} of {runs} runs", total.runs));
    }
    [
        Cell::from(total.name),
        Cell::from(render::marked(value, is_estimate)),
        Cell::from(unit),
        Cell::from(spread),
        Cell::warning(remarks.join("; ")),
    ]
}
