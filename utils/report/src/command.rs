//! The command line of `papi report`.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::detail::Detail;
use crate::diff::Diff;
use crate::gate::{self, Limit, Pair};
use crate::input::{Format, Head, Input, decoded, find};
use crate::load::Loader;
use crate::profile::{self, Merged};
use crate::render::csv::Dialect;
use crate::summary::{Column, Scope, Summary};
use crate::{Destination, Extent, Metric, Style, render};

const STANDARD_OUTPUT: &str = "-";
/// The exit status if a file was skipped.
const INCOMPLETE: u8 = 1;
/// The exit status if a value has passed its `--fail-above`.
const WORSE: u8 = 3;

/// Merge the reports or profiles of many ranks and show them, or compare two runs
#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// A folder or a file of a run, from `papi stat`, `papi record` or PAPI's high-level calls; several files to merge; or
    /// one file from `--json` [default: the last run here]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// Show only these ranks
    #[arg(long = "rank", value_name = "RANKS", value_delimiter = ',')]
    ranks: Vec<u32>,

    /// Compare two runs: the first PATH with the second
    #[arg(long)]
    diff: bool,

    /// With --diff, exit with status 3 if the value NAME has grown by more than PERCENT and by more than its noise;
    /// write NAME@REGION or NAME@FUNCTION to check one region or function
    #[arg(long = "fail-above", value_name = "NAME=PERCENT", requires = "diff", value_parser = Limit::parse)]
    limits: Vec<Limit>,

    #[command(flatten)]
    extent: Extent,

    /// Write JSON, to standard output if no FILE follows; a profile written this way has its function names, and no
    /// longer needs the binaries
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = STANDARD_OUTPUT)]
    json: Option<PathBuf>,

    /// Write CSV, to standard output if no FILE follows
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = STANDARD_OUTPUT)]
    csv: Option<PathBuf>,

    /// Write the rows of --csv as JSON arrays; this is private to `rpapi.load` in the Python package
    #[arg(long, hide = true, conflicts_with = "diff")]
    rows: Option<PathBuf>,

    /// Write a self-contained HTML page with the regions or a flame graph, and a timeline; to standard output if no
    /// FILE follows
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = STANDARD_OUTPUT)]
    html: Option<PathBuf>,

    /// Write Chrome's trace JSON, for Perfetto: each thread's regions or sampled stacks, and the counters of `papi stat -I`
    #[arg(long, value_name = "FILE", conflicts_with = "diff")]
    trace: Option<PathBuf>,

    /// In the text output, use exclusive values, which leave out nested regions
    #[arg(long)]
    exclusive: bool,

    /// Add a metric, such as 'per call = page-faults / calls'; for a profile, show only the metric NAME
    #[arg(short, long = "metric", value_name = "NAME[=FORMULA]")]
    metrics: Vec<String>,

    #[command(flatten)]
    profiles: profile::Options,
}

/// What the files of one run hold.
enum Run {
    Counts(Box<Summary>),
    Profile(Box<Merged>),
}

fn style() -> Style {
    Style::for_stream(&io::stdout())
}

fn metric(text: &str) -> Result<Column> {
    let named = text
        .split_once('=')
        .filter(|(name, _)| !name.trim().is_empty());
    let remedy = || format!("--metric {text:?}: write a name, then =, then a formula");
    let (name, formula) = named.with_context(remedy)?;
    Ok(Column::from(&Metric {
        name: name.trim().into(),
        unit: String::new(),
        formula: formula.trim().into(),
    }))
}

type Writer<'a> = &'a dyn Fn(&mut dyn Write) -> io::Result<()>;

impl Arguments {
    /// Runs `papi report`, and gives its exit status. It is given standard output and standard error.
    pub fn run(&self, out: &mut dyn Write, errors: &mut dyn Write) -> Result<u8> {
        self.check_outputs()?;
        let runs = if self.diff {
            ensure!(
                self.paths.len() == 2,
                "--diff takes two paths: a file or a folder for each run"
            );
            let (a, b) = self.paths.split_at(1);
            vec![self.load(a, errors)?, self.load(b, errors)?]
        } else if self.paths.is_empty() {
            vec![self.load(&[self.last_run(errors)?], errors)?]
        } else {
            vec![self.load(&self.paths, errors)?]
        };
        let is_complete = runs.iter().all(|run| match run {
            Run::Counts(summary) => summary.skipped.is_empty(),
            Run::Profile(profile) => profile.skipped.is_empty(),
        });
        for run in runs.iter().filter(|_| !self.limits.is_empty()) {
            gate::check_end(&match run {
                Run::Counts(summary) => gate::failures(summary.failures.as_deref(), &summary.notes),
                Run::Profile(profile) => profile.failures(),
            })?;
        }
        let mut runs = runs.into_iter();
        let breaches = match (runs.next(), runs.next()) {
            (Some(Run::Counts(a)), None) => {
                self.write_summary(&a, out, errors).map(|()| Vec::new())
            }
            (Some(Run::Counts(a)), Some(Run::Counts(b))) => self.write_diff(&[*a, *b], out),
            (Some(Run::Profile(a)), None) => {
                self.write_profile(&a, out, errors).map(|()| Vec::new())
            }
            (Some(Run::Profile(a)), Some(Run::Profile(b))) => {
                self.write_profile_diff([&a, &b], out)
            }
            _ => bail!("a profile can only be compared with another profile"),
        }?;
        out.flush()?;
        if io::stderr().is_terminal() {
            let files = self
                .outputs()
                .filter(|&path| path != STANDARD_OUTPUT && path.is_file());
            tell(
                errors,
                files.map(|path| format!("wrote {}", path.display())),
            );
        }
        for breach in &breaches {
            let _ = writeln!(errors, "papi: {}", render::printable(breach));
        }
        Ok(match (breaches.is_empty(), is_complete) {
            (false, _) => WORSE,
            (_, false) => INCOMPLETE,
            _ => 0,
        })
    }

