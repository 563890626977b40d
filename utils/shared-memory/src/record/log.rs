//! The latest samples, with who took them and when. The tree has their values for good; `papi` collects the rest
//! from here as they come. If it is too slow, the oldest are overwritten.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use rpapi_os::sync::AtomicU64;

use super::{Name, Node};

/// The words of an entry. The first is a seal over its number and the others.
pub(super) const WORDS: usize = 7;

/// A thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Task {
    /// The kernel's ids of its process and of itself.
    pub ids: [u32; 2],
    /// Their names.
    pub names: [Option<Name>; 2],
    /// Its rank in a job that the command has started.
    pub rank: Option<u32>,
}

/// Something that was added to a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    /// To which.
    pub node: Node,
    /// To which of its values.
    pub metric: u16,
    /// How much.
    pub amount: u64,
    /// By whom.
    pub task: Task,
    /// The innermost region that was open.
    pub region: Option<Name>,
    /// When, by the monotonic clock.
    pub time: i64,
    /// Where the thread was running, if it was.
    pub cpu: Option<u16>,
}

/// A ring of entries, and the number of the next.
#[derive(Clone, Copy)]
pub struct Log<'a> {
    pub(super) entries: &'a [[AtomicU64; WORDS]],
    pub(super) next: &'a AtomicU64,
}

/// How far a reader has come.
#[derive(Default)]
pub struct Cursor {
    next: u64,
    /// The entries before this one have had their time to be finished.
    due: u64,
}

fn seal(number: u64, words: [u64; WORDS - 1]) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one((number, words))
}

impl Sample {
    fn pack(&self) -> [u64; WORDS - 1] {
        let pair = |[high, low]: [u32; 2]| u64::from(high) << 32 | u64::from(low);
        let (task, name) = (&self.task, Name::to_raw);
        let place = u32::from(self.metric) << 16 | u32::from(self.cpu.unwrap_or(u16::MAX));
        [
            pair([self.node.to_raw(), place]),
            self.amount,
            pair(task.ids),
            pair(task.names.map(name)),
            pair([task.rank.unwrap_or(u32::MAX), name(self.region)]),
            self.time as u64,
        ]
    }

    fn unpack([place, amount, ids, names, rest, time]: [u64; WORDS - 1]) -> Self {
        let halves = |word: u64| [(word >> 32) as u32, word as u32];
        let ([node, place], [rank, region]) = (halves(place), halves(rest));
        Self {
            node: Node::from_raw(node),
            metric: (place >> 16) as u16,
            amount,
            task: Task {
                ids: halves(ids),
                names: halves(names).map(Name::from_raw),
                rank: Some(rank).filter(|&rank| rank != u32::MAX),
            },
            region: Name::from_raw(region),
            time: time as i64,
            cpu: Some(place as u16).filter(|&cpu| cpu != u16::MAX),
        }
    }
}

impl Log<'_> {
    fn entry(&self, number: u64) -> Option<&[AtomicU64; WORDS]> {
        self.entries
            .get((number as usize).checked_rem(self.entries.len())?)
    }

    /// Maps its pages now, so that they do not count among the program's page faults later.
    pub fn populate(&self) {
        rpapi_os::pages::populate(self.entries);
    }

    /// It neither locks nor allocates.
    pub fn push(&self, sample: &Sample) {
        let (number, words) = (self.next.fetch_add(1, Relaxed), sample.pack());
        if let Some([first, rest @ ..]) = self.entry(number) {
            (rest.iter().zip(words)).for_each(|(place, word)| place.store(word, Relaxed));
            first.store(seal(number, words), Release);
        }
    }

    /// Gives the samples that have come since the last call, and returns how full they made the log, from 0 to 1.
    pub fn drain(&self, cursor: &mut Cursor, mut take: impl FnMut(Sample)) -> f64 {
        let (end, capacity) = (self.next.load(Relaxed), self.entries.len() as u64);
        let start = cursor.next.clamp(end.saturating_sub(capacity), end);
        cursor.next = end;
        for number in start..end {
            let Some([first, rest @ ..]) = self.entry(number) else {
                break;
            };
            let (found, words) = (
                first.load(Acquire),
                rest.each_ref().map(|it| it.load(Relaxed)),
            );
            if found == seal(number, words) {
                take(Sample::unpack(words));
            } else if number >= cursor.due {
                cursor.next = number;
                break;
            }
        }
        cursor.due = end;
        (end - start) as f64 / capacity.max(1) as f64
    }
}
