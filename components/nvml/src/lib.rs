//! The `nvml` component: what NVIDIA's management library reports of each GPU.
//!
//! The crate is internal, and may change in any release.

mod power;
mod refusal;
mod sensors;

use nvml_wrapper::Device;
use nvml_wrapper::error::NvmlError;
use rpapi_kit::{About, Component, Counters, Error, ErrorKind, Event, Result, Target, Value};
use sensors::{POWER_LIMIT, SENSORS, Sensor};

const LIBRARY_VARIABLE: &str = "PAPI_NVML_MAIN";

/// The `nvml` component.
#[derive(Default)]
pub struct Nvml {
    /// Never shut down or unloaded: events hold its devices for the life of the process.
    library: Option<&'static nvml_wrapper::Nvml>,
    events: Vec<Event<GpuSensor>>,
}

/// One sensor of one device.
#[derive(Clone, Copy)]
pub struct GpuSensor {
    device: &'static Device<'static>,
    index: u32,
    sensor: &'static Sensor,
}

/// The sensors of an event set.
pub struct GpuSensors(Vec<GpuSensor>);

impl Component for Nvml {
    type Key = GpuSensor;
    type Counters = GpuSensors;

    fn about(&self) -> About {
        let description = "Power, energy, temperature, clocks and memory of NVIDIA GPUs";
        About::new("nvml", description)
            .starts_late()
            .node_wide()
            .locks()
    }

    fn start(&mut self) -> Result<()> {
        let library = match self.library {
            Some(library) => library,
            None => self.library.insert(Box::leak(Box::new(load()?))),
        };
        // A batch system may give a job only some of the node's GPUs.
        let mut refusal = refusal::no_device();
        for index in 0..library.device_count().map_err(refusal::of)? {
            match events_of(library, index) {
                Ok(events) => self.events.extend(events),
                Err(cause) => refusal = refusal::of(cause),
            }
        }
        if self.events.is_empty() {
            return Err(Error::new(ErrorKind::Component, refusal.to_string()));
        }
        Ok(())
    }

    fn events(&self) -> Result<Vec<Event<GpuSensor>>> {
        Ok(self.events.clone())
    }

    fn open(&self, _: &Target) -> Result<GpuSensors> {
        Ok(GpuSensors(Vec::new()))
    }
}

fn load() -> Result<nvml_wrapper::Nvml> {
    let path = rpapi_os::process::trusted_variable(LIBRARY_VARIABLE);
    let mut builder = nvml_wrapper::Nvml::builder();
    if let Some(path) = &path {
        builder.lib_path(path);
    }
    let loaded = builder.init();
    loaded.map_err(|cause| refusal::of_loading(cause, path.is_some()))
}

/// Each event has PAPI's name, which holds the model, and a shorter one that suits any machine.
fn events_of(
    library: &'static nvml_wrapper::Nvml,
    index: u32,
) -> Result<Vec<Event<GpuSensor>>, NvmlError> {
    let device = library.device_by_index(index)?;
    let model = device.name()?.replace(' ', "_");
    let device = &*Box::leak(Box::new(device));
    let mut events = Vec::new();
    for sensor in SENSORS.iter().filter(|sensor| sensor.exists_on(device)) {
        let source = GpuSensor {
            device,
            index,
            sensor,
        };
        let mut event = Event::new("", sensor.text, source)
            .unit(sensor.unit)
            .meaning(sensor.meaning);
        event.writable = sensor.name == POWER_LIMIT;
        for name in sensor.names() {
            for prefix in [format!("{model}:"), String::new()] {
                event.name = format!("{prefix}device_{index}:{name}");
                event.listed = name == sensor.name && !prefix.is_empty();
                events.push(event.clone());
            }
        }
    }
    Ok(events)
}

impl GpuSensor {
    fn read(self) -> Result<u64> {
        (self.sensor.read)(self.device).map_err(refusal::of)
    }
}

impl Counters for GpuSensors {
    type Key = GpuSensor;

    fn add(&mut self, source: &GpuSensor) -> Result<()> {
        source.read()?;
        self.0.push(*source);
        Ok(())
    }

    fn read(&mut self, values: &mut [Value]) -> Result<()> {
        for (value, source) in values.iter_mut().zip(&self.0) {
            *value = source.read()?.into();
        }
        Ok(())
    }

    fn write(&mut self, index: usize, value: Value) -> Result<()> {
        let source = self.0[index];
        // Setting needs a handle that is not shared.
        let device = source.device.nvml().device_by_index(source.index);
        let mut device = device.map_err(refusal::of)?;
        let limits = device.power_management_limit_constraints();
        let limits = limits.map_err(refusal::of)?;
        let allowed = limits.min_limit..=limits.max_limit;
        let milliwatts = u32::try_from(value.as_i64())
            .ok()
            .filter(|milliwatts| allowed.contains(milliwatts))
            .ok_or_else(|| refusal::of_limit(&allowed))?;
        let written = device.set_power_management_limit(milliwatts);
        written.map_err(refusal::of_writing)
    }
}
