//! The CPU and uncore components of rpapi: all that Linux's `perf_event_open` counts.
//!
//! The crate is internal, and may change in any release.

mod core_types;
mod counting;
#[doc(hidden)]
pub mod fuzzing;
mod kernel;
mod names;
mod probe;
mod refusal;
mod stream;
mod sys;
mod sysfs;
mod tables;
mod uncore;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Mutex;

use counting::Counters;
use names::Event;
pub use names::tracepoint::obstacle as tracepoint_obstacle;
use rpapi_engine::{
    Backend, Capabilities, Control, Description, Domain, Error, ErrorKind, Identity,
    PresetDefinition, Resolved, Result, Settings,
};
use rpapi_os::optional;
pub use stream::{News, Record, Stream};
pub use tables::{RawEvent, Table};
pub use uncore::Uncore;

/// The `perf_event` component.
pub struct PerfEvent;

/// Whether the kernel counts the event of this name by itself, with no counter of the CPU.
pub fn is_software_event(name: &str) -> bool {
    let is_software = |parts: &[names::Part]| parts.iter().all(|part| part.encoding.is_software());
    names::resolve(name).is_ok_and(|event| event.parts().is_ok_and(is_software))
}

/// Whether the event of this name counts the nanoseconds for which a thread or a CPU runs.
pub fn is_cpu_clock(name: &str) -> bool {
    let is_clock = |parts: &[names::Part]| parts.iter().all(|part| part.encoding.is_cpu_clock());
    names::resolve(name).is_ok_and(|event| event.parts().is_ok_and(is_clock))
}

/// Whether the name of a [CPU clock](is_cpu_clock) includes user mode, and the kernel. Without a qualifier it has both.
pub fn modes_of(name: &str) -> [bool; 2] {
    let both = Domain::USER | Domain::KERNEL;
    let domain = names::resolve(name).map_or(both, |event| event.qualifiers.domain(both));
    [Domain::USER, Domain::KERNEL].map(|mode| domain.contains(mode))
}

/// Searching the tables' text costs more than opening the event, and programs add a preset to many sets.
fn definitions_of(preset: &str) -> Result<Vec<PresetDefinition>> {
    static KNOWN: Mutex<BTreeMap<String, Vec<PresetDefinition>>> = Mutex::new(BTreeMap::new());
    let cores = core_types::tables()?;
    let search = || tables::definitions(preset, &cores, tables::Identity::of_this_cpu).collect();
    let mut known = rpapi_os::lock(&KNOWN);
    Ok(known.entry(preset.into()).or_insert_with(search).clone())
}

impl Backend for PerfEvent {
    fn identity(&self) -> Identity {
        let mut identity = Identity::new("perf_event", "Events of the cores and of the kernel");
        identity.short_name = "perf";
        identity.bare_names = true;
        identity.attaches = true;
        identity
    }

    fn start(&self) -> Result<()> {
        probe::check_kernel()
    }

    fn capabilities(&self) -> Result<Capabilities> {
        probe::capabilities()
    }

    fn list(&self) -> Result<Vec<String>> {
        names::listing::list()
    }

    fn known_names(&self) -> Cow<'static, [String]> {
        names::listing::known().map_or(Cow::default(), Cow::from)
    }

    fn has_pmu(&self, name: &str) -> Result<bool> {
        names::listing::is_pmu(name)
    }

    fn preset(&self, name: &str) -> Result<Option<PresetDefinition>> {
        let exists = |so_far: bool, name: &String| match so_far {
            true => optional(names::resolve(name))?.map_or(Ok(false), |it| probe::exists(&it)),
            false => Ok(false),
        };
        // The first definition whose events exist. The last is not tried here: it is opened anyway.
        let mut definitions = definitions_of(name)?.into_iter().peekable();
        while let Some(definition) = definitions.next() {
            let mut operands = definition.formula.operands().iter();
            if definitions.peek().is_none() || operands.try_fold(true, exists)? {
                return Ok(Some(definition));
            }
        }
        Ok(None)
    }

    fn resolve(&self, name: &str) -> Result<Resolved> {
        let event = names::resolve(name)?;
        if !event.is_uncore() {
            return Ok(Resolved::new(event));
        }
        // The engine asks that component next. If it fails too, this is the error that is shown.
        Uncore.start()?;
        Err(Error::new(
            ErrorKind::NoSuchEvent,
            "it is an uncore event, which only the perf_event_uncore component counts",
        ))
    }

    fn describe(&self, event: &Resolved) -> Description {
        event.get::<Event>().describe(probe::exists)
    }

    fn control(&self, settings: &Settings) -> Result<Box<dyn Control>> {
        Ok(Box::new(Counters::new(settings)?))
    }
}
