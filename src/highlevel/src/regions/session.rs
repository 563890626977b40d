//! What the threads of a process that writes its own report share: the options, the events, and their logs.

#![forbid(unsafe_code)]

use std::io::{BufWriter, Write};
use std::sync::Mutex;

use rpapi_engine::{Error, Meaning, Result};
use rpapi_os::fork::{self, Gate};
use rpapi_os::stderr::warn;
use rpapi_os::stdout::Stdout;
use rpapi_os::{Errno, clock, loader, process};

use super::chain::{Chain, Tail};
use super::columns::Column;
use super::console::{self, Quoted};
use super::counters::{self, Counters, Observer, Setup};
use super::folder::{self, Folder};
use super::journal::Journal;
use super::options::Options;
use super::paths::Store;
use super::pool::Pool;
use super::recorder::Recorder;
use super::report::{Ending, Heading, Machine, Report, ThreadView, Unfinished};
use super::room;
use super::sampler::Sampler;
use super::writer::{Writer, Written};
use crate::builtin;
use crate::run::Run;

/// The sessions of this process's ancestors, then its own.
static SESSIONS: Chain<Session> = Chain::new();
static NEXT_SESSION: Mutex<Tail<Session>> = Mutex::new(Tail::of(&SESSIONS));

pub(super) struct Session {
    options: Options,
    heading: Heading,
    generation: u64,
    folder: Folder,
    /// Whether the user has been told so at the start.
    folder_is_unwritable: bool,
    journal: Journal,
    setup: Setup,
    /// The real cycles and the raw time at the start.
    began: (i64, i64),
    threads: Pool<Written, Writer>,
}

/// Names refusals on standard error, and tells the journal what is learnt.
struct Watcher;

impl Observer for Watcher {
    fn refused(&self, _place: usize, column: &Column, error: &Error) {
        counters::warn_of(&column.name, " of some threads", error);
    }

    fn learnt(&self, place: usize, meaning: Meaning, _estimated: bool) {
        if let Some(session) = Session::current() {
            session.journal.describe(place, meaning);
        }
    }
}

fn cycles_and_time() -> (i64, i64) {
    let attempt = |_| {
        let (before, cycles) = (clock::raw_ns(), rpapi_machine::real_cycles());
        (clock::raw_ns() - before, (cycles, before))
    };
    // The thread may lose its CPU between the two.
    [0; 3].map(attempt).into_iter().min().unwrap_or_default().1
}

