//! The shared region table: a destination in memory that several processes map.
//!
//! Calls are aggregated in place there, so nothing is left to save when a process dies. Its maker
//! chooses the events, and reads the [`entries`](Table::entries).

mod layout;
#[cfg(all(test, rpapi_loom))]
mod models;
mod process;

pub use layout::{BYTES, Damage, Loss, MAX_DEPTH, Plan, Table};
pub use process::{Process, load_event};
