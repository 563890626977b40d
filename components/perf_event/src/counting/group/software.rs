//! Reads a thread's own software events without a system call, from one context switch to the next.
//!
//! The kernel changes the sequence lock of an event's page whenever the thread gets a CPU. While
//! the lock stands, the thread has not stopped running since its last real read. So its clocks have
//! advanced as real time has, and its counts of switches not at all.

use rpapi_engine::{Caller, Result, Tap};
use rpapi_os::clock::raw_ns;

use super::{Group, Member};
use crate::sys::{Mapping, abi};

/// How long a real read serves. The kernel's clock for events may drift from the raw one, and
/// `prctl` can disable an event without a sign in its page.
const MAX_AGE_NS: i64 = 10_000_000;
/// A real read that took longer was interrupted, so the moment of its counts is not known.
const MAX_READ_NS: i64 = 50_000;

/// When a software event's count changes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pace {
    /// By one in each nanosecond for which the thread runs.
    Clock,
    /// When the thread loses or gets a CPU.
    Switches,
    /// At any moment, as with page faults. Only a system call tells.
    Free,
}

impl Pace {
    pub(super) fn of(attributes: &abi::perf_event_attr) -> Self {
        match (attributes.type_, attributes.config as u32) {
            // Its overflows are found by comparing exact counts with the threshold.
            _ if attributes.sample_period != 0 => Self::Free,
            (abi::PERF_TYPE_SOFTWARE, config) => match config {
                abi::PERF_COUNT_SW_TASK_CLOCK | abi::PERF_COUNT_SW_CPU_CLOCK => Self::Clock,
                abi::PERF_COUNT_SW_CONTEXT_SWITCHES
                | abi::PERF_COUNT_SW_CPU_MIGRATIONS
                | abi::PERF_COUNT_SW_CGROUP_SWITCHES => Self::Switches,
                _ => Self::Free,
            },
            _ => Self::Free,
        }
    }
}

/// What a member needs between two real reads.
#[derive(Default)]
pub(super) struct Counts {
    /// That of the anchor's read.
    anchored: i64,
    /// Of a clock, the highest that was given out. No later one may be lower.
    highest: i64,
}

/// The last real read of the owner.
pub(super) struct Anchor {
    pub(super) page: Mapping,
    /// The page's sequence lock before that read, and the time after it.
    taken: Option<(u32, i64)>,
    /// Until when the descriptors need no further check, if they are out of the program's reach.
    checked_until: i64,
}

impl Anchor {
    #[inline(always)]
    fn age(&self) -> Option<i64> {
        let (sequence, time) = self.taken?;
        let age = raw_ns() - time;
        ((0..MAX_AGE_NS).contains(&age) && self.page.sequence() == sequence).then_some(age)
    }
}

impl Group {
    /// Whether it pays to read the members apart: a group read costs less than two lone ones.
    pub(super) fn can_extrapolate(&self) -> bool {
        let free = self.members.iter().filter(|it| it.pace == Pace::Free);
        self.may_anchor && free.count() < self.members.len().min(2)
    }

    /// Leaves the members' counts at the start of the buffer.
    #[inline(always)]
    pub(super) fn extrapolate(&mut self, caller: Caller) -> Result<()> {
        let anchor = self.anchor.as_ref().filter(|_| caller == Caller::Owner);
        let Some(age) = anchor.and_then(Anchor::age) else {
            return self.read_and_anchor(caller);
        };
        for (member, count) in self.members.iter_mut().zip(&mut self.buffer) {
            let Counts { anchored, highest } = &mut member.counts;
            match member.pace {
                Pace::Clock => {
                    *highest = (*anchored + age).max(*highest);
                    *count = *highest;
                }
                Pace::Switches => *count = *anchored,
                Pace::Free => super::count::read(&member.descriptor, std::slice::from_mut(count))?,
            }
        }
        Ok(())
    }

    /// The page is mapped at the first read, which spares the sets that are only started and stopped.
    #[inline(never)]
    fn read_and_anchor(&mut self, caller: Caller) -> Result<()> {
        if caller == Caller::Owner && self.anchor.is_none() {
            let steady = self.members.iter().find(|it| it.pace != Pace::Free);
            let page = steady.and_then(|member| member.descriptor.map(0).ok());
            self.anchor = page.map(|page| Anchor {
                page,
                taken: None,
                checked_until: 0,
            });
            self.extrapolates = self.anchor.is_some();
        }
        let anchor = self.anchor.as_ref().filter(|_| caller == Caller::Owner);
        let before = anchor.map(|anchor| (anchor.page.sequence(), raw_ns()));
        if let Some((anchor, (sequence, now))) = anchor.zip(before)
            && let Some((_, time)) = anchor.taken.filter(|taken| taken.0 == sequence)
        {
            // A tap may have given as much.
            for Counts { anchored, highest } in self.members.iter_mut().map(|it| &mut it.counts) {
                *highest = (*anchored + (now - time).min(MAX_AGE_NS)).max(*highest);
            }
        }
        let is_checked = (anchor.zip(before)).is_some_and(|(it, (_, now))| now < it.checked_until);
        let first = self.read_into_buffer(is_checked)?;
        self.buffer
            .copy_within(first..first + self.members.len(), 0);
        if let (Some(anchor), Some((sequence, began))) = (&mut self.anchor, before) {
            let time = raw_ns();
            anchor.taken = (time - began < MAX_READ_NS).then_some((sequence, time));
            if !is_checked
                && self
                    .members
                    .iter()
                    .all(|it| it.descriptor.is_out_of_reach())
            {
                anchor.checked_until = time + MAX_AGE_NS;
            }
            for (member, &count) in self.members.iter_mut().zip(&self.buffer) {
                member.counts.anchored = count;
            }
        }
        self.keep_clocks_rising(0);
        Ok(())
    }

    /// The taps of a group serve together. So that of a free member ends with the others, which bounds the
    /// time for which its descriptor goes unchecked.
    pub(super) fn anchored_tap(&self, member: &Member) -> Option<Tap> {
        let anchor = self.anchor.as_ref().filter(|_| self.extrapolates)?;
        let (sequence, time) = anchor.taken?;
        let (until, count) = (time + MAX_AGE_NS, member.counts.anchored);
        match member.pace {
            Pace::Clock => Some(anchor.page.tap(sequence, until, count - time, true)),
            Pace::Switches => Some(anchor.page.tap(sequence, until, count, false)),
            Pace::Free => member.descriptor.tap(),
        }
    }

    /// For a start, after which the clocks count from what the kernel says.
    pub(super) fn forget_given_counts(&mut self) {
        self.members.iter_mut().for_each(|it| it.counts.highest = 0);
    }

    /// Follows a real read, whose counts begin at `first` in the buffer.
    #[inline]
    pub(super) fn keep_clocks_rising(&mut self, first: usize) {
        if self.anchor.is_some() {
            let counts = self.members.iter_mut().zip(&mut self.buffer[first..]);
            for (member, count) in counts.filter(|(member, _)| member.pace == Pace::Clock) {
                let lead = member.counts.highest - *count;
                member.counts.highest = member.counts.highest.max(*count);
                *count = member.counts.highest;
                // The kernel's count is no longer the last that was given, so a start must read it.
                self.moved |= lead > 0;
                // The program has paused its events with `prctl`, and may do so again.
                self.extrapolates &= lead < MAX_READ_NS;
            }
        }
    }
}
