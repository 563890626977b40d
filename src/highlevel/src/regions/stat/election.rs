//! Chooses the one region engine of a process.
//!
//! A process may hold several copies of this crate: in a shared libpapi, linked statically, or in a
//! Rust program. Under `papi stat` each offers itself to the preloaded library as it is loaded. The
//! first is elected, and the others pass their regions to it. If there is none when a marker is
//! reached, the preloaded library loads libpapi.

use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;
use std::{mem, ptr, slice};

use super::{ADDRESS, guarded, likwid, nvtx, totals};
use crate::{Error, ErrorKind, Result, regions};

/// Gives the address of a copy's function of this name, or null. A name stands for one signature
/// for ever, so copies of different releases work together.
type Lookup = unsafe extern "C" fn(*const c_char) -> *const c_void;
type Serve = unsafe extern "C" fn(c_int, *const u8, usize) -> c_int;

/// What one copy asks of another.
#[derive(Clone, Copy)]
pub(in crate::regions) enum Call {
    Begin = 0,
    Read = 1,
    End = 2,
    Stop = 3,
}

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

/// `None` if this copy was elected. Unset if there was no election.
static OTHER: OnceLock<Option<Serve>> = OnceLock::new();

unsafe extern "C" {
    fn secure_getenv(name: *const c_char) -> *const c_char;
}

#[used]
#[unsafe(link_section = ".init_array.00102")]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn at_load() {
        // SAFETY: the name is a C string, and so is a value that is not null.
        unsafe {
            let address = secure_getenv(c"PAPI_STAT_LEDGER".as_ptr());
            if !address.is_null() && *address != 0 {
                stand(CStr::from_ptr(address));
            }
        }
    }
    at_load
};

#[cold]
fn stand(address: &CStr) {
    ADDRESS.get_or_init(|| OsStr::from_bytes(address.to_bytes()).into());
    // SAFETY: the names are C strings, and each stands for a function of the type given here.
    unsafe {
        let elect = libc::dlsym(libc::RTLD_DEFAULT, c"papi_markers_elect".as_ptr());
        let elect: Option<unsafe extern "C" fn(Lookup) -> Lookup> = mem::transmute(elect);
        let Some(elect) = elect else { return };
        let elected = elect(lookup)(c"region".as_ptr());
        let other = Some(elected).filter(|&it| it != lookup(c"region".as_ptr()));
        OTHER.get_or_init(|| mem::transmute::<_, Option<Serve>>(other.unwrap_or(ptr::null())));
    }
}

/// Whether the preloaded library is there, which a fully static program does not load.
pub(super) fn was_held() -> bool {
    OTHER.get().is_some()
}

/// Has the elected copy make a call, unless that is this one.
pub(in crate::regions) fn forward(call: Call, name: &[u8]) -> Option<Result<()>> {
    let serve = (*OTHER.get()?)?;
    // SAFETY: the bytes outlive the call.
    let status = unsafe { serve(call as c_int, name.as_ptr(), name.len()) };
    let Some(position) = (status as usize).checked_sub(1) else {
        return Some(Ok(()));
    };
    let (kind, message) = *FAILURES.get(position).unwrap_or(&FAILURES[0]);
    Some(Err(Error::new(kind, message)))
}

unsafe extern "C" fn serve(call: c_int, name: *const u8, length: usize) -> c_int {
    // SAFETY: `forward` passes the parts of a slice.
    let name = unsafe { slice::from_raw_parts(name, length) };
    let outcome = guarded(|| match call {
        0 => regions::begin(name),
        1 => regions::read(name),
        2 => regions::end(name),
        _ => regions::stop(),
    });
    let status = |error: Error| {
        let position = FAILURES.iter().position(|(kind, _)| *kind == error.kind());
        1 + position.unwrap_or(0) as c_int
    };
    outcome.map_or(1, |outcome| outcome.map_or_else(status, |()| 0))
}

/// Its address must be this copy's own, and so must those that it gives: none is exported.
#[inline(never)]
unsafe extern "C" fn lookup(name: *const c_char) -> *const c_void {
    // SAFETY: the caller passes a C string.
    match unsafe { CStr::from_ptr(name) }.to_bytes() {
        b"region" => serve as _,
        b"InitializeInjectionNvtx2" => nvtx::initialize as _,
        #[cfg(feature = "cuda")]
        b"InitializeInjection" => totals::cuda_initialises as _,
        b"papi_markers_start_totals" => totals::start_at_load as _,
        b"papi_markers_sde_changes" => totals::sde_changes as _,
        name => likwid::function(name),
    }
}
