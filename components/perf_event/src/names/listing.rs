//! The names that listings show.

#![forbid(unsafe_code)]

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use once_cell::race::OnceBox;
use rpapi_engine::{Domain, Error, Result, Variant};
use rpapi_os::optional;

use super::{Event, Masks, described, generic, pfm, portable, resolve, tracepoint};
use crate::sysfs::Pmu;
use crate::{core_types, kernel, probe};

/// The names of the events that follow a thread, but for tracepoints. Some may not open.
fn candidates() -> Result<Vec<String>> {
    let mut names: Vec<_> = generic::names()
        .map(|name| format!("perf::{name}"))
        .collect();
    if kernel::has_hardware()? {
        let in_libpfm = pfm::names(false)?;
        names.extend_from_slice(&in_libpfm);
        // Its events are listed with their unit masks.
        let is_new = |name: &String| {
            let start = name.rfind("::").map_or(0, |pmu_name| pmu_name + 2);
            let end = name[start..]
                .find(':')
                .map_or(name.len(), |mask| start + mask);
            !in_libpfm.iter().any(|known| *known == name[..end])
        };
        let tables = core_types::tables()?;
        for table in tables.iter().flatten() {
            let events = || table.events().map(|event| event.name);
            names.extend(events().map(str::to_owned).filter(is_new));
            if tables.len() > 1 {
                names.extend(
                    events()
                        .map(|name| format!("{}::{name}", table.cpu_name()))
                        .filter(is_new),
                );
            }
        }
    }
    names.extend(generic::names_in_perf());
    names.extend(described::names(false)?);
    let mut seen = BTreeSet::new();
    names.retain(|name| seen.insert(name.clone()));
    Ok(names)
}

fn uncore_candidates() -> Result<Vec<String>> {
    let portable = portable::names().collect();
    Ok([portable, pfm::names(true)?, described::names(true)?].concat())
}

/// Every name of the `perf_event` component, without opening any. They are kept, because some
/// programs try one name after another, and each miss asks for suggestions.
pub(crate) fn known() -> Result<&'static Vec<String>> {
    static KNOWN: OnceBox<Vec<String>> = OnceBox::new();
    KNOWN.get_or_try_init(|| Ok([candidates()?, tracepoint::names()?].concat().into()))
}

/// Likewise for `perf_event_uncore`.
pub(crate) fn known_uncore() -> Result<&'static Vec<String>> {
    static KNOWN: OnceBox<Vec<String>> = OnceBox::new();
    KNOWN.get_or_try_init(|| uncore_candidates().map(Box::new))
}

/// The names of the `perf_event` component that can be counted here.
pub(crate) fn list() -> Result<Vec<String>> {
    let mut names = countable(candidates()?)?;
    names.extend(countable_tracepoints()?);
    Ok(names)
}

/// Likewise for `perf_event_uncore`.
pub(crate) fn list_uncore() -> Result<Vec<String>> {
    countable(uncore_candidates()?)
}

/// Closing a tracepoint takes tens of milliseconds, so none is opened. The kernel lets a process
/// count any of them at the levels at which it may count at all.
fn countable_tracepoints() -> Result<Vec<String>> {
    let mut names = tracepoint::names()?;
    if !names.is_empty() && !probe::may_count(Domain::KERNEL)? {
        names.retain(|name| tracepoint::is_seen_from_user_mode(name));
    }
    // Their numbers are in files that may be for root alone.
    let readable = names
        .first()
        .map_or(Ok(None), |name| optional(resolve(name)))?;
    Ok(if readable.is_some() {
        names
    } else {
        Vec::new()
    })
}

/// Those of `names` that open, alone or with one of their unit masks.
fn countable(names: Vec<String>) -> Result<Vec<String>> {
    // Many names share an encoding, and opening a software event can take a millisecond.
    let mut tried = BTreeMap::new();
    let mut exists = |event: &Event| {
        let encodings: Vec<_> = event.found.parts.iter().map(|part| part.encoding).collect();
        match tried.entry(encodings) {
            Entry::Occupied(known) => Ok(*known.get()),
            Entry::Vacant(new) => probe::exists(event).map(|exists| *new.insert(exists)),
        }
    };
    let mut countable = Vec::new();
    for name in names {
        let Some(event) = optional(resolve(&name))? else {
            continue;
        };
        let masks = match event.found.masks {
            Masks::Pfm(index) if event.found.parts.is_empty() => pfm::masks(index),
            _ => Vec::new(),
        };
        let masked =
            |mask: &Variant| optional(resolve(&format!("{name}:{}", mask.suffix))).transpose();
        let mut forms = std::iter::once(Ok(event)).chain(masks.iter().filter_map(masked));
        if forms.try_fold(false, |found, event| {
            Ok::<_, Error>(found || exists(&event?)?)
        })? {
            countable.push(name);
        }
    }
    Ok(countable)
}

/// The names that can stand before `::` in the `perf_event` component.
pub(crate) fn pmus() -> Result<Vec<String>> {
    let mut pmus = vec!["perf".to_owned()];
    if kernel::has_hardware()? {
        pmus.push("perf_raw".to_owned());
        pmus.extend(pfm::pmus(false)?);
        for table in core_types::tables()?.into_iter().flatten() {
            let name = table.cpu_name().to_owned();
            pmus.extend((!pmus.contains(&name)).then_some(name));
        }
    }
    Ok(pmus)
}

/// Whether `name` is one of those, or would be if the machine had counters.
pub(crate) fn is_pmu(name: &str) -> Result<bool> {
    let is_named = |pmu_name: &str| pmu_name.eq_ignore_ascii_case(name);
    let mut tables = core_types::tables()?.into_iter().flatten();
    Ok(["perf", "perf_raw"].into_iter().any(is_named)
        || tables.any(|table| is_named(table.cpu_name()))
        || pfm::pmus(false)?.iter().any(|pmu_name| is_named(pmu_name)))
}

/// The PMUs of `perf_event_uncore`: libpfm's PMUs that the kernel drives, then the kernel's.
pub(crate) fn uncore_pmus(events: &[String]) -> Result<Vec<String>> {
    let mut pmus = pfm::pmus(true)?;
    let has_events = |pmu_name: &String| {
        events
            .iter()
            .any(|name| name.split("::").next() == Some(pmu_name))
    };
    pmus.retain(has_events);
    pmus.extend(
        Pmu::matching(Pmu::is_uncore)?
            .into_iter()
            .map(|pmu| pmu.name),
    );
    Ok(pmus)
}
