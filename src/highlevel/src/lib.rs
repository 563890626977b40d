//! What the C interface, the Rust API and the utilities share: the built-in components, regions,
//! rates and profiles.
//!
//! The crate is internal, and may change in any release.
//!
//! ```
//! rpapi_highlevel::initialize()?;
//! let set = rpapi_highlevel::EventSet::new()?;
//! set.add_named("perf::TASK-CLOCK")?;
//! set.start()?;
//! std::hint::black_box((0..1000).map(f64::from).map(f64::sqrt).sum::<f64>());
//! let mut values = [0];
//! set.stop_and_read(&mut values)?;
//! assert!(values[0] > 0);
//! # Ok::<(), rpapi_highlevel::Error>(())
//! ```

mod builtin;
mod per_thread;
pub mod profile;
pub mod rates;
pub mod regions;
pub mod run;
pub mod sharing;

pub use builtin::{components, initialize, register_component};
pub use per_thread::PerThread;
pub use rpapi_engine::{
    Capabilities, ComponentId, Coverage, Derivation, Description, Domain, Error, ErrorKind,
    EventCode, EventInfo, EventSet, Granularity, Meaning, Result, SetHandle, SetState, Settings,
    Status, Variant, presets,
};
pub use rpapi_sde::{is_software_defined, load_library_events as load_sde_library};
pub use rpapi_sysdetect as sysdetect;
