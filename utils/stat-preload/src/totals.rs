//! The events that live inside the process, such as a library's own and CUDA's.
//!
//! A process counts each once, for its total and for the regions of all its threads: a GPU has one
//! set of counters, and a library's event that goes away must not take other counts with it.

use std::cell::Cell;
use std::ffi::{OsString, c_void};
use std::ops::Range;
use std::path::Path;
use std::sync::{LazyLock, Mutex, Once};

use rpapi_cuda::launches;
use rpapi_highlevel::regions::columns::{self, Column, MISSING};
use rpapi_highlevel::regions::entry::Kind;
use rpapi_highlevel::regions::redirect;
use rpapi_highlevel::regions::table::Process;
use rpapi_highlevel::{ComponentId, Error, ErrorKind, EventCode, EventSet, Meaning, Result};
use rpapi_os::fork::{self, Gate};
use rpapi_os::{clock, descriptors, lock, thread};
use rpapi_sde::is_software_defined;
use rpapi_sde_abi::{Extension, OK, Properties, ValueType};
use rpapi_shared_memory::stat::{CUDA_VARIABLE, Family, PRELOAD, progress};

use crate::boundary::guarded;
use crate::checkpoints;
use crate::cuda::traced;

/// Programs that only start others. They must leave a GPU's counters to those.
const LAUNCHERS: &str = "bash csh dash env hwloc-bind ksh likwid-lua mpiexec.hydra mpirun nice \
    nohup numactl orted orterun prte prted prterun sh srun stdbuf taskset tcsh time timeout zsh";

thread_local! {
    /// Whether this thread holds the totals. Reading an event may run the program's code.
    static READING: Cell<bool> = const { Cell::new(false) };
    static AT_EXIT: AtExit = const { AtExit };
}

static TOTALS: Mutex<Totals> = Mutex::new(Totals::new(0));

/// Whether we will hear of a GPU's first work. If not, CUDA's events start with the others.
static HEARS_OF_CUDA: LazyLock<bool> = LazyLock::new(|| {
    let is_ours = |tool: OsString| Path::new(&tool).file_name() == Path::new(PRELOAD).file_name();
    std::env::var_os(CUDA_VARIABLE).is_some_and(is_ours)
});

struct Totals {
    /// A forked child starts anew.
    generation: u64,
    batches: Vec<Batch>,
    /// One for each counter of a GPU that has been stopped, with all that it has counted.
    stopped: Vec<Member>,
    started: Vec<Family>,
    /// The stack of the thread that started the first, once there are checkpoints.
    stack: Option<Range<usize>>,
    is_exiting: bool,
}

/// One software-defined event, the counters of one GPU, or all events of another component.
struct Batch {
    set: EventSet,
    /// `None` for a software-defined event.
    component: Option<ComponentId>,
    waits_for_gpu: bool,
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
    /// Our libsde and its code for the event, if that is software-defined.
    fn in_libsde(&self) -> Option<(&'static Extension, u32)> {
        rpapi_sde::locate(rpapi_sde::name_in_libsde(self.code.name().ok()?)?)
    }

    /// `None` unless it is software-defined, and registered just now.
    fn properties(&self) -> Option<Properties> {
        let ((libsde, code), mut properties) = (self.in_libsde()?, Properties::default());
        ((libsde.properties)(code, &mut properties) == OK).then_some(properties)
    }

    /// Whether its value is the address of a copy, as that of a recorder is.
    fn is_address(&self) -> bool {
        (self.properties()).is_some_and(|it| it.value_type == ValueType::Address)
    }

    fn lives_in(&self, memory: &Range<usize>) -> bool {
        (self.in_libsde()).is_some_and(|(libsde, code)| memory.contains(&(libsde.address)(code)))
    }

    /// Once `main` has returned, what was its variable holds anything.
    fn check_that_it_outlives_main(&self) -> Result<()> {
        if self.in_libsde().is_some() && thread::stack().is_some_and(|it| self.lives_in(&it)) {
            let message = "it lives on the stack, which is gone at exit; unregister it before its function returns";
            return Err(Error::new(ErrorKind::CountsLost, message));
        }
        Ok(())
    }

    /// Whether a glance from another thread gives its value, and is safe at any moment.
    fn has_checkpoints(&self, stack: &Range<usize>) -> bool {
        match self.code.name() {
            Ok(name) if is_software_defined(name) => {
                self.properties().is_some_and(|it| !it.calls_back) && !self.lives_in(stack)
            }
            name => name.is_ok_and(|name| !launches::is_counter(name)),
        }
    }

