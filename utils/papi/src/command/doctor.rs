//! `papi doctor`: what works on this machine, found by trying it, and how to fix the rest.

use std::fs;
use std::io::Write;

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use rpapi_highlevel::{ComponentId, Domain, EventSet, Granularity, Settings};

use super::groups::{self, Group};
use super::preload::Installation;
use super::stat::{Counters, Selection, cause_of};
use super::{hypervisor, record, style};
use crate::catalog::{Machine, Preset};
use crate::escape::line;
use crate::tools::{FAILURE, SUCCESS, Status};

const SUBJECT_WIDTH: usize = 20;
const VERDICT_WIDTH: usize = 6;
/// Every kernel with tracepoints has this one.
const TRACEPOINT: &str = "sched:sched_process_fork";
const WITHOUT_COUNTERS: &str = "'papi stat' still shows CPU time, page faults and context \
    switches, from getrusage";

/// Say what works on this machine, what does not, and how to fix it
///
/// It changes nothing. The exit status is 1 if this user cannot open any counter with perf_event_open.
#[derive(clap::Args)]
pub(super) struct Doctor {}

/// What works, or else the cause and the remedy.
type Verdict = Result<String, String>;

struct Check {
    subject: String,
    verdict: Verdict,
    /// Whether some of it works, although the verdict is against it.
    in_part: bool,
}

fn check(subject: &str, verdict: Verdict) -> Check {
    Check {
        subject: subject.into(),
        verdict,
        in_part: false,
    }
}

impl Doctor {
    pub(super) fn run(self, out: &mut dyn Write) -> Result<Status> {
        let machine = Machine::probe()?;
        let Machine {
            model_name,
            cpus,
            operating_system,
            ..
        } = &machine;
        let guest = machine.hypervisor.map_or(String::new(), |name| {
            format!(", in a virtual machine under {}", hypervisor::name(name))
        });
        writeln!(
            out,
            "{}",
            line(&format!(
                "{model_name}, {cpus} CPUs, {operating_system}{guest}"
            ))
        )?;

        let programs = try_counting("task-clock", |settings| settings.inherit = true);
        let works = programs.is_ok();
        let mut counting = vec![check(
            "Programs",
            programs.map(|()| {
                "a program can be counted with all its threads and child processes".into()
            }),
        )];
        if works {
            counting.extend(hardware(&machine)?);
            counting.extend(privileged());
        } else {
            counting.push(check("Resource usage", Ok(WITHOUT_COUNTERS.into())));
        }
        counting.extend(preloaded(works));
        print("Counting", &counting, out)?;
        let components = components()?;
        print("Components", &components, out)?;
        let examine = |name: &String| {
            group(name, &components).unwrap_or_else(|error| check(name, Err(format!("{error:#}"))))
        };
        print(
            "Groups",
            &groups::names().iter().map(examine).collect::<Vec<_>>(),
            out,
        )?;
        Ok(if works { SUCCESS } else { FAILURE })
    }
}

fn try_counting(event: &str, change: impl FnOnce(&mut Settings)) -> Result<(), String> {
    let open = || {
        let set = EventSet::new()?;
        set.configure(change)?;
        set.add_named(event)
    };
    open().map_err(|error| cause_of(&error, event).into())
}

fn sysctl(name: &str) -> Option<String> {
    let text = fs::read_to_string(format!("/proc/sys/kernel/{name}")).ok()?;
    Some(text.trim().into())
}

fn hardware(machine: &Machine) -> Result<Vec<Check>> {
    if let (0, Some(limitation)) = (machine.hardware_counters, &machine.limitation) {
        return Ok(vec![check("Hardware counters", Err(limitation.clone()))]);
    }
    let (counters, presets) = (machine.hardware_counters, Preset::available()?.len());
    let reads = if machine.user_space_reads {
        Ok("counters are read in user space, without a system call".into())
    } else if sysctl("perf_user_access").is_some_and(|allowed| allowed == "0") {
        Err("each read is a system call; run 'sysctl kernel.perf_user_access=1' as root".into())
    } else if cfg!(target_arch = "x86_64") {
        Err("each read is a system call; run 'echo 1 | tee /sys/bus/event_source/devices/cpu*/rdpmc' as root".into())
    } else {
        Err("each read is a system call; Linux 5.17 and later can allow reads without one".into())
    };
    let mut checks = vec![
        check(
            "Hardware counters",
            Ok(format!("{counters} at once, {presets} presets available")),
        ),
        check("Fast reads", reads),
    ];
    if sysctl("nmi_watchdog").is_some_and(|enabled| enabled == "1") {
        let remedy = "the NMI watchdog occupies one hardware counter; run 'sysctl \
                      kernel.nmi_watchdog=0' as root";
        checks.push(check("All counters free", Err(remedy.into())));
    }
    Ok(checks)
}

