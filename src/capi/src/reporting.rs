//! Error codes, the last error's cause and remedy, and the debug level.
//!
//! Any entry point may fail in a signal handler, so recording an error never waits or allocates.

use std::ffi::{c_char, c_int};
use std::io::Write;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicUsize};

use rpapi_abi::*;
use rpapi_highlevel::{Error, ErrorKind, Result};
use rpapi_os::stderr::write_to_stderr;

use crate::arguments::invalid;
use crate::layout::of_layout;

static LAST_CODE: AtomicI32 = AtomicI32::new(PAPI_OK);
/// Only ever tried, never waited for.
static LAST_DETAIL: Mutex<Detail> = Mutex::new(Detail {
    code: PAPI_OK,
    thread: 0,
    errno: 0,
    length: 0,
    text: [0; 1536],
});
static LEVEL: AtomicI32 = AtomicI32::new(PAPI_QUIET);
/// The program's `PAPI_debug_handler_t`, or 0 for ours.
static HANDLER: AtomicUsize = AtomicUsize::new(0);

struct Detail {
    code: c_int,
    /// The pointer of the thread that met it.
    thread: usize,
    /// The system's error behind it, or 0.
    errno: c_int,
    length: usize,
    text: [u8; 1536],
}

pub(crate) fn code_of(kind: ErrorKind) -> c_int {
    match kind {
        ErrorKind::InvalidArgument => PAPI_EINVAL,
        ErrorKind::OutOfMemory => PAPI_ENOMEM,
        ErrorKind::System => PAPI_ESYS,
        ErrorKind::Component => PAPI_ECMP,
        ErrorKind::CountsLost => PAPI_ECLOST,
        ErrorKind::Bug => PAPI_EBUG,
        ErrorKind::NoSuchEvent => PAPI_ENOEVNT,
        ErrorKind::Conflict => PAPI_ECNFLCT,
        ErrorKind::NotRunning => PAPI_ENOTRUN,
        ErrorKind::Running => PAPI_EISRUN,
        ErrorKind::NoSuchSet => PAPI_ENOEVST,
        ErrorKind::NotPreset => PAPI_ENOTPRESET,
        ErrorKind::NoCounters => PAPI_ENOCNTR,
        ErrorKind::Permission => PAPI_EPERM,
        ErrorKind::NotInitialized => PAPI_ENOINIT,
        ErrorKind::NoComponent => PAPI_ENOCMP,
        ErrorKind::Unsupported => PAPI_ENOSUPP,
        ErrorKind::BufferTooSmall => PAPI_EBUF,
        ErrorKind::Qualifier => PAPI_EATTR,
        ErrorKind::TooMany => PAPI_ECOUNT,
        ErrorKind::Combination => PAPI_ECOMBO,
        ErrorKind::ComponentDisabled => PAPI_ECMP_DISABLED,
        ErrorKind::MultiplePasses => PAPI_EMULPASS,
        _ => PAPI_EMISC,
    }
}

/// Keeps `error` for `PAPI_perror`, and returns its code.
pub(crate) fn record(error: &Error) -> c_int {
    let code = code_of(error.kind());
    LAST_CODE.store(code, Relaxed);
    if let Ok(mut detail) = LAST_DETAIL.try_lock() {
        let mut room = &mut detail.text[..];
        let length = room.write(error.message().as_bytes()).unwrap_or(0);
        (detail.code, detail.length) = (code, length);
        detail.thread = rpapi_os::thread::pointer();
        detail.errno = error.os_error().unwrap_or(0);
    }
    code
}

/// Records `error`, tells of it if the program has asked for that, and returns its code.
#[cold]
#[inline(never)]
pub(crate) fn report(error: Error) -> c_int {
    let code = record(&error);
    if LEVEL.load(Relaxed) != PAPI_QUIET
        && let Some(handler) = debug_option().handler
    {
        // SAFETY: the handler is ours, or one that the program gave for this purpose.
        unsafe { handler(code) };
    }
    if let Some(errno) = error.os_error() {
        rpapi_os::Errno::set_raw(errno);
    }
    code
}

/// The system's text for an error number, in brackets; for 0, nothing.
fn bracketed(errno: c_int, room: &mut [u8]) -> [&[u8]; 3] {
    let text = rpapi_os::c_text::of_errno(errno, room).filter(|_| errno != 0);
    text.map_or([b""; 3], |text| [b" [", text, b"]"])
}

/// Prints `prefix: text` as PAPI does, then the cause and remedy on a line of their own.
fn print_error(prefix: &[u8], code: c_int) {
    let separator: &[u8] = if prefix.is_empty() { b"" } else { b": " };
    let text = errors::text(code).unwrap_or_default().to_bytes();
    match LAST_DETAIL.try_lock() {
        Ok(detail) if detail.code == code && detail.length > 0 => {
            let mut room = [0; 128];
            let [before, cause, after] = bracketed(detail.errno, &mut room);
            write_to_stderr([
                prefix,
                separator,
                text,
                b"\n  ",
                &detail.text[..detail.length],
                before,
                cause,
                after,
                b"\n",
            ]);
        }
        _ => write_to_stderr([prefix, separator, text, b"\n"]),
    }
}

/// Copies the cause and remedy of the last error, if this thread met it and it had this code, and
/// returns their length.
pub(crate) fn copy_cause(code: c_int, mut out: &mut [u8]) -> usize {
    let is_ours = |it: &Detail| it.code == code && it.thread == rpapi_os::thread::pointer();
    let Some(detail) = LAST_DETAIL.try_lock().ok().filter(|it| is_ours(it)) else {
        return 0;
    };
    let mut room = [0; 128];
    let [before, cause, after] = bracketed(detail.errno, &mut room);
    let parts = [&detail.text[..detail.length], before, cause, after];
    parts.iter().map(|part| out.write(part).unwrap_or(0)).sum()
}

extern "C" fn default_handler(code: c_int) -> c_int {
    print_error(b"PAPI Error", code);
    code
}

pub(crate) fn debug_option() -> PAPI_debug_option_t {
    // SAFETY: the value is 0, which is `None`, or was made from a function of this type.
    let handler: PAPI_debug_handler_t = unsafe { std::mem::transmute(HANDLER.load(Relaxed)) };
    PAPI_debug_option_t {
        level: LEVEL.load(Relaxed),
        handler: handler.or(Some(default_handler)),
    }
}

pub(crate) fn set_debug_option(option: PAPI_debug_option_t) -> Result<()> {
    set_level(option.level)?;
    HANDLER.store(
        option.handler.map_or(0, |handler| handler as usize),
        Relaxed,
    );
    Ok(())
}

/// `PAPI_VERB_ESTOP` acts like `PAPI_VERB_ECONT`: the library never ends its host.
pub(crate) fn set_level(level: c_int) -> Result<()> {
    if !matches!(level, PAPI_QUIET | PAPI_VERB_ECONT | PAPI_VERB_ESTOP) {
        return Err(invalid(
            "the debug level must be PAPI_QUIET, PAPI_VERB_ECONT or PAPI_VERB_ESTOP",
        ));
    }
    LEVEL.store(level, Relaxed);
    Ok(())
}

/// Prints the last error.
pub(crate) fn print_last(prefix: &[u8]) {
    print_error(prefix, LAST_CODE.load(Relaxed));
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_strerror(code: c_int) -> *mut c_char {
    let text = errors::text(code).filter(|_| code > -of_layout!(PAPI_NUM_ERRORS));
    text.map_or(std::ptr::null_mut(), |text| text.as_ptr().cast_mut())
}
