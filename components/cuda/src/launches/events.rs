//! Events that are counted without an event set, and so need no context until there is work.

#![forbid(unsafe_code)]

use rpapi_engine::{Error, Result};

use crate::activity::Activity;
use crate::counters::{Metric, check_passes};
use crate::machine::Machine;
use crate::name::{Name, UNCOUNTED, no_such_event};
use crate::nvidia::Driver;
use crate::presets;

const PREFIX: &str = "cuda:::";
const PRESET_PREFIX: &str = "PAPI_CUDA_";

/// Each event comes after its index among the names.
#[derive(Default)]
pub struct Events {
    /// Those that are summed over records.
    pub activities: Vec<(usize, Activity)>,
    /// Those that need the counters.
    pub counters: Vec<(usize, Counter)>,
    /// The events that name a device, and its number.
    bound: Vec<(usize, usize)>,
}

/// A sum of metrics, which each device resolves for itself.
pub struct Counter {
    /// As it was given.
    pub name: String,
    operands: Vec<String>,
    device: Option<usize>,
}

/// Whether `name` is meant as one of the component's events. This loads nothing.
pub fn is_event(name: &str) -> bool {
    [PREFIX, PRESET_PREFIX]
        .iter()
        .any(|prefix| after(prefix, name).is_some())
}

/// Whether `name` is meant as one that needs the counters, which cannot be read without waiting for the GPU.
pub fn is_counter(name: &str) -> bool {
    is_event(name) && !Events::parse(&[name]).is_ok_and(|events| events.counters.is_empty())
}

/// Checks that the named events can be counted together, and gives their units. It creates no
/// context, and initialises the driver only for counters.
pub fn check(names: &[&str]) -> Result<Vec<String>> {
    let events = Events::parse(names)?;
    let mut units = vec![String::new(); names.len()];
    for &(index, activity) in &events.activities {
        units[index] = activity.units().into();
    }
    if events.counters.is_empty() {
        return Driver::installed_version().map(|_| units);
    }
    Driver::load()?;
    // The program may bring a CUPTI that cannot be found from here. It then checks the names.
    let Ok(machine) = Machine::start().and_then(|()| Machine::get()) else {
        return Ok(units);
    };
    machine.driver()?;
    let mut metrics = Vec::new();
    for (index, counter) in &events.counters {
        let own = counter.resolve(machine, None);
        let own = own.map_err(|error| about_event(error, &counter.name))?;
        units[*index] = own.first().map(Metric::units).unwrap_or_default();
        metrics.extend(own);
    }
    check_passes(&metrics).map(|()| units)
}

impl Events {
    /// This loads nothing.
    pub fn parse(names: &[&str]) -> Result<Self> {
        let mut events = Self::default();
        for (index, name) in names.iter().enumerate() {
            events
                .add(index, name)
                .map_err(|error| about_event(error, name))?;
        }
        Ok(events)
    }

    /// Adds one event.
    pub fn add(&mut self, index: usize, text: &str) -> Result<()> {
        let own = after(PREFIX, text).unwrap_or(text);
        let name = Name::parse(own, UNCOUNTED)?;
        self.bound.extend(name.device.map(|number| (index, number)));
        let operands = match Activity::resolve(&name) {
            Some(activity) => return activity.map(|it| self.activities.push((index, it))),
            None if name.may_be_metric() => vec![own.into()],
            None => {
                presets::operands(&own.to_ascii_uppercase())
                    .ok_or_else(no_such_event)?
                    .0
            }
        };
        let (name, device) = (text.into(), name.device);
        self.counters.push((
            index,
            Counter {
                name,
                operands,
                device,
            },
        ));
        Ok(())
    }

    /// Whether any event is summed over copies.
    pub fn has_copies(&self) -> bool {
        self.activities
            .iter()
            .any(|(_, event)| !event.is_of_kernels())
    }

    /// The events that name a device which `machine` lacks, each with that number.
    pub fn on_absent_devices(&self, machine: &Machine) -> impl Iterator<Item = (usize, usize)> {
        let bound = self.bound.iter().copied();
        bound.filter(|&(_, number)| number >= machine.devices.len())
    }
}

impl Counter {
    /// Whether it counts on that device.
    pub fn covers(&self, device: usize) -> bool {
        self.device.is_none_or(|own| own == device)
    }

    /// Its metrics on `device`, or else where an event set would count them.
    pub fn resolve(&self, machine: &'static Machine, device: Option<usize>) -> Result<Vec<Metric>> {
        let resolve = |operand: &String| {
            let mut name = Name::parse(operand, machine.devices.len())?;
            name.device = device.or(name.device);
            let metric = Metric::resolve(&machine.devices, &name)?;
            metric.check_is_count().map(|()| metric)
        };
        self.operands.iter().map(resolve).collect()
    }
}

fn after<'a>(prefix: &str, name: &'a str) -> Option<&'a str> {
    let (start, rest) = name.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then_some(rest)
}

fn about_event(error: Error, name: &str) -> Error {
    error.about(format_args!("event {name:?}"))
}
