//! Makes `fork` safe: the child inherits no held lock and no half-made change, and lets go of its
//! parent's counters.
//!
//! Every call that changes what an event set holds runs inside the [`Gate`], and takes its locks
//! there. A fork closes the gate and waits until it is empty. Calls that only count bypass it, so a
//! component that locks while counting must not use that state in the child.

mod handlers;
mod handshake;

pub use handlers::{Once, add_handlers};

use std::cell::Cell;
use std::ffi::c_int;
use std::marker::PhantomData;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use handshake::Handshake;

use crate::thread::{CANCEL_DISABLE, swap_cancel_state};
use crate::waiting::{pause, pause_longer};
use crate::{Error, ErrorKind, Result, sanitizer};

/// How long a fork waits for the next thread to leave. One inside may be waiting for a lock that the
/// forking thread holds (the loader's, or an allocator's), and the program must not hang on our account.
const PATIENCE: Duration = Duration::from_secs(2);

/// How long a call waits for a fork that makes no progress.
const LATE_ENTRY: Duration = Duration::from_secs(1);

/// The number of threads inside that went in while the gate was closed.
static LATE: AtomicUsize = AtomicUsize::new(0);
/// Closed, in the name of its process, while a thread forks.
static HANDSHAKE: Handshake = Handshake::new();
/// Changes whenever a fork gets a step further, so that a slow one is not taken for a stuck one.
static PROGRESS: AtomicUsize = AtomicUsize::new(0);
/// Whether the gate was empty when the last fork went ahead.
static DRAINED: AtomicBool = AtomicBool::new(false);
/// Set in a child that was forked in the middle of a change: none of the state can be trusted.
static BROKEN: AtomicBool = AtomicBool::new(false);
static HOOKED: AtomicBool = AtomicBool::new(false);
static GENERATION: AtomicU64 = AtomicU64::new(0);
static CLEAN_UP: OnceLock<fn(&Gate)> = OnceLock::new();

thread_local! {
    /// How many gates this thread holds. Never touched on a signal path.
    static DEPTH: Cell<usize> = const { Cell::new(0) };
    /// The thread's cancellation state outside the gate.
    static CANCEL_STATE: Cell<c_int> = const { Cell::new(0) };
    /// Whether this thread has closed the gate. The program's own fork handlers run on it, and may
    /// call the library.
    static IS_FORKER: Cell<bool> = const { Cell::new(false) };
}

/// Proof that no fork happens until it is dropped. Hold one around any lock. Gates nest.
///
/// It also defers thread cancellation, which would unwind through frames that cannot take it.
#[derive(Debug)]
pub struct Gate {
    late: bool,
    thread: PhantomData<*const ()>,
}

impl Gate {
    /// Waits for any fork in progress, then keeps others out. Not for signal handlers.
    pub fn enter() -> Result<Self> {
        settle()?;
        Ok(Self::try_enter().unwrap_or_else(Self::enter_after_fork))
    }

    /// The forking thread may be waiting, in a fork handler of the program's, for a lock that the
    /// caller holds. So in the end the caller goes in regardless.
    #[cold]
    fn enter_after_fork() -> Self {
        let (mut progress, mut since) = (PROGRESS.load(Relaxed), Instant::now());
        while since.elapsed() < LATE_ENTRY {
            pause_longer();
            if let Some(gate) = Self::try_enter() {
                return gate;
            }
            if progress != PROGRESS.load(Relaxed) {
                (progress, since) = (PROGRESS.load(Relaxed), Instant::now());
            }
        }
        HANDSHAKE.enter_regardless();
        LATE.fetch_add(1, SeqCst);
        Self::admit(true)
    }

    /// Gives up if a fork is in progress. This is for a component's own thread: the fork may be
    /// waiting for someone inside the gate who is waiting for that thread to end.
    pub fn try_enter() -> Option<Self> {
        if DEPTH.get() == 0 {
            install_hooks();
            if !HANDSHAKE.try_enter(|| IS_FORKER.get()) {
                return None;
            }
        }
        Some(Self::admit(false))
    }

    fn admit(late: bool) -> Self {
        // The depth goes first, so that a signal handler that enters leaves the saved state alone.
        if DEPTH.replace(DEPTH.get() + 1) == 0 {
            CANCEL_STATE.set(swap_cancel_state(CANCEL_DISABLE));
            sanitizer::look_away();
        }
        Self {
            late,
            thread: PhantomData,
        }
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        let cancel_state = CANCEL_STATE.get();
        if self.late {
            LATE.fetch_sub(1, SeqCst);
        }
        if DEPTH.replace(DEPTH.get() - 1) == 1 {
            sanitizer::look_again();
            HANDSHAKE.leave();
            swap_cancel_state(cancel_state);
        }
    }
}

