//! The `perf_event_uncore` component: PMUs that count a part of the machine, not a thread.

#![forbid(unsafe_code)]

use std::borrow::Cow;

use rpapi_engine::{
    Backend, Capabilities, Control, Description, Domain, Error, ErrorKind, Granularity, Identity,
    Resolved, Result, Settings,
};

use crate::counting::Counters;
use crate::names::{self, Event, listing};
use crate::probe;
use crate::sysfs::Pmu;

/// The `perf_event_uncore` component: memory controllers, shared caches, links and energy meters.
pub struct Uncore;

/// Of a set's options only the CPU and multiplexing apply, so that the set can count a thread too.
fn own_settings(settings: &Settings) -> Settings {
    let one_cpu = settings.cpu.is_some() || settings.granularity() == Granularity::Cpu;
    Settings {
        granularity: Some(if one_cpu {
            Granularity::Cpu
        } else {
            Granularity::AllCpus
        }),
        cpu: settings.cpu,
        multiplex: settings.multiplex,
        ..Settings::default()
    }
}

impl Backend for Uncore {
    fn identity(&self) -> Identity {
        let mut identity = Identity::new(
            "perf_event_uncore",
            "Counters outside the cores: shared caches, memory and links",
        );
        identity.short_name = "peu";
        identity.bare_names = true;
        identity.attaches = true;
        identity.node_wide = true;
        identity
    }

    fn start(&self) -> Result<()> {
        if Pmu::matching(Pmu::is_uncore)?.is_empty() {
            return Err(Error::new(
                ErrorKind::Component,
                "the kernel describes no uncore PMU; a virtual machine usually has none, and \
                 elsewhere 'modprobe intel_uncore' or 'modprobe amd_uncore' loads the driver",
            ));
        }
        Counters::new(&own_settings(&Settings::default())).map(drop)
    }

    fn capabilities(&self) -> Result<Capabilities> {
        let mut capabilities = Capabilities::default();
        capabilities.pmus = listing::uncore_pmus(&self.list()?)?;
        // The kernel does not tell, and each PMU has at least one.
        capabilities.counters = capabilities.pmus.len();
        capabilities.multiplexed_counters = probe::MULTIPLEXED_COUNTERS;
        capabilities.domains = Domain::all() - Domain::OTHER;
        capabilities.granularities = &[Granularity::Cpu, Granularity::AllCpus];
        capabilities.multiplexes = true;
        capabilities.qualifiers = true;
        Ok(capabilities)
    }

    fn list(&self) -> Result<Vec<String>> {
        listing::list_uncore()
    }

    fn known_names(&self) -> Cow<'static, [String]> {
        listing::known_uncore().map_or(Cow::default(), Cow::from)
    }

    fn resolve(&self, name: &str) -> Result<Resolved> {
        Some(names::resolve(name)?)
            .filter(Event::is_uncore)
            .map(Resolved::new)
            .ok_or(Error::new(
                ErrorKind::NoSuchEvent,
                "it is not an uncore event; the perf_event component counts it",
            ))
    }

    fn describe(&self, event: &Resolved) -> Description {
        event.get::<Event>().describe(probe::exists)
    }

    fn control(&self, settings: &Settings) -> Result<Box<dyn Control>> {
        Ok(Box::new(Counters::new(&own_settings(settings))?))
    }
}
