//! The interface between the engine and a source of events.

#![forbid(unsafe_code)]

use std::borrow::Cow;

use crate::presets::Preset;
use crate::{
    Capabilities, Control, Description, Error, Identity, PresetDefinition, Resolved, Result,
    Settings,
};

/// A component as the engine sees it. Built-in components that need its hooks implement it; the
/// others implement the kit's smaller `Component`, which [`kit`](crate::kit) adapts.
///
/// Creating a component must cost nothing: it does its work in [`start`](Self::start), which the
/// engine calls when a program first needs it. The engine calls every method with the
/// [fork gate](rpapi_os::fork::Gate) held, so a lock taken inside one is never held across a fork.
pub trait Backend: Send + Sync + 'static {
    /// The component's names.
    fn identity(&self) -> Identity;

    /// The part of a start that needs the dynamic loader, if several threads may do it at once. It
    /// runs under no lock, so a library's constructor is [never turned away](rpapi_os::loader) for it.
    fn load(&self) -> Result<()> {
        Ok(())
    }

    /// Gets ready, or says why the component cannot work and how to mend that. After a failure the
    /// engine tries again at the next use.
    fn start(&self) -> Result<()> {
        Ok(())
    }

    /// Why the component has stopped working for good, if it has. That disables it.
    fn breakdown(&self) -> Option<Error> {
        None
    }

    /// What the started component can do on this machine. This may probe: it is asked only for
    /// listings, never on the way to a count.
    fn capabilities(&self) -> Result<Capabilities> {
        Ok(Capabilities::default())
    }

    /// The names of the events that can be counted here, without the `component:::` prefix.
    fn list(&self) -> Result<Vec<String>>;

    /// The names from which to suggest, when a program gives an unknown one. They need not be
    /// countable, so a component whose `list` is costly can do less here.
    fn known_names(&self) -> Cow<'static, [String]> {
        self.list().unwrap_or_default().into()
    }

    /// Whether this machine has a PMU by this name, in any letter case, as the `CPU`
    /// lines of users' definitions give it. It is asked before `start`.
    fn has_pmu(&self, _name: &str) -> Result<bool> {
        Ok(false)
    }

    /// The presets that no other component has, at most 128, in the order of their codes. Their
    /// names begin with `PAPI_`. It is asked before `start`.
    fn own_presets(&self) -> &'static [Preset] {
        &[]
    }

    /// How this component counts the [preset](crate::presets) called `name`. For a standard one it
    /// is asked before `start`, so it must be quick to say `None`. For one of its own it is asked
    /// afterwards, and the name may go on with qualifiers, such as `:device=1`.
    fn preset(&self, _name: &str) -> Result<Option<PresetDefinition>> {
        Ok(None)
    }

    /// Looks up a name, given without the `component:::` prefix and with any qualifiers. The engine
    /// keeps the result for the life of the process. Whether the event can be counted just now is
    /// decided later, by [`Control::add`].
    fn resolve(&self, name: &str) -> Result<Resolved>;

    /// Describes an event.
    fn describe(&self, event: &Resolved) -> Description;

    /// Makes an empty control on the thread that will start it, or refuses the settings.
    fn control(&self, settings: &Settings) -> Result<Box<dyn Control>>;
}
