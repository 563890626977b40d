//! The events that live inside the process, such as a library's own and CUDA's.
//!
//! A process counts each once, for its total and for the regions of all its threads: a GPU has one
//! set of counters, and a library's event that goes away must not take other counts with it.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::Once;
use std::sync::atomic::Ordering::Relaxed;

use rpapi_os::fork::Gate;
use rpapi_os::{clock, descriptors, thread};
use rpapi_sde::is_software_defined;

use super::family::{Family, hears_of_cuda};
use super::ledger::{Kind, state};
use super::{Process, election, guarded};
use crate::regions::columns::{self, Column, MISSING};
use crate::regions::session::lock;
use crate::{ComponentId, Error, ErrorKind, EventCode, EventSet, Meaning, Result};

/// Programs that only start others. They must leave a GPU's counters to those.
const LAUNCHERS: &str = "bash csh dash env hwloc-bind ksh likwid-lua mpiexec.hydra mpirun nice \
    nohup numactl orted orterun prte prted prterun sh srun stdbuf taskset tcsh time timeout zsh";

thread_local! {
    /// Whether this thread holds the totals. Reading an event may run the program's code.
    static READING: Cell<bool> = const { Cell::new(false) };
    static AT_EXIT: AtExit = const { AtExit };
}

#[derive(Default)]
pub(super) struct Totals {
    sources: Vec<Source>,
    started: Vec<Family>,
}

/// One software-defined event, or all events of another component.
struct Source {
    set: EventSet,
    /// `None` for a software-defined event.
    component: Option<ComponentId>,
    members: Vec<Member>,
    buffer: Vec<i64>,
}

struct Member {
    /// Its position in the plan.
    event: usize,
    code: EventCode,
    /// [`Meaning::Pending`] until it first exists.
    meaning: Meaning,
    exists: bool,
    /// What it had counted when it was last unregistered.
    banked: i64,
    total: i64,
}

impl Member {
    fn name_in_libsde(&self) -> Option<&'static str> {
        rpapi_sde::name_in_libsde(self.code.name().ok()?)
    }

    /// Once `main` has returned, what was its variable holds anything.
    fn check_that_it_outlives_main(&self) -> Result<()> {
        let home = self.name_in_libsde().and_then(rpapi_sde::home_of);
        let is_on_stack = |home| thread::stack().is_some_and(|stack| stack.contains(&home));
        if home.is_some_and(|home| home != 0 && is_on_stack(home)) {
            let message = "it lives on the stack, which is gone at exit; unregister it before its function returns";
            return Err(Error::new(ErrorKind::CountsLost, message));
        }
        Ok(())
    }

    /// Tells `papi stat` that the event is counted, and what it could not look up itself.
    fn introduce(&self, process: &Process) {
        process.mark(self.event, state::STARTED);
        // Describing a preset would open it again.
        let Some(Ok(info)) = self.code.is_native().then(|| self.code.info()) else {
            return;
        };
        if info.description.weight.is_some() {
            process.mark(self.event, state::MEAN);
        }
        if let unit @ [_, ..] = info.description.units.as_bytes() {
            (process.ledger).append(Kind::Unit, [self.event as i64, 0], unit, 0);
        }
    }

    fn take(&mut self, process: &Process, meaning: Meaning, value: i64) -> Result<()> {
        self.exists = meaning != Meaning::Pending;
        if !self.exists {
            return Ok(());
        }
        if self.meaning == Meaning::Pending {
            if self.name_in_libsde().is_some_and(rpapi_sde::is_address) {
                let message = "its value is the address of a copy, not a number; of a recorder, ask for NAME:CNT";
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
            self.meaning = meaning;
            process.describe(self.event, meaning, false);
        } else if self.meaning != meaning {
            let message = "it was registered again with another type or mode";
            return Err(Error::new(ErrorKind::CountsLost, message));
        }
        let banked = if meaning.is_level() { 0 } else { self.banked };
        self.total = if meaning.is_float() {
            columns::float_bits(columns::float(banked) + columns::float(value))
        } else {
            banked.wrapping_add(value)
        };
        process.events[2 * self.event + 1].store(self.total, Relaxed);
        Ok(())
    }
}

