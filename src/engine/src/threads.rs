//! Per-thread contexts: what the engine keeps for each thread. One is made when a thread first needs one, and is
//! released when the thread ends; registering is never required.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock};

use rpapi_os::fork::Gate;
use rpapi_os::lock;
use rpapi_os::thread::{self, Key};

use crate::running_sets::RunningSets;
use crate::{Error, ErrorKind, Result};

/// The number of values that a program can keep with each thread.
pub const VALUES: usize = 3;

/// A program's own way of numbering its threads.
pub type IdFunction = unsafe extern "C" fn() -> std::ffi::c_ulong;

/// Every context, by serial number. Each is also in its thread's `OWN`.
static THREADS: Mutex<BTreeMap<u64, Arc<Thread>>> = Mutex::new(BTreeMap::new());
static SERIAL: AtomicU64 = AtomicU64::new(0);
static OWN: Key<Own> = Key::new();
/// An `IdFunction`, or 0.
static ID_FUNCTION: AtomicUsize = AtomicUsize::new(0);

/// Given as the first event set is made.
pub(crate) static SET_HOOKS: OnceLock<SetHooks> = OnceLock::new();

/// What becomes of event sets when threads go.
pub(crate) struct SetHooks {
    /// Called on a thread that is ending, with its sets.
    pub(crate) orphan: fn(&Gate, Vec<i32>),
    /// Called in a forked child.
    pub(crate) after_fork: fn(&Gate),
}

/// A thread's context.
#[derive(Default)]
pub(crate) struct Thread {
    pub(crate) serial: u64,
    kernel_id: AtomicI32,
    registered: AtomicBool,
    /// The program's number for this thread, while it is registered.
    id: AtomicU64,
    values: [AtomicUsize; VALUES],
    /// The handles of the sets that it owns.
    pub(crate) sets: Mutex<BTreeSet<i32>>,
    pub(crate) running: Arc<RunningSets>,
    /// Set while the thread is in the overflow signal's handler.
    pub(crate) delivering: AtomicBool,
    /// The handle, plus one, of the set that the running overflow handler has stopped, or 0.
    pub(crate) stopped_by_handler: AtomicI32,
}

/// A number that no other living thread has, and that is a multiple of 8 and never 0. It takes one instruction.
#[inline(always)]
pub(crate) fn token() -> usize {
    thread::pointer()
}

impl Thread {
    /// Calls `f` with the calling thread's context, if it has one. Safe in a signal handler.
    pub(crate) fn with_current<T>(f: impl FnOnce(&Self) -> T) -> Option<T> {
        OWN.with(|own| f(&own.0))
    }

    /// The calling thread's context, made now if need be.
    pub(crate) fn current(gate: &Gate) -> Result<Arc<Self>> {
        rpapi_os::fork::clean_up_children_with(gate, after_fork);
        OWN.with_or_insert(Own::new, |own| Arc::clone(&own.0))
            .map_err(|cause| Error::system("cannot store thread-specific data", &cause))
    }

    pub(crate) fn kernel_id(&self) -> i32 {
        self.kernel_id.load(Relaxed)
    }

    /// Makes the calling thread, whose context this is, appear in listings.
    pub(crate) fn register(&self) {
        if !self.registered.load(Relaxed) {
            self.id
                .store(current_id().unwrap_or(self.kernel_id() as u64), Relaxed);
            self.registered.store(true, Relaxed);
        }
    }

    fn unregister(&self) {
        self.registered.store(false, Relaxed);
        self.values.iter().for_each(|value| value.store(0, Relaxed));
    }

    fn handles(&self) -> Vec<i32> {
        lock(&self.sets).iter().copied().collect()
    }
}

/// A thread's hold on its own context, which it releases as it ends.
struct Own(Arc<Thread>);

