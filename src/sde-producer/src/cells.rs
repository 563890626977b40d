//! The storage of created counters: a cell for each CPU, so that increments do not contend.
//!
//! Sixteen counters share a block with one cache line for each CPU. Blocks are never freed.

use crate::cpu::CpuFinder;
use rpapi_os::sync::{AtomicI64, AtomicUsize};
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

const CELLS_PER_LINE: usize = 16;
/// Bounds the cost of a read. On a larger machine, CPUs 64 apart share a line.
const MAX_LINES: usize = 64;

/// 128 bytes, because CPUs fetch lines of 64 in pairs.
#[derive(Default)]
#[repr(align(128))]
struct Line {
    _cells: [AtomicI64; CELLS_PER_LINE],
}

/// The lines of a block, a power of two, less one; set before the first block is made. Like the
/// CPU's number, it is found without waiting for the loads that find the counter.
static LAST_LINE: AtomicUsize = AtomicUsize::new(usize::MAX);
static FINDER: CpuFinder = CpuFinder::new();

/// One counter: a column of a block, known by its cell in the first line.
#[derive(Clone, Copy)]
pub(crate) struct Cells(NonNull<AtomicI64>);

// SAFETY: it stands for shared references to atomics that are never freed.
unsafe impl Send for Cells {}
// SAFETY: as above.
unsafe impl Sync for Cells {}

impl Cells {
    /// The first column of a new block, or the one after `last`.
    pub(crate) fn after(last: Option<Self>) -> Self {
        let has_next = |last: &Self| {
            !(last.0.addr().get() + size_of::<AtomicI64>()).is_multiple_of(size_of::<Line>())
        };
        if let Some(last) = last.filter(has_next) {
            // SAFETY: the next cell is in the same line.
            return Self(unsafe { last.0.add(1) });
        }
        if LAST_LINE.load(SeqCst) == usize::MAX {
            FINDER.prepare();
            // If two threads get here, the first one's answer stands.
            let _ = LAST_LINE.compare_exchange(usize::MAX, line_count() - 1, SeqCst, SeqCst);
        }
        let block: Box<[Line]> = (0..=LAST_LINE.load(SeqCst))
            .map(|_| Line::default())
            .collect();
        Self(NonNull::from(Box::leak(block)).cast())
    }

    #[inline]
    pub(crate) fn add(&self, amount: i64) {
        match FINDER.cpu() {
            Some(cpu) => self.add_on(cpu, amount),
            None => self.add_slowly(amount),
        }
    }

    #[cold]
    #[inline(never)]
    fn add_slowly(self, amount: i64) {
        self.add_on(CpuFinder::ask(), amount);
    }

    /// Sequentially consistent, so that of two threads that add and then sum, one sees both.
    #[inline(always)]
    fn add_on(self, cpu: usize, amount: i64) {
        self.cell(cpu).fetch_add(amount, SeqCst);
    }

    pub(crate) fn sum(&self) -> i64 {
        self.all()
            .fold(0, |sum, cell| sum.wrapping_add(cell.load(SeqCst)))
    }

    pub(crate) fn set(&self, value: i64) {
        self.all().for_each(|cell| cell.store(0, SeqCst));
        self.add(value);
    }

    fn all(self) -> impl Iterator<Item = &'static AtomicI64> {
        (0..=LAST_LINE.load(Relaxed)).map(move |line| self.cell(line))
    }

    #[inline(always)]
    fn cell(self, cpu: usize) -> &'static AtomicI64 {
        let line = cpu & LAST_LINE.load(Relaxed);
        // SAFETY: the block has that line and is never freed. `LAST_LINE` was set, for good, before
        // the block was made.
        unsafe { self.0.add(line * CELLS_PER_LINE).as_ref() }
    }
}

fn line_count() -> usize {
    rpapi_os::process::configured_cpus()
        .unwrap_or(MAX_LINES)
        .next_power_of_two()
        .min(MAX_LINES)
}

#[cfg(all(test, rpapi_loom))]
mod models {
    use rpapi_os::sync::model::{Needs, check, race};

    use super::*;

    /// Otherwise the two could pass a threshold together, and neither would report it.
    #[test]
    fn of_two_threads_that_add_and_sum_one_sees_both() {
        check(Needs::Ordering, || {
            LAST_LINE.store(1, SeqCst);
            let cells = Cells::after(None);
            let add_on = |cpu| {
                cells.add_on(cpu, 1);
                cells.sum()
            };
            let (first, second) = race(|| add_on(0), || add_on(1));
            assert_eq!(first.max(second), 2);
        });
    }
}
