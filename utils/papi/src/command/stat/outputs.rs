//! Where a report goes.

use std::cell::Cell;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use rpapi_report::{Destination, Exit, Extent, Interval, Report, Style};

/// The flags that say where the report goes.
#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub(super) struct Flags {
    /// Write the report as JSON too; - is standard output
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write the report as CSV too; - is standard output
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Write a file for each rank of mpirun or srun into this folder, for 'papi report'
    #[arg(short, long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    output: Option<PathBuf>,
    /// Print no table
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    extent: Extent,
}

type Format = fn(&Report, &mut dyn Write) -> io::Result<()>;

pub(super) struct Outputs {
    files: Vec<(Destination, Format)>,
    /// The position of the CSV among those, for as long as it takes each interval.
    live: Cell<Option<usize>>,
    has_intervals: Cell<bool>,
    /// Whether the table is printed even if all went well.
    prints: bool,
    quiet: bool,
    extent: Extent,
}

impl Outputs {
    /// Fails if a file could not be written, while that still costs no run.
    pub(super) fn prepare(flags: &Flags, rank: Option<u32>) -> Result<Self> {
        let rank = rank.unwrap_or(0);
        let mut files = Vec::new();
        for (path, format) in [
            (&flags.json, Report::write_json as Format),
            (&flags.csv, Report::write_csv),
        ] {
            if let Some(path) = path {
                files.push((Destination::of_run(path, rank)?, format));
            }
        }
        if let [(json, _), (csv, _)] = &files[..] {
            ensure!(
                json != csv,
                "--json and --csv name the same file; give each its own"
            );
        }
        let live = flags.csv.as_ref().map(|_| files.len() - 1).into();
        if let Some(folder) = &flags.output {
            files.push((Destination::in_folder(folder, rank)?, Report::write_json));
        }
        Ok(Self {
            files,
            live,
            has_intervals: false.into(),
            // A job of many ranks gets one table, and not thousands.
            prints: !flags.quiet && (flags.output.is_none() || rank == 0),
            quiet: flags.quiet,
            extent: flags.extent,
        })
    }

    pub(super) fn keep_intervals(&self) -> bool {
        !self.files.is_empty()
    }

    pub(super) fn can_replace(&self) -> bool {
        self.files
            .iter()
            .any(|(destination, _)| destination.is_file())
    }

    pub(super) fn show_interval(&self, report: &Report, interval: &Interval) {
        if self.prints {
            print(|out, style| report.write_interval(out, interval, style));
        }
        if let Some(csv) = self.live.get() {
            let is_first = !self.has_intervals.replace(true);
            let lines = |to: &mut dyn Write| report.write_interval_csv(to, interval, is_first);
            // After a failure the whole report is written at the end, which tells of the cause.
            if self.files[csv].0.append(&mut io::stdout(), &lines).is_err() {
                self.live.set(None);
            }
        }
    }

    /// Writes a report that a later one may replace: to the files or, without any, as a table.
    pub(super) fn write_provisional(&self, report: &Report) {
        for (destination, format) in &self.files {
            if destination.is_file() {
                // The final report tries again, and tells of a failure.
                let _ = destination.write(&mut io::sink(), &|to| format(report, to));
            }
        }
        if self.prints && !self.can_replace() {
            print(|out, style| report.write_table(out, style, self.extent));
        }
    }

    /// Returns whether every file was written or, without any, the table. After a failure the values
    /// are printed, and are in a temporary file.
    pub(super) fn write(&self, report: &Report, out: &mut dyn Write) -> bool {
        let write = |(position, (destination, format)): (usize, &(Destination, Format))| {
            let goes_on = self.has_intervals.get()
                && self.live.get() == Some(position)
                && !destination.is_file();
            let format = if goes_on {
                Report::write_rest_of_csv
            } else {
                *format
            };
            destination
                .write_or_rescue(out, &|to| format(report, to))
                .err()
        };
        let failures: Vec<_> = self.files.iter().enumerate().filter_map(write).collect();
        let has_failed = report
            .exit
            .is_some_and(|exit| matches!(exit, Exit::Code(1..)));
        let wants_table = self.prints || !failures.is_empty() || (has_failed && !self.quiet);
        let is_lost = wants_table
            && !print(|out, style| report.write_table(out, style, self.extent))
            && self.files.is_empty();
        for failure in &failures {
            crate::remark(format_args!("papi: {failure:#}"));
        }
        failures.is_empty() && !is_lost
    }
}

/// Prints in one piece, so that the lines of ranks and of the command do not mix. Returns whether that
/// worked, or the reader has left.
fn print(render: impl FnOnce(&mut dyn Write, Style) -> io::Result<()>) -> bool {
    let mut text = Vec::new();
    let rendered = render(&mut text, Style::for_stream(&io::stderr()));
    let printed = rendered.and_then(|()| io::stderr().write_all(&text));
    !printed.is_err_and(|error| error.kind() != io::ErrorKind::BrokenPipe)
}
