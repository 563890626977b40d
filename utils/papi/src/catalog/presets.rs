//! The presets, and how each is counted here.

use rpapi_highlevel::presets::Subjects;
use rpapi_highlevel::{Derivation, EventCode, Result};
use serde::{Serialize, Serializer};

use super::Native;

/// Each subject with its flag in `papi_avail`, which is also its name in JSON, and what it means.
pub(crate) const SUBJECTS: [(Subjects, &str, &str); 12] = [
    (Subjects::BRANCH, "br", "Branches"),
    (Subjects::CACHE, "cache", "Caches"),
    (Subjects::CONDITIONAL, "cnd", "Conditional instructions"),
    (Subjects::FLOAT, "fp", "Floating point"),
    (Subjects::INSTRUCTION, "ins", "Instructions"),
    (Subjects::IDLE, "idl", "Stalled and idle cycles"),
    (Subjects::L1, "l1", "The first-level caches"),
    (Subjects::L2, "l2", "The second-level cache"),
    (Subjects::L3, "l3", "The third-level cache"),
    (Subjects::MEMORY, "mem", "Memory"),
    (Subjects::MISC, "msc", "Anything else"),
    (Subjects::TLB, "tlb", "Translation lookaside buffers"),
];

const NOT_DERIVED: &str = "NOT_DERIVED";

/// A preset or a user's event. One that cannot be counted has a reason, and no derivation, note or native events.
#[derive(Serialize)]
pub(crate) struct Preset {
    pub(crate) name: &'static str,
    #[serde(serialize_with = "raw_code")]
    pub(crate) code: EventCode,
    pub(crate) component: &'static str,
    pub(crate) description: String,
    #[serde(skip)]
    pub(crate) short_description: &'static str,
    #[serde(serialize_with = "subject_names")]
    subjects: Subjects,
    pub(crate) available: bool,
    pub(crate) reason: Option<String>,
    pub(crate) derived: &'static str,
    pub(crate) postfix: String,
    #[serde(serialize_with = "event_names")]
    pub(crate) native_events: Vec<Native>,
    pub(crate) note: &'static str,
}

impl Preset {
    /// Every preset, countable or not.
    pub(crate) fn all() -> Result<Vec<Self>> {
        EventCode::presets().map(Self::probe).collect()
    }

    /// Every preset that is a working component's own.
    pub(crate) fn of_components() -> Result<Vec<Self>> {
        EventCode::component_presets().map(Self::probe).collect()
    }

    /// Every event that the user has defined.
    pub(crate) fn of_user() -> Result<Vec<Self>> {
        EventCode::user_defined()?.map(Self::probe).collect()
    }

    /// The presets that can be counted.
    pub(crate) fn available() -> Result<Vec<Self>> {
        let mut presets = Self::all()?;
        presets.retain(|preset| preset.available);
        Ok(presets)
    }

    pub(crate) fn probe(code: EventCode) -> Result<Self> {
        let info = code.info()?;
        let (derivation, reason) = match info.derivation.transpose() {
            Ok(derivation) => (derivation, None),
            Err(error) if error.is_shortage() => return Err(error),
            Err(error) => (None, Some(error.to_string())),
        };
        let derivation = derivation.as_ref();
        let operands = derivation.iter().flat_map(|known| &known.operands);
        Ok(Self {
            name: info.name,
            code,
            component: info.component.identity().name,
            description: info.description.text,
            short_description: info.short_text,
            subjects: code.preset().map_or(Subjects::MISC, |known| known.subjects),
            available: reason.is_none(),
            reason,
            derived: derivation.map_or(NOT_DERIVED, Derivation::kind_name),
            postfix: derivation.map(Derivation::postfix).unwrap_or_default(),
            native_events: operands
                .map(|&operand| Native::describe(operand))
                .collect::<Result<_>>()?,
            note: derivation.map_or("", |known| known.note),
        })
    }

    pub(crate) fn is_derived(&self) -> bool {
        self.derived != NOT_DERIVED
    }

    pub(crate) fn is_about(&self, subjects: Subjects) -> bool {
        self.subjects.intersects(subjects)
    }
}

fn raw_code<S: Serializer>(code: &EventCode, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_u32(code.raw())
}

fn subject_names<S: Serializer>(subjects: &Subjects, to: S) -> Result<S::Ok, S::Error> {
    let present = SUBJECTS.iter().filter(|row| subjects.contains(row.0));
    to.collect_seq(present.map(|&(_, name, _)| name))
}

fn event_names<S: Serializer>(events: &[Native], to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(events.iter().map(|event| event.name))
}
