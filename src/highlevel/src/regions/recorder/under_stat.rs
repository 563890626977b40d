//! What a recorder does under `papi stat`, where markers of several kinds make one tree.
//!
//! Regions may overlap there. When one ends before those that began inside it, they move up to its
//! parent, so that no child outlasts its parent. A region that finds no room is counted as lost, and
//! is remembered only so that its end is not taken for another's.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::{Open, Recorder};
use crate::Result;
use crate::regions::columns::{self, Column};
use crate::regions::record::Record;
use crate::regions::stat::ledger::{Loss, MAX_DEPTH};
use crate::regions::stat::probe::Probe;
use crate::regions::stat::ranges::{self, Ticket};

/// Ranges may be many at once, as for requests in flight. Beyond this many, or beside one of the
/// same name, a range is a sibling of the others and encloses nothing.
const MAX_NESTED_RANGES: usize = 8;
/// How many lost regions a thread remembers. Those of one name in a row take one place.
const MAX_LOST: usize = 4096;

/// What ends a region.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::regions) struct Tag(usize);

impl Tag {
    /// An end with its name.
    pub(in crate::regions) const NAMED: Self = Self(0);
    /// An end with its number, on any thread.
    const RANGE: Self = Self(1);

    /// A pop of NVTX's domain with this handle.
    pub(in crate::regions) fn of_domain<T>(handle: *const T) -> Self {
        Self(handle.addr().saturating_add(2))
    }

    /// Stands for the end that a region with this tag and name waits for.
    fn key(self, name: &[u8]) -> u64 {
        FxBuildHasher.hash_one((self, (self == Self::NAMED).then_some(name)))
    }
}

pub(super) struct UnderStat {
    probe: Probe,
    /// One for each open region that is a range, in the same order.
    tickets: Vec<Ticket>,
    /// The regions that are open but not recorded, outermost first.
    lost: Vec<Lost>,
}

struct Lost {
    key: u64,
    /// How many recorded regions are open outside it.
    depth: usize,
    count: usize,
}

impl UnderStat {
    pub(super) fn new(probe: Probe) -> Self {
        Self {
            probe,
            tickets: Vec::with_capacity(MAX_NESTED_RANGES),
            lost: Vec::new(),
        }
    }

    pub(super) fn lose(&self, loss: Loss) {
        self.probe.process.ledger.count_loss(loss);
    }
}

impl Recorder {
    pub(in crate::regions) fn is_under_stat(&self) -> bool {
        self.stat.is_some()
    }

    fn stat(&mut self) -> &mut UnderStat {
        self.stat.as_mut().expect("the caller has checked")
    }

    #[inline(never)]
    pub(in crate::regions) fn begin_tagged(&mut self, name: &[u8], tag: Tag) -> Result<()> {
        self.forget_ended_ranges();
        self.reserve()?;
        let Some((record, name)) = self.record_at(self.open.len(), name, tag) else {
            self.remember_lost(tag.key(name));
            return Ok(());
        };
        let (probe, start) = (self.stat().probe, self.beginnings.len());
        self.push(Open { record, name, tag });
        probe.begin(&mut self.counters, &mut self.beginnings[start..]);
        Ok(())
    }

    /// Begins a call inside the first `depth` open regions, or counts it as lost.
    fn record_at(
        &mut self,
        depth: usize,
        name: &[u8],
        tag: Tag,
    ) -> Option<(Record, &'static [u8])> {
        if depth >= MAX_DEPTH {
            self.stat().lose(Loss::TooDeep);
            return None;
        }
        if self.open.is_empty() && !self.counters.is_sound() {
            let columns = self.stat().probe.of_threads();
            self.counters.start(columns);
        }
        let parent = self.open[..depth].last().map(|open| open.record);
        let found = self.writer.begin_on_sheet(name, parent, tag == Tag::RANGE);
        if found.is_none() {
            self.stat().lose(Loss::NoRoom);
        }
        found
    }

    fn remember_lost(&mut self, key: u64) {
        let (depth, lost) = (self.open.len(), &mut self.stat().lost);
        match lost.last_mut() {
            Some(last) if (last.key, last.depth) == (key, depth) => last.count += 1,
            _ => {
                // The outermost are the likeliest never to end.
                if lost.len() == MAX_LOST {
                    lost.drain(..MAX_LOST / 2);
                }
                let count = 1;
                lost.push(Lost { key, depth, count });
            }
        }
    }

    /// Ends the innermost region of this name, and returns whether there was one.
    pub(in crate::regions) fn end_named(&mut self, name: &[u8]) -> bool {
        self.end_tagged(name, Tag::NAMED)
    }

    /// Ends the innermost region of an NVTX domain, and returns whether there was one.
    pub(in crate::regions) fn pop(&mut self, tag: Tag) -> bool {
        self.end_tagged(b"", tag)
    }

    #[inline(never)]
    fn end_tagged(&mut self, name: &[u8], tag: Tag) -> bool {
        let probe = self.stat().probe;
        if !self.open.is_empty() {
            probe.end(&mut self.counters, &mut self.sample);
        }
        self.forget_ended_ranges();
        let matches = |open: &Open| open.tag == tag && (tag != Tag::NAMED || open.name == name);
        let found = self.open.iter().rposition(matches);
        if !self.stat().lost.is_empty() && self.end_lost(tag.key(name), found) {
            return true;
        }
        let Some(depth) = found else {
            // A forked child may return through the regions that it was forked in.
            let is_inherited = self.inherited.iter().any(matches);
            if !is_inherited {
                self.stat().lose(Loss::Unmatched);
            }
            return is_inherited;
        };
        let beginning = &self.beginnings[depth * self.sample.len()..];
        columns::subtract(self.columns, beginning, &mut self.sample);
        (self.open[depth].record).finish(&self.sample, columns::merger(self.columns));
        self.remove(depth);
        true
    }

