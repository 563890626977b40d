//! One process's part of the table: what it knows of the plan's events, and its threads' writers.

#![forbid(unsafe_code)]

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Mutex, OnceLock};

use rpapi_engine::{Error, ErrorKind, EventCode, Meaning, Result};
use rpapi_os::fork::{self, Gate};
use rpapi_os::sync::AtomicI64;
use rpapi_os::{descriptors, loader, lock, process};

use super::layout::{Kind, Plan, Table};
use super::writer::{Paths, Writer};
use crate::builtin;
use crate::regions::chain::{Chain, Tail};
use crate::regions::columns::Column;
use crate::regions::console;
use crate::regions::counters::{Counters, Observer, Setup};
use crate::regions::names::NameList;
use crate::regions::pool::Pool;
use crate::regions::sampler::{ReadShared, Sampler};

/// Those of this process's ancestors, then its own.
static PROCESSES: Chain<Process> = Chain::new();
static NEXT_PROCESS: Mutex<Tail<Process>> = Mutex::new(Tail::of(&PROCESSES));

/// The flags that say what a process knows of an event.
pub mod state {
    /// The event exists, so that the next two are known.
    pub const KNOWN: i64 = 1;
    /// Its values are the bits of floats.
    pub const FLOAT: i64 = 2;
    /// Its values are instantaneous.
    pub const GAUGE: i64 = 4;
    /// It is multiplexed.
    pub const ESTIMATED: i64 = 8;
    /// This bit and those above it are for whoever keeps the event's total.
    pub const FIRST_FREE: i64 = 16;
}

/// The flags and the total in the two live words that a process's entry has for an event.
pub fn load_event([flags, total]: &[AtomicI64; 2]) -> (i64, i64) {
    (flags.load(Acquire), total.load(Relaxed))
}

/// This process's part of a table.
pub struct Process {
    /// The table.
    pub table: &'static Table,
    /// What its maker wants counted.
    pub plan: &'static Plan,
    generation: u64,
    id: u32,
    /// Its entry, unless the table had no room.
    entry: Option<u32>,
    /// For each event, its [`state`] and its total.
    events: &'static [AtomicI64],
    /// A column for each event, and whether they are multiplexed. The first thread finds out.
    chosen: OnceLock<(Vec<Column>, bool)>,
    choosing: Mutex<()>,
    threads: Pool<NameList, Paths>,
}

