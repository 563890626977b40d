//! `amd_smi` and `rocm_smi`: the sensors of AMD's GPUs, from the files that AMD's two libraries
//! read. The components differ in their names and units, as those libraries do.

#![forbid(unsafe_code)]

pub(crate) mod table;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use rpapi_kit::{About, Event, Meaning, Result};
use rpapi_os::file::{exists, if_present, text};
use table::Field;

use crate::file::{CounterFile, parse};
use crate::folder::{entries, split_at_number};
use crate::sources::{Sysfs, SysfsValue, is_listed};

pub(crate) const IF_NONE: &str =
    "no AMD GPU was found in /sys/class/drm; if there is one, load the amdgpu driver";

/// The `amd_smi` component.
pub(crate) fn amd_smi() -> Sysfs {
    let about = About::new("amd_smi", "Sensors of AMD's GPUs, in AMD SMI's units");
    Sysfs::new(about.starts_late(), |root| events(root, amd), IF_NONE)
}

/// The `rocm_smi` component.
pub(crate) fn rocm_smi() -> Sysfs {
    let about = About::new("rocm_smi", "Sensors of AMD's GPUs, in ROCm SMI's units");
    Sysfs::new(about.starts_late(), |root| events(root, rocm), IF_NONE)
}

/// The field, the event's name and unit, and what it is.
#[rustfmt::skip]
const FIELDS: [(Field, &str, &str, &str); 5] = [
    (Field::AveragePower, "power_average", "W", "Average power"),
    (Field::CurrentPower, "power_current", "W", "Present power"),
    (Field::GfxActivity, "gfx_activity", "%", "Activity of the compute engine"),
    (Field::UmcActivity, "umc_activity", "%", "Activity of the memory controller"),
    (Field::MmActivity, "mm_activity", "%", "Activity of the multimedia engine"),
];

/// The driver's file, the clock's names in `amd_smi` and `rocm_smi`, and what it is.
const CLOCKS: [(&str, &str, &str, &str); 2] = [
    ("pp_dpm_sclk", "sys", "System", "Compute clock"),
    ("pp_dpm_mclk", "mem", "Memory", "Memory clock"),
];

fn amd(gpu: &mut Gpu) -> Result<()> {
    gpu.add_energy("energy_consumed")?;
    for (field, name, unit, what) in FIELDS {
        let source = SysfsValue::GpuTable(gpu.folder.join("gpu_metrics"), field);
        gpu.add((name, ""), unit, what, source)?;
    }
    gpu.add_power_caps("")?;
    for (name, sensor, what, path) in gpu.temperatures()? {
        let (times, per) = (1, 1000);
        let source = SysfsValue::Scaled { path, times, per };
        let qualifier = format!(":sensor={sensor}");
        gpu.add((name, &qualifier), "degrees C", &what, source.clone())?;
        // PAPI has spelled these in two ways.
        let other = format!("{name}_sensor={sensor}");
        if let Some(event) = gpu.add((&other, ""), "degrees C", &what, source)? {
            event.listed = false;
        }
    }
    for (file, clock, _, what) in CLOCKS {
        let source = SysfsValue::GpuClock(gpu.folder.join(file), 1);
        gpu.add((&format!("clk_{clock}_current"), ""), "MHz", what, source)?;
    }
    gpu.add_memory()
}

fn rocm(gpu: &mut Gpu) -> Result<()> {
    const SENSOR: &str = ":sensor=0";
    gpu.add_energy("energy_count")?;
    let (hwmon, folder) = (gpu.hwmon.clone(), gpu.folder.clone());
    #[rustfmt::skip]
    let gauges = [
        (hwmon.join("power1_average"), ("power_average", SENSOR), "uW", "Average power"),
        (hwmon.join("power1_input"), ("current_socket_power", ""), "uW", "Present power"),
        (folder.join("gpu_busy_percent"), ("busy_percent", ""), "%", "Activity"),
        (folder.join("mem_busy_percent"), ("memory_busy_percent", ""), "%", "Activity of the memory"),
    ];
    for (path, name, unit, what) in gauges {
        gpu.add(name, unit, what, SysfsValue::Gauge(path))?;
    }
    gpu.add_power_caps(SENSOR)?;
    for (name, sensor, what, path) in gpu.temperatures()? {
        let (qualifier, source) = (format!(":sensor={sensor}"), SysfsValue::Gauge(path));
        gpu.add((name, &qualifier), "millidegrees C", &what, source)?;
    }
    for (file, _, clock, what) in CLOCKS {
        let source = SysfsValue::GpuClock(folder.join(file), 1_000_000);
        let name = format!("gpu_clk_freq_{clock}");
        gpu.add((&name, ":current"), "Hz", what, source)?;
    }
    gpu.add_memory()
}

