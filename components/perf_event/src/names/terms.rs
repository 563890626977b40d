//! From a list of terms, such as `event=0x3c,umask=0` or `energy-pkg`, to an encoding for one PMU.
//!
//! The PMU's `format` folder says which bits each term fills, and its `events` folder holds further
//! lists of terms under names.

#![forbid(unsafe_code)]

use std::path::Path;

use rpapi_engine::{Error, ErrorKind, Result};

use super::{Encoding, number, raw_code, unknown};
use crate::sysfs::{self, Pmu};

const WORDS: [&str; 5] = ["config", "config1", "config2", "config3", "config4"];
/// What perf takes beside a PMU's own terms. They do not change what is counted.
const IGNORED: [&str; 3] = ["name", "period", "freq"];

/// An event of one PMU.
pub(crate) struct Encoded {
    pub(crate) encoding: Encoding,
    pub(crate) scale: f64,
    pub(super) units: String,
    /// The terms behind the event's name, if it has one.
    pub(super) definition: Option<String>,
}

/// The bits that a term fills: `config:0-7,32-35`.
#[derive(Debug, PartialEq)]
struct Field {
    word: usize,
    bits: u64,
}

impl Field {
    fn parse(format: &str) -> Option<Self> {
        let (word, ranges) = format.split_once(':')?;
        let mut bits = 0;
        for range in ranges.split(',') {
            let (low, high) = range.split_once('-').unwrap_or((range, range));
            let (low, high): (u32, u32) = (low.parse().ok()?, high.parse().ok()?);
            bits |= u64::MAX.checked_shl(low)? & u64::MAX >> 63u32.checked_sub(high)?;
        }
        let word = WORDS.iter().position(|known| *known == word)?;
        (bits != 0).then_some(Self { word, bits })
    }

    fn of(pmu: &Pmu, name: &str) -> Result<Option<Self>> {
        if let Some(word) = WORDS
            .iter()
            .position(|word| word.eq_ignore_ascii_case(name))
        {
            let bits = u64::MAX;
            return Ok(Some(Self { word, bits }));
        }
        let Some(file) = sysfs::entry(&pmu.file("format"), name)? else {
            return Ok(None);
        };
        Ok(sysfs::text(file)?.and_then(|format| Self::parse(&format)))
    }

    fn greatest(&self) -> u64 {
        u64::MAX >> self.bits.count_zeros()
    }

    /// Spreads `value` over the bits, from the lowest.
    fn fill(&self, config: &mut [u64], value: u64) {
        let places = (0..u64::BITS).filter(|place| self.bits >> place & 1 != 0);
        let spread = places
            .enumerate()
            .map(|(bit, place)| (value >> bit & 1) << place);
        config[self.word] = config[self.word] & !self.bits | spread.sum::<u64>();
    }
}

/// Each term's name, with its value if it has one.
fn split(terms: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    terms.split(',').map(|term| match term.split_once('=') {
        Some((name, value)) => (name.trim(), Some(value.trim())),
        None => (term.trim(), None),
    })
}

/// The user's own terms override those of a named event, wherever they stand.
pub(crate) fn encode(pmu: &Pmu, terms: &str) -> Result<Encoded> {
    let mut encoded = Encoded {
        encoding: Encoding::new(pmu.kind, 0),
        scale: 1.0,
        units: String::new(),
        definition: None,
    };
    let mut own = Vec::new();
    for (name, value) in split(terms) {
        match value.map_or_else(|| pmu.event(name), |_| Ok(None))? {
            Some(_) if encoded.definition.is_some() => {
                return Err(unknown("it names two events; add each by itself"));
            }
            Some(file) => encoded.read_definition(&file)?,
            None => own.push((name, value)),
        }
    }
    let is_given = |name: &str| own.iter().any(|(own, _)| own.eq_ignore_ascii_case(name));
    let defined = encoded.definition.iter().flat_map(|terms| split(terms));
    for (name, value) in defined
        .filter(|(name, _)| !is_given(name))
        .chain(own.clone())
    {
        apply(pmu, &mut encoded.encoding.config, name, value)?;
    }
    Ok(encoded)
}

impl Encoded {
    fn read_definition(&mut self, file: &Path) -> Result<()> {
        let unreadable = || unknown(format!("cannot make sense of {}", file.display()));
        self.definition = Some(sysfs::text(file)?.ok_or_else(unreadable)?);
        self.units = sysfs::text(file.with_added_extension("unit"))?.unwrap_or_default();
        if let Some(scale) = sysfs::text(file.with_added_extension("scale"))? {
            let scale = scale.parse().ok();
            self.scale = scale
                .filter(|scale: &f64| scale.is_normal() && *scale > 0.0)
                .ok_or_else(unreadable)?;
        }
        Ok(())
    }
}

fn apply(pmu: &Pmu, config: &mut [u64], name: &str, value: Option<&str>) -> Result<()> {
    let Some(field) = Field::of(pmu, name)? else {
        match (value, raw_code(name)) {
            (Some(_), _) if IGNORED.iter().any(|term| term.eq_ignore_ascii_case(name)) => {}
            (None, Some(code)) => config[0] = code,
            _ => return Err(no_such_term(pmu, name)?),
        }
        return Ok(());
    };
    if value == Some("?") {
        let message =
            format!("the event needs a value for {name}; add ,{name}=NUMBER after its name");
        return Err(Error::new(ErrorKind::Qualifier, message));
    }
    let greatest = field.greatest();
    let value = value.map_or(Some(1), number);
    let value = value
        .filter(|&value| value <= greatest)
        .ok_or_else(|| unknown(format!("{name} takes a number from 0 to {greatest:#x}")))?;
    field.fill(config, value);
    Ok(())
}

fn no_such_term(pmu: &Pmu, name: &str) -> Result<Error> {
    let mut terms = rpapi_os::file::names_in(&pmu.file("format"))?;
    terms.push(WORDS[0].to_owned());
    Ok(unknown(format!(
        "the PMU {} has no event or term {name:?}; its terms are {}, and papi_native_avail lists its events",
        pmu.name,
        terms.join(", ")
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_spread_over_the_ranges_of_its_field() {
        let field = Field::parse("config:0-7,32-35").unwrap();
        let mut config = [0xff_ffff];
        field.fill(&mut config, 0x1c2);
        assert_eq!((config, field.greatest()), ([0x1_00ff_ffc2], 0xfff));
        let whole = Field::parse("config2:0-63").unwrap();
        assert_eq!((whole.word, whole.greatest()), (2, u64::MAX));
        assert_eq!(Field::parse("config1:21").unwrap().bits, 1 << 21);
    }

    #[test]
    fn refuses_malformed_formats() {
        for format in [
            "",
            "config",
            "config:",
            "config:7-0",
            "config:0-64",
            "config:64",
            "config9:1",
        ] {
            assert_eq!(Field::parse(format), None, "{format}");
        }
    }
}
