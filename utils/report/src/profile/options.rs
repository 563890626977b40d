//! The flags of `papi report` that only profiles have.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::merge::{Merged, Merger};
use super::parts::{By, Selection};
use super::symbols::Symbols;
use super::tree::Shape;
use crate::Extent;

const DEFAULT_THRESHOLD_PERCENT: f64 = 1.0;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Profiles")]
pub(crate) struct Options {
    /// The tables to print [default: flat,top-down]
    #[arg(long = "view", value_name = "VIEWS", value_delimiter = ',')]
    #[arg(conflicts_with_all = ["diff", "folded"])]
    views: Vec<View>,

    /// Hide functions with less than this share of the metric [default: 1, and hide what does not fit on a screen]
    #[arg(long, value_name = "PERCENT", value_parser = percentage, conflicts_with = "folded")]
    threshold: Option<f64>,

    /// Show each source line of a function separately
    #[arg(long)]
    lines: bool,

    /// List the source of a function, with each line's share
    #[arg(long, value_name = "FUNCTION", conflicts_with_all = ["diff", "folded", "views", "threshold"])]
    pub(crate) source: Option<String>,

    /// Show the MPI library's internal functions below the program's MPI calls
    #[arg(long)]
    mpi_insides: bool,

    /// Split the profile by thread, process, library or region, which becomes the root of each call path
    #[arg(long, value_name = "WHAT")]
    by: Option<By>,

    /// Leave out the time before this, as in 30s or 500ms from the start
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    from: Option<Duration>,

    /// Leave out the time after this
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    to: Option<Duration>,

    /// Also look here for debug files, and for copies of programs that have changed. It may be repeated
    #[arg(long = "debug-dir", value_name = "FOLDER", value_parser = folder)]
    debug_folders: Vec<PathBuf>,

    /// Print folded stacks of one metric, the input format of flame graph tools
    #[arg(long, conflicts_with = "diff")]
    pub(crate) folded: bool,

    /// Write a file for pprof
    #[arg(long, value_name = "FILE", conflicts_with = "diff")]
    pub(crate) pprof: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub(super) enum View {
    /// Functions, sorted by their self value
    Flat,
    /// The call tree
    TopDown,
    /// Each function's self value, divided among its callers
    BottomUp,
}

fn percentage(text: &str) -> Result<f64> {
    let number = text.strip_suffix('%').unwrap_or(text).parse().ok();
    let number = number.filter(|number| (0.0..=100.0).contains(number));
    number.context("write a number from 0 to 100")
}

fn folder(text: &str) -> Result<PathBuf> {
    let path = Some(PathBuf::from(text)).filter(|path| path.is_dir());
    path.context("there is no such folder")
}

/// A number of seconds, or a number with `ms`, `s`, `m` or `h`.
pub fn parse_time(text: &str) -> Result<Duration> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let factor = match &text[number.len()..] {
        "ms" => 1e-3,
        "" | "s" => 1.0,
        "m" | "min" => 60.0,
        "h" => 3600.0,
        _ => f64::NAN,
    };
    let seconds = number
        .trim()
        .parse()
        .map_or(f64::NAN, |number: f64| number * factor);
    let time = Duration::try_from_secs_f64(seconds)
        .ok()
        .filter(|_| seconds < 1e9);
    time.context("write a time as in 30s, 500ms, 1.5m or 2h")
}

impl Options {
    pub(crate) fn are_given(&self) -> bool {
        let shapes_text = !self.views.is_empty() || self.threshold.is_some() || self.lines;
        let shapes_text = shapes_text || self.source.is_some() || self.mpi_insides;
        let selects = self.by.is_some() || self.from.or(self.to).is_some();
        let writes = self.folded || self.pprof.is_some();
        shapes_text || selects || writes || !self.debug_folders.is_empty()
    }

    pub(crate) fn merger(&self, needs_lines: bool) -> Merger {
        let [from, to] = [self.from, self.to].map(|time| time.map(|it| it.as_nanos() as u64));
        let selection = Selection {
            by: self.by,
            from,
            to,
        };
        Merger::new(
            Shape {
                has_lines: self.lines,
                folds_mpi: !self.mpi_insides,
            },
            needs_lines || self.pprof.is_some() || self.source.is_some(),
            selection,
            Symbols::new(&self.debug_folders),
        )
    }

    pub(super) fn views(&self) -> &[View] {
        match &self.views[..] {
            [] if self.by.is_some() => &[View::TopDown],
            [] => &[View::Flat, View::TopDown],
            views => views,
        }
    }

    /// In percent.
    pub(super) fn threshold(&self, extent: Extent) -> f64 {
        let is_sized = extent.all || extent.is_limited();
        self.threshold.unwrap_or(if is_sized {
            0.0
        } else {
            DEFAULT_THRESHOLD_PERCENT
        })
    }

    pub(super) fn has_threshold(&self) -> bool {
        self.threshold.is_some()
    }

    /// Whether the tables are as long as these flags make them, and need not fit a screen.
    pub(super) fn choose_rows(&self) -> bool {
        !self.views.is_empty() || self.threshold.is_some()
    }
}

impl Merged {
    /// The numbers of the metrics that the user names.
    pub(crate) fn choose(&self, names: &[String]) -> Result<Vec<usize>> {
        let known: Vec<_> = self.heading.metrics.iter().map(|it| &*it.name).collect();
        let find = |name: &String| {
            let exact = known.iter().position(|known| known == name);
            match exact.or_else(|| known.iter().position(|it| it.eq_ignore_ascii_case(name))) {
                Some(number) => Ok(number),
                None => bail!("the profile has no metric {name:?}; it has {known:?}"),
            }
        };
        match names {
            [] => Ok((0..known.len()).collect()),
            _ => names.iter().map(find).collect(),
        }
    }
}
