//! `papi record`: samples a command, and writes its calling-context tree.

mod arrays;
pub mod collect;
mod cuda;
mod events;
mod openmp;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::ValueHint;
use rpapi_highlevel::regions::split_events;
use rpapi_os::SharedMemory;
use rpapi_os::child::rusage;
use rpapi_report::Destination;
use rpapi_report::profile::{Metric, Profile};
use rpapi_shared_memory::record::{BYTES, MetricKind, Plan, Tree, VARIABLE};

use self::openmp::Replacement;
use super::heading::Heading;
use super::launch::{self, Child, End, Provisional, Signals, Wakeup};
use super::preload::{Installation, preloading};
use super::unseen;
use crate::tools::{SUCCESS, Status};

pub(super) const LIBRARY: &str = "papi/libpapi-record.so";
const LIBSDE: &str = "libsde.so.1";

const EXAMPLES: &str = "\
Examples:
  papi record -- ./app                            CPU time; then 'papi report'
  papi record -e real-time@2ms -- ./app           waiting too
  papi record -e cycles@5M,page-faults@20 ./app   two events, each with its period
  mpirun -np 4 papi record -o run -- ./app        a file a rank, for 'papi report run'";

/// Find out where in a command the events happen
///
/// Every thread and child is sampled, and each sample is charged to its call path. The program needs
/// no rebuilding and no frame pointers, but must be linked dynamically. What was sampled before a
/// crash or a kill is kept. Signals and statuses are as for 'papi stat'.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, arg_required_else_help = true)]
pub(super) struct Record {
    /// Events to sample, each as EVENT or EVENT@PERIOD; real-time samples waiting threads too
    #[arg(short, long = "event", visible_alias = "events", value_name = "EVENTS", default_value = events::DEFAULT)]
    events: Vec<String>,
    /// Sample one in N of each thread's Global Arrays operations: 1 for all, or off [default: 293]
    #[arg(long, value_name = "N", value_parser = arrays::Period::parse)]
    ga_period: Option<arrays::Period>,
    /// A file, to whose name each further rank of mpirun or srun adds its number; or a folder, as is a new name without a dot
    #[arg(short, long, value_name = "PATH", default_value = "papi-profile.json")]
    output: PathBuf,
    /// The OpenMP runtime that the command runs on
    #[arg(long, value_name = "RUNTIME", default_value = "own")]
    openmp_runtime: openmp::Runtime,
    /// Print no summary, unless something was lost
    #[arg(short, long)]
    quiet: bool,
    /// The program and its arguments
    #[arg(trailing_var_arg = true, required = true, value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

/// What is known of a run that has begun.
struct Run<'a> {
    tree: Tree<'a>,
    /// The profile without its measurements.
    heading: Profile,
    destination: Destination,
    ga_period: arrays::Period,
}

impl Record {
    pub(super) fn run(self, out: &mut dyn Write) -> Result<Status> {
        let signals = Signals::hold();
        let (plan, heading) = self.plan()?;
        let destination = self.destination(heading.rank.unwrap_or(0))?;
        let memory = SharedMemory::create("papi-record", BYTES)
            .context("cannot make memory to share with the command; raise ulimit -v and -f")?;
        let run = Run {
            tree: Tree::create(memory.words(), &plan)
                .context("the events do not fit in memory; raise ulimit -f")?,
            heading,
            destination,
            ga_period: self.ga_period.unwrap_or_default(),
        };

        let replaces_runtime = self.openmp_runtime == openmp::Runtime::Llvm;
        let runtime = replaces_runtime.then(Replacement::prepare).transpose()?;
        let installation = Installation::find()?;
        let mut libraries = libraries(&installation, &plan)?;
        libraries.extend(runtime.iter().map(|runtime| runtime.library.clone()));
        let mut variables = preloading(&libraries);
        variables.extend(runtime.iter().map(Replacement::search_path));
        variables.extend(cuda::injection(&plan, &installation.library(LIBRARY)?));
        variables.push((VARIABLE.into(), memory.address().into()));
        let child = Child::hold(&self.command, &variables, &signals);
        let mut child = child.context("cannot make a process for the command")?;
        if let Err(cause) = child.release() {
            return Ok(launch::complain(&self.command[0], &cause));
        }
        let End {
            status,
            usage,
            note,
        } = run.wait(child).context("cannot wait for the command")?;
        // We may end by the command's signal, which runs no destructor.
        drop(runtime);

        cuda::note_if_unused(&plan, run.tree);
        let mut profile = run.profile(Some(status));
        note_unseen_time(&mut profile, &plan, &usage);
        note_silent_sdes(&mut profile, &plan);
        profile.notes.extend(note);
        let written = run
            .destination
            .write_or_rescue(out, &|to| profile.write_json(to));
        match &written {
            Ok(()) => self.summarize(&profile, &run.destination),
            Err(error) => crate::remark(format_args!("papi: {error:#}")),
        }
        Ok(match launch::end_as(status) {
            SUCCESS if written.is_err() || profile.processes == 0 => launch::OWN_FAILURE,
            status => status,
        })
    }

