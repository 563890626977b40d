//! What one `papi stat` measured. These types are the JSON format: a member may be added, but none
//! may be renamed or change its meaning without a new version. A file also has `format`, `version`, and the
//! `totals` that `totals.rs` describes.

mod csv;
mod json;
mod other_threads;
mod regions;
mod text;
mod totals;
mod value;

use rpapi_formula::Formula;
use rpapi_highlevel::regions::Timeline;
use serde::{Deserialize, Serialize};
pub use value::Value;

use crate::Loss;
use crate::formula::Bound;

/// The names of the events that a program with MPI gets.
pub const MPI_TIME: &str = "MPI time";
/// See [`MPI_TIME`].
pub const OUTSIDE_MPI: &str = "time outside MPI";

/// The measurement of one command, which is one rank of a parallel run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// The rank that an MPI launcher or a batch system gave the command.
    pub rank: Option<u32>,
    /// The launcher's name for the job, which all its ranks share.
    pub job: Option<String>,
    /// How many ranks the job has, if its launcher says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job_size: Option<u32>,
    /// Stands for this start of `papi`. Without a job it is the name of the run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
    /// When the last run began, by the clock of the regions' timelines.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_raw_nanoseconds: Option<i64>,
    /// The machine's name.
    pub host: String,
    /// The CPUs that the command was allowed to use as it started, as in `0-3,8`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub cpus: String,
    /// The command and its arguments.
    pub command: Vec<String>,
    /// The running processes that were attached to.
    #[serde(default)]
    pub attached: Vec<u32>,
    /// When counting began, in seconds since 1970.
    pub started: Option<u64>,
    /// The same, in microseconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_microseconds: Option<u64>,
    /// How the last run ended. None if it has not, or if it was not our child.
    pub exit: Option<Exit>,
    /// Whether this was written at a signal, while the command was still running.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub provisional: bool,
    /// The events. Every list of values in the report is in this order.
    pub events: Vec<Event>,
    /// The events that were asked for and could not be counted.
    #[serde(default)]
    pub uncounted: Vec<Uncounted>,
    /// What is computed from the events.
    #[serde(default)]
    pub metrics: Vec<Metric>,
    /// The whole command's values: one sample for each time that it was run.
    pub runs: Vec<Sample>,
    /// The last run, piece by piece.
    #[serde(default)]
    pub intervals: Vec<Interval>,
    /// The processes of the last run that had regions.
    #[serde(default)]
    pub processes: Vec<Process>,
    /// The functions of MPI that the last run has called.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mpi: Vec<MpiFunction>,
    /// What is missing from this report.
    #[serde(default)]
    pub lost: Vec<Loss>,
    /// Whatever else a reader must know, in sentences.
    #[serde(default)]
    pub notes: Vec<String>,
}

/// The members of a [`Report`] that each run replaces.
#[derive(Clone, Debug)]
pub struct LastRun {
    started_raw_nanoseconds: Option<i64>,
    processes: Vec<Process>,
    mpi: Vec<MpiFunction>,
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    /// It exited with this status.
    Code(i32),
    /// This signal killed it.
    Signal(i32),
}

/// Something that was counted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    /// As the user wrote it, and as formulas name it. No two events of a report share a name.
    pub name: String,
    /// The component that counted it.
    #[serde(default)]
    pub component: String,
    /// The unit of its values, such as `ns` or `J`. Empty for a plain number.
    #[serde(default)]
    pub unit: String,
    /// Whether its values add up.
    pub meaning: Meaning,
    /// Whether its values are floating-point numbers.
    #[serde(default)]
    pub float: bool,
    /// Whether it counts the whole machine, so that all ranks of a host see the same.
    #[serde(default)]
    pub node_wide: bool,
    /// Whether a region gets the growth in its whole process, so that all threads see the same.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub process_wide: bool,
    /// For a ratio or the like, its formula over other events. Its value for any time is that of their values.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub formula: Option<String>,
}

/// What an event's value says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Meaning {
    /// The growth during a run, an interval or a region.
    #[default]
    Count,
    /// The state at its end, such as a temperature. JSON calls it `level`.
    #[serde(rename = "level")]
    Gauge,
}

/// An event that could not be counted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Uncounted {
    /// As the user wrote it.
    pub name: String,
    /// The cause, and the remedy if there is one.
    pub reason: String,
}

/// A value that is computed from events.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Metric {
    /// What tables call it.
    pub name: String,
    /// The unit of the result. Empty for a plain number.
    #[serde(default)]
    pub unit: String,
    /// Infix text for [`rpapi_formula::Formula`]. An operand is the name of an event, or `time`: the
    /// seconds that passed. The metric is undefined where an operand has no value or a divisor is 0.
    pub formula: String,
}

/// The values of all events over some time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    /// The time that passed.
    pub nanoseconds: u64,
    /// The processor time spent in user space, if it is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user_nanoseconds: Option<u64>,
    /// The processor time spent in the kernel, if it is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub system_nanoseconds: Option<u64>,
    /// The most memory that any one process had resident, in bytes, if it is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub peak_memory: Option<u64>,
    /// One for each event: none if it was not measured. An estimate is already scaled up.
    pub values: Vec<Option<Value>>,
    /// For each event, the share of the time in which it was counted. Below 1 its value is an
    /// estimate. Empty if all are 1.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub coverage: Vec<f64>,
}

