//! What `papi stat` exchanges with the processes of its command.

/// The library that is preloaded, below `PREFIX/lib`.
pub const PRELOAD: &str = "papi/libpapi-markers.so";
/// Has the preloaded library start the events of a process as it is loaded.
pub const TOTALS_VARIABLE: &str = "PAPI_STAT_TOTALS";
