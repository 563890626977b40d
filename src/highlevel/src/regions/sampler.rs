//! Takes the samples between which a region is measured.

#![forbid(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use rpapi_os::clock;
use rpapi_os::stopwatch::Stopwatch;
use rpapi_os::sync::AtomicI64;

use super::calls::Row;
use super::columns::{self, Column, FIRST_EVENT, TIME, is_number};
use super::counters::Counters;
use super::record::{Record, store};

/// The CPU time of the other threads takes system calls, and is asked for no more often than this.
const OTHER_THREADS_PERIOD_NS: i64 = 1_000_000;

/// Under `papi stat` a sample ends with so many more columns: the CPU time of the other threads, and the time in MPI.
pub const LAST_COLUMNS: usize = 2;

/// The nanoseconds that the calling thread has spent in MPI. Whoever times its calls adds to it.
pub fn mpi_time() -> Arc<AtomicI64> {
    thread_local!(static TIME: Arc<AtomicI64> = Arc::default());
    TIME.try_with(Arc::clone).unwrap_or_default()
}

/// Serves the columns that the process counts once for all its threads.
pub trait Shared: Sync {
    /// Gives a value for each of them, as a region begins.
    fn begin(&self, columns: &[Column], values: &mut [i64]);
    /// Likewise, as one may be about to end.
    fn end(&self, columns: &[Column], values: &mut [i64]);
    /// Has `add` put the values of a `call` into `record`. It may change them first. All are whole samples.
    fn finish(
        &self,
        record: Record<'static>,
        first: &[i64],
        call: &mut [i64],
        add: &dyn Fn(&[i64]),
    );
}

/// Reads the time and the events of one thread. A clone reads the same counters, from any thread.
#[derive(Clone)]
pub struct Sampler {
    stopwatch: Stopwatch,
    counters: Counters,
    pub(super) columns: &'static [Column],
    /// The first of the columns, which the thread's counters serve.
    own: &'static [Column],
    /// Those among them that count the thread's CPU time.
    cpu_times: Vec<CpuTime>,
    /// Whether every column is the thread's own, and known to be [plain](Column::is_plain).
    is_plain: bool,
    rest: Option<Box<Rest>>,
}

/// What serves the other columns: the events of the process, and the [last ones](LAST_COLUMNS).
#[derive(Clone)]
pub(super) struct Rest {
    pub(super) events: ProcessEvents,
    pub(super) other_threads: OtherThreads,
    pub(super) mpi_time: Arc<AtomicI64>,
}

#[derive(Clone)]
pub(super) enum ProcessEvents {
    Shared(&'static dyn Shared),
    /// A set for each, so that an event that goes away, as a library's does, takes no other's counts with it;
    /// and room for a reading of one.
    Apart(Vec<Counters>, Vec<i64>),
}

#[derive(Clone)]
pub(super) struct OtherThreads {
    /// The thread that they are other than.
    own: usize,
    /// Not 0 while the process is known to have one thread.
    is_alone: Option<&'static AtomicU8>,
    nanoseconds: i64,
    valid_until: i64,
}

/// A column of CPU time, and its last sample.
#[derive(Clone)]
struct CpuTime {
    place: usize,
    value: i64,
    time: i64,
}

impl CpuTime {
    /// The kernel is asked a moment after the time is taken. In the short stretches between nested regions
    /// that moment would show as more than one busy CPU. What is cut off here comes with a later sample.
    #[inline(always)]
    fn limit(&mut self, value: &mut i64, now: i64) {
        if is_number(*value) {
            *value = (*value).min(self.value + (now - self.time)).max(self.value);
            (self.value, self.time) = (*value, now);
        }
    }
}

impl OtherThreads {
    pub(super) fn new(is_alone: Option<&'static AtomicU8>) -> Self {
        Self {
            own: rpapi_os::thread::pointer(),
            is_alone,
            nanoseconds: 0,
            valid_until: 0,
        }
    }

    #[inline(always)]
    fn at(&mut self, now: i64) -> i64 {
        if now >= self.valid_until {
            self.valid_until = now + OTHER_THREADS_PERIOD_NS;
            let is_alone = self.is_alone.is_some_and(|flag| flag.load(Relaxed) != 0);
            if !is_alone && self.own == rpapi_os::thread::pointer() {
                let others = clock::process_ns() - clock::virtual_ns();
                self.nanoseconds = self.nanoseconds.max(others);
            }
        }
        self.nanoseconds
    }
}

impl Rest {
    #[inline(never)]
    fn read_events(&mut self, columns: &[Column], first: usize, values: &mut [i64], begins: bool) {
        let places = first..columns.len() - LAST_COLUMNS;
        match &mut self.events {
            ProcessEvents::Shared(shared) => match begins {
                true => shared.begin(&columns[places.clone()], &mut values[places]),
                false => shared.end(&columns[places.clone()], &mut values[places]),
            },
            ProcessEvents::Apart(sets, reading) => {
                for (place, set) in places.zip(sets) {
                    set.read(clock::raw_ns(), columns, reading);
                    values[place] = reading[place];
                }
            }
        }
    }
}

impl Sampler {
    /// `counters` serve the first `own` of the columns, and `rest` any others. Call it inside the fork gate.
    pub(super) fn new(
        counters: Counters,
        columns: &'static [Column],
        own: usize,
        rest: Option<Rest>,
    ) -> Self {
        Self {
            stopwatch: Stopwatch::new(),
            counters,
            columns,
            own: &columns[..own],
            cpu_times: Vec::new(),
            is_plain: false,
            rest: rest.map(Box::new),
        }
    }