/// A piece of a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    /// When it ended, from the start of the run.
    pub end_nanoseconds: u64,
    /// What was counted since the interval before.
    #[serde(flatten)]
    pub sample: Sample,
}

/// The regions of one process.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Process {
    /// Its process id.
    pub pid: u32,
    /// The name of its program.
    #[serde(default)]
    pub name: String,
    /// The positions of the events whose values in these regions are estimates.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub estimated: Vec<usize>,
    /// Its threads, in the order of their first regions.
    pub threads: Vec<Thread>,
}

/// The regions of one thread.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Thread {
    /// The kernel's id of the thread, if it is known.
    pub tid: Option<u32>,
    /// How many later threads continued these records after this one ended.
    #[serde(default)]
    pub successors: u64,
    /// A tree, in which each region comes after its parent.
    pub regions: Vec<Region>,
}

/// All finished calls of one path of nested regions on one thread.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Region {
    /// Any text.
    pub name: String,
    /// The position of the enclosing region in the thread's list.
    pub parent: Option<usize>,
    /// The calls that finished. With none, the region only holds its children, and has no values.
    pub calls: u64,
    /// The calls that began and never ended. They add nothing to the values.
    #[serde(default)]
    pub unfinished: u64,
    /// The time in the finished calls, with nested regions.
    pub nanoseconds: u64,
    /// When they ran. In JSON it is one string: the first start and the last end in nanoseconds of
    /// `CLOCK_MONOTONIC_RAW`; the base-2 logarithm of the nanoseconds between 256 evenly spaced instants; and four
    /// hexadecimal words, with a bit set for each instant at which a call was in progress.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeline: Option<Timeline>,
    /// The CPU time that the other threads of the process had during them.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub other_threads_nanoseconds: u64,
    /// One for each event, with nested regions: the sum of a count, the last of a gauge, and none
    /// if it was not measured. A short list is filled up with none.
    pub values: Vec<Option<Value>>,
}

/// The finished calls of one of MPI's functions, on all threads.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MpiFunction {
    /// As in C.
    pub name: String,
    /// How many there were.
    pub calls: u64,
    /// The time in them.
    pub nanoseconds: u64,
    /// The size of the buffers that they were given.
    pub bytes: u64,
}

fn is_zero(value: &u64) -> bool {
    *value == 0
}

impl Event {
    /// Works out those of `values` whose `events` have a formula.
    pub fn apply_formulas(events: &[Self], values: &mut Vec<Option<Value>>) {
        for (place, event) in events.iter().enumerate() {
            let Some(text) = &event.formula else { continue };
            let names: Vec<_> = events.iter().map(|event| &*event.name).collect();
            let place_of = |name: &str| names.iter().position(|known| *known == name);
            let row: Vec<_> = (0..events.len())
                .map(|index| Value::at(values, index))
                .collect();
            let bound = Bound::new(Formula::parse_among(text, &names), place_of);
            values.resize(events.len(), None);
            // Its value is an integer, as in an event set.
            values[place] = bound
                .ok()
                .and_then(|it| Value::computed(it.evaluate(&row).trunc()));
        }
    }
}

impl Report {
    /// A copy of what the next run will replace.
    pub fn last_run(&self) -> LastRun {
        LastRun {
            started_raw_nanoseconds: self.started_raw_nanoseconds,
            processes: self.processes.clone(),
            mpi: self.mpi.clone(),
        }
    }

    /// Goes back to an earlier run, because a later one is left out.
    pub fn restore(&mut self, run: LastRun) {
        LastRun {
            started_raw_nanoseconds: self.started_raw_nanoseconds,
            processes: self.processes,
            mpi: self.mpi,
        } = run;
    }

    /// Says so if the command has not succeeded.
    fn failure(&self) -> Option<String> {
        let is_provisional = self.provisional || self.notes.iter().any(|it| it == OLD_PROVISIONAL);
        let running = || is_provisional.then(|| STILL_RUNNING.into());
        self.exit.and_then(Exit::failure).or_else(running)
    }

    /// The row that formulas read: the seconds that passed, then each event, with NaN for none.
    fn row(&self, sample: &Sample) -> Vec<f64> {
        let events = (0..self.events.len()).map(|index| Value::at(&sample.values, index));
        std::iter::once(sample.nanoseconds as f64 / 1e9)
            .chain(events)
            .collect()
    }
}

/// What is said of a command whose file was written before it ended.
pub(crate) const STILL_RUNNING: &str = "The command had not ended when these results were written, \
    so they cover only a part of the run";
/// Files of release 0.1.0 have this note in place of [`Report::provisional`].
const OLD_PROVISIONAL: &str = "The command had got a signal, and was still running when this was \
    written";

/// Linux's signals from 1 on, which x86-64 and arm64 number alike.
const SIGNALS: &str = "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT \
    CHLD CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS";

impl Exit {
    /// Says what the command did, unless it succeeded.
    pub(crate) fn failure(self) -> Option<String> {
        match self {
            Self::Code(0) => None,
            Self::Code(code) => Some(format!("The command exited with status {code}")),
            Self::Signal(signal) => {
                let name = SIGNALS
                    .split(' ')
                    .zip(1..)
                    .find(|(_, number)| *number == signal);
                let name = name
                    .map(|(name, _)| format!(" (SIG{name})"))
                    .unwrap_or_default();
                Some(format!("The command was killed by signal {signal}{name}"))
            }
        }
    }
}
