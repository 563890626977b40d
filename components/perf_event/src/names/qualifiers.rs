//! The qualifiers that every event takes, whichever source knows its name.

#![forbid(unsafe_code)]

use rpapi_engine::{Domain, Result, Variant};

use super::{number, unknown};
use crate::sys::abi;

/// Each qualifier's name, its greatest value and, if listings show it, what it does. `period` and
/// `freq` are accepted and, as in PAPI, do not change what is counted; the threshold of an overflow
/// sets the period.
#[rustfmt::skip]
const KNOWN: [(&str, u64, Option<&str>); 11] = [
    ("u", 1, Some("Whether to count in user mode")),
    ("k", 1, Some("Whether to count in the kernel")),
    ("h", 1, Some("Whether to count in the hypervisor")),
    ("precise", 3, Some("How exact the address of an overflow must be, from 0 to 3")),
    ("excl", 1, Some("Whether to keep all other events off the counters")),
    ("mg", 1, Some("Whether to count inside guest machines")),
    ("mh", 1, Some("Whether to count on the host of guest machines")),
    ("cpu", i32::MAX as u64, Some("The one CPU on which to count")),
    ("pinned", 1, Some("Whether to keep a counter even in a multiplexed set")),
    ("period", u64::MAX, None),
    ("freq", u64::MAX, None),
];
const LEVELS: [(&str, Domain); 3] = [
    ("u", Domain::USER),
    ("k", Domain::KERNEL),
    ("h", Domain::SUPERVISOR),
];

#[derive(Clone, Debug, Default)]
pub(crate) struct Qualifiers {
    /// The value given for each of `KNOWN`.
    values: [Option<u64>; KNOWN.len()],
    /// Whether a privilege level was named without a value. As in `perf`, `:k` means the kernel
    /// alone, whereas `:k=1` adds it to the set's domain.
    only_named_levels: bool,
}

fn index_of(name: &str) -> Option<usize> {
    KNOWN
        .iter()
        .position(|(known, ..)| known.eq_ignore_ascii_case(name))
}

fn parse_value(text: &str) -> Option<u64> {
    match text {
        "y" | "Y" | "t" | "T" => Some(1),
        "n" | "N" | "f" | "F" => Some(0),
        _ => number(text),
    }
}

/// Spelt as in PAPI's listings.
pub(super) fn listed() -> impl Iterator<Item = Variant> {
    let variant =
        |(name, _, text): (_, _, Option<_>)| Some(Variant::new(format!("{name}=0"), text?));
    KNOWN.into_iter().filter_map(variant)
}

/// The qualifiers that `part` stands for if it is a run of perf's modifiers, such as `ukpp`. Only
/// `u` and `k` may be in either case, since perf gives the other capitals meanings of their own.
fn modifiers(part: &str) -> Option<Vec<(&'static str, Option<&'static str>)>> {
    let mut found = Vec::new();
    for letter in part.bytes().filter(|&letter| letter != b'p') {
        let qualifier = match letter {
            b'u' | b'U' => ("u", None),
            b'k' | b'K' => ("k", None),
            b'h' => ("h", None),
            b'G' => ("mg", None),
            b'H' => ("mh", None),
            b'D' => ("pinned", None),
            _ => return None,
        };
        (!found.contains(&qualifier)).then(|| found.push(qualifier))?;
    }
    if let Some(index) = (part.len() - found.len()).checked_sub(1) {
        found.push(("precise", Some(*["1", "2", "3"].get(index)?)));
    }
    Some(found).filter(|found| !found.is_empty())
}

