//! What a component says of itself and of its events.

#![forbid(unsafe_code)]

use rpapi_formula::Formula;

use crate::{Domain, Granularity, Meaning};

/// The names of a component, and what the engine must know before starting it.
#[derive(Clone, Debug)]
pub struct Identity {
    /// The name, which is also the prefix of its events: `name:::event`.
    pub name: &'static str,
    /// An abbreviation, also accepted as the prefix.
    pub short_name: &'static str,
    /// What it counts, in one line.
    pub description: &'static str,
    /// Its version.
    pub version: &'static str,
    /// Whether its events go without the prefix.
    pub bare_names: bool,
    /// Whether starting is so costly that only a request for its events may cause it.
    pub starts_late: bool,
    /// Whether it can count other threads, processes and CPUs than the caller's. Other components
    /// are not given settings that ask for that.
    pub attaches: bool,
    /// Whether its overflow is in software anyway, so that a request for polling changes nothing.
    pub samples_in_software: bool,
    /// Whether its values are those of the whole machine, whichever process reads them.
    pub node_wide: bool,
    /// Whether its controls may be read in a signal handler. If not, a set that holds its events
    /// cannot be watched for overflow.
    pub signal_safe: bool,
    /// Whether the C interface gives the integer parts of its floats, as PAPI does, and not their
    /// bit patterns.
    pub truncates_for_c: bool,
}

impl Identity {
    /// The identity of a component whose events carry its name as their prefix.
    pub const fn new(name: &'static str, description: &'static str) -> Self {
        Self {
            name,
            short_name: name,
            description,
            version: env!("CARGO_PKG_VERSION"),
            bare_names: false,
            starts_late: false,
            attaches: false,
            samples_in_software: false,
            node_wide: false,
            signal_safe: true,
            truncates_for_c: false,
        }
    }

    /// Whether `name` is its name or its abbreviation, in any letter case.
    pub(crate) fn answers_to(&self, name: &str) -> bool {
        name.eq_ignore_ascii_case(self.name) || name.eq_ignore_ascii_case(self.short_name)
    }
}

/// What a component can do on this machine.
#[derive(Clone, Debug)]
pub struct Capabilities {
    /// How many events it can count at once; for a CPU, its hardware counters.
    pub counters: usize,
    /// How many events a multiplexed set can hold.
    pub multiplexed_counters: usize,
    /// The privilege levels that it can count.
    pub domains: Domain,
    /// The granularities that it can count at.
    pub granularities: &'static [Granularity],
    /// Whether its events report overflow themselves.
    pub interrupts: bool,
    /// Whether the kernel multiplexes its events.
    pub multiplexes: bool,
    /// Whether it reads counters without a system call.
    pub user_reads: bool,
    /// Whether its events take qualifiers.
    pub qualifiers: bool,
    /// The PMUs behind its events.
    pub pmus: Vec<String>,
    /// What part of it does not work here, why, and how to mend that.
    pub limitation: Option<String>,
}

impl Default for Capabilities {
    fn default() -> Self {
        Self {
            counters: 0,
            multiplexed_counters: 0,
            domains: Domain::USER,
            granularities: &[Granularity::Thread],
            interrupts: false,
            multiplexes: false,
            user_reads: false,
            qualifiers: false,
            pmus: Vec::new(),
            limitation: None,
        }
    }
}

/// What a listing shows of an event.
#[derive(Clone, Debug, Default)]
pub struct Description {
    /// What is counted.
    pub text: String,
    /// The unit of the values; empty for a plain count.
    pub units: String,
    /// How the values are interpreted.
    pub meaning: Meaning,
    /// The unit masks and qualifiers that the name can take.
    pub variants: Vec<Variant>,
    /// Whether it fits any set if it is listed, and is slow enough that a listing should not try.
    pub always_fits: bool,
    /// For a gauge that is a mean since the start, the full name of the count that weights it. The
    /// mean between two reads is the growth of their product over the growth of that count.
    pub weight: Option<String>,
}

impl Description {
    /// The description of a plain count without qualifiers.
    pub fn new(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            ..Self::default()
        }
    }
}

/// A unit mask or qualifier of an event.
#[derive(Clone, Debug)]
pub struct Variant {
    /// What follows the event's name and a colon, such as `MISS` or `cpu=0`.
    pub suffix: String,
    /// What it selects.
    pub text: String,
}

impl Variant {
    /// A variant and its description.
    pub fn new(suffix: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            suffix: suffix.into(),
            text: text.into(),
        }
    }
}

/// How a component counts a preset.
#[derive(Clone, Debug)]
pub struct PresetDefinition {
    /// A formula whose operands are names of the component's events.
    pub formula: Formula,
    /// How the result differs from what the preset's name promises, if it does.
    pub note: &'static str,
    /// Operands that can also be computed from other events, each with that formula. A set that
    /// holds those events already spends no counter on the operand.
    pub equivalents: Vec<(String, Formula)>,
}

impl PresetDefinition {
    /// A definition with its note, which may be empty.
    pub fn new(formula: Formula, note: &'static str) -> Self {
        Self {
            formula,
            note,
            equivalents: Vec::new(),
        }
    }
}

/// What a formula's values are, given what those of its operands are. A ratio is no count.
pub(crate) fn meaning_of(formula: &Formula, operands: impl Iterator<Item = Meaning>) -> Meaning {
    let mut are_gauges = true;
    for operand in operands {
        if operand == Meaning::Pending {
            return Meaning::Pending;
        }
        are_gauges &= operand.is_level();
    }
    if formula.is_linear() && !are_gauges {
        Meaning::Count
    } else {
        Meaning::Level
    }
}
