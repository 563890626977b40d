//! `powercap`: the energy and the power limits of the kernel's RAPL zones.

#![forbid(unsafe_code)]

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rpapi_kit::{About, ErrorKind, Event, Meaning, Result};
use rpapi_os::file::{exists, text};

use crate::folder::entries;
use crate::sources::{Sysfs, SysfsValue, is_listed};

/// The kernel uses this name for AMD's processors too.
const CONTROL_TYPE: &str = "intel-rapl";

/// The levels of a zone: the event, its file, its unit, and what it is.
#[rustfmt::skip]
const GAUGES: [(&str, &str, &str, &str); 8] = [
    ("MAX_ENERGY_RANGE_UJ", "max_energy_range_uj", "uJ", "Range of the energy counter"),
    ("MAX_POWER_A_UW", "constraint_0_max_power_uw", "uW", "Highest long-term power limit"),
    ("POWER_LIMIT_A_UW", "constraint_0_power_limit_uw", "uW", "Long-term power limit"),
    ("TIME_WINDOW_A_US", "constraint_0_time_window_us", "us", "Window of the long-term limit"),
    ("MAX_POWER_B_UW", "constraint_1_max_power_uw", "uW", "Highest short-term power limit"),
    ("POWER_LIMIT_B_UW", "constraint_1_power_limit_uw", "uW", "Short-term power limit"),
    ("TIME_WINDOW_B", "constraint_1_time_window_us", "us", "Window of the short-term limit"),
    ("ENABLED", "enabled", "", "Whether limits are enforced"),
];

/// Each zone's folder, by its number and, for a subzone, its number within that.
pub(crate) type Zones = BTreeMap<(u32, Option<u32>), PathBuf>;

/// The `powercap` component.
pub fn powercap() -> Sysfs {
    Sysfs::new(
        About::new("powercap", "Energy and power limits of the processors"),
        events,
        "/sys/class/powercap has no RAPL zone; on an x86 machine that is not virtual, load the \
         intel_rapl_msr module",
    )
}

pub(crate) fn zones(root: &Path) -> Result<Zones> {
    let mut zones = Zones::new();
    add_zones(&root.join("class/powercap"), &mut zones)?;
    Ok(zones)
}

/// Whether a zone called `core` stands for a single core, and not for all of its package. AMD's and
/// Hygon's CPUs have a counter in each core, and the kernel reads just one of them.
pub(crate) fn core_zone_is_one_core(root: &Path) -> Result<bool> {
    let cpu = text(root.join("devices/system/cpu/modalias"))?.unwrap_or_default();
    Ok(cpu.contains(",ven0002") || cpu.contains(",ven0009"))
}

/// Zones lie inside their control type and their parent, and the class has a link to each.
fn add_zones(folder: &Path, zones: &mut Zones) -> Result<()> {
    for (name, path) in entries(folder)? {
        let is_new = |id| !zones.contains_key(id) && zones.insert(*id, path.clone()).is_none();
        if name == CONTROL_TYPE || zone_id(&name).as_ref().is_some_and(is_new) {
            add_zones(&path, zones)?;
        }
    }
    Ok(())
}

fn zone_id(name: &str) -> Option<(u32, Option<u32>)> {
    let number = |digits| u32::from_str_radix(digits, 16).ok();
    let numbers = name.strip_prefix(CONTROL_TYPE)?.strip_prefix(':')?;
    Some(match numbers.split_once(':') {
        Some((zone, subzone)) => (number(zone)?, Some(number(subzone)?)),
        None => (number(numbers)?, None),
    })
}