    /// The length of a sample.
    pub fn width(&self) -> usize {
        FIRST_EVENT + self.columns.len()
    }

    /// The events of a sample, without the [last columns](LAST_COLUMNS).
    pub fn events(&self) -> &'static [Column] {
        &self.columns[..self.columns.len() - self.rest.as_ref().map_or(0, |_| LAST_COLUMNS)]
    }

    fn has_process_events(&self) -> bool {
        self.own.len() + LAST_COLUMNS < self.columns.len()
    }

    /// Starts the counters, unless they count. No region may be open.
    #[inline(always)]
    pub(super) fn start(&mut self) {
        if !self.counters.is_sound() || self.has_process_events() {
            self.start_slowly();
        }
    }

    #[inline(never)]
    fn start_slowly(&mut self) {
        if !self.counters.is_sound() {
            let time = self.stopwatch.now();
            if self.counters.start(self.own) && !self.counters.counts_all_threads() {
                let places = (0..).zip(self.own).filter(|(_, it)| it.is_cpu_time);
                let at_zero = |(place, _)| CpuTime {
                    place,
                    value: 0,
                    time,
                };
                self.cpu_times = places.map(at_zero).collect();
            }
            self.is_plain = !self.has_process_events() && self.columns.iter().all(Column::is_plain);
            // The first read has more to do after it has taken the counts, which no region should count.
            self.take_own(&mut vec![0; FIRST_EVENT + self.own.len()], false);
        }
        let columns = self.columns;
        for set in self.sets_apart().filter(|set| !set.is_sound()) {
            set.start(columns);
        }
    }

    fn sets_apart(&mut self) -> impl Iterator<Item = &mut Counters> {
        match self.rest.as_deref_mut().map(|rest| &mut rest.events) {
            Some(ProcessEvents::Apart(sets, _)) => sets.iter_mut(),
            _ => [].iter_mut(),
        }
    }

    pub(super) fn stop(&mut self) {
        self.counters.stop();
        self.sets_apart().for_each(Counters::stop);
    }

    /// Samples as a region begins. The process's events are read first here and last at the end, so that the
    /// thread's counters do not count that.
    #[inline(always)]
    pub fn begin(&mut self, sample: &mut [i64]) {
        self.read_process_events(sample, true);
        self.take(sample);
    }

    /// Samples as a region ends.
    #[inline(always)]
    pub fn end(&mut self, sample: &mut [i64]) {
        self.take(sample);
        self.read_process_events(sample, false);
    }

    /// Whether a sample is only the time and the thread's plain counters, which need no start.
    #[inline(always)]
    pub(super) fn is_simple(&self) -> bool {
        self.counters.are_plain() && self.rest.is_none()
    }

    /// Samples at either edge, if that [is simple](Self::is_simple).
    #[inline(always)]
    pub(super) fn take_simply(&mut self, sample: &mut [i64]) {
        self.take_own(sample, true);
    }

    /// The order is the same at both edges, so that all values are for stretches of one length.
    #[inline(always)]
    fn take_own(&mut self, sample: &mut [i64], is_plain: bool) {
        let [time, events @ ..] = sample else { return };
        let now = self.stopwatch.now();
        *time = now;
        match is_plain {
            true => self.counters.read_plainly(now, events),
            false => self.counters.read(now, self.own, events),
        }
        for cpu_time in &mut self.cpu_times {
            cpu_time.limit(&mut events[cpu_time.place], now);
        }
    }

    #[inline(always)]
    fn take(&mut self, sample: &mut [i64]) {
        self.take_own(&mut sample[..FIRST_EVENT + self.own.len()], false);
        if let (Some(rest), [now, .., others, mpi]) = (&mut self.rest, sample) {
            (*others, *mpi) = (rest.other_threads.at(*now), rest.mpi_time.load(Relaxed));
        }
    }

    #[inline(always)]
    fn read_process_events(&mut self, sample: &mut [i64], begins: bool) {
        if self.has_process_events()
            && let Some(rest) = &mut self.rest
        {
            rest.read_events(
                self.columns,
                self.own.len(),
                &mut sample[FIRST_EVENT..],
                begins,
            );
        }
    }

    /// Turns `sample` into the values since `beginning`.
    pub(super) fn subtract(&self, beginning: &[i64], sample: &mut [i64]) {
        columns::subtract(self.columns, beginning, sample);
    }

    /// Adds the call between two samples to `record`. The second is used up.
    #[inline(never)]
    pub fn finish(&self, record: Record<'static>, beginning: &[i64], end: &mut [i64]) {
        self.subtract(beginning, end);
        let add =
            |call: &[i64]| record.finish(beginning[TIME], call, columns::merger(self.columns));
        match self.rest.as_deref().map(|rest| &rest.events) {
            Some(ProcessEvents::Shared(shared)) if self.has_process_events() => {
                shared.finish(record, beginning, end, &add);
            }
            _ => add(end),
        }
    }

    /// Like [`finish`](Self::finish), and leaves the call's own values in `row`.
    #[inline(always)]
    pub(super) fn finish_call(
        &self,
        record: &Record<'static>,
        row: Row,
        first: &[i64],
        last: &mut [i64],
    ) {
        #[inline(never)]
        fn in_full(
            sampler: &Sampler,
            record: &Record<'static>,
            row: Row,
            first: &[i64],
            last: &mut [i64],
        ) {
            sampler.finish(*record, first, last);
            store(row.events(), last[FIRST_EVENT..].iter().copied());
            row.finish(last[TIME]);
        }
        if !(self.is_plain && record.finish_plainly(first, last, row)) {
            in_full(self, record, row, first, last);
        }
    }
}
