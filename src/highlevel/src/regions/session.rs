//! What the threads of one process share: the options, the events, and the list of their logs.

#![forbid(unsafe_code)]

use std::io::{BufWriter, Write};
use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rpapi_os::fork::{self, Gate};
use rpapi_os::loader;
use rpapi_os::stderr::warn;

use super::chain::{Chain, Tail};
use super::columns::{CLOCKS, Column};
use super::console::{self, Quoted};
use super::counters::Counters;
use super::folder::{self, Folder};
use super::log::{Log, Writer};
use super::options::Options;
use super::os::Stdout;
use super::report::{Report, Unfinished};
use super::room;
use super::stat::sheet::Sheet;
use super::stat::{Process, probe};
use crate::Result;

/// If calls are aggregated and this many threads have logs, a new thread continues the log of one
/// that has ended. So memory stays bounded in a program that keeps making threads.
const MAX_SEPARATE_THREADS: usize = 256;

/// The sessions of this process's ancestors, then its own.
static SESSIONS: Chain<Session> = Chain::new();
static NEXT_SESSION: Mutex<Tail<Session>> = Mutex::new(Tail::of(&SESSIONS));

pub(super) struct Session {
    pub(super) options: Options,
    pub(super) columns: Vec<Column>,
    /// Under `papi stat`, which makes the report.
    pub(super) stat: Option<&'static Process>,
    generation: u64,
    process: u32,
    folder: Folder,
    /// What the user has been told about the folder at the start.
    folder_is_shared: bool,
    folder_is_unwritable: bool,
    /// Read without a lock at exit, which may come in a signal handler.
    logs: &'static Chain<Log>,
    writers: Mutex<Writers>,
}

/// A thread needs this as it begins its first region, and as it ends.
struct Writers {
    tail: Tail<Log>,
    count: usize,
    spare: Vec<Writer>,
}

/// A thread's use of a log.
pub(super) struct Lease {
    /// `None` only while the lease is dropped.
    writer: Option<Writer>,
    /// Where the log goes when the thread ends, if another is to continue it.
    lender: Option<&'static Session>,
}

pub(super) fn lock<'a, T>(mutex: &'a Mutex<T>, _gate: &Gate) -> MutexGuard<'a, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Session {
    pub(super) fn current() -> Option<&'static Self> {
        let latest = SESSIONS.iter().last();
        latest.filter(|session| session.generation == fork::generation())
    }

    /// The process's session, which is started if need be, and counters for the calling thread.
    pub(super) fn join(gate: &Gate) -> Result<(&'static Self, Counters)> {
        crate::initialize()?;
        // Looking up the events may load libraries.
        let mut next = loader::lock(&NEXT_SESSION)?;
        if let Some(session) = Self::current() {
            drop(next);
            return Ok((session, Counters::open(&session.options, &session.columns)?));
        }
        if let Some(process) = Process::join(gate) {
            let mut options = Options {
                aggregate: true,
                ..Options::default()
            };
            let (counters, columns) = probe::choose(process, &mut options)?;
            let unused = Folder::new(&options.directory, None, false);
            let session = Self {
                stat: Some(process),
                ..Self::new(options, columns, unused)
            };
            return Ok((next.push(session), counters));
        }
        let options = Options::from_environment();
        let (counters, columns) = Counters::choose(&options)?;
        Ok((next.push(Self::start(options, columns)), counters))
    }

    fn start(options: Options, columns: Vec<Column>) -> Self {
        room::set_aside();
        if options.verbose {
            let events: String = columns
                .iter()
                .map(|column| format!("\n  {}", column.name))
                .collect();
            console::inform("PAPI has been initiated!");
            if options.multiplex {
                console::inform("Multiplex has been initiated!");
            }
            console::inform(&format!("Using the following events:{events}"));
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
            folder_is_shared: cleared.is_err(),
            folder_is_unwritable: prepared.is_err(),
            ..Self::new(options, columns, folder)
        }
    }

    fn new(options: Options, columns: Vec<Column>, folder: Folder) -> Self {
        let logs = Box::leak(Box::new(Chain::new()));
        Self {
            options,
            columns,
            stat: None,
            generation: fork::generation(),
            process: std::process::id(),
            folder,
            folder_is_shared: false,
            folder_is_unwritable: false,
            logs,
            writers: Mutex::new(Writers {
                tail: Tail::of(logs),
                count: 0,
                spare: Vec::new(),
            }),
        }
    }

    pub(super) fn lease_log(&'static self, gate: &Gate) -> Lease {
        let mut writers = lock(&self.writers, gate);
        let writer = match writers.spare.pop() {
            Some(mut writer) => {
                writer.change_hands();
                writer
            }
            None => {
                writers.count += 1;
                let log = Log::new(CLOCKS.len() + self.columns.len(), self.options.aggregate);
                Writer::of(writers.tail.push(log), self.stat.map(Sheet::new))
            }
        };
        let shared = self.options.aggregate && writers.count > MAX_SEPARATE_THREADS;
        Lease {
            writer: Some(writer),
            lender: shared.then_some(self),
        }
    }

    /// Writes the report, and names what is missing from it.
    pub(super) fn finish(&self) {
        // A child that was made without `fork` has its parent's generation.
        if self.stat.is_some() || self.process != std::process::id() {
            return;
        }
        room::release();
        let Ok(_gate) = Gate::enter() else { return };
        if (self.folder.prepare()).is_err_and(|error| error.raw_os_error() == Some(libc::EMFILE)) {
            super::release_descriptors();
        }
        if self.options.verbose {
            console::inform("Print results...");
        }
        let machine = rpapi_machine::hardware();
        let report = Report {
            options: &self.options,
            columns: &self.columns,
            logs: self.logs.iter().collect(),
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

impl Deref for Lease {
    type Target = Writer;

    fn deref(&self) -> &Writer {
        self.writer.as_ref().expect("a lease has its writer")
    }
}

impl DerefMut for Lease {
    #[inline]
    fn deref_mut(&mut self) -> &mut Writer {
        self.writer.as_mut().expect("a lease has its writer")
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(session) = self.lender
            && let Ok(gate) = Gate::enter()
        {
            lock(&session.writers, &gate)
                .spare
                .extend(self.writer.take());
        }
    }
}
