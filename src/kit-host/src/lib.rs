//! Runs the components of `rpapi-kit` on the engine. It is apart from the kit so that a plug-in
//! links no engine.
//!
//! The crate is internal, and may change in any release.

mod adapter;
mod control;
mod fuse;
mod plugins;

pub use adapter::register;
pub use plugins::{Plugins, load_plugin};
