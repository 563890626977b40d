//! Sorts files into runs, and says what is odd about a set of them. `docs/runs.md` has the rules.

use std::cmp::Reverse;

use indexmap::IndexMap;
use rpapi_os::clock::local_timestamp;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::input::{Format, Input};
use crate::merge::Place;
use crate::render;

/// So many other runs are named.
const MAX_NAMED: usize = 8;

/// The files of one run.
pub(crate) type Run = Vec<Input>;

/// Keeps one of several files with the same measurement: a copy, the journal of a process that has a report, or
/// what `papi` wrote before its command had ended.
pub(crate) fn drop_duplicates(inputs: &mut Vec<Input>) {
    let mut best = FxHashMap::default();
    for (index, input) in inputs.iter().enumerate() {
        let head = &input.head;
        // Files from before there were origins must be alike in more.
        let is_known = !head.origin.is_empty() || (!head.job.is_empty() && head.started.is_some());
        let whose = (
            head.format,
            &head.origin,
            &head.job,
            head.rank,
            &head.host,
            head.pid,
        );
        let size = head.origin.is_empty().then_some(input.bytes);
        let key = (whose, head.started, size, (!is_known).then_some(index));
        let merit = (head.has_ended, input.written, Reverse(index));
        let known = best.entry(key).or_insert(merit);
        *known = merit.max(*known);
    }
    let kept: FxHashSet<_> = best
        .into_values()
        .map(|(.., Reverse(index))| index)
        .collect();
    let mut indexes = 0..;
    inputs.retain(|_| indexes.next().is_some_and(|index| kept.contains(&index)));
}

/// The runs, oldest first.
pub(crate) fn separate(inputs: Vec<Input>) -> Vec<Run> {
    let mut named: IndexMap<_, Run, FxBuildHasher> = IndexMap::default();
    for input in inputs {
        let (format, name) = (input.head.format, input.head.run_name().to_owned());
        named.entry((format, name)).or_default().push(input);
    }
    let split = |files: Run| match files[0].head.job.is_empty() {
        true => vec![files],
        false => repetitions(files),
    };
    let mut runs: Vec<_> = named.into_values().flat_map(split).collect();
    runs.sort_by_cached_key(start);
    runs
}

/// One job's name may stand for several runs, since its ranks may start one program after another. A rank that
/// comes again, with another origin, is then in a later run.
fn repetitions(mut files: Run) -> Vec<Run> {
    files.sort_by_key(Input::began);
    let mut runs: Vec<Run> = Vec::new();
    // Each rank's origins so far with their runs, and its latest run.
    let (mut origins, mut latest) = (FxHashMap::default(), FxHashMap::default());
    for (index, file) in files.into_iter().enumerate() {
        let head = &file.head;
        // Before there were origins, only forked children shared a rank.
        let alone = (head.origin.is_empty() && head.format != Format::HighLevel).then_some(index);
        let next_run = || {
            let next = latest.get(&head.rank).map_or(0, |run| run + 1);
            // If the size is not known, an earlier run may have had fewer ranks.
            let run = head
                .job_size
                .map_or(next.max(runs.len().saturating_sub(1)), |_| next);
            latest.insert(head.rank, run);
            run
        };
        let run =
            *(origins.entry((head.rank, head.origin.clone(), alone))).or_insert_with(next_run);
        runs.resize_with(runs.len().max(run + 1), Run::new);
        runs[run].push(file);
    }
    runs
}

fn start(run: &Run) -> Option<i64> {
    run.iter().map(Input::began).min()
}

/// Names a file of each of the runs that are not shown.
pub(crate) fn name_others(others: &[Run]) -> Option<String> {
    let describe = |run: &Run| {
        let first = run
            .iter()
            .min_by_key(|input| (input.head.rank, &input.path))?;
        let (files, time) = (render::counted(run.len(), "file"), start(run)? / 1_000_000);
        Some(format!(
            "{} ({files}, from {})",
            first.path.display(),
            local_timestamp(time)
        ))
    };
    let mut named: Vec<_> = others
        .iter()
        .rev()
        .take(MAX_NAMED)
        .filter_map(describe)
        .collect();
    named.extend(
        others
            .len()
            .checked_sub(MAX_NAMED + 1)
            .map(|more| format!("and {} more", more + 1)),
    );
    (!others.is_empty()).then(|| {
        let count = others.len() + 1;
        format!(
            "This is the newest of {count} different runs. For another, name its file: {}",
            named.join(", ")
        )
    })
}