    /// A limit that applies to nothing is an error, since it would pass every build.
    fn breaches(&self, pairs: impl Fn(&Limit) -> Vec<Pair>) -> Result<Vec<String>> {
        let mut breaches = Vec::new();
        for limit in &self.limits {
            let pairs = pairs(limit);
            ensure!(
                !pairs.is_empty(),
                "--fail-above: {:?} is not in both runs; name a value as --diff shows it, or \
                 VALUE@REGION or VALUE@FUNCTION",
                limit.name
            );
            breaches.extend(pairs.iter().filter_map(|pair| limit.breach(pair)));
        }
        Ok(breaches)
    }

    /// Whether the flags are for files of a format.
    fn suits(&self) -> fn(Format) -> bool {
        match self.profiles.are_given() {
            true => Format::is_profile,
            false => |_| true,
        }
    }

    fn last_run(&self, errors: &mut dyn Write) -> Result<PathBuf> {
        let suits =
            |Input { head, .. }: &Input| !head.format.is_merged() && self.suits()(head.format);
        let path = find::newest_here(suits).context(
            "there is no run in this folder; name one, or make one with `papi stat -o DIR` or `papi record`",
        )?;
        let _ = writeln!(
            errors,
            "papi: opening {}",
            render::printable(&path.to_string_lossy())
        );
        Ok(path)
    }

    fn load(&self, paths: &[PathBuf], errors: &mut dyn Write) -> Result<Run> {
        let has_page = self.html.is_some() && !self.diff;
        let detail = match (&self.trace, has_page) {
            (Some(_), _) => Detail::TRACE,
            (None, true) => Detail::PAGE,
            (None, false) => Detail::NONE,
        };
        let mut loader = Loader::new(self.outputs(), detail, errors);
        let inputs = loader.open(paths, self.suits(), &self.ranks)?;
        let are_profiles = inputs.iter().all(|input| input.head.format.is_profile());
        if are_profiles || self.profiles.are_given() {
            let merger = self.profiles.merger(self.json.is_some() || has_page);
            return Ok(Run::Profile(loader.profile(inputs, merger)?.into()));
        }
        let metrics = self.metrics.iter().map(|text| metric(text));
        let metrics = metrics.collect::<Result<Vec<_>>>()?;
        Ok(Run::Counts(loader.summary(inputs, &metrics)?.into()))
    }

    fn scope(&self) -> Scope {
        match self.exclusive {
            true => Scope::Exclusive,
            false => Scope::Inclusive,
        }
    }

    fn write_summary(
        &self,
        summary: &Summary,
        out: &mut dyn Write,
        errors: &mut dyn Write,
    ) -> Result<()> {
        if self.trace.is_some() {
            tell(errors, summary.check_trace()?);
        }
        write(&self.trace, &|to| summary.write_trace(to), out)?;
        write(&self.json, &|to| summary.write_json(to), out)?;
        for (path, dialect) in self.sheets() {
            write(path, &|to| summary.write_rows(to, dialect), out)?;
        }
        write(&self.html, &|to| summary.write_html(to), out)?;
        if self.text().is_none() && self.sheets().iter().any(|(path, _)| path.is_some()) {
            // Rows have no place for the notes on what is missing.
            tell(errors, summary.remarks());
        }
        let text: Writer = &|to| summary.write_text(to, style(), self.scope(), self.extent);
        write(&self.text(), text, out)
    }

    fn write_diff(&self, runs: &[Summary; 2], out: &mut dyn Write) -> Result<Vec<String>> {
        ensure!(
            self.html.is_none(),
            "--html can compare only profiles; compare counts as text, or with --json or --csv"
        );
        let diff = Diff::new([&self.paths[0], &self.paths[1]], runs)?;
        write(&self.json, &|to| diff.write_json(to), out)?;
        write(&self.csv, &|to| diff.write_csv(to), out)?;
        let text: Writer = &|to| diff.write_text(to, style(), self.scope());
        write(&self.text(), text, out)?;
        self.breaches(|limit| diff.pairs(limit, self.scope()))
    }

