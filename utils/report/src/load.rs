//! From the paths on the command line to a summary or a merged profile: which files there are, which rank each is, and
//! what is skipped.

use std::collections::HashSet;
use std::fs;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, anyhow, ensure};
use indicatif::{ProgressBar, ProgressStyle};

use crate::input::{self, Format, Input};
use crate::merge::{Merger, Place, bind};
use crate::summary::{Column, Skipped, Summary};
use crate::{profile, render};

/// A file, whatever it is called.
type Identity = (u64, u64);

const NOTHING: &str =
    "there is nothing to report; `papi stat -o DIR` and `papi record` write files for this";

/// Names each file that it skips in `errors`, and fails if none is left.
pub(crate) struct Loader<'a> {
    /// What this command is about to write, which may lie in a folder that it reads.
    outputs: HashSet<Identity>,
    errors: &'a mut dyn Write,
    progress: ProgressBar,
    skipped: Vec<Skipped>,
}

fn identity(path: &Path) -> Option<Identity> {
    let metadata = fs::metadata(path).ok()?;
    Some((metadata.dev(), metadata.ino()))
}

impl<'a> Loader<'a> {
    pub(crate) fn new<'p>(
        outputs: impl Iterator<Item = &'p Path>,
        errors: &'a mut dyn Write,
    ) -> Self {
        // The bar shows only if standard error is a terminal.
        let style = ProgressStyle::with_template("{msg} [{wide_bar}] {percent:>3}%");
        let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
        Self {
            errors,
            outputs: outputs.filter_map(identity).collect(),
            progress: ProgressBar::no_length().with_style(style.progress_chars("=> ")),
            skipped: Vec::new(),
        }
    }

    /// `metrics` are the user's own, which are added to those of each file.
    pub(crate) fn summary(mut self, mut inputs: Vec<Input>, metrics: &[Column]) -> Result<Summary> {
        let reason = "it is a profile, which cannot be merged with counts; name it alone";
        self.select(&mut inputs, |format| !format.is_profile(), reason);
        let summary = self.read(inputs, metrics);
        self.progress.finish_and_clear();
        let mut summary = summary?;
        summary.skipped.extend(self.skipped);
        for metric in metrics {
            // It lists the names that the files have.
            let problem =
                |it: String| anyhow!("the metric {}: {}", metric.name, render::printable(&it));
            bind(&summary.columns, metric).map_err(problem)?;
        }
        Ok(summary)
    }

    pub(crate) fn profile(
        mut self,
        mut inputs: Vec<Input>,
        mut merger: profile::Merger,
    ) -> Result<profile::Merged> {
        let reason = "it is not a profile from papi record, which these flags are for";
        self.select(&mut inputs, Format::is_profile, reason);
        let mut placed = place(inputs);
        placed.retain(|(place, input)| {
            let added = (input.profile(&self.progress)).and_then(|it| merger.add(it, place.rank));
            added
                .map_err(|error| self.skip(&input.path, &error))
                .is_ok()
        });
        self.progress.finish_and_clear();
        merger
            .finish(doubts(&placed), self.skipped)
            .context(NOTHING)
    }

    /// Keeps the files that can be merged with each other.
    fn select(&mut self, inputs: &mut Vec<Input>, suits: fn(Format) -> bool, otherwise: &str) {
        for other in inputs.extract_if(.., |input| !suits(input.head.format)) {
            self.skip(&other.path, &anyhow!("{otherwise}"));
        }
        if inputs.len() > 1 {
            for merged in inputs.extract_if(.., |input| input.head.format.is_merged()) {
                let reason = anyhow!("it is a merged report, which can only be opened alone");
                self.skip(&merged.path, &reason);
            }
        }
        let files = render::counted(inputs.len(), "file");
        self.begin(
            format!("Reading {files}"),
            inputs.iter().map(|it| it.bytes).sum(),
        );
    }

    fn read(&mut self, inputs: Vec<Input>, metrics: &[Column]) -> Result<Summary> {
        let summary = match &inputs[..] {
            [only] if only.head.format == Format::Summary => {
                ensure!(
                    metrics.is_empty(),
                    "a merged report has no values of single threads left, so --metric needs the ranks' files"
                );
                let summary = only.summary(&self.progress);
                summary.map_err(|error| self.skip(&only.path, &error)).ok()
            }
            _ => Some(self.merge(inputs, metrics)).filter(|summary| summary.files > 0),
        };
        summary.context(NOTHING)
    }

    fn begin(&self, message: String, length: u64) {
        self.progress.set_message(message);
        self.progress.set_length(length);
        self.progress.set_position(0);
    }

    fn skip(&mut self, path: &Path, error: &Error) {
        let (file, reason) = (path.display().to_string(), error.to_string());
        let line = render::printable(&format!("papi: skipped {file}: {reason}"));
        // The summary and the exit status tell it too.
        let _ = self.progress.suspend(|| writeln!(self.errors, "{line}"));
        self.skipped.push(Skipped { file, reason });
    }

    fn status_of(&mut self, path: &Path) -> Option<fs::Metadata> {
        let status = fs::metadata(path);
        status.map_err(|error| self.skip(path, &error.into())).ok()
    }

    pub(crate) fn open(&mut self, paths: &[PathBuf]) -> Vec<Input> {
        let mut files = Vec::new();
        for path in paths {
            let Some(status) = self.status_of(path) else {
                continue;
            };
            if !status.is_dir() {
                files.push(path.clone());
                continue;
            }
            let listed = input::files_in(path).map_err(|error| self.skip(path, &error));
            for file in listed.unwrap_or_default() {
                let Some(status) = self.status_of(&file) else {
                    continue;
                };
                if !status.is_file() {
                    // Opening a pipe that nobody writes to would never return.
                    self.skip(&file, &anyhow!("it is not a regular file"));
                } else if self.outputs.is_empty()
                    || identity(&file).is_none_or(|file| !self.outputs.contains(&file))
                {
                    files.push(file);
                }
            }
        }
        self.begin("Opening files".into(), files.len() as u64);
        let mut seen = HashSet::new();
        let mut inputs = Vec::new();
        for file in &files {
            self.progress.inc(1);
            if identity(file).is_none_or(|identity| seen.insert(identity)) {
                match Input::open(file) {
                    Ok(input) => inputs.push(input),
                    Err(error) => self.skip(file, &error),
                }
            }
        }
        inputs
    }

    fn merge(&mut self, inputs: Vec<Input>, metrics: &[Column]) -> Summary {
        let mut placed = place(inputs);
        let mut merger = Merger::new(placed.last().map_or(0, |(last, _)| last.position + 1));
        placed.sort_by(|(a, _), (b, _)| a.host.cmp(&b.host));
        placed.retain(|(place, input)| {
            let added = input.measurement(&self.progress).and_then(|mut file| {
                file.metrics.extend_from_slice(metrics);
                merger.add(file, place)
            });
            added
                .map_err(|error| self.skip(&input.path, &error))
                .is_ok()
        });
        placed.sort_by_key(|(place, _)| place.position);
        let mut summary = merger.finish();
        summary.notes.extend(doubts(&placed));
        summary
    }
}

