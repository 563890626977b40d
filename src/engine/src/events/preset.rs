//! The codes of presets.
//!
//! As in PAPI, they come in blocks of 128: first the standard presets, then a block for each
//! component that has its own. A component's preset with qualifiers gets a code beyond the blocks
//! when it is first named.

use std::sync::Mutex;

use rpapi_os::fork::Gate;
use rpapi_os::lock;

use super::{EventCode, PRESET_BIT, user};
use crate::presets::{self, Preset};
use crate::{ComponentId, Error, ErrorKind, PresetDefinition, Result};

const BLOCK: usize = 128;
const FIRST_QUALIFIED: usize = 1 << 16;

static QUALIFIED: Mutex<Vec<PresetEvent>> = Mutex::new(Vec::new());

#[derive(Clone, Copy)]
pub(super) struct PresetEvent {
    pub(super) preset: &'static Preset,
    /// The preset's name, with any qualifiers.
    pub(super) name: &'static str,
    /// The component whose own it is.
    owner: Option<ComponentId>,
}

/// Each block's owner and presets.
fn blocks() -> impl Iterator<Item = (Option<ComponentId>, impl Iterator<Item = &'static Preset>)> {
    let own = ComponentId::all().map(|id| (Some(id), id.component().own_presets()));
    let own = own
        .filter(|(_, own)| !own.is_empty())
        .map(|(id, own)| (id, own.iter().chain(&[])));
    std::iter::once((None, presets::ALL.iter().chain(presets::OF_7_3))).chain(own)
}

fn code_at(index: usize) -> EventCode {
    EventCode(PRESET_BIT | index as u32)
}

/// Every preset without qualifiers.
pub(super) fn all() -> impl Iterator<Item = (EventCode, PresetEvent)> {
    blocks().enumerate().flat_map(|(block, (owner, presets))| {
        let indexes = block * BLOCK..(block + 1) * BLOCK;
        indexes
            .zip(presets)
            .map(move |(index, preset)| (code_at(index), PresetEvent::new(preset, owner)))
    })
}

impl EventCode {
    /// The lowest code that a component's own preset can have.
    pub const FIRST_COMPONENT_PRESET: Self = Self(PRESET_BIT | BLOCK as u32);

    /// The code of each standard preset, countable here or not.
    pub fn presets() -> impl Iterator<Item = Self> {
        (0..presets::ALL.len()).map(code_at)
    }

    /// The codes of [`presets::OF_7_3`].
    pub fn presets_of_7_3() -> impl Iterator<Item = Self> {
        (presets::ALL.len()..)
            .take(presets::OF_7_3.len())
            .map(code_at)
    }

    /// The code of each preset that is a working component's own. This starts those components.
    pub fn component_presets() -> impl Iterator<Item = Self> {
        let works = |id: ComponentId| Gate::enter().is_ok_and(|gate| id.started(&gate).is_ok());
        let owners: Vec<_> = blocks().filter_map(|(owner, _)| owner).collect();
        let working: Vec<_> = owners.into_iter().filter(|&id| works(id)).collect();
        all()
            .filter(move |(_, event)| event.owner.is_some_and(|id| working.contains(&id)))
            .map(|(code, _)| code)
    }

    /// The preset with this code.
    pub fn preset(self) -> Option<&'static Preset> {
        if !self.is_preset() {
            return None;
        }
        presets::ALL.get(self.index()).or_else(|| {
            let event = PresetEvent::of(&Gate::enter().ok()?, self);
            event.ok().map(|event| event.preset)
        })
    }

    /// `None` if `name` is not that of a preset.
    pub(super) fn of_preset_named(name: &str) -> Option<Result<Self>> {
        if !name.get(..5)?.eq_ignore_ascii_case("PAPI_") {
            return None;
        }
        let (base, qualifiers) = name.split_at(name.find(':').unwrap_or(name.len()));
        let (code, event) = all().find(|(_, event)| event.name.eq_ignore_ascii_case(base))?;
        if qualifiers.is_empty() {
            return Some(Ok(code));
        }
        let qualified = Gate::enter().and_then(|gate| event.qualified(&gate, qualifiers));
        Some(qualified.map_err(|error| error.about(format_args!("event {name:?}"))))
    }
}

impl ComponentId {
    /// The presets that the component can count here, which are found by opening each.
    pub fn available_presets(self) -> Result<Vec<EventCode>> {
        let mut available = Vec::new();
        for (code, _) in all() {
            if code.component()? == self && code.is_available()? {
                available.push(code);
            }
        }
        Ok(available)
    }
}

impl PresetEvent {
    fn new(preset: &'static Preset, owner: Option<ComponentId>) -> Self {
        Self {
            preset,
            name: preset.name,
            owner,
        }
    }

    pub(super) fn of(_gate: &Gate, code: EventCode) -> Result<Self> {
        let unknown = |kind| Error::new(kind, "no preset has this code");
        if let Some(index) = code.index().checked_sub(FIRST_QUALIFIED) {
            let event = lock(&QUALIFIED).get(index).copied();
            return event.ok_or(unknown(ErrorKind::NotPreset));
        }
        let block = blocks().nth(code.index() / BLOCK);
        let (owner, mut presets) = block.ok_or(unknown(ErrorKind::NotPreset))?;
        // Programs walk the whole of a block, and expect its gaps to be no events.
        let preset = presets.nth(code.index() % BLOCK);
        let preset = preset.ok_or(unknown(ErrorKind::NoSuchEvent))?;
        Ok(Self::new(preset, owner))
    }

    /// The component that counts the preset. One that none counts belongs to the CPU's.
    pub(super) fn component(self) -> Result<ComponentId> {
        match self.owner {
            Some(owner) => Ok(owner),
            None => (self.first_offer()?).map_or_else(|| ComponentId::at(0), |offer| Ok(offer.0)),
        }
    }

    pub(super) fn definition(self, gate: &Gate) -> Result<(ComponentId, PresetDefinition)> {
        let found = match self.owner {
            Some(owner) => Some(owner).zip(owner.started(gate)?.preset(self.name)?),
            None => user::check_tables_apply(gate).and_then(|()| self.first_offer())?,
        };
        found.ok_or(Error::new(
            ErrorKind::NoSuchEvent,
            "this machine has no definition of the preset; papi_avail -a lists those that it has",
        ))
    }

    fn first_offer(self) -> Result<Option<(ComponentId, PresetDefinition)>> {
        for id in ComponentId::all().filter(|id| id.check_enabled().is_ok()) {
            if let Some(definition) = id.component().preset(self.name)? {
                return Ok(Some((id, definition)));
            }
        }
        Ok(None)
    }

    fn qualified(self, gate: &Gate, qualifiers: &str) -> Result<EventCode> {
        let Some(owner) = self.owner else {
            let message = "a standard preset takes no qualifiers; put them on a native event, \
                           or set the event set's domain";
            return Err(Error::new(ErrorKind::NoSuchEvent, message));
        };
        let name = format!("{}{qualifiers}", self.name);
        let definition = owner.started(gate)?.preset(&name)?.ok_or(Error::new(
            ErrorKind::NoSuchEvent,
            "this machine has no definition of the preset with these qualifiers",
        ))?;
        for operand in definition.formula.operands() {
            super::Native::resolve(gate, owner, operand)?;
        }
        let mut known = lock(&QUALIFIED);
        let index = known.iter().position(|event| event.name == name);
        let index = index.unwrap_or_else(|| {
            let name = name.leak();
            known.push(Self { name, ..self });
            known.len() - 1
        });
        Ok(code_at(FIRST_QUALIFIED + index))
    }
}
