//! The component, which programs look for by name before they ask about devices.

use rpapi_engine::{
    AddEvents, Backend, Caller, Control, Description, Error, ErrorKind, Identity, ResolveEvents,
    Result, Settings,
};

/// The `sysdetect` component.
#[derive(Debug, Default)]
pub struct Sysdetect;

impl Sysdetect {
    /// The name under which the component is listed.
    pub const NAME: &str = "sysdetect";
}

/// Stands for the events and controls of a component that has none.
#[derive(Debug)]
pub enum Nothing {}

impl Backend for Sysdetect {
    fn identity(&self) -> Identity {
        Identity::new(Self::NAME, "The machine's devices and their attributes")
    }

    fn list(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}

impl ResolveEvents for Sysdetect {
    type Event = Nothing;
    type Control = Nothing;

    fn resolve(&self, _name: &str) -> Result<Nothing> {
        Err(no_events(ErrorKind::NoSuchEvent))
    }

    fn describe(&self, event: &Nothing) -> Description {
        match *event {}
    }

    fn control(&self, _settings: &Settings) -> Result<Nothing> {
        Err(no_events(ErrorKind::Component))
    }
}

impl Control for Nothing {
    fn read(&mut self, _values: &mut [i64], _caller: Caller) -> Result<()> {
        match *self {}
    }
}

impl AddEvents for Nothing {
    type Event = Self;

    fn add(&mut self, _event: &Self) -> Result<()> {
        match *self {}
    }
}

fn no_events(kind: ErrorKind) -> Error {
    Error::new(
        kind,
        "sysdetect has no events; papi_hardware_avail shows what it knows",
    )
}
