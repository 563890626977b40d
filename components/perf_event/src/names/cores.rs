//! Events of the cores. On a hybrid CPU they have a part for each type of core.

#![forbid(unsafe_code)]

use rpapi_engine::{Domain, Error, Result};
use rpapi_os::Errno;

use super::{Encoding, Found, Part, PmuKind, pfm, terms, unknown};
use crate::core_types::{self, CoreType};
use crate::sys::{self, Target, abi};
use crate::sysfs::{self, Pmu};
use crate::tables::Table;

/// libpfm's name for the events that every type of Intel core has.
const INTEL_ARCHITECTURAL: &str = "ix86arch";

/// The Arm architecture's event for a generic one, by its name in sysfs.
const ARM_EVENTS: [(Encoding, &str); 19] = {
    use Encoding as E;
    const fn reads(cache: u32, result: u64) -> Encoding {
        E::new(abi::PERF_TYPE_HW_CACHE, cache as u64 | result << 16)
    }
    [
        (E::hardware(abi::PERF_COUNT_HW_CPU_CYCLES), "cpu_cycles"),
        (E::hardware(abi::PERF_COUNT_HW_INSTRUCTIONS), "inst_retired"),
        (
            E::hardware(abi::PERF_COUNT_HW_CACHE_REFERENCES),
            "l1d_cache",
        ),
        (
            E::hardware(abi::PERF_COUNT_HW_CACHE_MISSES),
            "l1d_cache_refill",
        ),
        (
            E::hardware(abi::PERF_COUNT_HW_BRANCH_INSTRUCTIONS),
            "br_retired",
        ),
        (E::hardware(abi::PERF_COUNT_HW_BRANCH_MISSES), "br_mis_pred"),
        (E::hardware(abi::PERF_COUNT_HW_BUS_CYCLES), "bus_cycles"),
        (
            E::hardware(abi::PERF_COUNT_HW_STALLED_CYCLES_FRONTEND),
            "stall_frontend",
        ),
        (
            E::hardware(abi::PERF_COUNT_HW_STALLED_CYCLES_BACKEND),
            "stall_backend",
        ),
        (reads(abi::PERF_COUNT_HW_CACHE_L1D, 0), "l1d_cache"),
        (reads(abi::PERF_COUNT_HW_CACHE_L1D, 1), "l1d_cache_refill"),
        (reads(abi::PERF_COUNT_HW_CACHE_L1I, 0), "l1i_cache"),
        (reads(abi::PERF_COUNT_HW_CACHE_L1I, 1), "l1i_cache_refill"),
        (reads(abi::PERF_COUNT_HW_CACHE_DTLB, 0), "l1d_tlb"),
        (reads(abi::PERF_COUNT_HW_CACHE_DTLB, 1), "l1d_tlb_refill"),
        (reads(abi::PERF_COUNT_HW_CACHE_ITLB, 0), "l1i_tlb"),
        (reads(abi::PERF_COUNT_HW_CACHE_ITLB, 1), "l1i_tlb_refill"),
        (reads(abi::PERF_COUNT_HW_CACHE_BPU, 0), "br_pred"),
        (reads(abi::PERF_COUNT_HW_CACHE_BPU, 1), "br_mis_pred"),
    ]
};

/// A generic or raw event as one type of core counts it.
pub(crate) fn part_on(cores: &'static CoreType, mut encoding: Encoding) -> Result<Part> {
    if !encoding.is_generic_hardware() {
        encoding.kind = cores.pmu.kind;
    } else if let Some((_, name)) = ARM_EVENTS.iter().find(|(known, _)| *known == encoding)
        && cores.pmu.event(name)?.is_some()
        && !takes_generic_events(cores)?
    {
        encoding = terms::encode(&cores.pmu, name)?.encoding;
    } else {
        encoding = addressed_to(cores, encoding);
    }
    Ok(Part::new(encoding, PmuKind::CoreType(cores)))
}

fn addressed_to(cores: &CoreType, mut generic: Encoding) -> Encoding {
    generic.config[0] |= u64::from(cores.pmu.kind) << abi::PERF_PMU_TYPE_SHIFT;
    generic
}

/// Before Linux 6.6, a generic event cannot be addressed to one of Arm's PMUs.
fn takes_generic_events(cores: &CoreType) -> Result<bool> {
    let cycles = addressed_to(cores, Encoding::hardware(abi::PERF_COUNT_HW_CPU_CYCLES));
    let refusal = sys::refusal_of(&cycles.attributes(Domain::USER), Target::CALLER)?;
    Ok(!matches!(refusal, Some(Errno::ENOENT | Errno::EINVAL)))
}

/// Extends a generic or raw event to each type of core.
pub(super) fn everywhere(mut found: Found) -> Result<Found> {
    if let [
        Part {
            encoding,
            pmu: PmuKind::Cores,
            ..
        },
    ] = found.parts[..]
        && let types @ [_, ..] = core_types::all()?
    {
        let parts = types.iter().map(|cores| part_on(cores, encoding));
        found.parts = parts.collect::<Result<_>>()?;
    }
    Ok(found)
}

