//! Turns what the shared table holds into parts of a report, and says what is missing from it.

use rpapi_highlevel::regions::event_list;
use rpapi_highlevel::regions::table::{self, Table};
use rpapi_highlevel::{Domain, Meaning};
use rpapi_report::{Loss, LossKind, Report, Sample, Thread, Uncounted, Value};
use rpapi_shared_memory::stat::{self, Family, Item, Progress, Total};

use super::mpi;
use super::tree::{self, Forest};
use crate::command::stat::counters::is_same_event;

/// An event for the command to count: its position in the report, and its name.
pub type Column = (usize, String);

/// What the command is to count.
#[derive(Clone, Debug)]
pub struct Request {
    /// The events that are only wanted for regions, since `papi` reads their totals itself.
    pub of_regions: Vec<Column>,
    /// The events that only a process can read of itself.
    pub inside: Vec<Column>,
    /// The privilege levels.
    pub domain: Domain,
    /// Whether a region counts every thread of its process.
    pub all_threads: bool,
}

const LOSSES: [(table::Loss, LossKind); 5] = [
    (table::Loss::NoRoom, LossKind::FULL_REGION_TABLE),
    (table::Loss::TooDeep, LossKind::DEEP_REGIONS),
    (table::Loss::TooManyRanges, LossKind::TOO_MANY_RANGES),
    (table::Loss::Unmatched, LossKind::UNMATCHED_ENDS),
    (table::Loss::Reading, LossKind::REGION_READS),
];

/// So many different values of `PAPI_EVENTS` are looked at.
const MAX_REQUESTS: usize = 16;

/// What all processes together know of one event.
#[derive(Clone, Default)]
struct Tally {
    /// Of the processes that have read it, and the moment of the last to exit.
    total: Option<(Value, i64)>,
    /// The processes that kept a total; those of them that have no value; and those with one from before their end.
    started: u64,
    unfinished: u64,
    saved: u64,
    is_mean: bool,
    has_gaps_in_regions: bool,
    failure: Option<String>,
}

impl Tally {
    fn add(&mut self, of_process: Total) {
        let Total {
            meaning,
            progress,
            moment,
            bits,
            ..
        } = of_process;
        self.is_mean |= of_process.is_mean;
        self.has_gaps_in_regions |= of_process.has_gaps_in_regions;
        self.started += u64::from(progress != Progress::NotStarted);
        self.unfinished += u64::from(progress == Progress::Started);
        self.saved += u64::from(progress == Progress::Saved);
        let is_read = matches!(progress, Progress::Saved | Progress::Finished);
        if let Some(more) = tree::value(bits, meaning).filter(|_| is_read) {
            self.total = Some(match self.total {
                None => (more, moment),
                Some((total, last)) if last > moment => (tree::joined(more, total, meaning), last),
                Some((total, _)) => (tree::joined(total, more, meaning), moment),
            });
        }
    }

    fn why_there_is_no_total(&self, name: &str) -> String {
        let reason = match &self.failure {
            Some(failure) => failure,
            None if self.unfinished > 0 => {
                "its process was killed, called _exit or exec, or still runs; an event of this \
                 kind (a callback, a variable on the stack or a GPU counter) is read only when the \
                 process calls exit"
            }
            None if Family::of(name) == Family::Cuda => {
                "no process of the command was seen to use a GPU"
            }
            None if Family::of(name) == Family::Other => {
                "no process of the command could read it; it is read inside the process, which \
                 does not work in a statically linked program or a shell"
            }
            None if self.started > 0 => "the command never registered it; check its spelling",
            None => {
                "no library of the command has used libsde, or the program is linked fully \
                 statically, in which case papi stat cannot read its SDEs"
            }
        };
        reason.into()
    }
}

pub(crate) fn add_once<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}

/// Repeated runs add up.
pub(crate) fn add_loss(report: &mut Report, loss: Loss) {
    match report.lost.iter_mut().find(|known| known.what == loss.what) {
        _ if loss.count == Some(0) => {}
        Some(known) => {
            known.count = known
                .count
                .zip(loss.count)
                .map(|(a, b)| a.saturating_add(b))
        }
        None => report.lost.push(loss),
    }
}

