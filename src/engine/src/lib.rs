//! The event-set engine of rpapi, and the trait that its components implement.
//!
//! A component is a source of events, and implements [`Backend`]. An [`EventCode`] names one event of any component. An
//! [`EventSet`] counts several events together, through one [`Control`] per component. The engine
//! names no component: `rpapi-highlevel` registers them.
//!
//! Calls come in two kinds. Those that configure may lock and allocate, and hold the
//! [fork gate](rpapi_os::fork::Gate) meanwhile. Those that count (read, accumulate, reset, stop, and a
//! restart) do neither, and may be made from a signal handler.

mod backend;
mod components;
mod control;
mod description;
mod events;
pub mod kit;
pub mod library;
pub mod overflow;
pub mod presets;
pub mod program_locks;
mod register;
mod running_sets;
mod set;
mod settings;
mod tap;
pub mod threads;

pub use backend::Backend;
pub use components::{ComponentId, Status};
pub use control::{Caller, Control, Coverage, Interrupts, PreciseAddress, Resolved, Sampling};
pub use description::{Capabilities, Description, Identity, PresetDefinition, Variant};
pub use events::{Derivation, EventCode, EventInfo, MAX_NAME_LENGTH};
pub use register::Register;
pub use rpapi_kit::{Error, ErrorKind, Meaning, Result};
pub use set::{
    Accumulate, EventSet, MAX_EVENTS, MAX_SETS, Read, Reading, Reset, SetHandle, SetState, Values,
};
pub use settings::{Domain, Granularity, Settings};
pub use tap::Tap;

/// The same cases in every run, unless `PROPTEST_RNG_SEED` asks for others.
#[cfg(test)]
fn repeatable_cases() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        failure_persistence: None,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..Default::default()
    }
}
