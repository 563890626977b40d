//! The components and their states.

use rpapi_highlevel::{ComponentId, Result, Status};
use serde::Serialize;

/// What a listing shows of a component.
#[derive(Serialize)]
pub(crate) struct ComponentInfo {
    pub(crate) index: usize,
    pub(crate) name: &'static str,
    pub(crate) description: &'static str,
    pub(crate) version: &'static str,
    #[serde(flatten)]
    pub(crate) state: State,
}

#[derive(Serialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub(crate) enum State {
    Active(Offer),
    /// It has not been started, so nothing more is known.
    Delayed,
    Disabled {
        reason: String,
    },
}

/// What an active component can count.
#[derive(Serialize)]
pub(crate) struct Offer {
    pub(crate) native_events: usize,
    pub(crate) presets: usize,
    pub(crate) counters: usize,
    pub(crate) user_space_reads: bool,
    pub(crate) pmus: Vec<String>,
    pub(crate) limitation: Option<String>,
}

impl ComponentInfo {
    /// Every component. One that starts late is not started.
    pub(crate) fn all() -> Result<Vec<Self>> {
        Ok(rpapi_highlevel::components()?.map(Self::probe).collect())
    }

    fn probe(id: ComponentId) -> Self {
        let state = match id.status() {
            Status::Active => Offer::probe(id).map(State::Active),
            Status::Disabled(error) => Err(error),
            _ => Ok(State::Delayed),
        };
        let identity = id.identity();
        Self {
            index: id.index(),
            name: identity.name,
            description: identity.description,
            version: identity.version,
            state: state.unwrap_or_else(|error| State::Disabled {
                reason: error.to_string(),
            }),
        }
    }
}

impl Offer {
    fn probe(id: ComponentId) -> Result<Self> {
        let capabilities = id.capabilities()?;
        Ok(Self {
            native_events: id.event_names()?.len(),
            presets: id.available_presets()?.len(),
            counters: capabilities.counters,
            user_space_reads: capabilities.user_reads,
            pmus: capabilities.pmus,
            limitation: capabilities.limitation,
        })
    }
}
