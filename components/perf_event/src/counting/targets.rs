//! The threads or CPUs that a set's settings stand for.

#![forbid(unsafe_code)]

use std::{fs, io};

use rpapi_engine::{Error, ErrorKind, Granularity, Result, Settings};

use crate::names::{Part, PmuKind};
use crate::sys::Target;
use crate::sysfs::{self, Pmu};

/// At least one target. Of a process's threads, the caller or the one attached to is first.
pub(super) fn of(settings: &Settings) -> Result<Vec<Target>> {
    let invalid = |message| Error::new(ErrorKind::InvalidArgument, message);
    let cpu = settings
        .cpu
        .map(i32::try_from)
        .transpose()
        .map_err(|_| invalid("no CPU has this number"))?;
    if settings.attached.is_some_and(|thread| thread < 0) {
        return Err(invalid("no thread or process has this id"));
    }
    let on_thread = |thread| Target {
        thread,
        cpu: cpu.unwrap_or(-1),
    };
    let on_cpu = |cpu| Target { thread: -1, cpu };
    Ok(match (settings.granularity(), settings.attached, cpu) {
        (Granularity::Process, attached, _) => {
            threads(attached)?.into_iter().map(on_thread).collect()
        }
        (Granularity::Cpu | Granularity::AllCpus, None, Some(cpu)) => vec![on_cpu(cpu)],
        (Granularity::Cpu, None, None) => {
            vec![on_cpu(rpapi_os::thread::current_cpu().unwrap_or(0) as i32)]
        }
        (Granularity::AllCpus, None, None) => {
            let cpus = sysfs::online_cpus()?
                .filter(|cpus| !cpus.is_empty())
                .ok_or(Error::new(
                    ErrorKind::System,
                    "cannot list the CPUs; is /sys mounted?",
                ))?;
            cpus.into_iter().map(on_cpu).collect()
        }
        (_, attached, _) => vec![on_thread(attached.unwrap_or(0))],
    })
}

fn threads(attached: Option<i32>) -> Result<Vec<i32>> {
    let list = || -> io::Result<Vec<i32>> {
        let number = |name: &std::ffi::OsStr| name.to_str()?.parse::<i32>().ok();
        let first = match attached.filter(|&thread| thread != 0) {
            Some(thread) => thread,
            None => fs::read_link("/proc/thread-self")?
                .file_name()
                .and_then(number)
                .unwrap_or(0),
        };
        let mut threads = vec![first];
        for entry in fs::read_dir(format!("/proc/{first}/task"))? {
            threads.extend(number(&entry?.file_name()).filter(|&thread| thread != first));
        }
        Ok(threads)
    };
    list().map_err(|cause| match (cause.kind(), attached) {
        (io::ErrorKind::NotFound, Some(id)) => Error::new(
            ErrorKind::InvalidArgument,
            format!("there is no process {id} to attach to"),
        ),
        _ => Error::system("cannot list the process's threads in /proc", &cause),
    })
}

/// Where one of an event's `parts` is opened, in a set with these `targets`. `cpu` is the event's own
/// choice. It is nowhere if the part belongs to another type of core, or to another package.
pub(super) fn of_part(
    part: &Part,
    parts: &[Part],
    cpu: Option<i32>,
    targets: &[Target],
    settings: &Settings,
) -> Result<Vec<Target>> {
    if let PmuKind::Uncore(pmu) = &part.pmu {
        let one_cpu = (settings.granularity() == Granularity::Cpu).then_some(targets[0].cpu);
        let cpus = uncore_cpus(pmu, parts, cpu.or(one_cpu))?;
        return Ok(cpus
            .into_iter()
            .map(|cpu| Target { thread: -1, cpu })
            .collect());
    }
    let mut targets = narrowed(targets, cpu);
    if let PmuKind::CoreType(cores) = part.pmu {
        targets.retain(|target| target.cpu < 0 || cores.cpus.contains(&target.cpu));
    }
    Ok(targets)
}

/// The CPU of the PMU's mask that stands for the `chosen` one, or else the whole mask.
fn uncore_cpus(pmu: &Pmu, parts: &[Part], chosen: Option<i32>) -> Result<Vec<i32>> {
    let mask = pmu.cpumask()?;
    let Some(chosen) = chosen else {
        return Ok(mask);
    };
    match in_package_of(chosen, &mask)?[..] {
        [only] => return Ok(vec![only]),
        [] if mask.len() == 1 => {}
        // If a package has several copies of the PMU, only the driver knows which serves the CPU.
        _ => return Ok(vec![chosen]),
    }
    // A PMU with one CPU serves the whole machine, unless each package has its own numbered ones.
    for part in parts {
        if let PmuKind::Uncore(other) = &part.pmu
            && !in_package_of(chosen, &other.cpumask()?)?.is_empty()
        {
            return Ok(Vec::new());
        }
    }
    Ok(mask)
}

/// Those of `cpus` that share a package with `chosen`. If its package is unknown, that is itself.
fn in_package_of(chosen: i32, cpus: &[i32]) -> Result<Vec<i32>> {
    let Some(package) = sysfs::package_of(chosen)? else {
        return Ok(vec![chosen]);
    };
    let mut neighbours = Vec::new();
    for &cpu in cpus {
        if sysfs::package_of(cpu)?.as_ref() == Some(&package) {
            neighbours.push(cpu);
        }
    }
    Ok(neighbours)
}

fn narrowed(targets: &[Target], cpu: Option<i32>) -> Vec<Target> {
    let mut targets: Vec<_> = targets
        .iter()
        .map(|&target| Target {
            cpu: cpu.unwrap_or(target.cpu),
            ..target
        })
        .collect();
    targets.dedup();
    targets
}