impl Source {
    fn read(&mut self, process: &Process) -> Result<()> {
        match self.set.read(&mut self.buffer) {
            Err(error)
                if self.component.is_none() && error.kind() == ErrorKind::InvalidArgument =>
            {
                self.await_again()?;
                self.set.read(&mut self.buffer)?;
            }
            outcome => outcome?,
        }
        let mut readings = self.members.iter_mut().zip(&self.buffer);
        let mut outcome = Ok(());
        self.set.each_meaning(|meaning, _| {
            if let Some((member, &value)) = readings.next()
                && let Err(error) = member.take(process, meaning, value)
            {
                outcome = Err(error);
            }
        })?;
        outcome
    }

    /// Keeps the count of an event that was unregistered, and waits for another of its name.
    fn await_again(&mut self) -> Result<()> {
        let member = &mut self.members[0];
        member.banked = member.total;
        self.set = EventSet::new()?;
        self.set.add_event(member.code)?;
        self.set.start()
    }
}

impl Totals {
    /// Starts the events of a family, unless that is done.
    fn start(&mut self, process: &Process, family: Family) {
        if self.started.contains(&family) {
            return;
        }
        self.started.push(family);
        match family {
            _ if process.events_of(family).next().is_none() => {}
            Family::Software => self.open(process, family),
            Family::Cuda | Family::Other => descriptors::placing_all(|| self.open(process, family)),
        }
    }

    /// Starts the events that wait for no sign from the program.
    fn start_unannounced(&mut self, process: &Process) {
        self.start(process, Family::Other);
        if !hears_of_cuda() {
            self.start(process, Family::Cuda);
        }
    }

    fn open(&mut self, process: &Process, family: Family) {
        let mut sources = Vec::new();
        for (event, name) in process.events_of(family) {
            if let Err(error) = add(&mut sources, event, name) {
                process.report_failure(event, &error);
            }
        }
        sources.retain(|source| !source.members.is_empty());
        sources.retain(|source| succeeded(process, &source.members, source.set.start()));
        for member in sources.iter().flat_map(|source| &source.members) {
            member.introduce(process);
        }
        self.sources.append(&mut sources);
        arrange_to_finish();
    }

    /// A source that fails is given up, since its total would have a gap.
    fn read(&mut self, process: &Process, software_only: bool) {
        self.sources.retain_mut(|source| {
            let outcome = match software_only && source.component.is_some() {
                true => Ok(()),
                false => source.read(process),
            };
            succeeded(process, &source.members, outcome)
        });
    }

    fn members(&self) -> impl Iterator<Item = &Member> {
        self.sources.iter().flat_map(|source| &source.members)
    }
}

fn add(sources: &mut Vec<Source>, event: usize, name: &str) -> Result<()> {
    crate::initialize()?;
    let code = EventCode::named(name)?;
    let component = Some(code.component()?).filter(|_| !is_software_defined(name));
    let is_fellow = |source: &Source| component.is_some() && source.component == component;
    let position = sources.iter().position(is_fellow).unwrap_or(sources.len());
    if position == sources.len() {
        sources.push(Source {
            set: EventSet::new()?,
            component,
            members: Vec::new(),
            buffer: Vec::new(),
        });
    }
    sources[position].set.add_event(code)?;
    sources[position].buffer.push(0);
    sources[position].members.push(Member {
        event,
        code,
        meaning: Meaning::Pending,
        exists: false,
        banked: 0,
        total: 0,
    });
    Ok(())
}

fn succeeded(process: &Process, members: &[Member], outcome: Result<()>) -> bool {
    if let Err(error) = &outcome {
        (members.iter()).for_each(|member| process.report_failure(member.event, error));
    }
    outcome.is_ok()
}

impl Process {
    /// Each with its position in the plan.
    fn events_of(&self, family: Family) -> impl Iterator<Item = (usize, &'static String)> {
        let numbered = (self.plan.of_threads.len()..).zip(&self.plan.of_processes);
        numbered.filter(move |(_, name)| Family::of(name) == family)
    }

    /// Does nothing if the calling thread is reading the totals already.
    fn with_totals(&self, body: impl FnOnce(&mut Totals)) {
        if let Ok(gate) = Gate::enter()
            && !READING.replace(true)
        {
            guarded(|| body(&mut lock(&self.totals, &gate)));
            READING.set(false);
        }
    }