    /// Takes an end for a lost region, unless the recorded one at `rival` began later.
    fn end_lost(&mut self, key: u64, rival: Option<usize>) -> bool {
        let lost = &mut self.stat().lost;
        let found = lost.iter().rposition(|lost| lost.key == key);
        let Some(index) = found.filter(|&index| Some(lost[index].depth) > rival) else {
            return false;
        };
        lost[index].count -= 1;
        if lost[index].count == 0 {
            lost.remove(index);
        }
        true
    }

    /// Forgets the open region at `depth`, and moves up those inside it.
    fn remove(&mut self, depth: usize) {
        let width = self.sample.len();
        self.open.remove(depth);
        self.beginnings.drain(depth * width..(depth + 1) * width);
        let lost = self.stat().lost.iter_mut().rev();
        (lost.take_while(|lost| lost.depth > depth)).for_each(|lost| lost.depth -= 1);
        (depth..self.open.len()).for_each(|inner| self.refile(inner));
        if self.stopping && self.open.is_empty() {
            self.counters.stop();
        }
    }

    /// Has the open region at `depth` end in the record of its present path, if there is room.
    fn refile(&mut self, depth: usize) {
        let Open { record, name, tag } = self.open[depth];
        let parent = self.open[..depth].last().map(|open| open.record);
        let Some((new, _)) = self.writer.begin_on_sheet(name, parent, tag == Tag::RANGE) else {
            return;
        };
        let ranges_outside = self.ranges().take_while(|&other| other < depth).count();
        if tag != Tag::RANGE || self.stat().tickets[ranges_outside].move_to(new) {
            record.take_back_beginning();
            self.open[depth].record = new;
        } else {
            new.take_back_beginning();
        }
    }

    /// How many regions with this tag are open.
    pub(in crate::regions) fn depth_of(&self, tag: Tag) -> usize {
        let lost = self.stat.iter().flat_map(|stat| &stat.lost);
        let lost = lost.filter(|lost| lost.key == tag.key(b""));
        let recorded = self.open.iter().filter(|open| open.tag == tag).count();
        recorded + lost.map(|lost| lost.count).sum::<usize>()
    }

    /// The depths of the open regions that are ranges.
    fn ranges(&self) -> impl Iterator<Item = usize> {
        (0..self.open.len()).filter(|&depth| self.open[depth].tag == Tag::RANGE)
    }

    /// Begins a region that any thread may end, and gives its number.
    pub(in crate::regions) fn begin_range(&mut self, name: &[u8]) -> Result<u64> {
        self.forget_ended_ranges();
        self.reserve()?;
        let nests = self.stat().tickets.len() < MAX_NESTED_RANGES
            && self.ranges().all(|depth| self.open[depth].name != name);
        let outermost = self.ranges().next().filter(|_| !nests);
        let (depth, tag) = (outermost.unwrap_or(self.open.len()), Tag::RANGE);
        let Some((record, name)) = self.record_at(depth, name, tag) else {
            return Ok(ranges::DROPPED);
        };
        let begun = ranges::begin(self.stat().probe, &self.counters, record, &self.sample);
        let Ok(Some(ticket)) = begun else {
            record.take_back_beginning();
            return begun.map(|_| ranges::DROPPED);
        };
        let number = ticket.number;
        if nests {
            self.push(Open { record, name, tag });
            self.stat().tickets.push(ticket);
        }
        Ok(number)
    }

    pub(in crate::regions) fn end_range(&mut self, number: u64) -> Result<()> {
        ranges::end(self.stat().probe, number, &mut self.sample)?;
        self.forget_ended_ranges();
        Ok(())
    }

    fn forget_ended_ranges(&mut self) {
        while let Some(index) = self.stat().tickets.iter().rposition(Ticket::has_ended) {
            self.stat().tickets.remove(index);
            let depth = self.ranges().nth(index);
            self.remove(depth.expect("each ticket has its open region"));
        }
    }

    /// Forgets the finished calls of this name, on every path.
    pub(in crate::regions) fn reset(&mut self, name: &[u8]) {
        self.writer.records_named(name).for_each(Record::reset);
    }

    /// The number of finished calls of this name on every path, their sample, and its columns.
    pub(in crate::regions) fn sum(&mut self, name: &[u8]) -> (i64, Vec<i64>, &'static [Column]) {
        let (mut calls, mut sum) = (0, vec![0; self.sample.len()]);
        let merge = columns::merger(self.columns);
        for record in self.writer.records_named(name) {
            let more = record.load(&mut self.sample);
            if more > 0 && calls == 0 {
                sum.copy_from_slice(&self.sample);
            } else if more > 0 {
                for (index, (sum, &value)) in sum.iter_mut().zip(&self.sample).enumerate() {
                    *sum = merge(index, *sum, value);
                }
            }
            calls += more;
        }
        (calls, sum, self.columns)
    }
}
