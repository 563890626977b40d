//! `coretemp`: every sensor of the kernel's hwmon class, in the kernel's units.

#![forbid(unsafe_code)]

use std::path::Path;

use rpapi_kit::{About, Event, Meaning, Result};
use rpapi_os::file::{exists, text};

use crate::file::CounterFile;
use crate::folder::{entries, split_at_number};
use crate::sources::{Sysfs, SysfsValue, is_listed};

/// The word that a sensor's files begin with, its unit, and what it measures.
const SENSORS: [(&str, &str, &str); 8] = [
    ("temp", "millidegrees C", "Temperature"),
    ("in", "mV", "Voltage"),
    ("fan", "RPM", "Speed"),
    ("curr", "mA", "Current"),
    ("power", "uW", "Power"),
    ("energy", "uJ", "Energy"),
    ("humidity", "millipercent", "Relative humidity"),
    ("freq", "Hz", "Frequency"),
];

/// The `coretemp` component.
pub fn coretemp() -> Sysfs {
    Sysfs::new(
        About::new("coretemp", "Temperatures and other sensors of the machine"),
        events,
        crate::lmsensors::IF_NONE,
    )
}

fn events(root: &Path) -> Result<Vec<Event<SysfsValue>>> {
    let mut events = Vec::new();
    for (chip, mut folder) in entries(&root.join("class/hwmon"))? {
        // Old drivers keep their files with the device.
        if !exists(folder.join("name"))? && exists(folder.join("device/name"))? {
            folder.push("device");
        }
        let driver = text(folder.join("name"))?.unwrap_or_else(|| chip.clone());
        for (file, path) in entries(&folder)? {
            let (word, Some(number), reading @ ("_input" | "_average")) = split_at_number(&file)
            else {
                continue;
            };
            let Some((_, unit, quantity)) = SENSORS.into_iter().find(|known| known.0 == word)
            else {
                continue;
            };
            let sensor = format!("{word}{number}");
            let label = text(folder.join(format!("{sensor}_label")))?.unwrap_or(sensor);
            let averaged = if reading == "_input" {
                ""
            } else {
                ", averaged"
            };
            let text = format!("{quantity} of {label}, by {driver}{averaged}");
            // Reading every sensor would take long, and wake the devices that sleep.
            let listed = is_listed(&CounterFile::open(&path))?;
            let ceiling = u64::MAX;
            let (source, meaning) = match word {
                "energy" => (SysfsValue::Count { path, ceiling }, Meaning::Count),
                _ => (SysfsValue::Gauge(path), Meaning::Level),
            };
            let mut event = Event::new(format!("{chip}:{file}"), text, source);
            event.listed = listed;
            events.push(event.unit(unit).meaning(meaning));
        }
    }
    Ok(events)
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use rpapi_kit::{Component, ErrorKind};

    use super::*;
    use crate::sample::{Tree, listed, open, read};

    fn machine() -> Tree {
        let tree = Tree::new();
        for (file, text) in [
            ("hwmon2/name", "coretemp"),
            ("hwmon2/temp10_input", "-5000"),
            ("hwmon2/temp2_input", "47000"),
            ("hwmon2/temp2_label", "Core 0"),
            ("hwmon2/temp2_crit", "100000"),
            ("hwmon10/device/name", "old"),
            ("hwmon10/device/energy1_input", "0"),
            ("hwmon10/device/power1_average", "95000000"),
        ] {
            tree.put(format!("class/hwmon/{file}"), text);
        }
        tree
    }

    #[test]
    fn every_sensor_is_listed_with_its_label_and_unit() {
        let tree = machine();
        let coretemp = coretemp().under(tree.root());
        let names = [
            "hwmon2:temp2_input",
            "hwmon2:temp10_input",
            "hwmon10:energy1_input",
            "hwmon10:power1_average",
        ];
        assert_eq!(listed(&coretemp), names);
        let core = coretemp.events().unwrap().remove(0);
        assert_eq!(core.description, "Temperature of Core 0, by coretemp");
        assert_eq!(
            (&*core.unit, core.meaning),
            ("millidegrees C", Meaning::Level)
        );
        let values = read(&mut open(&coretemp, &names).unwrap());
        assert_eq!(values.unwrap(), [47_000, -5000, 0, 95_000_000]);
    }

    #[test]
    fn a_machine_without_sensors_says_so() {
        let error = coretemp().under(Tree::new().root()).events().unwrap_err();
        assert!(error.message().contains("has no sensor"));
    }

    /// A process's file stands in: like a device's, it fails when its owner has gone.
    #[test]
    fn a_sensor_that_vanishes_is_an_error_with_its_name() {
        let tree = machine();
        let mut device = Command::new("true").spawn().unwrap();
        let link = tree.root().join("class/hwmon/hwmon2/fan1_input");
        std::os::unix::fs::symlink(format!("/proc/{}/oom_score", device.id()), link).unwrap();
        let coretemp = coretemp().under(tree.root());
        let counters = open(&coretemp, &["hwmon2:fan1_input"]);
        device.wait().unwrap();

        let error = read::<1>(&mut counters.unwrap()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::CountsLost);
        assert!(error.message().contains("hwmon2/fan1_input gives no value"));
        let error = open(&coretemp, &["hwmon2:fan1_input"]).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::NoSuchEvent);
        assert!(!listed(&coretemp).contains(&"hwmon2:fan1_input".into()));
    }

    #[test]
    fn conforms() {
        let tree = machine();
        let energy = tree.root().join("class/hwmon/hwmon10/device/energy1_input");
        tree.check(coretemp(), &[], &energy);
    }
}