    fn destination(&self, rank: u32) -> Result<Destination> {
        let (path, text) = (&self.output, self.output.to_string_lossy());
        let is_new_name = !path.exists()
            && path.extension().is_none()
            && text != "-"
            && !path.starts_with("/dev/fd");
        match path.is_dir() || text.ends_with('/') || is_new_name {
            true => Destination::in_folder(path, rank),
            false => Destination::of_run(path, rank),
        }
    }

    fn plan(&self) -> Result<(Plan, Profile)> {
        let mut chosen = events::choose(
            self.events
                .iter()
                .flat_map(|list| split_events(list).map(str::trim)),
        )?;
        chosen.extend(self.ga_period.unwrap_or_default().metrics());
        let heading = Heading::of(&self.command);
        let describe = |events::Chosen { metric, unit }: &events::Chosen| Metric {
            name: metric.name.clone(),
            unit: unit.clone(),
            period: metric.period,
        };
        let heading = Profile {
            rank: heading.rank,
            job: heading.job,
            job_size: heading.job_size,
            origin: heading.origin,
            host: heading.host,
            command: heading.command,
            started: heading.started,
            started_microseconds: heading.started_microseconds,
            metrics: chosen.iter().map(describe).collect(),
            ..Profile::default()
        };
        let metrics = chosen.into_iter().map(|chosen| chosen.metric).collect();
        Ok((Plan { metrics }, heading))
    }

    /// A job of many ranks gets one summary, and not thousands.
    fn summarize(&self, profile: &Profile, destination: &Destination) {
        let mut lines = profile.notes.clone();
        for loss in &profile.lost {
            lines.push(format!("{}: {}", loss.what, loss.count.unwrap_or(0)));
        }
        if !self.quiet && profile.rank.unwrap_or(0) == 0 {
            let Profile {
                samples, threads, ..
            } = profile;
            let (file, s) = (self.output.display(), if *threads == 1 { "" } else { "s" });
            let mut line = format!("{samples} samples of {threads} thread{s} are in {file}");
            if let Some(size @ 2..) = profile.job_size {
                line += &format!("; that is rank 0, and papi report opens all {size} ranks");
            }
            if let Some(earlier) = destination.displaced() {
                line += &format!("; the earlier file is now {}", earlier.display());
            }
            lines.push(line);
        }
        for line in lines {
            crate::remark(format_args!("papi: {}", crate::escape::line(&line)));
        }
    }
}

/// A process or thread that our library does not reach cannot say so itself.
fn note_unseen_time(profile: &mut Profile, plan: &Plan, usage: &rusage) {
    const WHAT: &str = "that the profile lacks, as of children that are static or set-uid, have \
                        cleared their environment, or ended within a period";
    let mut metrics = plan.metrics.iter();
    let clock = metrics.position(|metric| metric.kind == MetricKind::CpuTime);
    if let Some(clock) = clock.filter(|_| profile.processes != 0) {
        let values = profile.nodes.iter().filter_map(|it| it.values.get(clock));
        let seen = values.fold(0, |sum: i64, &value| sum.saturating_add_unsigned(value));
        profile.lost.extend(unseen::cpu_time(usage, seen, WHAT));
    }
}

/// Any name is accepted for a software-defined event, so a total of 0 may come from a misspelt one.
fn note_silent_sdes(profile: &mut Profile, plan: &Plan) {
    for (index, metric) in plan.metrics.iter().enumerate() {
        let mut values = profile.nodes.iter().filter_map(|it| it.values.get(index));
        if rpapi_highlevel::is_software_defined(&metric.name) && values.all(|&value| value == 0) {
            profile.notes.push(format!(
                "{} never grew, or the command never registered it; check its spelling",
                metric.name
            ));
        }
    }
}

/// What is preloaded. Our libsde is there before a library that is loaded later registers its events,
/// and takes the place of PAPI's.
fn libraries(installation: &Installation, plan: &Plan) -> Result<Vec<PathBuf>> {
    let has_sde = plan
        .metrics
        .iter()
        .any(|it| rpapi_highlevel::is_software_defined(&it.name));
    let names = [Some(LIBRARY), has_sde.then_some(LIBSDE)].into_iter();
    let names = names.chain([arrays::library(plan)]);
    names.flatten().map(|it| installation.library(it)).collect()
}

impl Run<'_> {
    fn wait(&self, mut child: Child<'_>) -> io::Result<End> {
        let mut provisional = Provisional::default();
        loop {
            match child.wait(provisional.due())? {
                Wakeup::Ended => return child.reap(),
                Wakeup::Signal(signal) if signal.may_warn() && self.destination.is_file() => {
                    provisional.request(Duration::ZERO)
                }
                Wakeup::Signal(_) | Wakeup::Deadline => {}
            }
            // The final profile replaces this one, and tells of a failure.
            provisional.serve(|| {
                let profile = self.profile(None);
                let _ = (self.destination).write(&mut io::sink(), &|to| profile.write_json(to));
            });
        }
    }

    fn profile(&self, status: Option<ExitStatus>) -> Profile {
        let mut profile = self.heading.clone();
        profile.exit = status.and_then(launch::exit_of);
        collect::fill(&mut profile, self.tree);
        self.ga_period.tidy(&mut profile, self.tree);
        if profile.processes == 0 {
            let cause = "nothing was sampled, because the command did not load our library; a program \
                         that is linked statically or is set-uid cannot be recorded";
            profile.notes.push(cause.into());
        }
        profile
    }
}