    fn write_profile(
        &self,
        profile: &Merged,
        out: &mut dyn Write,
        errors: &mut dyn Write,
    ) -> Result<()> {
        let (options, metrics) = (&self.profiles, profile.choose(&self.metrics)?);
        ensure!(
            !self.exclusive,
            "--exclusive is for regions; a profile always shows both self and total values"
        );
        ensure!(
            !options.folded || self.metrics.len() <= 1,
            "folded stacks hold one metric; give --metric once"
        );
        if self.trace.is_some() {
            tell(errors, profile.check_trace()?);
        }
        write(&self.trace, &|to| profile.write_trace(to, &metrics), out)?;
        write(&self.json, &|to| profile.write_json(to), out)?;
        for (path, dialect) in self.sheets() {
            write(path, &|to| profile.write_rows(to, dialect, &metrics), out)?;
        }
        write(&self.html, &|to| profile.write_html(to, &metrics), out)?;
        write(&options.pprof, &|to| profile.write_pprof(to, &metrics), out)?;
        let folded = options.folded.then(|| STANDARD_OUTPUT.into());
        write(&folded, &|to| profile.write_folded(to, metrics[0]), out)?;
        if self.text().is_none() {
            // Without the text, nothing else would tell of what is missing.
            tell(errors, profile.remarks());
        }
        if let Some(function) = &options.source {
            let listing = profile.listing(function, metrics[0])?;
            return write(&self.text(), &|to| listing.write_text(to, style()), out);
        }
        let text: Writer = &|to| profile.write_text(to, style(), &metrics, options, self.extent);
        write(&self.text(), text, out)
    }

    fn write_profile_diff(&self, runs: [&Merged; 2], out: &mut dyn Write) -> Result<Vec<String>> {
        ensure!(
            self.json.is_none(),
            "profiles are compared as text or with --csv or --html"
        );
        let diff = profile::Diff::new([&self.paths[0], &self.paths[1]], runs, &self.metrics)?;
        write(&self.csv, &|to| diff.write_csv(to), out)?;
        write(&self.html, &|to| diff.write_html(to), out)?;
        let text: Writer = &|to| diff.write_text(to, style(), &self.profiles, self.extent);
        write(&self.text(), text, out)?;
        self.breaches(|limit| diff.pairs(limit))
    }

    fn sheets(&self) -> [(&Option<PathBuf>, Dialect); 2] {
        [(&self.csv, Dialect::Csv), (&self.rows, Dialect::Json)]
    }

    fn outputs(&self) -> impl Iterator<Item = &Path> {
        let outputs = [
            &self.json,
            &self.csv,
            &self.rows,
            &self.html,
            &self.trace,
            &self.profiles.pprof,
        ];
        let folded = self.profiles.folded.then_some(Path::new(STANDARD_OUTPUT));
        (outputs.into_iter().filter_map(Option::as_deref)).chain(folded)
    }

    /// The text goes to standard output, unless something else does.
    fn text(&self) -> Option<PathBuf> {
        let is_free = self.outputs().all(|path| path != STANDARD_OUTPUT);
        is_free.then(|| STANDARD_OUTPUT.into())
    }

    fn check_outputs(&self) -> Result<()> {
        for (index, path) in self.outputs().enumerate() {
            let name = path.display();
            let is_repeated = self.outputs().take(index).any(|earlier| earlier == path);
            ensure!(
                !is_repeated,
                "two outputs would go to {name}; give each a file"
            );
            // As in `papi report --json rank_*.json`.
            if Destination::checked(path)?.is_file()
                && holds_measurement(path).with_context(|| format!("cannot read {name}"))?
            {
                bail!(
                    "{name} holds a measurement, which would be lost; name another file to write"
                );
            }
        }
        Ok(())
    }
}

fn tell(errors: &mut dyn Write, remarks: impl IntoIterator<Item = String>) {
    for remark in remarks {
        let _ = writeln!(errors, "papi: {}", render::printable(&remark));
    }
}

fn holds_measurement(path: &Path) -> io::Result<bool> {
    if find::is_journal(path) {
        return path.try_exists();
    }
    let head = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
        file => Head::read(decoded(file?)),
    };
    // What cannot be read may be one. Any other error says that it is something else.
    head.map(|head| !head.format.is_merged())
        .or_else(|error| error.downcast().map_or(Ok(false), Err))
}

fn write(path: &Option<PathBuf>, writer: Writer, out: &mut dyn Write) -> Result<()> {
    let Some(path) = path else { return Ok(()) };
    Destination::checked(path)?.write(out, writer)
}