/// Both libraries number the GPUs in the order of their PCI addresses.
fn events(root: &Path, fill: fn(&mut Gpu) -> Result<()>) -> Result<Vec<Event<SysfsValue>>> {
    let mut devices = BTreeSet::new();
    for (name, card) in entries(&root.join("class/drm"))? {
        if matches!(split_at_number(&name), ("card", Some(_), ""))
            && text(card.join("device/vendor"))?.as_deref() == Some("0x1002")
            && let Some(folder) = if_present(card.join("device").canonicalize())?
        {
            devices.insert((folder.file_name().map(ToOwned::to_owned), folder));
        }
    }
    let mut events = Vec::new();
    for (number, (_, folder)) in devices.into_iter().enumerate() {
        let hwmon = folder.join("hwmon");
        let hwmon = entries(&hwmon)?.pop().map_or(hwmon, |(_, path)| path);
        let events = &mut events;
        fill(&mut Gpu {
            number,
            folder,
            hwmon,
            events,
        })?;
    }
    Ok(events)
}

struct Gpu<'a> {
    number: usize,
    folder: PathBuf,
    hwmon: PathBuf,
    events: &'a mut Vec<Event<SysfsValue>>,
}

impl Gpu<'_> {
    /// Adds a level, unless its file is absent. The name is given as what comes before and after
    /// `:device=N`.
    fn add(
        &mut self,
        (stem, qualifier): (&str, &str),
        unit: &str,
        what: &str,
        source: SysfsValue,
    ) -> Result<Option<&mut Event<SysfsValue>>> {
        if let SysfsValue::Gauge(path)
        | SysfsValue::Scaled { path, .. }
        | SysfsValue::GpuTable(path, _)
        | SysfsValue::GpuClock(path, _) = &source
            && !exists(path)?
        {
            return Ok(None);
        }
        let (number, listed) = (self.number, is_listed(&source.probe())?);
        let address = self.folder.file_name().unwrap_or_default().display();
        let name = format!("{stem}:device={number}{qualifier}");
        let mut event = Event::new(name, format!("{what}, of the GPU at {address}"), source);
        event.listed = listed;
        self.events.push(event.unit(unit).meaning(Meaning::Level));
        Ok(self.events.last_mut())
    }

    fn add_energy(&mut self, name: &str) -> Result<()> {
        let source = SysfsValue::GpuTable(self.folder.join("gpu_metrics"), Field::Energy);
        if let Some(event) = self.add((name, ""), "uJ", "Energy", source)? {
            event.meaning = Meaning::Count;
        }
        Ok(())
    }

    fn add_power_caps(&mut self, qualifier: &str) -> Result<()> {
        for (file, name, what) in [
            ("power1_cap", "power_cap", "Power limit"),
            ("power1_cap_min", "power_cap_range_min", "Lowest limit"),
            ("power1_cap_max", "power_cap_range_max", "Highest limit"),
        ] {
            let source = SysfsValue::Gauge(self.hwmon.join(file));
            if let Some(event) = self.add((name, qualifier), "uW", what, source)? {
                event.writable = name == "power_cap";
            }
        }
        Ok(())
    }

    fn add_memory(&mut self) -> Result<()> {
        for kind in ["VRAM", "VIS_VRAM", "GTT"] {
            for (end, name, what) in [("used", "usage", "Use"), ("total", "total", "Size")] {
                let file = format!("mem_info_{}_{end}", kind.to_lowercase());
                let source = SysfsValue::Gauge(self.folder.join(file));
                let (name, what) = (format!("mem_{name}_{kind}"), format!("{what} of {kind}"));
                self.add((&name, ""), "bytes", &what, source)?;
            }
        }
        Ok(())
    }

    /// For each: the event's stem, AMD's number for the sensor, what it is, and the file.
    fn temperatures(&self) -> Result<Vec<(&'static str, usize, String, PathBuf)>> {
        let mut found = Vec::new();
        for number in 1..=3 {
            let file = |end| self.hwmon.join(format!("temp{number}_{end}"));
            let label = text(file("label"))?.unwrap_or_default();
            let Some(sensor) = ["edge", "junction", "mem"]
                .iter()
                .position(|it| *it == label)
            else {
                continue;
            };
            for (end, name, what) in [
                ("input", "temp_current", "Temperature"),
                ("crit", "temp_critical", "Critical temperature"),
                ("emergency", "temp_emergency", "Emergency temperature"),
            ] {
                found.push((name, sensor, format!("{what} ({label})"), file(end)));
            }
        }
        Ok(found)
    }
}

/// The level in use in a list with lines such as `1: 1700Mhz *`.
pub(crate) fn megahertz(file: &CounterFile) -> Result<i64> {
    let mut found = None;
    file.lines(&mut [0; 512], |line| {
        let mut words = line.split(|&byte| byte == b' ').filter(|it| !it.is_empty());
        let (Some(frequency), Some(b"*")) = (words.nth(1), words.next()) else {
            return ControlFlow::Continue(());
        };
        found = frequency.strip_suffix(b"Mhz").and_then(parse::<u32>);
        ControlFlow::Break(())
    })?;
    found.map(i64::from).ok_or_else(|| file.no_value())
}
