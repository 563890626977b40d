//! Why a call failed: a status for the caller, and a sentence for `PAPI_VERBOSE`.

#![forbid(unsafe_code)]

use std::collections::TryReserveError;
use std::ffi::c_int;

use rpapi_sde_abi::{ECMP, EINVAL, EMISC, ENOEVNT, ENOMEM};

pub(crate) type Result<T> = std::result::Result<T, Fault>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    Null,
    BadName,
    NotAnEventName,
    BadMode,
    BadType,
    BadOperation,
    BadSize,
    BadHandle,
    NoSuchCounter,
    NameTaken,
    NotANumber,
    GroupTooDeep,
    ReadOnly,
    OutOfRange,
    Gone,
    Interrupted,
    TooManyReaders,
    Full,
    NoMemory,
    Panicked,
}

impl Fault {
    pub(crate) fn status(self) -> c_int {
        match self {
            Self::NotAnEventName => ENOEVNT,
            Self::BadMode => ECMP,
            Self::Full | Self::NoMemory => ENOMEM,
            Self::Interrupted | Self::TooManyReaders | Self::Panicked => EMISC,
            _ => EINVAL,
        }
    }

    pub(crate) fn message(self) -> &'static str {
        match self {
            Self::Null => "an argument is null",
            Self::BadName => "LIBRARY::name may have 1017 bytes, and neither part may be empty",
            Self::NotAnEventName => "an event's name has the form LIBRARY::name",
            Self::BadMode => "the mode is PAPI_SDE_RO or _RW, with PAPI_SDE_DELTA or _INSTANT",
            Self::BadType => "the type is PAPI_SDE_long_long, _int, _double or _float",
            Self::BadOperation => "a group is PAPI_SDE_SUM, _MAX or _MIN, the same for all members",
            Self::BadSize => "the size is 0, or does not fit the recorder or the element",
            Self::BadHandle => "the handle is of another kind, or was unregistered or shut down",
            Self::NoSuchCounter => "the library has no counter of that name; register it first",
            Self::NameTaken => "the name belongs to another kind of event; unregister that first",
            Self::NotANumber => "recorders, their quantiles and counting sets are not numbers",
            Self::GroupTooDeep => "a group cannot contain itself, and groups nest at most 16 deep",
            Self::ReadOnly => "only variables and created counters with PAPI_SDE_RW can be written",
            Self::OutOfRange => "the value does not fit the counter, which is an int",
            Self::Gone => "the counter, or a member of the group, was unregistered",
            Self::Interrupted => "called from a handler that interrupted a call on the same object",
            Self::TooManyReaders => "more than 1024 reads are under way at once; try again",
            Self::Full => "the limit of 16,777,215 events is reached; unregister some",
            Self::NoMemory => "out of memory",
            Self::Panicked => "a callback or libsde itself failed unexpectedly",
        }
    }
}

/// Fails while the heap is exhausted. Call it before making anything that keeps memory.
#[inline]
pub(crate) fn check_heap() -> Result<()> {
    match rpapi_os::heap::is_exhausted() {
        true => Err(Fault::NoMemory),
        false => Ok(()),
    }
}

impl From<hashbrown::TryReserveError> for Fault {
    fn from(_: hashbrown::TryReserveError) -> Self {
        Self::NoMemory
    }
}

impl From<TryReserveError> for Fault {
    fn from(_: TryReserveError) -> Self {
        Self::NoMemory
    }
}
