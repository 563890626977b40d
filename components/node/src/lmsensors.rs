//! `lmsensors`: the kernel's hwmon class under the names that libsensors gives, times 1000.

#![forbid(unsafe_code)]

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rpapi_kit::{About, Event, Meaning, Result};
use rpapi_os::file::{exists, if_present, text};

use crate::file::CounterFile;
use crate::folder::{entries, split_at_number};
use crate::sources::{Sysfs, SysfsValue, is_listed};

pub(crate) const IF_NONE: &str = "/sys/class/hwmon has no sensor; on a machine that is not \
                                  virtual, load its driver, such as coretemp or k10temp";

/// The word that a sensor's files begin with, the event's unit, and the kernel's units in 1000 of it.
const SENSORS: [(&str, &str, i64); 7] = [
    ("temp", "millidegrees C", 1000),
    ("in", "mV", 1000),
    ("fan", "0.001 RPM", 1),
    ("curr", "mA", 1000),
    ("power", "mW", 1_000_000),
    ("energy", "mJ", 1_000_000),
    ("humidity", "millipercent", 1000),
];

/// How the files end that are in their sensor's unit.
#[rustfmt::skip]
const READINGS: [&str; 14] = [
    "_input", "_average", "_lowest", "_highest", "_cap", "_min", "_max", "_crit", "_lcrit",
    "_emergency", "_min_hyst", "_max_hyst", "_crit_hyst", "_offset",
];

/// The `lmsensors` component.
pub(crate) fn lmsensors() -> Sysfs {
    let about = About::new(
        "lmsensors",
        "The machine's sensors, as lm-sensors names them",
    );
    Sysfs::new(about, events, IF_NONE)
}

fn events(root: &Path) -> Result<Vec<Event<SysfsValue>>> {
    let (mut events, mut names) = (Vec::new(), BTreeSet::new());
    for (_, mut folder) in entries(&root.join("class/hwmon"))? {
        let place = place(folder.join("device"))?;
        // Old drivers keep their files with the device.
        if !exists(folder.join("name"))? {
            folder.push("device");
        }
        let Some(driver) = text(folder.join("name"))? else {
            continue;
        };
        for (file, path) in entries(&folder)? {
            let (word, Some(number), end) = split_at_number(&file) else {
                continue;
            };
            let (unit, per) = match SENSORS.into_iter().find(|known| known.0 == word) {
                Some((_, unit, per)) if READINGS.contains(&end) => (unit, per),
                Some(_) if end.ends_with("_alarm") || end == "_fault" => ("", 1),
                _ => continue,
            };
            let sensor = format!("{word}{number}");
            let label = text(folder.join(format!("{sensor}_label")))?.unwrap_or(sensor);
            let name = format!("{driver}-{place}.{}.{file}", label.replace(' ', "_"));
            if names.insert(name.clone()) {
                // Reading every sensor would take long, and wake the devices that sleep.
                let (listed, times) = (is_listed(&CounterFile::open(&path))?, 1000);
                let text = format!("{file} of {label}, by {driver}, times 1000");
                let mut event = Event::new(name, text, SysfsValue::Scaled { path, times, per });
                event.listed = listed;
                events.push(event.unit(unit).meaning(Meaning::Level));
            }
        }
    }
    Ok(events)
}

/// A chip's bus and address, such as `pci-00c3`: those of the nearest device on a known bus.
fn place(mut device: PathBuf) -> Result<String> {
    // The limit ends a circle of links.
    for _ in 0..8 {
        let Some(name) = name_of_target(&device)? else {
            break;
        };
        let bus = name_of_target(&device.join("subsystem"))?.unwrap_or_default();
        if let Some(place) = place_on(&bus, &name) {
            return Ok(place);
        }
        device.push("device");
    }
    Ok("virtual-0".into())
}

fn name_of_target(link: &Path) -> Result<Option<String>> {
    let target = if_present(link.canonicalize())?;
    Ok(target.and_then(|path| Some(path.file_name()?.to_str()?.into())))
}

fn place_on(bus: &str, device: &str) -> Option<String> {
    let parts: Vec<_> = device.split([':', '.', '-']).collect();
    let number = |index: usize, radix| u32::from_str_radix(parts.get(index)?, radix).ok();
    let (decimal, hex) = (|index| number(index, 10), |index| number(index, 16));
    Some(match bus {
        "platform" => {
            let id = decimal(1).filter(|_| !device.contains([':', '-']));
            format!("isa-{:04x}", id.unwrap_or(0))
        }
        "pci" => {
            let address = hex(0)? << 16 | hex(1)? << 8 | hex(2)? << 3 | hex(3)?;
            format!("pci-{address:04x}")
        }
        "i2c" => format!("i2c-{}-{:02x}", decimal(0)?, hex(1)?),
        "hid" => format!("hid-{}-{:x}", hex(0)?, hex(3)?),
        "scsi" => {
            let address = (decimal(1)? << 8).wrapping_add(decimal(2)? << 4 | hex(3)?);
            format!("scsi-{}-{address:x}", decimal(0)?)
        }
        "acpi" => "acpi-0".into(),
        _ => return None,
    })
}

/// The suite `sensors` compares names and values with those of libsensors.
#[test]
fn conforms_though_two_chips_have_one_name() {
    let tree = crate::sample::Tree::new();
    for chip in 0..2 {
        tree.put(format!("class/hwmon/hwmon{chip}/name"), "acpitz");
        tree.put(format!("class/hwmon/hwmon{chip}/temp1_input"), 40_000);
    }
    let lmsensors = lmsensors().under(tree.root());
    let names = crate::sample::listed(&lmsensors);
    assert_eq!(names, ["acpitz-virtual-0.temp1.temp1_input"]);
    let suite = rpapi_conformance::Suite::of(lmsensors);
    suite.run().assert_passed();
}
