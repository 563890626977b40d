//! How a CPU identifies itself, and the patterns by which `tables/cpus.txt` recognises it.

use std::fmt;
use std::sync::OnceLock;

use rpapi_engine::Result;
use rpapi_os::file;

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
    pub(super) fn of_core_type(pmu_name: &str, _first_cpu: u32) -> Result<Option<Self>> {
        let maker = match pmu_name {
            "cpu" | "cpu_core" => return Ok(Self::of_this_cpu()),
            "cpu_atom" => "atom",
            "cpu_lowpower" => "lowpower",
            _ => return Ok(None),
        };
        Ok(Self::of_this_cpu().map(|cpu| Self { maker, ..cpu }))
    }
}

#[cfg(target_arch = "aarch64")]
impl Identity {
    pub(crate) fn of_this_cpu() -> Option<Self> {
        let mut midr = 0;
        if rpapi_os::process::may_read_cpu_id() {
            // SAFETY: with HWCAP_CPUID the kernel answers for this register.
            unsafe {
                std::arch::asm!("mrs {}, midr_el1", out(reg) midr, options(nomem, nostack, preserves_flags))
            };
        }
        Some(Self::from_midr(midr))
    }

    pub(super) fn of_core_type(_pmu_name: &str, first_cpu: u32) -> Result<Option<Self>> {
        let path = format!("/sys/devices/system/cpu/cpu{first_cpu}/regs/identification/midr_el1");
        let text = file::text(path)?.unwrap_or_default();
        let midr = u64::from_str_radix(text.trim_start_matches("0x"), 16);
        Ok(Some(Self::from_midr(midr.unwrap_or(0))))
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
pub(super) fn kernel_mixes_core_types() -> Result<bool> {
    #[cfg(target_arch = "x86_64")]
    if std::arch::x86_64::__cpuid_count(7, 0).edx & 1 << 15 != 0 {
        return file::exists(Pmu::path(Pmu::CPU, "type"));
    }
    Ok(false)
}

/// For each type of core, the events of the Arm architecture that it has. The kernel opens any number,
/// and one that the core lacks counts zero, but it lists in sysfs those that the core says it has.
/// Cores with events of another design, such as Apple's, have no such list.
static ARM_EVENTS: OnceLock<Vec<Vec<String>>> = OnceLock::new();

pub(super) fn read_arm_events() -> Result<()> {
    let mut cores = Pmu::names()?;
    cores.retain(|name| name.starts_with("armv"));
    let lists = (cores.iter()).map(|core| file::names_in(&Pmu::path(core, "events")));
    let _ = ARM_EVENTS.set(lists.collect::<Result<_>>()?);
    Ok(())
}

/// Whether every core has this event, by what [`read_arm_events`] has found.
pub(super) fn arm_cores_have(event: &str) -> bool {
    let name = event.to_ascii_lowercase();
    let lists = ARM_EVENTS.get().filter(|lists| !lists.is_empty());
    lists.is_some_and(|lists| lists.iter().all(|list| list.contains(&name)))
}
