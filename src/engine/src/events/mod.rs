//! Event codes, and the way from a name to a code.

#![forbid(unsafe_code)]

mod definition;
mod info;
mod listing;
mod preset;
mod short_name;
mod suggestion;
mod user;

use std::collections::BTreeMap;
use std::sync::Mutex;

pub(crate) use definition::Definition;
pub use info::{Derivation, EventInfo};
use preset::PresetEvent;
use rpapi_os::fork::Gate;
use rpapi_os::lock;
pub(crate) use user::Definitions;
use user::UserEvent;

use crate::{ComponentId, Error, ErrorKind, Resolved, Result};

/// The length in bytes of the longest event name.
pub const MAX_NAME_LENGTH: usize = 1023;

const PRESET_BIT: u32 = 0x8000_0000;
const NATIVE_BIT: u32 = 0x4000_0000;
const KIND_BITS: u32 = PRESET_BIT | NATIVE_BIT;

static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
    natives: Vec::new(),
    names: BTreeMap::new(),
});

/// Every native event that was ever named. Entries are never removed, so that a code, once given
/// out, means the same event for the life of the process.
struct Registry {
    natives: Vec<&'static Native>,
    names: BTreeMap<Box<str>, &'static Native>,
}

/// An event of a component, under one spelling of its name.
pub(crate) struct Native {
    pub(crate) code: EventCode,
    pub(crate) name: String,
    pub(crate) component: ComponentId,
    pub(crate) event: Resolved,
    place: Mutex<listing::Place>,
}

/// The number by which an event is known: a preset's fixed code, or one given out on first use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EventCode(u32);

enum Event {
    Preset(PresetEvent),
    Native(&'static Native),
    /// An event or a preset that the user has defined.
    User(UserEvent),
}

impl EventCode {
    /// Takes a code from the C interface. It is checked when it is used.
    pub const fn from_raw(code: u32) -> Self {
        Self(code)
    }

    /// The code in the C interface.
    pub const fn raw(self) -> u32 {
        self.0
    }

    /// Whether the code lies in the range of presets.
    pub const fn is_preset(self) -> bool {
        self.0 & KIND_BITS == PRESET_BIT
    }

    /// Whether the code lies in the range of native events.
    pub const fn is_native(self) -> bool {
        self.0 & KIND_BITS == NATIVE_BIT
    }

    /// Looks up an event by its name. That it is known does not mean that this machine can count
    /// it; see [`check_available`](Self::check_available).
    pub fn named(name: &str) -> Result<Self> {
        if name.len() > MAX_NAME_LENGTH {
            let message = "an event's name can have at most 1023 bytes";
            return Err(Error::new(ErrorKind::NoSuchEvent, message));
        }
        Self::of_preset_named(name).unwrap_or_else(|| Self::of_other_named(name))
    }

    fn of_other_named(name: &str) -> Result<Self> {
        let gate = Gate::enter()?;
        if let Some(code) = user::code_of(&gate, name) {
            return Ok(code);
        }
        let native = Native::named(&gate, name).map_err(|it| suggestion::add(&gate, it, name))?;
        Ok(native.code)
    }

    /// The event's name.
    pub fn name(self) -> Result<&'static str> {
        Ok(match self.event(&Gate::enter()?)? {
            Event::Preset(preset) => preset.name,
            Event::Native(native) => &native.name,
            Event::User(event) => event.name,
        })
    }

    /// The component that counts the event. A preset that none counts belongs to the CPU's.
    pub fn component(self) -> Result<ComponentId> {
        match self.event(&Gate::enter()?)? {
            Event::Preset(preset) => preset.component(),
            Event::Native(native) => Ok(native.component),
            Event::User(event) => Ok(event.component),
        }
    }

    /// Finds out whether the event can be counted here, by opening it.
    pub fn check_available(self) -> Result<()> {
        let gate = Gate::enter()?;
        Definition::of(&gate, self)?.try_opening(&gate)
    }

    /// Whether the event can be counted here. It is an error if that cannot be found out just now.
    pub fn is_available(self) -> Result<bool> {
        Ok(rpapi_os::optional(self.check_available())?.is_some())
    }

    fn index(self) -> usize {
        (self.0 & !KIND_BITS) as usize
    }

    fn event(self, gate: &Gate) -> Result<Event> {
        if !self.is_native()
            && let Some(event) = user::of(gate, self)
        {
            return Ok(Event::User(event));
        }
        if self.is_preset() {
            return PresetEvent::of(gate, self).map(Event::Preset);
        }
        let registry = lock(&REGISTRY);
        let native = registry
            .natives
            .get(self.index())
            .filter(|_| self.is_native());
        native.map(|native| Event::Native(native)).ok_or(Error::new(
            ErrorKind::NoSuchEvent,
            "no event has this code; get codes from PAPI_event_name_to_code",
        ))
    }
}

/// The component that the prefix of `name` selects, or each whose events need none; and the name
/// without that prefix.
fn components_for(name: &str) -> (impl Iterator<Item = ComponentId>, &str) {
    let (prefix, rest) = name
        .split_once(":::")
        .map_or((None, name), |(p, r)| (Some(p), r));
    let selected = prefix.map(ComponentId::with_prefix);
    let components = ComponentId::all()
        .filter(move |&id| selected.map_or(id.identity().bare_names, |it| it == Some(id)));
    (components, rest)
}

impl Native {
    fn known(name: &str) -> Option<&'static Self> {
        lock(&REGISTRY).names.get(name).copied()
    }

    fn named(gate: &Gate, name: &str) -> Result<&'static Self> {
        let found = match Self::known(name) {
            Some(native) => native.component.check_enabled().map(|()| native),
            None => Self::search(gate, name),
        };
        found.map_err(|error| error.about(format_args!("event {name:?}")))
    }

    fn search(gate: &Gate, name: &str) -> Result<&'static Self> {
        let (candidates, rest) = components_for(name);
        let mut first_error = None;
        for component in candidates {
            match Self::resolve(gate, component, rest) {
                Ok(native) => return Ok(native),
                Err(error) if error.is_shortage() => return Err(error),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        Err(first_error.unwrap_or_else(|| {
            let unknown = "no component has this prefix; papi_component_avail lists them";
            let prefix = name.split_once(":::").map_or(name, |(prefix, _)| prefix);
            let reason = ComponentId::why_absent(prefix).unwrap_or(unknown);
            Error::new(ErrorKind::NoSuchEvent, reason)
        }))
    }

    /// Looks up the name of one of `component`'s events, given without a prefix.
    fn resolve(gate: &Gate, component: ComponentId, bare_name: &str) -> Result<&'static Self> {
        let started = component.started(gate)?;
        let name = component.full_name(bare_name);
        if let Some(native) = Self::known(&name) {
            return Ok(native);
        }
        rpapi_os::heap::check()?;
        let event = started.resolve(bare_name)?;
        let mut registry = lock(&REGISTRY);
        let Registry { natives, names } = &mut *registry;
        Ok(names.entry(name.as_str().into()).or_insert_with(|| {
            let code = EventCode(NATIVE_BIT | natives.len() as u32);
            let place = Mutex::default();
            let native = Box::leak(Box::new(Self {
                code,
                name,
                component,
                event,
                place,
            }));
            natives.push(native);
            native
        }))
    }
}
