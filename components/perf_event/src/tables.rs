//! The preset tables in `tables/`, which are text that is read only when a name needs it.
//!
//! A line is blank, a `#` comment, or one of:
//!
//! ```text
//! cpu NAME IDENTITY...                 libpfm's name for the CPU, and how it identifies itself
//! event NAME 0xCODE DESCRIPTION        a raw event of that CPU
//! preset NAME = FORMULA [; NOTE]       if there are several, the first whose events exist counts
//! ```
//!
//! A table carries its own encodings, so its presets work without libpfm.

use std::sync::OnceLock;

use rpapi_engine::{Formula, PresetDefinition};

const GENERIC: Table = Table(include_str!("../tables/generic.txt"));
const CPUS: &[Table] = &[Table(include_str!("../tables/arm_ac57.txt"))];

#[derive(Clone, Copy)]
pub(crate) struct Table(&'static str);

/// An event that a table defines.
#[derive(Clone, Copy)]
pub(crate) struct RawEvent {
    pub(crate) name: &'static str,
    pub(crate) code: u64,
    pub(crate) text: &'static str,
}

/// Splits off the first word.
fn word(text: &'static str) -> (&'static str, &'static str) {
    text.split_once(' ')
        .map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

impl Table {
    /// The table of the CPU that this process runs on.
    pub(crate) fn of_this_cpu() -> Option<Self> {
        static FOUND: OnceLock<Option<Table>> = OnceLock::new();
        *FOUND.get_or_init(|| {
            let identity = cpu_identity()?;
            let fits =
                |(_, identities): (_, &str)| identities.split(' ').any(|one| one == identity);
            CPUS.iter()
                .copied()
                .find(|table| table.lines("cpu").any(fits))
        })
    }

    /// The name and the rest of each line that starts with `keyword`.
    fn lines(self, keyword: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.0
            .lines()
            .map(word)
            .filter(move |(first, _)| *first == keyword)
            .map(|(_, rest)| word(rest))
    }

    pub(crate) fn cpu_name(self) -> &'static str {
        self.lines("cpu").next().map_or("", |(name, _)| name)
    }

    pub(crate) fn events(self) -> impl Iterator<Item = RawEvent> {
        self.lines("event").filter_map(|(name, rest)| {
            let (code, text) = word(rest);
            Some(RawEvent {
                name,
                code: u64::from_str_radix(code.strip_prefix("0x")?, 16).ok()?,
                text,
            })
        })
    }

    fn definitions(self, preset: &str) -> impl Iterator<Item = PresetDefinition> {
        self.lines("preset")
            .filter(move |(name, _)| *name == preset)
            .filter_map(|(_, rest)| {
                let (formula, note) = rest.split_once(';').unwrap_or((rest, ""));
                Some(PresetDefinition::new(
                    Formula::parse(formula.strip_prefix('=')?).ok()?,
                    note.trim(),
                ))
            })
    }
}

/// The ways to count `preset` on this CPU, best first. The generic ones serve only where the CPU's
/// own table is silent.
pub(crate) fn definitions(preset: &str) -> impl Iterator<Item = PresetDefinition> {
    let own =
        Table::of_this_cpu().filter(|table| table.lines("preset").any(|(name, _)| name == preset));
    own.unwrap_or(GENERIC).definitions(preset)
}

/// `arm:IMPLEMENTER:PART`.
#[cfg(target_arch = "aarch64")]
fn cpu_identity() -> Option<String> {
    // SAFETY: the call has no preconditions.
    if unsafe { libc::getauxval(libc::AT_HWCAP) } & libc::HWCAP_CPUID == 0 {
        return None;
    }
    let midr: u64;
    // SAFETY: with HWCAP_CPUID the kernel answers for this register.
    unsafe {
        std::arch::asm!("mrs {}, midr_el1", out(reg) midr, options(nomem, nostack, preserves_flags))
    };
    Some(format!(
        "arm:{:#x}:{:#x}",
        (midr >> 24) & 0xff,
        (midr >> 4) & 0xfff
    ))
}

/// There are no tables for this architecture.
#[cfg(not(target_arch = "aarch64"))]
fn cpu_identity() -> Option<String> {
    None
}

#[cfg(test)]
mod tests {
    use rpapi_engine::presets;

    use super::*;

    /// The readers above pass over a malformed line, so this is what catches one.
    #[test]
    fn every_line_of_every_table_is_understood() {
        for table in CPUS.iter().chain([&GENERIC]) {
            let events: Vec<_> = table.events().map(|event| event.name).collect();
            let definitions: Vec<_> = presets::ALL
                .iter()
                .flat_map(|preset| table.definitions(preset.name))
                .collect();
            let lines = table
                .0
                .lines()
                .filter(|line| !line.is_empty() && !line.starts_with('#'));
            assert_eq!(
                table.lines("cpu").count() + events.len() + definitions.len(),
                lines.count()
            );
            for name in definitions
                .iter()
                .flat_map(|definition| definition.formula.operands())
            {
                let generic = name.starts_with("perf::") && crate::names::resolve(name).is_ok();
                assert!(
                    generic || events.contains(&name.as_str()),
                    "{name} is not defined"
                );
            }
        }
    }
}
