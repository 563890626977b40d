//! Initialisation, shutdown, and what the library prints.

use std::ffi::{CStr, c_char, c_int};
use std::sync::atomic::{AtomicBool, Ordering};

use rpapi_abi::*;
use rpapi_engine::{library, threads};
use rpapi_highlevel::{Error, ErrorKind, Result};
use rpapi_os::fork::Gate;
use rpapi_os::stderr::write_to_stderr;

use crate::boundary::entry;
use crate::layout::MINOR_VERSION;
use crate::reporting;

/// Callers compare the result with what they passed, so that is returned for every version that has
/// this library's layout.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_library_init(version: c_int) -> c_int {
    entry(|| {
        check_version(version)?;
        start()?;
        Ok(version)
    })
}

/// Initialises the library, as the calls that need no `PAPI_library_init` do too.
pub(crate) fn start() -> Result<()> {
    static SILENCED: AtomicBool = AtomicBool::new(false);
    let _gate = Gate::enter()?;
    // The library has its own copy of Rust's runtime, so a Rust host keeps its hook.
    if !SILENCED.swap(true, Ordering::Relaxed) {
        std::panic::set_hook(Box::new(|panic| {
            if reporting::debug_option().level != PAPI_QUIET {
                write_to_stderr([b"PAPI Error: rpapi ", panic.to_string().as_bytes(), b"\n"]);
            }
        }));
    }
    if std::env::var_os("PAPI_VERBOSE").is_some() {
        reporting::set_level(PAPI_VERB_ECONT)?;
    }
    rpapi_highlevel::initialize()
}

fn check_version(version: c_int) -> Result<()> {
    let [major, minor, ..] = version.to_be_bytes();
    // Each layout is that of two minor versions.
    if major == 7 && minor / 2 == MINOR_VERSION / 2 {
        return Ok(());
    }
    let message = format!(
        "the program was compiled for PAPI {major}.{minor}, and this library has the structures of \
         PAPI 7.{MINOR_VERSION}; load libpapi.so.{major}.{minor}, or compile the program with this library's papi.h",
    );
    // Programs give up here with a message of their own that cannot say why.
    if reporting::debug_option().level == PAPI_QUIET {
        write_to_stderr([b"PAPI Error: ", message.as_bytes(), b"\n"]);
    }
    Err(Error::new(ErrorKind::InvalidArgument, message))
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_is_initialized() -> c_int {
    if !library::is_initialized() {
        return PAPI_NOT_INITED;
    }
    PAPI_LOW_LEVEL_INITED
        | if threads::has_id_function() {
            PAPI_THREAD_LEVEL_INITED
        } else {
            0
        }
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_shutdown() {
    entry(|| {
        crate::high_level::stop_all();
        library::shut_down()
    });
}

/// The kernel multiplexes, so there is nothing to prepare.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_multiplex_init() -> c_int {
    PAPI_OK
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_set_debug(level: c_int) -> c_int {
    entry(|| reporting::set_level(level))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_perror(prefix: *const c_char) {
    entry(|| {
        // SAFETY: a prefix that is not null is a C string.
        let prefix = (!prefix.is_null()).then(|| unsafe { CStr::from_ptr(prefix) });
        reporting::print_last(prefix.unwrap_or_default().to_bytes());
        Ok(())
    });
}
