//! What the kernel tells any parent about a child that has ended. It needs no permission, so it
//! stands in for events that this user may not count.

use rpapi_os::child::{nanoseconds, rusage};
use rpapi_report::Sample;

/// The component that listings and reports give these events.
pub(in crate::command) const COMPONENT: &str = "rusage";

pub(in crate::command) struct UsageEvent {
    pub(in crate::command) name: &'static str,
    pub(in crate::command) unit: &'static str,
    pub(in crate::command) description: &'static str,
    pub(super) value: fn(&rusage) -> i64,
}

pub(in crate::command) const EVENTS: [UsageEvent; 5] = [
    UsageEvent {
        name: "rusage:::cpu-time",
        unit: "ns",
        description: "Time on a CPU",
        value: |usage| nanoseconds(usage.ru_utime) + nanoseconds(usage.ru_stime),
    },
    UsageEvent {
        name: "rusage:::page-faults",
        unit: "",
        description: "Page faults, including those while the command starts",
        value: |usage| usage.ru_minflt + usage.ru_majflt,
    },
    UsageEvent {
        name: "rusage:::context-switches",
        unit: "",
        description: "Context switches",
        value: |usage| usage.ru_nvcsw + usage.ru_nivcsw,
    },
    UsageEvent {
        name: "rusage:::waits",
        unit: "",
        description: "Context switches in which a thread gave up its CPU to wait",
        value: |usage| usage.ru_nvcsw,
    },
    UsageEvent {
        name: "rusage:::preemptions",
        unit: "",
        description: "Context switches in which a thread lost its CPU to another",
        value: |usage| usage.ru_nivcsw,
    },
];

/// Fills in what every run shows, whichever events were asked for.
pub(super) fn complete(sample: &mut Sample, usage: &rusage) {
    sample.user_nanoseconds = nanoseconds(usage.ru_utime).try_into().ok();
    sample.system_nanoseconds = nanoseconds(usage.ru_stime).try_into().ok();
    sample.peak_memory = (usage.ru_maxrss * 1024).try_into().ok();
}
