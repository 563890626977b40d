//! The open regions of one thread.

#![forbid(unsafe_code)]

mod under_stat;

use rpapi_os::fork::{self, Gate};
pub(super) use under_stat::Tag;
use under_stat::UnderStat;

use super::columns::{self, CLOCKS, Column, read_clocks};
use super::console::{self, Problem, Quoted};
use super::counters::Counters;
use super::log;
use super::record::Record;
use super::session::{Lease, Session};
use super::stat::ledger::Loss;
use super::stat::probe::Probe;
use crate::{ErrorKind, Result};

pub(super) struct Recorder {
    generation: u64,
    columns: &'static [Column],
    aggregate: bool,
    counters: Counters,
    /// Whether the counters are to stop when the last open region ends.
    stopping: bool,
    writer: Lease,
    /// The open regions, outermost first.
    open: Vec<Open>,
    /// The sample that was taken as each of them began.
    beginnings: Vec<i64>,
    /// Room for one more sample.
    sample: Box<[i64]>,
    /// The regions that were open when this process was forked. They are its parent's to report.
    inherited: Vec<Open>,
    stat: Option<Box<UnderStat>>,
}

#[derive(Clone, Copy)]
struct Open {
    record: Record,
    name: &'static [u8],
    tag: Tag,
}

impl Recorder {
    /// `parents` is the recorder that the thread had before the process was forked.
    pub(super) fn new(parents: Option<&Self>) -> Result<Self> {
        let gate = Gate::enter()?;
        rpapi_os::heap::check()?;
        let (session, counters) = Session::join(&gate)?;
        let inherited = parents.map(|parents| [&*parents.inherited, &parents.open].concat());
        let columns = &session.columns;
        let probe = session.stat.map(|process| Probe { process, columns });
        Ok(Self {
            generation: fork::generation(),
            columns,
            aggregate: session.options.aggregate,
            counters,
            stopping: false,
            writer: session.lease_log(&gate),
            open: Vec::new(),
            beginnings: Vec::new(),
            sample: vec![0; CLOCKS.len() + session.columns.len()].into(),
            inherited: inherited.unwrap_or_default(),
            stat: probe.map(|probe| Box::new(UnderStat::new(probe))),
        })
    }

    /// Whether the recorder is this process's own, and not a copy of its parent's.
    #[inline(always)]
    pub(super) fn is_current(&self) -> bool {
        self.generation == fork::generation()
    }

    /// The counters are read last here and first in [`end`](Self::end), so that a region counts as
    /// little as possible of this work.
    pub(super) fn begin(&mut self, name: &[u8]) -> Result<()> {
        let (tag, start) = (Tag::NAMED, self.beginnings.len());
        if self.stat.is_some() {
            return self.begin_tagged(name, tag);
        }
        self.reserve()?;
        let parent = self.open.last().map(|open| open.record);
        let (record, name) = self.writer.begin(name, parent)?;
        if parent.is_none() && !self.counters.is_sound() {
            self.counters.start(self.columns);
        }
        self.push(Open { record, name, tag });
        let (clocks, events) = self.beginnings[start..].split_at_mut(CLOCKS.len());
        clocks.copy_from_slice(&read_clocks());
        self.counters.read(self.columns, events);
        Ok(())
    }

    /// Makes room for one more open region.
    #[inline(always)]
    fn reserve(&mut self) -> Result<()> {
        let width = self.sample.len();
        if self.open.try_reserve(1).is_err() || self.beginnings.try_reserve(width).is_err() {
            return Err(log::out_of_memory());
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

    pub(super) fn read(&mut self, name: &[u8]) -> Result<()> {
        if let Some(stat) = &self.stat {
            return self
                .leave_to_parent(name)
                .inspect(|()| stat.lose(Loss::Reading));
        }
        let Some(depth) = self.measure(name) else {
            return self.leave_to_parent(name);
        };
        if self.aggregate {
            static DROPPED: Problem = Problem::new();
            DROPPED.name(format_args!(
                "reads inside a region, as of {}, are not reported with PAPI_HL_AGGREGATE",
                Quoted(name)
            ));
            return Ok(());
        }
        self.writer
            .add_reading(self.open[depth].record, &self.sample)
    }

    pub(super) fn end(&mut self, name: &[u8]) -> Result<()> {
        if self.stat.is_some() {
            let unmatched = || console::unmatched(ErrorKind::InvalidArgument, name);
            return self.end_named(name).then_some(()).ok_or_else(unmatched);
        }
        let Some(depth) = self.measure(name) else {
            return self.leave_to_parent(name);
        };
        let merge = columns::merger(self.columns);
        self.open[depth].record.finish(&self.sample, merge);
        if depth + 1 < self.open.len() {
            self.move_to_top(depth);
        }
        self.open.pop();
        self.beginnings
            .truncate(self.open.len() * self.sample.len());
        if self.stopping && self.open.is_empty() {
            self.counters.stop();
        }
        Ok(())
    }

    /// Finds the innermost open region called `name`, and leaves its values so far in `sample`.
    #[inline(always)]
    fn measure(&mut self, name: &[u8]) -> Option<usize> {
        if self.open.is_empty() {
            return None;
        }
        let width = self.sample.len();
        let (clocks, events) = self.sample.split_at_mut(CLOCKS.len());
        self.counters.read(self.columns, events);
        clocks.copy_from_slice(&read_clocks());
        let depth = self.open.iter().rposition(|open| open.name == name)?;
        columns::subtract(
            self.columns,
            &self.beginnings[depth * width..],
            &mut self.sample,
        );
        Some(depth)
    }

    #[cold]
    fn move_to_top(&mut self, depth: usize) {
        static OVERLAP: Problem = Problem::new();
        OVERLAP.name(format_args!(
            "region {} ended before region {}, which began inside it; each is measured from its \
             own beginning to its own end",
            Quoted(self.open[depth].name),
            Quoted(self.open[depth + 1].name)
        ));
        let width = self.sample.len();
        self.open[depth..].rotate_left(1);
        self.beginnings[depth * width..].rotate_left(width);
    }

    /// Takes an end or a read that matches none of this process's regions. A forked child that
    /// returns through the regions that it was forked in does nothing wrong.
    #[cold]
    pub(super) fn leave_to_parent(&self, name: &[u8]) -> Result<()> {
        if self
            .inherited
            .iter()
            .chain(&self.open)
            .any(|open| open.name == name)
        {
            return Ok(());
        }
        Err(console::unmatched(ErrorKind::InvalidArgument, name))
    }

    /// Returns whether the counters were in use.
    pub(super) fn stop(&mut self) -> bool {
        if self.open.is_empty() {
            self.counters.stop();
        }
        !std::mem::replace(&mut self.stopping, true)
    }
}
