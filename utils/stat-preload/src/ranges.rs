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
use rpapi_highlevel::regions::recorder::{self, Destination, Open, Tag};
use rpapi_highlevel::regions::sampler::Sampler;
use rpapi_highlevel::regions::table::{Loss, Writer};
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
/// A range's number is also the tag of its stand-in. They start here, above any address, which the
/// tags of NVTX's domains are.
const FIRST_NUMBER: u64 = 1 << 63;

/// The lock also makes its holder the one writer of every range's record.
static RANGES: Mutex<Ranges> = Mutex::new(Ranges {
    open: FxHashMap::with_hasher(FxBuildHasher),
    next_number: FIRST_NUMBER,
});

struct Ranges {
    open: FxHashMap<u64, Range>,
    next_number: u64,
}

struct Range {
    generation: u64,
    record: Record,
    sampler: Sampler,
    /// The sample at its beginning, and room for the one at its end.
    samples: Box<[i64]>,
    ended: Arc<AtomicBool>,
}

pub(crate) type Recorder = recorder::Recorder<WithRanges>;

/// A thread's part of the table, as the destination of a recorder that also holds stand-ins.
pub(crate) struct WithRanges {
    pub(crate) writer: Writer,
    /// The tag of each stand-in, and whether its range has ended.
    stand_ins: Vec<(Tag, Arc<AtomicBool>)>,
}

impl WithRanges {
    pub(crate) fn new(writer: Writer) -> Self {
        let stand_ins = Vec::with_capacity(MAX_NESTED);
        Self { writer, stand_ins }
    }
}

impl Destination for WithRanges {
    fn begin(&mut self, outer: &[Open], name: &[u8]) -> Result<Option<(Record, &'static [u8])>> {
        self.writer.begin(outer, name)
    }

    fn read(&mut self, region: &Open, values: &[i64]) -> Result<()> {
        self.writer.read(region, values)
    }

    fn outlast(&mut self, region: &mut Open, ended: &Open, outer: &[Open]) {
        let Tag(number) = region.tag;
        match is_range(region) {
            true => (self.writer).move_call(region, outer, true, |new| move_to(number, new)),
            false => self.writer.outlast(region, ended, outer),
        }
    }

    fn unmatched(&mut self) {
        self.writer.unmatched();
    }
}

fn is_range(open: &Open) -> bool {
    open.tag.0 >= FIRST_NUMBER
}

/// Has a range end in another record. Returns false if it is too late for that.
fn move_to(number: u64, record: Record) -> bool {
    let Ok(_gate) = Gate::enter() else {
        return false;
    };
    let mut ranges = lock(&RANGES);
    let range = ranges.open.get_mut(&number);
    range.map(|range| range.record = record).is_some()
}

/// Begins a range on the recorder's thread, and gives its number.
pub(crate) fn begin(recorder: &mut Recorder, name: &[u8]) -> Result<u64> {
    let _gate = Gate::enter()?;
    heap::check()?;
    let sampler = recorder.sampler().clone();
    let (WithRanges { writer, stand_ins }, open) = recorder.destination();
    let nests =
        stand_ins.len() < MAX_NESTED && !open.iter().any(|it| is_range(it) && it.name == name);
    let outermost = open.iter().position(is_range).filter(|_| !nests);
    let mut ranges = lock(&RANGES);
    if ranges.open.len() >= MAX_OPEN {
        writer.table().count_loss(Loss::TooManyRanges);
        return Ok(DROPPED);
    }
    let outer = &open[..outermost.unwrap_or(open.len())];
    let Some((record, name)) = writer.begin_call(outer, name, true) else {
        return Ok(DROPPED);
    };
    let (number, ended) = (ranges.next_number, Arc::default());
    ranges.next_number += 1;
    let tag = Tag(number);
    if nests && recorder.enclose(Open { record, name, tag }).is_ok() {
        (recorder.destination().0.stand_ins).push((tag, Arc::clone(&ended)));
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
pub(crate) fn end(recorder: &mut Recorder, number: u64) -> Result<()> {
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
        None if number != 0 && number != DROPPED => recorder.destination().0.unmatched(),
        _ => {}
    }
    forget_ended(recorder);
    Ok(())
}

/// Removes the stand-ins of the ranges that have ended.
pub(crate) fn forget_ended(recorder: &mut Recorder) {
    loop {
        let (WithRanges { stand_ins, .. }, open) = recorder.destination();
        let Some(index) = stand_ins.iter().rposition(|(_, ended)| ended.load(Relaxed)) else {
            return;
        };
        let (tag, _) = stand_ins.remove(index);
        let depth = open.iter().position(|open| open.tag == tag);
        recorder.remove(depth.expect("only this function removes a stand-in"));
    }
}
