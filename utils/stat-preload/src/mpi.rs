//! Counts the calls that `mpi/wrappers.c` times: for the process, for each function, and for the thread's regions.

use std::cell::RefCell;
use std::ffi::{CStr, c_char};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, OnceLock};

use rpapi_highlevel::regions::entry::Kind;
use rpapi_highlevel::regions::{redirect, sampler};
use rpapi_highlevel::run::Launch;
use rpapi_os::clock::raw_ns;
use rpapi_os::fork::Gate;
use rpapi_os::stopwatch::Stopwatch;
use rpapi_os::sync::AtomicI64;
use rpapi_shared_memory::stat::mpi;

use crate::boundary::guarded;

/// Calls, nanoseconds and bytes.
type Counts = [AtomicI64; 3];

/// `struct mpi_hooks` of `mpi/hooks.h`.
#[repr(C)]
pub(crate) struct Hooks {
    enter: extern "C" fn() -> i64,
    leave: unsafe extern "C" fn(i64, *const c_char, &AtomicPtr<Counts>, u64),
}

pub(crate) const HOOKS: Hooks = Hooks { enter, leave };

struct Thread {
    stopwatch: Stopwatch,
    for_regions: Arc<AtomicI64>,
}

thread_local! {
    static THREAD: RefCell<Option<Thread>> = const { RefCell::new(None) };
}

/// `None` if the table cannot be reached, or is full.
static CLOCK: OnceLock<Option<&AtomicI64>> = OnceLock::new();

/// Gives the time, and charges the thread's regions with what has passed `since`.
#[inline]
fn now(since: Option<i64>) -> i64 {
    let read = |thread: &RefCell<Option<Thread>>| {
        let mut thread = thread.try_borrow_mut().ok()?;
        if thread.is_none() {
            *thread = guarded(new_thread).flatten();
        }
        let Thread {
            stopwatch,
            for_regions,
        } = thread.as_mut()?;
        let now = stopwatch.now();
        since
            .inspect(|since| for_regions.store(for_regions.load(Relaxed) + (now - since), Relaxed));
        Some(now)
    };
    // MPI_Finalize is often called at exit, when the thread's variables are gone.
    THREAD.try_with(read).ok().flatten().unwrap_or_else(raw_ns)
}

#[cold]
fn new_thread() -> Option<Thread> {
    let _gate = Gate::enter().ok()?;
    Some(Thread {
        stopwatch: Stopwatch::new(),
        for_regions: sampler::mpi_time(),
    })
}

#[cold]
fn new_entry(numbers: [i64; 2], name: &[u8], words: usize) -> Option<&'static [AtomicI64]> {
    let (table, _) = redirect::table()?;
    Some(table.append(Kind::Mpi, numbers, name, words)?.1)
}

#[inline]
fn clock() -> Option<&'static AtomicI64> {
    let new = || {
        let rank = Launch::of_environment().map_or(0, |launch| launch.rank);
        new_entry([rank.into(), 0], b"", 1)?.first()
    };
    *CLOCK.get_or_init(|| guarded(new).flatten())
}

extern "C" fn enter() -> i64 {
    let (clock, now) = (clock(), now(None));
    clock.inspect(|clock| mpi::enter(clock, now));
    now
}

/// # Safety
/// `name` is a C string, and only this function writes to `counts`.
unsafe extern "C" fn leave(
    began: i64,
    name: *const c_char,
    counts: &AtomicPtr<Counts>,
    bytes: u64,
) {
    let now = now(Some(began));
    let Some(clock) = clock() else { return };
    mpi::leave(clock, now);
    // Threads that race here make an entry each, and the reader adds them up.
    let first = || {
        // SAFETY: the caller's promise.
        let name = unsafe { CStr::from_ptr(name) }.to_bytes();
        let new: &Counts = guarded(|| new_entry([0, 0], name, 3))??.try_into().ok()?;
        counts.store(std::ptr::from_ref(new).cast_mut(), Release);
        Some(new)
    };
    // SAFETY: it is null or was stored above, and the table is never unmapped.
    let counts = unsafe { counts.load(Acquire).as_ref() }.or_else(first);
    for (sum, more) in counts
        .into_iter()
        .flatten()
        .zip([1, now - began, bytes.cast_signed()])
    {
        sum.fetch_add(more, Relaxed);
    }
}