/// Puts the files in the order of their ranks. Each is a rank of its own, except that those of a program and of
/// its forked children are one.
pub(crate) fn place(inputs: Vec<Input>) -> Vec<(Place, Input)> {
    let mut numbers = FxHashMap::default();
    let with_rank = |(index, input): (u32, Input)| {
        let (head, count) = (&input.head, numbers.len() as u32);
        let rank = head.rank.unwrap_or_else(|| match head.origin.as_str() {
            "" => input.number_in_name().unwrap_or(index),
            origin => *numbers
                .entry((origin.to_owned(), head.host.clone()))
                .or_insert(count),
        });
        let place = Place {
            host: head.host.clone(),
            rank,
            position: 0,
        };
        (place, input)
    };
    let mut placed: Vec<_> = (0..).zip(inputs).map(with_rank).collect();
    placed.sort_by_key(|(place, input)| (place.rank, input.began()));
    for index in 1..placed.len() {
        let is_new = !share_a_rank(&placed[index - 1].1, &placed[index].1);
        placed[index].0.position = placed[index - 1].0.position + usize::from(is_new);
    }
    placed
}

fn share_a_rank(a: &Input, b: &Input) -> bool {
    let whose = |it: &'_ Input| (it.head.format, it.head.rank);
    let are_related = match a.head.origin.as_str() {
        "" => {
            a.head.format == Format::HighLevel
                && a.head.rank.is_some()
                && a.path.parent() == b.path.parent()
        }
        _ => a.head.host == b.head.host,
    };
    are_related
        && (whose(a), &a.head.job, &a.head.origin) == (whose(b), &b.head.job, &b.head.origin)
}

/// Signs that the files are not exactly those of one run. `is_partial` says that not all ranks are wanted.
pub(crate) fn doubts(placed: &[(Place, Input)], is_partial: bool) -> Vec<String> {
    let pairs = || placed.iter().zip(placed.iter().skip(1));
    let is_repeat = |a: &Place, b: &Place| a.rank == b.rank && a.position != b.position;
    let mixture = if let Some(((place, _), _)) = pairs().find(|((a, _), (b, _))| is_repeat(a, b)) {
        let rank = place.rank;
        Some(format!(
            "Several files are of rank {rank}, so they may be from several runs; each file is \
             counted as a separate rank"
        ))
    } else if pairs().any(|((_, a), (_, b))| a.head.run_name() != b.head.run_name()) {
        Some(
            "The files are of different runs, and are merged as if they were the ranks of one"
                .into(),
        )
    } else {
        left_over(placed)
    };
    mixture
        .into_iter()
        .chain(missing(placed).filter(|_| !is_partial))
        .collect()
}

fn missing(placed: &[(Place, Input)]) -> Option<String> {
    let heads = || placed.iter().map(|(_, input)| &input.head);
    let mut ranks: Vec<_> = heads().map(|head| head.rank).collect::<Option<_>>()?;
    ranks.dedup();
    let size = heads().filter_map(|head| head.job_size).max();
    let highest = ranks.last().filter(|_| ranks.len() > 1);
    let size = size.max(highest.map(|rank| rank.saturating_add(1)))?;
    let first = (0..size).find(|&rank| ranks.get(rank as usize) != Some(&rank))?;
    Some(match size.saturating_sub(ranks.len() as u32 + 1) {
        0 => format!("There is no report of rank {first}: it is missing from these numbers"),
        more => format!(
            "There is no report of rank {first}, nor of {more} more: they are missing from these numbers"
        ),
    })
}

/// Some launchers give each run the same name. Its ranks then still run at the same time.
fn left_over(placed: &[(Place, Input)]) -> Option<String> {
    /// The clocks of hosts and of file servers differ, and ranks start one after another.
    const TOLERANCE_MICROSECONDS: i64 = 60_000_000;
    // A rank's first region may begin at any time, and so may a child.
    let ranks = || {
        placed
            .iter()
            .filter(|(_, it)| it.head.rank.is_some() && it.head.format != Format::HighLevel)
    };
    let start = |(_, input): &(_, Input)| Some(input.head.started?.min(input.written));
    let deadline = (ranks().filter_map(start).max()?).saturating_sub(TOLERANCE_MICROSECONDS);
    let mut early = ranks().filter(|(_, it)| it.written < deadline);
    let first = early.next()?.0.rank;
    let files = match early.count() {
        0 => format!("The file of rank {first} was"),
        more => format!("The files of rank {first} and {more} more were"),
    };
    Some(format!(
        "{files} written before another rank began, and may be left from an earlier run"
    ))
}
