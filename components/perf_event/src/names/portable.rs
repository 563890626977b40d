//! Uncore events such as `uncore_dram_read_bytes`, which each machine counts in its own way.

#![forbid(unsafe_code)]

use rpapi_engine::{ErrorKind, Result};

use super::{Found, described, unknown};
use crate::tables::Identity;
use crate::tables::uncore::{Portable, Way};

pub(super) fn names() -> impl Iterator<Item = String> {
    Portable::all().map(|event| event.name.to_owned())
}

/// `None` if `name` is no such event.
pub(super) fn find(name: &str) -> Result<Option<Found>> {
    let Some(event) = Portable::all().find(|event| event.name.eq_ignore_ascii_case(name)) else {
        return Ok(None);
    };
    for way in event.ways(Identity::of_this_cpu()) {
        match parts_of(&way) {
            Ok(Some(found)) if found.uncore => {
                return Ok(Some(Found {
                    text: format!("{}, from {}", event.text, way.pmu).into(),
                    units: event.units.into(),
                    scale: found.scale * way.factor,
                    ..found
                }));
            }
            Err(error) if error.kind() != ErrorKind::NoSuchEvent => return Err(error),
            _ => {}
        }
    }
    Err(unknown(
        "no uncore PMU of this machine is known to count it; a virtual machine usually has none, and \
         elsewhere modprobe loads the driver (intel_uncore, amd_uncore or nvidia_cspmu)",
    ))
}

/// The PMU may lack any of the events or terms, and then the whole way fails.
fn parts_of(way: &Way) -> Result<Option<Found>> {
    let shares = way
        .terms
        .iter()
        .map(|terms| described::find(way.pmu, terms));
    let shares: Option<Vec<_>> = shares.collect::<Result<_>>()?;
    shares.map_or(Ok(None), described::total)
}
