//! Ends polling when the process exits, before the libraries' variables and callbacks are destroyed.

#![forbid(unsafe_code)]

use std::cell::Cell;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use rpapi_os::process::at_exit;
use rpapi_os::thread::kernel_id;

/// How long an exit waits for a callback, which may need a lock that the exiting thread holds.
const PATIENCE: Duration = Duration::from_secs(2);
/// The C library keeps each exit handler until the end.
const MOST_HANDLERS: usize = 64;

static EXITING: AtomicBool = AtomicBool::new(false);
/// The threads that are polling. An old poller may overlap with a new one.
static POLLING: AtomicUsize = AtomicUsize::new(0);

struct MainThread;

impl Drop for MainThread {
    fn drop(&mut self) {
        end_polling();
    }
}

thread_local! {
    /// The main thread's destructors run as its `exit` begins, before any exit handler.
    static MAIN_THREAD: MainThread = const { MainThread };
    static IS_POLLING: Cell<bool> = const { Cell::new(false) };
}

/// Has polling end before what exists now is destroyed. Exit handlers run newest first, so this is
/// repeated for each counter: its library may be newer than the last handler.
pub(crate) fn precede_destructors() {
    static HANDLERS: AtomicUsize = AtomicUsize::new(0);
    if HANDLERS.fetch_add(1, Relaxed) < MOST_HANDLERS {
        at_exit(end_polling);
    }
}

/// Like [`precede_destructors`], and if this is the main thread, also for objects that are yet to be
/// made. It may take the loader's lock.
pub(crate) fn precede_all_destructors() {
    precede_destructors();
    if kernel_id().cast_unsigned() == std::process::id() {
        // This fails only if the destructor has run.
        let _ = MAIN_THREAD.try_with(|_| ());
    }
}

extern "C" fn end_polling() {
    if EXITING.swap(true, SeqCst) || IS_POLLING.get() {
        return;
    }
    let since = Instant::now();
    while POLLING.load(SeqCst) != 0 && since.elapsed() < PATIENCE {
        std::thread::yield_now();
    }
}

/// Whether the process is exiting. Safe in a signal handler.
pub(crate) fn has_begun() -> bool {
    EXITING.load(SeqCst)
}

/// Runs `poll`, and holds an exit up meanwhile, unless one has begun.
pub(crate) fn hold_up(poll: impl FnOnce()) {
    POLLING.fetch_add(1, SeqCst);
    IS_POLLING.set(true);
    if !has_begun() {
        poll();
    }
    IS_POLLING.set(false);
    POLLING.fetch_sub(1, SeqCst);
}

/// Whether the poller will never leave a callback: that has called `exit`, or has outlasted the wait
/// for it. Exit handlers that clean up their sets must then not wait for the poller's locks.
pub(crate) fn has_abandoned_poller() -> bool {
    IS_POLLING.get() || (has_begun() && POLLING.load(SeqCst) != 0)
}