    /// Tells `papi stat` that the event is counted, and what it could not look up itself.
    fn introduce(&self, process: &Process) {
        process.mark(self.event, progress::STARTED);
        // Describing a preset would open it again.
        let Some(Ok(info)) = self.code.is_native().then(|| self.code.info()) else {
            return;
        };
        if info.description.weight.is_some() {
            process.mark(self.event, progress::MEAN);
        }
        name_unit(process, self.event, &info.description.units);
    }

    fn added_to(&self, earlier: i64, value: i64) -> i64 {
        match self.meaning {
            meaning if meaning.is_level() => value,
            meaning if meaning.is_float() => {
                columns::float_bits(columns::float(earlier) + columns::float(value))
            }
            _ => earlier.wrapping_add(value),
        }
    }

    fn take(&mut self, process: &Process, meaning: Meaning, value: i64) -> Result<()> {
        self.exists = meaning != Meaning::Pending;
        if !self.exists {
            return Ok(());
        }
        if self.meaning == Meaning::Pending {
            if self.is_address() {
                let message = "its value is the address of a copy, not a number; of a recorder, ask for NAME:CNT";
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
            self.meaning = meaning;
            process.describe(self.event, meaning, false);
        } else if self.meaning != meaning {
            let message = "it was registered again with another type or mode";
            return Err(Error::new(ErrorKind::CountsLost, message));
        }
        self.total = self.added_to(self.banked, value);
        process.set_total(self.event, self.total);
        Ok(())
    }
}

impl Batch {
    fn read(&mut self, process: &Process, is_glance: bool) -> Result<()> {
        let read = match is_glance {
            true => self.set.glance(&mut self.buffer),
            false => self.set.read(&mut self.buffer),
        };
        match read {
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
    const fn new(generation: u64) -> Self {
        Self {
            generation,
            batches: Vec::new(),
            stopped: Vec::new(),
            started: Vec::new(),
            stack: None,
            is_exiting: false,
        }
    }

    /// Says why the events of a family cannot start, unless they have started or failed already.
    fn give_up(&mut self, process: &Process, family: Family, error: &Error) {
        if !self.started.contains(&family) {
            self.started.push(family);
            events_of(process, family).for_each(|(event, _)| process.report_failure(event, error));
        }
    }

    /// Starts the events of a family, unless that is done.
    fn start(&mut self, process: &Process, family: Family) {
        if self.started.contains(&family) {
            return;
        }
        self.started.push(family);
        match family {
            _ if events_of(process, family).next().is_none() => {}
            Family::Software => self.open(process, events_of(process, family)),
            Family::Cuda | Family::Other => {
                descriptors::placing_all(|| self.open(process, events_of(process, family)));
            }
        }
    }

    /// Starts the events that wait for no sign from the program.
    fn start_unannounced(&mut self, process: &Process) {
        self.start(process, Family::Other);
        if !*HEARS_OF_CUDA {
            self.start(process, Family::Cuda);
        }
    }

    fn open<'a>(&mut self, process: &Process, events: impl Iterator<Item = (usize, &'a String)>) {
        let mut batches = Vec::new();
        for (event, name) in events {
            if let Err(error) = add(&mut batches, event, name) {
                fail(process, event, &error);
            }
        }
        batches.retain(|batch| !batch.members.is_empty());
        batches.retain(|batch| succeeded(process, &batch.members, batch.set.start()));
        for member in batches.iter().flat_map(|batch| &batch.members) {
            member.introduce(process);
        }
        self.batches.append(&mut batches);
        arrange_to_finish();
        if !self.batches.is_empty() {
            self.start_checkpoints();
        }
    }

    fn start_checkpoints(&mut self) {
        if self.stack.is_none() {
            self.stack = Some(thread::stack().unwrap_or_default());
            checkpoints::start(save_checkpoint);
        }
    }

    fn save_checkpoint(&mut self, process: &Process) {
        let stack = self.stack.clone().unwrap_or_default();
        self.batches.retain_mut(|batch| {
            let members = batch.members.iter().filter(|it| it.has_checkpoints(&stack));
            let saved: Vec<_> = members.map(|member| member.event).collect();
            let outcome = match saved.is_empty() {
                true => Ok(()),
                false => batch.read(process, true),
            };
            (saved.into_iter()).for_each(|event| process.mark(event, progress::SAVED));
            succeeded(process, &batch.members, outcome)
        });
    }

