//! The description of the machine.

#![forbid(unsafe_code)]

use std::path::Path;

use once_cell::race::OnceBox;
use rpapi_os::Result;

use crate::caches::{Cache, Tlb, read_caches};
use crate::cpu::Cpu;
use crate::frequency;
use crate::kernel_files::KernelFiles;
use crate::topology::Topology;

/// The machine. Where its CPUs differ from each other, this describes one of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hardware {
    /// The make and model of the CPU.
    pub cpu: Cpu,
    /// How the CPUs are arranged.
    pub topology: Topology,
    /// The highest frequency in MHz. Where the kernel does not know it, it is measured. Never zero.
    pub max_mhz: u32,
    /// The lowest frequency in MHz; the same as the highest where the kernel does not change it.
    pub min_mhz: u32,
    /// The caches whose size the kernel knows, nearest the CPU first.
    pub caches: Vec<Cache>,
    /// The TLBs. Only x86 CPUs describe theirs.
    pub tlbs: Vec<Tlb>,
    /// The name of the hypervisor, if this is known to be a virtual machine.
    pub hypervisor: Option<String>,
}

impl Hardware {
    fn read(files: &KernelFiles) -> Self {
        #[cfg(target_arch = "x86_64")]
        let (cpu, tlbs, hypervisor) = {
            let cpuid = crate::cpuid::Cpuid::NATIVE;
            (cpuid.cpu(), cpuid.tlbs(), cpuid.hypervisor())
        };
        #[cfg(target_arch = "aarch64")]
        let (cpu, tlbs, hypervisor) = (
            crate::arm::read_cpu(files),
            Vec::new(),
            crate::arm::read_hypervisor(files),
        );

        let max_mhz = frequency::max_mhz();
        let min_khz = files.text("sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_min_freq");
        Self {
            cpu,
            topology: Topology::read(files),
            max_mhz,
            min_mhz: min_khz
                .and_then(|khz| frequency::from_cpufreq(&khz))
                .unwrap_or(max_mhz),
            caches: read_caches(files),
            tlbs,
            hypervisor,
        }
    }
}

/// The machine, as it was at the first call that succeeded.
///
/// # Errors
///
/// The process is out of descriptors or the kernel out of memory. A later call tries again.
pub fn try_hardware() -> Result<&'static Hardware> {
    static COMPLETE: OnceBox<Hardware> = OnceBox::new();
    COMPLETE.get_or_try_init(|| {
        let files = KernelFiles::new(Path::new("/"));
        let hardware = Box::new(Hardware::read(&files));
        files.shortage.into_inner().map_or(Ok(hardware), Err)
    })
}

/// Like [`try_hardware`], but while that fails it gives what can be learnt without opening a file.
pub fn hardware() -> &'static Hardware {
    static PARTIAL: OnceBox<Hardware> = OnceBox::new();
    try_hardware().unwrap_or_else(|_| {
        PARTIAL.get_or_init(|| Box::new(Hardware::read(&KernelFiles::new(Path::new("/")))))
    })
}