/// What needs a library to be loaded into the command. Part of it needs no counters.
fn preloaded(has_counters: bool) -> [Check; 2] {
    [
        (
            "Regions",
            rpapi_shared_memory::stat::PRELOAD,
            "'papi stat' counts regions marked with PAPI, LIKWID, Kokkos, NVTX, ROCTX or ITT",
            "'papi stat' shows the calls and times of marked regions, but no perf_event counts",
        ),
        (
            "Profiles",
            record::LIBRARY,
            "'papi record' can sample call stacks",
            "'papi record' can sample CPU time with a timer, but no other perf_event event",
        ),
    ]
    .map(|(subject, library, with, without)| {
        match Installation::find().and_then(|installed| installed.library(library)) {
            Err(error) => check(subject, Err(format!("{error:#}"))),
            Ok(_) if has_counters => check(subject, Ok(with.into())),
            Ok(_) => Check {
                in_part: true,
                ..check(subject, Err(without.into()))
            },
        }
    })
}

fn try_tracepoint() -> Result<(), String> {
    match rpapi_perf_event::tracepoint_obstacle() {
        Some(obstacle) => Err(obstacle.into()),
        None => try_counting(TRACEPOINT, |_| {}),
    }
}

/// What the system may keep from ordinary users.
fn privileged() -> [Check; 3] {
    let in_kernel = |settings: &mut Settings| settings.domain = Some(Domain::USER | Domain::KERNEL);
    let on_cpu = |settings: &mut Settings| settings.granularity = Some(Granularity::Cpu);
    [
        (
            "Kernel mode",
            try_counting("task-clock", in_kernel),
            "counts include the work that the kernel does for the program",
        ),
        (
            "Tracepoints",
            try_tracepoint(),
            &*format!("kernel tracepoints such as {TRACEPOINT} can be counted"),
        ),
        (
            "Whole CPUs",
            try_counting("cpu-clock", on_cpu),
            "everything that runs on a CPU can be counted, whichever process it is",
        ),
    ]
    .map(|(subject, outcome, what)| check(subject, outcome.map(|()| what.into())))
}

fn components() -> Result<Vec<Check>> {
    let examine = |component: ComponentId| {
        let identity = component.identity();
        let verdict = match component.event_names() {
            // Its events are those of a program's own libraries, and this program has none.
            _ if identity.name == "sde" => Ok(identity.description.into()),
            Ok(names) if names.is_empty() => Ok(identity.description.into()),
            Ok(_) => Ok(format!(
                "{} ('papi list {}')",
                identity.description, identity.name
            )),
            Err(error) => Err(error.message().into()),
        };
        check(identity.name, verdict)
    };
    Ok(rpapi_highlevel::components()?.map(examine).collect())
}

/// The causes of what a group lacks stand under the other headings.
fn group(name: &str, components: &[Check]) -> Result<Check> {
    let (group, counters) = (Group::load(name)?, Counters::new(Vec::new(), true)?);
    let mut selection = Selection::new(counters);
    selection.add_group(&group);
    // Events that are read inside the command have not been tried.
    let fails = |name: &str| {
        components
            .iter()
            .any(|found| found.subject == name && found.verdict.is_err())
    };
    let untried = selection
        .counters
        .events
        .iter()
        .filter(|event| fails(&event.component));
    let refused = selection.uncounted.iter().map(|event| &*event.name);
    let absent: Vec<_> = refused.chain(untried.map(|event| &*event.name)).collect();
    if absent.is_empty() {
        return Ok(check(name, Ok(group.about)));
    }
    let mut counted = selection.counters.events.iter();
    Ok(Check {
        in_part: counted.any(|event| !fails(&event.component)),
        ..check(name, Err(format!("cannot count {}", absent.join(", "))))
    })
}

fn print(title: &str, checks: &[Check], out: &mut dyn Write) -> Result<()> {
    let heading = style::if_wanted(Style::new().bold());
    let [good, bad] =
        [AnsiColor::Green, AnsiColor::Yellow].map(|it| style::if_wanted(it.on_default()));
    let indent = 2 + SUBJECT_WIDTH + VERDICT_WIDTH;
    let room = style::terminal_width().map(|width| width.saturating_sub(indent).max(20));
    writeln!(out, "\n{heading}{title}{heading:#}")?;
    for Check {
        subject,
        verdict,
        in_part,
    } in checks
    {
        let (colour, word, text) = match verdict {
            Ok(text) => (good, "yes", text),
            Err(text) if *in_part => (bad, "some", text),
            Err(text) => (bad, "no", text),
        };
        let mut text = line(text);
        if let Some(room) = room {
            // A remedy starts its own line, which mostly keeps its command in one piece.
            let lines = text.replacen("; ", ";\n", 1);
            text = textwrap::wrap(&lines, room).join(&format!("\n{:indent$}", ""));
        }
        let subject = line(subject) + " ";
        writeln!(
            out,
            "  {subject:SUBJECT_WIDTH$}{colour}{word:VERDICT_WIDTH$}{colour:#}{text}"
        )?;
    }
    Ok(())
}
