//! The CPUs' preset tables: text in `tables/`, which is read only when a name needs it.
//!
//! A table carries its own encodings, so its presets work without libpfm.
//!
//! # Adding a CPU
//!
//! A table is the union of several files, which related CPUs share.
//!
//! 1. Write what the CPU does not share into a new file in `tables/`, with a `# Source:` comment
//!    that says where the numbers come from. `text.rs` has the syntax.
//! 2. Add the file's name to the list in `text.rs`.
//! 3. Add the CPU's name, identity and files to `tables/cpus.txt`. On an unknown CPU, the note that
//!    the utilities print has the identity.
//! 4. Add the CPU to `audit.txt`, which says how Linux maps its generic events and which of its
//!    events include others.
//! 5. Run `make test SUITES="rust presets"`, and the suite `guest` for an Arm CPU.

#[cfg(test)]
mod audit;
mod identity;
#[cfg(test)]
mod tests;
mod text;
pub(crate) mod uncore;

use std::sync::OnceLock;

pub(crate) use identity::Identity;
use rpapi_engine::{PresetDefinition, Result};
use rpapi_formula::Formula;
use text::Recipe;

/// The table of any Arm core that has none of its own.
const ARCHITECTURAL: &str = "armv8";
const GENERIC: Table = Table {
    name: "generic",
    files: "generic",
};

/// The presets of one kind of CPU core, and the events that they are made of.
///
/// ```
/// let table = rpapi_perf_event::Table::named("spr").unwrap();
/// let definition = table.definition("PAPI_L1_DCM").unwrap();
/// assert_eq!(definition.formula.operands(), ["L1D:REPLACEMENT"]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Table {
    name: &'static str,
    /// The names of its files, with spaces between them.
    files: &'static str,
}

/// An event that a [`Table`] defines.
#[derive(Clone, Copy, Debug)]
pub struct RawEvent {
    /// Its name, with any unit masks.
    pub name: &'static str,
    /// The kernel's `config`, `config1` and `config2` for it, as an event of the raw type.
    pub config: [u64; 3],
    /// What it counts.
    pub text: &'static str,
}

/// A pattern of identities, and their table.
fn index() -> impl Iterator<Item = (&'static str, Table)> {
    lines_of_index().filter(|(_, table)| table.name != GENERIC.name)
}

/// With the lines that only give vetoes to CPUs without a table.
fn lines_of_index() -> impl Iterator<Item = (&'static str, Table)> {
    text::entries(text::CPUS).map(|entry| {
        let (name, rest) = text::word(entry);
        let (pattern, files) = text::word(rest);
        (pattern, Table { name, files })
    })
}

impl Table {
    /// Every table, whichever CPU this is.
    pub fn all() -> Vec<Self> {
        let mut tables: Vec<_> = index().map(|(_, table)| table).collect();
        tables.dedup();
        tables
    }

    /// The table of the CPU that libpfm calls `name`, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        index().find_map(|(_, table)| table.name.eq_ignore_ascii_case(name).then_some(table))
    }

    /// What stands in for the table of a CPU that has none, going by libpfm's name for it.
    pub fn in_place_of(name: &str) -> Self {
        let is_arm = name
            .get(..3)
            .is_some_and(|start| start.eq_ignore_ascii_case("arm"));
        Self::named(ARCHITECTURAL)
            .filter(|_| is_arm)
            .unwrap_or(GENERIC)
    }

    fn of(identity: Identity) -> Option<Self> {
        index().find_map(|(pattern, table)| identity.fits(pattern).then_some(table))
    }

    /// The table of a CPU whose cores are all alike.
    pub(crate) fn of_this_cpu() -> Result<Option<Self>> {
        static FOUND: OnceLock<Option<Table>> = OnceLock::new();
        if let Some(&found) = FOUND.get() {
            return Ok(found);
        }
        let cpu = Identity::of_this_cpu();
        // The numbers of the P-cores would count other things on the E-cores.
        let is_hybrid = cpu.is_some_and(|cpu| Self::of(cpu.of_e_cores()).is_some());
        let found = match is_hybrid && identity::kernel_mixes_core_types()? {
            true => None,
            false => Self::of_cores_here(cpu)?,
        };
        Ok(*FOUND.get_or_init(|| found))
    }

    /// The table of one kind of core, given the name of its PMU in sysfs and one of its CPUs.
    pub(crate) fn of_core_type(pmu_name: &str, first_cpu: u32) -> Result<Option<Self>> {
        Self::of_cores_here(Identity::of_core_type(pmu_name, first_cpu)?)
    }

    /// The table for some of this machine's cores, ready to say which events they [have](Self::has).
    fn of_cores_here(cores: Option<Identity>) -> Result<Option<Self>> {
        let table = cores.and_then(Self::of);
        if table.is_some_and(|table| table.name == ARCHITECTURAL) {
            identity::read_arm_events()?;
        }
        Ok(table)
    }

    /// libpfm's name for the CPU.
    pub fn cpu_name(self) -> &'static str {
        self.name
    }

    fn texts(self) -> impl Iterator<Item = &'static str> {
        self.files.split_ascii_whitespace().filter_map(text::file)
    }

    /// The events, whether or not this machine has them.
    pub fn events(self) -> impl Iterator<Item = RawEvent> {
        let entries = self.texts().flat_map(text::events);
        entries.filter_map(text::parse_event)
    }

    /// The event with this name and these unit masks, in the table's order and any letter case.
    pub(crate) fn find(self, base: &str, masks: &[&str]) -> Option<RawEvent> {
        let starts_right = |entry: &&str| {
            let start = entry.get(..base.len());
            start.is_some_and(|start| start.eq_ignore_ascii_case(base))
        };
        let is_named = |event: &RawEvent| {
            let mut parts = event.name.split(':');
            let mut wanted = std::iter::once(&base).chain(masks);
            wanted.all(|name| {
                parts
                    .next()
                    .is_some_and(|part| part.eq_ignore_ascii_case(name))
            }) && parts.next().is_none()
        };
        let entries = self.texts().flat_map(text::events).filter(starts_right);
        let event = entries.filter_map(text::parse_event).find(is_named)?;
        self.has(event.name).then_some(event)
    }

    /// Whether the cores that this is the table of have one of its events.
    fn has(self, event: &str) -> bool {
        self.name != ARCHITECTURAL || identity::arm_cores_have(event)
    }

    /// How the table counts `preset`.
    pub fn definition(self, preset: &str) -> Option<PresetDefinition> {
        parse(self.recipes(preset).next()?)
    }

    /// Each operand that follows from two other events, with its formula over those.
    fn equivalents(self, formula: &Formula) -> Vec<(String, Formula)> {
        let solved = |[total, first, second]: [&'static str; 3]| {
            [
                (total, first, '+', second),
                (first, total, '-', second),
                (second, total, '-', first),
            ]
        };
        let all = self.texts().flat_map(text::sums).flat_map(solved);
        all.filter(|(name, ..)| formula.operands().iter().any(|operand| operand == name))
            .filter_map(|(name, left, operator, right)| {
                let equal = Formula::parse(&format!("{left} {operator} {right}")).ok()?;
                Some((name.to_owned(), equal))
            })
            .collect()
    }

    fn vetoes(self, preset: &str) -> bool {
        let mut vetoed = self.texts().flat_map(text::vetoes);
        vetoed.any(|name| name == preset)
    }

    /// Only the generic table has several for one preset.
    fn recipes(self, preset: &str) -> impl Iterator<Item = Recipe> {
        self.texts()
            .flat_map(move |file| text::recipes(file, preset))
    }
}

