//! Regions that any thread may end, as NVTX's started ranges. One counts the thread that began it.

#![forbid(unsafe_code)]

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use rpapi_os::fork::{self, Gate};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::ledger::Loss;
use super::probe::Probe;
use crate::Result;
use crate::regions::columns;
use crate::regions::counters::Counters;
use crate::regions::record::Record;
use crate::regions::session::lock;

/// How many may be open in a process.
const MAX_OPEN: usize = 1 << 16;
/// The number of every range that is not recorded.
pub(in crate::regions) const DROPPED: u64 = u64::MAX;

/// The lock also makes its holder the one writer of every range's record.
static RANGES: Mutex<Ranges> = Mutex::new(Ranges {
    open: FxHashMap::with_hasher(FxBuildHasher),
    last_number: 0,
});

struct Ranges {
    open: FxHashMap<u64, Range>,
    last_number: u64,
}

struct Range {
    generation: u64,
    record: Record,
    counters: Counters,
    beginning: Box<[i64]>,
    ended: Arc<AtomicBool>,
}

/// What the thread that began a range keeps of it.
pub(in crate::regions) struct Ticket {
    pub(in crate::regions) number: u64,
    ended: Arc<AtomicBool>,
}

impl Ticket {
    pub(in crate::regions) fn has_ended(&self) -> bool {
        self.ended.load(Relaxed)
    }

    /// Has the range end in another record. Returns false if it is too late for that.
    pub(in crate::regions) fn move_to(&self, record: Record) -> bool {
        let Ok(gate) = Gate::enter() else {
            return false;
        };
        let mut ranges = lock(&RANGES, &gate);
        let range = ranges.open.get_mut(&self.number);
        range.map(|range| range.record = record).is_some()
    }
}

/// Begins a call of `record`, unless too many are open. `sample` is the room for a sample.
pub(in crate::regions) fn begin(
    probe: Probe,
    counters: &Counters,
    record: Record,
    sample: &[i64],
) -> Result<Option<Ticket>> {
    let gate = Gate::enter()?;
    let mut ranges = lock(&RANGES, &gate);
    if ranges.open.len() >= MAX_OPEN {
        probe.process.ledger.count_loss(Loss::TooManyRanges);
        return Ok(None);
    }
    rpapi_os::heap::check()?;
    ranges.last_number += 1;
    let (number, ended) = (ranges.last_number, Arc::default());
    let range = ranges.open.entry(number).or_insert(Range {
        generation: fork::generation(),
        record,
        counters: counters.clone(),
        beginning: sample.into(),
        ended: Arc::clone(&ended),
    });
    probe.begin(&mut range.counters, &mut range.beginning);
    Ok(Some(Ticket { number, ended }))
}

/// Ends a range of any thread.
pub(in crate::regions) fn end(probe: Probe, number: u64, sample: &mut [i64]) -> Result<()> {
    let gate = Gate::enter()?;
    let mut ranges = lock(&RANGES, &gate);
    match ranges.open.remove(&number) {
        Some(mut range) if range.generation == fork::generation() => {
            probe.end(&mut range.counters, sample);
            columns::subtract(probe.columns, &range.beginning, sample);
            range.record.finish(sample, columns::merger(probe.columns));
            range.ended.store(true, Relaxed);
        }
        // 0 is NVTX's number for no range.
        None if number != 0 && number != DROPPED => {
            probe.process.ledger.count_loss(Loss::Unmatched);
        }
        _ => {}
    }
    Ok(())
}
