//! The kernel's `power` and `power_core` PMUs, whose energy counters are 64 bits wide.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd};
use std::path::Path;

use perf_event_open_sys::bindings::{PERF_FLAG_FD_CLOEXEC, perf_event_attr};
use perf_event_open_sys::perf_event_open;
use rpapi_kit::{Error, ErrorKind, Result};
use rpapi_os::descriptors::Kept;

use crate::file::still_open;
use rpapi_os::file::text;

/// One of the PMU's events, on the CPU that stands for a package, a die or a core.
#[derive(Clone, Debug)]
pub struct MeterId {
    pmu_type: u32,
    config: u64,
    cpu: u32,
    nanojoules_per_count: f64,
    pub(crate) package: u32,
}

/// Such an event, counting.
pub(crate) struct Meter {
    descriptor: Kept,
    nanojoules_per_count: f64,
}

/// The meters of a PMU's event, if the kernel has it.
pub(crate) fn meters(root: &Path, pmu: &str, name: &str) -> Result<Option<Vec<MeterId>>> {
    let attribute = |name: &str| text(root.join("bus/event_source/devices").join(pmu).join(name));
    let config =
        |encoding: String| u64::from_str_radix(encoding.strip_prefix("event=0x")?, 16).ok();
    let Some(config) = attribute(&format!("events/{name}"))?.and_then(config) else {
        return Ok(None);
    };
    let (Some(joules), Some(pmu_type), Some(cpus)) = (
        attribute(&format!("events/{name}.scale"))?.and_then(|it| it.parse::<f64>().ok()),
        attribute("type")?.and_then(|it| it.parse().ok()),
        attribute("cpumask")?.and_then(|it| rpapi_machine::parse_cpu_list(&it)),
    ) else {
        return Ok(None);
    };
    let meter = |cpu| {
        let path = format!("devices/system/cpu/cpu{cpu}/topology/physical_package_id");
        let package = text(root.join(path))?.and_then(|it| it.parse().ok());
        Ok(package.map(|package| MeterId {
            pmu_type,
            config,
            cpu,
            nanojoules_per_count: joules * 1e9,
            package,
        }))
    };
    cpus.into_iter().map(meter).collect()
}

impl Meter {
    pub(crate) fn open(id: &MeterId) -> Result<Self> {
        let mut attributes = perf_event_attr {
            type_: id.pmu_type,
            size: size_of::<perf_event_attr>() as u32,
            config: id.config,
            ..Default::default()
        };
        let flags = PERF_FLAG_FD_CLOEXEC.into();
        // SAFETY: the attributes are valid for their stated size.
        let opened =
            unsafe { perf_event_open(&mut attributes, -1, id.cpu.cast_signed(), -1, flags) };
        if opened < 0 {
            let cause = io::Error::last_os_error();
            let error = if cause.kind() == io::ErrorKind::PermissionDenied {
                let message = "the power PMU needs CAP_PERFMON or kernel.perf_event_paranoid=0";
                Error::new(ErrorKind::Permission, message)
            } else {
                Error::new(ErrorKind::System, "the power PMU cannot be opened")
            };
            return Err(error.caused_by(&cause));
        }
        // SAFETY: the descriptor is new, so nothing else owns it.
        let kept = Kept::new(unsafe { OwnedFd::from_raw_fd(opened) });
        Ok(Self {
            descriptor: kept
                .map_err(|cause| Error::system("the power PMU cannot be opened", &cause))?,
            nanojoules_per_count: id.nanojoules_per_count,
        })
    }

    pub(crate) fn nanojoules(&self) -> Result<u64> {
        still_open(&self.descriptor)?;
        let mut count = [0; 8];
        if self.descriptor.read(&mut count, None) != Ok(count.len()) {
            let message = "the power PMU gives no value; its package may be offline";
            return Err(Error::new(ErrorKind::CountsLost, message));
        }
        Ok((u64::from_ne_bytes(count) as f64 * self.nanojoules_per_count) as u64)
    }
}
