//! The files in `tables/`, and their syntax.
//!
//! An entry is a line, with any that follow it and start with a space. It is a `#` comment or one of:
//!
//! ```text
//! event NAME 0xCONFIG[,0xCONFIG1] DESCRIPTION
//! preset NAME = FORMULA [; NOTE]
//! sum EVENT = EVENT + EVENT
//! veto PRESET... ; REASON
//! ```
//!
//! An event has libpfm's name and the kernel's raw `config`. A formula is a weighted sum of events,
//! with spaces around its operators. A set that holds two events of a `sum` spends no counter on the
//! third. A `veto` keeps presets from falling back on the kernel's generic events, where Linux maps
//! those to something other than the preset's name says.

#![forbid(unsafe_code)]

use super::RawEvent;

pub(super) const CPUS: &str = include_str!("../../tables/cpus.txt");

/// A `match`, since an array of strings would give the loader an address to relocate for each.
macro_rules! files {
    ($($name:literal)+) => {
        /// The text of `tables/NAME.txt`.
        pub(super) fn file(name: &str) -> Option<&'static str> {
            match name {
                $($name => Some(include_str!(concat!("../../tables/", $name, ".txt"))),)+
                _ => None,
            }
        }
    };
}

files! {
    "generic"
    "amd/common" "amd/other_zen" "amd/since_zen2" "amd/since_zen3" "amd/since_zen4" "amd/vetoes"
    "amd/zen1" "amd/zen1_zen2" "amd/zen2" "amd/zen3" "amd/zen4" "amd/zen5" "arm/a64fx" "arm/common"
    "arm/cortex_a53" "arm/cortex_a57" "arm/cortex_a76" "arm/n1" "arm/n1_n2_v1" "arm/n2" "arm/other"
    "arm/since_a76" "arm/speculated" "arm/sve" "arm/v1" "arm/v2" "arm/vetoes" "intel/alder_lake_e"
    "intel/alder_lake_p" "intel/atom" "intel/atom_with_l3" "intel/atom_without_l3" "intel/avx2"
    "intel/avx512" "intel/avx512_totals" "intel/broadwell" "intel/common" "intel/core" "intel/float"
    "intel/float_totals" "intel/golden_cove" "intel/haswell" "intel/haswell_broadwell"
    "intel/haswell_to_skylake" "intel/ice_lake" "intel/ice_lake_client" "intel/ice_lake_server"
    "intel/lion_cove" "intel/low_power" "intel/offcore" "intel/rapids" "intel/sierra_forest"
    "intel/since_crestmont" "intel/since_crestmont_l3" "intel/since_ice_lake" "intel/skylake"
    "intel/skylake_client" "intel/skylake_server" "intel/skymont" "intel/vetoes"
}

/// One way to count a preset, as a table gives it.
#[derive(Clone, Copy)]
pub(super) struct Recipe {
    pub(super) formula: &'static str,
    pub(super) note: &'static str,
}

/// Splits off the first word.
pub(super) fn word(text: &'static str) -> (&'static str, &'static str) {
    let end = text.bytes().position(|byte| byte <= b' ');
    let (word, rest) = text.split_at(end.unwrap_or(text.len()));
    (word, rest.trim_ascii_start())
}

/// The entries of a file, without its comments.
pub(super) fn entries(mut text: &'static str) -> impl Iterator<Item = &'static str> {
    let next = move || {
        let mut ends = text.match_indices('\n').map(|(at, _)| at + 1);
        let end = ends.find(|&end| !text[end..].starts_with(' '))?;
        let entry;
        (entry, text) = text.split_at(end);
        Some(entry.trim_ascii_end())
    };
    std::iter::from_fn(next).filter(|entry| !entry.is_empty() && !entry.starts_with('#'))
}

/// What follows the keyword in each of a file's `event` entries.
pub(super) fn events(file: &'static str) -> impl Iterator<Item = &'static str> {
    entries(file).filter_map(|entry| entry.strip_prefix("event "))
}

pub(super) fn parse_event(entry: &'static str) -> Option<RawEvent> {
    let (name, rest) = word(entry);
    let (numbers, text) = word(rest);
    let mut config = [0; 3];
    for (field, number) in config.iter_mut().zip(numbers.split(',')) {
        *field = u64::from_str_radix(number.strip_prefix("0x")?, 16).ok()?;
    }
    Some(RawEvent { name, config, text })
}

/// A file's ways to count `preset`.
pub(super) fn recipes(file: &'static str, preset: &str) -> impl Iterator<Item = Recipe> {
    entries(file).filter_map(move |entry| {
        let named = entry.strip_prefix("preset ")?.strip_prefix(preset)?;
        let rest = named.strip_prefix(" = ")?;
        let (formula, note) = rest.split_once("; ").unwrap_or((rest, ""));
        Some(Recipe { formula, note })
    })
}

/// Each event that a file declares to be the sum of two others, followed by those.
pub(super) fn sums(file: &'static str) -> impl Iterator<Item = [&'static str; 3]> {
    entries(file).filter_map(|entry| {
        let (total, parts) = entry.strip_prefix("sum ")?.split_once('=')?;
        let (first, second) = parts.split_once('+')?;
        Some([total, first, second].map(str::trim_ascii))
    })
}

/// The presets that a file forbids to count with generic events.
pub(super) fn vetoes(file: &'static str) -> impl Iterator<Item = &'static str> {
    let lists = entries(file).filter_map(|entry| entry.strip_prefix("veto ")?.split_once(';'));
    lists.flat_map(|(presets, _reason)| presets.split_ascii_whitespace())
}