impl Session {
    fn current() -> Option<&'static Self> {
        let latest = SESSIONS.iter().last();
        latest.filter(|session| session.generation == fork::generation())
    }

    /// A recorder for the calling thread. The process's session is started if need be.
    pub(super) fn add_thread(gate: &Gate) -> Result<Box<Recorder>> {
        builtin::initialize()?;
        // Looking up the events may load libraries.
        let mut next = loader::lock(&NEXT_SESSION)?;
        let (session, counters) = if let Some(session) = Self::current() {
            drop(next);
            (
                session,
                Counters::open(session.setup, &session.heading.columns)?,
            )
        } else {
            let (session, counters) = Self::start(gate)?;
            (next.push(session), counters)
        };
        let columns = &session.heading.columns;
        let sampler = Sampler::new(counters, columns, columns.len(), None);
        let (width, store) = (sampler.width(), Store::Journal(&session.journal));
        let written = || Written::new(width, !session.options.aggregate);
        let new = |threads: &mut Tail<_>| Writer::new(threads.push(written()), store, width);
        let writer = session.threads.lease(new, Writer::change_hands, gate);
        Ok(Recorder::new(sampler, writer))
    }

    /// Also gives the counters of the first thread.
    fn start(gate: &Gate) -> Result<(Self, Counters)> {
        let (options, began) = (Options::from_environment(), cycles_and_time());
        let setup = Setup {
            domain: None,
            multiplex: options.multiplex,
            all_threads: false,
            observer: &Watcher,
        };
        let (counters, columns) = Counters::choose(setup, &options.events)?;
        room::set_aside();
        if options.verbose {
            announce(&columns, options.multiplex);
        }
        let heading = Heading {
            run: Run::detect(),
            pid: std::process::id(),
            multiplexed: options.multiplex,
            columns,
        };
        let forked =
            (SESSIONS.iter()).any(|ancestor| ancestor.options.directory == options.directory);
        let folder = Folder::new(&options.directory, heading.run.rank(), forked);
        let is_writable = prepare(&folder, &heading.run);
        let path = is_writable.then(|| folder.journal(&heading.run));
        let journal = Journal::new(path, &heading, gate).ok_or_else(room::out_of_memory)?;
        let session = Self {
            generation: fork::generation(),
            folder,
            folder_is_unwritable: !is_writable,
            journal,
            setup,
            began,
            threads: Pool::new(options.aggregate),
            options,
            heading,
        };
        Ok((session, counters))
    }

    /// Writes the report if this process has a session. `free_descriptors` is for when it finds none.
    pub(super) fn finish(end_open_regions: fn(), free_descriptors: fn()) {
        // A child that was made without `fork` has its parent's generation.
        if let Some(session) = Self::current().filter(|it| it.heading.pid == std::process::id()) {
            room::release();
            if session.can_be_read_at_exit() {
                end_open_regions();
            }
            session.report(free_descriptors);
        }
    }

    /// By then a library's variables and callbacks, or a GPU's driver, may be gone.
    fn can_be_read_at_exit(&self) -> bool {
        let mut codes = self.heading.columns.iter().filter_map(|it| it.code);
        codes.all(|code| code.component().is_ok_and(builtin::outlasts_destructors))
    }

    /// Writes the report, and names what is missing from it.
    fn report(&self, free_descriptors: fn()) {
        let Ok(_gate) = Gate::enter() else { return };
        let refusal = self.folder.prepare().err();
        if refusal.and_then(|error| error.raw_os_error()) == Some(Errno::EMFILE as i32) {
            free_descriptors();
        }
        if self.options.verbose {
            console::inform("writing the report");
        }
        let (hardware, (cycles, time)) = (rpapi_machine::hardware(), cycles_and_time());
        let machine = Machine {
            cpu: &hardware.cpu.model_name,
            max_mhz: hardware.max_mhz,
            min_mhz: hardware.min_mhz,
            cycles_per_ns: (cycles - self.began.0) as f64 / (time - self.began.1) as f64,
        };
        let report = Report {
            heading: &self.heading,
            machine: Some(&machine),
            ending: Ending::Exit,
            is_aggregated: self.options.aggregate,
        };
        let mut unfinished = Unfinished::default();
        let mut content = |out: &mut BufWriter<&mut dyn Write>| {
            let threads = self.threads.kept.iter().map(ThreadView::of);
            report.write(out, threads).map(|found| unfinished = found)
        };
        self.save(&mut content);
        if self.options.print_report {
            // The file is safe by now, and a program whose output is closed wants none.
            let _ = folder::write_buffered(&mut Stdout, &mut |out| {
                out.write_all(b"\n\nPAPI-HL Output:\n")?;
                content(out)?;
                out.write_all(b"\n")
            });
        }
        self.name_gaps(&unfinished);
        // Thousands of ranks must not each list the folder for nothing.
        if self.heading.run.launch.is_none() || process::has_had_children() {
            self.folder.adopt_journals(&self.heading.run, &machine);
        }
    }

    fn save(&self, content: folder::Content) {
        let Err(error) = self.folder.publish(content) else {
            return self.journal.remove();
        };
        // A report that is printed is not lost.
        let rescued = (!self.options.print_report).then(|| self.folder.rescue(content));
        let instead = match rescued {
            Some(Ok(path)) => format!("; it is in {path:?} instead"),
            _ if self.folder_is_unwritable => return,
            _ if self.journal.path().is_some() => {
                "; papi report still finds their totals there".into()
            }
            _ => String::new(),
        };
        let path = self.folder.path();
        warn(&format!(
            "the report of the regions could not be written to {path:?}: {error}{instead}"
        ));
    }

    fn name_gaps(&self, unfinished: &Unfinished) {
        let first = Quoted(&unfinished.first_name);
        match unfinished.count {
            0 => {}
            1 => warn(&format!(
                "region {first} was left open, and that call is not in the report"
            )),
            count => warn(&format!(
                "region {first} and {} more were left open, and those calls are not in the report",
                count - 1
            )),
        }
        for column in self.heading.columns.iter().filter(|it| !it.exists()) {
            let event = Quoted(column.name.as_bytes());
            warn(&format!(
                "event {event} is left out of the regions: the program never registered it; check \
                 its spelling in PAPI_EVENTS"
            ));
        }
    }
}

fn announce(columns: &[Column], multiplex: bool) {
    let events = columns.iter().map(|column| format!("\n  {}", column.name));
    let how = if multiplex { ", multiplexed" } else { "" };
    console::inform(&format!(
        "counting these events{how}:{}",
        String::from_iter(events)
    ));
}

/// Makes the folder ready for a run, and returns whether it takes files.
fn prepare(folder: &Folder, run: &Run) -> bool {
    let (cleared, prepared) = (folder.set_earlier_runs_aside(run), folder.prepare());
    let path = folder.path();
    match (&cleared, &prepared) {
        (_, Err(error)) => warn(&format!(
            "the report of the regions cannot be written to {path:?}: {error}; set \
             PAPI_OUTPUT_DIRECTORY to a writable folder, or PAPI_REPORT=1"
        )),
        (Err(error), _) => warn(&format!(
            "{path:?} may hold the reports of another run, and cannot be renamed: {error}; this run's will \
             be beside them"
        )),
        _ => {}
    }
    prepared.is_ok()
}