    /// Gives a value for each of `columns`, which are the plan's events of processes.
    pub(super) fn read_totals(&self, columns: &[Column], values: &mut [i64]) {
        values.fill(MISSING);
        self.with_totals(|totals| {
            totals.start_unannounced(self);
            if !election::was_held() {
                totals.start(self, Family::Software);
            }
            // What starts later grows from zero.
            let pairs = values.iter_mut().zip(columns);
            pairs
                .filter(|(_, column)| !totals.started.contains(&Family::of(&column.name)))
                .for_each(|(value, _)| *value = 0);
            totals.read(self, false);
            for member in totals.members() {
                let place = member.event - self.plan.of_threads.len();
                if member.meaning != Meaning::Pending {
                    columns[place].meaning.get_or_init(|| member.meaning);
                }
                let is_gone = !member.exists && member.meaning.is_level();
                if !is_gone && !self.is_marked(member.event, state::MEAN) {
                    values[place] = member.total;
                }
            }
        });
    }
}

fn with_process(body: impl FnOnce(&Process, &mut Totals)) {
    guarded(|| {
        let process = Gate::enter().ok().and_then(|gate| Process::join(&gate));
        process.map(|process| process.with_totals(|totals| body(process, totals)))
    });
}

/// The preloaded library calls this before `main`, if there are events that need it.
pub(super) extern "C" fn start_at_load() {
    let program = std::env::current_exe().unwrap_or_default();
    let is_program = |name: &str| program.file_name() == Some(name.as_ref());
    if !LAUNCHERS.split_whitespace().any(is_program) {
        with_process(|process, totals| totals.start_unannounced(process));
    }
}

/// NVIDIA's driver calls this in `cuInit`. Any other result could fail that.
#[cfg(feature = "cuda")]
pub(super) extern "C" fn cuda_initialises() -> std::ffi::c_int {
    let begin = || with_process(|process, totals| totals.start(process, Family::Cuda));
    if let Some(Err(error)) = guarded(|| rpapi_cuda::launches::before_first_work(begin)) {
        with_process(|process, totals| {
            totals.started.push(Family::Cuda);
            let events = process.events_of(Family::Cuda);
            events.for_each(|(event, _)| process.report_failure(event, &error));
        });
    }
    1
}

/// libsde calls this when a library names itself, and before and after events are unregistered.
///
/// # Safety
/// `extension` is the caller's `sde_extension`.
pub(super) unsafe extern "C" fn sde_changes(extension: *const c_void) {
    static HANDLER: Once = Once::new();
    // A thread that holds the loader's lock may want the totals, so they are not held for this. If
    // it fails, so does all that follows.
    // SAFETY: the caller's promise.
    guarded(|| unsafe { rpapi_sde::adopt(extension) });
    with_process(|process, totals| {
        // In a child this must run after libsde's own handler, which is installed by now.
        HANDLER.call_once(|| {
            // SAFETY: the handler is a plain function, and the library is never unloaded.
            unsafe { libc::pthread_atfork(None, None, Some(continue_in_child)) };
        });
        totals.start(process, Family::Software);
        totals.read(process, true);
    });
}

/// The totals are read as `exit` begins, while the program's objects and a GPU's driver are still
/// whole. The main thread's own destructors run first; the handler serves when another thread exits.
fn arrange_to_finish() {
    static HANDLER: Once = Once::new();
    // SAFETY: the handler is a plain function, and the library is never unloaded.
    HANDLER.call_once(|| _ = unsafe { libc::atexit(finish) });
    if thread::kernel_id().cast_unsigned() == std::process::id() {
        // This fails only if the destructor has run.
        let _ = AT_EXIT.try_with(|_| ());
    }
}

struct AtExit;

impl Drop for AtExit {
    fn drop(&mut self) {
        finish();
    }
}

extern "C" fn finish() {
    // A child that was made without `fork` has its parent's generation.
    let Some(process) = Process::current().filter(|it| it.id == std::process::id()) else {
        return;
    };
    process.with_totals(|totals| {
        let is_open = |member: &Member| !process.is_marked(member.event, state::FINISHED);
        if totals.members().any(is_open) {
            totals.sources.retain(|Source { members, .. }| {
                let outcome = members
                    .iter()
                    .try_for_each(Member::check_that_it_outlives_main);
                succeeded(process, members, outcome)
            });
            totals.read(process, false);
            let moment = (clock::monotonic_ns() / 1000) << state::MOMENT_SHIFT;
            for member in totals.members().filter(|member| is_open(member)) {
                process.mark(member.event, state::FINISHED | moment);
            }
            totals.sources.retain(|source| source.component.is_none());
        }
    });
}

/// A forked child has a copy of each software-defined event, and counts its growth from here.
extern "C" fn continue_in_child() {
    with_process(|process, totals| totals.start(process, Family::Software));
}
