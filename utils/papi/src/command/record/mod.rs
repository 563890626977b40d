//! `papi record`: samples a command, and writes its calling-context tree.

mod arrays;
mod balance;
pub mod collect;
mod cuda;
mod events;
mod frames;
mod jit;
mod mappings;
mod openmp;
mod outside;
mod run;
mod slices;

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::{ValueHint, value_parser};
use rpapi_highlevel::regions::split_events;
use rpapi_highlevel::run::Launch;
use rpapi_os::{SharedMemory, clock, seccomp};
use rpapi_report::profile::{Metric, Profile, parse_time};
use rpapi_report::{Destination, Loss};
use rpapi_shared_memory::record::{BYTES, Plan, Tree, VARIABLE};

use self::openmp::Replacement;
use self::run::{Run, Window};
use self::slices::Slices;
use super::attached;
use super::heading::Heading;
use super::launch::{self, Child, Signals};
use super::preload::{Installation, Variable, preloading};
use crate::tools::{SUCCESS, Status};

pub(super) const LIBRARY: &str = "papi/libpapi-record.so";
const LIBSDE: &str = "libsde.so.1";

const EXAMPLES: &str = "\
Examples:
  papi record -- ./app                            CPU time; then 'papi report'
  papi record -e real-time -- ./app               wall-clock time, including waits
  papi record -p 4242 --duration 10s              a running process
  papi record -e cycles@5M,page-faults@20 ./app   two events, each with its period
  mpirun -np 4 papi record -o run -- ./app        one file per rank, for 'papi report run'";

/// Profile a command: sample its call stacks to find where time and events are spent
///
/// Every thread and child process is sampled. The program needs no rebuilding and no frame pointers. Samples taken
/// before a crash or a kill are kept. View the profile with 'papi report'. Signals and exit statuses are handled as in
/// 'papi stat'.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, arg_required_else_help = true)]
pub(super) struct Record {
    /// Events to sample, each as EVENT or EVENT@PERIOD; real-time samples waiting threads too
    #[arg(short, long = "event", visible_alias = "events", value_name = "EVENTS", default_value = events::DEFAULT)]
    events: Vec<String>,
    /// Sample these running processes, until they end, papi is interrupted, or the command has ended
    #[arg(short, long = "pid", value_name = "PIDS", value_delimiter = ',', value_parser = value_parser!(i32).range(1..))]
    pids: Vec<i32>,
    /// Wait this long before sampling, as in 30s or 500ms
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    delay: Option<Duration>,
    /// Stop sampling after this long; the command keeps running
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    duration: Option<Duration>,
    /// Sample from outside the process, as perf does, without preloading a library; shows kernel functions if permitted
    #[arg(long, conflicts_with_all = ["ga_period", "openmp_runtime"])]
    outside: bool,
    /// Sample one in N of each thread's Global Arrays operations: 1 for all, or off [default: 293]
    #[arg(long, value_name = "N", value_parser = arrays::Period::parse)]
    ga_period: Option<arrays::Period>,
    /// The file or folder to write; a new name without a dot becomes a folder. Under mpirun or srun, each rank after
    /// the first adds its number to a file's name
    #[arg(short, long, value_name = "PATH", default_value = "papi-profile.json")]
    output: PathBuf,
    /// The OpenMP runtime that the command runs on
    #[arg(long, value_name = "RUNTIME", default_value = "own")]
    openmp_runtime: openmp::Runtime,
    /// Print only warnings, and no summary
    #[arg(short, long)]
    quiet: bool,
    /// The program and its arguments
    #[arg(trailing_var_arg = true, required_unless_present = "pids", value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

impl Record {
    pub(super) fn run(mut self, out: &mut dyn Write) -> Result<Status> {
        let signals = Signals::hold();
        self.pids.sort_unstable();
        self.pids.dedup();
        let (plan, heading) = self.plan()?;
        let destination = self.destination(heading.rank.unwrap_or(0))?;
        let memory = SharedMemory::create("papi-record", BYTES).context(
            "cannot create the memory that is shared with the command; raise ulimit -v and -f",
        )?;
        let tree = Tree::create(&memory, &plan)
            .context("the events do not fit in memory; raise ulimit -f")?;
        tree.set_paused(self.delay.is_some());
        let mut run = Run {
            tree,
            plan: &plan,
            heading,
            destination,
            ga_period: self.ga_period.unwrap_or_default(),
            outside: None,
            slices: Slices::new(),
            cursor: Default::default(),
        };

        let replaces_runtime = self.openmp_runtime == openmp::Runtime::Llvm;
        let runtime = replaces_runtime.then(Replacement::prepare).transpose()?;
        let is_loaded = self.pids.is_empty() && !self.outside;
        // Its libraries may have their paths only for as long as it lives.
        let installation = is_loaded.then(Installation::find).transpose()?;
        let variables = (installation.as_ref())
            .map(|installation| variables(installation, &plan, &memory, runtime.as_ref()))
            .transpose()?;
        let hold = || Child::hold(&self.command, &variables.unwrap_or_default(), &signals);
        let child = (!self.command.is_empty()).then(hold).transpose();
        let mut child = child.context("cannot fork a process for the command")?;
        self.attach(&mut run, child.as_ref())?;
        if let Some(Err(cause)) = child.as_mut().map(Child::release) {
            return Ok(launch::complain(&self.command[0], &cause));
        }
        let start = Instant::now() + self.delay.unwrap_or_default();
        let window = Window {
            start,
            end: self.duration.map(|duration| start + duration),
        };
        let end = run
            .wait(child, &self.pids, &signals, window)
            .context("cannot wait for the command")?;
        // We may end by the command's signal, which runs no destructor.
        drop(runtime);

        cuda::note_if_unused(&plan, tree);
        let (status, own) = (
            end.as_ref().map(|end| end.status),
            end.filter(|_| self.pids.is_empty()),
        );
        let mut profile = run.profile(own.as_ref().map(|end| end.status));
        if let Some(end) = own {
            if self.delay.or(self.duration).is_none() && profile.processes != 0 {
                balance::add_unsampled_time(&mut profile, &plan, &end.usage);
            }
            profile.notes.extend(end.note);
        }
        note_silent_sdes(&mut profile, &plan);
        let written = (run.destination).write_or_rescue(out, &|to| profile.write_json(to));
        match &written {
            Ok(()) => self.summarize(&profile, &run.destination),
            Err(error) => crate::remark(format_args!("papi: {error:#}")),
        }
        Ok(match status.map_or(SUCCESS, launch::end_as) {
            SUCCESS if written.is_err() || profile.processes == 0 => launch::OWN_FAILURE,
            status => status,
        })
    }

