//! The default destination of a thread's regions, in the process's own memory. The thread writes it,
//! and any other may read it meanwhile: a program often exits while its workers live, or from a
//! signal handler that interrupted a call.

#![forbid(unsafe_code)]

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use rpapi_engine::Result;
use rpapi_os::pages;
use rpapi_os::process::page_size;
use rpapi_os::sync::{AtomicI64, AtomicUsize};
use rustc_hash::FxHashMap;

use super::chain::{Chain, Tail};
use super::console::{Problem, Quoted};
use super::names::{NameList, Names};
use super::pool::Lease;
use super::record::{HEADER, NO_PARENT, Record, Words, aggregated_words, identity, store};
use super::recorder::{Destination, Open};
use super::room::{self, LINK_BYTES, out_of_memory};

/// Chunks double up to this size, so that a thread with one region takes little memory.
const CHUNK_WORDS: usize = 8192;

pub(super) struct Log {
    names: NameList,
    records: Rows,
    /// Each row is the number of a record, then values.
    readings: Rows,
    /// The number of values in a record or a reading.
    values: usize,
    /// How many threads have written here, one after the other.
    threads: AtomicUsize,
}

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

/// The right to write a log.
pub(super) struct Writer {
    log: &'static Log,
    names: Names,
    /// If calls are aggregated, the record of each pair of a parent and a name.
    paths: Option<FxHashMap<i64, Record>>,
    records: Appender,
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

    /// Adds a row, which starts with `words` and is otherwise zero.
    #[inline]
    fn push(&mut self, words: impl IntoIterator<Item = i64>) -> Result<(u32, Words)> {
        let length = self.list.length.load(Relaxed);
        if self.free.is_empty() {
            self.grow(length)?;
        }
        let row;
        (row, self.free) = self.free.split_at(self.list.width);
        store(row, words);
        self.list.length.store(length + 1, Release);
        Ok((length as u32, row))
    }

    #[cold]
    fn grow(&mut self, length: usize) -> Result<()> {
        let rows = length.min(CHUNK_WORDS / self.list.width).max(2);
        let words = rows * self.list.width;
        let mut chunk = Vec::new();
        if length + rows >= NO_PARENT as usize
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
            records: Rows::new(if aggregate {
                aggregated_words(values)
            } else {
                HEADER + values
            }),
            readings: Rows::new(1 + values),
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
    pub(super) fn of(log: &'static Log) -> Self {
        Self {
            log,
            names: Names::of(&log.names),
            paths: (log.records.width > HEADER + log.values).then(FxHashMap::default),
            records: Appender::of(&log.records),
            readings: Appender::of(&log.readings),
        }
    }

    /// Notes that another thread writes from now on.
    pub(super) fn change_hands(&self) {
        self.log.threads.fetch_add(1, Relaxed);
    }

    /// Finds or adds the record for a call that begins, and returns it with the log's copy of its
    /// name.
    #[inline]
    pub(super) fn begin(
        &mut self,
        name: &[u8],
        parent: Option<Record>,
    ) -> Result<(Record, &'static [u8])> {
        let (name, name_number) = match self.names.find(name) {
            Some(known) => known,
            None => self.names.add(name)?,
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

    pub(super) fn add_reading(&mut self, record: Record, values: &[i64]) -> Result<()> {
        let row = std::iter::once(record.number.into()).chain(values.iter().copied());
        self.readings.push(row).map(drop)
    }
}

impl Destination for Lease<Writer> {
    fn begin(&mut self, outer: &[Open], name: &[u8]) -> Result<Option<(Record, &'static [u8])>> {
        Writer::begin(self, name, outer.last().map(|open| open.record)).map(Some)
    }

    fn read(&mut self, region: &Open, values: &[i64]) -> Result<()> {
        if self.paths.is_none() {
            return self.add_reading(region.record, values);
        }
        static DROPPED: Problem = Problem::new();
        DROPPED.name(format_args!(
            "reads inside a region, as of {}, are not reported with PAPI_HL_AGGREGATE",
            Quoted(region.name)
        ));
        Ok(())
    }

    fn outlast(&mut self, region: &mut Open, ended: &Open, _outer: &[Open]) {
        static OVERLAP: Problem = Problem::new();
        OVERLAP.name(format_args!(
            "region {} ended before region {}, which began inside it; each is measured from its \
             own beginning to its own end",
            Quoted(ended.name),
            Quoted(region.name)
        ));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn log_and_writer(aggregate: bool) -> (&'static Log, Writer) {
        let log = Box::leak(Box::new(Log::new(2, aggregate)));
        (log, Writer::of(log))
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
