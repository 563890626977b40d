//! The time that a command spends in MPI, as the last two events of its report.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use rpapi_highlevel::regions::table::Table;
use rpapi_report::{Event, MPI_TIME, MpiFunction, OUTSIDE_MPI, Report, Sample, Value};
use rpapi_shared_memory::stat::{self, MpiItem};

use super::program::Program;

const LAUNCHERS: [&str; 8] = [
    "mpirun", "mpiexec", "orterun", "prterun", "srun", "aprun", "jsrun", "flux",
];

/// Their scripts may call a launcher, or load MPI.
const INTERPRETERS: [&str; 6] = ["sh", "bash", "zsh", "make", "python", "perl"];

/// What the processes of a command have done in MPI so far.
#[derive(Default)]
pub struct Usage {
    /// The nanoseconds of each rank.
    ranks: BTreeMap<u32, u64>,
    functions: BTreeMap<String, MpiFunction>,
}

/// Whether a command gets the wrappers: all but a compiled program that is not linked with MPI and
/// is given no launcher to run. That is spared the time that loading them takes.
pub(in crate::command::stat) fn is_expected(command: &[OsString], rank: Option<u32>) -> bool {
    let is_among = |names: &[&str], word: &OsString| {
        let stem = Path::new(word).file_stem().and_then(OsStr::to_str);
        let stem = stem.map(|stem| stem.trim_end_matches(|it: char| it.is_ascii_digit()));
        stem.is_some_and(|stem| names.contains(&stem))
    };
    let may_use_mpi = |name: &OsString| {
        Program::named(name).is_none_or(|it| it.libraries.iter().any(|it| it.starts_with("libmpi")))
    };
    command.first().is_some_and(|name| {
        rank.is_some()
            || (command.iter()).any(|it| is_among(&LAUNCHERS, it) || is_among(&INTERPRETERS, it))
            || may_use_mpi(name)
    })
}

/// Gives a report the two events.
pub fn add_events(report: &mut Report) {
    let event = |name: &str| Event {
        name: name.into(),
        component: "mpi".into(),
        unit: "ns".into(),
        ..Event::default()
    };
    report.events.extend([MPI_TIME, OUTSIDE_MPI].map(event));
}

/// The position of the first of them.
pub(in crate::command::stat) fn column(report: &Report) -> Option<usize> {
    report
        .events
        .len()
        .checked_sub(2)
        .filter(|&it| report.events[it].name == MPI_TIME)
}

/// Takes them away again if no run has used MPI.
pub(in crate::command::stat) fn remove_unused_events(report: &mut Report) {
    let is_unused = |column: &usize| {
        report
            .runs
            .iter()
            .all(|run| run.values.get(*column).is_none_or(Option::is_none))
    };
    if let Some(column) = column(report).filter(is_unused) {
        report.events.truncate(column);
        let intervals = report.intervals.iter_mut().map(|it| &mut it.sample);
        report
            .runs
            .iter_mut()
            .chain(intervals)
            .for_each(|sample| sample.values.truncate(column));
    }
}

/// Sets both values, given the nanoseconds in MPI and in all.
pub(in crate::command::stat) fn set(
    values: &mut Vec<Option<Value>>,
    column: usize,
    inside: u64,
    all: u64,
) {
    values.resize(column, None);
    let inside = inside.min(all);
    values.extend([inside, all - inside].map(|it| Some(Value::Integer(it.cast_signed()))));
}

impl Usage {
    pub(super) fn of(table: &Table) -> Self {
        let mut usage = Self::default();
        for item in stat::read_mpi(table) {
            match item {
                MpiItem::Process { rank, nanoseconds } => {
                    let sum = usage.ranks.entry(rank).or_default();
                    *sum = sum.saturating_add(nanoseconds);
                }
                MpiItem::Function { name, counts } => {
                    let new = || MpiFunction {
                        name: name.clone(),
                        ..MpiFunction::default()
                    };
                    let it = usage.functions.entry(name.clone()).or_insert_with(new);
                    for (sum, more) in [&mut it.calls, &mut it.nanoseconds, &mut it.bytes]
                        .into_iter()
                        .zip(counts)
                    {
                        *sum = sum.saturating_add(more);
                    }
                }
            }
        }
        usage
    }

    /// The mean over the ranks, of which there are several if the command is a launcher.
    pub(super) fn nanoseconds(&self) -> Option<u64> {
        let sum = self
            .ranks
            .values()
            .fold(0_u64, |sum, &it| sum.saturating_add(it));
        sum.checked_div(self.ranks.len() as u64)
    }

    /// Completes a report whose regions have their time in MPI at `column`, and nothing after it.
    pub(super) fn put_into(self, report: &mut Report, sample: &mut Sample, column: usize) {
        let nanoseconds = self.nanoseconds();
        nanoseconds.inspect(|&it| set(&mut sample.values, column, it, sample.nanoseconds));
        let threads = report.processes.iter_mut().flat_map(|it| &mut it.threads);
        for region in threads.flat_map(|it| &mut it.regions) {
            match region
                .values
                .get(column)
                .copied()
                .flatten()
                .zip(nanoseconds)
            {
                Some((Value::Integer(inside), _)) => set(
                    &mut region.values,
                    column,
                    inside.unsigned_abs(),
                    region.nanoseconds,
                ),
                _ => region.values.truncate(column),
            }
        }
        if report.runs.is_empty() {
            report.notes.extend(self.note_on_ranks(sample.nanoseconds));
        }
        report.mpi = self.functions.into_values().collect();
    }

    fn note_on_ranks(&self, elapsed: u64) -> Option<String> {
        let (rank, least) = self
            .ranks
            .iter()
            .min_by_key(|it| it.1)
            .filter(|_| self.ranks.len() > 1)?;
        let [mean, most] =
            [self.nanoseconds()?, *least].map(|it| elapsed.saturating_sub(it) as f64);
        Some(format!(
            "MPI time is the mean of {} ranks; the table of MPI functions has sums over the ranks. \
             Load balance is {:.1}%, and rank {rank} has the most time outside MPI. For each rank's \
             values, run 'mpirun ... papi stat -o DIR ...'",
            self.ranks.len(),
            100.0 * mean / most.max(1.0)
        ))
    }
}
