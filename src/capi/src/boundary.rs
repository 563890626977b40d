//! The boundary that every entry point is wrapped in. No panic crosses it.

#![forbid(unsafe_code)]

use std::ffi::c_int;
use std::panic::{AssertUnwindSafe, catch_unwind};

use rpapi_abi::PAPI_OK;
use rpapi_engine::{Reading, SetHandle, library};
use rpapi_highlevel::{Error, ErrorKind, Result};

use crate::reporting;

/// What an entry point returns when it succeeds, and when it fails with a given code.
pub(crate) trait Returned {
    type C;
    fn success(self) -> Self::C;
    fn failure(code: c_int) -> Self::C;
}

impl Returned for () {
    type C = c_int;

    #[inline(always)]
    fn success(self) -> c_int {
        PAPI_OK
    }

    #[inline(always)]
    fn failure(code: c_int) -> c_int {
        code
    }
}

impl Returned for c_int {
    type C = c_int;

    fn success(self) -> c_int {
        self
    }

    fn failure(code: c_int) -> c_int {
        code
    }
}

impl<T> Returned for *const T {
    type C = Self;

    fn success(self) -> Self {
        self
    }

    fn failure(_code: c_int) -> Self {
        std::ptr::null()
    }
}

/// Runs the body of an entry point, and reports its error or panic.
#[inline(always)]
pub(crate) fn entry<T: Returned>(body: impl FnOnce() -> Result<T>) -> T::C {
    let reported = || body().map_or_else(|error| T::failure(reporting::report(error)), T::success);
    catch_unwind(AssertUnwindSafe(reported)).unwrap_or_else(|_| T::failure(report_panic()))
}

/// Like [`entry`], for a call that needs the library to be initialised.
#[inline(always)]
pub(crate) fn initialized_entry<T: Returned>(body: impl FnOnce() -> Result<T>) -> T::C {
    entry(|| {
        if !library::is_initialized() {
            return Err(Error::new(
                ErrorKind::NotInitialized,
                "call PAPI_library_init first",
            ));
        }
        body()
    })
}

/// Like [`entry`], for a call that has a quick path. That path cannot panic, so the compiler drops
/// its guard, and what is left of it is a function without a stack frame.
#[inline(always)]
pub(crate) fn reading_entry(handle: SetHandle, mut reading: impl Reading) -> c_int {
    /// The C ABI tells the compiler that this cannot unwind, so that it may be jumped to.
    #[inline(never)]
    extern "C" fn in_full(handle: i32, reading: impl Reading) -> c_int {
        entry(|| reading.in_full(SetHandle::from_raw(handle)))
    }
    match catch_unwind(AssertUnwindSafe(|| reading.quickly(handle))) {
        Ok(true) => PAPI_OK,
        Ok(false) => in_full(handle.raw(), reading),
        Err(_) => report_panic(),
    }
}

#[cold]
fn report_panic() -> c_int {
    reporting::record(&Error::new(
        ErrorKind::Bug,
        "this is a defect in rpapi; please report it",
    ))
}
