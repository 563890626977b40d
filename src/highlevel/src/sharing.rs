//! Regions and rates count side by side while the CPU has counters for both. When it has not, the
//! one that starts takes them from the other, as it always does in PAPI.

#![forbid(unsafe_code)]

use crate::{ErrorKind, EventSet, Result};

/// Runs `attempt`, and once more if it lacked counters and `release` could free some.
pub(crate) fn with_counters_from(
    release: fn() -> Result<()>,
    mut attempt: impl FnMut() -> Result<()>,
) -> Result<()> {
    match attempt() {
        Err(error) if error.kind() == ErrorKind::Conflict && release().is_ok() => attempt(),
        outcome => outcome,
    }
}

/// Starts `set`, or leaves it stopped if it gets no counters. The kernel tells only at a read.
pub(crate) fn start_and_check(set: &EventSet, values: &mut [i64]) -> Result<()> {
    set.start()?;
    set.read(values).inspect_err(|_| drop(set.stop()))
}
