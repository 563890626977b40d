//! What regions do in a program that runs under `papi stat`.
//!
//! There they are aggregated in the [`ledger`], and come from LIKWID's and NVTX's markers as well.
//! The library that `papi stat` preloads holds no logic: it passes each marker to the one copy of
//! this crate that the `election` has chosen.

pub(super) mod election;
mod family;
pub mod ledger;
mod likwid;
#[cfg(all(test, rpapi_loom))]
mod models;
mod nvtx;
pub(super) mod probe;
pub(super) mod ranges;
pub(super) mod sheet;
mod totals;

use rpapi_os::sync::AtomicI64;
use std::ffi::OsString;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::{Mutex, OnceLock};

pub use family::{CUDA_VARIABLE, Family};
use ledger::{Kind, Ledger, Plan, state};
use rpapi_os::fork::{self, Gate};
use rpapi_os::stderr::warn;
use totals::Totals;

use super::chain::{Chain, Tail};
use super::session::lock;
use super::{RECORDER, Recorder, console, os};
use crate::{Error, Meaning, Result};

/// The way to the ledger, as it was when this library was loaded.
static ADDRESS: OnceLock<OsString> = OnceLock::new();

/// Those of this process's ancestors, then its own.
static PROCESSES: Chain<Process> = Chain::new();
static NEXT_PROCESS: Mutex<Tail<Process>> = Mutex::new(Tail::of(&PROCESSES));

/// This process's part in what `papi stat` measures.
pub(super) struct Process {
    pub(super) ledger: &'static Ledger,
    plan: &'static Plan,
    generation: u64,
    id: u32,
    /// Its entry, unless the ledger had no room.
    entry: Option<u32>,
    /// For each event, its state and its total.
    events: &'static [AtomicI64],
    totals: Mutex<Totals>,
}

fn open_ledger(_gate: &Gate) -> Option<&'static (Ledger, Plan)> {
    static OPENED: OnceLock<Option<(Ledger, Plan)>> = OnceLock::new();
    let address = ADDRESS.get()?;
    let complain = |error: &_| {
        warn(&format!(
            "the regions of this process cannot reach papi stat: {error}; it must run until the \
             process ends, as the same user and with the same /proc"
        ))
    };
    let open = || Ledger::open(address).inspect_err(complain).ok();
    OPENED.get_or_init(open).as_ref()
}

impl Process {
    fn current() -> Option<&'static Self> {
        let latest = PROCESSES.iter().last();
        latest.filter(|process| process.generation == fork::generation())
    }

    /// Enters this process in the ledger, if there is one and that is yet to be done.
    pub(super) fn join(gate: &Gate) -> Option<&'static Self> {
        let (ledger, plan) = open_ledger(gate)?;
        let mut next = lock(&NEXT_PROCESS, gate);
        Self::current().or_else(|| Some(next.push(Self::new(ledger, plan))))
    }

    fn new(ledger: &'static Ledger, plan: &'static Plan) -> Self {
        rpapi_os::descriptors::keep_aside();
        let id = std::process::id();
        let words = 2 * plan.names().count();
        let entry = ledger.append(Kind::Process, [id.into(), 0], os::program_name(), words);
        let private = || &*Box::leak((0..words).map(|_| AtomicI64::new(0)).collect::<Box<_>>());
        Self {
            ledger,
            plan,
            generation: fork::generation(),
            id,
            entry: entry.as_ref().map(|entry| entry.number),
            events: entry.map_or_else(private, |entry| entry.live),
            totals: Mutex::default(),
        }
    }

    /// Whoever sees the flags also sees the total that was stored before them.
    fn mark(&self, event: usize, flags: i64) {
        self.events[2 * event].fetch_or(flags, Release);
    }

    fn is_marked(&self, event: usize, flag: i64) -> bool {
        self.events[2 * event].load(Relaxed) & flag != 0
    }

    /// Tells `papi stat` how to read the values of the event at this position of the plan.
    pub(super) fn describe(&self, event: usize, meaning: Meaning, estimated: bool) {
        let flag = |applies, flag| if applies { flag } else { 0 };
        let float = flag(meaning.is_float(), state::FLOAT);
        let level = flag(meaning.is_level(), state::LEVEL);
        let estimated = flag(estimated, state::ESTIMATED);
        self.mark(event, state::KNOWN | float | level | estimated);
    }

    /// Tells `papi stat` why an event cannot be counted. It says so once for all processes.
    pub(super) fn report_failure(&self, event: usize, error: &Error) {
        let name = self.plan.names().nth(event).unwrap_or_default();
        let (numbers, reason) = ([event as i64, 0], console::cause(name, error));
        (self.ledger).append(Kind::Failure, numbers, reason.as_bytes(), 0);
    }
}

/// Runs the body of a marker on the calling thread's recorder. Gives `None` if that fails, or if
/// there is no ledger: nobody has asked for another kind of report.
fn with_recorder<T>(body: impl FnOnce(&mut Recorder) -> Result<T>) -> Option<T> {
    let call = |slot: &mut Option<Recorder>| {
        let recorder = match slot {
            Some(recorder) if recorder.is_current() => recorder,
            _ if open_ledger(&Gate::enter()?).is_none() => return Ok(None),
            _ => super::renew(slot).inspect_err(warn_of_shortage)?,
        };
        recorder.is_under_stat().then(|| body(recorder)).transpose()
    };
    guarded(|| RECORDER.with(call).ok().flatten()).flatten()
}

/// A marker has no way to tell its caller.
fn warn_of_shortage(error: &Error) {
    static SHORT: console::Problem = console::Problem::new();
    if error.is_shortage() {
        SHORT.name(format_args!("some regions are not counted: {error}"));
    }
}

/// The boundary of every function that C calls here. It lets no panic through, and keeps `errno`.
fn guarded<T>(body: impl FnOnce() -> T) -> Option<T> {
    rpapi_os::thread::keeping_errno(|| {
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(body)).ok()
    })
}
