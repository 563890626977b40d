//! Regions and rates count side by side while the CPU has counters for both. When it has not, the
//! one that starts takes them from the other, as it always does in PAPI.

#![forbid(unsafe_code)]

use std::sync::OnceLock;

use rpapi_engine::{ErrorKind, EventSet, Result};

static STOP_RATE: OnceLock<extern "C" fn() -> bool> = OnceLock::new();

/// Tells regions how to free the counters of the calling thread's rate, which another copy of this
/// crate may measure. The function says whether there were any.
pub fn stop_rates_with(stop: extern "C" fn() -> bool) {
    let _ = STOP_RATE.set(stop);
}

pub(crate) fn stop_rate() -> bool {
    STOP_RATE.get().is_some_and(|stop| stop())
}

/// Runs `attempt`, and once more if it lacked counters and `release` could free some.
pub(crate) fn with_counters_from(
    release: fn() -> bool,
    mut attempt: impl FnMut() -> Result<()>,
) -> Result<()> {
    match attempt() {
        Err(error) if error.kind() == ErrorKind::Conflict && release() => attempt(),
        outcome => outcome,
    }
}

/// Starts `set`, or leaves it stopped if it gets no counters. The kernel tells only at a read.
pub(crate) fn start_and_check(set: &EventSet, values: &mut [i64]) -> Result<()> {
    set.start()?;
    set.read(values).inspect_err(|_| drop(set.stop()))
}
