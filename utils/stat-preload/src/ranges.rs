//! NVTX's started ranges: regions that any thread may end. One counts the thread that began it.
//!
//! A range is measured here, in a list of the whole process. The recorder of its thread holds only a
//! stand-in, so that later regions begin inside it, until that thread sees that it has ended.

#![forbid(unsafe_code)]

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use rpapi_highlevel::Result;
use rpapi_highlevel::regions::record::Record;
use rpapi_highlevel::regions::recorder::{Recorder, Tag};
use rpapi_highlevel::regions::sampler::Sampler;
use rpapi_highlevel::regions::table::Loss;
use rpapi_os::fork::{self, Gate};
use rpapi_os::{heap, lock};
use rustc_hash::{FxBuildHasher, FxHashMap};

/// How many may be open in a process.
const MAX_OPEN: usize = 1 << 16;
/// Ranges may be many at once, as for requests in flight. Beyond this many on a thread, or beside one
/// of the same name, a range is a sibling of the others and encloses nothing.
const MAX_NESTED: usize = 8;
/// The number of every range that is not recorded.
pub(crate) const DROPPED: u64 = u64::MAX;

/// The lock also makes its holder the one writer of every range's record.
static RANGES: Mutex<Ranges> = Mutex::new(Ranges {
    open: FxHashMap::with_hasher(FxBuildHasher),
    next_number: Tag::FIRST_SHARED.0,
});

struct Ranges {
    open: FxHashMap<u64, Range>,
    /// A range's number is also the tag of its stand-in.
    next_number: u64,
}

struct Range {
    generation: u64,
    record: Record<'static>,
    sampler: Sampler,
    /// The sample at its beginning, and room for the one at its end.
    samples: Box<[i64]>,
    ended: Arc<AtomicBool>,
}

/// The tag of each stand-in that a thread's recorder has been given, and whether its range has ended.
#[derive(Default)]
pub(crate) struct StandIns(Vec<(Tag, Arc<AtomicBool>)>);

impl StandIns {
    /// Removes those of the ranges that have ended.
    #[inline]
    pub(crate) fn forget_ended(&mut self, recorder: &mut Recorder) {
        while let Some(index) = self.0.iter().rposition(|(_, ended)| ended.load(Relaxed)) {
            let (tag, _) = self.0.remove(index);
            // The recorder may have given it up, or be a forked child's.
            if let Some(depth) = recorder.parts().1.iter().position(|open| open.tag == tag) {
                recorder.remove(depth);
            }
        }
    }
}

/// Has a range end in another record. Returns false if it is too late for that.
pub(crate) fn move_to(Tag(number): Tag, record: Record<'static>) -> bool {
    let Ok(_gate) = Gate::enter() else {
        return false;
    };
    let mut ranges = lock(&RANGES);
    let range = ranges.open.get_mut(&number);
    range.map(|range| range.record = record).is_some()
}

/// Begins a range on the recorder's thread, and gives its number.
pub(crate) fn begin(recorder: &mut Recorder, stand_ins: &mut StandIns, name: &[u8]) -> Result<u64> {
    let _gate = Gate::enter()?;
    heap::check()?;
    recorder.reserve()?;
    let sampler = recorder.sampler().clone();
    let (writer, open) = recorder.parts();
    let enclosing = || open.iter().filter(|it| it.tag.is_shared());
    let nests = enclosing().count() < MAX_NESTED && enclosing().all(|it| *it.path.name != *name);
    let outermost = open
        .iter()
        .position(|it| it.tag.is_shared())
        .filter(|_| !nests);
    let mut ranges = lock(&RANGES);
    if ranges.open.len() >= MAX_OPEN {
        writer.count_loss(Loss::TooManyRanges);
        return Ok(DROPPED);
    }
    let (outer, number) = (&open[..outermost.unwrap_or(open.len())], ranges.next_number);
    let Some(stand_in) = writer.begin(outer.last(), Tag(number), name)? else {
        return Ok(DROPPED);
    };
    let (record, ended) = (stand_in.path.record, Arc::default());
    ranges.next_number += 1;
    if nests {
        recorder.enclose(stand_in);
        stand_ins.0.push((stand_in.tag, Arc::clone(&ended)));
    }
    let width = sampler.width();
    let range = ranges.open.entry(number).or_insert(Range {
        generation: fork::generation(),
        record,
        sampler,
        samples: vec![0; 2 * width].into(),
        ended,
    });
    range.sampler.begin(&mut range.samples[..width]);
    Ok(number)
}

/// Ends a range of any thread.
pub(crate) fn end(recorder: &mut Recorder, stand_ins: &mut StandIns, number: u64) -> Result<()> {
    let _gate = Gate::enter()?;
    // The lock is held to the end of this statement.
    match lock(&RANGES).open.remove(&number) {
        Some(mut range) if range.generation == fork::generation() => {
            let (beginning, end) = range.samples.split_at_mut(range.sampler.width());
            range.sampler.end(end);
            range.sampler.finish(range.record, beginning, end);
            range.ended.store(true, Relaxed);
        }
        // 0 is NVTX's number for no range.
        None if number != 0 && number != DROPPED => recorder.parts().0.count_loss(Loss::Unmatched),
        _ => {}
    }
    stand_ins.forget_ended(recorder);
    Ok(())
}
