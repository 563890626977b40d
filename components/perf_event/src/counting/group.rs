//! Events that the kernel starts, stops and reads together.

#![forbid(unsafe_code)]

use std::io;

use rpapi_engine::{Caller, Error, ErrorKind, Result};

use super::schedule::{self, Schedule, Times};
use super::user_counter::{self, UserCounter};
use crate::refusal;
use crate::sys::{Descriptor, Target, abi};

const WITH_TIMES: u64 =
    (abi::PERF_FORMAT_TOTAL_TIME_ENABLED | abi::PERF_FORMAT_TOTAL_TIME_RUNNING) as u64;
const WHOLE_GROUP: u64 = abi::PERF_FORMAT_GROUP as u64;
/// How often a read is tried while the kernel is copying the group to a new thread.
const READ_ATTEMPTS: usize = 1000;
const CANNOT_START: &str = "cannot start the counters";

/// How the kernel schedules an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    /// It needs no counter, so it always runs.
    Software,
    /// It keeps a counter of this unit all the time, or the set fails.
    Pinned { unit: u32, exclusive: bool },
    /// It takes turns, in a group of its own.
    Multiplexed,
}

impl Class {
    pub(super) fn of(attributes: &abi::perf_event_attr, multiplex: bool) -> Self {
        let exclusive = attributes.exclusive() != 0;
        match attributes.type_ {
            abi::PERF_TYPE_SOFTWARE | abi::PERF_TYPE_TRACEPOINT | abi::PERF_TYPE_BREAKPOINT => {
                Self::Software
            }
            _ if multiplex => Self::Multiplexed,
            abi::PERF_TYPE_HARDWARE | abi::PERF_TYPE_HW_CACHE => Self::Pinned {
                unit: abi::PERF_TYPE_RAW,
                exclusive,
            },
            unit => Self::Pinned { unit, exclusive },
        }
    }
}

/// What the members of a group have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Key {
    pub(super) class: Class,
    pub(super) target: Target,
}

struct Member {
    descriptor: Descriptor,
    /// The event's place in the set's values.
    slot: usize,
}

pub(super) struct Group {
    /// One for each member if the owner can read them all in user space, or else none.
    counters: Vec<UserCounter>,
    /// The leader is first.
    members: Vec<Member>,
    key: Key,
    leader: abi::perf_event_attr,
    /// Whether the group counts its owner and nothing else, on hardware, without multiplexing.
    mappable: bool,
    /// Whether readings come with their times. Those of a thread that is counted on one CPU only
    /// are incomplete by design.
    timed: bool,
    /// Whether the kernel's counts may differ from those of the last stop.
    moved: bool,
    /// Whether some member counts the kernel.
    counts_kernel: bool,
    /// Whether the group is read just after it is enabled and just before it is disabled. That
    /// keeps both system calls out of counts that include the kernel.
    reads_inside: bool,
    /// Set between a `switch_off` that did its work and the `stop` that follows.
    switched_off: bool,
    schedule: Schedule,
    /// Room for a reading: its length, two times, and the counts.
    buffer: Vec<i64>,
}

