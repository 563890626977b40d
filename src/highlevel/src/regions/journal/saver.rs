//! Copies one thread's records to a journal that cannot be mapped, as its calls end.

#![forbid(unsafe_code)]

use rpapi_os::clock::raw_ns;

use super::Journal;
use crate::regions::paths::Path;

/// A thread may spend this long on writing at once, and after that one part in so many of its time.
const BURST_NS: i64 = 20_000_000;
const SHARE: i64 = 100;

pub(in crate::regions) struct Saver {
    journal: &'static Journal,
    /// The time by which the writing so far will have been earned.
    earned_at: i64,
    /// The paths whose records have changed since they were written, and the same by their numbers.
    changed: Vec<&'static Path>,
    is_changed: Vec<bool>,
}

impl Saver {
    pub(in crate::regions) fn new(journal: &'static Journal) -> Self {
        Self {
            journal,
            earned_at: 0,
            changed: Vec::new(),
            is_changed: Vec::new(),
        }
    }

    /// Hears that a call of `path` has ended.
    #[inline(never)]
    pub(in crate::regions) fn note(&mut self, path: &'static Path) {
        let (number, now) = (path.number as usize, raw_ns());
        if self.is_changed.len() <= number {
            self.is_changed.resize(number + 1, false);
        }
        if !std::mem::replace(&mut self.is_changed[number], true) {
            self.changed.push(path);
        }
        if self.earned_at - now < BURST_NS * SHARE {
            self.save();
            self.earned_at = self.earned_at.max(now) + (raw_ns() - now) * SHARE;
        }
    }

    fn save(&mut self) {
        for path in self.changed.drain(..) {
            self.is_changed[path.number as usize] = false;
            self.journal.save(path.entry);
        }
    }
}

/// A thread that ends leaves nothing unwritten.
impl Drop for Saver {
    fn drop(&mut self) {
        if self.journal.is_ours() {
            self.save();
        }
    }
}
