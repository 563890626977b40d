//! A component of the kit, as the engine sees it.

#![forbid(unsafe_code)]

use std::sync::{Arc, Mutex};

use rpapi_kit::{About, Component, Error, ErrorKind, Event, Meaning, Result, Target, panic};
use rpapi_os::loader;

use crate::kit::control::KitControl;
use crate::kit::poison::Poison;
use crate::{
    Capabilities, ComponentId, Control, Description, Identity, MAX_EVENTS, Resolved, Settings,
};

/// What fits the `short_name` of PAPI's component info.
const MAX_NAME_LENGTH: usize = 63;

/// Adds a component to the engine's table, without starting it.
pub fn register(component: impl Component) -> Result<ComponentId> {
    register_with(component, Arc::default())
}

/// Like [`register`], for a component that can poison itself too.
pub(crate) fn register_with(component: impl Component, poison: Arc<Poison>) -> Result<ComponentId> {
    let about = panic::catch(|| Ok(component.about()))?;
    if !is_name(about.name) {
        let message = "a component's name has 1 to 63 letters, digits, _ and -; choose another";
        let error = Error::new(ErrorKind::InvalidArgument, message);
        return Err(error.about(format_args!("{:?}", about.name)));
    }
    ComponentId::register(Adapter {
        about,
        poison,
        state: Mutex::new(State {
            component,
            events: Vec::new(),
        }),
    })
}

pub(crate) fn is_name(name: &str) -> bool {
    let allowed = |byte| matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'-');
    (1..=MAX_NAME_LENGTH).contains(&name.len()) && name.bytes().all(allowed)
}

struct Adapter<C: Component> {
    about: About,
    poison: Arc<Poison>,
    /// Locked only inside the fork gate.
    state: Mutex<State<C>>,
}

struct State<C: Component> {
    component: C,
    /// What the component last listed.
    events: Vec<Arc<Event<C::Key>>>,
}

impl<C: Component> State<C> {
    fn refresh(&mut self) -> Result<()> {
        let settled = |mut event: Event<C::Key>| {
            if event.meaning == Meaning::Pending {
                event.meaning = Meaning::Count;
            }
            Arc::new(event)
        };
        let events = self.component.events()?;
        self.events = events.into_iter().map(settled).collect();
        Ok(())
    }

    fn find(&self, name: &str) -> Option<Arc<Event<C::Key>>> {
        let mut events = self.events.iter();
        let exact = events.clone().find(|event| event.name == name);
        exact
            .or_else(|| events.find(|event| event.name.eq_ignore_ascii_case(name)))
            .cloned()
    }
}

impl<C: Component> Adapter<C> {
    fn guard<T>(&self, call: impl FnOnce(&mut State<C>) -> Result<T>) -> Result<T> {
        let mut state = loader::lock(&self.state)?;
        self.poison.guard(|| call(&mut state))
    }
}

impl<C: Component> crate::Backend for Adapter<C> {
    fn identity(&self) -> Identity {
        let mut identity = Identity::new(self.about.name, self.about.description);
        if !self.about.version.is_empty() {
            identity.version = self.about.version;
        }
        identity.starts_late = self.about.starts_late;
        identity.attaches = self.about.attaches;
        identity.node_wide = self.about.node_wide;
        identity.signal_safe = !self.about.locks;
        identity
    }

    fn start(&self) -> Result<()> {
        self.guard(|state| state.component.start().and_then(|()| state.refresh()))
    }

    fn breakdown(&self) -> Option<Error> {
        self.poison.reason()
    }

    fn capabilities(&self) -> Result<Capabilities> {
        let mut capabilities = Capabilities::default();
        let events = loader::lock(&self.state).map_or(0, |state| state.events.len());
        capabilities.counters = events.min(MAX_EVENTS);
        capabilities.multiplexed_counters = capabilities.counters;
        Ok(capabilities)
    }

    fn list(&self) -> Result<Vec<String>> {
        self.guard(|state| {
            state.refresh()?;
            let listed = state.events.iter().filter(|event| event.listed);
            Ok(listed.map(|event| event.name.clone()).collect())
        })
    }

    fn resolve(&self, name: &str) -> Result<Resolved> {
        self.guard(|state| {
            if state.find(name).is_none() {
                state.refresh()?;
            }
            let found = state
                .find(name)
                .or_else(|| state.component.event_named(name).map(Arc::new));
            found.map(Resolved::new).ok_or(Error::new(
                ErrorKind::NoSuchEvent,
                "its component has no such event; papi_native_avail lists them",
            ))
        })
    }

    fn describe(&self, event: &Resolved) -> Description {
        let event: &Arc<Event<C::Key>> = event.get();
        let mut description = Description::new(&event.description);
        description.units.clone_from(&event.unit);
        description.meaning = event.meaning;
        description.weight = (event.weight).map(|name| format!("{}:::{name}", self.about.name));
        description
    }

    fn control(&self, settings: &Settings) -> Result<Box<dyn Control>> {
        if settings.cpu.is_some() {
            let message = "this component cannot count one CPU; use a set that is not tied to one";
            return Err(Error::new(ErrorKind::Component, message).about(self.about.name));
        }
        let mut target = Target::default();
        target.attached = settings.attached.map(i32::cast_unsigned);
        let counters = self.guard(|state| state.component.open(&target))?;
        Ok(Box::new(KitControl::new(counters, self.poison.clone())))
    }
}