impl Group {
    pub(super) fn new(key: Key, counts_owner: bool) -> Self {
        let confined = key.target.thread >= 0 && key.target.cpu >= 0;
        Self {
            counters: Vec::new(),
            members: Vec::new(),
            key,
            leader: abi::perf_event_attr::default(),
            mappable: counts_owner
                && matches!(key.class, Class::Pinned { .. })
                && user_counter::is_wanted(),
            timed: key.class != Class::Software && !confined,
            moved: false,
            counts_kernel: false,
            reads_inside: false,
            switched_off: false,
            schedule: Schedule::new(key.class == Class::Multiplexed),
            buffer: Vec::new(),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.members.len()
    }

    pub(super) fn accepts(&self, key: Key) -> bool {
        self.key == key && key.class != Class::Multiplexed
    }

    pub(super) fn is_hardware(&self) -> bool {
        self.key.class != Class::Software
    }

    #[inline]
    pub(super) fn is_mapped(&self) -> bool {
        !self.counters.is_empty()
    }

    pub(super) fn schedule(&self) -> &Schedule {
        &self.schedule
    }

    /// Opens one more event. After an error, `withdraw` puts the group right.
    ///
    /// Reading a lone event is faster without the group format, so a leader starts without it.
    /// Software groups are then read through their second member. A hardware group must be read
    /// through its leader, which alone tells that the group has lost its counters, so that is
    /// opened again.
    pub(super) fn push(
        &mut self,
        mut attributes: abi::perf_event_attr,
        slot: usize,
    ) -> Result<&Descriptor> {
        if self.key.class == Class::Multiplexed && !self.timed {
            let message = "hardware events cannot be multiplexed for one thread on one CPU; \
                           count the whole CPU, or do not multiplex";
            return Err(Error::new(ErrorKind::Combination, message));
        }
        let pinned = matches!(self.key.class, Class::Pinned { .. });
        if self.mappable {
            user_counter::request(&mut attributes);
        }
        attributes.read_format = if self.timed { WITH_TIMES } else { 0 };
        let descriptor = if self.members.is_empty() {
            attributes.set_disabled(1);
            attributes.set_pinned(pinned.into());
            if pinned && attributes.sample_period != 0 {
                // Opening it again would lose its place in the period.
                attributes.read_format |= WHOLE_GROUP;
            }
            self.leader = attributes;
            self.open_alone(&attributes)?
        } else {
            if pinned && self.leader.read_format & WHOLE_GROUP == 0 {
                self.reopen_leader()?;
            }
            attributes.read_format |= WHOLE_GROUP;
            attributes.set_exclusive(0);
            self.open_member(&attributes)?
        };
        self.members.push(Member { descriptor, slot });
        self.buffer.resize(3 + self.members.len(), 0);
        self.map();
        self.counts_kernel |= attributes.exclude_kernel() == 0;
        self.reads_inside = self.counts_kernel && self.is_mapped();
        if pinned && self.members.len() > 2 {
            self.try_out()?;
        }
        Ok(&self.members[self.members.len() - 1].descriptor)
    }

    fn open_alone(&self, attributes: &abi::perf_event_attr) -> Result<Descriptor> {
        let opened = Descriptor::open(attributes, self.key.target, None);
        opened.map_err(|cause| refusal::explain(&cause, attributes, self.key.target))
    }

    fn open_member(&self, attributes: &abi::perf_event_attr) -> Result<Descriptor> {
        let opened = Descriptor::open(
            attributes,
            self.key.target,
            Some(&self.members[0].descriptor),
        );
        opened.or_else(|cause| match cause.raw_os_error() {
            Some(libc::E2BIG) => Err(Error::new(
                ErrorKind::TooMany,
                "the kernel cannot read so many events at once; use several sets",
            )),
            // If the event opens alone, the others are in its way.
            Some(libc::EINVAL | libc::ENOSPC) => self.open_alone(attributes).and(Err(no_room())),
            _ => Err(refusal::explain(&cause, attributes, self.key.target)),
        })
    }

    fn reopen_leader(&mut self) -> Result<()> {
        let mut attributes = self.leader;
        attributes.read_format |= WHOLE_GROUP;
        self.members[0].descriptor = self.open_alone(&attributes)?;
        (self.leader, self.schedule, self.moved) = (attributes, Schedule::new(false), true);
        self.counters.clear();
        self.map();
        Ok(())
    }

    /// Maps the members that are not mapped yet. If one cannot be, all are read by system call.
    fn map(&mut self) {
        if self.mappable {
            let unmapped = &self.members[self.counters.len()..];
            match unmapped
                .iter()
                .map(|member| UserCounter::map(&member.descriptor))
                .collect::<Option<Vec<_>>>()
            {
                Some(counters) => self.counters.extend(counters),
                None => (self.counters, self.mappable, self.moved) = (Vec::new(), false, true),
            }
        }
    }

    /// Runs the group for a moment. The kernel accepts a group that fits an idle PMU, although the
    /// NMI watchdog may have a counter, and Arm's driver does not count a disabled leader.
    fn try_out(&mut self) -> Result<()> {
        self.moved = true;
        self.enable()?;
        let fetched = self.fetch().map(drop);
        self.disable()?;
        fetched.map_err(|error| {
            if error.kind() == ErrorKind::Conflict {
                no_room()
            } else {
                error
            }
        })
    }

    /// Closes the event at `slot` if it is the last member.
    pub(super) fn withdraw(&mut self, slot: usize) {
        self.members.pop_if(|member| member.slot == slot);
        self.counters.truncate(self.members.len());
    }

    pub(super) fn discard_in_child(mut self) {
        self.counters.drain(..).for_each(UserCounter::forget);
    }
}

/// Counting. Nothing here locks or allocates.
impl Group {
    #[inline]
    pub(super) fn enable(&mut self) -> Result<()> {
        self.schedule.restart();
        self.members[0]
            .descriptor
            .enable()
            .map_err(|cause| failed(CANNOT_START, &cause))
    }

    #[inline]
    pub(super) fn disable(&self) -> Result<()> {
        self.members[0]
            .descriptor
            .disable()
            .map_err(|cause| failed("cannot stop the counters", &cause))
    }

    /// Whether a start with other groups must read its baseline. A mapped group is then read just
    /// after it is enabled and just before it is disabled, which keeps the others out of its counts.
    #[inline]
    pub(super) fn needs_baseline(&self) -> bool {
        self.moved || self.is_mapped()
    }

