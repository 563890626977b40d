//! Turns the kernel's refusals into errors with a cause and a remedy.

#![forbid(unsafe_code)]

use std::{fs, io};

use rpapi_engine::{Error, ErrorKind};
use rpapi_os::{Errno, HasErrno};

use crate::sys::{Target, abi};
use crate::{kernel, sysfs};

pub(crate) const NO_HARDWARE: &str = "this machine has no hardware counters that the kernel can use \
    (in a virtual machine, have the host pass the PMU through); software events such as \
    perf::TASK-CLOCK still work";

const CAP_SYS_ADMIN: u64 = 1 << 21;
const CAP_PERFMON: u64 = 1 << 38;

/// Explains why an event could not be opened on its own.
pub(crate) fn explain(
    cause: &io::Error,
    attributes: &abi::perf_event_attr,
    target: Target,
) -> Error {
    let error = match Errno::from_raw(cause.raw_os_error().unwrap_or(0)) {
        Errno::EACCES | Errno::EPERM | Errno::ENOSYS => denial(
            &Policy::of_this_process(),
            cause,
            attributes.exclude_kernel() == 0,
            target,
        ),
        Errno::EMFILE | Errno::ENFILE => Error::new(
            ErrorKind::TooMany,
            "each event needs a file descriptor, and none is left; close some or raise ulimit -n, then try again",
        ),
        Errno::EBADF => closed(),
        Errno::ENOMEM => Error::new(
            ErrorKind::OutOfMemory,
            "the kernel has no memory for the event",
        ),
        Errno::ESRCH => Error::new(
            ErrorKind::InvalidArgument,
            format!(
                "there is no thread or process {} to attach to",
                target.thread
            ),
        ),
        Errno::ENOSPC if attributes.type_ == abi::PERF_TYPE_BREAKPOINT => Error::new(
            ErrorKind::Conflict,
            "the thread's debug registers, usually four, are all taken; use fewer breakpoints",
        ),
        Errno::EBUSY | Errno::ENOSPC => Error::new(
            ErrorKind::Conflict,
            "the counters that the event needs are taken; stop the other tool that uses them",
        ),
        Errno::EINVAL
            if attributes.inherit_thread() != 0
                && matches!(kernel::follows_threads(), Ok(false)) =>
        {
            Error::new(
                ErrorKind::Unsupported,
                "counting all threads of a process without its children needs Linux 5.13; set \
             PAPI_INHERIT too, which also counts child processes, or use a set in each thread",
            )
        }
        Errno::ENOENT | Errno::ENODEV | Errno::EOPNOTSUPP | Errno::EINVAL => {
            absence(attributes, target)
        }
        _ => Error::new(ErrorKind::System, "the kernel could not open the event"),
    };
    error.caused_by(cause)
}

/// Safe in a signal handler.
pub(crate) fn closed() -> Error {
    Error::new(
        ErrorKind::System,
        "the program has closed the event set's file descriptors; stop the set and start it again",
    )
}

/// The event fits the counters, but not beside the others of its set.
pub(crate) fn no_room(by_watchdog: bool) -> Error {
    let message = match by_watchdog {
        true => {
            "no counter is left for the event beside the others, because the NMI watchdog holds one; \
             use fewer events, multiplex the set, or run 'sysctl kernel.nmi_watchdog=0' as root"
        }
        false => {
            "no counter is left for the event beside the others; use fewer events, or multiplex the set"
        }
    };
    Error::new(ErrorKind::Conflict, message)
}

/// The event would fit beside the others of its set, if nothing else were counting.
pub(crate) fn counters_in_use() -> Error {
    let message = "no counter is left for the event, because other event sets or tools are using \
                   some; stop those, use fewer events, or multiplex the set";
    Error::new(ErrorKind::Conflict, message).caused_by(&io::Error::from(Errno::EBUSY))
}

fn absence(attributes: &abi::perf_event_attr, target: Target) -> Error {
    let is_on_cores = matches!(
        attributes.type_,
        abi::PERF_TYPE_HARDWARE | abi::PERF_TYPE_HW_CACHE | abi::PERF_TYPE_RAW
    );
    if target.cpu >= 0
        && matches!(sysfs::online_cpus(), Ok(Some(cpus)) if !cpus.contains(&target.cpu))
    {
        let message = format!("CPU {} does not exist or is offline; see lscpu", target.cpu);
        Error::new(ErrorKind::InvalidArgument, message)
    } else if attributes.type_ == abi::PERF_TYPE_BREAKPOINT {
        Error::new(
            ErrorKind::NoSuchEvent,
            "the CPU cannot set this breakpoint; the address must be the program's own and a multiple \
             of the length, and x86-64 cannot watch reads alone (use :rw)",
        )
    } else if is_on_cores && matches!(kernel::has_hardware(), Ok(false)) {
        Error::new(ErrorKind::NoSuchEvent, NO_HARDWARE)
    } else {
        let message = "this CPU and kernel cannot count the event; papi_native_avail lists those that they can";
        Error::new(ErrorKind::NoSuchEvent, message)
    }
}

