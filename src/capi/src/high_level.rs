//! Regions, and what they share with the other calls that need no `PAPI_library_init`.

use std::ffi::{CStr, c_char, c_int, c_ulong};

use rpapi_engine::threads;
use rpapi_highlevel::regions::redirect;
use rpapi_highlevel::{Error, ErrorKind, Result, rates, regions};

use crate::arguments::invalid;
use crate::boundary::entry;
use crate::library;

/// Initialises the library and its threads, so that `PAPI_is_initialized` and `PAPI_thread_id` give
/// what they give in PAPI. It never sets `PAPI_HIGH_LEVEL_INITED` either.
#[inline]
pub(crate) fn start() -> Result<()> {
    extern "C" fn kernel_id() -> c_ulong {
        rpapi_os::thread::kernel_id() as c_ulong
    }
    // Only an initialised library has such a function.
    if threads::has_id_function() {
        return Ok(());
    }
    library::start()?;
    // SAFETY: the function can be called on any thread at any time.
    unsafe { threads::set_id_function(Some(kernel_id)) }
}

/// A sink takes the place of this library's entries for regions, and they must still initialise it.
/// This runs after the sink has been looked for.
#[used]
#[unsafe(link_section = ".init_array.00103")]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn initialize() -> c_int {
        entry(start)
    }
    extern "C" fn at_load() {
        if let Some(sink) = redirect::sink() {
            (sink.attach)(&redirect::Library {
                initialize,
                stop_rate: rates::release,
            });
        }
    }
    at_load
};

/// At a shutdown, frees the calling thread's counters. Its regions are kept for the report.
pub(crate) fn stop_all() {
    // Each fails if there is nothing to stop.
    let _ = (regions::stop(), rates::stop(), rates::Counters::stop(None));
}

/// Gives an error of kind `NotRunning` the kind that has PAPI's code for the same mistake.
pub(crate) fn if_not_running(kind: ErrorKind) -> impl Fn(Error) -> Error {
    move |error| match error.kind() {
        ErrorKind::NotRunning => Error::new(kind, error.message().to_owned()),
        _ => error,
    }
}

/// The kind whose code is `PAPI_EMISC`.
const MISCELLANEOUS: ErrorKind = ErrorKind::Busy;

/// # Safety
/// `name` is null, or a C string that lasts during the call.
#[inline(always)]
unsafe fn region<'a>(name: *const c_char) -> Result<&'a [u8]> {
    if name.is_null() {
        return Err(invalid("the region's name is null"));
    }
    // SAFETY: the caller's promise.
    Ok(unsafe { CStr::from_ptr(name) }.to_bytes())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_hl_region_begin(name: *const c_char) -> c_int {
    entry(|| {
        // SAFETY: the entry point's contract.
        let name = unsafe { region(name) }?;
        start()?;
        regions::begin(name)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_hl_read(name: *const c_char) -> c_int {
    // SAFETY: the entry point's contract.
    entry(|| regions::read(unsafe { region(name) }?).map_err(if_not_running(MISCELLANEOUS)))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_hl_region_end(name: *const c_char) -> c_int {
    // SAFETY: the entry point's contract.
    entry(|| regions::end(unsafe { region(name) }?).map_err(if_not_running(MISCELLANEOUS)))
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_hl_stop() -> c_int {
    entry(|| regions::stop().map_err(if_not_running(ErrorKind::NoSuchEvent)))
}
