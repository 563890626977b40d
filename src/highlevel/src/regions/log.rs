//! What one thread has measured. The thread writes it, and any other may read it meanwhile: a
//! program often exits while its workers live, or from a signal handler that interrupted a call.

#![forbid(unsafe_code)]

use rpapi_os::sync::{AtomicI64, AtomicUsize};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use rustc_hash::FxHashMap;

use super::chain::{Chain, Tail};
use super::record::{HEADER, NO_PARENT, Record, Words, aggregated_words, identity, store};
use super::stat::sheet::Sheet;
use super::{os, room};
use crate::{Error, ErrorKind, Result};

/// Set in the identity of a range, which must not share a record with a region of one thread.
const RANGE_BIT: u32 = 1 << 31;
/// Chunks double up to this size, so that a thread with one region takes little memory.
const CHUNK_WORDS: usize = 8192;
/// Enough for a link of a chain. A smaller trial could be served from a cache of just its size.
const LINK_BYTES: usize = 2048;

pub(super) struct Log {
    names: Chain<Box<[u8]>>,
    records: Table,
    /// Each row is the number of a record, then values.
    readings: Table,
    /// The number of values in a record or a reading.
    values: usize,
    /// How many threads have written here, one after the other.
    threads: AtomicUsize,
}

/// Rows of one width, which never move.
struct Table {
    chunks: Chain<Words>,
    width: usize,
    length: AtomicUsize,
}

struct Appender {
    table: &'static Table,
    tail: Tail<Words>,
    free: Words,
}

/// The right to write a log.
pub(super) struct Writer {
    log: &'static Log,
    names: Tail<Box<[u8]>>,
    name_numbers: FxHashMap<&'static [u8], u32>,
    /// If calls are aggregated, the record of each pair of a parent and a name.
    paths: Option<FxHashMap<i64, Record>>,
    records: Appender,
    readings: Appender,
    /// Under `papi stat` the records are here, and the log holds only their names.
    sheet: Option<Sheet>,
}

impl Table {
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
    fn of(table: &'static Table) -> Self {
        Self {
            table,
            tail: Tail::of(&table.chunks),
            free: &[],
        }
    }

    /// Adds a row, which starts with `words` and is otherwise zero.
    #[inline]
    fn push(&mut self, words: impl IntoIterator<Item = i64>) -> Result<(u32, Words)> {
        let length = self.table.length.load(Relaxed);
        if self.free.is_empty() {
            self.grow(length)?;
        }
        let row;
        (row, self.free) = self.free.split_at(self.table.width);
        store(row, words);
        self.table.length.store(length + 1, Release);
        Ok((length as u32, row))
    }

    #[cold]
    fn grow(&mut self, length: usize) -> Result<()> {
        let rows = length.min(CHUNK_WORDS / self.table.width).max(2);
        let words = rows * self.table.width;
        let mut chunk = Vec::new();
        if length + rows >= NO_PARENT as usize
            || chunk.try_reserve_exact(words).is_err()
            || !room::exists_to_keep(LINK_BYTES)
        {
            return Err(out_of_memory());
        }
        os::prefault(chunk.spare_capacity_mut());
        chunk.resize_with(words, AtomicI64::default);
        self.free = *self.tail.push(chunk.leak());
        Ok(())
    }
}

#[cold]
pub(super) fn out_of_memory() -> Error {
    Error::new(
        ErrorKind::OutOfMemory,
        "there is no room to record another region; PAPI_HL_AGGREGATE=1 needs far less",
    )
}

/// The values that were read inside a region.
pub(super) struct Reading(Words);

impl Reading {
    /// The number of the region's record.
    pub(super) fn record(&self) -> u32 {
        self.0[0].load(Relaxed) as u32
    }

    pub(super) fn value(&self, index: usize) -> i64 {
        self.0[1 + index].load(Relaxed)
    }
}

impl Log {
    pub(super) fn new(values: usize, aggregate: bool) -> Self {
        Self {
            names: Chain::new(),
            records: Table::new(if aggregate {
                aggregated_words(values)
            } else {
                HEADER + values
            }),
            readings: Table::new(1 + values),
            values,
            threads: AtomicUsize::new(1),
        }
    }

    /// The records that exist now. Ask for their names afterwards.
    pub(super) fn records(&self) -> impl Iterator<Item = Record> + use<> {
        let numbered = (0..).zip(self.records.rows());
        numbered.map(|(number, words)| Record { number, words })
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &'static [u8]> + use<> {
        self.names.iter().map(|name| &**name)
    }

    pub(super) fn readings(&self) -> impl Iterator<Item = Reading> + use<> {
        self.readings.rows().map(Reading)
    }

    pub(super) fn threads(&self) -> usize {
        self.threads.load(Relaxed)
    }
}

impl Writer {
    /// The one writer of an empty log.
    pub(super) fn of(log: &'static Log, sheet: Option<Sheet>) -> Self {
        Self {
            log,
            names: Tail::of(&log.names),
            name_numbers: FxHashMap::default(),
            paths: (log.records.width > HEADER + log.values).then(FxHashMap::default),
            records: Appender::of(&log.records),
            readings: Appender::of(&log.readings),
            sheet,
        }
    }

