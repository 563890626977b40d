//! The C boundary: it checks and converts arguments, and lets no panic through.

mod extension;
mod listener;
mod producer;
mod tool;

pub(crate) use extension::sde_extension;
pub(crate) use producer::{
    papi_sde_compare_double, papi_sde_compare_float, papi_sde_compare_int,
    papi_sde_compare_long_long,
};

use crate::fault::{Fault, Result};
use rpapi_os::process::variable_is;
use rpapi_os::stderr::write_to_stderr;
use std::ffi::{CStr, c_char, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;

/// Nonzero makes failing calls say why on stderr. `PAPI_VERBOSE` sets it.
#[unsafe(no_mangle)]
static _sde_be_verbose: AtomicI32 = AtomicI32::new(0);
/// Nonzero turns on a producer's own `SDEDBG` messages. `PAPI_DEBUG=ALL` or `SUBSTRATE` sets it.
#[unsafe(no_mangle)]
static _sde_debug: AtomicI32 = AtomicI32::new(0);

fn read_environment() {
    if variable_is(c"PAPI_VERBOSE", |_| true) {
        _sde_be_verbose.store(1, Relaxed);
    }
    let asks = |value: &CStr| {
        ["ALL", "SUBSTRATE"]
            .iter()
            .any(|word| value.to_string_lossy().contains(word))
    };
    if variable_is(c"PAPI_DEBUG", asks) {
        _sde_debug.store(1, Relaxed);
    }
}

#[inline(always)]
fn quietly<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or(Err(Fault::Panicked))
}

#[inline(always)]
fn guard<T>(function: &'static str, body: impl FnOnce() -> Result<T>) -> Result<T> {
    quietly(body).inspect_err(|&fault| explain(function, fault))
}

/// Runs the body of an entry point that returns a status.
#[inline(always)]
fn status(function: &'static str, body: impl FnOnce() -> Result<()>) -> c_int {
    guard(function, body).map_or_else(Fault::status, |()| rpapi_sde_abi::OK)
}

/// Safe in a signal handler.
#[cold]
fn explain(function: &str, fault: Fault) {
    if _sde_be_verbose.load(Relaxed) != 0 {
        write_to_stderr(
            ["PAPI SDE Error: ", function, ": ", fault.message(), "\n"].map(str::as_bytes),
        );
    }
}

/// # Safety
/// `pointer` is null or a C string that lives for `'a`.
unsafe fn text<'a>(pointer: *const c_char) -> Result<&'a CStr> {
    // SAFETY: the caller's promise.
    (!pointer.is_null())
        .then(|| unsafe { CStr::from_ptr(pointer) })
        .ok_or(Fault::Null)
}
