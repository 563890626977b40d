//! Whether a parallel region still runs.
//!
//! A worker hears of the end of a region's closing barrier only when it is given its next region.
//! Until then it is first kept waiting by its team, and then idle, and only the primary thread knows
//! when the one turns into the other. It says so in a slot that outlives every region.

#![forbid(unsafe_code)]

use rpapi_os::sync::{AtomicU64, AtomicUsize};
use std::sync::atomic::Ordering::Relaxed;

/// The workers of further regions at the same time appear to wait when they are idle.
const COUNT: usize = 1024;

/// Counts beginnings and ends, so it is odd while a region has it.
#[repr(align(64))]
struct Counter(AtomicU64);

static SLOTS: [Counter; COUNT] = [const { Counter(AtomicU64::new(0)) }; COUNT];

/// The place of a running region.
#[derive(Clone, Copy)]
pub(super) struct Slot(pub(super) u16);

/// One run of a region.
#[derive(Clone, Copy)]
pub(super) struct Region {
    counter: &'static AtomicU64,
    count: u64,
}

impl Slot {
    /// Where a thread is to start looking, so that it keeps to a cache line of its own.
    pub(super) fn preferred() -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        Self((NEXT.fetch_add(7, Relaxed) % COUNT) as u16)
    }

    /// Takes the first free slot from this one on.
    pub(super) fn claim(self) -> Option<Self> {
        let mut indices = (0..COUNT).map(|turn| (usize::from(self.0) + turn) % COUNT);
        let free = indices.find(|&index| SLOTS[index].0.fetch_or(1, Relaxed) & 1 == 0)?;
        Some(Self(free as u16))
    }

    pub(super) fn release(self) {
        SLOTS[usize::from(self.0)].0.fetch_add(1, Relaxed);
    }

    /// The region that has the slot now.
    pub(super) fn region(self) -> Option<Region> {
        let Counter(counter) = SLOTS.get(usize::from(self.0))?;
        let count = counter.load(Relaxed);
        Some(Region { counter, count })
    }
}

impl Region {
    pub(super) fn is_over(self) -> bool {
        self.counter.load(Relaxed) != self.count
    }
}

#[cfg(all(test, rpapi_loom))]
mod models {
    use rpapi_os::sync::model::{Needs, check, race};

    use super::*;

    #[test]
    fn two_regions_never_share_a_slot_and_each_is_seen_to_end() {
        check(Needs::Atomicity, || {
            let run = || {
                let slot = Slot(0).claim().unwrap();
                let region = slot.region().unwrap();
                assert!(!region.is_over());
                slot.release();
                region
            };
            let (first, second) = race(run, run);
            assert!(first.is_over() && second.is_over());
        });
    }
}