    /// Notes that another thread writes from now on.
    pub(super) fn change_hands(&mut self) {
        self.log.threads.fetch_add(1, Relaxed);
        self.sheet.iter().for_each(Sheet::change_hands);
    }

    /// Finds or adds the record for a call that begins, and returns it with the log's copy of its
    /// name.
    #[inline]
    pub(super) fn begin(
        &mut self,
        name: &[u8],
        parent: Option<Record>,
    ) -> Result<(Record, &'static [u8])> {
        let (name, name_number) = match self.name_numbers.get_key_value(name) {
            Some((&name, &number)) => (name, number),
            None => self.add_name(name)?,
        };
        let identity = identity(parent, name_number);
        if let Some(paths) = &mut self.paths {
            if let Some(&record) = paths.get(&identity) {
                record.count_beginning();
                return Ok((record, name));
            }
            paths.try_reserve(1).map_err(|_| out_of_memory())?;
        }
        let (number, words) = self.records.push([identity])?;
        let record = Record { number, words };
        if let Some(paths) = &mut self.paths {
            paths.insert(identity, record);
            record.count_beginning();
        }
        Ok((record, name))
    }

    /// Like [`begin`](Self::begin), under `papi stat`. If the sheet has no room, nothing grows.
    pub(super) fn begin_on_sheet(
        &mut self,
        name: &[u8],
        parent: Option<Record>,
        is_range: bool,
    ) -> Option<(Record, &'static [u8])> {
        let identity = |number| identity(parent, number | if is_range { RANGE_BIT } else { 0 });
        let known = (self.name_numbers.get_key_value(name)).map(|(&name, &number)| (name, number));
        let paths = self.paths.as_mut()?;
        if let Some((name, number)) = known
            && let Some(&record) = paths.get(&identity(number))
        {
            record.count_beginning();
            return Some((record, name));
        }
        paths.try_reserve(1).ok()?;
        let (parent, width) = (parent.map(|it| it.number), self.log.records.width);
        let (number, words) = self.sheet.as_mut()?.add(name, parent, width)?;
        let (name, name_number) = known.or_else(|| self.add_name(name).ok())?;
        let record = Record { number, words };
        self.paths.as_mut()?.insert(identity(name_number), record);
        record.count_beginning();
        Some((record, name))
    }

    /// The aggregated records of a name, on every path, but not those of ranges.
    pub(super) fn records_named(&self, name: &[u8]) -> impl Iterator<Item = Record> {
        let number = self.name_numbers.get(name).copied();
        let paths = self.paths.iter().flatten();
        paths.filter_map(move |(&identity, &it)| (Some(identity as u32) == number).then_some(it))
    }

    #[cold]
    fn add_name(&mut self, name: &[u8]) -> Result<(&'static [u8], u32)> {
        let mut copy = Vec::new();
        let fits =
            copy.try_reserve_exact(name.len()).is_ok() && self.name_numbers.try_reserve(1).is_ok();
        if !fits || !room::exists_to_keep(LINK_BYTES) {
            return Err(out_of_memory());
        }
        copy.extend_from_slice(name);
        let (name, number) = (self.names.push(copy.into()), self.name_numbers.len() as u32);
        self.name_numbers.insert(name, number);
        Ok((name, number))
    }

    pub(super) fn add_reading(&mut self, record: Record, values: &[i64]) -> Result<()> {
        let row = std::iter::once(record.number.into()).chain(values.iter().copied());
        self.readings.push(row).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn log_and_writer(aggregate: bool) -> (&'static Log, Writer) {
        let log = Box::leak(Box::new(Log::new(2, aggregate)));
        (log, Writer::of(log, None))
    }

    fn sum(_index: usize, earlier: i64, value: i64) -> i64 {
        earlier + value
    }

    #[test]
    fn records_keep_their_order_and_values_across_chunks() {
        let (log, mut writer) = log_and_writer(false);
        let (outer, _) = writer.begin(b"outer", None).unwrap();
        for call in 1..10_000 {
            let (record, _) = writer.begin(b"inner", Some(outer)).unwrap();
            record.finish(&[call, -call], sum);
        }
        assert_eq!(log.records().count(), 10_000);
        assert_eq!(log.names().collect::<Vec<_>>(), [b"outer", b"inner"]);
        let mut values = [0; 2];
        assert_eq!((outer.load(&mut values), outer.parent()), (0, None));
        for (call, record) in (1..).zip(log.records().skip(1)) {
            assert_eq!((record.load(&mut values), values), (1, [call, -call]));
            assert_eq!((record.name(), record.parent()), (1, Some(0)));
        }
    }

    #[test]
    fn a_reader_never_sees_half_of_an_aggregated_call() {
        const CALLS: i64 = 300_000;
        let (log, mut writer) = log_and_writer(true);
        let (record, _) = writer.begin(b"step", None).unwrap();
        let worker = std::thread::spawn(move || {
            for _ in 0..CALLS {
                writer.begin(b"step", None).unwrap().0.finish(&[1, 3], sum);
            }
        });
        let (mut values, mut calls) = ([0; 2], 0);
        while calls < CALLS {
            calls = record.load(&mut values);
            assert_eq!(values, [calls, 3 * calls]);
        }
        worker.join().unwrap();
        assert_eq!(log.records().count(), 1);
    }
}
