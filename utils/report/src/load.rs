//! From the paths on the command line to a summary or a merged profile: which files there are, which of them are
//! shown, and what is skipped.

use std::collections::HashSet;
use std::fs;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, anyhow, ensure};
use indicatif::{ProgressBar, ProgressStyle};

use crate::detail::Detail;
use crate::input::{Format, Input, find};
use crate::merge::measurement::Measurement;
use crate::merge::{Merger, Place, Ranks, bind};
use crate::runs::{self, doubts, place};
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
    /// What is said of the choice of files.
    notes: Vec<String>,
    /// Whether the user has asked for some ranks only.
    is_partial: bool,
    detail: Detail,
}

fn identity(path: &Path) -> Option<Identity> {
    let metadata = fs::metadata(path).ok()?;
    Some((metadata.dev(), metadata.ino()))
}

impl<'a> Loader<'a> {
    pub(crate) fn new<'p>(
        outputs: impl Iterator<Item = &'p Path>,
        detail: Detail,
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
            notes: Vec::new(),
            is_partial: false,
            detail,
        }
    }

    /// `metrics` are the user's own, which are added to those of each file.
    pub(crate) fn summary(mut self, mut inputs: Vec<Input>, metrics: &[Column]) -> Result<Summary> {
        let reason = "it is a profile, which cannot be merged with counts; name it alone";
        self.select(&mut inputs, |format| !format.is_profile(), reason);
        let summary = self.read(inputs, metrics);
        self.progress.finish_and_clear();
        let mut summary = summary.inspect_err(|_| self.print_notes())?;
        summary.skipped.extend(self.skipped);
        summary.notes.extend(self.notes);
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
        let reason = "it is not a profile from papi record, and the flags that were given apply \
                      only to profiles";
        self.select(&mut inputs, Format::is_profile, reason);
        let mut placed = place(inputs);
        placed.retain(|(place, input)| {
            let added = (input.profile(&self.progress)).and_then(|it| merger.add(it, place.rank));
            added
                .map_err(|error| self.skip(&input.path, &error))
                .is_ok()
        });
        self.progress.finish_and_clear();
        let notable = Vec::from_iter(merger.notable_ranks());
        self.revisit(&placed, notable.into_iter(), |files| {
            let keep = |(place, input): &(Place, Input)| {
                merger.keep_threads(&input.profile(&ProgressBar::hidden())?, place.rank)
            };
            files.iter().map(keep).sum()
        });
        let notes = [doubts(&placed, self.is_partial), self.notes].concat();
        merger.finish(notes, self.skipped).context(NOTHING)
    }

    /// Hands the files of single ranks to `keep`, which says how many numbers it has kept, while there is room.
    /// `placed` is in the order of the ranks.
    fn revisit(
        &mut self,
        placed: &[(Place, Input)],
        notable: impl Iterator<Item = u32>,
        mut keep: impl FnMut(&[(Place, Input)]) -> Result<usize>,
    ) {
        let all = Vec::from_iter(placed.iter().map(|(place, _)| place.rank));
        let chosen = self
            .detail
            .choose(notable, &all)
            .into_iter()
            .flat_map(|rank| {
                let files = &placed
                    [all.partition_point(|&it| it < rank)..all.partition_point(|&it| it <= rank)];
                files.chunk_by(|a, b| a.0.position == b.0.position)
            });
        let mut size = 0;
        for files in chosen {
            match keep(files) {
                Ok(more) => size += more,
                Err(error) => self.notes.push(format!(
                    "{} could not be read again: {error}",
                    files[0].1.path.display()
                )),
            }
            if size >= self.detail.values {
                break;
            }
        }
    }

    /// Keeps the files that can be merged with each other.
    fn select(&mut self, inputs: &mut Vec<Input>, suits: fn(Format) -> bool, otherwise: &str) {
        for other in inputs.extract_if(.., |input| !suits(input.head.format)) {
            self.skip(&other.path, &anyhow!("{otherwise}"));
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
                    "a merged report no longer has per-thread values, so --metric needs the ranks' files"
                );
                let summary = only.summary(&self.progress);
                summary.map_err(|error| self.skip(&only.path, &error)).ok()
            }
            _ => Some(self.merge(inputs, metrics)?).filter(|summary| summary.files > 0),
        };
        summary.context(NOTHING)
    }

    /// If the newest run cannot be read, the user may want another.
    fn print_notes(&mut self) {
        for note in &self.notes {
            let _ = writeln!(self.errors, "papi: {}", render::printable(note));
        }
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

    /// The files to show: of folders the newest run that `suits`, of a lone file its whole run, and otherwise
    /// those that are named. If `ranks` are given, only those.
    pub(crate) fn open(
        &mut self,
        paths: &[PathBuf],
        suits: fn(Format) -> bool,
        ranks: &[u32],
    ) -> Result<Vec<Input>> {
        let (mut named, mut listed) = (Vec::new(), Vec::new());
        for path in paths {
            match self.status_of(path) {
                Some(status) if status.is_dir() => listed.extend(self.list(path)),
                Some(_) => named.push(path.clone()),
                None => {}
            }
        }
        self.begin("Opening files".into(), (named.len() + listed.len()) as u64);
        let mut seen = HashSet::new();
        let [mut inputs, mut listed] =
            [named, listed].map(|files| self.open_each(&files, &mut seen));
        if inputs.len() + listed.len() > 1 {
            let is_merged = |input: &mut Input| input.head.format.is_merged();
            for merged in inputs
                .extract_if(.., is_merged)
                .chain(listed.extract_if(.., is_merged))
            {
                self.skip(
                    &merged.path,
                    &anyhow!("it is a merged report, which can only be opened alone"),
                );
            }
        }
        match (paths, inputs.pop()) {
            ([_], Some(file)) => inputs = run_of(file),
            (_, last) => inputs.extend(last.into_iter().chain(self.newest(listed, suits))),
        }
        runs::drop_duplicates(&mut inputs);
        self.is_partial = !ranks.is_empty();
        let rank = |input: &Input| input.head.rank.or(input.number_in_name()).unwrap_or(0);
        if let Some(highest) = inputs.iter().map(rank).max() {
            inputs.retain(|input| ranks.is_empty() || ranks.contains(&rank(input)));
            ensure!(
                !inputs.is_empty(),
                "the run has no file of such a rank; its highest rank is {highest}"
            );
        }
        Ok(inputs)
    }

    fn list(&mut self, folder: &Path) -> Vec<PathBuf> {
        let listed = find::files_in(folder).map_err(|error| self.skip(folder, &error));
        let mut files = listed.unwrap_or_default();
        let earlier = files
            .first()
            .and_then(|file| file.parent())
            .map(find::earlier_folders);
        if let Some([newest, older @ ..]) = earlier.as_deref() {
            let more = match older.len() {
                0 => String::new(),
                count => format!(" and {} more like it", count),
            };
            self.notes
                .push(format!("Earlier runs are in {}{more}", newest.display()));
        }
        files.retain(|file| match self.status_of(file) {
            Some(status) if status.is_file() => {
                !self.outputs.contains(&(status.dev(), status.ino()))
            }
            Some(_) => {
                // Opening a pipe that nobody writes to would never return.
                self.skip(file, &anyhow!("it is not a regular file"));
                false
            }
            None => false,
        });
        files
    }

    fn open_each(&mut self, files: &[PathBuf], seen: &mut HashSet<Identity>) -> Vec<Input> {
        let is_new = |file: &&PathBuf| identity(file).is_none_or(|identity| seen.insert(identity));
        let open = |file: &PathBuf| {
            self.progress.inc(1);
            Input::open(file)
                .map_err(|error| self.skip(file, &error))
                .ok()
        };
        files.iter().filter(is_new).filter_map(open).collect()
    }

    /// The newest run that `suits`, or else the newest.
    fn newest(&mut self, mut inputs: Vec<Input>, suits: fn(Format) -> bool) -> Vec<Input> {
        runs::drop_duplicates(&mut inputs);
        let mut all = runs::separate(inputs);
        all.sort_by_key(|run| suits(run[0].head.format));
        let newest = all.pop().unwrap_or_default();
        self.notes.splice(..0, runs::name_others(&all));
        newest
    }

    fn merge(&mut self, inputs: Vec<Input>, metrics: &[Column]) -> Result<Summary> {
        let mut placed = place(inputs);
        let mut merger = Merger::new(placed.last().map_or(0, |(last, _)| last.position + 1));
        placed.sort_by(|(a, _), (b, _)| a.host.cmp(&b.host));
        let read = |input: &Input, progress: &ProgressBar| -> Result<Measurement> {
            let mut file = input.measurement(progress)?;
            file.metrics.extend_from_slice(metrics);
            Ok(file)
        };
        // A lone file may be huge, and is not read twice.
        let (has_details, is_lone, mut lone) = (self.detail.ranks > 0, placed.len() == 1, None);
        placed.retain(|(place, input)| {
            let added = read(input, &self.progress).and_then(|file| {
                lone = (has_details && is_lone).then(|| file.clone());
                merger.add(file, place)
            });
            added
                .map_err(|error| self.skip(&input.path, &error))
                .is_ok()
        });
        placed.sort_by_key(|(place, _)| place.position);
        let mut summary = merger.finish();
        summary.notes.extend(doubts(&placed, self.is_partial));
        if has_details {
            let mut ranks = Ranks::new(&summary)?;
            self.revisit(&placed, summary.notable_ranks(), |files| {
                let again = |(_, input): &(Place, Input)| {
                    lone.take()
                        .map_or_else(|| read(input, &ProgressBar::hidden()), Ok)
                };
                ranks.add(&files[0].0, files.iter().map(again).collect::<Result<_>>()?)
            });
            summary.details = ranks.finish();
        }
        Ok(summary)
    }
}

/// The file, with those beside it that are of its run.
fn run_of(file: Input) -> Vec<Input> {
    if file.head.run_name().is_empty() || file.head.format.is_merged() || !file.path.is_file() {
        return vec![file];
    }
    let own = identity(&file.path);
    let neighbours = find::neighbours(&file.path).into_iter();
    let others = neighbours
        .filter(|path| identity(path) != own)
        .filter_map(|path| Input::open(&path).ok());
    let mut inputs: Vec<_> = others
        .filter(|it| it.head.run_name() == file.head.run_name())
        .collect();
    let whose =
        |Input { head, .. }: &Input| (head.format, head.rank, head.origin.clone(), head.started);
    let wanted = whose(&file);
    inputs.insert(0, file);
    runs::drop_duplicates(&mut inputs);
    let mut all = runs::separate(inputs).into_iter();
    all.find(|run| run.iter().any(|it| whose(it) == wanted))
        .unwrap_or_default()
}
