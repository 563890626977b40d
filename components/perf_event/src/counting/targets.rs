//! The threads or CPUs that a set's settings stand for.

#![forbid(unsafe_code)]

use std::{fs, io};

use rpapi_engine::{Error, ErrorKind, Granularity, Result, Settings};

use crate::probe;
use crate::sys::{self, Target};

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
        (Granularity::Cpu, None, None) => vec![on_cpu(sys::current_cpu())],
        (Granularity::AllCpus, None, None) => {
            let cpus = probe::online_cpus()
                .map_err(|cause| Error::system("cannot list the CPUs in /sys", &cause))?;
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

/// The targets of an event that has a `:cpu=` qualifier, if it has one.
pub(super) fn narrowed(targets: &[Target], cpu: Option<i32>) -> Vec<Target> {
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