/// What the system lets this process do.
struct Policy {
    /// `kernel.perf_event_paranoid`, if the kernel has it.
    paranoid: Option<i64>,
    filtered: bool,
    /// Whether it has a capability that overrides `paranoid`, at least in its own user namespace.
    capable: bool,
}

impl Policy {
    fn of_this_process() -> Self {
        let status = fs::read_to_string("/proc/thread-self/status").unwrap_or_default();
        let field = |name| {
            status
                .lines()
                .find_map(|line| line.strip_prefix(name))
                .map(str::trim)
        };
        let capabilities = field("CapEff:").and_then(|bits| u64::from_str_radix(bits, 16).ok());
        Self {
            paranoid: kernel::setting("perf_event_paranoid"),
            filtered: field("Seccomp:").is_some_and(|mode| mode != "0"),
            capable: capabilities.is_some_and(|bits| bits & (CAP_SYS_ADMIN | CAP_PERFMON) != 0),
        }
    }
}

fn denial(policy: &Policy, cause: &io::Error, counts_kernel: bool, target: Target) -> Error {
    let (highest_level, what) = match target {
        Target { thread: -1, .. } => (0, "count a whole CPU"),
        _ if counts_kernel => (1, "count in the kernel"),
        _ => (2, "count events"),
    };
    // The kernel's own checks say EACCES; a filter usually says EPERM or ENOSYS.
    let errno = cause.errno();
    let by_kernel = errno == Some(Errno::EACCES);
    let too_paranoid = policy.paranoid.filter(|&level| level > highest_level);
    let message = match too_paranoid {
        _ if policy.capable && !policy.filtered && errno == Some(Errno::EPERM) => {
            "the kernel forbids this event even to root; see whether it is in lockdown, or protects the address".into()
        }
        Some(level) if by_kernel || !policy.filtered => format!(
            "kernel.perf_event_paranoid is {level}, which does not let ordinary users {what}; run \
             'sysctl kernel.perf_event_paranoid={highest_level}' as root, or give the program CAP_PERFMON"
        ),
        None if by_kernel && target.thread > 0 => format!(
            "this user may not observe process {}; run as its owner, or with CAP_PERFMON",
            target.thread
        ),
        _ if policy.filtered => "a seccomp filter forbids perf_event_open, as container runtimes do by \
             default; run the container with --cap-add PERFMON, or allow the call in its seccomp profile"
            .into(),
        _ if errno == Some(Errno::ENOSYS) => {
            let message = "this kernel lacks perf_event_open; use one built with CONFIG_PERF_EVENTS";
            return Error::new(ErrorKind::Component, message);
        }
        _ => format!(
            "the system's security policy does not let this process {what}; give the program \
             CAP_PERFMON, or ask the administrator"
        ),
    };
    Error::new(ErrorKind::Permission, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message(
        paranoid: i64,
        filtered: bool,
        errno: Errno,
        counts_kernel: bool,
        thread: i32,
    ) -> String {
        let policy = Policy {
            paranoid: Some(paranoid),
            filtered,
            capable: false,
        };
        let cause = io::Error::from(errno);
        denial(&policy, &cause, counts_kernel, Target { thread, cpu: -1 }).to_string()
    }

    #[test]
    fn names_the_level_that_would_allow_the_request() {
        assert!(message(3, false, Errno::EACCES, false, 0).contains("paranoid=2"));
        assert!(message(2, false, Errno::EACCES, true, 0).contains("paranoid=1"));
        assert!(message(1, true, Errno::EACCES, false, -1).contains("paranoid=0"));
    }

    #[test]
    fn root_is_not_told_to_lower_the_level() {
        let policy = Policy {
            paranoid: Some(2),
            filtered: false,
            capable: true,
        };
        let cause = io::Error::from(Errno::EPERM);
        let error = denial(&policy, &cause, true, Target::CALLER);
        assert!(error.message().contains("even to root"));
    }

    #[test]
    fn tells_the_other_causes_apart() {
        assert!(message(4, true, Errno::EPERM, false, 0).contains("seccomp"));
        assert!(message(2, true, Errno::EACCES, false, 0).contains("seccomp"));
        assert!(message(2, true, Errno::ENOSYS, false, 0).contains("seccomp"));
        assert!(message(2, false, Errno::EACCES, false, 77).contains("process 77"));
        assert!(message(2, false, Errno::ENOSYS, false, 0).contains("CONFIG_PERF_EVENTS"));
        assert!(message(2, false, Errno::EACCES, false, 0).contains("security policy"));
    }
}
