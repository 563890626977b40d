//! Finds out what this machine can do, by trying it.

#![forbid(unsafe_code)]

use std::io;
use std::sync::OnceLock;

use rpapi_engine::{Capabilities, Control, Domain, Granularity, Result, Settings};

use crate::counting::Counters;
use crate::names::{self, Encoding, Event, Part};
use crate::refusal::{self, NO_HARDWARE};
use crate::sys::{Descriptor, Target, abi};
use crate::{core_types, tables};

/// The events that a multiplexed set is promised. More work too, while descriptors last.
pub(crate) const MULTIPLEXED_COUNTERS: usize = 384;
/// More counters than any CPU has.
const COUNTER_LIMIT: usize = 64;

/// Every kernel has this event, and opening it patches none of the kernel's code.
pub(crate) const ANY_EVENT: Encoding = Encoding::software(abi::PERF_COUNT_SW_CPU_CLOCK);
const INSTRUCTIONS: Encoding = Encoding::hardware(abi::PERF_COUNT_HW_INSTRUCTIONS);
pub(crate) const CYCLES: Encoding = Encoding::hardware(abi::PERF_COUNT_HW_CPU_CYCLES);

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

/// The value of the sysctl `kernel.NAME`, if the kernel has it.
pub(crate) fn kernel_setting(name: &str) -> Option<i64> {
    let text = std::fs::read_to_string(format!("/proc/sys/kernel/{name}")).ok()?;
    text.trim().parse().ok()
}

/// Whether an event can be inherited by threads alone, as it can from Linux 5.13 on.
pub(crate) fn follows_threads() -> bool {
    let mut attributes = ANY_EVENT.attributes(Domain::USER);
    attributes.set_disabled(1);
    attributes.set_inherit(1);
    attributes.set_inherit_thread(1);
    let opened = Descriptor::open(&attributes, Target::CALLER, None);
    !opened.is_err_and(|error| error.raw_os_error() == Some(libc::EINVAL))
}

/// Whether the kernel has a driver for the CPU's counters.
pub(crate) fn has_hardware() -> bool {
    static KNOWN: OnceLock<bool> = OnceLock::new();
    let is_absent =
        |encoding| match open(encoding, Domain::USER, None).map_err(|error| error.raw_os_error()) {
            Ok(_) => Some(false),
            Err(Some(libc::ENOENT | libc::ENODEV | libc::EOPNOTSUPP)) => Some(true),
            // That says nothing of the hardware, so it is not remembered.
            Err(_) => None,
        };
    let found = || Some(!(is_absent(CYCLES)? && is_absent(INSTRUCTIONS)?));
    KNOWN
        .get()
        .copied()
        .or_else(|| found().map(|found| *KNOWN.get_or_init(|| found)))
        .unwrap_or(false)
}

/// Whether `outcome` is a success. It is an error if that says nothing of what was tried.
fn succeeded(outcome: Result<()>) -> Result<bool> {
    match outcome {
        Err(error) if error.is_shortage() => Err(error),
        outcome => Ok(outcome.is_ok()),
    }
}

/// Whether a new event set would take the event.
pub(crate) fn exists(event: &Event) -> Result<bool> {
    succeeded(Counters::new(&Settings::default()).and_then(|mut counters| counters.add(event)))
}

/// Whether this process may count at these levels.
pub(crate) fn may_count(domain: Domain) -> Result<bool> {
    succeeded(check(ANY_EVENT, domain))
}

/// The number of general-purpose counters: how often an event without a counter of its own fits
/// into a group. A software event leads, since some drivers leave a disabled leader out of the sum.
/// Of several types of core, the one with the fewest counts.
fn hardware_counters() -> usize {
    let fits = |part: &Part| {
        let Ok(leader) = open(ANY_EVENT, Domain::USER, None) else {
            return 0;
        };
        let members =
            (0..COUNTER_LIMIT).map_while(|_| open(part.encoding, Domain::USER, Some(&leader)).ok());
        members.collect::<Vec<_>>().len()
    };
    let fewest = |name| {
        names::resolve(name)
            .ok()?
            .parts()
            .ok()?
            .iter()
            .map(fits)
            .min()
    };
    ["branch-misses", "instructions"]
        .into_iter()
        .filter_map(fewest)
        .find(|&count| count > 0)
        .unwrap_or(0)
}

fn reads_in_user_space() -> Result<bool> {
    let mut counters = Counters::new(&Settings::default())?;
    counters.add(&names::resolve("perf::INSTRUCTIONS")?)?;
    counters.start(&mut [0])?;
    counters.switch_on()?;
    Ok(counters.reads_in_user_space())
}

pub(crate) fn capabilities() -> Capabilities {
    use Granularity::{AllCpus, Cpu, Process, Thread};
    let mut capabilities = Capabilities::default();
    capabilities.counters = hardware_counters();
    capabilities.multiplexed_counters = MULTIPLEXED_COUNTERS;
    capabilities.domains = Domain::USER | Domain::SUPERVISOR;
    capabilities
        .domains
        .set(Domain::KERNEL, may_count(Domain::KERNEL).unwrap_or(false));
    let mut whole_cpu = Settings::default();
    whole_cpu.granularity = Some(Cpu);
    capabilities.granularities = match (follows_threads(), Counters::new(&whole_cpu).is_ok()) {
        (true, true) => &[Thread, Process, Cpu, AllCpus],
        (true, false) => &[Thread, Process],
        (false, true) => &[Thread, Cpu, AllCpus],
        (false, false) => &[Thread],
    };
    capabilities.interrupts = true;
    capabilities.multiplexes = true;
    capabilities.qualifiers = true;
    capabilities.user_reads = reads_in_user_space().unwrap_or(false);
    capabilities.units = names::listing::units();
    capabilities.limitation = if has_hardware() {
        tables::note_on_unknown(&core_types::tables())
    } else {
        Some(NO_HARDWARE.to_owned())
    };
    capabilities
}
