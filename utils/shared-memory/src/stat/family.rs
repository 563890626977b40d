//! The families of events that live inside a process. Each is started at a moment of its own.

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
        if rpapi_cuda::launches::is_event(name) {
            return Self::Cuda;
        }
        match rpapi_sde::is_software_defined(name) {
            true => Self::Software,
            false => Self::Other,
        }
    }
}
