//! What one thread has recorded, and the right to add to it.

#![forbid(unsafe_code)]

use std::sync::atomic::AtomicI64 as Count;
use std::sync::atomic::Ordering::Relaxed;

use rpapi_engine::Result;
use rpapi_os::sync::AtomicI64;

use super::calls::{Calls, Log, Row};
use super::chain::Chain;
use super::console::{Problem, Quoted};
use super::journal::Saver;
use super::paths::{Path, Paths, Store, TOP};
use super::record::Record;
use super::recorder::{Open, Tag};
use super::room::out_of_memory;
use super::table::{Loss, Table};

/// It outlasts the thread, and any other may read it meanwhile.
pub(super) struct Written {
    pub(super) paths: Chain<Path>,
    /// `None` if calls are only added up.
    pub(super) calls: Option<Calls>,
    /// How many threads have written it, one after the other.
    pub(super) threads: Count,
    /// Takes the values of each call if those are not kept.
    scratch: Box<[AtomicI64]>,
}

/// The one writer of a thread's records.
pub struct Writer {
    written: &'static Written,
    paths: Paths,
    log: Option<Log>,
    saver: Option<Saver>,
}

impl Written {
    /// For samples of `width` values.
    pub(super) fn new(width: usize, keeps_calls: bool) -> Self {
        let scratch = (0..width).filter(|_| !keeps_calls);
        Self {
            paths: Chain::new(),
            calls: keeps_calls.then(|| Calls::new(width)),
            threads: Count::new(1),
            scratch: scratch.map(|_| AtomicI64::new(0)).collect(),
        }
    }
}

impl Writer {
    /// Enters the calling thread in `store`.
    pub(super) fn new(written: &'static Written, store: Store, width: usize) -> Self {
        Self {
            written,
            paths: Paths::new(store, &written.paths, width),
            log: written.calls.as_ref().map(Log::of),
            saver: match store {
                Store::Journal(journal) if journal.needs_saving() => Some(Saver::new(journal)),
                _ => None,
            },
        }
    }

    /// Notes that another thread writes from now on.
    pub(super) fn change_hands(&self) {
        self.written.threads.fetch_add(1, Relaxed);
        self.paths.change_hands();
    }

    /// The shared table, if that is where the records are.
    pub(super) fn table(&self) -> Option<&'static Table> {
        match self.paths.store {
            Store::Table(table, _) => Some(table),
            Store::Journal(_) => None,
        }
    }

    /// Tells the reader of the shared table, if there is one.
    pub fn count_loss(&self, loss: Loss) {
        if let Some(table) = self.table() {
            table.count_loss(loss);
        }
    }

    /// Begins a call inside `outer`. One that finds no room in the table is dropped, and counted as lost.
    #[inline(always)]
    pub fn begin(&mut self, outer: Option<&Open>, tag: Tag, name: &[u8]) -> Result<Option<Open>> {
        let Some(path) = self
            .paths
            .child(outer.map(|it| it.path), name, tag.is_shared())
        else {
            self.count_loss(Loss::NoRoom);
            return self.table().map(|_| None).ok_or_else(out_of_memory);
        };
        let (call, row) = match &mut self.log {
            Some(log) => log.begin(outer.map_or(TOP, |it| it.call), path.number)?,
            None => (0, Row(&self.written.scratch)),
        };
        path.record.count_beginning();
        Ok(Some(Open::new(path, tag, call, row)))
    }

    /// Like [`begin`](Self::begin) for a named region, if its path is the expected one and there is room already.
    #[inline(always)]
    pub(super) fn begin_as_expected(
        &mut self,
        outer: Option<&Open>,
        name: &[u8],
        width: usize,
    ) -> Option<Open> {
        let path = self.paths.expected(outer.map(|it| it.path), name)?;
        let (call, row) = match &mut self.log {
            Some(log) => log.begin_if_room(outer.map_or(TOP, |it| it.call), path.number, width)?,
            None => (0, Row(&self.written.scratch)),
        };
        self.paths.step_to(path);
        path.record.count_beginning();
        Some(Open::new(path, Tag::NAMED, call, row))
    }

    /// Hears that a call of `path` has ended.
    #[inline(always)]
    pub(super) fn save(&mut self, path: &'static Path) {
        if let Some(saver) = &mut self.saver {
            saver.note(path);
        }
    }

    /// Takes the values that an open region has so far.
    pub(super) fn read(&mut self, region: &Open, values: &[i64]) -> Result<()> {
        static DROPPED: Problem = Problem::new();
        match (self.table(), &mut self.log) {
            (_, Some(log)) => return log.add_reading(region.call, values),
            (Some(table), None) => table.count_loss(Loss::Reading),
            (None, None) => DROPPED.name(format_args!(
                "reads inside a region, as of {}, are not reported with PAPI_HL_AGGREGATE",
                Quoted(&region.path.name)
            )),
        }
        Ok(())
    }

    /// Hears that `region` has outlasted `ended`, in which it began, and is now inside `outer`. In the table it
    /// then ends in the record of its new path, so that no child outlasts its parent, if there is room and
    /// `accept` agrees.
    pub(super) fn outlast(
        &mut self,
        region: &mut Open,
        ended: &Open,
        outer: Option<&Open>,
        accept: impl FnOnce(Record<'static>) -> bool,
    ) {
        if self.table().is_none() {
            static OVERLAP: Problem = Problem::new();
            return OVERLAP.name(format_args!(
                "region {} ended before region {}, which began inside it; each is measured from its \
                 own beginning to its own end",
                Quoted(&ended.path.name),
                Quoted(&region.path.name)
            ));
        }
        let (outer, is_shared) = (outer.map(|it| it.path), region.tag.is_shared());
        if let Some(mut path) = self.paths.child(outer, &region.path.name, is_shared) {
            path.record.count_beginning();
            if accept(path.record) {
                std::mem::swap(&mut path, &mut region.path);
            }
            path.record.take_back_beginning();
        }
    }

    /// The records of a name on every path, but not those that any thread may finish.
    pub fn records_named(&self, name: &[u8]) -> impl Iterator<Item = Record<'static>> {
        let paths = self.paths.all().filter(move |path| *path.name == *name);
        paths.map(|path| path.record)
    }
}
