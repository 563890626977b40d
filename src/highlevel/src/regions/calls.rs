//! Each call of a thread's regions, in the process's own memory. The thread writes them, and any other may read
//! them meanwhile: a program often exits while its workers live, or from a signal handler that interrupted a call.

#![forbid(unsafe_code)]

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use rpapi_engine::Result;
use rpapi_os::pages;
use rpapi_os::process::page_size;
use rpapi_os::sync::{AtomicI64, AtomicUsize};

use super::chain::{Chain, Tail};
use super::columns::{FIRST_EVENT, TIME};
use super::paths::TOP;
use super::record::{Words, store};
use super::room::{self, LINK_BYTES, out_of_memory};

/// Chunks double up to this size, so that a thread with one region takes little memory.
const CHUNK_WORDS: usize = 8192;

pub(super) struct Calls {
    /// Each row is the numbers of the enclosing call and of the path, then a [`Row`].
    calls: Rows,
    /// Each row is the number of a call, then values.
    readings: Rows,
}

/// The values of a call. The time is written last, and is 1 too high, so that it is 0 until the call has ended.
#[derive(Clone, Copy)]
pub(super) struct Row(pub(super) Words);

/// Rows of one width, which never move.
struct Rows {
    chunks: Chain<Words>,
    width: usize,
    length: AtomicUsize,
}

struct Appender {
    list: &'static Rows,
    tail: Tail<Words>,
    free: Words,
}

/// The right to add calls.
pub(super) struct Log {
    calls: Appender,
    readings: Appender,
}

impl Rows {
    fn new(width: usize) -> Self {
        Self {
            chunks: Chain::new(),
            width,
            length: AtomicUsize::new(0),
        }
    }

    /// The rows that exist now.
    fn rows(&self) -> impl Iterator<Item = Words> + use<> {
        let (length, width) = (self.length.load(Acquire), self.width);
        let chunks = self.chunks.iter();
        chunks
            .flat_map(move |chunk| chunk.chunks_exact(width))
            .take(length)
    }
}

impl Appender {
    fn of(list: &'static Rows) -> Self {
        Self {
            list,
            tail: Tail::of(&list.chunks),
            free: &[],
        }
    }

    /// Adds a row of `first`, `rest` and zeroes, unless the chunk is full. `width` is the list's.
    #[inline(always)]
    fn push(&mut self, first: i64, rest: &[i64], width: usize) -> Option<(u32, Words)> {
        let ([head, row @ ..], free) = self.free.split_at_checked(width)? else {
            return None;
        };
        let (length, number) = (&self.list.length, self.list.length.load(Relaxed));
        self.free = free;
        head.store(first, Relaxed);
        store(row, rest.iter().copied());
        length.store(number + 1, Release);
        Some((number as u32, row))
    }

    #[inline(always)]
    fn reserve(&mut self) -> Result<()> {
        match self.free {
            [] => self.grow(self.list.length.load(Relaxed)),
            _ => Ok(()),
        }
    }

    #[cold]
    fn grow(&mut self, length: usize) -> Result<()> {
        let rows = length.min(CHUNK_WORDS / self.list.width).max(2);
        let words = rows * self.list.width;
        let mut chunk = Vec::new();
        if length + rows >= TOP as usize
            || chunk.try_reserve_exact(words).is_err()
            || !room::exists_to_keep(LINK_BYTES)
        {
            return Err(out_of_memory());
        }
        // The first touch of a page would add to the page faults of the regions that are open.
        if size_of_val(chunk.spare_capacity_mut()) >= page_size() {
            pages::populate(chunk.spare_capacity_mut());
        }
        chunk.resize_with(words, AtomicI64::default);
        self.free = *self.tail.push(chunk.leak());
        Ok(())
    }
}

impl Row {
    /// Where the events' values go before the call is [finished](Self::finish).
    #[inline(always)]
    pub(super) fn events(self) -> Words {
        &self.0[FIRST_EVENT..]
    }

    #[inline(always)]
    pub(super) fn finish(self, time: i64) {
        self.0[TIME].store(time + 1, Release);
    }

    /// Copies the values, and returns whether the call has ended.
    pub(super) fn load(self, values: &mut [i64]) -> bool {
        values[TIME] = self.0[TIME].load(Acquire) - 1;
        for (value, word) in values[FIRST_EVENT..].iter_mut().zip(self.events()) {
            *value = word.load(Relaxed);
        }
        values[TIME] >= 0
    }
}

/// The values that were read inside a region.
pub(super) struct Reading(Words);

impl Reading {
    /// The number of the region's call.
    pub(super) fn call(&self) -> u32 {
        self.0[0].load(Relaxed) as u32
    }

    pub(super) fn value(&self, index: usize) -> i64 {
        self.0[1 + index].load(Relaxed)
    }
}

impl Calls {
    /// For samples of `width` values.
    pub(super) fn new(width: usize) -> Self {
        Self {
            calls: Rows::new(1 + width),
            readings: Rows::new(1 + width),
        }
    }

    /// How many have begun. Ask for their paths afterwards.
    pub(super) fn len(&self) -> usize {
        self.calls.length.load(Acquire)
    }

    /// In the order in which they began: the numbers of the enclosing call and of the path, and the values.
    pub(super) fn all(&self) -> impl Iterator<Item = (u32, u32, Row)> + use<> {
        self.calls.rows().map(|words| {
            let numbers = words[0].load(Relaxed);
            ((numbers >> 32) as u32, numbers as u32, Row(&words[1..]))
        })
    }

    pub(super) fn readings(&self) -> impl Iterator<Item = Reading> + use<> {
        self.readings.rows().map(Reading)
    }
}

impl Log {
    /// The one writer of empty `calls`.
    pub(super) fn of(calls: &'static Calls) -> Self {
        Self {
            calls: Appender::of(&calls.calls),
            readings: Appender::of(&calls.readings),
        }
    }

    /// Adds a call of the numbered path inside the call `parent`, and gives its number.
    #[inline(always)]
    pub(super) fn begin(&mut self, parent: u32, path: u32) -> Result<(u32, Row)> {
        self.calls.reserve()?;
        let width = self.calls.list.width - 1;
        self.begin_if_room(parent, path, width)
            .ok_or_else(out_of_memory)
    }

    /// Like [`begin`](Self::begin), unless that would need memory. `width` is that of a sample.
    #[inline(always)]
    pub(super) fn begin_if_room(
        &mut self,
        parent: u32,
        path: u32,
        width: usize,
    ) -> Option<(u32, Row)> {
        let numbers = i64::from(parent) << 32 | i64::from(path);
        let (number, words) = self.calls.push(numbers, &[], 1 + width)?;
        Some((number, Row(words)))
    }

    pub(super) fn add_reading(&mut self, call: u32, values: &[i64]) -> Result<()> {
        self.readings.reserve()?;
        self.readings.push(call.into(), values, 1 + values.len());
        Ok(())
    }
}

#[test]
fn calls_keep_their_order_and_values_across_chunks() {
    let calls = Box::leak(Box::new(Calls::new(2)));
    let mut log = Log::of(calls);
    let (outer, _) = log.begin(TOP, 0).unwrap();
    for call in 0..10_000 {
        let (_, row) = log.begin(outer, 1).unwrap();
        store(row.events(), [-call]);
        row.finish(call);
    }
    let mut values = [0; 2];
    let mut all = calls
        .all()
        .map(|(parent, path, row)| (parent, path, row.load(&mut values).then_some(values)));
    assert_eq!(all.next(), Some((TOP, 0, None)));
    assert!(all.eq((0..10_000).map(|call| (0, 1, Some([call, -call])))));
}
