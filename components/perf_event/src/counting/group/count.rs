//! Starting, stopping and reading a group. Nothing here locks or allocates.

use std::io;

use rpapi_engine::{Caller, Error, ErrorKind, Register, Result, Tap};
use rpapi_os::{Errno, HasErrno};

use super::Group;
use crate::counting::schedule::{self, Times};
use crate::counting::user_counter::{self, UserCounter};
use crate::refusal;
use crate::sys::Descriptor;

/// How often a read is tried while the kernel is copying the group to a new thread, or is short of memory.
const READ_ATTEMPTS: usize = 1000;
const CANNOT_START: &str = "cannot start the counters";
const CANNOT_READ: &str = "cannot read the counters";

impl Group {
    #[inline]
    pub(in crate::counting) fn enable(&mut self) -> Result<()> {
        self.schedule.restart();
        self.forget_given_counts();
        self.members[0]
            .descriptor
            .enable()
            .map_err(|cause| failed(CANNOT_START, &cause))
    }

    #[inline]
    pub(in crate::counting) fn disable(&self) -> Result<()> {
        self.members[0]
            .descriptor
            .disable()
            .map_err(|cause| failed("cannot stop the counters", &cause))
    }

    /// Whether a start with other groups must read its baseline.
    #[inline]
    pub(in crate::counting) fn needs_baseline(&self) -> bool {
        self.moved || self.is_read_while_enabled()
    }

    /// Whether, among other groups, it is read just after all are enabled and before any is disabled.
    /// That keeps the others' system calls out of a mapped group's counts, and a multiplexed group from
    /// taking its rate from the moment in which the others make room.
    #[inline]
    pub(in crate::counting) fn is_read_while_enabled(&self) -> bool {
        self.is_mapped() || self.is_multiplexed()
    }

    /// Prepares a start without other groups; `switch_on` follows.
    #[inline]
    pub(in crate::counting) fn start(&mut self, values: &mut [i64]) -> Result<()> {
        if self.moved || self.reads_inside {
            return self.take_baseline(values);
        }
        self.schedule.restart();
        Ok(())
    }

    #[inline(never)]
    fn take_baseline(&mut self, values: &mut [i64]) -> Result<()> {
        self.moved = false;
        self.enable()?;
        if self.reads_inside {
            return self
                .read(values, Caller::Owner)
                .inspect_err(|_| drop(self.disable()));
        }
        // Having been enabled, the group is no longer marked as one that could not be scheduled.
        self.disable()?;
        self.read_by_call(values)?;
        self.schedule.restart();
        Ok(())
    }

    #[inline(always)]
    pub(in crate::counting) fn switch_on(&mut self) -> Result<()> {
        let Some(leader) = self.members.first().filter(|_| !self.reads_inside) else {
            return Ok(());
        };
        match leader.descriptor.enable() {
            Ok(()) if self.counters.first().is_none_or(UserCounter::is_scheduled) => Ok(()),
            outcome => self.explain_start(outcome.err()),
        }
    }

    /// The group is not on the counters, or user-space reads are off; a read tells which.
    #[cold]
    #[inline(never)]
    fn explain_start(&mut self, failure: Option<io::Error>) -> Result<()> {
        failure.map_or(Ok(()), |cause| Err(failed(CANNOT_START, &cause)))?;
        self.fetch().map(drop)
    }

    /// Stops the counters if their pages will then hold all that `stop` needs. Whether a group has
    /// lost its counters cannot be seen there afterwards.
    #[inline(always)]
    pub(in crate::counting) fn switch_off(&mut self) {
        if let (Some(counter), Some(leader), false) = (
            self.counters.first(),
            self.members.first(),
            self.reads_inside,
        ) {
            self.switched_off = counter.is_scheduled() && leader.descriptor.disable().is_ok();
        }
    }

