//! Adds up the profiles of ranks one at a time, so that memory follows the distinct call paths.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashMap;

use super::division::{Activity, Division};
use super::parts::Selection;
use super::sites::{SiteId, Sites};
use super::symbols::Symbols;
use super::threads::Thread;
use super::tree::{ROOT, Shape, Tree};
use super::verdict::Threads;
use super::{Kind, Metric, Profile};
use crate::merge::Notes;
use crate::stat::STILL_RUNNING;
use crate::summary::Skipped;
use crate::{Exit, Loss, gate, limits, render};

/// More would bury the report.
const MAX_REMARKS: usize = 20;

/// The ranks of a run, with names for their addresses.
pub(crate) struct Merged {
    /// What is not about call paths: the first rank's command, and the sums of all. It has no nodes.
    pub(super) heading: Profile,
    pub(super) ranks: usize,
    /// One for each of the heading's metrics.
    pub(super) columns: Vec<Column>,
    pub(super) sites: Sites,
    /// As the user wants to see it.
    pub(super) tree: Tree,
    pub(crate) skipped: Vec<Skipped>,
    /// What its threads have shown, for the verdict.
    pub(super) findings: Vec<String>,
    /// Those of some ranks, if a page or a trace is wanted.
    pub(super) threads: Vec<Thread>,
    /// With lines, for files that other programs read, unless `tree` will do.
    detailed: Option<Tree>,
}

/// What is known of a metric besides its values in the tree.
#[derive(Default)]
pub(super) struct Column {
    pub(super) sum: u64,
    pub(super) division: Division,
    /// Of each rank's sum without MPI.
    pub(super) outside_mpi: Extremes,
    /// The files that have this metric.
    pub(super) files: u32,
    /// Of each path's total.
    pub(super) paths: Vec<Extremes>,
    /// Of each site's own value and total.
    pub(super) sites: FxHashMap<SiteId, [Extremes; 2]>,
}

/// The sum, the least and the most of the ranks that have a value.
#[derive(Clone, Copy, Default)]
pub(super) struct Extremes {
    pub(super) sum: u64,
    min: u64,
    pub(super) max: u64,
    pub(super) max_rank: u32,
    files: u32,
}

pub(crate) struct Merger {
    merged: Merged,
    symbols: Symbols,
    notes: Notes,
    failures: Notes,
    selection: Selection,
    threads: Threads,
    files: usize,
    /// How many more ranks than files there are.
    further_ranks: usize,
}

impl Extremes {
    fn add(&mut self, value: u64, rank: u32) {
        if self.files == 0 || value < self.min {
            self.min = value;
        }
        if self.files == 0 || value > self.max {
            (self.max, self.max_rank) = (value, rank);
        }
        (self.sum, self.files) = (self.sum + value, self.files + 1);
    }

    /// A rank that measured the metric and never came here has 0.
    pub(super) fn min(&self, column: &Column) -> u64 {
        if self.files < column.files {
            0
        } else {
            self.min
        }
    }
}

impl Column {
    /// Whether there are ranks to compare.
    pub(super) fn has_spread(&self) -> bool {
        self.files > 1
    }

    pub(super) fn mean(&self, sum: u64) -> f64 {
        sum as f64 / f64::from(self.files)
    }

    /// The least value that has this percentage, and is not 0.
    pub(super) fn least(&self, percent: f64) -> u64 {
        ((self.sum as f64 * percent / 100.0).ceil() as u64).clamp(1, self.sum.max(1))
    }
}

impl Merger {
    pub(super) fn new(
        shape: Shape,
        exports_lines: bool,
        selection: Selection,
        symbols: Symbols,
    ) -> Self {
        Self {
            merged: Merged {
                heading: Profile::default(),
                ranks: 0,
                columns: Vec::new(),
                sites: Sites::default(),
                tree: Tree::new(shape),
                findings: Vec::new(),
                threads: Vec::new(),
                skipped: Vec::new(),
                detailed: (exports_lines && !shape.has_lines).then(|| {
                    Tree::new(Shape {
                        has_lines: true,
                        ..shape
                    })
                }),
            },
            symbols,
            notes: Notes::default(),
            failures: Notes::default(),
            selection,
            threads: Threads::default(),
            files: 0,
            further_ranks: 0,
        }
    }

    /// Adds a file. If that has several ranks, each counts as one; its other processes are in the sums alone.
    pub(crate) fn add(&mut self, profile: Profile, rank: u32) -> Result<()> {
        profile.check()?;
        self.threads.add(&profile);
        let mut parts = self.selection.apply(profile)?;
        let ((_, rest), ranks) = (parts.remove(0), parts.len());
        for (rank, part) in parts {
            self.add_tree(&part, rank)?;
        }
        self.add_tree(&rest, Some(rank).filter(|_| ranks == 0))?;
        self.add_heading(rest, rank);
        self.merged.ranks += ranks.saturating_sub(1);
        self.further_ranks += ranks.saturating_sub(1);
        Ok(())
    }

