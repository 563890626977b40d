//! Finds out what this machine can do, by trying it.

#![forbid(unsafe_code)]

use std::io;

use rpapi_engine::{Capabilities, Control, Domain, Granularity, Result, Settings};
use rpapi_os::file::if_present;
use rpapi_os::optional;

use crate::counting::Counters;
use crate::kernel::{ANY_EVENT, follows_threads, has_hardware};
use crate::names::{self, Encoding, Event, Part};
use crate::refusal::{self, NO_HARDWARE};
use crate::sys::{Descriptor, Target};
use crate::{core_types, tables};

/// The events that a multiplexed set is promised. More work too, while descriptors last.
pub(crate) const MULTIPLEXED_COUNTERS: usize = 384;
/// More counters than any CPU has.
const COUNTER_LIMIT: usize = 64;

fn open(encoding: Encoding, domain: Domain, leader: Option<&Descriptor>) -> io::Result<Descriptor> {
    let mut attributes = encoding.attributes(domain);
    attributes.set_disabled(leader.is_none().into());
    Descriptor::open(&attributes, Target::CALLER, leader)
}

fn check(encoding: Encoding, domain: Domain) -> Result<()> {
    let explain = |cause| refusal::explain(&cause, &encoding.attributes(domain), Target::CALLER);
    open(encoding, domain, None).map(drop).map_err(explain)
}

/// Checks that this process may use `perf_event_open` at all.
pub(crate) fn check_kernel() -> Result<()> {
    check(ANY_EVENT, Domain::USER)
}

fn succeeded<T>(outcome: Result<T>) -> Result<bool> {
    Ok(optional(outcome)?.is_some())
}

/// Whether a new event set would take the event.
pub(crate) fn exists(event: &Event) -> Result<bool> {
    succeeded(
        Counters::new(&Settings::default()).and_then(|mut counters| counters.open(event, None)),
    )
}

/// Whether this process may count at these levels.
pub(crate) fn may_count(domain: Domain) -> Result<bool> {
    succeeded(check(ANY_EVENT, domain))
}

/// The number of general-purpose counters: how often an event without a counter of its own fits
/// into a group. A software event leads, since some drivers leave a disabled leader out of the sum.
/// Of several types of core, the one with the fewest counts.
fn hardware_counters() -> Result<usize> {
    for name in ["branch-misses", "instructions"] {
        let event = optional(names::resolve(name))?;
        let parts = event.as_ref().map_or(Ok(&[][..]), Event::parts)?;
        let counts = parts
            .iter()
            .map(times_it_fits)
            .collect::<Result<Vec<_>>>()?;
        if let Some(&fewest @ 1..) = counts.iter().min() {
            return Ok(fewest);
        }
    }
    Ok(0)
}

fn times_it_fits(part: &Part) -> Result<usize> {
    let Some(leader) = if_present(open(ANY_EVENT, Domain::USER, None))? else {
        return Ok(0);
    };
    let member = |_| if_present(open(part.encoding, Domain::USER, Some(&leader))).transpose();
    Ok(((0..COUNTER_LIMIT)
        .map_while(member)
        .collect::<Result<Vec<_>>>()?)
    .len())
}

fn reads_in_user_space() -> Result<bool> {
    let mut counters = Counters::new(&Settings::default())?;
    counters.open(&names::resolve("perf::INSTRUCTIONS")?, None)?;
    counters.start(&mut [0])?;
    counters.switch_on()?;
    counters.reads_in_user_space()
}

pub(crate) fn capabilities() -> Result<Capabilities> {
    use Granularity::{AllCpus, Cpu, Process, Thread};
    let whole_cpu = Settings {
        granularity: Some(Cpu),
        ..Settings::default()
    };
    let mut domains = Domain::USER | Domain::SUPERVISOR;
    domains.set(Domain::KERNEL, may_count(Domain::KERNEL)?);
    Ok(Capabilities {
        counters: hardware_counters()?,
        multiplexed_counters: MULTIPLEXED_COUNTERS,
        domains,
        granularities: match (follows_threads()?, succeeded(Counters::new(&whole_cpu))?) {
            (true, true) => &[Thread, Process, Cpu, AllCpus],
            (true, false) => &[Thread, Process],
            (false, true) => &[Thread, Cpu, AllCpus],
            (false, false) => &[Thread],
        },
        interrupts: true,
        multiplexes: true,
        qualifiers: true,
        user_reads: optional(reads_in_user_space())? == Some(true),
        pmus: names::listing::pmus()?,
        limitation: match has_hardware()? {
            true => tables::note_on_unknown(&core_types::tables()?),
            false => Some(NO_HARDWARE.to_owned()),
        },
    })
}
