//! One process's part of the table: what it knows of the plan's events, and its threads' writers.

#![forbid(unsafe_code)]

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Mutex, OnceLock};

use rpapi_engine::{Error, ErrorKind, EventCode, Meaning, Result};
use rpapi_os::fork::{self, Gate};
use rpapi_os::sync::AtomicI64;
use rpapi_os::{descriptors, loader, lock, process};

use super::layout::{Plan, Table};
use crate::builtin;
use crate::regions::chain::{Chain, Tail};
use crate::regions::columns::Column;
use crate::regions::console;
use crate::regions::counters::{Counters, Observer, Setup};
use crate::regions::entry::{Kind, state};
use crate::regions::paths::Store;
use crate::regions::pool::Pool;
use crate::regions::recorder::Recorder;
use crate::regions::redirect;
use crate::regions::sampler::{
    self, LAST_COLUMNS, OtherThreads, ProcessEvents, Rest, Sampler, Shared,
};
use crate::regions::writer::{Writer, Written};

/// Those of this process's ancestors, then its own.
static PROCESSES: Chain<Process> = Chain::new();
static NEXT_PROCESS: Mutex<Tail<Process>> = Mutex::new(Tail::of(&PROCESSES));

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
    chosen: OnceLock<Chosen>,
    /// With [`Plan::all_threads`], the counters that every thread reads.
    choosing: Mutex<Option<Counters>>,
    has_noted_request: AtomicBool,
    threads: Pool<Written, Writer>,
}

/// What the first thread finds out.
struct Chosen {
    /// One for each event, and the last ones.
    columns: Vec<Column>,
    multiplex: bool,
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
            choosing: Mutex::new(None),
            has_noted_request: AtomicBool::new(false),
            threads: Pool::new(true),
        }
    }

    /// Tells the table's reader of the `PAPI_EVENTS` of a process that makes PAPI's calls, once.
    #[inline]
    pub fn note_request(&self) {
        if !self.has_noted_request.load(Relaxed)
            && !self.has_noted_request.swap(true, Relaxed)
            && let Some(events) = std::env::var_os("PAPI_EVENTS")
        {
            (self.table).append(Kind::Request, [0, 0], events.as_encoded_bytes(), 0);
        }
    }

    /// A recorder for the calling thread. `shared` serves the plan's events of processes; without it, each
    /// thread counts those for itself too.
    pub fn add_thread(
        &'static self,
        shared: Option<&'static dyn Shared>,
        gate: &Gate,
    ) -> Result<Box<Recorder>> {
        builtin::initialize()?;
        let (own, all) = (self.plan.of_threads.len(), self.plan.names().count());
        let (counters, columns) = self.open(shared.map_or(all, |_| own))?;
        let events = match shared {
            Some(shared) => ProcessEvents::Shared(shared),
            None => {
                let setup = Setup {
                    all_threads: false,
                    ..self.setup(false)
                };
                let sets = (own..all).map(|place| Counters::open_one(setup, columns, place));
                ProcessEvents::Apart(sets.collect::<Result<_>>()?, vec![0; columns.len()])
            }
        };
        let rest = Rest {
            events,
            other_threads: OtherThreads::new(redirect::single_threaded_flag()),
            mpi_time: sampler::mpi_time(),
        };
        let sampler = Sampler::new(counters, columns, own, Some(rest));
        let (width, store) = (sampler.width(), Store::Table(self.table, self.entry));
        let new = |threads: &mut Tail<_>| {
            Writer::new(threads.push(Written::new(width, false)), store, width)
        };
        let writer = self.threads.lease(new, Writer::change_hands, gate);
        Ok(Recorder::new(sampler, writer))
    }

    /// The calling thread's counters, and the columns, of which the first `known` are looked up.
    fn open(&'static self, known: usize) -> Result<(Counters, &'static [Column])> {
        let own = self.plan.of_threads.len();
        // Looking up the events may load libraries.
        let mut shared = loader::lock(&self.choosing)?;
        if let Some(Chosen { columns, multiplex }) = self.chosen.get() {
            let counters = shared.clone();
            drop(shared);
            let open = || Counters::open(self.setup(*multiplex), &columns[..own]);
            return Ok((counters.map_or_else(open, Ok)?, columns));
        }
        let (mut counters, columns, multiplex) = self.choose(known)?;
        let Chosen { columns, .. } = self.chosen.get_or_init(|| Chosen { columns, multiplex });
        if self.plan.all_threads {
            counters.start(&columns[..own]);
            *shared = Some(counters.clone());
        }
        Ok((counters, columns))
    }

    fn setup(&'static self, multiplex: bool) -> Setup {
        Setup {
            domain: Some(self.plan.domain),
            multiplex,
            all_threads: self.plan.all_threads,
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
        let last = [(); LAST_COLUMNS].map(|()| Column {
            meaning: Meaning::Count.into(),
            ..Column::default()
        });
        let events = self.plan.names().enumerate().map(column);
        let columns: Vec<_> = events.chain(last).collect();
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
        self.mark(event, state::of(meaning, estimated));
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
            let message = "the counters of more threads would take file descriptors that the \
                           program may need; raise ulimit -n";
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