    /// The ranks that a reader is most likely to look at.
    pub(crate) fn notable_ranks(&self) -> impl Iterator<Item = u32> {
        self.merged.notable_ranks()
    }

    /// Keeps the threads of a file that has been added, and says how many numbers they have.
    pub(crate) fn keep_threads(&mut self, profile: &Profile, rank: u32) -> Result<usize> {
        (self.merged).keep_threads(profile, rank, self.selection, &mut self.symbols)
    }

    /// Adds all of its call paths, or none.
    fn add_tree(&mut self, profile: &Profile, rank: Option<u32>) -> Result<()> {
        let sums = profile.check()?;
        let merged = &mut self.merged;
        let (metrics, count) = merged.match_metrics(&profile.metrics, &sums)?;
        let named = self.symbols.name(profile, &mut merged.sites);
        let prepare = |all: &Tree| {
            let tree = all.of_rank(profile, &named, &merged.sites)?;
            limits::check_profile(all.len_with(&tree), count).map(|()| tree)
        };
        let tree = prepare(&merged.tree)?;
        let detailed = merged.detailed.as_ref().map(prepare).transpose()?;

        if let Some((all, tree)) = merged.detailed.as_mut().zip(detailed) {
            all.add(&tree, &metrics);
        }
        let paths = merged.tree.add(&tree, &metrics);
        merged.columns.resize_with(count, Column::default);
        let divisions = Division::of(&tree, &merged.sites, metrics.len());
        for (theirs, &ours) in metrics.iter().enumerate() {
            let column = &mut merged.columns[ours];
            column.sum += sums[theirs];
            column.division.add(&divisions[theirs]);
            let Some(rank) = rank else {
                tree.costs(theirs)
                    .into_iter()
                    .for_each(|(site, _)| _ = column.sites.entry(site).or_default());
                continue;
            };
            column.files += 1;
            (column.outside_mpi).add(
                sums[theirs] - divisions[theirs].of_activity(Activity::Mpi),
                rank,
            );
            column.paths.resize(merged.tree.len(), Extremes::default());
            for (&path, total) in paths.iter().zip(tree.totals(theirs)) {
                column.paths[path].add(total, rank);
            }
            for (site, cost) in tree.costs(theirs) {
                let [own, total] = column.sites.entry(site).or_default();
                own.add(cost.own, rank);
                total.add(cost.total, rank);
            }
        }
        for metric in &profile.metrics {
            if merged
                .heading
                .metrics
                .iter()
                .all(|it| it.name != metric.name)
            {
                merged.heading.metrics.push(metric.clone());
            }
        }
        Ok(())
    }

    fn add_heading(&mut self, profile: Profile, rank: u32) {
        let heading = &mut self.merged.heading;
        if self.files == 0 {
            (heading.command, heading.job) = (profile.command, profile.job);
            (heading.host, heading.started) = (profile.host, profile.started);
        }
        self.files += 1;
        self.merged.ranks += profile.ranks.unwrap_or(1) as usize;
        heading.processes = heading.processes.saturating_add(profile.processes);
        heading.threads = heading.threads.saturating_add(profile.threads);
        heading.samples = heading.samples.saturating_add(profile.samples);
        for loss in profile.lost {
            let has_room = heading.lost.len() < MAX_REMARKS;
            match heading.lost.iter_mut().find(|it| it.what == loss.what) {
                Some(Loss { count, .. }) => {
                    *count = count.zip(loss.count).map(|(a, b)| a.saturating_add(b));
                }
                None if has_room => heading.lost.push(loss),
                None => self.notes.add(loss.sentence(), rank),
            }
        }
        let end = match profile.exit {
            None if profile.ranks.is_none() && profile.attached.is_empty() => {
                Some(STILL_RUNNING.into())
            }
            exit => exit.and_then(Exit::failure),
        };
        let stored = profile.failures.as_deref();
        let of_ranks = profile
            .ranks
            .map(|_| gate::failures(stored, &profile.notes));
        for failure in of_ranks.into_iter().flatten().chain(end.clone()) {
            self.failures.add(failure, rank);
        }
        let mut seen = HashSet::new();
        for note in profile.notes.into_iter().chain(end) {
            if seen.insert(note.clone()) {
                self.notes.add(note, rank);
            }
        }
    }