/// A number that changes in the child of each fork, by which inherited state can be recognised.
pub fn generation() -> u64 {
    GENERATION.load(Relaxed)
}

/// Whether a fork is in progress, or this process cannot use the library.
#[inline(always)]
pub fn is_unsettled() -> bool {
    HANDSHAKE.seems_closed()
}

/// Makes sure that the caller does not see a parent's state. A fork handler that the program
/// installed before ours runs in the child before ours, and may call the library.
#[inline]
pub fn settle() -> Result<()> {
    if is_unsettled() {
        settle_during_fork()
    } else {
        Ok(())
    }
}

#[cold]
fn settle_during_fork() -> Result<()> {
    if (HANDSHAKE.closer()).is_some_and(|parent| parent != std::process::id() as i32) {
        in_child();
    }
    if BROKEN.load(Relaxed) {
        return Err(Error::new(
            ErrorKind::Busy,
            "this process was forked in the middle of a call to the library, and cannot use it; \
             fork outside signal handlers and library constructors",
        ));
    }
    Ok(())
}

/// Has `clean_up` called in the child of each fork, to let go of what is the parent's. Only the
/// first call counts.
pub fn clean_up_children_with(_gate: &Gate, clean_up: fn(&Gate)) {
    CLEAN_UP.get_or_init(|| clean_up);
}

/// Installs the fork handlers, which the first use of the gate would do otherwise.
///
/// Handlers prepare in the reverse order of their installation. Ours belong between the program's,
/// whose locks a thread may hold as it calls us, and the allocator's, whose locks a thread inside
/// the gate may need. So call this as the library loads; it makes a first allocation.
pub fn install_handlers() {
    drop(std::hint::black_box(Box::new(0_u8)));
    install_hooks();
}

fn install_hooks() {
    if !HOOKED.load(Relaxed) && !HOOKED.swap(true, Relaxed) {
        add_handlers(Some(before_fork), Some(in_parent), Some(in_child));
    }
}

/// Makes a fork wait for the gate before it runs the fork handlers that exist now. Call this for a
/// library whose handler takes a lock that is needed inside the gate.
pub fn precede_installed_handlers() {
    // The handler installed last runs first, and the earlier one then does nothing.
    add_handlers(Some(before_fork), None, None);
}

/// Has `handler` called in the child of each fork, after those that were installed earlier.
pub fn in_each_child(handler: extern "C" fn()) {
    add_handlers(None, None, Some(handler));
}

extern "C" fn before_fork() {
    if BROKEN.load(Relaxed) || IS_FORKER.get() {
        return;
    }
    let process = std::process::id() as i32;
    while !HANDSHAKE.try_close(process) {
        pause_longer();
    }
    IS_FORKER.set(true);
    // A thread that forks from inside the gate would be waiting for itself.
    DRAINED.store(DEPTH.get() == 0 && drain(), Relaxed);
}

/// Waits until the gate is empty, for as long as threads keep leaving it.
fn drain() -> bool {
    let (mut fewest, mut since) = (usize::MAX, Instant::now());
    loop {
        let inside = HANDSHAKE.inside();
        if inside < fewest {
            (fewest, since) = (inside, Instant::now());
            PROGRESS.fetch_add(1, Relaxed);
        }
        if inside == 0 || since.elapsed() >= PATIENCE {
            return inside == 0;
        }
        pause();
    }
}

extern "C" fn in_parent() {
    if IS_FORKER.replace(false) {
        HANDSHAKE.open();
    }
}

extern "C" fn in_child() {
    if !IS_FORKER.replace(false) {
        return;
    }
    GENERATION.fetch_add(1, Relaxed);
    if !DRAINED.load(Relaxed) || LATE.load(SeqCst) != 0 {
        // The gate stays closed, which sends every call to `settle_during_fork`.
        BROKEN.store(true, Relaxed);
        return;
    }
    HANDSHAKE.forget_threads();
    HANDSHAKE.open();
    let cleaned = std::panic::catch_unwind(|| {
        Gate::enter().map(|gate| CLEAN_UP.get().map(|clean_up| clean_up(&gate)))
    });
    if !matches!(cleaned, Ok(Ok(_))) {
        BROKEN.store(true, Relaxed);
        HANDSHAKE.try_close(-1);
    }
}
