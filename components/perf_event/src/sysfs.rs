//! The PMUs that the kernel describes in sysfs.

#![forbid(unsafe_code)]

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rpapi_engine::Result;
pub(crate) use rpapi_os::file::text;
use rpapi_os::file::{exists, names_in};

const DEVICES: &str = "/sys/bus/event_source/devices";

/// The entry of `folder` that a user means by `name`, in any letter case. It never lies elsewhere.
pub(crate) fn entry(folder: &Path, name: &str) -> Result<Option<PathBuf>> {
    if name.is_empty() || name.starts_with('.') || name.contains('/') {
        return Ok(None);
    }
    let exact = folder.join(name);
    if exists(&exact)? {
        return Ok(Some(exact));
    }
    let mut names = names_in(folder)?.into_iter();
    let found = names.find(|other| other.eq_ignore_ascii_case(name));
    Ok(found.map(|name| folder.join(name)))
}

/// The CPUs in a file of the form `0-3,8`.
pub(crate) fn cpu_list(path: impl AsRef<Path>) -> Result<Option<Vec<i32>>> {
    let cpus = text(path)?.and_then(|list| rpapi_machine::parse_cpu_list(&list));
    Ok(cpus.map(|cpus| cpus.into_iter().map(u32::cast_signed).collect()))
}

pub(crate) fn online_cpus() -> Result<Option<Vec<i32>>> {
    cpu_list("/sys/devices/system/cpu/online")
}

/// The number of the package that holds an online CPU.
pub(crate) fn package_of(cpu: i32) -> Result<Option<String>> {
    text(format!(
        "/sys/devices/system/cpu/cpu{cpu}/topology/physical_package_id"
    ))
}

/// A PMU: a source of perf events.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Pmu {
    pub(crate) name: String,
    /// The `type` of its events.
    pub(crate) kind: u32,
}

impl Pmu {
    /// The name of the cores' PMU on x86-64, unless they are of several types.
    pub(crate) const CPU: &str = "cpu";

    /// The PMUs whose names are `wanted`, in the order of those.
    pub(crate) fn matching(wanted: impl Fn(&str) -> Result<bool>) -> Result<Vec<Self>> {
        let mut found = Vec::new();
        for name in Self::names()? {
            if wanted(&name)?
                && let Some(kind) = text(Self::path(&name, "type"))?
                && let Ok(kind) = kind.parse()
            {
                found.push(Self { name, kind });
            }
        }
        Ok(found)
    }

    pub(crate) fn all() -> Result<Vec<Self>> {
        Self::matching(|_| Ok(true))
    }

    /// The name of every PMU. No file is opened for it.
    pub(crate) fn names() -> Result<Vec<String>> {
        names_in(Path::new(DEVICES))
    }

    /// The PMU of a CPU whose cores are all alike, or all alike but for those that are offline.
    pub(crate) fn of_cores() -> Result<Option<Self>> {
        for pmu in Self::matching(Self::is_of_cores)? {
            if text(pmu.file("cpus"))?.is_none_or(|cpus| !cpus.is_empty()) {
                return Ok(Some(pmu));
            }
        }
        Ok(None)
    }

    /// The PMU with this `type`. Servers have hundreds, and libpfm thousands of names for them.
    pub(crate) fn of_kind(kind: u32) -> Result<Option<&'static Self>> {
        static KNOWN: OnceLock<Vec<Pmu>> = OnceLock::new();
        let known = match KNOWN.get() {
            Some(known) => known,
            None => Self::all().map(|all| KNOWN.get_or_init(|| all))?,
        };
        Ok(known.iter().find(|pmu| pmu.kind == kind))
    }

    pub(crate) fn path(name: &str, file: &str) -> PathBuf {
        [DEVICES, name, file].iter().collect()
    }

    pub(crate) fn file(&self, file: &str) -> PathBuf {
        Self::path(&self.name, file)
    }

    pub(crate) fn is_of_cores(name: &str) -> Result<bool> {
        Ok(name == Self::CPU || exists(Self::path(name, "cpus"))?)
    }

    /// Whether it counts a part of the machine, not a thread. It then says through which CPUs.
    pub(crate) fn is_uncore(name: &str) -> Result<bool> {
        Ok(exists(Self::path(name, "cpumask"))? && !Self::is_of_cores(name)?)
    }

    /// One CPU for each copy of an uncore PMU. They change as CPUs go offline.
    pub(crate) fn cpumask(&self) -> Result<Vec<i32>> {
        Ok(cpu_list(self.file("cpumask"))?.unwrap_or_default())
    }

    /// The names of its events, without the files that describe them further.
    pub(crate) fn events(&self) -> Result<Vec<String>> {
        let mut names = names_in(&self.file("events"))?;
        names.retain(|name| !is_annotation(name));
        Ok(names)
    }

    /// The file that defines one of its events.
    pub(crate) fn event(&self, name: &str) -> Result<Option<PathBuf>> {
        Ok(entry(&self.file("events"), name)?.filter(|_| !is_annotation(name)))
    }
}

fn is_annotation(file: &str) -> bool {
    file.rsplit_once('.').is_some_and(|(_, ending)| {
        ["scale", "unit", "per-pkg", "snapshot"]
            .iter()
            .any(|known| known.eq_ignore_ascii_case(ending))
    })
}

/// The name that the numbered copies of a PMU share: `uncore_imc` for `uncore_imc_3`. Some Arm
/// PMUs are numbered by their address.
pub(crate) fn family(name: &str) -> &str {
    let is_number = |text: &str| {
        text.bytes().all(|byte| byte.is_ascii_hexdigit())
            && text.bytes().any(|byte| byte.is_ascii_digit())
    };
    match name.rsplit_once('_') {
        Some((family, number)) if is_number(number) => family,
        _ => name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_number_is_left_out_of_a_family_name() {
        assert_eq!(family("uncore_imc_11"), "uncore_imc");
        assert_eq!(family("smmuv3_pmcg_ff88840"), "smmuv3_pmcg");
        assert_eq!(family("amd_l3"), "amd_l3");
        assert_eq!(family("amd_df"), "amd_df");
    }

    #[test]
    fn a_name_cannot_leave_its_folder() {
        let find = |name| entry(Path::new("/proc/self"), name).unwrap();
        assert_eq!(find("STATUS"), Some("/proc/self/status".into()));
        for name in ["", ".", "..", "../self", "/proc", "fd/0"] {
            assert_eq!(find(name), None, "{name}");
        }
    }
}
