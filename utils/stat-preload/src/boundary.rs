//! The boundary of every function that C calls here.

#![forbid(unsafe_code)]

use std::panic::{AssertUnwindSafe, catch_unwind};

/// Lets no panic through, and keeps `errno`.
pub(crate) fn guarded<T>(body: impl FnOnce() -> T) -> Option<T> {
    rpapi_os::thread::keeping_errno(|| catch_unwind(AssertUnwindSafe(body)).ok())
}
