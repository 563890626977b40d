//! The one interface through which a tool, such as `papi stat`, takes a program's regions.
//!
//! The tool makes a [`Table`], and names it in [`VARIABLE`]. That is enough for a fully static program,
//! whose recorders then write there. In any other the tool also preloads a [`Sink`], and every copy of
//! this crate in the process passes its calls to that, so that they make one tree with the tool's own.

use std::ffi::{OsString, c_int};
use std::io;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU8;

use rpapi_engine::{Error, ErrorKind, Result};
use rpapi_os::fork::Gate;
use rpapi_os::loader::global_symbol;
use rpapi_os::process::{self, trusted_variable};
use rpapi_os::stderr::warn;

use super::recorder::Call;
use super::table::{Plan, Process, Table};

/// Holds [`VERSION`], a space, and the address of the table.
pub const VARIABLE: &str = "PAPI_REGION_TABLE";
/// Changes with the table's layout and with all that this module shares with C. A program that is
/// linked statically may hold another release than the tool, and is then refused.
pub const VERSION: u32 = 2;

/// The symbol `papi_region_sink` of a preloaded library.
#[repr(C)]
pub struct Sink {
    /// Takes a call and the bytes of a name, and gives a [`status`].
    call: unsafe extern "C" fn(Call, *const u8, usize) -> c_int,
    /// A sink that also takes the place of libpapi's entries for regions needs this from libpapi.
    pub attach: extern "C" fn(&'static Library),
    /// Has the sink do now whatever needs the loader.
    prepare: extern "C" fn(),
}

/// What a region does to the libpapi in which it begins.
#[repr(C)]
pub struct Library {
    /// Initialises the library, and gives PAPI's code.
    pub initialize: extern "C" fn() -> c_int,
    /// Frees the counters of the calling thread's rate, and says whether it had any.
    pub stop_rate: extern "C" fn() -> bool,
}

/// The symbol `papi_region_observer` of the library of `papi record`, which hears of each call that has succeeded.
type Observer = unsafe extern "C" fn(Call, *const u8, usize);

/// The status of a call that fails in no more particular way.
pub const BUSY: c_int = 1;

/// The failures of a call. Its status is 0, or one more than the position here.
const FAILURES: [(ErrorKind, &str); 4] = [
    (ErrorKind::Busy, "the call could not be served just now"),
    (ErrorKind::OutOfMemory, "there is no room for the region"),
    (
        ErrorKind::InvalidArgument,
        "no region of this name is open on this thread; begin it first, on the same thread",
    ),
    (
        ErrorKind::NotRunning,
        "this thread's regions are not counting; begin a region first",
    ),
];

/// The value of [`VARIABLE`].
static VALUE: OnceLock<OsString> = OnceLock::new();
static SINK: OnceLock<&Sink> = OnceLock::new();
static OBSERVER: OnceLock<Observer> = OnceLock::new();
static SINGLE_THREADED: OnceLock<Option<&AtomicU8>> = OnceLock::new();

/// The program may change its environment later, and a look-up needs the loader's lock.
#[used]
#[unsafe(link_section = ".init_array.00102")]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn at_load() {
        if let Some(value) = trusted_variable(VARIABLE) {
            connect(value);
        } else if trusted_variable("PAPI_RECORD").is_some()
            && let Some(observer) = global_symbol(c"papi_region_observer")
        {
            // SAFETY: the symbol has this type, and a preloaded library is never unloaded.
            OBSERVER.get_or_init(|| unsafe { std::mem::transmute(observer) });
        }
    }
    at_load
};

/// Takes the value of [`VARIABLE`], unless it has one. It needs the loader's lock.
#[cold]
pub fn connect(value: OsString) {
    let _ = SINGLE_THREADED.set(process::single_threaded_flag());
    if address_in(VALUE.get_or_init(|| value)).is_ok()
        && let Some(sink) = global_symbol(c"papi_region_sink")
    {
        // SAFETY: in this version the symbol has this type, and a preloaded library is never unloaded.
        (SINK.get_or_init(|| unsafe { sink.cast().as_ref() }).prepare)();
    }
}

/// The C library's [flag](process::single_threaded_flag), which was looked up as the table was named.
pub(super) fn single_threaded_flag() -> Option<&'static AtomicU8> {
    *SINGLE_THREADED.get()?
}

/// The value for [`VARIABLE`] that leads to `table`.
pub fn value_for(table: &Table) -> String {
    format!("{VERSION} {}", table.address())
}

fn address_in(value: &OsString) -> Result<&str, String> {
    let parts = value.to_str().and_then(|value| value.split_once(' '));
    let (version, address) = parts.unwrap_or(("unknown", ""));
    match version.parse() {
        Ok(VERSION) => Ok(address),
        _ => Err(format!(
            "it is of another release of rpapi than this program's library (interface version \
             {version}, not {VERSION}); link the program again, or use the papi of its release"
        )),
    }
}

/// The table, if the process has been given one and can reach it. The first call says why not.
pub fn table() -> Option<&'static (Table, Plan)> {
    static OPENED: OnceLock<Option<(Table, Plan)>> = OnceLock::new();
    let unreachable = |error: io::Error| {
        format!(
            "{error}; it must run until the process ends, as the same user and with the same /proc"
        )
    };
    let complain = |cause: &String| {
        warn(&format!(
            "the regions of this process cannot reach papi stat: {cause}"
        ))
    };
    let open = |value| Table::open(address_in(value)?).map_err(unreachable);
    let opened = OPENED.get().or_else(|| {
        let (value, _gate) = (VALUE.get()?, Gate::enter().ok()?);
        Some(OPENED.get_or_init(|| open(value).inspect_err(complain).ok()))
    });
    opened?.as_ref()
}

/// This process's part of that table, which is made at the first call.
pub fn process(gate: &Gate) -> Option<&'static Process> {
    table().map(|(table, plan)| Process::join(table, plan, gate))
}

/// The process's sink, if it has one.
#[inline(always)]
pub fn sink() -> Option<&'static Sink> {
    SINK.get().copied()
}

/// Whether `papi record` wants to [hear](tell_observer) of the calls.
pub(super) fn is_observed() -> bool {
    OBSERVER.get().is_some()
}

pub(super) fn tell_observer(call: Call, name: &[u8]) {
    // SAFETY: the bytes outlive the call.
    OBSERVER
        .get()
        .inspect(|observer| unsafe { observer(call, name.as_ptr(), name.len()) });
}

/// What a sink gives for the outcome of a call.
pub fn status(outcome: Result<()>) -> c_int {
    let failure = |error: Error| FAILURES.iter().position(|(kind, _)| *kind == error.kind());
    outcome.map_or_else(|error| 1 + failure(error).unwrap_or(0) as c_int, |()| 0)
}

impl Sink {
    #[inline(never)]
    pub(super) fn call(&self, call: Call, name: &[u8]) -> Result<()> {
        // SAFETY: the bytes outlive the call.
        let status = unsafe { (self.call)(call, name.as_ptr(), name.len()) };
        let Some(position) = (status as usize).checked_sub(1) else {
            return Ok(());
        };
        let (kind, message) = *FAILURES.get(position).unwrap_or(&FAILURES[0]);
        Err(Error::new(kind, message))
    }
}
