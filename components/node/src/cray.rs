//! `cray_pm`, the power counters of a Cray node, and `cray_cassini`, the counters of its Slingshot
//! adapters.

#![forbid(unsafe_code)]

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rpapi_kit::{About, Event, Meaning, Result};
use rpapi_os::file::exists;

use crate::folder::entries;
use crate::sources::{Sysfs, SysfsValue, is_listed};
use crate::stamped::Stamped;

pub(crate) const IF_NO_POWER: &str =
    "/sys/cray/pm_counters has no counters; run on a compute node of an HPE Cray system";
pub(crate) const IF_NO_ADAPTER: &str =
    "/sys/class/cxi has no Slingshot adapter with counters; if there is one, load its driver";

/// The `cray_pm` component.
pub(crate) fn cray_pm() -> Sysfs {
    let about = About::new("cray_pm", "Energy and power of a Cray node and its parts");
    Sysfs::new(about, power_events, IF_NO_POWER)
}

/// The `cray_cassini` component. It starts late, since an adapter has over a thousand counters.
pub(crate) fn cray_cassini() -> Sysfs {
    let about = About::new("cray_cassini", "Counters of the Slingshot adapters");
    Sysfs::new(about.starts_late(), adapter_events, IF_NO_ADAPTER)
}

/// How a file's name ends, the event's stem, what follows the number, and what it is.
const QUANTITIES: [(&str, &str, &str, &str); 3] = [
    ("energy", "PM_ENERGY", " J", "Energy"),
    ("power", "PM_POWER", " W", "Power"),
    ("power_cap", "PM_POWER_CAP", " W", "Power limit (0 if none)"),
];

fn power_events(root: &Path) -> Result<Vec<Event<SysfsValue>>> {
    let folder = root.join("cray/pm_counters");
    let freshness = folder.join("freshness");
    let freshness = exists(&freshness)?.then_some(freshness);
    let mut events = Vec::new();
    for (file, path) in entries(&folder)? {
        for (end, stem, follower, what) in QUANTITIES {
            let part = match file.strip_suffix(end).map(|it| it.trim_end_matches('_')) {
                Some("") => "node",
                Some(part) => part,
                None => continue,
            };
            let source = Stamped {
                paths: vec![path.clone()],
                follower,
                is_count: end == "energy",
                freshness: freshness.clone(),
            };
            let name = format!("{stem}:{}", part.replace("accel", "acc").to_uppercase());
            let mut event = event(name, format!("{what}, of the part called {part}"), source);
            event.listed = is_listed(&event.key.probe())?;
            events.push(event.unit(follower.trim()));
        }
    }
    Ok(events)
}

/// Each counter is listed once, as the sum over the adapters.
fn adapter_events(root: &Path) -> Result<Vec<Event<SysfsValue>>> {
    let mut counters = BTreeMap::<String, Vec<(String, PathBuf)>>::new();
    for (adapter, folder) in entries(&root.join("class/cxi"))? {
        let Some(number) = adapter.strip_prefix("cxi") else {
            continue;
        };
        for (name, path) in entries(&folder.join("device/telemetry"))? {
            // `ALL-in-binary` holds them all at once.
            if !name.contains('-') {
                let adapters = counters.entry(name).or_default();
                adapters.push((number.into(), path));
            }
        }
    }
    let mut events = Vec::new();
    for (name, adapters) in counters {
        let source = |paths| Stamped {
            paths,
            follower: "@",
            is_count: !name.contains("in_use"),
            freshness: None,
        };
        let all = source(adapters.iter().map(|(_, path)| path.clone()).collect());
        let text = format!("The counter {name}, summed over the adapters; add :device=N for cxiN");
        events.push(event(name.to_uppercase(), text, all));
        for (number, path) in adapters {
            let one = format!("{}:device={number}", name.to_uppercase());
            let text = format!("The counter {name} of cxi{number}");
            events.push(event(one, text, source(vec![path])).unlisted());
        }
    }
    Ok(events)
}

fn event(name: String, text: String, source: Stamped) -> Event<SysfsValue> {
    let meaning = match source.is_count {
        true => Meaning::Count,
        false => Meaning::Level,
    };
    Event::new(name, text, SysfsValue::Stamped(source)).meaning(meaning)
}

