//! The calling thread's recorder, in which markers of every kind make one tree.

#![forbid(unsafe_code)]

use rpapi_highlevel::regions::console::Problem;
use rpapi_highlevel::regions::recorder::{self, Call, Open};
use rpapi_highlevel::regions::{self, redirect};
use rpapi_highlevel::{Error, PerThread, Result};
use rpapi_os::fork::Gate;

use crate::boundary::guarded;
use crate::ranges::{self, Recorder, WithRanges};
use crate::totals;

static RECORDER: PerThread<Box<Recorder>> = PerThread::new();

fn new_recorder(inherited: Vec<Open>) -> Result<Box<Recorder>> {
    let gate = Gate::enter()?;
    let process = redirect::process(&gate).expect("the caller has seen the table");
    let (sampler, writer) = process.add_thread(Some(totals::read_for_region), &gate)?;
    Ok(Recorder::new(sampler, WithRanges::new(writer), inherited))
}

/// Makes one of PAPI's calls. In a process that cannot reach the table they give PAPI's report.
pub(crate) fn serve(call: Call, name: &[u8]) -> Result<()> {
    if redirect::table().is_none() {
        return regions::record_here(call, name);
    }
    RECORDER.with(|slot| {
        if let Some(recorder) = slot.as_mut().filter(|recorder| recorder.is_current()) {
            ranges::forget_ended(recorder);
        }
        recorder::serve(slot, call, name, new_recorder)
    })
}

/// Runs the body of a marker that is not PAPI's. Gives `None` if that fails, or if the process cannot
/// reach the table: nobody has asked for another kind of report.
pub(crate) fn with_recorder<T>(body: impl FnOnce(&mut Recorder) -> Result<T>) -> Option<T> {
    let call = |slot: &mut _| {
        let recorder = recorder::current(slot, new_recorder).inspect_err(warn_of_shortage)?;
        ranges::forget_ended(recorder);
        body(recorder)
    };
    guarded(|| redirect::table().and_then(|_| RECORDER.with(call).ok())).flatten()
}

/// A marker has no way to tell its caller.
fn warn_of_shortage(error: &Error) {
    static SHORT: Problem = Problem::new();
    if error.is_shortage() {
        SHORT.name(format_args!("some regions are not counted: {error}"));
    }
}