    /// Prepares a start without other groups; `switch_on` follows.
    #[inline]
    pub(super) fn start(&mut self, values: &mut [i64]) -> Result<()> {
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
    pub(super) fn switch_on(&mut self) -> Result<()> {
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
    pub(super) fn switch_off(&mut self) {
        if let (Some(counter), Some(leader), false) = (
            self.counters.first(),
            self.members.first(),
            self.reads_inside,
        ) {
            self.switched_off = counter.is_scheduled() && leader.descriptor.disable().is_ok();
        }
    }

    #[inline]
    pub(super) fn stop(&mut self, values: &mut [i64], caller: Caller) -> Result<()> {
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
        self.read_by_call(values)?;
        schedule::check_turns(std::iter::once(&self.schedule))
    }

    /// Reads the members' counts, in their order.
    #[inline(always)]
    pub(super) fn read(&mut self, values: &mut [i64], caller: Caller) -> Result<()> {
        if caller == Caller::Owner && self.is_mapped() {
            if user_counter::read_all(&self.counters, values) {
                return Ok(());
            }
            return self.read_after_change(values);
        }
        self.read_by_call(values)
    }

    /// Gives each count to `store`, unless a counter needs a refresh. Only the owner may ask.
    #[inline(always)]
    pub(super) fn read_in_user_space<P>(
        &self,
        places: impl Iterator<Item = P>,
        store: impl Fn(P, i64),
    ) -> bool {
        user_counter::read_each(&self.counters, places, store)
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
    pub(super) fn refresh_counters(&mut self) -> bool {
        let schedule = &self.schedule;
        !self.counters.is_empty()
            && self
                .counters
                .iter_mut()
                .all(|counter| counter.refresh(|times| schedule.is_complete(times)))
    }

    #[inline(never)]
    fn read_by_call(&mut self, values: &mut [i64]) -> Result<()> {
        let counts = self.fetch()?;
        values
            .iter_mut()
            .zip(counts)
            .for_each(|(value, count)| *value = *count);
        Ok(())
    }

    /// Adds each member's count to its slot in `values`.
    pub(super) fn add_to(&mut self, values: &mut [i64], caller: Caller) -> Result<()> {
        let count = self.members.len();
        let mapped = caller == Caller::Owner
            && self.refresh_counters()
            && user_counter::read_all(&self.counters, &mut self.buffer[..count]);
        if !mapped {
            let first = self.fetch_into_buffer()?;
            self.buffer.copy_within(first..first + count, 0);
        }
        for (member, count) in self.members.iter().zip(&self.buffer) {
            values[member.slot] = values[member.slot].wrapping_add(*count);
        }
        Ok(())
    }

    #[inline(always)]
    fn fetch(&mut self) -> Result<&[i64]> {
        let first = self.fetch_into_buffer()?;
        Ok(&self.buffer[first..first + self.members.len()])
    }

    /// Asks the kernel for the counts, and returns where in the buffer they start.
    #[inline(always)]
    fn fetch_into_buffer(&mut self) -> Result<usize> {
        let count = self.members.len();
        let through_leader = count == 1 || self.is_hardware();
        let whole = !through_leader || self.leader.read_format & WHOLE_GROUP != 0;
        // Alone: the count, then the times. Together: the length, the times, then the counts.
        let length = usize::from(whole) + 2 * usize::from(self.timed) + count;
        let first = if whole { length - count } else { 0 };
        let reading = &mut self.buffer[..length];
        let descriptor = &self.members[usize::from(!through_leader)].descriptor;
        match descriptor.read(reading) {
            Ok(bytes) if bytes == size_of_val(reading) => {}
            outcome => read_again(descriptor, reading, outcome)?,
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

#[cold]
fn read_again(
    descriptor: &Descriptor,
    reading: &mut [i64],
    mut outcome: io::Result<usize>,
) -> Result<()> {
    let is_passing = |outcome: &io::Result<usize>| {
        outcome
            .as_ref()
            .is_err_and(|error| matches!(error.raw_os_error(), Some(libc::ECHILD | libc::EINTR)))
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
            "the kernel has taken the events apart, as it does when their CPU goes offline; start the set again",
        )),
        Err(cause) if cause.raw_os_error() == Some(libc::ECHILD) => Err(Error::new(
            ErrorKind::CountsLost,
            "a thread inherited only some of the events; add them all before creating threads",
        )),
        Err(cause) => Err(failed(
            "cannot read the counters; has the program closed their descriptors?",
            &cause,
        )),
    }
}

#[cold]
fn failed(message: &'static str, cause: &io::Error) -> Error {
    Error::system(message, cause)
}

fn no_room() -> Error {
    Error::new(
        ErrorKind::Conflict,
        "no counter is left for the event beside the others; use fewer events, or multiplex the set",
    )
}
