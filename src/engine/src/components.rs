//! The table of registered components, and the state of each.

#![forbid(unsafe_code)]

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};

use rpapi_os::fork::Gate;
use rpapi_os::{loader, lock};

use crate::{Backend, Capabilities, Control, Error, ErrorKind, Identity, Result, Settings};

const MAX_COMPONENTS: usize = 64;

static TABLE: [OnceLock<Box<Entry>>; MAX_COMPONENTS] = [const { OnceLock::new() }; MAX_COMPONENTS];
static COUNT: AtomicUsize = AtomicUsize::new(0);
static REGISTERING: Mutex<()> = Mutex::new(());
static WHY_ABSENT: OnceLock<fn(&str) -> Option<&'static str>> = OnceLock::new();

struct Entry {
    identity: Identity,
    component: Box<dyn Backend>,
    started: AtomicBool,
    /// Held while the component starts; holds the reason for which it last could not.
    failure: Mutex<Option<Error>>,
    disabled_by_call: AtomicBool,
    disabled_by_variable: AtomicBool,
    /// The domain and granularity that new event sets take.
    defaults: Mutex<Settings>,
}

/// A registered component. The first one registered is the CPU's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ComponentId(u8);

/// Whether a component works.
#[derive(Clone, Debug)]
pub enum Status {
    /// It works.
    Active,
    /// It will start when one of its events is asked for.
    Delayed,
    /// It does not work, for this reason.
    Disabled(Error),
}

fn disabled_names() -> String {
    std::env::var("PAPI_DISABLE_COMPONENTS").unwrap_or_default()
}

fn is_listed(list: &str, name: &str) -> bool {
    list.split(',').any(|listed| listed.trim() == name)
}

impl ComponentId {
    /// Adds a component to the table, without starting it.
    pub fn register(component: impl Backend) -> Result<Self> {
        Self::insert(component.identity(), Box::new(component))
    }

    /// Not generic, so that the library's start runs one copy of it and not one for each component.
    #[inline(never)]
    fn insert(identity: Identity, component: Box<dyn Backend>) -> Result<Self> {
        let _gate = Gate::enter()?;
        let _registering = lock(&REGISTERING);
        // Another may take the place of one that the user has disabled.
        let namesakes = Self::all()
            .filter(|id| id.identity().answers_to(identity.name))
            .count();
        if namesakes > 0 && (namesakes > 1 || !is_listed(&disabled_names(), identity.name)) {
            let message =
                "a component of this name is registered already; remove or rename one of them";
            let error = Error::new(ErrorKind::InvalidArgument, message);
            return Err(error.about(format_args!("{:?}", identity.name)));
        }
        let index = COUNT.load(Ordering::Relaxed);
        let slot = TABLE.get(index).ok_or(Error::new(
            ErrorKind::TooMany,
            "there can be at most 64 components",
        ))?;
        slot.get_or_init(|| {
            Box::new(Entry {
                identity,
                component,
                started: AtomicBool::new(false),
                failure: Mutex::new(None),
                disabled_by_call: AtomicBool::new(false),
                disabled_by_variable: AtomicBool::new(false),
                defaults: Mutex::default(),
            })
        });
        COUNT.store(index + 1, Ordering::Release);
        Ok(Self(index as u8))
    }

    /// The component that `prefix` selects in the name `prefix:::event`.
    pub fn with_prefix(prefix: &str) -> Option<Self> {
        Self::all()
            .filter(|id| id.identity().answers_to(prefix))
            .last()
    }

    /// Every registered component, in order.
    pub fn all() -> impl ExactSizeIterator<Item = Self> {
        (0..COUNT.load(Ordering::Acquire) as u8).map(Self)
    }

    /// The component at `index`.
    pub fn at(index: usize) -> Result<Self> {
        Self::all().nth(index).ok_or(Error::new(
            ErrorKind::NoComponent,
            "no component has this index; papi_component_avail lists them",
        ))
    }

    /// The component called `name`.
    pub fn named(name: &str) -> Result<Self> {
        Self::all()
            .filter(|id| id.identity().name == name)
            .last()
            .ok_or_else(|| {
                let unknown = "no component has this name; papi_component_avail lists them";
                let reason = Self::why_absent(name).unwrap_or(unknown);
                Error::new(ErrorKind::NoComponent, reason)
            })
    }

    /// Gives the function that says, for a name, why such a component was not registered.
    pub fn explain_absence_with(why_absent: fn(&str) -> Option<&'static str>) {
        WHY_ABSENT.get_or_init(|| why_absent);
    }

