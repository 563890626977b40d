//! An entry of the shared [table](super::table) or of a [journal](super::journal). Entries are only ever appended,
//! each on cache lines of its own:
//!
//! | Words | Content |
//! |---|---|
//! | 1 | The [`seal`], which is written last |
//! | 1 | The [`Kind`], the length of the text, and the number of live words |
//! | 2 | Two numbers, whose meaning depends on the kind |
//! | any | The text |
//! | any | The live words, which are all that changes later |
//!
//! Users keep journals, so a change here or in a record needs a new version of both.

#![forbid(unsafe_code)]

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use rpapi_os::sync::AtomicI64;

use super::record::store;

/// A longer text is cut to this length.
pub const MAX_TEXT_BYTES: usize = 4096;
/// The words of a cache line.
pub(super) const LINE: usize = 8;
const FIXED_WORDS: usize = 4;

/// What an entry stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Part of a table's plan. The first number is 1 for an event of processes; the text is its name.
    Event = 1,
    /// The first number is its id, and the text its name. It has two live words for each event.
    Process,
    /// The entry of its process, and its id. The live word counts the threads that continued its records.
    Thread,
    /// The entries of its thread and of its parent, or 0. The live words are a record.
    Region,
    /// The first number is an event that could not be counted, and the text says why.
    Failure,
    /// The first number is an event of processes, and the text its unit.
    Unit,
    /// The text is a process's `PAPI_EVENTS`.
    Request,
    /// Without a text, the first number is a process's rank and the live word its clock of MPI. Otherwise the text
    /// names a function of MPI, and the live words are its calls, nanoseconds and bytes.
    Mpi,
}

/// An entry whose seal is right.
pub struct Entry<'a> {
    /// The position of its first word, by which other entries refer to it. It is never 0.
    pub number: u32,
    /// What the rest means.
    pub kind: Kind,
    /// Its two numbers.
    pub numbers: [i64; 2],
    /// Any bytes.
    pub text: Vec<u8>,
    /// The words that its writer may still change.
    pub live: &'a [AtomicI64],
}

/// An entry that is yet to be written. Its live words will be zero.
pub(super) struct Draft<'a> {
    pub(super) kind: Kind,
    numbers: [i64; 2],
    text: &'a [u8],
    live_words: usize,
}

/// A checksum of an entry's place and of the words between its first and its live ones. It tells a
/// whole entry from one that is half written, or hit by a wild write of the program's.
pub fn seal(start: usize, words: impl IntoIterator<Item = i64>) -> i64 {
    // Each step can be undone, so a change of one word changes the sum.
    let step =
        |sum: i64, word: i64| (sum.rotate_left(23) ^ word).wrapping_mul(0x2545_f491_4f6c_dd1d);
    words.into_iter().fold(start as i64, step)
}

fn size(text_bytes: usize, live_words: usize) -> usize {
    (FIXED_WORDS + text_bytes.div_ceil(8) + live_words).next_multiple_of(LINE)
}

impl Kind {
    fn numbered(number: u8) -> Option<Self> {
        use Kind::*;
        let mut kinds = [Event, Process, Thread, Region, Failure, Unit, Request, Mpi].into_iter();
        kinds.find(|&kind| kind as u8 == number)
    }
}

impl<'a> Draft<'a> {
    pub(super) fn new(kind: Kind, numbers: [i64; 2], text: &'a [u8], live_words: usize) -> Self {
        let text = &text[..text.len().min(MAX_TEXT_BYTES)];
        Self {
            kind,
            numbers,
            text,
            live_words,
        }
    }

    /// The words that it takes.
    pub(super) fn size(&self) -> usize {
        size(self.text.len(), self.live_words)
    }

    /// Its live words, given all of its words.
    pub(super) fn live<'w>(&self, entry: &'w [AtomicI64]) -> &'w [AtomicI64] {
        &entry[FIXED_WORDS + self.text.len().div_ceil(8)..][..self.live_words]
    }

    /// Writes it to the zeroes at the position `start`.
    pub(super) fn write(&self, start: usize, entry: &[AtomicI64]) {
        let shape =
            self.kind as i64 | (self.text.len() as i64) << 8 | (self.live_words as i64) << 32;
        let packed = self.text.chunks(8).map(|bytes| {
            let mut word = [0; 8];
            word[..bytes.len()].copy_from_slice(bytes);
            i64::from_le_bytes(word)
        });
        let sealed = [shape].into_iter().chain(self.numbers).chain(packed);
        store(&entry[1..], sealed.clone());
        entry[0].store(seal(start, sealed), Release);
    }
}

impl<'a> Entry<'a> {
    /// The entry that begins at `start`, unless that is anything else.
    pub(super) fn at(words: &'a [AtomicI64], start: usize) -> Option<Self> {
        let (head, rest) = words.get(start..)?.split_at_checked(FIXED_WORDS)?;
        let found_seal = head[0].load(Acquire);
        let fixed = [1, 2, 3].map(|index| head[index].load(Relaxed));
        let [shape, numbers @ ..] = fixed;
        let kind = Kind::numbered(shape as u8)?;
        let text_bytes = Some((shape as u32 >> 8) as usize).filter(|&it| it <= MAX_TEXT_BYTES)?;
        let (text, rest) = rest.split_at_checked(text_bytes.div_ceil(8))?;
        let text = Vec::from_iter(text.iter().map(|word| word.load(Relaxed)));
        if found_seal != seal(start, fixed.iter().chain(&text).copied()) {
            return None;
        }
        let text = text.into_iter().flat_map(i64::to_le_bytes);
        Some(Self {
            number: start as u32,
            kind,
            numbers,
            text: text.take(text_bytes).collect(),
            live: rest.get(..(shape >> 32) as u32 as usize)?,
        })
    }

    /// The words that it takes.
    pub(super) fn size(&self) -> usize {
        size(self.text.len(), self.live.len())
    }
}

/// The flags that say what a process knows of an event.
pub mod state {
    use rpapi_engine::Meaning;

    /// The event exists, so that the next two are known.
    const KNOWN: i64 = 1;
    /// Its values are the bits of floats.
    const FLOAT: i64 = 2;
    /// Its values are instantaneous.
    const GAUGE: i64 = 4;
    /// It is multiplexed.
    pub const ESTIMATED: i64 = 8;
    /// This bit and those above it are for whoever keeps the event's total.
    pub const FIRST_FREE: i64 = 16;

    pub(in crate::regions) fn of(meaning: Meaning, estimated: bool) -> i64 {
        let flag = |applies, flag| if applies { flag } else { 0 };
        let (float, gauge) = (meaning.is_float(), meaning.is_level());
        KNOWN | flag(float, FLOAT) | flag(gauge, GAUGE) | flag(estimated, ESTIMATED)
    }

    /// How the flags say to take the event's values.
    pub fn meaning(state: i64) -> Meaning {
        let has = |flag| state & flag != 0;
        match (has(KNOWN), has(FLOAT), has(GAUGE)) {
            (false, ..) => Meaning::Pending,
            (true, false, false) => Meaning::Count,
            (true, false, true) => Meaning::Level,
            (true, true, false) => Meaning::FloatCount,
            (true, true, true) => Meaning::FloatLevel,
        }
    }
}
