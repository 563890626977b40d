//! The components that are registered only on machines that have their files, because TAU handles
//! no more than 16.

#![forbid(unsafe_code)]

use std::path::Path;

use crate::{amd, cray, lmsensors, topdown};

/// Each one's name, and why it may be absent.
const ABSENCES: [(&str, &str); 6] = [
    ("amd_smi", amd::IF_NONE),
    ("rocm_smi", amd::IF_NONE),
    ("cray_pm", cray::IF_NO_POWER),
    ("cray_cassini", cray::IF_NO_ADAPTER),
    ("topdown", topdown::IF_NONE),
    ("lmsensors", lmsensors::IF_NONE),
];

/// Why the component of this name is not registered, if it is one of these.
pub fn why_absent(name: &str) -> Option<&'static str> {
    let mut known = ABSENCES.into_iter();
    Some(known.find(|it| it.0.eq_ignore_ascii_case(name))?.1)
}

/// The `Sysfs` components of this machine's GPUs and network, and of a Cray node.
pub fn for_devices_here() -> impl Iterator<Item = crate::Sysfs> {
    let has_gpus = has("/sys/module/amdgpu");
    let components = [
        has_gpus.then(amd::amd_smi),
        has_gpus.then(amd::rocm_smi),
        has("/sys/cray/pm_counters").then(cray::cray_pm),
        has("/sys/class/cxi").then(cray::cray_cassini),
    ];
    components.into_iter().flatten()
}

/// `topdown`, if the CPU has its events.
pub fn topdown_here() -> Option<topdown::Topdown> {
    let has_slots = has("/sys/bus/event_source/devices/cpu/events/slots")
        || has("/sys/bus/event_source/devices/cpu_core/events/slots");
    has_slots.then(Default::default)
}

/// `lmsensors`, if there is a sensor.
pub fn lmsensors_here() -> Option<crate::Sysfs> {
    has("/sys/class/hwmon/hwmon0").then(lmsensors::lmsensors)
}

fn has(path: &str) -> bool {
    Path::new(path).exists()
}