    /// Starts the sampling from outside, if that is known to be needed.
    fn attach(&self, run: &mut Run, child: Option<&Child>) -> Result<()> {
        let needs_it =
            |_: &_| self.pids.is_empty() && (self.outside || outside::needs_it(&self.command[0]));
        if let Some(child) = child.filter(needs_it) {
            attached::allow_many_descriptors();
            let attached = run
                .outside()
                .and_then(|it| it.prepared().attach_before_exec(child.pid()));
            match attached {
                // Its children may still load our library.
                Err(error) if !self.outside => run.note_refusal(&error),
                outcome => {
                    outcome.context("cannot sample from outside the process (-p or --outside)")?
                }
            }
        }
        for &pid in &self.pids {
            attached::allow_many_descriptors();
            run.outside()
                .and_then(|it| it.prepared().attach(pid.unsigned_abs()))
                .context("cannot attach")?;
        }
        Ok(())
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
            command: self
                .pids
                .first()
                .map_or(heading.command, |&pid| attached::command_of(pid)),
            attached: self.pids.iter().map(|pid| pid.unsigned_abs()).collect(),
            started: heading.started,
            started_microseconds: heading.started_microseconds,
            metrics: chosen.iter().map(describe).collect(),
            ..Profile::default()
        };
        let metrics = chosen.into_iter().map(|chosen| chosen.metric).collect();
        let plan = Plan {
            metrics,
            tick: clock::tick_ns(),
            job: Launch::of_environment().map(|launch| launch.job),
            filters: seccomp::filter_count(),
        };
        Ok((plan, heading))
    }

    /// A job of many ranks gets one summary, and not thousands. `papi report` shows the notes of every rank.
    fn summarize(&self, profile: &Profile, destination: &Destination) {
        let is_first = profile.rank.unwrap_or(0) == 0;
        let mut lines = match is_first || profile.samples == 0 {
            true => profile.notes.clone(),
            false => Vec::new(),
        };
        lines.extend(profile.lost.iter().map(Loss::sentence));
        if !self.quiet && is_first {
            let Profile {
                samples, threads, ..
            } = profile;
            let (file, s) = (self.output.display(), if *threads == 1 { "" } else { "s" });
            let (noun, verb) = if *samples == 1 {
                ("sample", "is")
            } else {
                ("samples", "are")
            };
            let mut line = format!("{samples} {noun} of {threads} thread{s} {verb} in {file}");
            if let Some(size @ 2..) = profile.job_size {
                line += &format!(" (rank 0 alone; papi report merges all {size} ranks)");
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

/// Any name is accepted for a software-defined event, so a total of 0 may come from a misspelt one.
fn note_silent_sdes(profile: &mut Profile, plan: &Plan) {
    for (index, metric) in plan.metrics.iter().enumerate() {
        let mut values = profile.nodes.iter().filter_map(|it| it.values.get(index));
        if rpapi_highlevel::is_software_defined(&metric.name) && values.all(|&value| value == 0) {
            profile.notes.push(format!(
                "{} has no samples: it never increased, or the command never registered it; check its spelling",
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

/// What loads our library into the command, and leads it to the tree.
fn variables(
    installation: &Installation,
    plan: &Plan,
    memory: &SharedMemory,
    runtime: Option<&Replacement>,
) -> Result<Vec<Variable>> {
    let mut libraries = libraries(installation, plan)?;
    libraries.extend(runtime.map(|runtime| runtime.library.clone()));
    let mut variables = preloading(&libraries);
    variables.extend(runtime.map(Replacement::search_path));
    variables.extend(cuda::injection(plan, &installation.library(LIBRARY)?));
    variables.push((VARIABLE.into(), memory.address().into()));
    Ok(variables)
}
