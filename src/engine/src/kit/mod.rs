//! Runs the components of `rpapi-kit`, and loads plug-ins. The kit itself links no engine.

mod adapter;
mod control;
mod plugins;
mod poison;

pub use adapter::register;
pub use plugins::{Plugins, load_plugin};