    pub(crate) fn why_absent(name: &str) -> Option<&'static str> {
        WHY_ABSENT.get()?(name)
    }

    /// The component's place in the table.
    pub fn index(self) -> usize {
        self.0.into()
    }

    /// The component's names.
    pub fn identity(self) -> &'static Identity {
        &self.entry().identity
    }

    /// Whether the component works. This starts it, unless it is one that starts late.
    pub fn status(self) -> Status {
        let entry = self.entry();
        let status = Gate::enter().and_then(|gate| {
            self.check_enabled()?;
            if entry.identity.starts_late && !entry.started.load(Ordering::Acquire) {
                return loader::lock(&entry.failure)?
                    .clone()
                    .map_or(Ok(Status::Delayed), Err);
            }
            self.started(&gate).map(|_| Status::Active)
        });
        status.unwrap_or_else(Status::Disabled)
    }

    /// What the component can do on this machine. This starts it.
    pub fn capabilities(self) -> Result<Capabilities> {
        self.started(&Gate::enter()?)?.capabilities()
    }

    /// The full names of the events that the component can count here. This starts it.
    pub fn event_names(self) -> Result<Vec<String>> {
        let names = self.started(&Gate::enter()?)?.list()?;
        Ok(names.iter().map(|name| self.full_name(name)).collect())
    }

    /// Keeps the component from being used.
    pub fn disable(self) {
        self.entry().disabled_by_call.store(true, Ordering::Relaxed);
    }

    /// The settings that an event set takes when it first uses this component.
    pub fn defaults(self) -> Result<Settings> {
        let _gate = Gate::enter()?;
        Ok(lock(&self.entry().defaults).clone())
    }

    /// Changes the domain or granularity of the event sets that have yet to use this component.
    pub fn change_defaults(self, change: impl Fn(&mut Settings)) -> Result<()> {
        let gate = Gate::enter()?;
        let mut trial = self.defaults()?;
        change(&mut trial);
        self.control(&gate, &trial)?;
        change(&mut lock(&self.entry().defaults));
        Ok(())
    }

    /// Makes an empty control for the calling thread.
    pub(crate) fn control(self, gate: &Gate, settings: &Settings) -> Result<Box<dyn Control>> {
        let component = self.started(gate)?;
        let elsewhere = settings.attached.is_some() || settings.cpu.is_some() || settings.from_exec;
        if elsewhere && !self.identity().attaches {
            let message = "this component cannot count another thread, process or CPU; \
                           put its events in a set that is not attached";
            return Err(Error::new(ErrorKind::Component, message).about(self.identity().name));
        }
        component.control(settings)
    }

    /// The component, started.
    pub(crate) fn started(self, _gate: &Gate) -> Result<&'static dyn Backend> {
        self.check_enabled()?;
        let entry = self.entry();
        if !entry.started.load(Ordering::Acquire) {
            let loaded = entry.component.load();
            let mut failure = loader::lock(&entry.failure)?;
            if !entry.started.load(Ordering::Acquire) {
                *failure = loaded.and_then(|()| entry.component.start()).err();
                failure.clone().map_or(Ok(()), Err)?;
                entry.started.store(true, Ordering::Release);
            }
        }
        Ok(&*entry.component)
    }

    /// The component, which may not have started.
    pub(crate) fn component(self) -> &'static dyn Backend {
        &*self.entry().component
    }

    pub(crate) fn check_enabled(self) -> Result<()> {
        let entry = self.entry();
        let reason = if entry.disabled_by_call.load(Ordering::Relaxed) {
            "the program disabled this component with PAPI_disable_component"
        } else if entry.disabled_by_variable.load(Ordering::Relaxed) {
            "PAPI_DISABLE_COMPONENTS names this component; remove it there to use it"
        } else {
            return entry.component.breakdown().map_or(Ok(()), Err);
        };
        Err(Error::new(ErrorKind::ComponentDisabled, reason))
    }

    /// The name by which programs know one of the component's events.
    pub(crate) fn full_name(self, name: &str) -> String {
        match self.identity() {
            Identity {
                bare_names: true, ..
            } => name.to_owned(),
            Identity { name: prefix, .. } => format!("{prefix}:::{name}"),
        }
    }

    /// Forgets the defaults, and disables the first component of each name in `PAPI_DISABLE_COMPONENTS`.
    pub(crate) fn reset_all(_gate: &Gate) {
        let disabled = disabled_names();
        for (index, entry) in Self::all().map(Self::entry).enumerate() {
            let name = entry.identity.name;
            let named = is_listed(&disabled, name)
                && Self::all().take(index).all(|id| id.identity().name != name);
            entry.disabled_by_variable.store(named, Ordering::Relaxed);
            *lock(&entry.defaults) = Settings::default();
        }
    }

    fn entry(self) -> &'static Entry {
        TABLE[self.index()]
            .get()
            .expect("an id is made only for a filled slot")
    }
}
