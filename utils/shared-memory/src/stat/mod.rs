//! What `papi stat` exchanges with the processes of its command, beyond the regions that any libpapi
//! can write to the table: the variables, the totals of events inside a process, and the table's reader.

mod family;
pub mod progress;
mod reader;

pub use family::Family;
pub use reader::{Item, Progress, Region, Total, read};

/// The library that is preloaded, below `PREFIX/lib`.
pub const PRELOAD: &str = "papi/libpapi-markers.so";
/// The library that it loads at the first marker.
pub const COUNTING_LIBRARY: &str = "papi/libpapi-stat.so";

/// NVIDIA's driver calls the library that this names, as a process initialises CUDA.
pub const CUDA_VARIABLE: &str = "CUDA_INJECTION64_PATH";
/// Has libsde say when its events come and go.
pub const SDE_VARIABLE: &str = "PAPI_SDE_LISTENER";
/// Has the preloaded library start the other events of a process as it is loaded.
pub const TOTALS_VARIABLE: &str = "PAPI_STAT_TOTALS";