    #[inline]
    pub(in crate::counting) fn stop(&mut self, values: &mut [i64], caller: Caller) -> Result<()> {
        let is_complete = |times| self.schedule.is_complete(times);
        if std::mem::take(&mut self.switched_off)
            && user_counter::read_stopped(&self.counters, values, is_complete)
        {
            return Ok(());
        }
        self.stop_by_call(values, caller)
    }

    #[inline(never)]
    fn stop_by_call(&mut self, values: &mut [i64], caller: Caller) -> Result<()> {
        if self.reads_inside {
            let read = self.read(values, caller);
            return read.and(self.disable());
        }
        self.disable()?;
        self.read_from_kernel(values, true)
    }

    /// Reads the members' counts, in their order.
    #[inline(always)]
    pub(in crate::counting) fn read(&mut self, values: &mut [i64], caller: Caller) -> Result<()> {
        if caller == Caller::Owner && self.is_mapped() {
            if user_counter::read_all(&self.counters, values) {
                return Ok(());
            }
            return self.read_after_change(values);
        }
        if self.extrapolates {
            self.extrapolate(caller)?;
            copy(&self.buffer, values);
            return Ok(());
        }
        self.read_by_call(values)
    }

    pub(in crate::counting) fn registers(&self) -> &[Register] {
        user_counter::registers(&self.counters)
    }

    /// After a read by the owner: a tap for the event at `slot`, if it is a member and can have one.
    pub(in crate::counting) fn tap(&self, slot: usize) -> Option<Tap> {
        let index = self.members.iter().position(|it| it.slot == slot)?;
        match self.counters.get(index) {
            Some(counter) => Some(counter.tap()),
            None => self.anchored_tap(&self.members[index]),
        }
    }

    /// The kernel has moved the counters since the last read.
    #[inline(never)]
    fn read_after_change(&mut self, values: &mut [i64]) -> Result<()> {
        if self.refresh_counters() && user_counter::read_all(&self.counters, values) {
            return Ok(());
        }
        self.read_by_call(values)
    }

    /// Catches up with the kernel, and returns whether every member can be read in user space.
    #[inline]
    pub(in crate::counting) fn refresh_counters(&mut self) -> bool {
        let (schedule, hybrid) = (&self.schedule, self.key.core_type.is_some());
        !self.counters.is_empty()
            && self.counters.iter_mut().all(|counter| {
                counter.refresh(|times| hybrid || schedule.is_complete(times))
                    && (!hybrid || counter.is_on_every_core())
            })
    }

    /// If the group can be read in user space now, a number that changes when it leaves the counters.
    pub(in crate::counting) fn sequence(&mut self) -> Option<u64> {
        self.refresh_counters().then(|| self.counters[0].sequence())
    }

    #[inline(never)]
    fn read_by_call(&mut self, values: &mut [i64]) -> Result<()> {
        self.read_from_kernel(values, false)
    }

    #[inline(always)]
    fn read_from_kernel(&mut self, values: &mut [i64], leader_is_ours: bool) -> Result<()> {
        let first = self.read_into_buffer(leader_is_ours && self.member_to_read() == 0)?;
        self.keep_clocks_rising(first);
        copy(&self.buffer[first..], values);
        Ok(())
    }

    /// Adds each member's count to its slot in `values`.
    pub(in crate::counting) fn add_to(&mut self, values: &mut [i64], caller: Caller) -> Result<()> {
        let count = self.members.len();
        let mapped = caller == Caller::Owner
            && self.refresh_counters()
            && user_counter::read_all(&self.counters, &mut self.buffer[..count]);
        if self.extrapolates {
            self.extrapolate(caller)?;
        } else if !mapped {
            let first = self.read_into_buffer(false)?;
            self.keep_clocks_rising(first);
            self.buffer.copy_within(first..first + count, 0);
        }
        self.add_again(values);
        Ok(())
    }

    /// Adds the counts that the last `add_to` did.
    #[inline]
    pub(in crate::counting) fn add_again(&self, values: &mut [i64]) {
        for (member, count) in self.members.iter().zip(&self.buffer) {
            if let Some(value) = values.get_mut(member.slot) {
                *value = value.wrapping_add(*count);
            }
        }
    }

