//! What any event comes down to: native events of one component, and perhaps a formula.

use rpapi_formula::{Formula, Shape};
use rpapi_os::fork::Gate;

use super::user::{self, UserEvent};
use super::{Event, EventCode, Native, PresetEvent};
use crate::{ComponentId, ErrorKind, PresetDefinition, Result};

pub(crate) struct Definition {
    pub(crate) name: &'static str,
    pub(crate) component: ComponentId,
    /// The formula's operands, or the one event that this is.
    pub(crate) natives: Vec<&'static Native>,
    pub(crate) formula: Option<Formula>,
    /// Whether the formula's value may be below zero.
    pub(crate) is_signed: bool,
    pub(super) note: &'static str,
}

impl Definition {
    pub(crate) fn of(gate: &Gate, code: EventCode) -> Result<Self> {
        Self::beside(gate, code, &|_| false)
    }

    /// The definition for a set that already `holds` some native events.
    pub(crate) fn beside(
        gate: &Gate,
        code: EventCode,
        holds: &dyn Fn(&Native) -> bool,
    ) -> Result<Self> {
        match code.event(gate)? {
            Event::Native(native) => Ok(Self {
                name: &native.name,
                component: native.component,
                natives: vec![native],
                formula: None,
                is_signed: true,
                note: "",
            }),
            Event::Preset(preset) => {
                Self::for_preset(gate, preset, holds).map_err(|error| error.about(preset.name))
            }
            Event::User(event) => Self::for_user(gate, &event)
                .map_err(|error| error.about(format_args!("{} ({})", event.name, event.place))),
        }
    }

    fn for_preset(
        gate: &Gate,
        preset: PresetEvent,
        holds: &dyn Fn(&Native) -> bool,
    ) -> Result<Self> {
        let (component, definition) = preset.definition(gate)?;
        let note = definition.note;
        let is_held = |name: &String| Native::known(&component.full_name(name)).is_some_and(holds);
        let formula = sharing(definition, is_held)?;
        let natives = formula
            .operands()
            .iter()
            .map(|name| Native::resolve(gate, component, name));
        Ok(Self {
            name: preset.name,
            component,
            natives: natives.collect::<Result<_>>()?,
            formula: (formula.shape() != Shape::Single).then_some(formula),
            is_signed: false,
            note,
        })
    }

    fn for_user(gate: &Gate, event: &UserEvent) -> Result<Self> {
        let names = event.formula.operands().iter().map(String::as_str);
        let parts = names.clone().map(|name| in_native_events(gate, name));
        let parts: Vec<_> = parts.collect::<Result<_>>()?;
        let terms: Vec<_> = names.zip(&parts).collect();
        let formula = event.formula.substituted(&terms)?;
        let natives = formula
            .operands()
            .iter()
            .map(|name| Native::named(gate, name));
        let natives: Vec<_> = natives.collect::<Result<_>>()?;
        let component = natives[0].component;
        if let Some(other) = natives.iter().find(|native| native.component != component) {
            return Err(user::mixed(component, other.component));
        }
        Ok(Self {
            name: event.name,
            component,
            natives,
            formula: (formula.shape() != Shape::Single).then_some(formula),
            is_signed: event.is_signed,
            note: event.note,
        })
    }

    /// Opens the native events together, as a new event set would, and closes them again.
    pub(super) fn try_opening(&self, gate: &Gate) -> Result<()> {
        let opened = self
            .component
            .control(gate, &self.component.defaults()?)
            .and_then(|mut control| {
                self.natives
                    .iter()
                    .try_for_each(|native| control.add(&native.event))
            });
        match opened {
            // The counters are in use just now, which says nothing against the event.
            Err(error)
                if error.kind() == ErrorKind::Conflict
                    && error.os_error() == Some(rpapi_os::Errno::EBUSY as i32) =>
            {
                Ok(())
            }
            opened => opened.map_err(|error| error.about(self.name)),
        }
    }
}

/// A preset's formula, with events that a set holds in the place of those that it would have to add.
fn sharing(definition: PresetDefinition, is_held: impl Fn(&String) -> bool) -> Result<Formula> {
    let (formula, mut free) = (definition.formula, definition.equivalents);
    free.retain(|(name, equal)| !is_held(name) && equal.operands().iter().all(&is_held));
    if free.is_empty() {
        return Ok(formula);
    }
    let term = |name: &String| match free.iter().find(|(replaced, _)| replaced == name) {
        Some((_, equal)) => equal.clone(),
        None => Formula::single(name),
    };
    let terms: Vec<_> = formula.operands().iter().map(term).collect();
    let names = formula.operands().iter().map(String::as_str);
    formula.substituted(&names.zip(&terms).collect::<Vec<_>>())
}

/// A native event or a component's preset, as a formula over the full names of native events.
fn in_native_events(gate: &Gate, name: &str) -> Result<Formula> {
    let Some(code) = EventCode::of_preset_named(name) else {
        return Ok(Formula::single(name));
    };
    let definition = PresetEvent::of(gate, code?)?.definition(gate);
    let (component, definition) = definition.map_err(|error| error.about(name))?;
    Ok(definition.formula.renamed(|name| component.full_name(name)))
}
