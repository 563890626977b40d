//! The `cuda` component: the counters, kernels and copies of NVIDIA's GPUs, through CUPTI.
//!
//! The crate is internal, and may change in any release.
//!
//! Nothing of CUDA is loaded until one of its events is asked for. Event sets never subscribe to
//! CUPTI's callbacks, so a tool that does can start and stop them there. [`launches`] is for such tools.
//!
//! # What only a GPU can settle
//!
//! CUPTI 13.0.85 without a GPU confirms names, units, configuration images and pass counts, and that
//! a ratio's weight needs no further counter. Its headers confirm the layouts. All else has met only
//! mocks, so these are assumptions, which the checks of `make gpu-check` are there to test:
//!
//! - Counts are right over repeated reads, inside launch callbacks, in graphs and beside tracing.
//! - The weight of a ratio, which is inferred from its name, is its divisor.
//! - A profiler can be configured again for each interval. If not, a new one is made, which is slower.
//! - An interval without kernels gives one range with numbers. Anything else is an error here.
//! - A set that starts inside the callback of a launch counts that launch, as `papi stat` needs.
//! - CUPTI gives the device records each time it is asked, and refuses kernel records while another
//!   tool traces. That is how another tracer is noticed.
//! - Records carry the correlation ids and the clock that give a region its kernels, and a graph's
//!   records name its launch.
//! - Stacks unwind through NVIDIA's libraries, and the links' counters can be read.
//!
//! Also unknown are a real device's pass counts, which call reports a missing permission, and how
//! long a read takes.

mod activity;
mod control;
mod counters;
pub mod launches;
mod machine;
/// Public for the fuzzer: without a GPU the component does not get as far as this parser.
#[doc(hidden)]
pub mod name;
mod nvidia;
mod presets;
#[cfg(test)]
#[path = "../tests/wheels/mod.rs"]
mod wheels;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use activity::Activity;
use control::GpuControl;
use counters::Metric;
use machine::Machine;
use name::Name;
pub use presets::PRESETS;
use rpapi_engine::presets::Preset;
use rpapi_engine::{
    Backend, Capabilities, Control, Description, Error, ErrorKind, Identity, PresetDefinition,
    Resolved, Result, Settings,
};
use rpapi_os::lock;

/// What PAPI says, and tools size their arrays by. The real limit is what fits into one pass.
const COUNTERS: usize = 30;

/// The component.
#[derive(Debug, Default)]
pub struct Cuda {
    /// Whether the program walks through all events, too many to count the passes of each.
    listing: AtomicBool,
}

/// A resolved event.
enum Event {
    Activity(Activity),
    Metric(Metric),
}

impl Backend for Cuda {
    fn identity(&self) -> Identity {
        let mut identity = Identity::new("cuda", "Counters, kernels and copies of NVIDIA GPUs");
        identity.starts_late = true;
        identity.signal_safe = false;
        identity.truncates_for_c = true;
        identity
    }

    fn start(&self) -> Result<()> {
        Machine::start()
    }

    fn capabilities(&self) -> Result<Capabilities> {
        let mut capabilities = Capabilities::default();
        (capabilities.counters, capabilities.multiplexed_counters) = (COUNTERS, COUNTERS);
        capabilities.qualifiers = true;
        let working = Machine::get().and_then(|machine| {
            for device in &machine.devices {
                capabilities.pmus.push(device.chip()?.name().into());
            }
            machine.driver()
        });
        capabilities.pmus.dedup();
        capabilities.limitation = working.err().map(|error| error.to_string());
        Ok(capabilities)
    }

    fn list(&self) -> Result<Vec<String>> {
        Machine::get()?;
        self.listing.store(true, Relaxed);
        Ok(self.known_names().into())
    }

    fn known_names(&self) -> Cow<'static, [String]> {
        let devices = Machine::get().map_or(&[][..], |machine| &machine.devices);
        let mut bases = BTreeSet::new();
        for chip in devices.iter().filter_map(|device| device.chip().ok()) {
            bases.extend(chip.bases());
        }
        activity::names()
            .chain(bases.into_iter().map(String::from))
            .collect()
    }

    fn own_presets(&self) -> &'static [Preset] {
        &PRESETS
    }

    fn preset(&self, name: &str) -> Result<Option<PresetDefinition>> {
        Ok(presets::definition(name))
    }

    fn resolve(&self, name: &str) -> Result<Resolved> {
        let devices = &Machine::get()?.devices;
        let name = Name::parse(name, devices.len())?;
        Ok(Resolved::new(match Activity::resolve(&name) {
            Some(activity) => Event::Activity(activity?),
            None if name.may_be_metric() => Event::Metric(Metric::resolve(devices, &name)?),
            None => return Err(name::no_such_event()),
        }))
    }

    fn describe(&self, event: &Resolved) -> Description {
        match (event.get(), Machine::get()) {
            (_, Err(error)) => Description::new(error.to_string()),
            (Event::Activity(activity), Ok(machine)) => activity.describe(machine.devices.len()),
            (Event::Metric(metric), Ok(machine)) => {
                metric.describe(&machine.devices, !self.listing.load(Relaxed))
            }
        }
    }

    fn control(&self, _settings: &Settings) -> Result<Box<dyn Control>> {
        Ok(Box::new(GpuControl::new(Machine::get()?)))
    }
}

const RESTART: &str = "; stop the event set and start it again";

fn lost(cause: &str) -> Error {
    Error::new(ErrorKind::CountsLost, format!("{cause}{RESTART}"))
}
