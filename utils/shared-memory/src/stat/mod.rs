//! What `papi stat` exchanges with the processes of its command, beyond the regions that any libpapi
//! can write to the table: the variables, the totals of events inside a process, and the table's reader.

mod family;
pub mod mpi;
pub mod progress;
mod reader;

pub use family::Family;
pub use reader::{Item, MpiItem, Progress, Region, Total, read, read_mpi};

/// The library that is preloaded, below `PREFIX/lib`.
pub const PRELOAD: &str = "papi/libpapi-markers.so";
/// The wrappers of MPI, which are preloaded too where it is expected.
pub const MPI_PRELOAD: &str = "papi/libpapi-mpi.so";
/// The library that is loaded at the first marker or call of MPI.
pub const COUNTING_LIBRARY: &str = "papi/libpapi-stat.so";

/// NVIDIA's driver calls the library that this names, as a process initialises CUDA.
pub const CUDA_VARIABLE: &str = "CUDA_INJECTION64_PATH";
/// How the option starts with which a Kokkos program is given a tool.
pub const KOKKOS_OPTION: &str = "--kokkos-tools-lib";
/// Has libsde say when its events come and go.
pub const SDE_VARIABLE: &str = "PAPI_SDE_LISTENER";
/// Has the preloaded library start the other events of a process as it is loaded.
pub const TOTALS_VARIABLE: &str = "PAPI_STAT_TOTALS";
