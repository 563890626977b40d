//! What the models of lock-free code need beyond [loom](https://docs.rs/loom). It is compiled only with
//! `--cfg rpapi_loom`, and other crates reach it through `rpapi_os::sync`.
//!
//! loom's own atomics cannot be statics or lie in a shared mapping, as ours do. These have the standard
//! layout, and outside `model::check` are the standard ones. Inside, each is known by its address, and begins
//! every execution with the value that is in memory, which the model never changes. So an atomic must
//! not move or be freed once a model has used it. loom does not see locks and thread-local variables.

#![cfg(rpapi_loom)]

pub mod atomic;
mod execution;
pub mod model;
#[cfg(all(test, rpapi_loom))]
mod models;
mod trial;
mod word;

pub use execution::{thread_pointer, yield_now};