#[cfg(test)]
mod tests {
    use rpapi_kit::Counters;

    use super::*;
    use crate::sample::{Tree, listed, open, read};

    const ENERGY: &str = "cray/pm_counters/energy";
    const SENT: &str = "class/cxi/cxi0/device/telemetry/hni_pkts_sent_by_tc_0";

    fn machine() -> Tree {
        let tree = Tree::new();
        for (file, text) in [
            ("accel0_energy", "70 J 1700000000000000 us"),
            ("accel0_power_cap", "0 W"),
            ("cpu0_temp", "45 C 1700000000000000 us"),
            ("cpu_power", "95 W 1700000000000000 us"),
            ("energy", "123456789 J 1700000000000000 us"),
            ("freshness", "812"),
            ("memory_energy", "5 J"),
            ("power", "640 W"),
            ("raw_scan_hz", "10"),
        ] {
            tree.put(format!("cray/pm_counters/{file}"), text);
        }
        tree.put(SENT, "100@1700000000.5");
        for (file, text) in [
            ("ALL-in-binary", ""),
            ("hni_pkts_sent_by_tc_0", "20@1700000000.5"),
            ("pct_spt_in_use", "3@1700000000.5"),
        ] {
            tree.put(format!("class/cxi/cxi1/device/telemetry/{file}"), text);
        }
        tree
    }

    #[test]
    fn each_part_of_the_node_has_its_events() {
        let tree = machine();
        let names = [
            "PM_ENERGY:ACC0",
            "PM_POWER_CAP:ACC0",
            "PM_POWER:CPU",
            "PM_ENERGY:NODE",
            "PM_ENERGY:MEMORY",
            "PM_POWER:NODE",
        ];
        let power = cray_pm().under(tree.root());
        assert_eq!(listed(&power), names);
        let values = read(&mut open(&power, &names).unwrap());
        assert_eq!(values.unwrap(), [70, 0, 95, 123_456_789, 5, 640]);
    }

    #[test]
    fn another_unit_or_a_reset_is_an_error() {
        let tree = machine();
        let mut counters = open(&cray_pm().under(tree.root()), &["PM_ENERGY:NODE"]).unwrap();
        read::<1>(&mut counters).unwrap();
        for (line, complaint) in [
            ("999999999 mJ", "no value"),
            ("", "no value"),
            ("4 J", "fell"),
        ] {
            tree.put(ENERGY, line);
            let error = read::<1>(&mut counters).unwrap_err();
            assert!(error.message().contains(complaint), "{error}");
        }
        counters.start().unwrap();
        assert_eq!(read(&mut counters).unwrap(), [4]);
    }

    #[test]
    fn adapters_are_summed_and_a_reset_of_one_is_seen() {
        let tree = machine();
        let cassini = cray_cassini().under(tree.root());
        let (sum, level) = ("HNI_PKTS_SENT_BY_TC_0", "PCT_SPT_IN_USE");
        assert_eq!(listed(&cassini), [sum, level]);
        let names = [sum, "HNI_PKTS_SENT_BY_TC_0:device=1", level];
        let mut counters = open(&cassini, &names).unwrap();
        assert_eq!(read(&mut counters).unwrap(), [120, 20, 3]);
        tree.put("class/cxi/cxi1/device/telemetry/pct_spt_in_use", "1@2.0");
        assert_eq!(read(&mut counters).unwrap(), [120, 20, 1]);
        tree.put(SENT.replace("cxi0", "cxi1"), "900@2.0");
        tree.put(SENT, "0@2.0");
        let error = read::<3>(&mut counters).unwrap_err();
        assert!(error.message().contains("cxi0"), "{error}");
    }

    #[test]
    fn both_conform() {
        let tree = machine();
        let events = ["PM_ENERGY:NODE", "PM_POWER:NODE"];
        tree.check_with(cray_pm(), &events, &tree.root().join(ENERGY), " J 5 us");
        tree.check_with(cray_cassini(), &[], &tree.root().join(SENT), "@5.0");
    }
}
