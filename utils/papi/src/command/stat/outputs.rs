//! Where a report goes.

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
        if let Some(folder) = &flags.output {
            files.push((Destination::in_folder(folder, rank)?, Report::write_json));
        }
        Ok(Self {
            files,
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
        let write = |(destination, format): &(Destination, Format)| {
            destination
                .write_or_rescue(out, &|to| format(report, to))
                .err()
        };
        let failures: Vec<_> = self.files.iter().filter_map(write).collect();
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
