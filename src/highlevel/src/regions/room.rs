//! Keeps a program that runs out of memory from being aborted by us, and from losing its report.

#![forbid(unsafe_code)]

use std::hint::black_box;
use std::sync::Mutex;

use rpapi_engine::{Error, ErrorKind};

/// Enough for a link of a chain. A smaller trial could be served from a cache of just its size.
pub(super) const LINK_BYTES: usize = 2048;
/// What a report needs beyond its names and readings. It is never touched, so it takes only addresses.
const SPARE_BYTES: usize = 2 << 20;

static SPARE: Mutex<Vec<u8>> = Mutex::new(Vec::new());

/// Sets memory aside for the report, if there is any.
pub(super) fn set_aside() {
    if let Ok(mut spare) = SPARE.try_lock() {
        let _ = spare.try_reserve_exact(SPARE_BYTES);
    }
}

/// Frees that memory. The exit may have interrupted `set_aside`, so this does not wait.
pub(super) fn release() {
    if let Ok(mut spare) = SPARE.try_lock() {
        *spare = Vec::new();
    }
}

/// Whether this much could be allocated just now. Ask before code that would abort without it.
pub(super) fn exists_for(bytes: usize) -> bool {
    let mut trial = Vec::<u8>::new();
    black_box(&mut trial).try_reserve_exact(bytes).is_ok() && black_box(trial).capacity() >= bytes
}

/// Like [`exists_for`], for memory that will be kept: the allocator's reserve does not count.
pub(super) fn exists_to_keep(bytes: usize) -> bool {
    exists_for(bytes) && rpapi_os::heap::check().is_ok()
}

#[cold]
pub(super) fn out_of_memory() -> Error {
    Error::new(
        ErrorKind::OutOfMemory,
        "there is no room to record another region; PAPI_HL_AGGREGATE=1 needs far less",
    )
}