    #[inline(always)]
    pub(super) fn fetch(&mut self) -> Result<&[i64]> {
        let first = self.read_into_buffer(false)?;
        Ok(&self.buffer[first..first + self.members.len()])
    }

    /// The position of a member whose read gives every count.
    #[inline(always)]
    pub(super) fn member_to_read(&self) -> usize {
        usize::from(self.members.len() > 1 && !self.members[0].reads_group)
    }

    /// Asks the kernel for the counts, and returns where in the buffer they start. `is_ours` says that
    /// the descriptor to read needs no check.
    #[inline(always)]
    pub(super) fn read_into_buffer(&mut self, is_ours: bool) -> Result<usize> {
        let (count, member) = (self.members.len(), &self.members[self.member_to_read()]);
        // Alone: the count, then the times. Together: the length, the times, then the counts.
        let length = usize::from(member.reads_group) + 2 * usize::from(self.timed) + count;
        let first = if member.reads_group {
            length - count
        } else {
            0
        };
        let reading = &mut self.buffer[..length];
        match is_ours {
            true => read_unchecked(&member.descriptor, reading)?,
            false => read(&member.descriptor, reading)?,
        }
        if self.timed {
            let times = Times {
                enabled: reading[1],
                running: reading[2],
            };
            self.schedule
                .account(times, &mut reading[first..first + count])?;
        }
        Ok(first)
    }
}

#[inline(always)]
fn copy(counts: &[i64], values: &mut [i64]) {
    let pairs = values.iter_mut().zip(counts);
    pairs.for_each(|(value, count)| *value = *count);
}

/// Fills `reading`, unless the descriptor has become the program's.
#[inline(always)]
pub(super) fn read(descriptor: &Descriptor, reading: &mut [i64]) -> Result<()> {
    (descriptor.check()).map_err(|cause| failed(CANNOT_READ, &cause))?;
    read_unchecked(descriptor, reading)
}

#[inline(always)]
fn read_unchecked(descriptor: &Descriptor, reading: &mut [i64]) -> Result<()> {
    match descriptor.read(reading) {
        Ok(bytes) if bytes == size_of_val(reading) => Ok(()),
        outcome => read_again(descriptor, reading, outcome),
    }
}

#[cold]
fn read_again(
    descriptor: &Descriptor,
    reading: &mut [i64],
    mut outcome: io::Result<usize>,
) -> Result<()> {
    let is_passing = |outcome: &io::Result<usize>| {
        outcome.as_ref().is_err_and(|error| {
            matches!(
                error.errno(),
                Some(Errno::ECHILD | Errno::EINTR | Errno::ENOMEM)
            )
        })
    };
    for _ in 0..READ_ATTEMPTS {
        if !is_passing(&outcome) {
            break;
        }
        std::thread::yield_now();
        outcome = descriptor.read(reading);
    }
    match outcome {
        Ok(bytes) if bytes == size_of_val(reading) => Ok(()),
        // This is how the kernel says that a pinned group has lost its counters.
        Ok(0) => Err(schedule::not_scheduled()),
        Ok(_) => Err(Error::new(
            ErrorKind::CountsLost,
            "the kernel has broken up the event group, as it does when their CPU goes offline; \
             start the set again",
        )),
        Err(cause) if cause.errno() == Some(Errno::ECHILD) => Err(Error::new(
            ErrorKind::CountsLost,
            "a thread inherited only some of the events; add them all before creating threads",
        )),
        Err(cause) => Err(failed(CANNOT_READ, &cause)),
    }
}

#[cold]
fn failed(message: &'static str, cause: &io::Error) -> Error {
    match cause.errno() {
        // The second is what the program's own file says to a request.
        Some(Errno::EBADF | Errno::ENOTTY) => refusal::closed().caused_by(cause),
        _ => Error::system(message, cause),
    }
}
