//! Software-defined events: a library exports its own counters, and any PAPI tool reads them as
//! `sde:::LIBRARY::name`.
//!
//! ```
//! use rpapi_sde_producer::{Library, Mode};
//!
//! let library = Library::new("solver")?;
//! let steps = library.counter("steps", Mode::DELTA)?;
//! library.describe("steps", "Iterations of the outer loop")?;
//! steps.increment(1)?;
//! # Ok::<(), rpapi_sde_producer::Error>(())
//! ```
//!
//! This crate is also all of libsde: it defines the C functions of `sde_lib.h`.

mod api;
mod cells;
mod counter;
mod counting_set;
mod cpu;
mod cursor;
mod fault;
mod ffi;
mod group;
mod handle;
mod hash_table;
mod hazard;
mod library;
mod lock;
#[cfg(all(test, rpapi_loom))]
mod models;
mod number;
mod overflow;
mod recorder;
mod registry;
mod slot;

pub use api::{Combine, Counter, CountingSet, Error, Library, Mode, Recorder, Value, Variable};
