//! The calling-context tree that `papi record` shares with every thread and process of a command.
//!
//! There is one tree, in shared memory, and a frame in it is a file and an offset, not an address.
//! So its size follows the distinct call paths, however many threads and processes come and go, and
//! what a process has added outlasts that process.
//!
//! Adding takes no lock and allocates nothing. A process that is killed half-way leaves at most a
//! node that nothing points to. The memory is open to the wild writes of a faulty program, so every
//! index is checked and every walk is bounded.

mod clues;
mod frame;
mod log;
#[cfg(all(test, rpapi_loom))]
mod models;
mod plan;
mod tree;

pub use clues::{Clue, LooseCode};
pub use frame::{Frame, Label, Name};
pub use log::{Cursor, Log, Sample, Task};
pub use plan::{Metric, MetricKind, Plan, Quantity};
pub use tree::{Memory, Node, Tally, Tree};

/// The names of the frames that stand for something other than code, and that both samplers or `papi` use.
pub mod placeholder {
    /// Above the frames of a walk that did not reach the start of its thread or task.
    pub const PARTIAL: &str = "<partial call path>";
    /// Time in the kernel, below the call path that led there.
    pub const KERNEL: &str = "<kernel>";
    /// What was counted, but has no call path.
    pub const NOT_SAMPLED: &str = "<not sampled>";
    /// Real time in which a thread was blocked.
    pub const SLEEPING: &str = "<sleeping>";
    /// Real time in which it could have run.
    pub const QUEUED: &str = "<waiting for a CPU>";
}

/// The variable that holds the address of the shared memory.
pub const VARIABLE: &str = "PAPI_RECORD";
/// The size of that memory. Only what is used takes room.
pub const BYTES: usize = 256 << 20;
