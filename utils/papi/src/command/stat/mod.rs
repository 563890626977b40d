//! `papi stat`: counts a command, or running processes, with all their threads and children.

mod component_sets;
mod counters;
pub mod inside;
mod outputs;
mod run;
mod selection;
pub(super) mod usage;

use std::ffi::OsString;
use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{ValueHint, value_parser};
use rpapi_report::Report;

pub(super) use counters::{Counters, cause_of};
use outputs::Outputs;
use run::{Outcome, Session};
pub(super) use selection::Selection;

use super::attached;
use super::groups::{self, Group};
use super::heading::Heading;
use super::launch::{self, Signals};
use crate::tools::{SUCCESS, Status};

/// The events of a program's own regions.
const EVENTS_VARIABLE: &str = "PAPI_EVENTS";

const EXAMPLES: &str = "\
Examples:
  papi stat ./app                        the default events of this machine
  papi stat -e cycles,PAPI_L1_DCM ./app  chosen events
  papi stat -g flops,energy -r 5 ./app   two groups, the mean of five runs
  papi stat -I 1000 -p 4242              a running process, second by second
  mpirun -np 4 papi stat -o run ./app    one file per rank, for 'papi report run'";

/// Count events while a command runs, including all its threads and child processes
///
/// The table goes to standard error. It also shows the time in MPI, and the regions that the program marks with PAPI_hl
/// calls, LIKWID's markers, Kokkos, NVTX, ROCTX or ITT. papi forwards signals to the command, and exits with the
/// command's status. Otherwise the status is 125 if papi itself fails, 126 if the command cannot be run, and 127 if the
/// command is not found.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, arg_required_else_help = true)]
pub(super) struct Stat {
    /// Events to count, separated by commas; see 'papi list'
    #[arg(short, long = "event", visible_alias = "events", value_name = "EVENTS")]
    events: Vec<String>,
    /// Groups of events and metrics: ipc, flops, flops_dp, flops_sp, cache, branch, memory, energy, os, gpu, topdown, or your own
    #[arg(short, long = "group", value_name = "GROUPS", value_delimiter = ',')]
    groups: Vec<String>,
    /// Count these running processes, until they end or Ctrl-C is pressed; with a COMMAND, for as long as that runs
    #[arg(short, long = "pid", value_name = "PIDS", value_delimiter = ',', value_parser = value_parser!(i32).range(1..))]
    pids: Vec<i32>,
    /// Run the command N times, and show the mean and the standard deviation
    #[arg(short, long, value_name = "N", conflicts_with_all = ["pids", "interval"], value_parser = value_parser!(u32).range(1..=1_000_000))]
    repeat: Option<u32>,
    /// Also print the counts every MS milliseconds
    #[arg(short = 'I', long, value_name = "MS", value_parser = value_parser!(u32).range(1..))]
    interval: Option<u32>,
    /// Preload no library into the command; regions, MPI time, SDEs and CUDA events are then not measured
    #[arg(long)]
    no_regions: bool,
    /// Which threads a region counts
    #[arg(long, value_name = "WHICH", default_value = "own", conflicts_with_all = ["no_regions", "pids"])]
    threads: Threads,
    /// The program and its arguments
    #[arg(trailing_var_arg = true, required_unless_present = "pids", value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
    #[command(flatten)]
    outputs: outputs::Flags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Threads {
    /// Only the thread that began the region
    Own,
    /// Every thread of the process; use this for a region around a parallel loop
    All,
}

impl Stat {
    pub(super) fn run(mut self, out: &mut dyn Write) -> Result<Status> {
        let signals = Signals::hold();
        self.pids.sort_unstable();
        self.pids.dedup();
        let (counters, report) = self.plan()?;
        let outputs = Outputs::prepare(&self.outputs, report.rank)?;
        let mut session = Session {
            command: &self.command,
            interval: self
                .interval
                .map(|milliseconds| Duration::from_millis(milliseconds.into())),
            signals: &signals,
            outputs: &outputs,
            counters,
            report,
            is_interrupted: false,
        };
        let status = match self.repeat(&mut session)? {
            Outcome::Refused(cause) => return Ok(launch::complain(&self.command[0], &cause)),
            Outcome::Counted(status) => status,
        };
        if self.pids.is_empty() {
            session.report.exit = status.and_then(launch::exit_of);
        }
        if session.report.runs.len() > 1 && !session.report.processes.is_empty() {
            let note = "The regions show the last complete run, not the mean of the runs";
            session.report.notes.push(note.into());
        }
        if session.report.runs.len() > 1 && !session.report.mpi.is_empty() {
            let note = match session.report.rank {
                Some(_) => {
                    "A rank can call MPI_Init only once in a job, so -r cannot repeat it; run \
                     'papi stat -r N mpirun ...' instead"
                }
                None => "The MPI functions show the last complete run, not the mean of the runs",
            };
            session.report.notes.push(note.into());
        }
        inside::mpi::remove_unused_events(&mut session.report);
        let is_written = outputs.write(&session.report, out);
        Ok(match status.map_or(SUCCESS, launch::end_as) {
            SUCCESS if !is_written => launch::OWN_FAILURE,
            status => status,
        })
    }