    /// None if no profile was added. `doubts` are notes on the set of files.
    pub(crate) fn finish(self, doubts: Vec<String>, skipped: Vec<Skipped>) -> Option<Merged> {
        let mut merged = Merged {
            skipped,
            findings: self.threads.findings(),
            ..self.merged
        };
        merged.sites.tell_overloads_apart();
        let mut of_files = self.symbols.notes(&merged.unnamed_shares());
        if of_files.len() > MAX_REMARKS {
            let more = of_files.split_off(MAX_REMARKS - 1).len();
            of_files.push(format!(
                "{more} more notes on missing symbols or debug information are not shown"
            ));
        }
        let mut notes = self.notes.finish(self.files);
        for (metric, column) in merged.heading.metrics.iter().zip(&mut merged.columns) {
            column.paths.resize(merged.tree.len(), Extremes::default());
            let (name, some, all) = (&metric.name, column.files, self.files + self.further_ranks);
            if some as usize != all {
                notes.push(format!("Only {some} of {all} ranks measured {name}"));
            }
        }
        merged.heading.failures = Some(self.failures.finish(self.files));
        merged.heading.notes = [notes, of_files, doubts].concat();
        (self.files > 0).then_some(merged)
    }
}

impl Merged {
    /// Our number for each of a file's metrics, and how many we will have.
    fn match_metrics(&self, metrics: &[Metric], sums: &[u64]) -> Result<(Vec<usize>, usize)> {
        let known = &self.heading.metrics;
        let (mut numbers, mut count) = (Vec::new(), known.len());
        for (Metric { name, unit, .. }, sum) in metrics.iter().zip(sums) {
            let number = known.iter().position(|it| it.name == *name);
            if let Some(number) = number {
                let is_alike = known[number].unit == *unit;
                ensure!(
                    is_alike,
                    "its {name} has a different unit than in the other files"
                );
                let sum = i64::try_from(self.columns[number].sum + sum).ok();
                sum.with_context(|| format!("with it, the sum of {name} would exceed 2^63"))?;
            }
            numbers.push(number.unwrap_or(count));
            count += usize::from(number.is_none());
        }
        Ok((numbers, count))
    }

    /// The modules that have addresses in place of names, with the largest share of any metric that lies in or below those.
    fn unnamed_shares(&self) -> BTreeMap<&str, f64> {
        let unnamed = |path| {
            let site = (path != ROOT).then(|| &self.sites[self.tree.site(path)])?;
            (site.kind == Kind::Address).then_some(&*site.module)
        };
        let mut shares = BTreeMap::<_, f64>::new();
        for (metric, column) in self.columns.iter().enumerate() {
            let (totals, mut sums) = (self.tree.totals(metric), BTreeMap::<_, f64>::new());
            for path in self.tree.paths() {
                let caller = unnamed(self.tree.parent(path));
                if let Some(module) = unnamed(path).filter(|&it| Some(it) != caller) {
                    *sums.entry(module).or_default() += totals[path] as f64;
                }
            }
            for (module, sum) in sums {
                let share = shares.entry(module).or_default();
                *share = share.max(sum / column.sum.max(1) as f64);
            }
        }
        shares
    }

    /// The tree with lines.
    pub(super) fn detailed(&self) -> &Tree {
        self.detailed.as_ref().unwrap_or(&self.tree)
    }

    /// The module that has `main`.
    pub(super) fn program(&self) -> Option<&str> {
        let mut sites = (self.tree.paths()).map(|path| &self.sites[self.tree.site(path)]);
        Some(&sites.find(|site| site.name == "main")?.module)
    }

    /// For outputs that are read far from standard error.
    pub(super) fn skips(&self) -> impl Iterator<Item = String> {
        let skipped = self.skipped.iter();
        skipped.map(|Skipped { file, reason }| format!("Skipped {file}: {reason}"))
    }

    pub(super) fn title(&self) -> String {
        let count = |count: u64, noun| render::counted(count.min(i64::MAX as u64) as usize, noun);
        let mut title = format!(
            "Profile of {}: {} of {}",
            render::command_line(&self.heading.command),
            count(self.heading.samples, "sample"),
            count(self.heading.threads, "thread"),
        );
        if self.ranks > 1 {
            title += &format!(" in {}", count(self.ranks as u64, "rank"));
        }
        title
    }

    /// How the command has failed, if it has on any rank.
    pub(crate) fn failures(&self) -> Vec<String> {
        self.heading.failures.clone().unwrap_or_default()
    }

    /// What was lost, and the notes.
    pub(crate) fn remarks(&self) -> Vec<String> {
        let lost = self.heading.lost.iter().map(Loss::sentence);
        let notes = self.heading.notes.iter().cloned();
        (lost.chain(notes).chain(Skipped::remark(&self.skipped))).collect()
    }
}
