//! The open regions of one thread.

#![forbid(unsafe_code)]

use std::hash::BuildHasher;
use std::ops::Range;

use rpapi_engine::{Error, ErrorKind, Result};
use rpapi_os::fork;
use rpapi_os::stderr::warn;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::calls::Row;
use super::console::{self, Quoted};
use super::dropped::Dropped;
use super::paths::Path;
use super::pool::Lease;
use super::record::Record;
use super::room::out_of_memory;
use super::sampler::Sampler;
use super::table::{Loss, MAX_DEPTH};
use super::writer::Writer;

/// When no more regions can be open, those at these depths are given up. They have probably lost their ends: the
/// outermost are the program's frame, and the innermost its present work.
const GIVEN_UP: Range<usize> = MAX_DEPTH - 48..MAX_DEPTH - 32;
/// So many open regions are searched without ado.
const FEW: usize = 32;
/// With more regions than this open at exit, a loop has lost their ends, and they would nest as deep in the report.
const MAX_ENDED_AT_EXIT: usize = 256;

/// Says which end closes a region. Except for [`Tag::NAMED`], an end closes the innermost region with
/// its tag, whatever that is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tag(pub u64);

impl Tag {
    /// An end with the region's name.
    pub const NAMED: Self = Self(0);
    /// From here on, tags are for regions that any thread may end. They have records of their own.
    pub const FIRST_SHARED: Self = Self(1 << 63);

    /// Whether it is one of those.
    #[inline(always)]
    pub fn is_shared(self) -> bool {
        self.0 >= Self::FIRST_SHARED.0
    }

    /// Stands for the end that a region with this tag and name waits for.
    fn key(self, name: &[u8]) -> u64 {
        FxBuildHasher.hash_one((self, (self == Self::NAMED).then_some(name)))
    }
}

/// A region that has begun and not ended.
#[derive(Clone, Copy)]
pub struct Open {
    /// Its name and its totals.
    pub path: &'static Path,
    /// What ends it.
    pub tag: Tag,
    /// The number and the place of this call, if calls are kept.
    pub(super) call: u32,
    pub(super) row: Row,
    /// Whether its key has been added to those that [may be open](Recorder::may_be_open).
    is_indexed: bool,
}

impl Open {
    #[inline(always)]
    pub(super) fn new(path: &'static Path, tag: Tag, call: u32, row: Row) -> Self {
        Self {
            path,
            tag,
            call,
            row,
            is_indexed: false,
        }
    }

    #[inline(always)]
    fn is_ended_by(&self, tag: Tag, name: &[u8]) -> bool {
        self.tag == tag && (tag != Tag::NAMED || self.path.is_named(name))
    }

    fn key(&self) -> u64 {
        self.tag.key(&self.path.name)
    }
}

