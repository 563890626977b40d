//! The events of the PMUs that sysfs describes: `PMU/TERMS/MODIFIERS`, or an event's name alone.

#![forbid(unsafe_code)]

use rpapi_engine::Result;

use super::{Event, Found, Part, PmuKind, Qualifiers, cores, generic, terms, unknown};
use crate::core_types;
use crate::sysfs::{self, Pmu};

pub(super) fn resolve(pmu_name: &str, rest: &str) -> Result<Event> {
    let (terms, modifiers) = rest
        .split_once('/')
        .ok_or_else(|| unknown("a slash must follow the terms, as in msr/tsc/"))?;
    let modifiers = modifiers.strip_prefix(':').unwrap_or(modifiers);
    let (qualifiers, masks) = Qualifiers::separate(modifiers.split_terminator(':'))?;
    if let Some(mask) = masks.first() {
        return Err(generic::no_such_mask(mask));
    }
    let found = find(pmu_name, terms)?.ok_or_else(|| {
        let mut known = Pmu::names().unwrap_or_default();
        known.dedup_by(|one, other| sysfs::family(one) == sysfs::family(other));
        unknown(format!(
            "the kernel describes no PMU {pmu_name:?} on this machine; it has {}",
            if known.is_empty() {
                "none, or /sys is not mounted".to_owned()
            } else {
                known.join(", ")
            }
        ))
    })?;
    Ok(Event { found, qualifiers })
}

/// `None` if there is no such PMU.
pub(super) fn find(pmu_name: &str, terms: &str) -> Result<Option<Found>> {
    let mut pmus = Pmu::matching(|name| Ok(name.eq_ignore_ascii_case(pmu_name)))?;
    if pmus.is_empty() && pmu_name.eq_ignore_ascii_case(Pmu::CPU) {
        pmus = core_pmus()?;
    } else if pmus.is_empty() {
        // As in perf, every numbered copy of an uncore PMU, whose prefix may be left out.
        let is_meant = |family: &str| {
            let short = family.strip_prefix("uncore_").unwrap_or(family);
            family.eq_ignore_ascii_case(pmu_name) || short.eq_ignore_ascii_case(pmu_name)
        };
        pmus = Pmu::matching(|name| {
            Ok((is_meant(name) || is_meant(sysfs::family(name))) && Pmu::is_uncore(name)?)
        })?;
    }
    sum(&pmus, terms)
}

fn core_pmus() -> Result<Vec<Pmu>> {
    match core_types::all()? {
        [] => Ok(Pmu::of_cores()?.into_iter().collect()),
        types => Ok(types.iter().map(|cores| cores.pmu.clone()).collect()),
    }
}

fn having(pmus: &[Pmu], name: &str) -> Result<Vec<Pmu>> {
    let mut found = Vec::new();
    for pmu in pmus {
        found.extend(pmu.event(name)?.map(|_| pmu.clone()));
    }
    Ok(found)
}

/// An event of the cores by its name alone, such as `topdown-retiring`.
pub(super) fn find_in_cores(name: &str) -> Result<Option<Found>> {
    let pmus = core_pmus()?;
    match &having(&pmus, name)?[..] {
        some @ [first, ..] if some.len() < pmus.len() => {
            Err(cores::only_on_some(&format!("{}/{name}/", first.name)))
        }
        all => sum(all, name),
    }
}

/// An event of any other PMU by its name alone, such as `tsc`.
pub(super) fn find_elsewhere(name: &str) -> Result<Option<Found>> {
    let pmus = having(&Pmu::all()?, name)?;
    let is_unrelated = |pmu: &&Pmu| sysfs::family(&pmu.name) != sysfs::family(&pmus[0].name);
    match pmus.iter().find(is_unrelated) {
        Some(other) => Err(unknown(format!(
            "several PMUs have such an event; choose one, as in {}/{name}/ or {}/{name}/",
            pmus[0].name, other.name
        ))),
        None => sum(&pmus, name),
    }
}

/// The sum of what `terms` mean to each PMU, if there is any.
fn sum(pmus: &[Pmu], terms: &str) -> Result<Option<Found>> {
    let shares = pmus.iter().map(|pmu| of_pmu(pmu, terms));
    let Some(mut sum) = total(shares.collect::<Result<_>>()?)? else {
        return Ok(None);
    };
    if pmus.len() > 1 {
        sum.text = format!(
            "{}, summed with {} more of its kind",
            sum.text,
            pmus.len() - 1
        )
        .into();
    }
    Ok(Some(sum))
}

/// One event with the parts of all `shares`, described as the first is.
pub(super) fn total(shares: Vec<Found>) -> Result<Option<Found>> {
    let mut shares = shares.into_iter();
    let Some(mut sum) = shares.next() else {
        return Ok(None);
    };
    for share in shares {
        if (share.scale, &share.units) != (sum.scale, &sum.units) {
            return Err(unknown(
                "its PMUs count in different units; name one of them",
            ));
        }
        sum.parts.extend(share.parts);
    }
    Ok(Some(sum))
}

fn of_pmu(pmu: &Pmu, terms: &str) -> Result<Found> {
    let counts_cores = Pmu::is_of_cores(&pmu.name)?;
    let core_type = match counts_cores {
        true => core_types::of_kind(pmu.kind)?,
        false => None,
    };
    if counts_cores
        && pmu.event(terms)?.is_none()
        && let Some(Ok(mut found)) = generic::find(terms, &[])
        && found.parts[0].encoding.is_generic_hardware()
    {
        if let Some(cores) = core_type {
            found.parts[0] = cores::part_on(cores, found.parts[0].encoding)?;
        }
        return Ok(Found::new(found.parts, found.text));
    }
    let encoded = terms::encode(pmu, terms)?;
    let pmu_name = match core_type {
        Some(cores) => PmuKind::CoreType(cores),
        None if counts_cores => PmuKind::Cores,
        None if Pmu::is_uncore(&pmu.name)? => PmuKind::Uncore(pmu.clone()),
        None if encoded.encoding.is_software() => PmuKind::Kernel,
        None => PmuKind::Other,
    };
    let text = match encoded.definition {
        Some(definition) => format!("The event {definition} of the PMU {}", pmu.name),
        None => format!("An event of the PMU {}", pmu.name),
    };
    Ok(Found {
        scale: encoded.scale,
        units: encoded.units.into(),
        ..Found::new(vec![Part::new(encoded.encoding, pmu_name)], text)
    })
}

/// The names of the events of either the uncore PMUs or the others. Numbered copies of a PMU are
/// followed by their sum.
pub(super) fn names(uncore: bool) -> Result<Vec<String>> {
    let pmus = Pmu::matching(|name| Ok(Pmu::is_uncore(name)? == uncore))?;
    let mut names = Vec::new();
    for copies in pmus.chunk_by(|one, other| sysfs::family(&one.name) == sysfs::family(&other.name))
    {
        let each = copies.iter().map(|pmu| (pmu.name.as_str(), pmu));
        let all = (sysfs::family(&copies[0].name), &copies[0]);
        for (pmu_name, pmu) in each.chain((uncore && copies.len() > 1).then_some(all)) {
            names.extend(
                pmu.events()?
                    .iter()
                    .map(|event| format!("{pmu_name}/{event}/")),
            );
        }
    }
    Ok(names)
}
