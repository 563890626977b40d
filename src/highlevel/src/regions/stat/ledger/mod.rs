//! The memory that `papi stat` shares with every process of its command.
//!
//! Regions are aggregated in place there, so nothing is left to save when a process dies.
//!
//! After a head come entries, which are only ever appended, each on cache lines of its own:
//!
//! | Words | Content |
//! |---|---|
//! | 1 | The seal: checksums of the next three words and of the text. It is written last |
//! | 1 | The `Kind`, the length of the text, and the number of live words |
//! | 2 | Two numbers, whose meaning depends on the kind |
//! | any | The text |
//! | any | The live words, which are all that changes later |

mod findings;

use rpapi_os::sync::{AtomicI64, AtomicUsize};
use std::ffi::OsStr;
use std::hash::BuildHasher;
use std::io;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

pub use findings::{Finding, Progress, Region, Total};
use rpapi_os::SharedMemory;
use rpapi_os::process::page_size;
use rustc_hash::FxBuildHasher;

use crate::Domain;
use crate::regions::os;

/// The variable that tells a process where the ledger is.
pub const VARIABLE: &str = "PAPI_STAT_LEDGER";
/// The size of a ledger. Only the part in use takes memory.
pub const BYTES: usize = 64 << 20;
/// A longer name is cut to this length.
pub const MAX_TEXT_BYTES: usize = 4096;
/// How deeply regions nest.
pub const MAX_DEPTH: usize = 256;

/// Changes with the layout, since a program may be linked with another release than `papi`.
const MAGIC: i64 = i64::from_le_bytes(*b"papi:lg1");
const LINE: usize = 8;
const FIXED_WORDS: usize = 4;

// The words of the head.
const END: usize = 1;
const DOMAIN: usize = 2;
const LOSSES: usize = LINE;
const HEAD: usize = 2 * LINE;

/// What is counted.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The events that each thread counts for itself. They come first in a list of values.
    pub of_threads: Vec<String>,
    /// The events that a process counts once, for its regions and as a whole.
    pub of_processes: Vec<String>,
    /// The privilege levels.
    pub domain: Domain,
}

impl Plan {
    /// The names of all events, in the order of their values.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        (self.of_threads.iter().chain(&self.of_processes)).map(String::as_str)
    }
}

/// What the processes could not record. The ledger has a count of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// Calls of a new path, when the ledger or a thread's share of it was full.
    NoRoom,
    /// Calls deeper than [`MAX_DEPTH`].
    TooDeep,
    /// Ranges that began while too many were open.
    TooManyRanges,
    /// Ends that matched no open region.
    Unmatched,
    /// Reads inside a region.
    Reading,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// Part of the plan. The first number is 1 for an event of processes; the text is its name.
    Event = 1,
    /// The first number is its id, and the text its name. Two live words for each event are its
    /// [`state`] and its total.
    Process,
    /// The entry of its process, and its id. The live word counts its successors.
    Thread,
    /// The entries of its thread and of its parent, or 0. The live words are an aggregated record.
    Region,
    /// The first number is an event that could not be counted, and the text says why.
    Failure,
    /// The first number is an event of processes, and the text its unit.
    Unit,
}

/// What a process knows of an event.
pub(super) mod state {
    /// The event exists, so that the next two are known.
    pub(in crate::regions) const KNOWN: i64 = 1;
    pub(in crate::regions) const FLOAT: i64 = 2;
    pub(in crate::regions) const LEVEL: i64 = 4;
    /// It takes turns on the counters.
    pub(in crate::regions) const ESTIMATED: i64 = 8;
    /// The process keeps its total.
    pub(in crate::regions) const STARTED: i64 = 16;
    /// The total was read as the process exited.
    pub(in crate::regions) const FINISHED: i64 = 32;
    /// It is a mean since the start, which says nothing of a region.
    pub(in crate::regions) const MEAN: i64 = 64;
    /// The bits from here up tell when it was finished, in microseconds of the monotonic clock.
    pub(in crate::regions) const MOMENT_SHIFT: u32 = 8;
}

/// The shared memory, as one process maps it.
#[derive(Debug)]
pub struct Ledger {
    memory: SharedMemory,
    /// The last page that [`prefault`](Self::prefault) asked for, and in which process.
    prefaulted: AtomicUsize,
}

/// An entry whose seal is right.
pub(super) struct Entry<'a> {
    /// The position of its first word, by which other entries refer to it. It is never 0.
    pub(super) number: u32,
    pub(super) live: &'a [AtomicI64],
}

/// The part of an entry that never changes.
struct Label {
    kind: u8,
    numbers: [i64; 2],
    text: Vec<u8>,
}

fn checksum(content: impl std::hash::Hash) -> u32 {
    FxBuildHasher.hash_one(content) as u32 | 1
}

/// The words that an entry takes.
pub(super) fn size(text_bytes: usize, live_words: usize) -> usize {
    (FIXED_WORDS + text_bytes.div_ceil(8) + live_words).next_multiple_of(LINE)
}

impl Ledger {
    fn new(memory: SharedMemory) -> Self {
        let prefaulted = AtomicUsize::new(0);
        Self { memory, prefaulted }
    }

    fn words(&self) -> &[AtomicI64] {
        self.memory.signed_words()
    }

