//! NVML's errors, as causes and remedies.

#![forbid(unsafe_code)]

use std::ops::RangeInclusive;

use nvml_wrapper::error::NvmlError;
use rpapi_kit::{Error, ErrorKind};

use crate::LIBRARY_VARIABLE;

pub(crate) fn of(cause: NvmlError) -> Error {
    let (kind, message) = match cause {
        NvmlError::DriverNotLoaded => (
            ErrorKind::Component,
            "NVIDIA's kernel driver is not loaded; run on a node with a GPU",
        ),
        NvmlError::LibRmVersionMismatch => (
            ErrorKind::Component,
            "libnvidia-ml and NVIDIA's kernel driver have different versions; \
             use the library that came with the driver, or reboot after an update",
        ),
        NvmlError::NoPermission | NvmlError::OperatingSystem => (
            ErrorKind::Permission,
            "this process may not use the GPU; ask the batch system or container for one, \
             and check the permissions of /dev/nvidia*",
        ),
        NvmlError::GpuLost | NvmlError::ResetRequired => (
            ErrorKind::CountsLost,
            "the GPU no longer answers; an administrator must reset it",
        ),
        NvmlError::NotSupported => (
            ErrorKind::NoSuchEvent,
            "the GPU does not report this now; papi_native_avail lists what it does",
        ),
        NvmlError::InsufficientMemory => (ErrorKind::OutOfMemory, "NVML is out of memory"),
        _ => (
            ErrorKind::Component,
            "NVML could not query the GPU; nvidia-smi -q may tell why",
        ),
    };
    Error::new(kind, message)
}

/// `chosen` says that the user named the library.
pub(crate) fn of_loading(cause: NvmlError, chosen: bool) -> Error {
    let detail = match cause {
        NvmlError::LibloadingError(error) => error.to_string(),
        NvmlError::FailedToLoadSymbol(detail) => detail,
        cause => return Error::new(ErrorKind::Component, of(cause).to_string()),
    };
    let message = match chosen {
        true => format!(
            "{LIBRARY_VARIABLE} does not name NVML ({detail}); \
             set it to the path of libnvidia-ml.so.1, or unset it"
        ),
        false => format!(
            "NVML, which comes with NVIDIA's driver, cannot be loaded ({detail}); \
             run on a node with a GPU, or set {LIBRARY_VARIABLE} to its path"
        ),
    };
    Error::new(ErrorKind::Component, message)
}

pub(crate) fn no_device() -> Error {
    let message = "NVML finds no GPU; run on a node that has one";
    Error::new(ErrorKind::Component, message)
}

pub(crate) fn of_limit(allowed: &RangeInclusive<u32>) -> Error {
    let (least, most) = (allowed.start(), allowed.end());
    let message = format!("this GPU's power limit must be from {least} to {most} mW");
    Error::new(ErrorKind::InvalidArgument, message)
}

pub(crate) fn of_writing(cause: NvmlError) -> Error {
    match cause {
        NvmlError::NoPermission => Error::new(
            ErrorKind::Permission,
            "only root may set a GPU's power limit; ask an administrator or the batch system",
        ),
        NvmlError::NotSupported => Error::new(
            ErrorKind::Unsupported,
            "this GPU's power limit cannot be set",
        ),
        cause => of(cause),
    }
}