    /// A batch that fails is given up, since its total would have a gap.
    fn read(&mut self, process: &Process, is_wanted: impl Fn(&Batch) -> bool) {
        self.batches.retain_mut(|batch| {
            let outcome = match is_wanted(batch) {
                true => batch.read(process, false),
                false => Ok(()),
            };
            succeeded(process, &batch.members, outcome)
        });
    }

    /// Reads all but the counters of a GPU that is capturing a graph, since that would spoil the graph.
    fn read_all(&mut self, process: &Process) {
        self.read(process, |batch| {
            !batch.waits_for_gpu || launches::captures() == 0
        });
    }

    /// The counters of several GPUs add up, as those of several processes do.
    fn total(&self, event: usize) -> i64 {
        let members = self.members().filter(|member| member.event == event);
        members.fold(0, |sum, member| member.added_to(sum, member.total))
    }

    fn members(&self) -> impl Iterator<Item = &Member> {
        (self.stopped.iter()).chain(self.batches.iter().flat_map(|batch| &batch.members))
    }
}

fn add(batches: &mut Vec<Batch>, event: usize, name: &str) -> Result<()> {
    rpapi_highlevel::initialize()?;
    let code = EventCode::named(name)?;
    let component = Some(code.component()?).filter(|_| !is_software_defined(name));
    let is_fellow = |batch: &Batch| component.is_some() && batch.component == component;
    let position = batches.iter().position(is_fellow).unwrap_or(batches.len());
    if position == batches.len() {
        batches.push(Batch {
            set: EventSet::new()?,
            component,
            waits_for_gpu: launches::is_event(name),
            members: Vec::new(),
            buffer: Vec::new(),
        });
    }
    batches[position].set.add_event(code)?;
    batches[position].buffer.push(0);
    batches[position].members.push(Member {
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
        (members.iter()).for_each(|member| fail(process, member.event, error));
    }
    outcome.is_ok()
}

/// Says why the process has no total of an event, unless that is known.
pub(crate) fn fail(process: &Process, event: usize, error: &Error) {
    if !process.is_marked(event, progress::FAILED) {
        process.mark(event, progress::FAILED);
        process.report_failure(event, error);
    }
}

pub(crate) fn name_unit(process: &Process, event: usize, unit: &str) {
    if !unit.is_empty() {
        (process.table).append(Kind::Unit, [event as i64, 0], unit.as_bytes(), 0);
    }
}

/// Each with its position in the plan.
pub(crate) fn events_of(
    process: &Process,
    family: Family,
) -> impl Iterator<Item = (usize, &String)> {
    let numbered = (process.plan.of_threads.len()..).zip(&process.plan.of_processes);
    numbered.filter(move |(_, name)| Family::of(name) == family)
}

/// The calling process, if it can reach the table.
pub(crate) fn process() -> Option<&'static Process> {
    Process::current().or_else(|| redirect::process(&Gate::enter().ok()?))
}

/// Does nothing if the calling thread is reading the totals already.
fn with_process(body: impl FnOnce(&Process, &mut Totals)) {
    if let Ok(_gate) = Gate::enter()
        && !READING.replace(true)
    {
        guarded(|| {
            let process = process()?;
            let mut totals = lock(&TOTALS);
            if totals.generation != fork::generation() {
                *totals = Totals::new(fork::generation());
            }
            body(process, &mut totals);
            Some(())
        });
        READING.set(false);
    }
}

/// Gives a value for each of `columns`, which are the plan's events of processes.
pub(crate) fn read_for_region(columns: &[Column], values: &mut [i64]) {
    values.fill(MISSING);
    with_process(|process, totals| {
        totals.start_unannounced(process);
        // What starts later grows from zero.
        let pairs = values.iter_mut().zip(columns);
        pairs
            .filter(|(_, column)| !totals.started.contains(&Family::of(&column.name)))
            .for_each(|(value, _)| *value = 0);
        totals.read_all(process);
        for member in totals.members() {
            let place = member.event - process.plan.of_threads.len();
            if member.meaning != Meaning::Pending {
                columns[place].meaning.get_or_init(|| member.meaning);
            }
            let is_gone = !member.exists && member.meaning.is_level();
            values[place] = match is_gone || process.is_marked(member.event, progress::MEAN) {
                true => MISSING,
                false => totals.total(member.event),
            };
        }
        let events = (process.plan.of_threads.len()..).zip(values);
        let failed = events.filter(|&(event, _)| process.is_marked(event, progress::FAILED));
        failed.for_each(|(_, value)| *value = MISSING);
    });
}

/// The preloaded library calls this before `main`, if there are events that need it.
pub(crate) extern "C" fn start_at_load() {
    let program = std::env::current_exe().unwrap_or_default();
    let is_program = |name: &str| program.file_name() == Some(name.as_ref());
    if !LAUNCHERS.split_whitespace().any(is_program) {
        with_process(|process, totals| totals.start_unannounced(process));
    }
}

/// Sees to it that the totals are saved now and then, and read at exit.
pub(crate) fn keep_from_now_on() {
    arrange_to_finish();
    with_process(|_, totals| totals.start_checkpoints());
}

/// Starts the counters of one GPU, given the position of each in the plan.
pub(crate) fn start_counters(events: Vec<(usize, String)>) {
    let events = events.iter().map(|(event, name)| (*event, name));
    with_process(|process, totals| descriptors::placing_all(|| totals.open(process, events)));
}

/// Takes the last values of the GPUs' counters, as a context is about to end. Returns false if it cannot.
pub(crate) fn stop_counters() -> bool {
    let mut is_done = false;
    with_process(|process, totals| {
        is_done = launches::captures() == 0;
        let is_of_gpu = |batch: &Batch| is_done && batch.waits_for_gpu;
        totals.read(process, is_of_gpu);
        let batches = totals.batches.extract_if(.., |batch| is_of_gpu(batch));
        for member in batches.flat_map(|batch| batch.members) {
            match totals
                .stopped
                .iter_mut()
                .find(|it| it.event == member.event)
            {
                Some(known) => known.total = known.added_to(known.total, member.total),
                None => totals.stopped.push(member),
            }
        }
    });
    is_done
}

/// Reads the GPUs' counters for the last time until a capture that is about to begin has ended.
pub(crate) fn read_before_capture() {
    with_process(|process, totals| {
        totals.read(process, |batch| {
            batch.waits_for_gpu && launches::captures() == 1
        });
    });
}

/// libsde calls this when a library names itself, and before and after events are unregistered.
///
/// # Safety
/// `extension` is the caller's `sde_extension`.
pub(crate) unsafe extern "C" fn sde_changes(extension: *const c_void) {
    static HANDLER: Once = Once::new();
    // A thread that holds the loader's lock may want the totals, so they are not held for this.
    // SAFETY: the caller's promise.
    let adopted = guarded(|| unsafe { rpapi_sde::adopt(extension) });
    with_process(|process, totals| {
        if let Some(Err(error)) = adopted {
            return totals.give_up(process, Family::Software, &error);
        }
        // In a child this must run after libsde's own handler, which is installed by now.
        HANDLER.call_once(|| fork::add_handlers(None, None, Some(continue_in_child)));
        totals.start(process, Family::Software);
        totals.read(process, |batch| batch.component.is_none());
    });
}

/// Returns whether more are wanted.
fn save_checkpoint() -> bool {
    let mut goes_on = false;
    with_process(|process, totals| {
        goes_on = !totals.is_exiting;
        if goes_on {
            totals.save_checkpoint(process);
            traced::save_checkpoint();
        }
    });
    goes_on
}

/// The totals are read as `exit` begins, while the program's objects and a GPU's driver are still
/// whole. The main thread's own destructors run first; the handler serves when another thread exits.
fn arrange_to_finish() {
    static HANDLER: Once = Once::new();
    HANDLER.call_once(|| rpapi_os::process::at_exit(finish));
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
    if !Process::current().is_some_and(Process::is_caller) {
        return;
    }
    with_process(|process, totals| {
        if !std::mem::replace(&mut totals.is_exiting, true) {
            traced::finish();
        }
        let is_open =
            |it: &Member| !process.is_marked(it.event, progress::FINISHED | progress::FAILED);
        if totals.members().any(is_open) {
            totals.batches.retain(|Batch { members, .. }| {
                let outcome = members
                    .iter()
                    .try_for_each(Member::check_that_it_outlives_main);
                succeeded(process, members, outcome)
            });
            totals.read(process, |_| true);
            let moment = (clock::monotonic_ns() / 1000) << progress::MOMENT_SHIFT;
            for member in totals.members().filter(|member| is_open(member)) {
                process.set_total(member.event, totals.total(member.event));
                process.mark(member.event, progress::FINISHED | moment);
            }
            totals.batches.retain(|batch| batch.component.is_none());
        }
    });
}

/// A forked child has a copy of each software-defined event, and counts its growth from here.
extern "C" fn continue_in_child() {
    with_process(|process, totals| totals.start(process, Family::Software));
}
