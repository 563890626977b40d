//! The open regions of one thread. Where their values are kept is the business of a [`Destination`].

#![forbid(unsafe_code)]

use std::hash::BuildHasher;

use rpapi_engine::{Error, ErrorKind, Result};
use rpapi_os::fork;
use rustc_hash::FxBuildHasher;

use super::columns::Column;
use super::console;
use super::record::Record;
use super::room::out_of_memory;
use super::sampler::Sampler;

/// How many dropped regions a thread remembers. Those of one name in a row take one place.
const MAX_DROPPED: usize = 4096;

/// Keeps the records of one thread's regions.
pub trait Destination {
    /// The record for a call that begins inside `outer`, and a lasting copy of its name. `None` drops
    /// the call without an error; the destination accounts for that.
    fn begin(&mut self, outer: &[Open], name: &[u8]) -> Result<Option<(Record, &'static [u8])>>;

    /// Takes the values that an open region has so far.
    fn read(&mut self, region: &Open, values: &[i64]) -> Result<()>;

    /// Hears that `region` has outlasted `ended`, in which it began, and is now inside `outer`. It may
    /// give the region another record.
    fn outlast(&mut self, region: &mut Open, ended: &Open, outer: &[Open]);

    /// Hears of an end that matches no region.
    fn unmatched(&mut self) {}
}

/// Says which end closes a region. Except for [`Tag::NAMED`], an end closes the innermost region with
/// its tag, whatever that is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tag(pub u64);

impl Tag {
    /// An end with the region's name.
    pub const NAMED: Self = Self(0);