/// Puts the files in the order of their ranks. Each is a rank of its own, except that the high-level
/// files of a rank and of its forked children are one.
fn place(inputs: Vec<Input>) -> Vec<(Place, Input)> {
    let with_rank = |(index, input): (u32, Input)| {
        let place = Place {
            host: input.head.host.clone(),
            rank: (input.head.rank.or(input.number_in_name())).unwrap_or(index),
            position: 0,
        };
        (place, input)
    };
    let mut placed: Vec<_> = (0..).zip(inputs).map(with_rank).collect();
    placed.sort_by_key(|(place, _)| place.rank);
    for index in 1..placed.len() {
        let is_new = !share_a_rank(&placed[index - 1].1, &placed[index].1);
        placed[index].0.position = placed[index - 1].0.position + usize::from(is_new);
    }
    placed
}

fn share_a_rank(a: &Input, b: &Input) -> bool {
    [a.head.format, b.head.format] == [Format::HighLevel; 2]
        && a.head.rank.is_some()
        && (a.head.rank, &a.head.job, a.path.parent())
            == (b.head.rank, &b.head.job, b.path.parent())
}

/// Signs that the files are not exactly those of one run.
fn doubts(placed: &[(Place, Input)]) -> Vec<String> {
    let mut notes = Vec::new();
    let pairs = || placed.iter().zip(placed.iter().skip(1));
    let is_repeat = |a: &Place, b: &Place| a.rank == b.rank && a.position != b.position;
    if let Some(((place, _), _)) = pairs().find(|((a, _), (b, _))| is_repeat(a, b)) {
        notes.push(format!(
            "Several files are of rank {}, as if from several runs; each counts as a rank",
            place.rank
        ));
    } else if pairs().any(|((_, a), (_, b))| a.head.job != b.head.job) {
        notes.push("The files name different jobs; some may be left from another run".into());
    } else {
        notes.extend(left_over(placed));
    }
    let ranks = placed.iter().map(|(_, input)| input.head.rank);
    let mut ranks: Vec<_> = ranks.collect::<Option<_>>().unwrap_or_default();
    ranks.dedup();
    if let Some((_, first)) = ranks
        .iter()
        .zip(0..)
        .find(|(rank, expected)| *rank != expected)
        && let [_, .., last] = ranks[..]
    {
        notes.push(match last - ranks.len() as u32 {
            0 => format!("There is no report of rank {first}"),
            more => format!("There is no report of rank {first}, nor of {more} more"),
        });
    }
    notes
}

/// Some launchers give each run the same name. Its ranks then still run at the same time.
fn left_over(placed: &[(Place, Input)]) -> Option<String> {
    /// The clocks of hosts and of file servers differ, and ranks start one after another.
    const TOLERANCE_SECONDS: i64 = 60;
    let start = |(_, input): &(_, Input)| Some(input.head.started?.min(input.written));
    let deadline = (placed.iter().filter_map(start).max()?).saturating_sub(TOLERANCE_SECONDS);
    let mut early = placed.iter().filter(|(_, it)| it.written < deadline);
    let first = early.next()?.0.rank;
    let files = match early.count() {
        0 => format!("The file of rank {first} was"),
        more => format!("The files of rank {first} and {more} more were"),
    };
    Some(format!(
        "{files} written before another rank began, and may be left from an earlier run"
    ))
}
