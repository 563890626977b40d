//! From an event's name to its encoding.
//!
//! A name is one of these, in any letter case:
//!
//! ```text
//! [pmu::]event[:mask...][:qualifier...]
//! subsystem:tracepoint[:qualifier...]
//! pmu/term,.../[qualifier:...]
//! mem:address[/length][:access][:qualifier...]
//! ```
//!
//! For the first, the sources are asked in order of cost: the kernel's generic events, raw codes,
//! the built-in tables, the kernel's descriptions, then libpfm.

mod breakpoint;
mod cores;
mod described;
mod event;
mod fixed;
mod generic;
pub(crate) mod listing;
mod pfm;
mod portable;
mod qualifiers;
pub(crate) mod terms;
pub(crate) mod tracepoint;

use std::borrow::Cow;

pub(crate) use cores::part_on;
pub(crate) use event::{Encoding, Event, Part, PmuKind, Scale};
use event::{Found, Masks};
pub(crate) use qualifiers::Qualifiers;
use rpapi_engine::{Error, ErrorKind, Result};

use crate::sys::abi;

/// Looks up an event of either component.
pub(crate) fn resolve(name: &str) -> Result<Event> {
    let mut event = find(name)?;
    for part in &mut event.found.parts {
        part.top_down = part.is_top_down()?;
    }
    Ok(event)
}

fn find(name: &str) -> Result<Event> {
    if let Some((start, rest)) = name.split_once(':')
        && start.eq_ignore_ascii_case("mem")
    {
        return breakpoint::resolve(rest);
    }
    if let Some((pmu_name, rest)) = name.split_once('/') {
        return described::resolve(pmu_name, rest);
    }
    let (pmu_name, rest) = name
        .split_once("::")
        .map_or((None, name), |(pmu_name, rest)| (Some(pmu_name), rest));
    let mut parts = rest.split(':');
    let base = parts.next().unwrap_or_default();
    let (qualifiers, masks) = Qualifiers::separate(parts.clone())?;
    if let Some(found) = find_built_in(pmu_name, base, &masks)? {
        return Ok(Event { found, qualifiers });
    }
    // A tracepoint may be called what a qualifier is.
    if is_in(pmu_name, "perf")
        && let Some(tracepoint) = parts.next()
        && let Some(found) = tracepoint::find(base, tracepoint)?
    {
        let (qualifiers, masks) = Qualifiers::separate(parts)?;
        let event = Event { found, qualifiers };
        return masks
            .first()
            .map_or(Ok(event), |mask| Err(generic::no_such_mask(mask)));
    }
    let found = find_elsewhere(pmu_name, base, &masks)?;
    Ok(Event { found, qualifiers })
}

fn is_in(pmu_name: Option<&str>, name: &str) -> bool {
    pmu_name.is_none_or(|pmu_name| pmu_name.eq_ignore_ascii_case(name))
}

fn find_built_in(pmu_name: Option<&str>, base: &str, masks: &[&str]) -> Result<Option<Found>> {
    let found = if is_in(pmu_name, "perf")
        && let Some(found) = generic::find(base, masks)
    {
        found?
    } else if is_in(pmu_name, "perf_raw")
        && masks.is_empty()
        && let Some(code) = raw_code(base)
    {
        Found::plain(
            Encoding::new(abi::PERF_TYPE_RAW, code),
            "An event by its number in the CPU's manual",
        )
    } else {
        let found = cores::find_built_in(pmu_name, base, masks)?;
        return found.map(cores::check_unit_mask).transpose();
    };
    cores::everywhere(found).map(Some)
}

fn find_elsewhere(pmu_name: Option<&str>, base: &str, masks: &[&str]) -> Result<Found> {
    let is_bare = pmu_name.is_none() && masks.is_empty();
    if is_bare && let Some(found) = portable::find(base)? {
        return Ok(found);
    }
    if is_bare && let Some(found) = described::find_in_cores(base)? {
        return Ok(found);
    }
    let refusal = match cores::find_in_libpfm(pmu_name, base, masks) {
        Err(error) if error.kind() == ErrorKind::NoSuchEvent => error,
        outcome => return outcome,
    };
    // This comes last because it searches every PMU, and a server has hundreds.
    let found = match pmu_name {
        Some(pmu_name) => described::find(pmu_name, &[&[base], masks].concat().join(","))?,
        None if is_bare => described::find_elsewhere(base)?,
        None => None,
    };
    found.ok_or_else(|| {
        let may_be_tracepoint = pmu_name.is_none() && masks.len() == 1;
        match may_be_tracepoint.then(tracepoint::obstacle).flatten() {
            Some(obstacle) => {
                refusal.followed_by(format_args!("if it is a tracepoint, {obstacle}"))
            }
            None => refusal,
        }
    })
}

/// A number in decimal or, after `0x`, in hexadecimal.
fn number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}

/// The code in a name such as `r01c2`.
fn raw_code(name: &str) -> Option<u64> {
    let digits = name.strip_prefix(['r', 'R'])?;
    let digits = digits
        .strip_prefix("0x")
        .or(digits.strip_prefix("0X"))
        .unwrap_or(digits);
    digits
        .bytes()
        .all(|byte| byte.is_ascii_hexdigit())
        .then(|| u64::from_str_radix(digits, 16).ok())?
}

fn unknown(problem: impl Into<Cow<'static, str>>) -> Error {
    Error::new(ErrorKind::NoSuchEvent, problem)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encoding(name: &str) -> (u32, u64) {
        let encoding = resolve(name).unwrap().parts().unwrap()[0].encoding;
        // On a hybrid CPU the high half names the first type of core.
        (encoding.kind, encoding.config[0] & 0xffff_ffff)
    }

    #[test]
    fn encodes_generic_and_raw_names_in_any_case() {
        assert_eq!(encoding("perf::INSTRUCTIONS"), (0, 1));
        assert_eq!(encoding("PERF::perf_count_hw_ref_cpu_cycles:u=1"), (0, 9));
        assert_eq!(encoding("page-faults"), (1, 2));
        assert_eq!(encoding("perf::DTLB-STORE-MISSES"), (3, 0x1_0103));
        assert_eq!(
            encoding("perf::PERF_COUNT_HW_CACHE_DTLB:MISS:k:WRITE"),
            (3, 0x1_0103)
        );
        assert_eq!(encoding("perf::PERF_COUNT_HW_CACHE_LL"), (3, 2));
        assert_eq!(encoding("perf_raw::r01c2"), (4, 0x1c2));
        assert_eq!(encoding("r11:u"), (4, 0x11));
    }

    #[test]
    fn refuses_misspelt_names() {
        let names = [
            "",
            ":",
            "perf::",
            "::CYCLES",
            "perf::CYCLE",
            "perf::CYCLES:",
            "perf::CYCLES:zz",
            "r",
            "r+1",
            "r11111111111111111",
            "perf::r11",
            "perf::ITLB-STORES",
            "perf::CYCLES,perf::CS",
            "perf::PERF_COUNT_HW_CACHE_LL:READ:WRITE",
            "perf::CS\0",
            "/",
            "//",
            "software/config=1",
            "software//",
            "software/config=/",
            "software/config=1/x",
            "software/config=1//",
            "../devices/software/config=1/",
            "..:..",
        ];
        for name in names {
            assert_eq!(
                resolve(name).err().map(|error| error.kind()),
                Some(ErrorKind::NoSuchEvent),
                "{name}"
            );
        }
    }
}
