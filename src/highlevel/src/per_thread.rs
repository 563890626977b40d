//! A value that each thread changes for itself, also in its exit handlers.

#![forbid(unsafe_code)]

use std::cell::RefCell;

use rpapi_engine::{Error, ErrorKind, Result};
use rpapi_os::thread::Key;

/// A value for each thread, which is dropped as the thread ends.
pub struct PerThread<T>(Key<RefCell<Option<T>>>);

impl<T: 'static> PerThread<T> {
    /// It costs nothing until it is used.
    #[expect(clippy::new_without_default, reason = "it is a static")]
    pub const fn new() -> Self {
        Self(Key::new())
    }

    /// Calls `use_value` with the calling thread's value, which is `None` at first.
    #[inline(always)]
    pub fn with<R>(&self, use_value: impl FnOnce(&mut Option<T>) -> Result<R>) -> Result<R> {
        let outcome = self.0.with_or_insert(
            RefCell::default,
            #[inline(always)]
            |cell| use_value(&mut *cell.try_borrow_mut().map_err(|_| interrupted())?),
        );
        outcome.map_err(|cause| Error::system("cannot store thread-specific data", &cause))?
    }

    /// Gives the answer of `attempt` about the calling thread's value, or false if that is absent or in use.
    #[inline(always)]
    pub(crate) fn attempt(&self, attempt: impl FnOnce(&mut T) -> bool) -> bool {
        let answer = self.0.with(
            #[inline(always)]
            |cell| match cell.try_borrow_mut().as_deref_mut() {
                Ok(Some(value)) => attempt(value),
                _ => false,
            },
        );
        answer == Some(true)
    }

    /// Whether the calling thread has ever called [`with`](Self::with).
    pub(crate) fn is_used(&self) -> bool {
        self.0.with(|_| ()).is_some()
    }
}

#[cold]
fn interrupted() -> Error {
    Error::new(
        ErrorKind::Busy,
        "this call interrupted another of its kind on the same thread; do not make it from a \
         signal handler or a callback",
    )
}
