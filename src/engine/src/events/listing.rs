//! Enumeration as the C interface does it: from one code to the next, with no other cursor.
//!
//! Each listed event remembers its place in the list that it came from. A name is resolved only
//! when the walk reaches it, since a component may have very many.

use std::sync::Arc;

use rpapi_os::fork::Gate;
use rpapi_os::lock;

use super::{Event, EventCode, Native};
use crate::{ComponentId, Result, Variant};

/// Where a native event was last met in a listing.
#[derive(Clone, Default)]
pub(super) enum Place {
    #[default]
    Unlisted,
    Listed {
        names: Arc<[String]>,
        index: usize,
    },
    Variant {
        base: &'static Native,
        variants: Arc<[Variant]>,
        index: usize,
    },
}

impl Place {
    pub(super) fn variant_text(&self) -> Option<String> {
        match self {
            Self::Variant {
                variants, index, ..
            } => Some(variants[*index].text.clone()),
            _ => None,
        }
    }
}

impl ComponentId {
    /// The first of the events that the component can count now.
    pub fn first_event(self) -> Result<Option<EventCode>> {
        listed_from(&Gate::enter()?, &self.event_names()?.into(), 0)
    }
}

impl EventCode {
    /// The native event that follows this one, or the one that this is a variant of, in its
    /// component's list.
    pub fn next_event(self) -> Result<Option<Self>> {
        let gate = Gate::enter()?;
        let Event::Native(native) = self.event(&gate)? else {
            return Ok(None);
        };
        let place = lock(&native.place).clone();
        match place {
            Place::Listed { names, index } => listed_from(&gate, &names, index + 1),
            Place::Variant { base, .. } => base.code.next_event(),
            Place::Unlisted => {
                let names: Arc<[String]> = native.component.event_names()?.into();
                let index = names
                    .iter()
                    .position(|name| name.eq_ignore_ascii_case(&native.name));
                index.map_or(Ok(None), |index| listed_from(&gate, &names, index + 1))
            }
        }
    }

    /// This native event with its first unit mask or qualifier or, if this is such a variant, the
    /// next one.
    pub fn next_variant(self) -> Result<Option<Self>> {
        let gate = Gate::enter()?;
        let Event::Native(native) = self.event(&gate)? else {
            return Ok(None);
        };
        let place = lock(&native.place).clone();
        let (base, variants, first) = match place {
            Place::Variant {
                base,
                variants,
                index,
            } => (base, variants, index + 1),
            _ => (native, native.describe().variants.into(), 0),
        };
        let put_variant = |index: usize| {
            let name = format!("{}:{}", base.name, variants[index].suffix);
            let place = Place::Variant {
                base,
                variants: Arc::clone(&variants),
                index,
            };
            put(&gate, &name, place)
        };
        (first..variants.len()).find_map(put_variant).transpose()
    }
}

/// The first of `names[first..]` that still resolves.
fn listed_from(gate: &Gate, names: &Arc<[String]>, first: usize) -> Result<Option<EventCode>> {
    let put_listed = |index: usize| {
        let place = Place::Listed {
            names: Arc::clone(names),
            index,
        };
        put(gate, &names[index], place)
    };
    (first..names.len()).find_map(put_listed).transpose()
}

/// `None` if the name does not resolve.
fn put(gate: &Gate, name: &str, place: Place) -> Option<Result<EventCode>> {
    let native = rpapi_os::optional(Native::named(gate, name)).transpose()?;
    Some(native.map(|native| {
        *lock(&native.place) = place;
        native.code
    }))
}
