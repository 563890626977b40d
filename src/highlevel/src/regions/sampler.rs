//! Takes the samples between which a region is measured.

#![forbid(unsafe_code)]

use super::columns::{self, CLOCKS, Column, read_clocks};
use super::counters::Counters;
use super::record::Record;

/// Gives a value for each of the columns that the process counts once for all its threads.
pub type ReadShared = fn(&[Column], &mut [i64]);

/// Reads the clocks and the events of one thread. A clone reads the same counters, from any thread.
#[derive(Clone)]
pub struct Sampler {
    counters: Counters,
    pub(super) columns: &'static [Column],
    /// The first of the columns, which the thread's counters serve.
    own: &'static [Column],
    /// What serves the others.
    read_shared: Option<ReadShared>,
    /// Or else a set for each of them, and room for a reading of one.
    apart: (Vec<Counters>, Vec<i64>),
}

impl Sampler {
    pub(super) fn new(counters: Counters, columns: &'static [Column]) -> Self {
        Self {
            counters,
            columns,
            own: columns,
            read_shared: None,
            apart: Default::default(),
        }
    }

    /// Has `read` serve the columns from `first` on, if there are any.
    pub(super) fn share(&mut self, first: usize, read: ReadShared) {
        self.own = &self.columns[..first];
        self.read_shared = Some(read);
    }

    /// Has each of the last columns served by its own set, so that an event that goes away, as a
    /// library's does, takes no other's counts with it.
    pub(super) fn count_apart(&mut self, sets: Vec<Counters>) {
        self.own = &self.columns[..self.columns.len() - sets.len()];
        self.apart = (sets, vec![0; self.columns.len()]);
    }

    /// The length of a sample.
    pub fn width(&self) -> usize {
        CLOCKS.len() + self.columns.len()
    }

    /// Starts the counters, unless they count. No region may be open.
    #[inline(always)]
    pub(super) fn start(&mut self) {
        if !self.counters.is_sound() {
            self.counters.start(self.own);
        }
        for set in self.apart.0.iter_mut().filter(|set| !set.is_sound()) {
            set.start(self.columns);
        }
    }

    pub(super) fn stop(&mut self) {
        self.counters.stop();
        self.apart.0.iter_mut().for_each(Counters::stop);
    }

    /// Samples as a region begins. The thread's counters are read last here and first at the end,
    /// so that they do not count the reading of the others.
    #[inline(always)]
    pub fn begin(&mut self, sample: &mut [i64]) {
        let (clocks, events) = sample.split_at_mut(CLOCKS.len());
        self.read_shared(events);
        clocks.copy_from_slice(&read_clocks());
        self.counters.read(self.own, &mut events[..self.own.len()]);
    }

    /// Samples as a region ends.
    #[inline(always)]
    pub fn end(&mut self, sample: &mut [i64]) {
        let (clocks, events) = sample.split_at_mut(CLOCKS.len());
        self.counters.read(self.own, &mut events[..self.own.len()]);
        clocks.copy_from_slice(&read_clocks());
        self.read_shared(events);
    }

    #[inline(always)]
    fn read_shared(&mut self, events: &mut [i64]) {
        if self.own.len() < self.columns.len() {
            self.read_others(events);
        }
    }

    #[inline(never)]
    fn read_others(&mut self, events: &mut [i64]) {
        let (first, (sets, reading)) = (self.own.len(), &mut self.apart);
        if let Some(read) = self.read_shared {
            read(&self.columns[first..], &mut events[first..]);
        }
        for (place, set) in (first..).zip(sets) {
            set.read(self.columns, reading);
            events[place] = reading[place];
        }
    }

    /// Turns `sample` into the values since `beginning`.
    #[inline(always)]
    pub(super) fn subtract(&self, beginning: &[i64], sample: &mut [i64]) {
        columns::subtract(self.columns, beginning, sample);
    }

    /// Adds the call between two samples to `record`. The second is used up.
    #[inline(always)]
    pub fn finish(&self, record: Record, beginning: &[i64], end: &mut [i64]) {
        self.subtract(beginning, end);
        record.finish(end, columns::merger(self.columns));
    }
}
