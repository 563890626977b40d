//! The families of events that live inside a process. Each is started at a moment of its own.

#![forbid(unsafe_code)]

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::sync::OnceLock;

use super::election;

/// NVIDIA's driver calls the library that this names, as a process initialises CUDA.
pub const CUDA_VARIABLE: &str = "CUDA_INJECTION64_PATH";
const PRELOADED: &str = "libpapi-markers.so";

/// When an event is started.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// When a library first uses libsde.
    Software,
    /// When the program first gives a GPU work. Until it initialises the driver itself, it is free
    /// to choose its devices and to fork.
    Cuda,
    /// Before `main`.
    Other,
}

impl Family {
    /// That of the event with this name.
    pub fn of(name: &str) -> Self {
        #[cfg(feature = "cuda")]
        if rpapi_cuda::launches::is_event(name) {
            return Self::Cuda;
        }
        match rpapi_sde::is_software_defined(name) {
            true => Self::Software,
            false => Self::Other,
        }
    }
}

/// Whether we will hear of a GPU's first work. If not, CUDA's events start with the others.
pub(super) fn hears_of_cuda() -> bool {
    static HEARS: OnceLock<bool> = OnceLock::new();
    let is_ours = |tool: OsString| Path::new(&tool).ends_with(PRELOADED);
    *HEARS.get_or_init(|| election::was_held() && env::var_os(CUDA_VARIABLE).is_some_and(is_ours))
}
