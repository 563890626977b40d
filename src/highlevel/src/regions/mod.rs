//! Named regions of a program, counted on each thread and reported when the process exits.
//!
//! The variable `PAPI_EVENTS` chooses the events, and the report is a JSON file in the folder
//! `papi_hl_output`. `docs/regions.md` describes the variables and the format.
//!
//! ```no_run
//! use rpapi_highlevel::regions::Region;
//!
//! let _solving = Region::enter("solve")?;
//! for _ in 0..10 {
//!     let _step = Region::enter("step")?;
//!     // ...
//! }
//! # Ok::<(), rpapi_highlevel::Error>(())
//! ```
//!
//! Each thread has a [`recorder`], which samples the counters as regions begin and end, and adds each call to
//! the [`record`] of its path. By default the records lie in the process's [`journal`], each call is kept too, and
//! the process's session turns them into the report at exit. A tool can [`redirect`] the records to a [`table`]
//! in shared memory.

mod calls;
mod chain;
pub mod columns;
pub mod console;
mod counters;
mod dropped;
mod earlier_runs;
pub mod entry;
pub mod event_list;
mod folder;
pub mod journal;
mod json;
#[cfg(all(test, rpapi_loom))]
mod models;
mod options;
mod paths;
mod pool;
pub mod record;
pub mod recorder;
pub mod redirect;
mod report;
mod room;
pub mod sampler;
mod session;
pub mod table;
mod timeline;
mod writer;

use std::marker::PhantomData;

pub use event_list::split_events;
pub use paths::Path;
use recorder::{Call, Recorder};
use rpapi_engine::Result;
use rpapi_os::fork::Gate;
use session::Session;
pub use timeline::Timeline;
pub use writer::Writer;

use crate::per_thread::PerThread;

static RECORDER: PerThread<Box<Recorder>> = PerThread::new();
/// Takes its place under `papi record`, so that every call goes the full way.
static OBSERVED_RECORDER: PerThread<Box<Recorder>> = PerThread::new();

fn own_recorder() -> &'static PerThread<Box<Recorder>> {
    if redirect::is_observed() {
        &OBSERVED_RECORDER
    } else {
        &RECORDER
    }
}

/// Begins a region on the calling thread. Regions nest, and a name may be used many times.
///
/// The first call initialises the library. Events that cannot be counted are named on standard
/// error and left out; that is no failure.
#[inline]
pub fn begin(name: impl AsRef<[u8]>) -> Result<()> {
    dispatch(Call::Begin, name.as_ref())
}

/// Records the counts since the innermost open region of this name began, and leaves it open.
///
/// # Errors
///
/// As for [`end`].
pub fn read(name: impl AsRef<[u8]>) -> Result<()> {
    dispatch(Call::Read, name.as_ref())
}

/// Ends the innermost open region of this name. Any that were begun inside it stay open.
///
/// # Errors
///
/// `InvalidArgument` if no such region is open on this thread, and `NotRunning` if the thread has
/// never begun any. Nothing is lost by either.
#[inline]
pub fn end(name: impl AsRef<[u8]>) -> Result<()> {
    dispatch(Call::End, name.as_ref())
}

/// Frees the counters of the calling thread for other uses, as soon as none of its regions is open.
/// The next [`begin`] takes them again.
///
/// # Errors
///
/// `NotRunning` if the thread holds none.
pub fn stop() -> Result<()> {
    dispatch(Call::Stop, b"")
}

/// [`stop`], for a rate that needs the counters. It says whether there were any.
pub(crate) fn release() -> bool {
    stop().is_ok()
}

/// A region that ends when it is dropped.
#[derive(Debug)]
#[must_use = "the region ends when this is dropped"]
pub struct Region<'a> {
    name: &'a str,
    /// A region ends on the thread that began it.
    thread: PhantomData<*const ()>,
}

impl<'a> Region<'a> {
    /// Begins a region, as [`begin`] does.
    pub fn enter(name: &'a str) -> Result<Self> {
        begin(name).map(|()| Self {
            name,
            thread: PhantomData,
        })
    }

    /// Records the counts so far, as [`read`] does.
    pub fn read(&self) -> Result<()> {
        read(self.name)
    }
}

impl Drop for Region<'_> {
    fn drop(&mut self) {
        // A failure has been named on standard error.
        let _ = end(self.name);
    }
}

#[inline(always)]
fn dispatch(call: Call, name: &[u8]) -> Result<()> {
    #[inline(never)]
    fn in_full(call: Call, name: &[u8]) -> Result<()> {
        match redirect::sink() {
            Some(sink) => sink.call(call, name),
            None => record_here(call, name),
        }
    }
    // A thread has no recorder here if its calls go to a sink.
    let is_done = RECORDER.attempt(
        #[inline(always)]
        |recorder| recorder.serve_usual(call, name),
    );
    if is_done { Ok(()) } else { in_full(call, name) }
}

/// Makes a call on this library's own recorder, even if the process has a [`redirect::Sink`].
pub fn record_here(call: Call, name: &[u8]) -> Result<()> {
    // Every shutdown stops regions, and must not need a thread key or memory for that.
    if call == Call::Stop && !own_recorder().is_used() {
        return Err(recorder::not_counting());
    }
    let served = own_recorder().with(|slot| recorder::serve(slot, call, name, new_recorder));
    served.inspect_err(console::warn_if_out_of_memory)?;
    redirect::tell_observer(call, name);
    Ok(())
}

/// Chooses the destination of the calling thread's regions.
fn new_recorder() -> Result<Box<Recorder>> {
    let gate = Gate::enter()?;
    match redirect::process(&gate) {
        Some(process) => {
            process.note_request();
            process.add_thread(None, &gate)
        }
        None => Session::add_thread(&gate),
    }
}

/// Runs at exit after the program's exit handlers and destructors, which may still end regions. The
/// number puts it after them in a static program too. Starting a program costs nothing more for it.
#[used]
#[unsafe(link_section = ".fini_array.00100")]
static AT_EXIT: extern "C" fn() = {
    extern "C" fn at_exit() {
        // A panic must not unwind into the C library.
        let _ = std::panic::catch_unwind(|| Session::finish(end_open_regions, close_counters));
    }
    at_exit
};

/// Ends those of the calling thread, unless the exit has interrupted a call.
fn end_open_regions() {
    own_recorder().attempt(|recorder| {
        recorder.end_at_exit();
        true
    });
}

/// Closes the calling thread's counters, so that a program which has used up its descriptors still
/// gets its report.
fn close_counters() {
    if own_recorder().is_used() {
        // This fails if the exit has interrupted a call, and then the counters must stay.
        let _ = own_recorder().with(|slot| Ok(slot.take()));
    }
}
