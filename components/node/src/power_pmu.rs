//! The kernel's `power` and `power_core` PMUs, whose energy counters are 64 bits wide.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd};
use std::path::Path;

use perf_event_open_sys::bindings::{PERF_FLAG_FD_CLOEXEC, perf_event_attr};
use perf_event_open_sys::perf_event_open;
use rpapi_kit::{Error, ErrorKind, Result};
use rpapi_os::descriptors::Kept;

use crate::file::still_open;
use crate::folder::text;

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
pub(crate) fn meters(root: &Path, pmu: &str, name: &str) -> Option<Vec<MeterId>> {
    let pmu = root.join("bus/event_source/devices").join(pmu);
    let attribute = |name: &str| text(&pmu.join(name)).ok();
    let encoding = attribute(&format!("events/{name}"))?;
    let config = u64::from_str_radix(encoding.strip_prefix("event=0x")?, 16).ok()?;
    let joules: f64 = attribute(&format!("events/{name}.scale"))?.parse().ok()?;
    let pmu_type = attribute("type")?.parse().ok()?;
    let mut meters = Vec::new();
    for cpu in rpapi_machine::parse_cpu_list(&attribute("cpumask")?)? {
        let package = format!("devices/system/cpu/cpu{cpu}/topology/physical_package_id");
        meters.push(MeterId {
            pmu_type,
            config,
            cpu,
            nanojoules_per_count: joules * 1e9,
            package: text(&root.join(package)).ok()?.parse().ok()?,
        });
    }
    Some(meters)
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
        let descriptor = still_open(&self.descriptor)?;
        let mut count = 0_u64;
        // SAFETY: the count is valid for writing. The C library's `read` is a cancellation point.
        let length = unsafe { libc::syscall(libc::SYS_read, descriptor, &raw mut count, 8_usize) };
        if length != 8 {
            let message = "the power PMU gives no value; its package may be offline";
            return Err(Error::new(ErrorKind::CountsLost, message));
        }
        Ok((count as f64 * self.nanojoules_per_count) as u64)
    }
}
