//! The texts of the error codes. Programs and scripts match on them, so they are PAPI's,
//! under the terms in `LICENSE-PAPI`.

use core::ffi::{CStr, c_int};

/// The text of each code, from `PAPI_OK` downwards. A layout has the first `PAPI_NUM_ERRORS`.
pub const TEXTS: [&CStr; crate::v7_2::PAPI_NUM_ERRORS as usize] = [
    c"No error",
    c"Invalid argument",
    c"Insufficient memory",
    c"A System/C library call failed",
    c"Not supported by component",
    c"Access to the counters was lost or interrupted",
    c"Internal error, please send mail to the developers",
    c"Event does not exist",
    c"Event exists, but cannot be counted due to hardware resource limits",
    c"EventSet is currently not running",
    c"EventSet is currently counting",
    c"No such EventSet available",
    c"Event in argument is not a valid preset",
    c"Hardware does not support performance counters",
    c"Unknown error code",
    c"Permission level does not permit operation",
    c"PAPI hasn't been initialized yet",
    c"Component Index isn't set",
    c"Not supported",
    c"Not implemented",
    c"Buffer size exceeded",
    c"EventSet domain is not supported for the operation",
    c"Invalid or missing event attributes",
    c"Too many events or attributes",
    c"Bad combination of features",
    c"Component containing event is disabled",
    c"Delayed initialization component",
    c"Event exists, but cannot be counted due to multiple passes required by hardware",
    c"Component in use is partially disabled, see utils/papi_component_avail for more information.",
];

/// The text of `code`, if it is one.
pub fn text(code: c_int) -> Option<&'static CStr> {
    TEXTS
        .get(usize::try_from(code.checked_neg()?).ok()?)
        .copied()
}
