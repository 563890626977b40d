//! The CUDA events that need no privilege. A region gets the kernels and copies that the process asked for
//! while it was open, whenever they run. So no edge of a region waits for the GPU.

#![forbid(unsafe_code)]

use std::sync::{Mutex, OnceLock};

use rpapi_cuda::launches::{self, Activity, Call, Driver, Record, Spans, Subscription, Target};
use rpapi_highlevel::regions::columns::{Column, FIRST_EVENT, MISSING};
use rpapi_highlevel::regions::record::{self, Late};
use rpapi_highlevel::regions::table::Process;
use rpapi_highlevel::{Error, ErrorKind, Meaning, Result};
use rpapi_os::{clock, fork, lock};
use rpapi_shared_memory::stat::progress;

use crate::boundary::guarded;
use crate::totals;

static TRACED: OnceLock<Traced> = OnceLock::new();

struct Traced {
    process: &'static Process,
    generation: u64,
    /// Each with its position in the plan.
    events: Vec<(usize, Activity)>,
    /// Its holder is the only writer of a region's values of these events. It never calls CUPTI.
    spans: Mutex<Spans<Region>>,
    records: OnceLock<Subscription>,
    /// Set at the first work.
    driver: OnceLock<&'static Driver>,
}

struct Region(&'static Traced, Late<'static>);

impl Target for Region {
    fn add(&self, event: usize, amount: u64) {
        let Self(traced, record) = self;
        record.add(FIRST_EVENT + traced.events[event].0, amount.cast_signed());
    }
}

impl Traced {
    /// `None` until the process initialises CUDA, and in a child that it forks afterwards.
    fn get() -> Option<&'static Self> {
        (TRACED.get()).filter(|traced| traced.generation == fork::generation())
    }

    /// Regions that have ended may lack as much as the total does.
    fn fail(&self, events: impl Fn(Activity) -> bool, error: &Error) {
        for &(event, _) in self.events.iter().filter(|(_, it)| events(*it)) {
            self.process.mark(event, progress::NOT_IN_REGIONS);
            totals::fail(self.process, event, error);
        }
    }

    fn take(&self, record: &Record) {
        if record.is_untimed() {
            let message = "CUPTI could not time a kernel, because it was still running at the exit or the \
                           GPU had no memory left";
            let error = Error::new(ErrorKind::CountsLost, message);
            self.fail(|it| it.times_kernels_of(record.device), &error);
        }
        let amounts = self.events.iter().map(|(_, it)| it.amount_in(record));
        lock(&self.spans).take(record.correlation, amounts);
    }

    /// Has `fetch` get records, brings the regions and the totals up to date, and sets `flags` of the totals.
    fn update(&self, flags: i64, fetch: impl FnOnce(&Subscription, &'static Driver) -> Result<()>) {
        let (Some(records), Some(driver)) = (self.records.get(), self.driver.get()) else {
            return;
        };
        if let Err(error) = fetch(records, driver) {
            self.fail(|_| true, &error.about("some kernels or copies are missing"));
        }
        let mut spans = lock(&self.spans);
        spans.charge();
        for (&(event, _), total) in self.events.iter().zip(spans.totals()) {
            self.process.set_total(event, total.cast_signed());
            if !spans.is_complete() {
                self.process.mark(event, progress::NOT_IN_REGIONS);
            }
            if !self
                .process
                .is_marked(event, progress::FAILED | progress::FINISHED)
            {
                self.process.mark(event, flags);
            }
        }
    }

    /// The places of the events among those of the process.
    fn places(&self) -> impl Iterator<Item = usize> {
        let first = self.process.plan.of_threads.len();
        self.events.iter().map(move |(event, _)| event - first)
    }
}

/// Has the records come. This may be called inside `cuInit`.
pub(super) fn start(process: &'static Process, events: &[(usize, Activity)]) {
    let traced = TRACED.get_or_init(|| Traced {
        process,
        generation: fork::generation(),
        events: events.into(),
        spans: Mutex::new(Spans::new(events.len())),
        records: OnceLock::new(),
        driver: OnceLock::new(),
    });
    let take = |record: &Record| _ = guarded(|| Traced::get().map(|it| it.take(record)));
    match Subscription::start(&traced.events, take) {
        Ok(records) => _ = traced.records.set(records),
        Err(error) => traced.fail(|_| true, &error),
    }
}

pub(super) fn begin_work(driver: &'static Driver) {
    let Some(traced) = Traced::get() else { return };
    traced.driver.get_or_init(|| driver);
    for &(event, activity) in &traced.events {
        traced.process.describe(event, Meaning::Count, false);
        traced.process.mark(event, progress::STARTED);
        totals::name_unit(traced.process, event, activity.units());
    }
}

/// Hears of a call that is about to begin.
pub(super) fn hear(call: &Call<'_>) {
    Traced::get().map(|traced| lock(&traced.spans).hear(call.correlation()));
}

/// Hears of one that is about to return.
pub(super) fn expect(call: &Call<'_>) -> Option<()> {
    let traced = Traced::get()?;
    traced.records.get()?.expect(call, traced.driver.get()?);
    Some(())
}

/// Puts into a region's first sample what [`finish_region`] needs; before CUDA is initialised, that is the 0 which
/// is there already. `columns` are the events of the process.
pub(crate) fn begin_region(columns: &[Column], values: &mut [i64]) {
    let Some(traced) = Traced::get() else { return };
    let span = lock(&traced.spans).begin();
    for place in traced.places() {
        columns[place].meaning.get_or_init(|| Meaning::Count);
        values[place] = span.cast_signed();
    }
}

/// Fills in the values of a call that has ended, and has `add` put them into its record.
pub(crate) fn finish_region(
    record: record::Record<'static>,
    beginning: &[i64],
    call: &mut [i64],
    add: &dyn Fn(&[i64]),
) {
    let Some(traced) = Traced::get() else {
        return add(call);
    };
    let places = || traced.events.iter().map(|(event, _)| FIRST_EVENT + event);
    let span = places().next().map_or(0, |place| beginning[place]);
    let mut spans = lock(&traced.spans);
    let amounts = spans.end(span.cast_unsigned(), Region(traced, record.late()));
    for (index, place) in places().enumerate() {
        call[place] = amounts
            .as_ref()
            .map_or(MISSING, |it| it[index].cast_signed());
    }
    add(call);
}

/// Completes the regions that have ended, for a program that asks for their values. This waits for the GPUs.
pub(crate) fn catch_up() {
    if let Some(traced) = Traced::get().filter(|_| launches::captures() == 0) {
        traced.update(0, Subscription::catch_up);
    }
}

pub(crate) fn save_checkpoint() {
    if let Some(traced) = Traced::get() {
        traced.update(progress::SAVED, |records, _| records.flush().map(drop));
    }
}

/// Takes in what is left, as the program exits.
pub(crate) fn finish() {
    if let Some(traced) = Traced::get() {
        let moment = (clock::monotonic_ns() / 1000) << progress::MOMENT_SHIFT;
        traced.update(progress::FINISHED | moment, |records, driver| {
            records.finish(Some(driver))
        });
    }
}
