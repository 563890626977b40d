//! What can be counted.

use std::fmt;

use rpapi_engine::{ComponentId, Description, EventCode};

use crate::Result;

/// An event that some component knows.
///
/// ```
/// let event = rpapi::Event::named("PAPI_TOT_INS")?;
/// match event.check() {
///     Ok(()) => println!("{}: {}", event.name(), event.description()),
///     Err(reason) => println!("{reason}"),
/// }
/// # Ok::<(), rpapi::Error>(())
/// ```
#[derive(Clone)]
pub struct Event {
    pub(crate) code: EventCode,
    name: &'static str,
    component: ComponentId,
    description: Description,
}

impl Event {
    /// Looks an event up. That it is known does not mean that this machine can count it.
    ///
    /// # Errors
    ///
    /// The name is unknown, and the error gives the closest known ones; or its component does not
    /// work, and the error says why.
    pub fn named(name: &str) -> Result<Self> {
        rpapi_highlevel::initialize()?;
        let code = EventCode::named(name)?;
        Ok(Self {
            code,
            name: code.name()?,
            component: code.component()?,
            description: match code.preset() {
                // Asking for all that is known of a preset would open it.
                Some(preset) => Description::new(preset.description),
                None => code.info()?.description,
            },
        })
    }

    /// Its name.
    pub fn name(&self) -> &str {
        self.name
    }

    /// What it counts.
    pub fn description(&self) -> &str {
        &self.description.text
    }

    /// The unit of its values; empty for a number of events.
    pub fn unit(&self) -> &str {
        &self.description.units
    }

    /// The component that counts it.
    pub fn component(&self) -> ComponentInfo {
        ComponentInfo(self.component)
    }

    /// Opens the event, to find out whether this thread can count it.
    ///
    /// # Errors
    ///
    /// Why it cannot, and how to mend that.
    pub fn check(&self) -> Result<()> {
        self.code.check_available()
    }
}

/// So that an event can stand wherever its name can.
impl AsRef<str> for Event {
    fn as_ref(&self) -> &str {
        self.name
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Event").field(&self.name).finish()
    }
}

/// A source of events, such as the CPU or the network. [`components`] has an example.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ComponentInfo(ComponentId);

/// Every component of this program, the CPU's first. None is started by this.
///
/// ```
/// for component in rpapi::components()? {
///     match component.event_names() {
///         Ok(names) => println!("{}: {} events", component.name(), names.len()),
///         Err(reason) => println!("{}: {reason}", component.name()),
///     }
/// }
/// # Ok::<(), rpapi::Error>(())
/// ```
///
/// # Errors
///
/// Only in a forked child that cannot use the library.
pub fn components() -> Result<impl Iterator<Item = ComponentInfo>> {
    rpapi_highlevel::initialize()?;
    Ok(ComponentId::all().map(ComponentInfo))
}

/// Adds a component of the program's own, written with the [`kit`](crate::kit), after the others.
///
/// ```
/// # use rpapi::kit::{About, Component, Counters, Event, Result, Target, Value};
/// # struct Server;
/// # impl Component for Server {
/// #     type Key = (); type Counters = Server;
/// #     fn about(&self) -> About { About::new("server", "") }
/// #     fn events(&self) -> Result<Vec<Event<()>>> { Ok(vec![Event::new("requests", "", ())]) }
/// #     fn open(&self, _: &Target) -> Result<Server> { Ok(Server) }
/// # }
/// # impl Counters for Server {
/// #     type Key = ();
/// #     fn add(&mut self, _: &()) -> Result<()> { Ok(()) }
/// #     fn read(&mut self, _: &mut [Value]) -> Result<()> { Ok(()) }
/// # }
/// rpapi::register(Server)?;
/// let set = rpapi::EventSet::new(["server:::requests", "task-clock"])?;
/// # Ok::<(), rpapi::Error>(())
/// ```
///
/// # Errors
///
/// Its name is taken, or there are 64 components already.
pub fn register(component: impl rpapi_kit::Component) -> Result<ComponentInfo> {
    rpapi_highlevel::register_component(component).map(ComponentInfo)
}

impl ComponentInfo {
    /// Its name, which most components' events carry as the prefix `name:::`.
    pub fn name(&self) -> &str {
        self.0.identity().name
    }

    /// What it counts, in one line.
    pub fn description(&self) -> &str {
        self.0.identity().description
    }

    /// The names of its events that can be counted here, presets first. This starts the component.
    ///
    /// # Errors
    ///
    /// Why the component does not work, and how to mend that.
    pub fn event_names(&self) -> Result<Vec<String>> {
        let natives = self.0.event_names()?;
        let presets = self.0.available_presets()?.into_iter();
        let presets = presets.map(|code| code.name().map(String::from));
        presets.chain(natives.into_iter().map(Ok)).collect()
    }
}

impl fmt::Debug for ComponentInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ComponentInfo").field(&self.name()).finish()
    }
}
