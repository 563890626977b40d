//! The library that `papi record` preloads into each process of a command.
//!
//! Each thread runs an event set for each metric. At an overflow its signal handler unwinds the
//! stack and adds to the tree that all processes share. What the library cannot do it leaves as a
//! note in the tree.

mod arrays;
mod context;
mod cuda;
#[cfg(target_arch = "x86_64")]
mod dwarf;
mod interpose;
mod loaded;
mod modules;
mod openmp;
mod published;
mod real_time;
mod registers;
mod sampling;
mod sde;
mod thread;
mod unwind;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;

use rpapi_engine::Error;
use rpapi_os::SharedMemory;
use rpapi_os::fork::Gate;
use rpapi_os::stderr::warn;
use rpapi_os::thread::keeping_errno;
use rpapi_shared_memory::record::{Plan, Tally, Tree, VARIABLE};
use thread::Thread;

#[global_allocator]
static ALLOCATOR: rpapi_os::heap::WithReserve = rpapi_os::heap::WithReserve;

/// This process's part in a run of `papi record`.
struct Recording {
    tree: Tree<'static>,
    plan: Plan,
}

static RECORDING: OnceLock<Option<Recording>> = OnceLock::new();

impl Recording {
    /// `None` until the process has [joined](Self::join), and outside `papi record`. Safe in a signal
    /// handler.
    #[inline]
    fn current() -> Option<&'static Self> {
        RECORDING.get()?.as_ref()
    }

    /// Joins the run, once. Other libraries' constructors come before ours, and may start threads.
    fn join() -> Option<&'static Self> {
        if RECORDING.get().is_none() {
            let _gate = Gate::enter().ok()?;
            RECORDING.get_or_init(|| interpose::as_own(Self::open));
        }
        Self::current()
    }

    fn open() -> Option<Self> {
        rpapi_engine::overflow::use_only_sigurg();
        // A leaked box would be reported by the program's leak sanitizer.
        static MEMORY: OnceLock<SharedMemory> = OnceLock::new();
        let memory = SharedMemory::open(&std::env::var_os(VARIABLE)?);
        let memory = memory.inspect_err(warn_of_shortage).ok()?;
        let (tree, plan) = Tree::open(MEMORY.get_or_init(|| memory).words())?;
        tree.count(Tally::Processes, 1);
        let ready = Thread::prepare().and_then(|()| sampling::prepare(&plan));
        ready.inspect_err(|e| tree.note(&e.to_string())).ok()?;
        openmp::look_for_other_tools();
        modules::refresh(tree);
        // The engine's handler, being older, runs before it.
        rpapi_os::fork::in_each_child(in_forked_child);
        Some(Self { tree, plan })
    }
}

/// Without the tree there is no place for a note. Other failures are those of a process that has
/// outlived `papi`, or has become another user's.
fn warn_of_shortage(cause: &std::io::Error) {
    let error = Error::system("this process is not sampled; raise ulimit -v or -n", cause);
    if error.is_shortage() {
        warn(&error.to_string());
    }
}

/// Runs our own work on a thread of the program, which sees neither a panic nor a change of errno.
fn contained<T>(work: impl FnOnce() -> T) -> Option<T> {
    let note_failure = |_: &_| {
        let message = "the profiler failed, and the profile may lack samples; please report this";
        Recording::current().inspect(|recording| recording.tree.note(message));
    };
    keeping_errno(|| {
        catch_unwind(AssertUnwindSafe(work))
            .inspect_err(note_failure)
            .ok()
    })
}

extern "C" fn at_load() {
    interpose::find_originals();
    contained(|| Recording::join().map(Thread::begin_main));
}

extern "C" fn at_exit() {
    contained(Thread::end);
}

extern "C" fn in_forked_child() {
    contained(|| {
        modules::forget_readers();
        Recording::current()?.tree.count(Tally::Processes, 1);
        Thread::with(Thread::resume_in_child)
    });
}

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = at_load;

#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = at_exit;
