//! The record of a region. One thread writes it at a time, and any thread or process may read it
//! meanwhile.

#![forbid(unsafe_code)]

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use rpapi_os::sync::{AtomicI64, fence};

/// The words of a record before its values: its identity, and how often it was finished. An
/// aggregated record has one more at its end: how often it was begun.
pub(super) const HEADER: usize = 2;
pub(super) const NO_PARENT: u32 = u32::MAX;
/// The bits of the second word that count calls. Those above count resets, so that a reader does not
/// take the same number of calls before and after one for no change.
const CALLS: i64 = (1 << 48) - 1;

pub(super) type Words = &'static [AtomicI64];

/// One call of a region or, if calls are aggregated, all those with one path.
///
/// An aggregated record has two copies of its values, and the number of calls says which is valid.
/// So a reader never sees half of an update, and never waits for one.
#[derive(Clone, Copy)]
pub struct Record {
    /// Records are numbered in the order in which they begin.
    pub(super) number: u32,
    pub(super) words: Words,
}

/// The first word of a record.
#[inline(always)]
pub(super) fn identity(parent: Option<Record>, name_number: u32) -> i64 {
    i64::from(parent.map_or(NO_PARENT, |parent| parent.number)) << 32 | i64::from(name_number)
}

#[inline(always)]
pub(super) fn store(words: &[AtomicI64], values: impl IntoIterator<Item = i64>) {
    for (word, value) in words.iter().zip(values) {
        word.store(value, Relaxed);
    }
}

fn load(words: &[AtomicI64], values: &mut [i64]) {
    for (word, value) in words.iter().zip(values) {
        *value = word.load(Relaxed);
    }
}

/// The values of a record after this many calls.
#[inline(always)]
fn copy_after(record: &[AtomicI64], calls: i64, values: usize) -> &[AtomicI64] {
    let second = calls % 2 == 0 && record.len() > HEADER + values;
    &record[HEADER + usize::from(second) * values..]
}

/// Copies the values of a record, and returns the number of calls and the last word, unless a call
/// ended or there was a reset meanwhile.
fn try_to_load(record: &[AtomicI64], values: &mut [i64]) -> Option<(i64, i64)> {
    let calls = record[1].load(Acquire);
    load(copy_after(record, calls, values.len()), values);
    let last = record[record.len() - 1].load(Relaxed);
    fence(Acquire);
    (record[1].load(Relaxed) == calls).then_some((calls & CALLS, last))
}

/// The length of an aggregated record.
pub const fn aggregated_words(values: usize) -> usize {
    HEADER + 2 * values + 1
}

/// Copies the values of an aggregated record of another process, which is not trusted to hold still,
/// and returns the numbers of finished and of begun calls.
pub fn load_aggregated(record: &[AtomicI64], values: &mut [i64]) -> Option<(i64, i64)> {
    const ATTEMPTS: usize = 1000;
    (record.len() == aggregated_words(values.len())).then_some(())?;
    (0..ATTEMPTS).find_map(|_| try_to_load(record, values))
}

impl Record {
    /// The position of its name among those of the log.
    pub(super) fn name(self) -> usize {
        self.words[0].load(Relaxed) as u32 as usize
    }

    pub(super) fn parent(self) -> Option<u32> {
        let parent = (self.words[0].load(Relaxed) >> 32) as u32;
        (parent != NO_PARENT).then_some(parent)
    }

    /// How many calls of an aggregated record have begun.
    pub(super) fn begun(self) -> i64 {
        self.words[self.words.len() - 1].load(Relaxed)
    }

    #[inline]
    pub(super) fn count_beginning(self) {
        self.words[self.words.len() - 1].store(self.begun() + 1, Relaxed);
    }

    /// Forgets an open call of an aggregated record.
    pub(super) fn take_back_beginning(self) {
        self.words[self.words.len() - 1].store(self.begun() - 1, Relaxed);
    }

    /// Forgets the finished calls of an aggregated record.
    pub fn reset(self) {
        let calls = self.words[1].load(Relaxed);
        self.words[1].store((calls | CALLS).wrapping_add(1), Relaxed);
        // A reader that sees any later word must also see the reset.
        fence(Release);
        self.words[self.words.len() - 1].store(self.begun() - (calls & CALLS), Relaxed);
    }

    /// Copies the values, and returns the number of finished calls that they are for.
    pub fn load(self, values: &mut [i64]) -> i64 {
        loop {
            if let Some((calls, _)) = try_to_load(self.words, values) {
                return calls;
            }
        }
    }

    /// Counts a call. `merge` joins a value of the earlier calls with this one's.
    #[inline]
    pub(super) fn finish(self, values: &[i64], merge: impl Fn(usize, i64, i64) -> i64) {
        let calls = self.words[1].load(Relaxed);
        let next = copy_after(self.words, calls + 1, values.len());
        if calls & CALLS == 0 {
            store(next, values.iter().copied());
        } else {
            // A reader that sees a word of this update must also see the count before it.
            fence(Release);
            let pairs = copy_after(self.words, calls, values.len())
                .iter()
                .zip(values);
            let merged = |(index, (earlier, value)): (usize, (&AtomicI64, &i64))| {
                merge(index, earlier.load(Relaxed), *value)
            };
            store(next, pairs.enumerate().map(merged));
        }
        self.words[1].store(calls + 1, Release);
    }
}
