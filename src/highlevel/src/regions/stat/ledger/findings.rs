//! Reads a ledger. Its writers may have crashed, may still run, and may have written anywhere.

#![forbid(unsafe_code)]

use rpapi_os::sync::AtomicI64;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use super::{END, Entry, HEAD, Kind, LINE, Label, Ledger, size, state};
use crate::Meaning;
use crate::regions::columns::{CLOCKS, is_number};
use crate::regions::record;

/// What is at one place of a ledger. It refers to earlier entries by their `entry`, and any such
/// reference may lead nowhere.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Finding {
    /// A process that had regions or totals, with what it knew of each event.
    Process {
        entry: u32,
        pid: u32,
        name: Vec<u8>,
        events: Vec<Total>,
    },
    /// A thread, and how many later ones continued its records.
    Thread {
        entry: u32,
        process: u32,
        tid: u32,
        successors: u64,
    },
    /// One path of nested regions.
    Region(Region),
    /// Why some process could not count the event at this position of the plan.
    Failure { event: usize, reason: String },
    /// The unit of the event at this position of the plan, which only a process could look up.
    Unit { event: usize, unit: String },
    /// A stretch that was overwritten, or whose writer was killed.
    Damage,
}

/// What one process knew of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Total {
    /// How to read its values. [`Meaning::Pending`] if it never existed there.
    pub meaning: Meaning,
    /// Whether it took turns on the counters.
    pub estimated: bool,
    /// Whether it is a mean since the start, and so has no value in regions.
    pub is_mean: bool,
    /// How far the process got with its total.
    pub progress: Progress,
    /// A number that is larger for a process that finished later.
    pub moment: i64,
    /// The last reading of that total.
    pub bits: i64,
}

/// How far a process got with the total of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// It kept none.
    NotStarted,
    /// It still runs, or ended without calling `exit`, or could not read the event any more.
    Started,
    /// It read the event as it exited.
    Finished,
}

/// The calls of one path on one thread. A path may have several of these.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    /// What its children call it.
    pub entry: u32,
    /// The entry of its thread.
    pub thread: u32,
    /// The entry of the enclosing region.
    pub parent: Option<u32>,
    /// Any bytes.
    pub name: Vec<u8>,
    /// The calls that ended.
    pub calls: u64,
    /// The calls that began and did not end.
    pub unfinished: u64,
    /// The time in the calls that ended.
    pub nanoseconds: u64,
    /// For each event, an integer or the bits of a float, if it was measured.
    pub values: Vec<Option<i64>>,
}

impl Ledger {
    /// What the processes have recorded of a plan with this many `events`, oldest first.
    pub fn findings(&self, events: usize) -> impl Iterator<Item = Finding> {
        let words = self.words();
        // The end is only a hint: if it was overwritten, the first long blank stands for it.
        let claimed = words[END].load(Relaxed) as usize;
        let (mut position, mut blank, mut damaged) = (HEAD, 0, false);
        std::iter::from_fn(move || {
            const LONG_BLANK: usize = 1 << 13;
            while position < words.len() {
                if let Some((label, entry)) = self.entry_at(position) {
                    position += size(label.text.len(), entry.live.len());
                    (blank, damaged) = (0, false);
                    if label.kind != Kind::Event as u8 {
                        return Some(interpret(label, &entry, events).unwrap_or(Finding::Damage));
                    }
                    continue;
                }
                let line = &words[position..position + LINE];
                let is_blank = line.iter().all(|word| word.load(Relaxed) == 0);
                let is_used = position < claimed && claimed <= words.len();
                if is_blank && !is_used && (position == claimed || blank >= LONG_BLANK) {
                    break;
                }
                position += LINE;
                blank = if is_blank { blank + LINE } else { 0 };
                if (is_used || !is_blank) && !std::mem::replace(&mut damaged, true) {
                    return Some(Finding::Damage);
                }
            }
            None
        })
    }
}

fn interpret(label: Label, entry: &Entry, events: usize) -> Option<Finding> {
    let [first, second] = label.numbers.map(|number| u32::try_from(number).ok());
    let event = first.map(|it| it as usize).filter(|&event| event < events);
    let is = |kind: Kind| label.kind == kind as u8;
    Some(if is(Kind::Process) && entry.live.len() == 2 * events {
        Finding::Process {
            entry: entry.number,
            pid: first?,
            name: label.text,
            events: entry.live.chunks_exact(2).map(total).collect(),
        }
    } else if is(Kind::Thread) {
        Finding::Thread {
            entry: entry.number,
            process: first?,
            tid: second?,
            successors: entry.live.first()?.load(Relaxed).try_into().ok()?,
        }
    } else if is(Kind::Region) {
        let mut sample = vec![0; CLOCKS.len() + events];
        let (calls, begun) = record::load_aggregated(entry.live, &mut sample)?;
        // A record without calls holds what a reset has left.
        let known = |value: &i64| calls > 0 && is_number(*value);
        let (clocks, values) = sample.split_at(CLOCKS.len());
        Finding::Region(Region {
            entry: entry.number,
            thread: first?,
            parent: Some(second?).filter(|&parent| parent != 0),
            name: label.text,
            calls: calls.try_into().ok()?,
            unfinished: begun.checked_sub(calls)?.try_into().ok()?,
            nanoseconds: Some(clocks[1]).filter(known).unwrap_or(0).try_into().ok()?,
            values: values.iter().map(|&it| Some(it).filter(known)).collect(),
        })
    } else if is(Kind::Failure) {
        Finding::Failure {
            event: event?,
            reason: String::from_utf8_lossy(&label.text).into_owned(),
        }
    } else if is(Kind::Unit) {
        Finding::Unit {
            event: event?,
            unit: String::from_utf8_lossy(&label.text).into_owned(),
        }
    } else {
        return None;
    })
}

fn total(words: &[AtomicI64]) -> Total {
    let state = words[0].load(Acquire);
    let has = |flag| state & flag != 0;
    Total {
        meaning: match (has(state::KNOWN), has(state::FLOAT), has(state::LEVEL)) {
            (false, ..) => Meaning::Pending,
            (true, false, false) => Meaning::Count,
            (true, false, true) => Meaning::Level,
            (true, true, false) => Meaning::FloatCount,
            (true, true, true) => Meaning::FloatLevel,
        },
        estimated: has(state::ESTIMATED),
        is_mean: has(state::MEAN),
        progress: match (has(state::STARTED), has(state::FINISHED)) {
            (false, _) => Progress::NotStarted,
            (true, false) => Progress::Started,
            (true, true) => Progress::Finished,
        },
        moment: state >> state::MOMENT_SHIFT,
        bits: words[1].load(Relaxed),
    }
}