impl Own {
    fn new() -> Self {
        let context = Arc::new(Thread {
            serial: SERIAL.fetch_add(1, Relaxed),
            kernel_id: thread::kernel_id().into(),
            ..Thread::default()
        });
        lock(&THREADS).insert(context.serial, Arc::clone(&context));
        Self(context)
    }
}

impl Drop for Own {
    fn drop(&mut self) {
        let Ok(gate) = Gate::enter() else { return };
        if let Some(sets) = SET_HOOKS.get() {
            (sets.orphan)(&gate, self.0.handles());
        }
        self.0.unregister();
        lock(&THREADS).remove(&self.0.serial);
    }
}

/// Keeps only the calling thread's context, the one thread of a forked child.
fn after_fork(gate: &Gate) {
    if let Some(sets) = SET_HOOKS.get() {
        (sets.after_fork)(gate);
    }
    let survivor = Thread::with_current(|thread| {
        thread.kernel_id.store(thread::kernel_id(), Relaxed);
        thread.serial
    });
    lock(&THREADS).retain(|serial, _| Some(*serial) == survivor);
}

pub(crate) fn unregister_all(_gate: &Gate) {
    ID_FUNCTION.store(0, Relaxed);
    lock(&THREADS)
        .values()
        .for_each(|thread| thread.unregister());
}

/// Numbers threads with `function` from now on, or by their kernel ids if it is `None`.
///
/// # Safety
/// `function` must be safe to call on any thread until the library is shut down.
pub unsafe fn set_id_function(function: Option<IdFunction>) -> Result<()> {
    let thread = Thread::current(&Gate::enter()?)?;
    ID_FUNCTION.store(function.map_or(0, |function| function as usize), Relaxed);
    thread.registered.store(false, Relaxed);
    thread.register();
    Ok(())
}

/// Whether the program has given a function that numbers its threads.
pub fn has_id_function() -> bool {
    ID_FUNCTION.load(Relaxed) != 0
}

/// The program's number for the calling thread, if it has given a function for that.
pub fn current_id() -> Option<u64> {
    // SAFETY: the value is 0, which is `None`, or a function that `set_id_function`'s caller
    // vouched for.
    unsafe {
        let function: Option<IdFunction> = std::mem::transmute(ID_FUNCTION.load(Relaxed));
        function.map(|function| function())
    }
}

/// Makes the calling thread appear in [`registered`]. Creating an event set does so too.
pub fn register() -> Result<()> {
    Thread::current(&Gate::enter()?)?.register();
    Ok(())
}

/// Forgets the calling thread. Its event sets stay, as in PAPI: the program may yet destroy them.
pub fn unregister() -> Result<()> {
    Thread::current(&Gate::enter()?)?.unregister();
    Ok(())
}

/// The id of each registered thread, with the values that the program keeps with it.
pub fn registered() -> Result<Vec<(u64, [usize; VALUES])>> {
    let _gate = Gate::enter()?;
    Ok(lock(&THREADS)
        .values()
        .filter(|thread| thread.registered.load(Relaxed))
        .map(|thread| {
            (
                thread.id.load(Relaxed),
                thread.values.each_ref().map(|v| v.load(Relaxed)),
            )
        })
        .collect())
}

/// The value that the calling thread keeps under `tag`, or 0. Safe in a signal handler.
pub fn value(tag: usize) -> Result<usize> {
    check_tag(tag)?;
    Ok(Thread::with_current(|thread| thread.values[tag].load(Relaxed)).unwrap_or(0))
}

/// Keeps `value` with the calling thread, under `tag`.
pub fn set_value(tag: usize, value: usize) -> Result<()> {
    check_tag(tag)?;
    let thread = Thread::current(&Gate::enter()?)?;
    thread.register();
    thread.values[tag].store(value, Relaxed);
    Ok(())
}

fn check_tag(tag: usize) -> Result<()> {
    if tag >= VALUES {
        return Err(Error::new(
            ErrorKind::InvalidArgument,
            "no such thread-specific value",
        ));
    }
    Ok(())
}
