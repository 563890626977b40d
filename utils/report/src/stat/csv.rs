//! A report as CSV: one value in each line.

use std::io::{self, Write};
use std::slice;

use super::totals::{Total, Totals};
use super::{Interval, Process, Report, Sample, Value};
use crate::render::Outline;
use crate::render::csv::{Field, Sheet};

const HEADING: &str =
    "scope,rank,end_seconds,process,thread,region,kind,name,unit,value,deviation,coverage,note";

/// Less than all of the time, and written as an empty field.
const UNKNOWN_SHARE: f64 = f64::NEG_INFINITY;

/// Where values were counted.
#[derive(Clone, Copy, Default)]
struct Origin<'a> {
    scope: &'a str,
    end_seconds: Option<f64>,
    process: Option<u32>,
    /// The position in its process.
    thread: Option<u32>,
    region: &'a str,
}

struct Writer<'a> {
    report: &'a Report,
    sheet: Sheet<'a>,
}

impl Report {
    /// Writes the totals, the intervals and the regions of each thread.
    pub fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        self.write_lines(Sheet::new(out, HEADING)?, &self.intervals)
    }

    /// Writes the lines of an interval, while the command runs. The first gets the heading.
    pub fn write_interval_csv(
        &self,
        out: &mut dyn Write,
        interval: &Interval,
        is_first: bool,
    ) -> io::Result<()> {
        let sheet = if is_first {
            Sheet::new(out, HEADING)?
        } else {
            Sheet::continued(out)
        };
        let mut writer = Writer {
            report: self,
            sheet,
        };
        writer.interval(interval)?;
        writer.sheet.finish()
    }

    /// Writes what follows those lines.
    pub fn write_rest_of_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        self.write_lines(Sheet::continued(out), &[])
    }

    fn write_lines<'a>(&'a self, sheet: Sheet<'a>, intervals: &[Interval]) -> io::Result<()> {
        let mut writer = Writer {
            report: self,
            sheet,
        };
        let whole = Origin {
            scope: "total",
            ..Origin::default()
        };
        writer.samples(whole, &self.runs)?;
        for event in &self.uncounted {
            let mut total = Total::new(&event.name, "", [].into_iter());
            (total.coverage, total.reason) = (0.0, Some(event.reason.clone()));
            writer.line(whole, "event", &total)?;
        }
        intervals.iter().try_for_each(|it| writer.interval(it))?;
        for process in &self.processes {
            writer.regions(process)?;
        }
        writer.sheet.finish()
    }
}

impl Writer<'_> {
    fn interval(&mut self, interval: &Interval) -> io::Result<()> {
        let origin = Origin {
            scope: "interval",
            end_seconds: Some(interval.end_nanoseconds as f64 / 1e9),
            ..Origin::default()
        };
        self.samples(origin, slice::from_ref(&interval.sample))
    }

    fn regions(&mut self, process: &Process) -> io::Result<()> {
        // Only that an event is an estimate is known here, not its coverage.
        let share = |index| {
            if process.estimated.contains(&index) {
                UNKNOWN_SHARE
            } else {
                1.0
            }
        };
        let coverage: Vec<_> = (0..self.report.events.len()).map(share).collect();
        for (number, thread) in (0..).zip(&process.threads) {
            let names = thread.regions.iter().map(|it| (&*it.name, it.parent));
            let outline = Outline::new(names);
            for (index, region) in thread.regions.iter().enumerate() {
                let origin = Origin {
                    scope: "region",
                    end_seconds: None,
                    process: Some(process.pid),
                    thread: Some(number),
                    region: &outline.path(index),
                };
                let calls = [Value::computed(region.calls as f64)].into_iter();
                self.line(origin, "usage", &Total::new("calls", "", calls))?;
                let sample = Sample {
                    nanoseconds: region.nanoseconds,
                    values: region.values.clone(),
                    coverage: coverage.clone(),
                    ..Sample::default()
                };
                if region.calls > 0 {
                    self.samples(origin, &[sample])?;
                }
            }
        }
        Ok(())
    }

    fn samples(&mut self, origin: Origin, samples: &[Sample]) -> io::Result<()> {
        let totals = Totals::new(self.report, samples);
        let sections = [
            ("usage", &totals.usage),
            ("event", &totals.events),
            ("metric", &totals.metrics),
        ];
        for (kind, section) in sections {
            (section.iter()).try_for_each(|total| self.line(origin, kind, total))?;
        }
        Ok(())
    }

    fn line(&mut self, origin: Origin, kind: &str, total: &Total) -> io::Result<()> {
        let remark = if total.coverage < 1.0 { "estimate" } else { "" };
        self.sheet.row([
            Field::Text(origin.scope),
            self.report.rank.map(f64::from).into(),
            origin.end_seconds.into(),
            origin.process.map(f64::from).into(),
            origin.thread.map(f64::from).into(),
            Field::Text(origin.region),
            Field::Text(kind),
            Field::Text(total.name),
            Field::Text(total.unit),
            Field::Number(total.value),
            total.deviation.into(),
            Some(total.coverage).into(),
            Field::Text(total.reason.as_deref().unwrap_or(remark)),
        ])
    }
}