    /// Opens the events, and begins the report.
    fn plan(&self) -> Result<(Counters, Report)> {
        let groups: Vec<_> = self
            .groups
            .iter()
            .map(|name| Group::load(name.trim()))
            .collect::<Result<_>>()?;
        let mut report = self.heading();
        match allowed_cpus(self.pids.first().copied()) {
            Ok(cpus) => report.cpus = cpus,
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => report.notes.push(format!(
                "The command's CPU affinity could not be read: {error}"
            )),
        }
        if !self.pids.is_empty() {
            attached::allow_many_descriptors();
        }
        let counters = Counters::new(self.pids.clone(), self.pids.is_empty() && !self.no_regions);
        let failure = match self.pids.is_empty() {
            true => "cannot count",
            false => "cannot attach",
        };
        let mut selection = Selection::new(counters.context(failure)?);
        selection.counters.regions_count_all_threads = self.threads == Threads::All;
        self.events
            .iter()
            .try_for_each(|list| selection.add_list(list))?;
        groups.iter().for_each(|group| selection.add_group(group));
        if groups.is_empty() && self.events.is_empty() {
            let variable = std::env::var(EVENTS_VARIABLE).ok();
            let variable = variable.filter(|_| selection.counters.reads_inside);
            let asked_for = selection
                .add_defaults(Group::load(groups::DEFAULT)?, &variable.unwrap_or_default());
            // Nobody asked for these, so they get one line and not a lecture at every run.
            let absent: Vec<_> = selection
                .uncounted
                .drain(asked_for..)
                .map(|event| event.name)
                .collect();
            if !absent.is_empty() {
                report.notes.push(format!(
                    "Not available here: {} ('papi doctor' says why)",
                    absent.join(", ")
                ));
            }
        } else if groups.is_empty() {
            selection.add_free_metrics(&Group::load(groups::DEFAULT)?);
        }
        if selection.counters.misses_kernel() {
            report
                .notes
                .push("Events are counted in user mode only ('papi doctor' says why)".into());
        }
        report.notes.append(&mut selection.notes);
        selection.counters.add_operands();
        report.events = selection.counters.events.clone();
        if selection.counters.reads_inside && inside::mpi::is_expected(&self.command, report.rank) {
            inside::mpi::add_events(&mut report);
        }
        (report.metrics, report.uncounted) = (selection.metrics, selection.uncounted);
        Ok((selection.counters, report))
    }

    fn heading(&self) -> Report {
        let heading = Heading::of(&self.command);
        Report {
            rank: heading.rank,
            job: heading.job,
            job_size: heading.job_size,
            origin: heading.origin,
            host: heading.host,
            command: match self.pids.first() {
                Some(&pid) => attached::command_of(pid),
                None => heading.command,
            },
            attached: self.pids.iter().map(|pid| pid.unsigned_abs()).collect(),
            started: heading.started,
            ..Report::default()
        }
    }

    /// Makes the runs. The status is that of the last one that failed.
    fn repeat(&self, session: &mut Session) -> Result<Outcome> {
        let wanted = self.repeat.unwrap_or(1);
        let (mut failure, mut failures) = (None::<ExitStatus>, 0);
        for run in 1..=wanted {
            let earlier = session.report.last_run();
            let give_up = |session: &mut Session, cause: &dyn Display, code: Status| {
                let note = format!("Run {run} of {wanted} could not begin: {cause:#}");
                session.report.notes.push(note);
                session.report.restore(earlier.clone());
                Outcome::Counted(Some(ExitStatus::from_raw(i32::from(code) << 8)))
            };
            let status = match session.run() {
                Ok(Outcome::Counted(Some(status))) => status,
                // The earlier runs are worth reporting.
                Ok(Outcome::Refused(cause)) if run > 1 => {
                    return Ok(give_up(session, &cause, launch::status_for(&cause)));
                }
                Err(error) if run > 1 => return Ok(give_up(session, &error, launch::OWN_FAILURE)),
                outcome => return outcome,
            };
            if !status.success() {
                (failure, failures) = (Some(status), failures + 1);
            }
            if session.is_interrupted || status.signal().is_some() {
                if run > 1 {
                    session.report.runs.pop();
                    session.report.restore(earlier);
                    session.report.notes.push(format!(
                        "Run {run} of {wanted} was cut short, and is left out"
                    ));
                }
                return Ok(Outcome::Counted(Some(status)));
            }
        }
        if wanted > 1 && failures > 0 {
            session
                .report
                .notes
                .push(format!("{failures} of the {wanted} runs failed"));
        }
        Ok(Outcome::Counted(Some(failure.unwrap_or_default())))
    }
}

/// Those of a process, or else of this one, which a command inherits.
fn allowed_cpus(pid: Option<i32>) -> io::Result<String> {
    let process = pid.map_or("self".into(), |pid| pid.to_string());
    let status = std::fs::read(format!("/proc/{process}/status"))?;
    let status = String::from_utf8_lossy(&status);
    let list = status
        .lines()
        .find_map(|line| line.strip_prefix("Cpus_allowed_list:"));
    Ok(list.unwrap_or_default().trim().into())
}
