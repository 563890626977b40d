//! Which events can be counted in one set with some chosen ones.

use rpapi::{ComponentId, EventCode, EventSet, Result};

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
        let mut presets = Preset::available()?;
        presets.retain(|preset| self.admit(preset.code));
        Ok(presets)
    }

    /// The events of `component` that fit, alone or qualified, each with the qualifiers that fit.
    pub(crate) fn natives(&self, component: ComponentId) -> Result<Vec<Native>> {
        let mut events = Native::of(component, |_| true)?;
        events.retain(|event| !self.chosen.contains(&event.code));
        events.retain_mut(|event| {
            let mut qualifiers = std::mem::take(&mut event.qualifiers);
            qualifiers.retain(|one| event.qualified(one).is_ok_and(|code| self.admit(code)));
            event.qualifiers = qualifiers;
            !event.qualifiers.is_empty() || self.admit(event.code)
        });
        Ok(events)
    }

    fn admit(&self, code: EventCode) -> bool {
        !self.chosen.contains(&code) && self.set().and_then(|set| set.add_event(code)).is_ok()
    }

    fn set(&self) -> Result<EventSet> {
        let set = EventSet::new()?;
        for &code in &self.chosen {
            set.add_event(code)?;
        }
        Ok(set)
    }
}