pub fn collect(request: &Request, table: &Table, report: &mut Report, sample: &mut Sample) {
    let planned = || request.of_regions.iter().chain(&request.inside);
    let columns: Vec<_> = planned().map(|(column, _)| *column).collect();
    // To the tree, the time in MPI is one more event.
    let mpi_column = mpi::column(report);
    let with_mpi = Vec::from_iter(columns.iter().copied().chain(mpi_column));
    let mut forest = Forest::new(&with_mpi);
    let mut tallies = vec![Tally::default(); columns.len()];
    let (mut damaged, mut requests) = (0, Vec::new());
    for item in stat::read(table, columns.len()) {
        let mut placed = Some(());
        match item {
            Item::Process {
                entry,
                pid,
                name,
                events,
            } => {
                let of_mpi = mpi_column.map(|_| Total::COUNT);
                forest.add_process(
                    entry,
                    pid,
                    &name,
                    &Vec::from_iter(events.iter().copied().chain(of_mpi)),
                );
                let inside = events.iter().zip(&columns).skip(request.of_regions.len());
                inside.for_each(|(event, &column)| {
                    describe(&mut report.events[column], event.meaning)
                });
                (tallies.iter_mut().zip(events)).for_each(|(tally, event)| tally.add(event));
            }
            Item::Thread {
                entry,
                process,
                tid,
                successors,
            } => {
                let thread = Thread {
                    tid: Some(tid),
                    successors,
                    ..Thread::default()
                };
                placed = forest.add_thread(entry, process, thread);
            }
            Item::Region(mut region) => {
                region.other_threads_nanoseconds *= u64::from(!request.all_threads);
                region.values.push(region.mpi_nanoseconds.try_into().ok());
                placed = forest.add_region(&region);
            }
            Item::Request(list) => add_once(&mut requests, list),
            Item::Failure { event, reason } => {
                tallies[event].failure.get_or_insert(reason);
            }
            Item::Unit { event, unit } => report.events[columns[event]].unit = unit,
            Item::Damage => placed = None,
        }
        damaged += u64::from(placed.is_none());
    }
    report.processes = forest.into_processes();
    mpi_column.inspect(|&column| mpi::Usage::of(table).put_into(report, sample, column));
    (requests.iter().take(MAX_REQUESTS)).for_each(|list| note_request(list, report));

    for (position, ((column, name), tally)) in planned().zip(tallies).enumerate() {
        if tally.is_mean && !report.processes.is_empty() {
            let note = format!(
                "Regions have no value for {name}, because it is a mean; count the events that it \
                 is the ratio of instead"
            );
            add_once(&mut report.notes, note);
        }
        if tally.has_gaps_in_regions && tally.failure.is_none() {
            let note = format!(
                "The regions of some processes have no value for {name}, because more than 131,072 \
                 regions passed between the launch of a GPU kernel and its end; mark fewer, longer \
                 regions"
            );
            add_once(&mut report.notes, note);
        }
        if position >= request.of_regions.len() {
            sample.values[*column] = total(name, &tally, report);
        } else if let Some(failure) = tally.failure {
            add_once(
                &mut report.notes,
                format!("Some or all regions have no value for {name}: {failure}"),
            );
        }
    }
    for (loss, kind) in LOSSES {
        add_loss(report, kind.times(table.losses(loss)));
    }
    add_loss(report, LossKind::DAMAGED_REGIONS.times(damaged));
}

/// Names the events of a process's `PAPI_EVENTS` that the report does not have.
fn note_request(list: &str, report: &mut Report) {
    let known = || {
        (report.events.iter().map(|it| &it.name)).chain(report.uncounted.iter().map(|it| &it.name))
    };
    let is_known = |name: &str| known().any(|known| is_same_event(known, name));
    let names = event_list::parse(list, is_known)
        .into_iter()
        .map(|it| it.name);
    let lacking: Vec<_> = names.filter(|name| !is_known(name)).collect();
    if !lacking.is_empty() {
        let note = format!(
            "The command's PAPI_EVENTS also asks for {}, which papi stat did not count; add that \
             with -e, or use --no-regions so that the program writes papi_hl_output itself",
            lacking.join(",")
        );
        add_once(&mut report.notes, note);
    }
}

fn describe(event: &mut rpapi_report::Event, meaning: Meaning) {
    event.float |= meaning.is_float();
    if meaning.is_level() {
        event.meaning = rpapi_report::Meaning::Gauge;
    }
}

/// The total of an event inside the command. What it lacks is noted in `report`.
fn total(name: &str, tally: &Tally, report: &mut Report) -> Option<Value> {
    let Some((value, _)) = tally.total else {
        let (name, reason) = (name.into(), tally.why_there_is_no_total(name));
        add_once(&mut report.uncounted, Uncounted { name, reason });
        return None;
    };
    if tally.saved > 0 {
        let note = format!("Some processes did not call exit, so {name} may miss their last 0.1 s");
        add_once(&mut report.notes, note);
    }
    match &tally.failure {
        Some(failure) => add_once(
            &mut report.notes,
            format!("The total of {name} leaves out some processes: {failure}"),
        ),
        None => add_loss(
            report,
            LossKind::UNFINISHED_PROCESSES.of(name, Some(tally.unfinished)),
        ),
    }
    Some(value)
}
