//! The totals of all calls with one path. One thread writes them at a time, and any thread or process may read
//! them meanwhile, or after the writer was killed.
//!
//! A record has two copies of each value, and the number of calls says which is valid. So a reader never sees
//! half of an update, and never waits for one.

#![forbid(unsafe_code)]

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use rpapi_os::sync::{AtomicI64, fence};

use super::calls::Row;
use super::columns::{FIRST_EVENT, TIME, is_number};
use super::timeline::Timeline;

/// The words before the values: how many calls have finished, how many have begun, and their timeline.
const FINISHED: usize = 0;
const BEGUN: usize = 1;
const TIMELINE: usize = 2;
const HEADER: usize = TIMELINE + Timeline::WORDS;
/// The bits of the first word that count calls. Those above count resets, so that a reader does not
/// take the same number of calls before and after one for no change.
const CALLS: i64 = (1 << 48) - 1;

pub(super) type Words = &'static [AtomicI64];

/// Where the totals of a path are.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    header: &'a [AtomicI64; HEADER],
    values: &'a [[AtomicI64; 2]],
}

/// The right to add to the calls that a record has finished, for amounts that are known only later.
pub struct Late<'a> {
    record: Record<'a>,
    resets: i64,
}

impl Late<'_> {
    /// Adds to the count at this position of a sample. No call of the record may be finishing meanwhile.
    pub fn add(&self, position: usize, amount: i64) {
        let calls = self.record.header[FINISHED].load(Relaxed);
        let total = &self.record.values[position][calls as usize & 1];
        if calls & !CALLS == self.resets && is_number(total.load(Relaxed)) {
            total.fetch_add(amount, Relaxed);
        }
    }
}

/// What a record says beside its values.
#[derive(Clone, Copy, Debug)]
pub struct Calls {
    /// Those that the values are for.
    pub finished: i64,
    /// With those that have not finished.
    pub begun: i64,
    /// `None` if none has finished.
    pub timeline: Option<Timeline>,
}

#[inline(always)]
pub(super) fn store(words: &[AtomicI64], values: impl IntoIterator<Item = i64>) {
    for (word, value) in words.iter().zip(values) {
        word.store(value, Relaxed);
    }
}

impl<'a> Record<'a> {
    /// The length of one for samples of this many values.
    pub const fn words(values: usize) -> usize {
        HEADER + 2 * values
    }

    /// The record in `words`, unless they are not [as many](Self::words) as it takes. Zeroes are an empty one.
    pub fn at(words: &'a [AtomicI64], values: usize) -> Option<Self> {
        let (header, rest) = words.split_first_chunk()?;
        (words.len() == Self::words(values)).then_some(Self {
            header,
            values: rest.as_chunks().0,
        })
    }

    #[inline(always)]
    pub(super) fn count_beginning(self) {
        self.header[BEGUN].store(self.header[BEGUN].load(Relaxed) + 1, Relaxed);
    }

    /// Forgets an open call.
    pub(super) fn take_back_beginning(self) {
        self.header[BEGUN].store(self.header[BEGUN].load(Relaxed) - 1, Relaxed);
    }

    /// Forgets the finished calls.
    pub fn reset(self) {
        let calls = self.header[FINISHED].load(Relaxed);
        self.header[FINISHED].store((calls | CALLS).wrapping_add(1), Relaxed);
        // A reader that sees any later word must also see the reset.
        fence(Release);
        self.header[BEGUN].store(self.header[BEGUN].load(Relaxed) - (calls & CALLS), Relaxed);
    }

