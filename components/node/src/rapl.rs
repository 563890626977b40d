//! `rapl`: the energy of each package, from the power PMU if this user may open it, or else from
//! powercap.

#![forbid(unsafe_code)]

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rpapi_kit::{About, Error, ErrorKind, Event, Meaning, Result};
use rpapi_os::file::text;

use crate::folder::split_at_number;
use crate::power_pmu::{self, MeterId};
use crate::powercap;
use crate::sources::{Sysfs, SysfsValue, is_listed};

/// PAPI's name, the PMU's, powercap's, and what uses the energy.
#[rustfmt::skip]
const DOMAINS: [(&str, &str, &str, &str); 5] = [
    ("PACKAGE_ENERGY", "energy-pkg", "package", "the whole"),
    ("DRAM_ENERGY", "energy-ram", "dram", "the memory"),
    ("PP0_ENERGY", "energy-cores", "core", "the cores"),
    ("PP1_ENERGY", "energy-gpu", "uncore", "the graphics"),
    ("PSYS_ENERGY", "energy-psys", "psys", "the platform"),
];

/// PAPI's name, the file of the package's zone, and what it is.
#[rustfmt::skip]
const RATINGS: [(&str, &str, &str); 2] = [
    ("THERMAL_SPEC", "constraint_0_max_power_uw", "Thermal design power"),
    ("MAXIMUM_POWER", "constraint_1_max_power_uw", "Highest power"),
];

const IF_ONE_CORE: &str = "on this CPU powercap has the energy of only one core; that of all needs \
                           the power_core PMU of Linux 6.14 or later, and root, CAP_PERFMON or \
                           kernel.perf_event_paranoid=0";

/// The `rapl` component.
pub fn rapl() -> Sysfs {
    Sysfs::new(
        About::new("rapl", "Energy of each processor package"),
        events,
        "there is no power PMU or RAPL zone; on an x86 machine that is not virtual, load the rapl \
         or intel_rapl_msr module",
    )
}

/// The ways to one domain of one package. Each has a part for every die, or for every core.
#[derive(Default)]
struct Ways {
    meters: Vec<MeterId>,
    zones: Vec<PathBuf>,
}

impl Ways {
    /// The first way that works, or else the last one with the reason.
    fn choose(self) -> (SysfsValue, Result<()>) {
        let has_meters = !self.meters.is_empty();
        let meters = SysfsValue::Meters(self.meters);
        let by_pmu = meters.probe();
        let is_final = by_pmu.as_ref().err().is_none_or(Error::is_shortage);
        if has_meters && (is_final || self.zones.is_empty()) {
            return (meters, by_pmu);
        }
        let (zones, step) = (self.zones, 1000);
        let zones = SysfsValue::Zones { zones, step };
        let by_files = zones.probe();
        (zones, by_files)
    }
}

/// The ways to each domain, by its place in `DOMAINS` and its package.
fn domains(root: &Path) -> Result<BTreeMap<(usize, u32), Ways>> {
    let mut found = BTreeMap::<_, Ways>::new();
    for (domain, (_, event, zone, _)) in DOMAINS.into_iter().enumerate() {
        // From Linux 6.14 on, each of AMD's cores has a meter.
        let meters = match power_pmu::meters(root, "power", event)? {
            None if zone == "core" => power_pmu::meters(root, "power_core", "energy-core")?,
            meters => meters,
        };
        let mut meters = meters.unwrap_or_default();
        if zone == "psys" {
            // There is one platform, whichever package is asked.
            meters.truncate(1);
        }
        for meter in meters {
            let ways = found.entry((domain, meter.package)).or_default();
            ways.meters.push(meter);
        }
    }
    // A zone's number is not its package's: `psys` may come between, and each die may have a zone.
    let mut package = None;
    for ((_, subzone), folder) in powercap::zones(root)? {
        let name = text(folder.join("name"))?.unwrap_or_default();
        let (word, number, _) = split_at_number(&name);
        if subzone.is_none() {
            package = number.or((word == "psys").then_some(0));
        }
        let word = word.trim_end_matches('-');
        let domain = DOMAINS.iter().position(|&(_, _, zone, _)| zone == word);
        if let Some(place) = domain.zip(package) {
            found.entry(place).or_default().zones.push(folder);
        }
    }
    Ok(found)
}

