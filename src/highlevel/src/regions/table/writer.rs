//! One thread's part of the table: a record for each path of nested regions.
//!
//! Regions may overlap. When one ends before those that began inside it, they move up to its parent,
//! so that no child outlasts its parent. A call that finds no room is dropped, and counted as lost.

#![forbid(unsafe_code)]

use std::sync::atomic::Ordering::Relaxed;

use rpapi_engine::Result;
use rpapi_os::sync::AtomicI64;
use rpapi_os::thread;
use rustc_hash::FxHashMap;

use super::layout::{self, Kind, Loss, Table};
use crate::regions::names::{NameList, Names};
use crate::regions::pool::Lease;
use crate::regions::record::{self, Record};
use crate::regions::recorder::{Destination, Open};

/// How deeply regions nest.
pub const MAX_DEPTH: usize = 256;
/// What one thread's paths may take, so that one which makes up names without end leaves room for
/// the others. It bounds the thread's index of those paths too.
const SHARE_BYTES: usize = layout::BYTES / 2;
/// Set in the name's number of a record that other threads write, to keep it apart from the thread's own.
const ANY_THREAD: u32 = 1 << 31;

/// The destination of one thread's regions.
pub struct Writer(pub(super) Lease<Paths>);

pub(super) struct Paths {
    table: &'static Table,
    /// The thread's entry, and its live word. `None` if the table had no room.
    entry: Option<(u32, &'static [AtomicI64])>,
    /// What is left of the thread's share.
    room: usize,
    record_words: usize,
    names: Names,
    /// The record of each pair of a parent and a name.
    records: FxHashMap<i64, Record>,
}

impl Paths {
    /// Enters the calling thread below the entry of its process. A sample has `width` values.
    pub(super) fn new(
        table: &'static Table,
        process: Option<u32>,
        names: &'static NameList,
        width: usize,
    ) -> Self {
        let numbers = process.map(|process| [process.into(), thread::kernel_id().into()]);
        Self {
            table,
            entry: numbers.and_then(|numbers| table.append(Kind::Thread, numbers, b"", 1)),
            room: SHARE_BYTES,
            record_words: record::aggregated_words(width),
            names: Names::of(names),
            records: FxHashMap::default(),
        }
    }

    /// Notes that another thread writes from now on.
    pub(super) fn change_hands(&self) {
        if let Some((_, successors)) = self.entry {
            successors[0].fetch_add(1, Relaxed);
        }
    }

    /// Counts a beginning in the record of a path. If that is new and finds no room, nothing grows.
    fn begin(
        &mut self,
        outer: &[Open],
        name: &[u8],
        any_thread: bool,
    ) -> Option<(Record, &'static [u8])> {
        let parent = outer.last().map(|open| open.record);
        let key = |name| record::identity(parent, name | if any_thread { ANY_THREAD } else { 0 });
        let known = self.names.find(name);
        if let Some((name, name_number)) = known
            && let Some(&record) = self.records.get(&key(name_number))
        {
            record.count_beginning();
            return Some((record, name));
        }
        self.records.try_reserve(1).ok()?;
        let numbers = [self.entry?.0, parent.map_or(0, |it| it.number)].map(i64::from);
        let bytes = 8 * layout::size(name.len(), self.record_words);
        self.room = self.room.checked_sub(bytes)?;
        let (number, words) =
            (self.table).append(Kind::Region, numbers, name, self.record_words)?;
        let (name, name_number) = known.or_else(|| self.names.add(name).ok())?;
        let record = Record { number, words };
        self.records.insert(key(name_number), record);
        record.count_beginning();
        Some((record, name))
    }
}

impl Writer {
    /// The table that it writes to.
    pub fn table(&self) -> &'static Table {
        self.0.table
    }

    /// As [`Destination::begin`]. With `any_thread` the record is one of a separate kind, which the caller
    /// may let other threads finish, one at a time.
    pub fn begin_call(
        &mut self,
        outer: &[Open],
        name: &[u8],
        any_thread: bool,
    ) -> Option<(Record, &'static [u8])> {
        let (found, loss) = match outer.len() {
            MAX_DEPTH.. => (None, Loss::TooDeep),
            _ => (self.0.begin(outer, name, any_thread), Loss::NoRoom),
        };
        if found.is_none() {
            self.table().count_loss(loss);
        }
        found
    }

    /// Has `region` end in the record of its path inside `outer`, if there is room and `accept` agrees.
    pub fn move_call(
        &mut self,
        region: &mut Open,
        outer: &[Open],
        any_thread: bool,
        accept: impl FnOnce(Record) -> bool,
    ) {
        if let Some((mut record, _)) = self.0.begin(outer, region.name, any_thread) {
            if accept(record) {
                std::mem::swap(&mut record, &mut region.record);
            }
            record.take_back_beginning();
        }
    }

    /// The records of a name on every path, but not those that any thread may finish.
    pub fn records_named(&self, name: &[u8]) -> impl Iterator<Item = Record> {
        let number = self.0.names.find(name).map(|(_, number)| number);
        let records = self.0.records.iter();
        records.filter_map(move |(&key, &record)| (Some(key as u32) == number).then_some(record))
    }
}

impl Destination for Writer {
    fn begin(&mut self, outer: &[Open], name: &[u8]) -> Result<Option<(Record, &'static [u8])>> {
        Ok(self.begin_call(outer, name, false))
    }

    fn read(&mut self, _region: &Open, _values: &[i64]) -> Result<()> {
        self.table().count_loss(Loss::Reading);
        Ok(())
    }

    fn outlast(&mut self, region: &mut Open, _ended: &Open, outer: &[Open]) {
        self.move_call(region, outer, false, |_| true);
    }

    fn unmatched(&mut self) {
        self.table().count_loss(Loss::Unmatched);
    }
}