fn parse(recipe: Recipe) -> Option<PresetDefinition> {
    let formula = Formula::parse(recipe.formula).ok()?;
    Some(PresetDefinition::new(formula, recipe.note))
}

/// The ways to count `preset` on a machine with these kinds of core, best first. The generic ones
/// serve only if a core's own table is silent, and no core vetoes them. `cpu` is asked only for the
/// vetoes of a core without a table.
pub(crate) fn definitions(
    preset: &str,
    cores: &[Option<Table>],
    cpu: impl Fn() -> Option<Identity>,
) -> impl Iterator<Item = PresetDefinition> {
    let without_table = || {
        let cpu = cpu()?;
        let mut lines = lines_of_index().filter(|(_, table)| table.name == GENERIC.name);
        lines.find_map(|(pattern, vetoes)| cpu.fits(pattern).then_some(vetoes))
    };
    let vetoes = |core: &Option<Table>| {
        core.or_else(without_table)
            .is_some_and(|table| table.vetoes(preset))
    };
    let own = on_every_core(preset, cores);
    let generic = (own.is_none() && !cores.iter().any(vetoes)).then(|| GENERIC.recipes(preset));
    own.into_iter()
        .chain(generic.into_iter().flatten().filter_map(parse))
}

/// If the cores' formulas are alike, that formula, whose events count on every core. If not, their
/// sum, in which `TABLE::` confines each event to the cores of one table.
fn on_every_core(preset: &str, cores: &[Option<Table>]) -> Option<PresetDefinition> {
    let mut parts: Vec<(Table, PresetDefinition)> = Vec::new();
    for &table in cores {
        let table = table?;
        if parts.iter().all(|(earlier, _)| *earlier != table) {
            let part = table.definition(preset)?;
            let exists = part.formula.operands().iter().all(|name| table.has(name));
            parts.push(exists.then_some((table, part))?);
        }
    }
    let mut notes = parts.iter().map(|(_, part)| part.note);
    let note = notes.find(|note| !note.is_empty()).unwrap_or_default();
    if parts.is_sorted_by(|(_, a), (_, b)| a.formula == b.formula) {
        let (table, mut definition) = parts.pop()?;
        definition.note = note;
        if parts.is_empty() {
            definition.equivalents = table.equivalents(&definition.formula);
        }
        return Some(definition);
    }
    let confined = |(table, part): &(Table, PresetDefinition)| {
        let words = table
            .recipes(preset)
            .next()?
            .formula
            .split_ascii_whitespace();
        let words = words.map(|word| {
            if part.formula.operands().iter().any(|name| name == word) {
                format!("{}::{word}", table.name)
            } else {
                word.to_owned()
            }
        });
        Some(words.collect::<Vec<_>>().join(" "))
    };
    let terms: Vec<_> = parts.iter().map(confined).collect::<Option<_>>()?;
    let formula = Formula::parse(&terms.join(" + ")).ok()?;
    Some(PresetDefinition::new(formula, note))
}

/// What to tell the user if one of these kinds of core has no table of its own.
pub(crate) fn note_on_unknown(cores: &[Option<Table>]) -> Option<String> {
    let mut names = cores.iter().map(|table| table.map(Table::cpu_name));
    let source = match names.find(|name| name.is_none_or(|name| name == ARCHITECTURAL))? {
        Some(_) => "Arm's architectural events",
        None => "the kernel's generic events",
    };
    let identity = Identity::of_this_cpu().filter(|_| cores.len() == 1);
    let identity = identity.map(|id| format!(" ({id})")).unwrap_or_default();
    Some(format!(
        "this CPU{identity} has no table of presets, so it has only the presets that can be built \
         from {source}; a file named by PAPI_USER_EVENTS_FILE can define more"
    ))
}