    /// Stands for the end that a region with this tag and name waits for.
    fn key(self, name: &[u8]) -> u64 {
        FxBuildHasher.hash_one((self, (self == Self::NAMED).then_some(name)))
    }
}

/// A region that has begun and not ended.
#[derive(Clone, Copy)]
pub struct Open {
    /// Where its values will go.
    pub record: Record,
    /// The destination's copy of its name.
    pub name: &'static [u8],
    /// What ends it.
    pub tag: Tag,
}

impl Open {
    #[inline(always)]
    fn is_ended_by(&self, tag: Tag, name: &[u8]) -> bool {
        self.tag == tag && (tag != Tag::NAMED || self.name == name)
    }
}

/// Open regions that the destination has dropped. They are remembered only so that their ends are
/// not taken for another's.
struct Dropped {
    key: u64,
    /// How many recorded regions are open outside them.
    depth: usize,
    count: usize,
}

/// Measures one thread's regions.
pub struct Recorder<D: ?Sized> {
    generation: u64,
    sampler: Sampler,
    /// Whether the counters are to stop when the last open region ends.
    stopping: bool,
    /// Outermost first, as are the next two.
    open: Vec<Open>,
    /// The sample that was taken as each open region began.
    beginnings: Vec<i64>,
    dropped: Vec<Dropped>,
    /// Room for one more sample.
    sample: Box<[i64]>,
    /// The regions that were open when this process was forked. They are its parent's to report.
    inherited: Vec<Open>,
    destination: D,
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
pub fn serve<D: Destination + ?Sized>(
    slot: &mut Option<Box<Recorder<D>>>,
    call: Call,
    name: &[u8],
    new: impl FnOnce(Vec<Open>) -> Result<Box<Recorder<D>>>,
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
        (_, Some(parents)) => parents.leave_to_parent(name),
        (_, None) => Err(console::unmatched(ErrorKind::NotRunning, name)),
    }
}

/// The recorder in a thread's `slot`. If there is none, or only the one from before a fork, `new` makes
/// one, given the regions in which the process was forked.
#[inline(always)]
pub fn current<D: Destination + ?Sized>(
    slot: &mut Option<Box<Recorder<D>>>,
    new: impl FnOnce(Vec<Open>) -> Result<Box<Recorder<D>>>,
) -> Result<&mut Recorder<D>> {
    #[cold]
    fn renew<D: ?Sized>(
        slot: &mut Option<Box<Recorder<D>>>,
        new: impl FnOnce(Vec<Open>) -> Result<Box<Recorder<D>>>,
    ) -> Result<&mut Recorder<D>> {
        rpapi_os::heap::check()?;
        let inherited = slot.as_ref().map(|it| [&*it.inherited, &it.open].concat());
        Ok(slot.insert(new(inherited.unwrap_or_default())?))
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

impl<D> Recorder<D> {
    /// A recorder for the calling thread, in a box so that the destination's type can be erased.
    pub fn new(sampler: Sampler, destination: D, inherited: Vec<Open>) -> Box<Self> {
        Box::new(Self {
            generation: fork::generation(),
            sample: vec![0; sampler.width()].into(),
            sampler,
            stopping: false,
            open: Vec::new(),
            beginnings: Vec::new(),
            dropped: Vec::new(),
            inherited,
            destination,
        })
    }
}

impl<D: Destination + ?Sized> Recorder<D> {
    /// Whether the recorder is this process's own, and not a copy of its parent's.
    #[inline(always)]
    pub fn is_current(&self) -> bool {
        self.generation == fork::generation()
    }

    /// The destination, and the open regions, outermost first.
    pub fn destination(&mut self) -> (&mut D, &[Open]) {
        (&mut self.destination, &self.open)
    }

    /// The events of a sample, which follow its clocks.
    pub fn columns(&self) -> &'static [Column] {
        self.sampler.columns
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
        let dropped = self.dropped.iter().filter(|it| it.key == tag.key(b""));
        let recorded = self.open.iter().filter(|open| open.tag == tag).count();
        recorded + dropped.map(|it| it.count).sum::<usize>()
    }

    /// The counters are read last here and first in [`end`](Self::end), so that a region counts as
    /// little as possible of this work.
    pub fn begin(&mut self, tag: Tag, name: &[u8]) -> Result<()> {
        self.reserve()?;
        let Some((record, name)) = self.destination.begin(&self.open, name)? else {
            self.remember_dropped(tag.key(name));
            return Ok(());
        };
        self.sampler();
        let start = self.beginnings.len();
        self.push(Open { record, name, tag });
        self.sampler.begin(&mut self.beginnings[start..]);
        Ok(())
    }

    /// Has later regions begin inside one that the caller measures itself, until it is
    /// [removed](Self::remove).
    pub fn enclose(&mut self, open: Open) -> Result<()> {
        self.reserve().map(|()| self.push(open))
    }

    /// Makes room for one more open region.
    #[inline(always)]
    fn reserve(&mut self) -> Result<()> {
        let width = self.sample.len();
        if self.open.try_reserve(1).is_err() || self.beginnings.try_reserve(width).is_err() {
            return Err(out_of_memory());
        }
        Ok(())
    }

    #[inline(always)]
    fn push(&mut self, open: Open) {
        self.stopping = false;
        self.open.push(open);
        self.beginnings
            .resize(self.beginnings.len() + self.sample.len(), 0);
    }

    fn read(&mut self, name: &[u8]) -> Result<()> {
        let Some(depth) = self.sample_and_find(Tag::NAMED, name) else {
            return self.leave_to_parent(name);
        };
        let beginning = &self.beginnings[depth * self.sample.len()..];
        self.sampler.subtract(beginning, &mut self.sample);
        self.destination.read(&self.open[depth], &self.sample)
    }

    /// Ends the innermost region that waits for this end, and returns whether there was one.
    pub fn end(&mut self, tag: Tag, name: &[u8]) -> bool {
        let found = self.sample_and_find(tag, name);
        if !self.dropped.is_empty() && self.end_dropped(tag.key(name), found) {
            return true;
        }
        let Some(depth) = found else {
            return self.end_inherited(tag, name);
        };
        let beginning = &self.beginnings[depth * self.sample.len()..];
        (self.sampler).finish(self.open[depth].record, beginning, &mut self.sample);
        self.remove(depth);
        true
    }

    /// Takes a sample, and gives the depth of the innermost region that waits for this end.
    #[inline(always)]
    fn sample_and_find(&mut self, tag: Tag, name: &[u8]) -> Option<usize> {
        if self.open.is_empty() {
            return None;
        }
        self.sampler.end(&mut self.sample);
        (self.open.iter()).rposition(|open| open.is_ended_by(tag, name))
    }

    /// Forgets the open region at `depth`. Those that began inside it stay open.
    #[inline(always)]
    pub fn remove(&mut self, depth: usize) {
        if depth + 1 < self.open.len() || !self.dropped.is_empty() {
            self.move_to_top(depth);
        }
        self.open.pop();
        self.beginnings
            .truncate(self.open.len() * self.sample.len());
        if self.stopping && self.open.is_empty() {
            self.sampler.stop();
        }
    }

    #[cold]
    fn move_to_top(&mut self, depth: usize) {
        let (ended, width) = (self.open[depth], self.sample.len());
        self.open[depth..].rotate_left(1);
        self.beginnings[depth * width..].rotate_left(width);
        for inner in depth..self.open.len() - 1 {
            let (outer, rest) = self.open.split_at_mut(inner);
            self.destination.outlast(&mut rest[0], &ended, outer);
        }
        let dropped = self.dropped.iter_mut().rev();
        (dropped.take_while(|it| it.depth > depth)).for_each(|it| it.depth -= 1);
    }

    #[cold]
    fn remember_dropped(&mut self, key: u64) {
        let (depth, count) = (self.open.len(), 1);
        match self.dropped.last_mut() {
            Some(last) if (last.key, last.depth) == (key, depth) => last.count += 1,
            _ => {
                // The outermost are the likeliest never to end.
                if self.dropped.len() == MAX_DROPPED {
                    self.dropped.drain(..MAX_DROPPED / 2);
                }
                self.dropped.push(Dropped { key, depth, count });
            }
        }
    }

    /// Takes an end for a dropped region, unless the recorded one at `rival` began later.
    #[cold]
    fn end_dropped(&mut self, key: u64, rival: Option<usize>) -> bool {
        let found = self.dropped.iter().rposition(|it| it.key == key);
        let Some(index) = found.filter(|&index| Some(self.dropped[index].depth) > rival) else {
            return false;
        };
        self.dropped[index].count -= 1;
        if self.dropped[index].count == 0 {
            self.dropped.remove(index);
        }
        true
    }

    /// A forked child that returns through the regions that it was forked in does nothing wrong.
    #[cold]
    fn end_inherited(&mut self, tag: Tag, name: &[u8]) -> bool {
        let is_inherited = self.inherited.iter().any(|it| it.is_ended_by(tag, name));
        if !is_inherited {
            self.destination.unmatched();
        }
        is_inherited
    }

    /// Takes an end or a read that matches none of this process's regions.
    #[cold]
    fn leave_to_parent(&self, name: &[u8]) -> Result<()> {
        let mut parents = self.inherited.iter().chain(&self.open);
        if parents.any(|open| open.is_ended_by(Tag::NAMED, name)) {
            return Ok(());
        }
        Err(console::unmatched(ErrorKind::InvalidArgument, name))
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
