//! All that only `papi stat` needs inside a program: regions from the markers of PAPI, LIKWID, NVTX,
//! ROCTX, ITT and Kokkos, the time in MPI, and the totals of the events that only a process can read of itself.
//!
//! `papi stat` preloads `markers/`, which loads this library when it is needed and calls its
//! [`Entries`]. The library has its own copy of the engine, and one recorder for each thread, to which
//! any libpapi in the process passes its regions too.

mod boundary;
mod checkpoints;
mod cuda;
mod itt;
mod kokkos;
mod likwid;
mod likwid_file;
mod mpi;
mod names;
mod nvtx;
mod ranges;
mod roctx;
mod tags;
mod thread;
mod totals;

use std::ffi::{CStr, OsStr, c_char, c_double, c_int, c_void};
use std::os::unix::ffi::OsStrExt;

use boundary::guarded;
use rpapi_highlevel::regions::recorder::Call;
use rpapi_highlevel::regions::redirect;
use rpapi_highlevel::sharing;

#[global_allocator]
static ALLOCATOR: rpapi_os::heap::WithReserve = rpapi_os::heap::WithReserve;

/// `struct entries` of `markers/load.h`.
#[repr(C)]
struct Entries {
    region: unsafe extern "C" fn(Call, *const u8, usize) -> c_int,
    likwid: unsafe extern "C" fn(likwid::Operation, *const u8, usize) -> bool,
    likwid_results: unsafe extern "C" fn(
        *const u8,
        usize,
        &mut c_int,
        *mut c_double,
        &mut c_double,
        &mut c_int,
    ),
    likwid_events: extern "C" fn() -> c_int,
    likwid_event_name: extern "C" fn(c_int) -> *const c_char,
    likwid_write: unsafe extern "C" fn(*const u8, usize) -> c_int,
    roctx_push: unsafe extern "C" fn(*const c_char) -> c_int,
    roctx_pop: extern "C" fn() -> c_int,
    roctx_start: unsafe extern "C" fn(*const c_char, u64) -> u64,
    roctx_stop: extern "C" fn(u64) -> u64,
    kokkos_has_tool: extern "C" fn() -> bool,
    nvtx_initializes: unsafe extern "C" fn(nvtx::TableOf) -> c_int,
    cuda_initializes: extern "C" fn(),
    sde_changes: unsafe extern "C" fn(*const c_void),
    start_totals: extern "C" fn(),
    mpi: mpi::Hooks,
}

/// Takes the way to the table, and the function that frees the counters of a thread's rate in the
/// program's libpapi.
///
/// # Safety
/// `table` is null or a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn papi_stat_start(
    table: *const c_char,
    stop_rate: extern "C" fn() -> bool,
) -> &'static Entries {
    if !table.is_null() {
        // SAFETY: the caller's promise.
        redirect::connect(OsStr::from_bytes(unsafe { CStr::from_ptr(table) }.to_bytes()).into());
    }
    sharing::stop_rates_with(stop_rate);
    &Entries {
        region,
        likwid: likwid::mark,
        likwid_results: likwid::results,
        likwid_events: likwid::events,
        likwid_event_name: likwid::event_name,
        likwid_write: likwid::write,
        roctx_push: roctx::push,
        roctx_pop: roctx::pop,
        roctx_start: roctx::start,
        roctx_stop: roctx::stop,
        kokkos_has_tool: kokkos::has_tool,
        nvtx_initializes: nvtx::initialize,
        cuda_initializes: cuda::initializes,
        sde_changes: totals::sde_changes,
        start_totals: totals::start_at_load,
        mpi: mpi::HOOKS,
    }
}

/// One of PAPI's calls.
///
/// # Safety
/// `name` points to `length` bytes.
unsafe extern "C" fn region(call: Call, name: *const u8, length: usize) -> c_int {
    // SAFETY: the caller's promise.
    let name = unsafe { std::slice::from_raw_parts(name, length) };
    guarded(|| redirect::status(thread::serve(call, name))).unwrap_or(redirect::BUSY)
}
