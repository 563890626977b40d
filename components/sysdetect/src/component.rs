//! The component, which programs look for by name before they ask about devices.

use rpapi_engine::{
    Backend, Control, Description, Error, ErrorKind, Identity, Resolved, Result, Settings,
};

/// The `sysdetect` component.
#[derive(Debug, Default)]
pub struct Sysdetect;

impl Sysdetect {
    /// The name under which the component is listed.
    pub const NAME: &str = "sysdetect";
}

impl Backend for Sysdetect {
    fn identity(&self) -> Identity {
        Identity::new(Self::NAME, "The machine's devices and their attributes")
    }

    fn list(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn resolve(&self, _name: &str) -> Result<Resolved> {
        Err(no_events(ErrorKind::NoSuchEvent))
    }

    fn describe(&self, _event: &Resolved) -> Description {
        Description::default()
    }

    fn control(&self, _settings: &Settings) -> Result<Box<dyn Control>> {
        Err(no_events(ErrorKind::Component))
    }
}

fn no_events(kind: ErrorKind) -> Error {
    Error::new(
        kind,
        "sysdetect has no events; papi_hardware_avail shows what it knows",
    )
}