    /// Keeps the first touch of `entry` out of the page faults of the regions that are open.
    fn prefault(&self, entry: &[AtomicI64]) {
        let last_page = (entry.as_ptr_range().end.addr() - 1) & !(page_size() - 1);
        // A forked child inherits the mapping without its pages.
        let mark = last_page ^ rpapi_os::fork::generation() as usize;
        if self.prefaulted.swap(mark, Relaxed) != mark {
            os::populate(entry);
        }
    }

    /// An empty ledger, which others can open for as long as this one lives.
    pub fn create(plan: &Plan) -> io::Result<Self> {
        let ledger = Self::new(SharedMemory::create("papi-stat", BYTES)?);
        let words = ledger.words();
        words[0].store(MAGIC, Relaxed);
        words[END].store(HEAD as i64, Relaxed);
        words[DOMAIN].store(plan.domain.bits().into(), Relaxed);
        for (place, names) in [(0, &plan.of_threads), (1, &plan.of_processes)] {
            for name in names {
                let entry = ledger.append(Kind::Event, [place, 0], name.as_bytes(), 0);
                entry.ok_or(io::ErrorKind::OutOfMemory)?;
            }
        }
        Ok(ledger)
    }

    /// The value for [`VARIABLE`].
    pub fn address(&self) -> &str {
        self.memory.address()
    }

    /// Opens the ledger that `papi stat` made, and reads the plan.
    pub(super) fn open(address: &OsStr) -> io::Result<(Self, Plan)> {
        let ledger = Self::new(SharedMemory::open(address)?);
        let words = ledger.words();
        if words[0].load(Relaxed) != MAGIC {
            return Err(io::Error::other(
                "papi stat is of another release than this program's library",
            ));
        }
        let mut plan = Plan {
            of_threads: Vec::new(),
            of_processes: Vec::new(),
            domain: Domain::from_bits_truncate(words[DOMAIN].load(Relaxed) as u8),
        };
        let mut position = HEAD;
        while let Some((label, _)) = ledger.entry_at(position)
            && label.kind == Kind::Event as u8
        {
            position += size(label.text.len(), 0);
            let name = String::from_utf8_lossy(&label.text).into_owned();
            match label.numbers[0] {
                0 => plan.of_threads.push(name),
                _ => plan.of_processes.push(name),
            }
        }
        Ok((ledger, plan))
    }

    /// Adds an entry whose live words are zero, if there is room. Regions leave an eighth of the
    /// room to the rest, so that the totals of later processes are still known.
    pub(super) fn append(
        &self,
        kind: Kind,
        numbers: [i64; 2],
        text: &[u8],
        live_words: usize,
    ) -> Option<Entry<'_>> {
        let (words, text) = (self.words(), &text[..text.len().min(MAX_TEXT_BYTES)]);
        let size = size(text.len(), live_words);
        let room = match kind {
            Kind::Region | Kind::Thread => words.len() / 8 * 7,
            _ => words.len(),
        };
        let take = |end: i64| {
            let fits = (HEAD as i64..=room as i64 - size as i64).contains(&end);
            fits.then(|| end + size as i64)
        };
        let start = words[END].fetch_update(Relaxed, Relaxed, take).ok()? as usize;
        let entry = &words[start..start + size];
        self.prefault(entry);
        let shape = kind as i64 | (text.len() as i64) << 8 | (live_words as i64) << 32;
        let fixed = [shape, numbers[0], numbers[1]];
        let packed = text.chunks(8).map(|bytes| {
            let mut word = [0; 8];
            word[..bytes.len()].copy_from_slice(bytes);
            i64::from_le_bytes(word)
        });
        for (word, value) in entry[1..].iter().zip(fixed.into_iter().chain(packed)) {
            word.store(value, Relaxed);
        }
        let seal = i64::from(checksum(text)) << 32 | i64::from(checksum((start, fixed)));
        entry[0].store(seal, Release);
        Some(Entry {
            number: start as u32,
            live: &entry[FIXED_WORDS + text.len().div_ceil(8)..][..live_words],
        })
    }

    /// The entry that begins at `start`, unless that is anything else.
    fn entry_at(&self, start: usize) -> Option<(Label, Entry<'_>)> {
        let (head, rest) = self.words().get(start..)?.split_at_checked(FIXED_WORDS)?;
        let seal = head[0].load(Acquire);
        let fixed = [1, 2, 3].map(|index| head[index].load(Relaxed));
        let [shape, numbers @ ..] = fixed;
        let (text_bytes, live_words) = ((shape as u32 >> 8) as usize, (shape >> 32) as u32);
        if seal as u32 != checksum((start, fixed)) || text_bytes > MAX_TEXT_BYTES {
            return None;
        }
        let (text, rest) = rest.split_at_checked(text_bytes.div_ceil(8))?;
        let bytes = text
            .iter()
            .flat_map(|word| word.load(Relaxed).to_le_bytes());
        let label = Label {
            kind: shape as u8,
            numbers,
            text: bytes.take(text_bytes).collect(),
        };
        let entry = Entry {
            number: start as u32,
            live: rest.get(..live_words as usize)?,
        };
        ((seal >> 32) as u32 == checksum(&label.text[..])).then_some((label, entry))
    }

    pub(in crate::regions) fn count_loss(&self, loss: Loss) {
        self.words()[LOSSES + loss as usize].fetch_add(1, Relaxed);
    }

    /// How often something was lost, in all processes together.
    pub fn losses(&self, loss: Loss) -> u64 {
        self.words()[LOSSES + loss as usize].load(Relaxed) as u64
    }
}

#[cfg(test)]
mod tests;
