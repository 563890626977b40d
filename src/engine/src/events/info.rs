//! Everything that is known about an event.

use rpapi_formula::{Formula, Shape};
use rpapi_os::fork::Gate;
use rpapi_os::lock;

use super::{Definition, Event, EventCode, Native};
use crate::{ComponentId, Description, Error, Result};

/// The description of an event.
#[derive(Clone, Debug)]
pub struct EventInfo {
    /// Its code.
    pub code: EventCode,
    /// Its name.
    pub name: &'static str,
    /// The component that counts it.
    pub component: ComponentId,
    /// What it counts, in which unit, and with which qualifiers.
    pub description: Description,
    /// What its last qualifier selects, if it was found through [`EventCode::next_variant`].
    pub variant_text: Option<String>,
    /// For a preset or a user's event: what it counts, in a few words.
    pub short_text: &'static str,
    /// For a preset or a user's event: how it is counted here, or why it cannot be.
    pub derivation: Option<Result<Derivation, Error>>,
}

/// How a preset is counted on this machine.
#[derive(Clone, Debug)]
pub struct Derivation {
    /// The native events.
    pub operands: Vec<EventCode>,
    /// How they are combined, if there is more to it than one event as it is.
    pub formula: Option<Formula>,
    /// How the result differs from what the preset's name promises; often empty.
    pub note: &'static str,
    kind_name: Option<&'static str>,
}

impl Derivation {
    fn of(definition: Definition, kind_name: Option<&'static str>) -> Self {
        let operands: Vec<_> = definition
            .natives
            .iter()
            .map(|native| native.code)
            .collect();
        Self {
            operands,
            formula: definition.formula,
            note: definition.note,
            kind_name,
        }
    }

    /// PAPI's name for this kind of derivation.
    pub fn kind_name(&self) -> &'static str {
        let shape = self.formula.as_ref().map_or(Shape::Single, Formula::shape);
        self.kind_name.unwrap_or(shape.papi_name())
    }

    /// The formula in postfix notation, or nothing if the kind's name says it all.
    pub fn postfix(&self) -> String {
        let formula = self.formula.as_ref().filter(|_| self.kind_name.is_none());
        formula.map(Formula::listed_postfix).unwrap_or_default()
    }
}

impl EventCode {
    /// The formula of a preset or a user's event over the full names of native events, if it has one.
    pub fn formula(self) -> Option<Formula> {
        let gate = Gate::enter().ok()?;
        let Definition {
            formula, natives, ..
        } = Definition::of(&gate, self).ok()?;
        let names = formula.as_ref()?.operands().to_vec();
        let full_name = |name: &str| {
            let mut pairs = names.iter().zip(&natives);
            let found = pairs.find(|(known, _)| *known == name);
            found.map_or(name, |(_, native)| &native.name).to_owned()
        };
        Some(formula?.renamed(full_name))
    }

    /// Describes the event. A preset or a user's event is opened, to find out whether it can be
    /// counted.
    pub fn info(self) -> Result<EventInfo> {
        let gate = Gate::enter()?;
        let mut info = EventInfo {
            code: self,
            name: self.name()?,
            component: self.component()?,
            description: Description::new(""),
            variant_text: None,
            short_text: "",
            derivation: None,
        };
        let standard_text = self.preset().map_or("", |preset| preset.description);
        let (texts, kind_name) = match self.event(&gate)? {
            Event::Native(native) => {
                info.description = native.describe();
                info.variant_text = lock(&native.place).variant_text();
                return Ok(info);
            }
            Event::Preset(_) => (["", ""], None),
            Event::User(event) => (
                [event.long_text, event.short_text],
                event.kind_name.zip(Some(event.formula)),
            ),
        };
        let [long_text, short_text] =
            texts.map(|text| if text.is_empty() { standard_text } else { text });
        (info.description.text, info.short_text) = (long_text.to_owned(), short_text);
        let opened = Definition::of(&gate, self)
            .and_then(|definition| definition.try_opening(&gate).map(|()| definition));
        info.derivation = Some(match opened {
            Err(error) if error.is_shortage() => return Err(error),
            Err(error) => Err(error),
            Ok(definition) => {
                definition.describe_values(&mut info.description);
                // Such a name fits only if no preset among the terms has a formula of its own.
                let postfix = definition.formula.as_ref().map(Formula::postfix);
                let kind_name = kind_name.filter(|(_, written)| postfix == Some(written.postfix()));
                Ok(Derivation::of(definition, kind_name.map(|(name, _)| name)))
            }
        });
        Ok(info)
    }
}

impl Definition {
    /// Another name for an event has its values, which may be floats. A formula's are integers.
    fn describe_values(&self, description: &mut Description) {
        let mut operands = self.natives.iter().map(|native| native.describe());
        if let Some(formula) = &self.formula {
            description.meaning =
                crate::description::meaning_of(formula, operands.map(|operand| operand.meaning));
        } else if let Some(only) = operands.next() {
            (description.units, description.meaning) = (only.units, only.meaning);
        }
    }
}

impl Native {
    pub(super) fn describe(&self) -> Description {
        self.component.component().describe(&self.event)
    }
}
