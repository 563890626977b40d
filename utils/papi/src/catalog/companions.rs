//! Which events can be counted in one set with some chosen ones.

use rpapi_highlevel::{ComponentId, EventCode, EventSet, Result};

use super::{Native, Preset};

pub(crate) struct Companions {
    chosen: Vec<EventCode>,
}

impl Companions {
    /// Fails unless the named events can be counted together.
    pub(crate) fn of(names: &[String]) -> Result<Self> {
        let codes = names.iter().map(|name| EventCode::named(name));
        let companions = Self {
            chosen: codes.collect::<Result<_>>()?,
        };
        companions.set()?;
        Ok(companions)
    }

    pub(crate) fn presets(&self) -> Result<Vec<Preset>> {
        try_filter(Preset::available()?, |preset| self.admit(preset.code))
    }

    /// The events of `component` that fit, alone or qualified, each with the qualifiers that fit.
    pub(crate) fn natives(&self, component: ComponentId) -> Result<Vec<Native>> {
        let mut events = Native::of(component, |_| true)?;
        events.retain(|event| !self.chosen.contains(&event.code));
        for event in &mut events {
            event.qualifiers = try_filter(std::mem::take(&mut event.qualifiers), |qualifier| {
                let qualified = event.qualified(qualifier);
                qualified.map_or(Ok(false), |code| self.admit(code))
            })?;
        }
        try_filter(events, |event| {
            Ok(event.always_fits || !event.qualifiers.is_empty() || self.admit(event.code)?)
        })
    }

    /// Whether the event fits. It is an error if that cannot be found out just now.
    fn admit(&self, code: EventCode) -> Result<bool> {
        match self.set()?.add_event(code) {
            Err(error) if error.is_shortage() => Err(error),
            outcome => Ok(outcome.is_ok()),
        }
    }

    fn set(&self) -> Result<EventSet> {
        let set = EventSet::new()?;
        for &code in &self.chosen {
            set.add_event(code)?;
        }
        Ok(set)
    }
}

fn try_filter<T>(items: Vec<T>, keep: impl Fn(&T) -> Result<bool>) -> Result<Vec<T>> {
    let verdict = |item| keep(&item).map(|kept| kept.then_some(item)).transpose();
    items.into_iter().filter_map(verdict).collect()
}
