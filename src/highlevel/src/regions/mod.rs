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
//! A process has one session, which fixes the options and the events. Each thread has a recorder,
//! which appends to a log of its own. The report reads the logs while their threads may still be
//! running, and neither side takes a lock. Under `papi stat` the records are in memory that it shares,
//! and it makes the report; see [`stat`].

mod chain;
mod columns;
mod console;
mod counters;
mod event_list;
mod folder;
mod json;
mod launcher;
mod log;
#[cfg(all(test, rpapi_loom))]
mod models;
mod options;
mod os;
mod record;
mod recorder;
mod report;
mod room;
mod session;
pub mod stat;

use std::marker::PhantomData;

pub use event_list::split_events;
pub use launcher::Launch;
use recorder::Recorder;
use session::Session;
use stat::election::{self, Call};

use crate::per_thread::PerThread;
use crate::{Error, ErrorKind, Result};

static RECORDER: PerThread<Recorder> = PerThread::new();

/// Begins a region on the calling thread. Regions nest, and a name may be used many times.
///
/// The first call initialises the library. Events that cannot be counted are named on standard
/// error and left out; that is no failure.
#[inline]
pub fn begin(name: impl AsRef<[u8]>) -> Result<()> {
    RECORDER.with(|slot| match slot {
        Some(recorder) if recorder.is_current() => recorder.begin(name.as_ref()),
        _ => election::forward(Call::Begin, name.as_ref())
            .unwrap_or_else(|| renew(slot)?.begin(name.as_ref())),
    })
}

/// Records the counts since the innermost open region of this name began, and leaves it open.
///
/// # Errors
///
/// As for [`end`].
pub fn read(name: impl AsRef<[u8]>) -> Result<()> {
    with_recorder(name.as_ref(), Call::Read, Recorder::read)
}

/// Ends the innermost open region of this name. Any that were begun inside it stay open.
///
/// # Errors
///
/// [`ErrorKind::InvalidArgument`] if no such region is open on this thread, and
/// [`ErrorKind::NotRunning`] if the thread has never begun any. Nothing is lost by either.
#[inline]
pub fn end(name: impl AsRef<[u8]>) -> Result<()> {
    with_recorder(name.as_ref(), Call::End, Recorder::end)
}

/// Frees the counters of the calling thread for other uses, as soon as none of its regions is open.
/// The next [`begin`] takes them again.
///
/// # Errors
///
/// [`ErrorKind::NotRunning`] if the thread holds none.
pub fn stop() -> Result<()> {
    if let Some(outcome) = election::forward(Call::Stop, b"") {
        return outcome;
    }
    let stop = |slot: &mut Option<Recorder>| {
        let recorder = slot.as_mut().filter(|recorder| recorder.is_current());
        Ok(recorder.is_some_and(Recorder::stop))
    };
    if RECORDER.is_used() && RECORDER.with(stop)? {
        return Ok(());
    }
    let message = "this thread's regions are not counting; begin a region first";
    Err(Error::new(ErrorKind::NotRunning, message))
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
fn with_recorder(
    name: &[u8],
    kind: Call,
    call: impl FnOnce(&mut Recorder, &[u8]) -> Result<()>,
) -> Result<()> {
    RECORDER.with(|slot| match slot {
        Some(recorder) if recorder.is_current() => call(recorder, name),
        Some(parents) => parents.leave_to_parent(name),
        None => election::forward(kind, name)
            .unwrap_or_else(|| Err(console::unmatched(ErrorKind::NotRunning, name))),
    })
}

/// Gives a recorder to a thread that has none, or only the one that it had before a fork.
#[cold]
fn renew(slot: &mut Option<Recorder>) -> Result<&mut Recorder> {
    let recorder = Recorder::new(slot.as_ref())?;
    Ok(slot.insert(recorder))
}

/// Closes the calling thread's counters, so that a program which has used up its descriptors still
/// gets its report.
fn release_descriptors() {
    if RECORDER.is_used() {
        // This fails if the exit has interrupted a call, and then the counters must stay.
        let _ = RECORDER.with(|slot| Ok(slot.take()));
    }
}

/// Writes the report, if this process has used regions.
fn finish() {
    if let Some(session) = Session::current() {
        session.finish();
    }
}