    /// It lasts until the next reset.
    pub fn late(self) -> Late<'a> {
        Late {
            record: self,
            resets: self.header[FINISHED].load(Relaxed) & !CALLS,
        }
    }

    fn timeline(self) -> Option<Timeline> {
        let word = |index: usize| self.header[TIMELINE + index].load(Relaxed);
        Timeline::from_words(std::array::from_fn(word))
    }

    /// Copies the values, unless a call ends or there is a reset meanwhile.
    pub fn try_to_load(self, values: &mut [i64]) -> Option<Calls> {
        let calls = self.header[FINISHED].load(Acquire);
        for (value, copies) in values.iter_mut().zip(self.values) {
            *value = copies[calls as usize & 1].load(Relaxed);
        }
        let begun = self.header[BEGUN].load(Relaxed);
        fence(Acquire);
        let finished = calls & CALLS;
        // The timeline has one copy. At worst it tells of part of one more call.
        (self.header[FINISHED].load(Relaxed) == calls).then(|| Calls {
            finished,
            begun,
            timeline: (finished > 0).then(|| self.timeline()).flatten(),
        })
    }

    /// Copies the values of a record whose writer is in this process, or has ended.
    pub fn load(self, values: &mut [i64]) -> Calls {
        loop {
            if let Some(calls) = self.try_to_load(values) {
                return calls;
            }
        }
    }

    /// Counts a call that began at `began`. `merge` joins a value of the earlier calls with this one's.
    pub(super) fn finish(self, began: i64, values: &[i64], merge: impl Fn(usize, i64, i64) -> i64) {
        let calls = self.header[FINISHED].load(Relaxed);
        let (valid, is_first) = (calls as usize & 1, calls & CALLS == 0);
        // A reader that sees a word of this update must also see the count before it.
        fence(Release);
        for (index, (copies, &value)) in self.values.iter().zip(values).enumerate() {
            let total = match is_first {
                true => value,
                false => merge(index, copies[valid].load(Relaxed), value),
            };
            copies[valid ^ 1].store(total, Relaxed);
        }
        match is_first {
            true => self.set_timeline(Timeline::of(began, began + values[TIME])),
            false => self.note_times(began, began + values[TIME]),
        }
        self.header[FINISHED].store(calls + 1, Release);
    }

    /// Counts the call between two samples of integer counts, and leaves its own values in `row`.
    /// It returns false, and has changed nothing that counts, for the first call and if a value is negative, as
    /// one that is missing is.
    #[inline(always)]
    pub(super) fn finish_plainly(self, first: &[i64], last: &[i64], row: Row) -> bool {
        let width = last.len();
        if first.len() != width || self.values.len() != width || row.0.len() != width {
            return false;
        }
        let calls = self.header[FINISHED].load(Relaxed);
        let valid = calls as usize & 1;
        let ([began, first @ ..], [ended, last @ ..], [times, events @ ..], 1..) =
            (first, last, self.values, calls & CALLS)
        else {
            return false;
        };
        const { assert!(TIME == 0 && FIRST_EVENT == 1) };
        // As in `finish`.
        fence(Release);
        let growths = row.events();
        for (((copies, &first), &last), place) in events.iter().zip(first).zip(last).zip(growths) {
            let (total, growth) = (copies[valid].load(Relaxed), last.wrapping_sub(first));
            if total | first | last < 0 {
                return false;
            }
            copies[valid ^ 1].store(total.wrapping_add(growth), Relaxed);
            place.store(growth, Relaxed);
        }
        let (began, ended) = (*began, *ended);
        row.finish(ended - began);
        let time = times[valid].load(Relaxed).wrapping_add(ended - began);
        times[valid ^ 1].store(time, Relaxed);
        self.note_times(began, ended);
        self.header[FINISHED].store(calls + 1, Release);
        true
    }

    /// Most short calls contain none of the timeline's moments.
    #[inline(always)]
    fn note_times(self, began: i64, ended: i64) {
        let shift = self.header[TIMELINE + Timeline::SHIFT].load(Relaxed);
        match (began ^ ended).wrapping_shr(shift as u32) {
            0 => self.header[TIMELINE + Timeline::LAST].store(ended, Relaxed),
            _ => Self::add_to_timeline(self.header, began, ended),
        }
    }

    #[cold]
    #[inline(never)]
    fn add_to_timeline(header: &'a [AtomicI64; HEADER], began: i64, ended: i64) {
        let record = Self {
            header,
            values: &[],
        };
        if let Some(mut timeline) = record.timeline() {
            timeline.add(began, ended);
            record.set_timeline(timeline);
        }
    }

    fn set_timeline(self, timeline: Timeline) {
        store(&self.header[TIMELINE..], timeline.to_words());
    }
}