/// Has the region with a shared tag end in another record, unless it is too late for that.
pub type MoveShared = fn(Tag, Record<'static>) -> bool;

/// Measures one thread's regions.
pub struct Recorder {
    generation: u64,
    sampler: Sampler,
    /// Whether the counters are to stop when the last open region ends.
    stopping: bool,
    /// Outermost first.
    open: Vec<Open>,
    /// How many may be open.
    limit: usize,
    /// How many may be open before `open` and `beginnings` must grow, or the limit is reached.
    room: usize,
    /// The sample that was taken as each open region began.
    beginnings: Vec<i64>,
    /// Room for one more sample.
    sample: Box<[i64]>,
    dropped: Dropped,
    /// The keys of all open regions that are indexed, and perhaps of some that have ended. With them a misspelt end,
    /// which leaves one more region open each time, need not search all.
    may_be_open: FxHashSet<u64>,
    /// The regions that were open when this process was forked. They are its parent's to report.
    inherited: Vec<Open>,
    writer: Lease<Writer>,
    /// It must be set before a region is [enclosed](Self::enclose).
    pub move_shared: MoveShared,
}

/// One of PAPI's calls on regions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
#[allow(missing_docs, reason = "the functions of `regions` describe them")]
pub enum Call {
    Begin,
    Read,
    End,
    Stop,
}

/// Makes a call on the recorder in a thread's `slot`. For a beginning, it gets one as [`current`] does.
#[inline(always)]
pub fn serve(
    slot: &mut Option<Box<Recorder>>,
    call: Call,
    name: &[u8],
    new: impl FnOnce() -> Result<Box<Recorder>>,
) -> Result<()> {
    match (call, slot.as_deref_mut()) {
        (Call::Begin, _) => current(slot, new)?.begin(Tag::NAMED, name),
        (Call::Read, Some(recorder)) if recorder.is_current() => recorder.read(name),
        (Call::End, Some(recorder)) if recorder.is_current() => {
            let unmatched = || console::unmatched(ErrorKind::InvalidArgument, name);
            (recorder.end(Tag::NAMED, name).then_some(())).ok_or_else(unmatched)
        }
        (Call::Stop, Some(recorder)) if recorder.is_current() => recorder.stop(),
        (Call::Stop, _) => Err(not_counting()),
        (_, Some(parents)) => leave_to_parent(parents.inherited.iter().chain(&parents.open), name),
        (_, None) => Err(console::unmatched(ErrorKind::NotRunning, name)),
    }
}

/// The recorder in a thread's `slot`. If there is none, or only the one from before a fork, `new` makes one.
#[inline(always)]
pub fn current(
    slot: &mut Option<Box<Recorder>>,
    new: impl FnOnce() -> Result<Box<Recorder>>,
) -> Result<&mut Recorder> {
    #[cold]
    #[inline(never)]
    fn renew(
        slot: &mut Option<Box<Recorder>>,
        new: impl FnOnce() -> Result<Box<Recorder>>,
    ) -> Result<&mut Recorder> {
        rpapi_os::heap::check()?;
        let mut recorder = new()?;
        if let Some(parents) = slot {
            recorder.inherited = [&*parents.inherited, &parents.open].concat();
        }
        Ok(slot.insert(recorder))
    }
    if slot.as_ref().is_some_and(|it| it.is_current()) {
        return Ok(slot.as_mut().expect("it was just seen"));
    }
    renew(slot, new)
}

pub(super) fn not_counting() -> Error {
    let message = "this thread's regions are not counting; begin a region first";
    Error::new(ErrorKind::NotRunning, message)
}

/// Takes an end or a read that matches none of this process's regions, given those in which it was forked.
#[cold]
fn leave_to_parent<'a>(mut parents: impl Iterator<Item = &'a Open>, name: &[u8]) -> Result<()> {
    match parents.any(|open| open.is_ended_by(Tag::NAMED, name)) {
        true => Ok(()),
        false => Err(console::unmatched(ErrorKind::InvalidArgument, name)),
    }
}

impl Recorder {
    /// A recorder for the calling thread.
    pub(super) fn new(sampler: Sampler, writer: Lease<Writer>) -> Box<Self> {
        Box::new(Self {
            generation: fork::generation(),
            sample: vec![0; sampler.width()].into(),
            sampler,
            stopping: false,
            open: Vec::new(),
            limit: writer.table().map_or(usize::MAX, |_| MAX_DEPTH),
            room: 0,
            beginnings: Vec::new(),
            dropped: Dropped::default(),
            may_be_open: FxHashSet::default(),
            inherited: Vec::new(),
            writer,
            move_shared: |_, _| false,
        })
    }

    /// Whether the recorder is this process's own, and not a copy of its parent's.
    #[inline(always)]
    pub fn is_current(&self) -> bool {
        self.generation == fork::generation()
    }

    /// The writer, and the open regions, outermost first.
    pub fn parts(&mut self) -> (&mut Writer, &[Open]) {
        (&mut self.writer, &self.open)
    }

    /// The thread's sampler, with its counters started if they can be.
    #[inline(always)]
    pub fn sampler(&mut self) -> &Sampler {
        if self.open.is_empty() {
            self.sampler.start();
        }
        &self.sampler
    }

    /// How many regions with this tag are open, recorded or not.
    pub fn depth_of(&self, tag: Tag) -> usize {
        let recorded = self.open.iter().filter(|open| open.tag == tag).count();
        recorded + self.dropped.count(tag.key(b""))
    }

    /// Makes the call if it is like nearly all in a loop: it needs no memory and no search, and cannot fail. If this
    /// returns false, nothing has changed.
    #[inline(always)]
    pub(super) fn serve_usual(&mut self, call: Call, name: &[u8]) -> bool {
        if !self.is_current() || !self.sampler.is_simple() {
            return false;
        }
        // For up to three events the compiler then unrolls the loops, which take a fifth of the time.
        match self.sample.len() {
            2 => self.serve_with_width(2, call, name),
            3 => self.serve_with_width(3, call, name),
            4 => self.serve_with_width(4, call, name),
            width => self.serve_with_width(width, call, name),
        }
    }