/// A name without a PMU promises the thread's whole count.
pub(super) fn only_on_some(spelling: &str) -> Error {
    unknown(format!(
        "not every type of core of this CPU has the event; {spelling} counts it while the thread is \
         on one that does"
    ))
}

/// An event of the built-in tables.
pub(super) fn find_built_in(
    pmu_name: Option<&str>,
    base: &str,
    masks: &[&str],
) -> Result<Option<Found>> {
    let find = |table: Option<Table>| {
        let is_meant = |table: &Table| {
            pmu_name.is_none_or(|pmu_name| pmu_name.eq_ignore_ascii_case(table.cpu_name()))
        };
        let event = table.filter(is_meant)?.find(base, masks)?;
        Some(Found::plain(
            Encoding::wide(abi::PERF_TYPE_RAW, event.config),
            event.text,
        ))
    };
    match core_types::all()? {
        [] => Ok(find(Table::of_this_cpu()?)),
        types => {
            let shares: Vec<_> = types
                .iter()
                .filter_map(|cores| Some((cores, find(cores.table)?)))
                .collect();
            // libpfm may know the event on the types whose tables lack it.
            let is_whole = pmu_name.is_some() || shares.len() == types.len();
            if is_whole { sum(shares) } else { Ok(None) }
        }
    }
}

/// A kernel or hypervisor that does not know the high byte of Intel's unit mask clears it, and so
/// counts another event.
pub(super) fn check_unit_mask(found: Found) -> Result<Found> {
    let needs_high_byte = |part: &&Part| part.encoding.config[0] >> 40 != 0;
    for part in found.parts.iter().filter(needs_high_byte) {
        let pmu = match part.pmu {
            PmuKind::CoreType(cores) => Some(cores.pmu.clone()),
            _ => Pmu::of_cores()?,
        };
        let format = pmu.map_or(Ok(None), |pmu| sysfs::text(pmu.file("format/umask")))?;
        if !format.is_some_and(|bits| bits.ends_with(",40-47")) {
            return Err(unknown(
                "the event has a unit mask of 16 bits, which needs Linux 6.11 or later and, in a \
                 virtual machine, a hypervisor that passes it on",
            ));
        }
    }
    Ok(found)
}

/// An event by libpfm's name for it.
pub(super) fn find_in_libpfm(pmu_name: Option<&str>, base: &str, masks: &[&str]) -> Result<Found> {
    let found = pfm::find(pmu_name, base, masks)?;
    let types = core_types::all()?;
    let counts_cores = |found: &Found| {
        found
            .parts
            .first()
            .is_some_and(|part| matches!(part.pmu, PmuKind::Cores))
    };
    if types.is_empty() || !counts_cores(&found) {
        return Ok(found);
    }
    let mut pmus = pfm::pmus(false)?;
    pmus.retain(|known| pmu_name.is_none_or(|pmu_name| pmu_name.eq_ignore_ascii_case(known)));
    let mut candidates = Vec::new();
    for pmu_name in &pmus {
        let found = rpapi_os::optional(pfm::find(Some(pmu_name), base, masks))?;
        candidates.extend(found.filter(counts_cores).map(|found| (pmu_name, found)));
    }
    let example = candidates
        .first()
        .map(|(pmu_name, _)| format!("{pmu_name}::{base}"));
    let mut shares = Vec::new();
    for cores in types {
        // Older versions of libpfm do not look up the PMU's type, and say that every event is raw.
        let is_of_type = |(pmu_name, found): &(&String, Found)| {
            let named = |cores: &CoreType| {
                cores
                    .table
                    .is_some_and(|table| table.cpu_name() == *pmu_name)
            };
            named(cores)
                || !types.iter().any(named) && found.parts[0].encoding.kind == cores.pmu.kind
        };
        let index = candidates.iter().position(is_of_type);
        shares.extend(index.map(|index| (cores, candidates.swap_remove(index).1)));
    }
    if shares.len() < types.len()
        && pmu_name.is_none_or(|pmu_name| pmu_name.eq_ignore_ascii_case(INTEL_ARCHITECTURAL))
        && let Some(found) = rpapi_os::optional(pfm::find(Some(INTEL_ARCHITECTURAL), base, masks))?
    {
        return everywhere(found);
    }
    match example {
        Some(example) if pmu_name.is_none() && (1..types.len()).contains(&shares.len()) => Err(only_on_some(&example)),
        _ => sum(shares)?.ok_or_else(|| {
            unknown("this version of libpfm4 does not tell the CPU's types of core apart; write the event as PMU/event=N/")
        }),
    }
}

/// One event with a part for each share, described as the first is.
fn sum(shares: Vec<(&'static CoreType, Found)>) -> Result<Option<Found>> {
    let parts = shares
        .iter()
        .map(|(cores, found)| part_on(cores, found.parts[0].encoding));
    let parts = parts.collect::<Result<_>>()?;
    Ok(shares
        .into_iter()
        .next()
        .map(|(_, first)| Found { parts, ..first }))
}
