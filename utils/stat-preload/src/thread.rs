//! The calling thread's recorder, in which markers of every kind make one tree.

#![forbid(unsafe_code)]

use std::ffi::c_int;

use rpapi_highlevel::regions::columns::Column;
use rpapi_highlevel::regions::console::Problem;
use rpapi_highlevel::regions::record::Record;
use rpapi_highlevel::regions::recorder::{self, Call, Recorder, Tag};
use rpapi_highlevel::regions::sampler::Shared;
use rpapi_highlevel::regions::table::Process;
use rpapi_highlevel::regions::{self, redirect};
use rpapi_highlevel::{Error, PerThread, Result};
use rpapi_os::fork::Gate;

use crate::boundary::guarded;
use crate::cuda::traced;
use crate::ranges::{self, StandIns};
use crate::totals;

static THREAD: PerThread<Thread> = PerThread::new();

#[derive(Default)]
struct Thread {
    recorder: Option<Box<Recorder>>,
    stand_ins: StandIns,
    has_made_papi_calls: bool,
}

struct ProcessEvents;

impl Shared for ProcessEvents {
    fn begin(&self, columns: &[Column], values: &mut [i64]) {
        totals::read_for_region(columns, values);
        traced::begin_region(columns, values);
    }

    fn end(&self, columns: &[Column], values: &mut [i64]) {
        totals::read_for_region(columns, values);
    }

    fn finish(
        &self,
        record: Record<'static>,
        first: &[i64],
        call: &mut [i64],
        add: &dyn Fn(&[i64]),
    ) {
        traced::finish_region(record, first, call, add);
    }
}

fn new_recorder() -> Result<Box<Recorder>> {
    let gate = Gate::enter()?;
    let process = redirect::process(&gate).expect("the caller has seen the table");
    let mut recorder = process.add_thread(Some(&ProcessEvents), &gate)?;
    recorder.move_shared = ranges::move_to;
    Ok(recorder)
}

/// Makes one of PAPI's calls. In a process that cannot reach the table they give PAPI's report.
pub(crate) fn serve(call: Call, name: &[u8]) -> Result<()> {
    if redirect::table().is_none() {
        return regions::record_here(call, name);
    }
    THREAD.with(|slot| {
        let thread = slot.get_or_insert_default();
        if let Some(recorder) = thread.recorder.as_mut().filter(|it| it.is_current()) {
            thread.stand_ins.forget_ended(recorder);
        }
        if !thread.has_made_papi_calls && call == Call::Begin {
            thread.has_made_papi_calls = true;
            redirect::process(&Gate::enter()?).map(Process::note_request);
        }
        recorder::serve(&mut thread.recorder, call, name, new_recorder)
    })
}

/// Runs the body of a marker that is not PAPI's. Gives `None` if that fails, or if the process cannot
/// reach the table: nobody has asked for another kind of report.
pub(crate) fn with_recorder<T>(body: impl FnOnce(&mut Recorder) -> Result<T>) -> Option<T> {
    with_stand_ins(|recorder, _| body(recorder))
}

/// Begins a region on the thread's stack of those with this tag. Gives its level there, or -1.
pub(crate) fn push(tag: Tag, name: &[u8]) -> c_int {
    let level = with_recorder(|recorder| {
        let level = recorder.depth_of(tag);
        recorder.begin(tag, name).map(|()| level)
    });
    level.map_or(-1, |level| level as c_int)
}

/// Ends the innermost region with this tag. Gives its level, or -1.
pub(crate) fn pop(tag: Tag) -> c_int {
    let level =
        with_recorder(|recorder| Ok(recorder.end(tag, b"").then(|| recorder.depth_of(tag))));
    level.flatten().map_or(-1, |level| level as c_int)
}

/// Like [`with_recorder`], for a range that any thread may end.
pub(crate) fn with_stand_ins<T>(
    body: impl FnOnce(&mut Recorder, &mut StandIns) -> Result<T>,
) -> Option<T> {
    let call = |slot: &mut Option<Thread>| {
        let thread = slot.get_or_insert_default();
        let recorder = recorder::current(&mut thread.recorder, new_recorder);
        let recorder = recorder.inspect_err(warn_of_shortage)?;
        thread.stand_ins.forget_ended(recorder);
        body(recorder, &mut thread.stand_ins)
    };
    guarded(|| redirect::table().and_then(|_| THREAD.with(call).ok())).flatten()
}

/// A marker has no way to tell its caller.
fn warn_of_shortage(error: &Error) {
    static SHORT: Problem = Problem::new();
    if error.is_shortage() {
        SHORT.name(format_args!("some regions are not counted: {error}"));
    }
}