impl Process {
    /// The calling process, if it has joined a table.
    pub fn current() -> Option<&'static Self> {
        let latest = PROCESSES.iter().last();
        latest.filter(|process| process.generation == fork::generation())
    }

    /// False in a child that was made without `fork`, which has its parent's generation.
    pub fn is_caller(&self) -> bool {
        self.id == std::process::id()
    }

    /// Enters the calling process in the table, if that is yet to be done.
    pub(in crate::regions) fn join(
        table: &'static Table,
        plan: &'static Plan,
        _gate: &Gate,
    ) -> &'static Self {
        let mut next = lock(&NEXT_PROCESS);
        Self::current().unwrap_or_else(|| next.push(Self::new(table, plan)))
    }

    pub(super) fn new(table: &'static Table, plan: &'static Plan) -> Self {
        descriptors::keep_aside();
        let id = std::process::id();
        let words = 2 * plan.names().count();
        let entry = table.append(Kind::Process, [id.into(), 0], process::name(), words);
        let private = || &*Box::leak((0..words).map(|_| AtomicI64::new(0)).collect::<Box<_>>());
        Self {
            table,
            plan,
            generation: fork::generation(),
            id,
            entry: entry.map(|(number, _)| number),
            events: entry.map_or_else(private, |(_, live)| live),
            chosen: OnceLock::new(),
            choosing: Mutex::new(()),
            threads: Pool::new(true),
        }
    }

    /// What a recorder for the calling thread needs. `read_shared` serves the plan's events of processes;
    /// without it, each thread counts those for itself too.
    pub fn add_thread(
        &'static self,
        read_shared: Option<ReadShared>,
        gate: &Gate,
    ) -> Result<(Sampler, Writer)> {
        builtin::initialize()?;
        let (own, all) = (self.plan.of_threads.len(), self.plan.names().count());
        // Looking up the events may load libraries.
        let choosing = loader::lock(&self.choosing)?;
        let mut sampler = if let Some((columns, multiplex)) = self.chosen.get() {
            drop(choosing);
            Sampler::new(
                Counters::open(self.setup(*multiplex), &columns[..own])?,
                columns,
            )
        } else {
            let (counters, columns, multiplex) = self.choose(read_shared.map_or(all, |_| own))?;
            Sampler::new(
                counters,
                &self.chosen.get_or_init(|| (columns, multiplex)).0,
            )
        };
        if let Some(read) = read_shared {
            sampler.share(own, read);
        } else {
            let open = |place| Counters::open_one(self.setup(false), sampler.columns, place);
            sampler.count_apart((own..all).map(open).collect::<Result<_>>()?);
        }
        let new = |lists: &mut Tail<_>| {
            Paths::new(
                self.table,
                self.entry,
                lists.push(Chain::new()),
                sampler.width(),
            )
        };
        let writer = Writer(self.threads.lease(new, Paths::change_hands, gate));
        Ok((sampler, writer))
    }

    fn setup(&'static self, multiplex: bool) -> Setup {
        Setup {
            domain: Some(self.plan.domain),
            multiplex,
            observer: self,
        }
    }

    /// Makes a column for each event of the plan, looks up the first `known`, and opens those of threads for
    /// the first thread. They are multiplexed only if they must be, since the estimate of a short region says little.
    fn choose(&'static self, known: usize) -> Result<(Counters, Vec<Column>, bool)> {
        let column = |(position, name): (usize, &str)| {
            let named = (position < known).then(|| look_up(name));
            let report = |error: &_| self.report_failure(position, error);
            Column::new(name, named.and_then(|named| named.inspect_err(report).ok()))
        };
        let columns: Vec<_> = self.plan.names().enumerate().map(column).collect();
        let own = &columns[..self.plan.of_threads.len()];
        let (mut counters, refusals) = Counters::try_to_open(self.setup(false), own)?;
        let multiplex = (refusals.iter()).any(|(_, error)| error.kind() == ErrorKind::Conflict);
        match multiplex {
            true => counters = Counters::open(self.setup(true), own)?,
            false => counters.tell_of(&refusals, &columns),
        }
        Ok((counters, columns, multiplex))
    }

    /// Sets flags of the event at this position of the plan. Whoever sees them also sees the total that
    /// was stored before.
    pub fn mark(&self, event: usize, flags: i64) {
        self.events[2 * event].fetch_or(flags, Release);
    }

    /// Whether that event has a flag.
    pub fn is_marked(&self, event: usize, flag: i64) -> bool {
        self.events[2 * event].load(Relaxed) & flag != 0
    }

    /// Stores that event's total.
    pub fn set_total(&self, event: usize, total: i64) {
        self.events[2 * event + 1].store(total, Relaxed);
    }

    /// Tells the table's reader how to take that event's values.
    pub fn describe(&self, event: usize, meaning: Meaning, estimated: bool) {
        let flag = |applies, flag| if applies { flag } else { 0 };
        let float = flag(meaning.is_float(), state::FLOAT);
        let gauge = flag(meaning.is_level(), state::GAUGE);
        let estimated = flag(estimated, state::ESTIMATED);
        self.mark(event, state::KNOWN | float | gauge | estimated);
    }

    /// Tells the table's reader why that event cannot be counted. It says so once for all processes.
    pub fn report_failure(&self, event: usize, error: &Error) {
        let name = self.plan.names().nth(event).unwrap_or_default();
        let (numbers, reason) = ([event as i64, 0], console::cause(name, error));
        (self.table).append(Kind::Failure, numbers, reason.as_bytes(), 0);
    }
}

impl Observer for Process {
    /// The program has not planned for our descriptors.
    fn may_open(&self, events: usize) -> Result<()> {
        if descriptors::are_scarce(events) {
            let message = "the counters of more threads would take descriptors that the program may need; raise ulimit -n";
            return Err(Error::new(ErrorKind::TooMany, message));
        }
        Ok(())
    }

    fn refused(&self, place: usize, _column: &Column, error: &Error) {
        self.report_failure(place, error);
    }

    fn learnt(&self, place: usize, meaning: Meaning, estimated: bool) {
        self.describe(place, meaning, estimated);
    }
}

/// Naming an event starts its component, for which a library such as NVML may open its devices.
fn look_up(name: &str) -> Result<EventCode> {
    match name.contains(":::") {
        true => descriptors::placing_all(|| EventCode::named(name)),
        false => EventCode::named(name),
    }
}