fn events(root: &Path) -> Result<Vec<Event<SysfsValue>>> {
    let (mut events, mut refusal, mut works) = (Vec::new(), None::<Error>, false);
    for ((domain, package), ways) in domains(root)? {
        let (name, _, zone, user) = DOMAINS[domain];
        let event = |name: &str, text: &str, source| {
            let text = format!("{text} of package {package}");
            Event::new(format!("{name}:PACKAGE{package}"), text, source)
        };
        if let ("package", [folder]) = (zone, &ways.zones[..]) {
            for (name, file, text) in RATINGS {
                let rating = event(name, text, SysfsValue::Millionths(folder.join(file)));
                if is_listed(&rating.key.probe())? {
                    events.push(rating.unit("W").meaning(Meaning::FloatLevel));
                }
            }
        }
        let (source, outcome) = ways.choose();
        works |= outcome.is_ok();
        let is_one_core = zone == "core"
            && matches!(source, SysfsValue::Zones { .. })
            && powercap::core_zone_is_one_core(root)?;
        let source = match is_one_core {
            true => SysfsValue::Refused(IF_ONE_CORE),
            false => source,
        };
        let mut energy = event(name, &format!("Energy used by {user}"), source).unit("nJ");
        energy.listed = is_listed(&outcome)? && !is_one_core;
        events.push(energy);
        refusal = refusal.or(outcome.err());
    }
    match refusal.filter(|_| !works) {
        Some(error) if error.kind() == ErrorKind::Permission => Err(Error::new(
            ErrorKind::Permission,
            "energy needs root, kernel.perf_event_paranoid=0, or read access to energy_uj under \
             /sys/class/powercap",
        )),
        Some(error) => Err(error),
        None => Ok(events),
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use super::*;
    use crate::sample::{Tree, listed, open, read};

    /// A power PMU whose package energy is event 0 of the PMU `pmu_type`.
    fn add_pmu(tree: &Tree, pmu_type: u32) {
        let put =
            |name, text: &str| tree.put(format!("bus/event_source/devices/power/{name}"), text);
        put("type", &pmu_type.to_string());
        put("cpumask", "0");
        put("events/energy-pkg", "event=0x00");
        put("events/energy-pkg.scale", "2.5e-10");
        tree.put("devices/system/cpu/cpu0/topology/physical_package_id", 0);
    }

    #[test]
    fn zones_are_matched_to_packages_by_name_and_dies_are_summed() {
        let tree = Tree::with_zones();
        tree.add_zone("2", "psys");
        tree.add_zone("9", "package-2-die-0");
        tree.add_zone("a", "package-2-die-1");
        let rapl = rapl().under(tree.root());
        let expected = "THERMAL_SPEC:PACKAGE0 MAXIMUM_POWER:PACKAGE0 PACKAGE_ENERGY:PACKAGE0 \
                        PACKAGE_ENERGY:PACKAGE1 PACKAGE_ENERGY:PACKAGE2 DRAM_ENERGY:PACKAGE1 \
                        PP0_ENERGY:PACKAGE0 PSYS_ENERGY:PACKAGE0";
        assert_eq!(listed(&rapl).join(" "), expected);

        for (zone, microjoules) in [("9", 3), ("a", 4), ("1:0", 50)] {
            tree.put(tree.zone(zone).join("energy_uj"), microjoules);
        }
        let events = [
            "PACKAGE_ENERGY:PACKAGE2",
            "DRAM_ENERGY:PACKAGE1",
            "THERMAL_SPEC:PACKAGE0",
        ];
        let mut counters = open(&rapl, &events).unwrap();
        assert_eq!(read(&mut counters).unwrap(), [7000, 50_000, 150]);
    }

    #[test]
    fn powercap_serves_when_the_pmu_does_not_open() {
        let tree = Tree::with_zones();
        add_pmu(&tree, 0x7fff_fff0);
        tree.put(tree.zone("0").join("energy_uj"), 12);
        let counters = open(&rapl().under(tree.root()), &["PACKAGE_ENERGY:PACKAGE0"]);
        assert_eq!(read(&mut counters.unwrap()).unwrap(), [12_000]);
    }

    /// The software PMU's clock stands in for the energy, at a count for each nanosecond.
    #[test]
    #[ignore = "needs the right to count a whole CPU"]
    fn counts_of_the_pmu_are_scaled_to_nanojoules() {
        let tree = Tree::new();
        add_pmu(&tree, 1);
        let began = Instant::now();
        let mut counters = match open(&rapl().under(tree.root()), &["PACKAGE_ENERGY:PACKAGE0"]) {
            Err(error) if error.kind() == ErrorKind::Permission => {
                assert!(error.message().contains("perf_event_paranoid=0"));
                panic!("skipped: this user may not count a whole CPU");
            }
            counters => counters.unwrap(),
        };
        std::thread::sleep(Duration::from_millis(40));
        let [nanojoules] = read(&mut counters).unwrap();
        let most = began.elapsed().as_nanos() as i64 / 4;
        // The two clocks may differ slightly in rate.
        assert!(
            (9_900_000..most + most / 100).contains(&nanojoules),
            "{nanojoules}"
        );
    }

    fn on_vendor(vendor: &str) -> Tree {
        let tree = Tree::with_zones();
        let cpu = format!("cpu:type:x86,ven{vendor}fam0019mod0001:feature:,0000");
        tree.put("devices/system/cpu/modalias", cpu);
        tree
    }

    #[test]
    fn amds_zone_of_one_core_does_not_stand_for_all() {
        const PP0: &str = "PP0_ENERGY:PACKAGE0";
        let trees = ["0000", "0002"].map(on_vendor);
        let [intel, amd] = trees.each_ref().map(|tree| rapl().under(tree.root()));
        assert!(open(&intel, &[PP0]).is_ok());
        let mut others = listed(&intel);
        others.retain(|name| name != PP0);
        assert_eq!(listed(&amd), others);
        let refusal = open(&amd, &[PP0]).err().unwrap();
        assert!(refusal.message().contains("only one core"), "{refusal}");
    }

    /// The software PMU's clock stands in for the energy of two cores, at 1 nJ for each nanosecond.
    #[test]
    #[ignore = "needs the right to count a whole CPU"]
    fn amds_cores_are_summed_where_each_has_a_meter() {
        let tree = on_vendor("0002");
        let put =
            |name, text| tree.put(format!("bus/event_source/devices/power_core/{name}"), text);
        put("type", "1");
        put("cpumask", "0-1");
        put("events/energy-core", "event=0x00");
        put("events/energy-core.scale", "1e-9");
        for cpu in 0..2 {
            tree.put(
                format!("devices/system/cpu/cpu{cpu}/topology/physical_package_id"),
                0,
            );
        }
        let meters = power_pmu::meters(tree.root(), "power_core", "energy-core")
            .unwrap()
            .unwrap();
        if SysfsValue::Meters(meters).probe().is_err() {
            panic!("skipped: this user may not count CPUs 0 and 1");
        }
        let mut counters = open(&rapl().under(tree.root()), &["PP0_ENERGY:PACKAGE0"]).unwrap();
        let began = Instant::now();
        std::thread::sleep(Duration::from_millis(20));
        let least = 2 * began.elapsed().as_nanos() as i64;
        let [nanojoules] = read(&mut counters).unwrap();
        assert!(nanojoules > least - least / 100, "{nanojoules}");
    }

    #[test]
    fn conforms() {
        let tree = Tree::with_zones();
        let events = ["THERMAL_SPEC:PACKAGE0", "PP0_ENERGY:PACKAGE0"];
        tree.check(rapl(), &events, &tree.zone("0:0").join("energy_uj"));
    }
}
