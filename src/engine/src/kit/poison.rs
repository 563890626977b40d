//! Keeps a component from being called again once it has shown a defect.

#![forbid(unsafe_code)]

use std::sync::OnceLock;

use rpapi_kit::{Error, ErrorKind, Result, panic};

/// Shared by a component and all its counters.
#[derive(Default)]
pub(crate) struct Poison(OnceLock<&'static str>);

impl Poison {
    /// Runs the component's code, unless it is poisoned.
    #[inline]
    pub(crate) fn guard<T>(&self, call: impl FnOnce() -> Result<T>) -> Result<T> {
        self.reason().map_or_else(|| self.watch(call), Err)
    }

    /// Runs the component's code in any case.
    #[inline]
    pub(crate) fn watch<T>(&self, call: impl FnOnce() -> Result<T>) -> Result<T> {
        panic::catch(call).map_err(|error| self.set_on_defect(error))
    }

    /// The reason. It is kept for ever, so that later reads can give it without allocating.
    pub(crate) fn reason(&self) -> Option<Error> {
        let reason = self.0.get()?;
        Some(Error::new(ErrorKind::ComponentDisabled, *reason))
    }

    #[cold]
    fn set_on_defect(&self, error: Error) -> Error {
        if error.kind() != ErrorKind::Bug {
            return error;
        }
        let reason = error.to_string().leak();
        // Of two threads that fail at once, either reason will do.
        let _ = self.0.set(reason);
        self.reason().unwrap_or(error)
    }
}