    #[inline(always)]
    fn serve_with_width(&mut self, width: usize, call: Call, name: &[u8]) -> bool {
        let (depth, innermost) = (self.open.len(), self.open.last());
        match (call, innermost) {
            (Call::Begin, _) if depth < self.room => {
                let Some(open) = self.writer.begin_as_expected(innermost, name, width) else {
                    return false;
                };
                self.enclose(open);
                (self.sampler).take_simply(&mut self.beginnings[depth * width..][..width]);
            }
            (Call::End, Some(open))
                if open.is_ended_by(Tag::NAMED, name) && self.dropped.is_empty() =>
            {
                let (path, end) = (open.path, &mut self.sample[..width]);
                self.sampler.take_simply(end);
                let beginning = &self.beginnings[(depth - 1) * width..][..width];
                (self.sampler).finish_call(&path.record, open.row, beginning, end);
                self.open.pop();
                self.writer.save(path);
                self.stop_if_due();
            }
            _ => return false,
        }
        true
    }

    /// The counters are read last here and first in [`end`](Self::end), so that a region counts as
    /// little as possible of this work.
    pub fn begin(&mut self, tag: Tag, name: &[u8]) -> Result<()> {
        self.reserve()?;
        let (depth, width) = (self.open.len(), self.sample.len());
        let Some(open) = self.writer.begin(self.open.last(), tag, name)? else {
            self.dropped.add(tag.key(name), depth, false);
            return Ok(());
        };
        self.sampler();
        self.enclose(open);
        (self.sampler).begin(&mut self.beginnings[depth * width..][..width]);
        Ok(())
    }

    /// Makes room for one more open region.
    #[inline(always)]
    pub fn reserve(&mut self) -> Result<()> {
        match self.open.len() < self.room {
            true => Ok(()),
            false => self.make_room(),
        }
    }

    #[cold]
    #[inline(never)]
    fn make_room(&mut self) -> Result<()> {
        if self.room == self.limit {
            self.give_up_some();
            return Ok(());
        }
        let room = (2 * self.room).max(4).min(self.limit);
        let (more, width) = (room - self.room, self.sample.len());
        let reserved = self.open.try_reserve_exact(more);
        (reserved.and(self.beginnings.try_reserve_exact(more * width)))
            .map_err(|_| out_of_memory())?;
        self.beginnings.resize(room * width, 0);
        self.room = room;
        Ok(())
    }

    /// They stay unfinished. If their ends come after all, those are counted as lost.
    fn give_up_some(&mut self) {
        let keys = self.open[GIVEN_UP].iter().map(Open::key);
        self.dropped.give_up(GIVEN_UP, keys);
        self.close_up(GIVEN_UP);
    }

    /// Has later regions begin inside `open`, until it is ended or [removed](Self::remove). There must be
    /// [room](Self::reserve).
    #[inline(always)]
    pub fn enclose(&mut self, open: Open) {
        self.stopping = false;
        self.open.push(open);
    }

    fn read(&mut self, name: &[u8]) -> Result<()> {
        let Some(depth) = self.sample_and_find(Tag::NAMED, name) else {
            return leave_to_parent(self.inherited.iter(), name);
        };
        let beginning = &self.beginnings[depth * self.sample.len()..];
        self.sampler.subtract(beginning, &mut self.sample);
        self.writer.read(&self.open[depth], &self.sample)
    }

    /// Ends the innermost region that waits for this end, and returns whether there was one.
    #[inline(always)]
    pub fn end(&mut self, tag: Tag, name: &[u8]) -> bool {
        let found = self.sample_and_find(tag, name);
        if !self.dropped.is_empty() && self.end_dropped(tag, name, found) {
            return true;
        }
        let Some(depth) = found else {
            return self.end_inherited(tag, name);
        };
        let (Open { path, row, .. }, width) = (self.open[depth], self.sample.len());
        let beginning = &self.beginnings[depth * width..][..width];
        (self.sampler).finish_call(&path.record, row, beginning, &mut self.sample);
        self.writer.save(path);
        self.remove(depth);
        true
    }

