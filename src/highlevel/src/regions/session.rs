//! What the threads of a process that writes its own report share: the options, the events, and their logs.

#![forbid(unsafe_code)]

use std::io::{BufWriter, Write};
use std::sync::Mutex;

use rpapi_engine::Result;
use rpapi_os::fork::{self, Gate};
use rpapi_os::stderr::warn;
use rpapi_os::stdout::Stdout;
use rpapi_os::{Errno, loader};

use super::chain::{Chain, Tail};
use super::columns::Column;
use super::console::{self, Quoted};
use super::counters::{Counters, Setup, Warnings};
use super::folder::{self, Folder};
use super::log::{Log, Writer};
use super::options::Options;
use super::pool::{Lease, Pool};
use super::report::{Report, Unfinished};
use super::room;
use super::sampler::Sampler;
use crate::builtin;

/// The sessions of this process's ancestors, then its own.
static SESSIONS: Chain<Session> = Chain::new();
static NEXT_SESSION: Mutex<Tail<Session>> = Mutex::new(Tail::of(&SESSIONS));

pub(super) struct Session {
    options: Options,
    columns: Vec<Column>,
    generation: u64,
    process: u32,
    folder: Folder,
    /// What the user has been told about the folder at the start.
    folder_is_shared: bool,
    folder_is_unwritable: bool,
    logs: Pool<Log, Writer>,
}

impl Session {
    fn current() -> Option<&'static Self> {
        let latest = SESSIONS.iter().last();
        latest.filter(|session| session.generation == fork::generation())
    }

    /// What a recorder for the calling thread needs. The process's session is started if need be.
    pub(super) fn add_thread(gate: &Gate) -> Result<(Sampler, Lease<Writer>)> {
        builtin::initialize()?;
        let setup = |options: &Options| Setup {
            domain: None,
            multiplex: options.multiplex,
            observer: &Warnings,
        };
        // Looking up the events may load libraries.
        let mut next = loader::lock(&NEXT_SESSION)?;
        let (session, counters) = if let Some(session) = Self::current() {
            drop(next);
            (
                session,
                Counters::open(setup(&session.options), &session.columns)?,
            )
        } else {
            let options = Options::from_environment();
            let (counters, columns) = Counters::choose(setup(&options), &options.events)?;
            (next.push(Self::start(options, columns)), counters)
        };
        let sampler = Sampler::new(counters, &session.columns);
        let log = || Log::new(sampler.width(), session.options.aggregate);
        let new = |logs: &mut Tail<_>| Writer::of(logs.push(log()));
        let writer = session.logs.lease(new, Writer::change_hands, gate);
        Ok((sampler, writer))
    }

    fn start(options: Options, columns: Vec<Column>) -> Self {
        room::set_aside();
        if options.verbose {
            let events: String = columns
                .iter()
                .map(|column| format!("\n  {}", column.name))
                .collect();
            let how = if options.multiplex {
                ", multiplexed"
            } else {
                ""
            };
            console::inform(&format!("counting these events{how}:{events}"));
        }
        let forked = SESSIONS
            .iter()
            .any(|ancestor| ancestor.options.directory == options.directory);
        let folder = Folder::new(&options.directory, options.launch.clone(), forked);
        let (cleared, prepared) = (folder.set_earlier_run_aside(), folder.prepare());
        match (&cleared, &prepared) {
            (_, Err(error)) => warn(&format!(
                "the report of the regions cannot be written to {:?}: {error}; set \
                 PAPI_OUTPUT_DIRECTORY to a writable folder, or PAPI_REPORT=1",
                folder.path()
            )),
            (Err(error), _) => warn_of_sharing(&folder, error),
            _ => {}
        }
        Self {
            generation: fork::generation(),
            process: std::process::id(),
            folder,
            folder_is_shared: cleared.is_err(),
            folder_is_unwritable: prepared.is_err(),
            logs: Pool::new(options.aggregate),
            options,
            columns,
        }
    }

    /// Writes the report if this process has a session. `free_descriptors` is for when it finds none.
    pub(super) fn finish(free_descriptors: fn()) {
        // A child that was made without `fork` has its parent's generation.
        if let Some(session) = Self::current().filter(|it| it.process == std::process::id()) {
            session.report(free_descriptors);
        }
    }

    /// Writes the report, and names what is missing from it.
    fn report(&self, free_descriptors: fn()) {
        room::release();
        let Ok(_gate) = Gate::enter() else { return };
        let refusal = self.folder.prepare().err();
        if refusal.and_then(|error| error.raw_os_error()) == Some(Errno::EMFILE as i32) {
            free_descriptors();
        }
        if self.options.verbose {
            console::inform("writing the report");
        }
        let machine = rpapi_machine::hardware();
        let report = Report {
            options: &self.options,
            columns: &self.columns,
            logs: self.logs.kept.iter().collect(),
            process: self.process,
            cpu: &machine.cpu.model_name,
            max_mhz: machine.max_mhz,
            min_mhz: machine.min_mhz,
        };
        let mut unfinished = Unfinished::default();
        let mut content =
            |out: &mut BufWriter<&mut dyn Write>| report.write(out).map(|found| unfinished = found);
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
    }

    fn save(&self, content: folder::Content) {
        if !self.folder_is_shared
            && let Err(error) = self.folder.set_other_run_aside()
        {
            warn_of_sharing(&self.folder, &error);
        }
        let Err(error) = self.folder.publish(content) else {
            return;
        };
        // A report that is printed is not lost.
        let rescued = (!self.options.print_report).then(|| self.folder.rescue(content));
        let instead = match rescued {
            Some(Ok(path)) => format!("; it is in {path:?} instead"),
            _ if self.folder_is_unwritable => return,
            _ => String::new(),
        };
        let path = self.folder.path();
        warn(&format!(
            "the report of the regions could not be written to {path:?}: {error}{instead}"
        ));
    }

    fn name_gaps(&self, unfinished: &Unfinished) {
        let first = Quoted(unfinished.first_name);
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
        for column in self
            .columns
            .iter()
            .filter(|column| column.meaning.get().is_none())
        {
            let event = Quoted(column.name.as_bytes());
            warn(&format!(
                "event {event} is left out of the regions: the program never registered it; check \
                 its spelling in PAPI_EVENTS"
            ));
        }
    }
}

fn warn_of_sharing(folder: &Folder, error: &std::io::Error) {
    warn(&format!(
        "{:?} may hold the reports of another run, and cannot be renamed: {error}; this run's will \
         be beside them",
        folder.path()
    ));
}