fn events(root: &Path) -> Result<Vec<Event<SysfsValue>>> {
    let mut events = Vec::new();
    for (id, folder) in zones(root)? {
        let suffix = match id {
            (zone, Some(subzone)) => format!("ZONE{zone}_SUBZONE{subzone}"),
            (zone, None) => format!("ZONE{zone}"),
        };
        let mut zone = text(folder.join("name"))?.unwrap_or_else(|| suffix.clone());
        if zone == "core" && core_zone_is_one_core(root)? {
            zone += " (a single one)";
        }
        let event = |name: &str, text: &str, source| {
            Event::new(
                format!("{name}:{suffix}"),
                format!("{text}, in {zone}"),
                source,
            )
        };
        if exists(folder.join("energy_uj"))? {
            let zones = vec![folder.clone()];
            let source = SysfsValue::Zones { zones, step: 1 };
            let mut energy = event("ENERGY_UJ", "Energy used", source).unit("uJ");
            energy.listed = is_listed(&energy.key.probe())?;
            events.push(energy);
        }
        for (name, file, unit, text) in GAUGES {
            let mut gauge = event(name, text, SysfsValue::Gauge(folder.join(file)));
            gauge.writable = name.starts_with("POWER_LIMIT") || name.starts_with("TIME_WINDOW");
            gauge.listed = match gauge.key.probe() {
                Err(error) if error.kind() == ErrorKind::NoSuchEvent => continue,
                outcome => is_listed(&outcome)?,
            };
            events.push(gauge.unit(unit).meaning(Meaning::Level));
        }
        let name = event("NAME", "Always 0; it only names the zone", SysfsValue::Zero);
        events.push(name.meaning(Meaning::Level));
    }
    Ok(events)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use rpapi_kit::Counters;

    use super::*;
    use crate::sample::{Tree, listed, open, read};

    #[test]
    fn zones_and_subzones_have_papis_names() {
        let tree = Tree::with_zones();
        let names = listed(&powercap().under(tree.root()));
        let of = |zone: &str| -> Vec<_> {
            let names = names.iter().filter_map(|name| name.strip_suffix(zone));
            names.collect()
        };
        let package = "ENERGY_UJ MAX_ENERGY_RANGE_UJ MAX_POWER_A_UW POWER_LIMIT_A_UW \
                       TIME_WINDOW_A_US MAX_POWER_B_UW POWER_LIMIT_B_UW TIME_WINDOW_B ENABLED NAME";
        assert_eq!(of(":ZONE0").join(" "), package);
        assert_eq!(
            of(":ZONE1_SUBZONE0"),
            ["ENERGY_UJ", "MAX_ENERGY_RANGE_UJ", "ENABLED", "NAME"]
        );
    }

    #[test]
    fn energy_that_cannot_be_read_is_not_listed_and_says_why() {
        let tree = Tree::with_zones();
        tree.put(tree.zone("1").join("energy_uj"), "");
        let powercap = powercap().under(tree.root());
        let mut names = listed(&powercap);
        names.extend(listed(&crate::rapl().under(tree.root())));
        names.retain(|name| name.starts_with("ENERGY_UJ") || name.starts_with("PACKAGE"));
        let expected = "ENERGY_UJ:ZONE0 ENERGY_UJ:ZONE0_SUBZONE0 ENERGY_UJ:ZONE1_SUBZONE0 \
                        PACKAGE_ENERGY:PACKAGE0";
        assert_eq!(names.join(" "), expected);
        let error = open(&powercap, &["ENERGY_UJ:ZONE1"]).err().unwrap();
        assert!(error.message().contains("intel-rapl:1/energy_uj"));
    }

    #[test]
    fn only_a_limit_that_has_changed_is_written() {
        let tree = Tree::with_zones();
        let limits = ["POWER_LIMIT_A_UW:ZONE0", "POWER_LIMIT_B_UW:ZONE0"];
        let mut counters = open(&powercap().under(tree.root()), &limits).unwrap();
        let file = |n| {
            tree.zone("0")
                .join(format!("constraint_{n}_power_limit_uw"))
        };
        fs::remove_file(file(1)).unwrap();
        counters.write(0, 90_000_000.into()).unwrap();
        counters.write(1, 180_000_000.into()).unwrap();
        assert_eq!(fs::read_to_string(file(0)).unwrap(), "90000000");
        assert_eq!(read(&mut counters).unwrap(), [90_000_000, 180_000_000]);

        let gone = counters.write(1, 1.into()).unwrap_err();
        assert!(gone.message().contains("constraint_1_power_limit_uw"));
        let negative = counters.write(0, (-1).into()).unwrap_err();
        assert_eq!(negative.kind(), ErrorKind::InvalidArgument);
    }

    #[test]
    fn conforms() {
        let tree = Tree::with_zones();
        let events = ["ENERGY_UJ:ZONE0", "POWER_LIMIT_A_UW:ZONE0"];
        tree.check(powercap(), &events, &tree.zone("0").join("energy_uj"));
    }
}