    /// Ends every open region, as the thread exits the process, and says so.
    pub(super) fn end_at_exit(&mut self) {
        let count = self.open.len();
        if !self.is_current() || !(1..=MAX_ENDED_AT_EXIT).contains(&count) {
            return;
        }
        let outermost = Quoted(&self.open[0].path.name);
        for depth in (0..count).rev() {
            let Open { path, tag, .. } = self.open[depth];
            self.end(tag, &path.name);
        }
        warn(&match count - 1 {
            0 => format!("region {outermost} was left open, and is measured until the exit"),
            more => format!(
                "region {outermost} and {more} more were left open, and are measured until the exit"
            ),
        });
    }

    /// Takes a sample, and gives the depth of the innermost region that waits for this end.
    #[inline(always)]
    fn sample_and_find(&mut self, tag: Tag, name: &[u8]) -> Option<usize> {
        let innermost = self.open.last()?;
        self.sampler.end(&mut self.sample);
        match innermost.is_ended_by(tag, name) {
            true => Some(self.open.len() - 1),
            false => self.search(tag, name),
        }
    }

    #[cold]
    #[inline(never)]
    fn search(&mut self, tag: Tag, name: &[u8]) -> Option<usize> {
        let find = |open: &[Open]| open.iter().rposition(|it| it.is_ended_by(tag, name));
        if self.open.len() <= FEW || self.limit == MAX_DEPTH {
            return find(&self.open);
        }
        let new = self.open.iter_mut().rev().take_while(|it| !it.is_indexed);
        for open in new {
            if self.may_be_open.try_reserve(1).is_err() {
                self.open.iter_mut().for_each(|it| it.is_indexed = false);
                return find(&self.open);
            }
            self.may_be_open.insert(open.key());
            open.is_indexed = true;
        }
        let key = tag.key(name);
        let found = self.may_be_open.contains(&key).then(|| find(&self.open))?;
        if found.is_none() && self.open.iter().all(|it| it.key() != key) {
            self.may_be_open.remove(&key);
        }
        found
    }

    /// Forgets the open region at `depth`. Those that began inside it stay open.
    #[inline(always)]
    pub fn remove(&mut self, depth: usize) {
        if depth + 1 < self.open.len() || !self.dropped.is_empty() {
            self.dropped.close_up(depth);
            self.close_up(depth..depth + 1);
        } else {
            self.open.pop();
        }
        self.stop_if_due();
    }

    #[inline(always)]
    fn stop_if_due(&mut self) {
        if self.stopping && self.open.is_empty() {
            self.sampler.stop();
        }
    }

    /// Takes out the open regions at some depths.
    #[cold]
    #[inline(never)]
    fn close_up(&mut self, depths: Range<usize>) {
        let (ended, width) = (self.open[depths.start], self.sample.len());
        let inner = depths.end * width..self.open.len() * width;
        self.beginnings.copy_within(inner, depths.start * width);
        self.open.drain(depths.clone());
        for depth in depths.start..self.open.len() {
            let (outer, rest) = self.open.split_at_mut(depth);
            let tag = rest[0].tag;
            let accept = |record| !tag.is_shared() || (self.move_shared)(tag, record);
            (self.writer).outlast(&mut rest[0], &ended, outer.last(), accept);
        }
    }

    /// Takes an end for a dropped region, unless the recorded one at `rival` began later.
    #[cold]
    #[inline(never)]
    fn end_dropped(&mut self, tag: Tag, name: &[u8], rival: Option<usize>) -> bool {
        let was_given_up = self.dropped.end(tag.key(name), rival);
        if was_given_up == Some(true) {
            self.writer.count_loss(Loss::TooDeep);
        }
        was_given_up.is_some()
    }

    /// A forked child that returns through the regions that it was forked in does nothing wrong.
    #[cold]
    #[inline(never)]
    fn end_inherited(&mut self, tag: Tag, name: &[u8]) -> bool {
        let is_inherited = self.inherited.iter().any(|it| it.is_ended_by(tag, name));
        if !is_inherited {
            self.writer.count_loss(Loss::Unmatched);
        }
        is_inherited
    }

    fn stop(&mut self) -> Result<()> {
        if self.open.is_empty() {
            self.sampler.stop();
        }
        match std::mem::replace(&mut self.stopping, true) {
            true => Err(not_counting()),
            false => Ok(()),
        }
    }
}
