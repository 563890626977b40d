//! How a CPU identifies itself, and the patterns by which `tables/cpus.txt` recognises it.

use std::fmt;
use std::path::PathBuf;
use std::sync::OnceLock;

use rpapi_os::shortage;

use crate::sysfs::Pmu;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Identity {
    /// `intel`, `amd` or `arm`; `atom` or `lowpower` for the E-cores of Intel's hybrids.
    pub(super) maker: &'static str,
    /// The family, model and stepping on x86; the implementer, part and variant on Arm.
    pub(super) numbers: [u32; 3],
}

impl Identity {
    /// Whether it fits a pattern such as `intel:6:55:0-4` or `amd:19:0-f,20-5f`.
    pub(crate) fn fits(self, pattern: &str) -> bool {
        let Some(rest) = pattern.strip_prefix(self.maker) else {
            return false;
        };
        let hex = |text| u32::from_str_radix(text, 16).ok();
        let mut fields = rest.split(':').skip(1).zip(self.numbers);
        fields.all(|(field, number)| {
            field.split(',').any(|range| {
                let (first, last) = range.split_once('-').unwrap_or((range, range));
                hex(first).is_some_and(|first| first <= number) && hex(last) >= Some(number)
            })
        })
    }

    pub(crate) fn is_intel(self) -> bool {
        self.maker == "intel"
    }

    pub(super) fn of_e_cores(self) -> Self {
        Self {
            maker: "atom",
            ..self
        }
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [first, second, _] = self.numbers;
        write!(f, "{}:{first:x}:{second:x}", self.maker)
    }
}

#[cfg(target_arch = "x86_64")]
impl Identity {
    pub(crate) fn of_this_cpu() -> Option<Self> {
        // A hypervisor traps each `cpuid`, and a listing asks for every name.
        static FOUND: OnceLock<Option<Identity>> = OnceLock::new();
        *FOUND.get_or_init(Self::from_cpuid)
    }

    fn from_cpuid() -> Option<Self> {
        let cpu = rpapi_machine::x86_signature();
        let maker = match cpu.vendor {
            rpapi_machine::Vendor::Intel => "intel",
            rpapi_machine::Vendor::Amd => "amd",
            // Hygon's family, which Linux drives as a Zen.
            _ if cpu.family == 0x18 => "amd",
            _ => return None,
        };
        let numbers = [cpu.family, cpu.model, cpu.stepping];
        Some(Self { maker, numbers })
    }

    /// All types of core give the same model, so only the kernel's name for them tells.
    pub(super) fn of_core_type(pmu_name: &str, _first_cpu: u32) -> Option<Self> {
        let cpu = Self::of_this_cpu()?;
        let maker = match pmu_name {
            "cpu" | "cpu_core" => cpu.maker,
            "cpu_atom" => "atom",
            "cpu_lowpower" => "lowpower",
            _ => return None,
        };
        Some(Self { maker, ..cpu })
    }
}

#[cfg(target_arch = "aarch64")]
impl Identity {
    pub(crate) fn of_this_cpu() -> Option<Self> {
        let mut midr = 0;
        // SAFETY: the call has no preconditions.
        if unsafe { libc::getauxval(libc::AT_HWCAP) } & libc::HWCAP_CPUID != 0 {
            // SAFETY: with HWCAP_CPUID the kernel answers for this register.
            unsafe {
                std::arch::asm!("mrs {}, midr_el1", out(reg) midr, options(nomem, nostack, preserves_flags))
            };
        }
        Some(Self::from_midr(midr))
    }

    pub(super) fn of_core_type(_pmu_name: &str, first_cpu: u32) -> Option<Self> {
        let path = format!("/sys/devices/system/cpu/cpu{first_cpu}/regs/identification/midr_el1");
        let text = std::fs::read_to_string(path)
            .inspect_err(shortage::note)
            .unwrap_or_default();
        let midr = u64::from_str_radix(text.trim().trim_start_matches("0x"), 16);
        Some(Self::from_midr(midr.unwrap_or(0)))
    }

    /// Zero stands for a core that does not say what it is.
    fn from_midr(midr: u64) -> Self {
        let numbers = [midr >> 24 & 0xff, midr >> 4 & 0xfff, midr >> 20 & 0xf];
        Self {
            maker: "arm",
            numbers: numbers.map(|number| number as u32),
        }
    }
}

/// Whether the CPU is a hybrid that is newer than its kernel, which then drives all cores as one PMU.
pub(super) fn kernel_mixes_core_types() -> bool {
    #[cfg(target_arch = "x86_64")]
    if std::arch::x86_64::__cpuid_count(7, 0).edx & 1 << 15 != 0 {
        return shortage::exists(Pmu::path(Pmu::CPU, "type"));
    }
    false
}

/// Whether every core has this event of the Arm architecture. The kernel opens any number, and one
/// that the core lacks counts zero, but it lists in sysfs those that the core says it has. Cores
/// with events of another design, such as Apple's, have no such list.
pub(super) fn arm_cores_have(event: &str) -> bool {
    static LISTS: OnceLock<Vec<PathBuf>> = OnceLock::new();
    let cores = || shortage::checked(|| Pmu::names(|name| name.starts_with("armv")));
    if LISTS.get().is_none()
        && let Ok(cores) = cores()
    {
        LISTS.get_or_init(|| cores.iter().map(|core| Pmu::path(core, "events")).collect());
    }
    let file = event.to_ascii_lowercase();
    let lists = LISTS.get().filter(|lists| !lists.is_empty());
    lists.is_some_and(|lists| lists.iter().all(|list| shortage::exists(list.join(&file))))
}