impl Qualifiers {
    /// Takes the common qualifiers out of the parts that follow an event's name; the rest is for
    /// the event's source.
    pub(super) fn separate<'a>(
        parts: impl Iterator<Item = &'a str>,
    ) -> Result<(Self, Vec<&'a str>)> {
        let (mut qualifiers, mut rest) = (Self::default(), Vec::new());
        for part in parts {
            let qualifier = part
                .split_once('=')
                .map_or((part, None), |(name, text)| (name, Some(text)));
            for (name, text) in modifiers(part).unwrap_or_else(|| vec![qualifier]) {
                match index_of(name) {
                    Some(index) => qualifiers.set(index, text)?,
                    None => rest.push(part),
                }
            }
        }
        Ok((qualifiers, rest))
    }

    fn set(&mut self, index: usize, text: Option<&str>) -> Result<()> {
        let (name, greatest, _) = KNOWN[index];
        let value = text
            .map_or((greatest <= 3).then_some(1), parse_value)
            .filter(|&value| value <= greatest);
        let value = value.ok_or_else(|| {
            unknown(format!(
                "the qualifier {name} takes a value from 0 to {greatest}"
            ))
        })?;
        if self.values[index]
            .replace(value)
            .is_some_and(|earlier| earlier != value)
        {
            return Err(unknown(format!(
                "the qualifier {name} is given two values; keep one"
            )));
        }
        self.only_named_levels |= text.is_none() && index < LEVELS.len();
        Ok(())
    }

    fn value(&self, name: &str) -> Option<u64> {
        self.values[index_of(name)?]
    }

    fn flag(&self, name: &str) -> Option<bool> {
        self.value(name).map(|value| value != 0)
    }

    /// The levels at which the event counts in a set whose domain is `domain`.
    pub(crate) fn domain(&self, domain: Domain) -> Domain {
        let mut domain = if self.only_named_levels {
            Domain::empty()
        } else {
            domain
        };
        for (name, level) in LEVELS {
            domain.set(level, self.flag(name).unwrap_or(domain.contains(level)));
        }
        domain
    }

    /// Whether any privilege level is named.
    pub(crate) fn names_levels(&self) -> bool {
        self.values[..LEVELS.len()].iter().any(Option::is_some)
    }

    pub(crate) fn cpu(&self) -> Option<i32> {
        self.value("cpu").map(|cpu| cpu as i32)
    }

    pub(crate) fn is_pinned(&self) -> bool {
        self.flag("pinned") == Some(true)
    }

    /// How exact the address of an overflow must be, if that was asked.
    pub(crate) fn precision(&self) -> Option<u64> {
        self.value("precise").filter(|&level| level > 0)
    }

    /// Sets the attributes that the remaining qualifiers stand for.
    pub(crate) fn apply(&self, attributes: &mut abi::perf_event_attr) {
        let guest = self.flag("mg").unwrap_or(false);
        attributes.set_exclude_guest((!guest).into());
        attributes.set_exclude_host((!self.flag("mh").unwrap_or(!guest)).into());
        attributes.set_exclusive(self.value("excl").unwrap_or(0));
    }

    /// Sets the attributes of an event that overflows.
    pub(crate) fn sample(&self, attributes: &mut abi::perf_event_attr, period: u64) {
        // The kernel counts a fault before it serves it, and gives some up when it finds a signal
        // pending. With a signal at every fault, the instruction would fault again for ever.
        let page_faults = (
            abi::PERF_TYPE_SOFTWARE,
            abi::PERF_COUNT_SW_PAGE_FAULTS.into(),
        );
        let shortest = 1 + u64::from((attributes.type_, attributes.config) == page_faults);
        attributes.sample_period = period.max(shortest);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<(Qualifiers, Vec<&str>)> {
        Qualifiers::separate(text.split(':'))
    }

    #[test]
    fn a_level_with_a_value_changes_the_domain_and_a_bare_one_replaces_it() {
        let domain = |text| parse(text).unwrap().0.domain(Domain::USER);
        assert_eq!(domain("k=1"), Domain::USER | Domain::KERNEL);
        assert_eq!(domain("u=0:K=y"), Domain::KERNEL);
        assert_eq!(domain("k"), Domain::KERNEL);
        assert_eq!(domain("u:k"), Domain::USER | Domain::KERNEL);
        assert_eq!(domain("excl"), Domain::USER);
    }

    #[test]
    fn takes_runs_of_perfs_modifiers() {
        let (qualifiers, rest) = parse("UkppD:H:pppp:UU:UP:e").unwrap();
        assert_eq!(
            qualifiers.domain(Domain::SUPERVISOR),
            Domain::USER | Domain::KERNEL
        );
        assert_eq!(qualifiers.value("precise"), Some(2));
        assert!(qualifiers.is_pinned() && qualifiers.flag("mh") == Some(true));
        assert_eq!(rest, ["pppp", "UU", "UP", "e"]);
    }

    #[test]
    fn leaves_unit_masks_to_the_source() {
        let (qualifiers, rest) = parse("ANY:cpu=0x10:c=1:u=1:u=1").unwrap();
        assert_eq!((qualifiers.cpu(), rest), (Some(16), vec!["ANY", "c=1"]));
    }

    #[test]
    fn refuses_wrong_values() {
        for text in [
            "u=2",
            "u=",
            "u=1:u=0",
            "cpu",
            "cpu=-1",
            "cpu=4294967296",
            "precise=4",
        ] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
