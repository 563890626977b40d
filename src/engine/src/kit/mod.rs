//! Runs the components of `rpapi-kit`, and loads plug-ins and the bridge to PAPI. The kit itself links no engine.

mod adapter;
pub(crate) mod bridge;
mod control;
mod plugins;
mod poison;

pub use adapter::register;
pub use plugins::{Plugins, load_plugin};
