//! The events that users define in files, and the presets that they define anew.

mod file;
mod syntax;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use rpapi_formula::Formula;
use rpapi_os::fork::Gate;
use rpapi_os::lock;
use rpapi_os::stderr::warn;

use super::{EventCode, KIND_BITS};
use crate::{ComponentId, Error, ErrorKind, Result};

static DEFINITIONS: Mutex<Definitions> = Mutex::new(Definitions::NONE);
/// Most programs never define an event, and each name that they look up is asked for here first.
static EVER_DEFINED: AtomicBool = AtomicBool::new(false);

#[derive(Clone)]
pub(super) struct UserEvent {
    pub(super) name: &'static str,
    /// The preset that this defines, if it has the name of one.
    preset: Option<EventCode>,
    pub(super) component: ComponentId,
    /// Its operands are names of native events, and of presets as the components define them.
    pub(super) formula: Arc<Formula>,
    /// PAPI's name for the kind of derivation, where the formula does not show it.
    pub(super) kind_name: Option<&'static str>,
    /// Whether a value below zero is reported as it is. That of a preset never is.
    pub(super) is_signed: bool,
    pub(super) long_text: &'static str,
    pub(super) short_text: &'static str,
    pub(super) note: &'static str,
    /// The file and the line.
    pub(super) place: Arc<str>,
}

#[derive(Clone)]
pub(crate) struct Definitions {
    /// In the order of their codes.
    events: Vec<UserEvent>,
    /// The index of each of `events`, by its name in upper case.
    indexes: BTreeMap<String, usize>,
    presets: BTreeMap<EventCode, UserEvent>,
    /// Whether the components' definitions of the standard presets are set aside.
    replaces_tables: bool,
}

impl Definitions {
    const NONE: Self = Self {
        events: Vec::new(),
        indexes: BTreeMap::new(),
        presets: BTreeMap::new(),
        replaces_tables: false,
    };

    /// Reads the files that the environment names. A program with more rights than its user must
    /// not, since the warnings would show what is in any file. Only a shortage is an error.
    pub(crate) fn from_environment(gate: &Gate) -> Result<Self> {
        let mut definitions = Self::NONE;
        for (variable, replaces_tables) in [
            ("PAPI_CSV_EVENT_FILE", true),
            ("PAPI_USER_EVENTS_FILE", false),
        ] {
            let load = |path: OsString| file::load(gate, path.as_ref(), &mut definitions);
            match rpapi_os::process::trusted_variable(variable).map(load) {
                Some(Ok(_)) => definitions.replaces_tables |= replaces_tables,
                Some(Err(error)) if error.is_shortage() => return Err(error.about(variable)),
                Some(Err(error)) => warn(&format!("{variable} is ignored: {error}")),
                None => {}
            }
        }
        Ok(definitions)
    }

    /// Makes these the only definitions.
    pub(crate) fn install(self, _gate: &Gate) {
        *lock(&DEFINITIONS) = self;
    }

    /// Adds those of a file to the installed ones.
    pub(crate) fn load(gate: &Gate, path: &Path) -> Result<()> {
        // Looking names up may load libraries, which must not happen under a lock.
        let mut known = lock(&DEFINITIONS).clone();
        let added = file::load(gate, path, &mut known)?;
        let mut installed = lock(&DEFINITIONS);
        added.into_iter().for_each(|event| installed.insert(event));
        Ok(())
    }

    /// A name that is defined again keeps its code.
    fn insert(&mut self, event: UserEvent) {
        EVER_DEFINED.store(true, Relaxed);
        if let Some(code) = event.preset {
            self.presets.insert(code, event);
            return;
        }
        let entry = self.indexes.entry(event.name.to_ascii_uppercase());
        let index = *entry.or_insert(self.events.len());
        match self.events.get_mut(index) {
            Some(earlier) => *earlier = event,
            None => self.events.push(event),
        }
    }

    fn index_of(&self, name: &str) -> Option<usize> {
        self.indexes.get(&name.to_ascii_uppercase()).copied()
    }

    fn find(&self, name: &str, preset: Option<EventCode>) -> Option<&UserEvent> {
        match preset {
            Some(code) => self.presets.get(&code),
            None => self.events.get(self.index_of(name)?),
        }
    }
}

fn code_at(index: usize) -> EventCode {
    EventCode(KIND_BITS | index as u32)
}

pub(super) fn code_of(_gate: &Gate, name: &str) -> Option<EventCode> {
    let index = EVER_DEFINED
        .load(Relaxed)
        .then(|| lock(&DEFINITIONS).index_of(name));
    index?.map(code_at)
}

/// The user's definition of the event or preset with this code.
pub(super) fn of(_gate: &Gate, code: EventCode) -> Option<UserEvent> {
    let definitions = lock(&DEFINITIONS);
    if code.is_user_defined() {
        definitions.events.get(code.index()).cloned()
    } else {
        definitions.presets.get(&code).cloned()
    }
}

pub(super) fn names(_gate: &Gate) -> Vec<String> {
    let definitions = lock(&DEFINITIONS);
    let names = definitions.events.iter().map(|event| event.name.to_owned());
    names.collect()
}

/// Fails if a file has taken the place of the components' definitions of the standard presets.
pub(super) fn check_tables_apply(_gate: &Gate) -> Result<()> {
    if lock(&DEFINITIONS).replaces_tables {
        let message = "PAPI_CSV_EVENT_FILE replaces the built-in presets, and its file does not define \
                       this one here; use PAPI_USER_EVENTS_FILE to keep them";
        return Err(Error::new(ErrorKind::NoSuchEvent, message));
    }
    Ok(())
}

/// A set has a lane for each component, and a formula reads one.
pub(super) fn mixed(one: ComponentId, other: ComponentId) -> Error {
    let [one, other] = [one, other].map(|id| id.identity().name);
    syntax::bad(format!(
        "it combines events of {one} and {other}; all must be of one component"
    ))
}

impl EventCode {
    /// Whether the code lies in the range of the events that users define.
    pub const fn is_user_defined(self) -> bool {
        self.0 & KIND_BITS == KIND_BITS
    }

    /// The code of each event that the user has defined, countable here or not.
    pub fn user_defined() -> Result<impl Iterator<Item = Self>> {
        let _gate = Gate::enter()?;
        Ok((0..lock(&DEFINITIONS).events.len()).map(code_at))
    }
}
