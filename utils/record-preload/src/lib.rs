//! The library that `papi record` preloads into each process of a command.
//!
//! A signal comes to each thread at the scheduler's ticks, and at the overflows of any events. Its handler unwinds the
//! stack and adds to the tree that all processes share. What the library cannot do it leaves as a note in the tree.

mod arrays;
mod context;
mod cuda;
mod interpose;
mod llvm;
mod loaded;
mod modules;
mod openmp;
mod original;
#[cfg(not(test))]
mod panics;
mod published;
mod sampling;
mod sandbox;
mod sde;
mod signals;
mod thread;
mod ticks;
mod unwind;
mod waiting;
mod who;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rpapi_engine::Error;
use rpapi_highlevel::run::Launch;
use rpapi_os::fork::Gate;
use rpapi_os::stderr::warn;
use rpapi_os::thread::keeping_errno;
use rpapi_os::{GrowingMemory, loader, process};
use rpapi_shared_memory::record::{Clue, Name, Plan, Tally, Tree, VARIABLE};
use rpapi_unwind::Image;
use thread::Thread;

#[global_allocator]
static ALLOCATOR: rpapi_os::heap::WithReserve = rpapi_os::heap::WithReserve;

/// This process's part in a run of `papi record`.
struct Recording {
    tree: Tree<'static>,
    plan: Plan,
    /// The program's name, and its rank if the command has started a job.
    name: Option<Name>,
    rank: Option<u32>,
    /// The process that started the program.
    first_process: u32,
    has_loose_code: AtomicBool,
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
        // A leaked box would be reported by the program's leak sanitizer.
        static MEMORY: OnceLock<GrowingMemory> = OnceLock::new();
        let address = std::env::var_os(VARIABLE).filter(|_| !is_sampled_from_outside())?;
        let memory = GrowingMemory::open(&address)
            .inspect_err(warn_of_shortage)
            .ok()?;
        let (tree, plan) = Tree::open(MEMORY.get_or_init(|| memory))?;
        sandbox::inherit(tree, &plan);
        (!sandbox::forbids_all()).then_some(())?;
        tree.count(Tally::Processes, 1);
        let ready = Thread::prepare().and_then(|()| sampling::prepare(tree, &plan));
        ready.inspect_err(|e| tree.note(&e.to_string())).ok()?;
        signals::take();
        openmp::look_for_other_tools();
        modules::refresh(tree);
        // The engine's handler, being older, runs before it.
        rpapi_os::fork::in_each_child(in_forked_child);
        let launch = Launch::of_environment().filter(|it| plan.job.as_ref() != Some(&it.job));
        let (name, rank) = (tree.name(process::name()), launch.map(|it| it.rank));
        Some(Self {
            tree,
            plan,
            name,
            rank,
            first_process: std::process::id(),
            has_loose_code: AtomicBool::new(false),
        })
    }
}

/// `papi` finds the same [in the program's file](Image::needs_sampling_from_outside).
fn is_sampled_from_outside() -> bool {
    loader::is_defined(c"__tsan_init")
        || Image::open(Path::new("/proc/self/exe")).is_some_and(|it| it.is_go())
}

/// Without the tree there is no place for a note. Other failures are those of a process that has
/// outlived `papi`, or has become another user's.
fn warn_of_shortage(cause: &std::io::Error) {
    let error = Error::system(
        "this process is not sampled, because it cannot open papi's shared memory; raise ulimit -v or -n",
        cause,
    );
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

/// Starts to sample the main thread, as soon as the C library is ready.
extern "C" fn begin_process() {
    thread_local!(static BEFORE_EXIT: BeforeExit = const { BeforeExit });
    static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
    if process::has_environment() && !HAS_BEGUN.swap(true, Relaxed) {
        interpose::find_originals();
        sandbox::find_originals();
        signals::find_originals();
        contained(|| Recording::join().map(|recording| Thread::begin(recording, None, false)));
        let _ = BEFORE_EXIT.try_with(|_| ());
    }
}

/// Ticks go on until the thread is gone.
#[inline(never)]
extern "C" fn end_thread() {
    contained(|| Thread::with(Thread::finish_events));
}

/// Leaves what names the process's loose code. The mappings lead to a JIT's dump, and to the libraries that the loader
/// has not told us of.
fn leave_clues() {
    let recording = Recording::current().filter(|it| it.has_loose_code.load(Relaxed));
    if let Some(Recording { tree, .. }) = recording.filter(|_| !sandbox::forbids_events()) {
        let read = || std::fs::read("/proc/self/maps").unwrap_or_default();
        tree.leave(Clue::Mappings(std::process::id()), read);
        if !sandbox::forbids_reading() {
            tree.leave(Clue::Compiled(std::process::id()), llvm::functions);
        }
    }
}

/// The main thread's destructors are the first that `exit` runs. One of LLVM's empties its list.
struct BeforeExit;

impl Drop for BeforeExit {
    fn drop(&mut self) {
        contained(leave_clues);
    }
}

extern "C" fn end_process() {
    end_thread();
    contained(leave_clues);
}

extern "C" fn in_forked_child() {
    contained(|| {
        modules::forget_readers();
        waiting::forget_all();
        let recording = Recording::current().filter(|_| !sandbox::forbids_all())?;
        recording.tree.count(Tally::Processes, 1);
        signals::take();
        Thread::with(Thread::resume_in_child)
    });
}

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = begin_process;

#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = end_process;
