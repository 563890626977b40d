//! Events that the kernel starts, stops and reads together.

#![forbid(unsafe_code)]

mod count;
mod room;
mod software;

use std::os::fd::RawFd;

use rpapi_engine::overflow::Notifier;
use rpapi_engine::{Error, ErrorKind, Result};
use rpapi_os::{Errno, HasErrno};
use software::{Anchor, Counts, Pace};

use super::precise::Ring;
use super::schedule::{Schedule, TimeBase};
use super::user_counter::{self, UserCounter};
use crate::names::Part;
use crate::refusal;
use crate::sys::{Descriptor, Target, abi};

const WITH_TIMES: u64 =
    (abi::PERF_FORMAT_TOTAL_TIME_ENABLED | abi::PERF_FORMAT_TOTAL_TIME_RUNNING) as u64;
const WHOLE_GROUP: u64 = abi::PERF_FORMAT_GROUP as u64;
/// The slot of a member that only serves others.
pub(super) const HIDDEN: usize = usize::MAX;

/// How the kernel schedules an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    /// It needs no counter, so it always runs.
    Software,
    /// It keeps a counter of this PMU all the time, or the set fails.
    Pinned { pmu_type: u32, exclusive: bool },
    /// It is multiplexed, in a group of its own.
    Multiplexed,
}

/// What a group is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Events,
    /// Intel's top-down metrics. `slots` leads them, and decides in which modes they all count.
    TopDown {
        user: bool,
        kernel: bool,
    },
    /// Other groups are measured against its times.
    Clock,
}

/// What the members of a group have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Key {
    pub(super) class: Class,
    pub(super) target: Target,
    /// The PMU of the one type of core on which it counts a thread that may run on others.
    pub(super) core_type: Option<u32>,
    pub(super) time_base: TimeBase,
    pub(super) role: Role,
}

impl Key {
    /// The group's place in a set. The first starts last, and is read and stopped first.
    pub(super) fn rank(self) -> u8 {
        match (self.role, self.class) {
            (Role::Clock, Class::Software) => 0,
            (Role::Clock, _) => 1,
            (_, Class::Software) => 3,
            _ => 2,
        }
    }
}

struct Member {
    descriptor: Descriptor,
    /// The event's place in the set's values.
    slot: usize,
    /// Whether a read of it gives the whole group, and not its own count.
    reads_group: bool,
    pace: Pace,
    counts: Counts,
    /// Present if it overflows precisely.
    ring: Option<Ring>,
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
    /// That which has kept the members from being mapped, if one has.
    pub(super) shortage: Option<Error>,
    /// Whether it counts its owner and nothing else, in software.
    may_anchor: bool,
    /// Whether its owner's reads go through the anchor.
    extrapolates: bool,
    anchor: Option<Anchor>,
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
    /// `is_own` says that it counts its owner and nothing else, in software or on the core's counters.
    pub(super) fn new(key: Key, is_own: bool) -> Self {
        let user_reads = is_own && user_counter::is_wanted();
        let confined = key.target.thread >= 0 && key.target.cpu >= 0;
        Self {
            counters: Vec::new(),
            members: Vec::new(),
            key,
            leader: abi::perf_event_attr::default(),
            shortage: None,
            mappable: user_reads
                && matches!(key.class, Class::Pinned { .. })
                // The register behind top-down metrics holds fractions, and a read resets it.
                && key.role == Role::Events
                && user_counter::may_work(key.core_type.is_some()),
            may_anchor: user_reads && key.class == Class::Software,
            extrapolates: false,
            anchor: None,
            timed: (key.class != Class::Software || key.role == Role::Clock) && !confined,
            moved: false,
            counts_kernel: false,
            reads_inside: false,
            switched_off: false,
            schedule: Schedule::new(key.class == Class::Multiplexed, key.time_base),
            buffer: Vec::new(),
        }
    }

    pub(super) fn key(&self) -> Key {
        self.key
    }

    /// Whether its counts are its events' values as they stand.
    pub(super) fn is_plain(&self) -> bool {
        !self.is_multiplexed() && self.key.core_type.is_none() && self.key.role == Role::Events
    }

    pub(super) fn has_events(&self) -> bool {
        self.members.iter().any(|member| member.slot != HIDDEN)
    }

    pub(super) fn len(&self) -> usize {
        self.members.len()
    }

    pub(super) fn accepts(&self, key: Key) -> bool {
        self.key == key && key.class != Class::Multiplexed
    }

    /// If it is multiplexed, the slot of its one event.
    pub(super) fn estimated_slot(&self) -> Option<usize> {
        let leader = self.members.first().filter(|_| self.is_multiplexed());
        leader.map(|leader| leader.slot)
    }

    pub(super) fn holds(&self, slot: usize) -> bool {
        self.members.iter().any(|member| member.slot == slot)
    }

    pub(super) fn owns(&self, descriptor: RawFd) -> bool {
        let mut members = self.members.iter();
        members.any(|member| member.descriptor.number() == descriptor)
    }

    /// The newest address that the hardware has recorded for the event at `slot`, if it is new.
    pub(super) fn take_address(&mut self, slot: usize) -> Option<usize> {
        let member = self.members.iter_mut().find(|it| it.slot == slot)?;
        member.ring.as_mut()?.take_address()
    }

    /// Takes the running event at `slot` off its counter and puts it back, if it is a member.
    pub(super) fn restart(&self, slot: usize) {
        if let Some(Member { descriptor, .. }) = self.members.iter().find(|it| it.slot == slot) {
            // A failure shows at the next read.
            let _ = descriptor.disable().and_then(|()| descriptor.enable());
        }
    }

    pub(super) fn is_multiplexed(&self) -> bool {
        self.key.class == Class::Multiplexed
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

    pub(super) fn schedule_mut(&mut self) -> &mut Schedule {
        &mut self.schedule
    }

    /// Opens one more event, which signals `notifier` as it overflows. After an error, `withdraw` puts the group right.
    ///
    /// Reading a lone event is faster without the group format. So the first software event that only
    /// a system call can read goes without it, and so does a hardware leader. The latter is opened
    /// again when it gets a member, because only a leader tells that its group has lost its counters.
    pub(super) fn push(
        &mut self,
        mut attributes: abi::perf_event_attr,
        slot: usize,
        notifier: Option<Notifier>,
    ) -> Result<()> {
        if self.key.class == Class::Multiplexed && !self.timed {
            let message = "hardware events cannot be multiplexed for one thread on one CPU; \
                           count the whole CPU, or do not multiplex";
            return Err(Error::new(ErrorKind::Combination, message));
        }
        let pinned = matches!(self.key.class, Class::Pinned { .. });
        if attributes.precise_ip() != 0 && self.mappable {
            // An event has one mapping, and this one's is its ring.
            self.read_by_call_from_now();
        }
        if self.mappable {
            user_counter::request(&mut attributes);
        }
        let pace = Pace::of(&attributes);
        let reads_group = match self.key.class {
            Class::Software if self.key.role == Role::Clock => false,
            Class::Software => pace != Pace::Free || self.members.iter().any(|it| !it.reads_group),
            // Opening a sampled leader again would lose its place in the period.
            _ => pinned && (!self.members.is_empty() || attributes.sample_period != 0),
        };
        attributes.read_format = if self.timed { WITH_TIMES } else { 0 };
        attributes.read_format |= if reads_group { WHOLE_GROUP } else { 0 };
        let mut descriptor = if self.members.is_empty() {
            attributes.set_disabled(1);
            // An inherited copy that loses its pinned counters says nothing, and stops both its times.
            let loss_shows = attributes.inherit() == 0 || self.key.time_base != TimeBase::Own;
            attributes.set_pinned((pinned && loss_shows).into());
            self.leader = attributes;
            self.open_alone(&attributes)?
        } else {
            if pinned && !self.members[0].reads_group {
                self.reopen_leader()?;
            }
            attributes.set_exclusive(0);
            self.open_member(&attributes)?
        };
        let ring = (attributes.precise_ip() != 0).then(|| Ring::map(&descriptor));
        if let Some(notifier) = notifier {
            let message = "cannot direct overflow signals at this thread";
            (descriptor.connect(notifier)).map_err(|cause| Error::system(message, &cause))?;
        }
        self.members.push(Member {
            descriptor,
            slot,
            reads_group,
            pace,
            counts: Counts::default(),
            ring: ring.transpose()?,
        });
        self.buffer.resize(3 + self.members.len(), 0);
        self.map();
        self.extrapolates = self.can_extrapolate();
        self.counts_kernel |= attributes.exclude_kernel() == 0;
        self.reads_inside = self.counts_kernel && self.is_mapped();
        if pinned && self.members.len() > 2 {
            self.try_out()?;
        }
        Ok(())
    }

    /// Opens a disabled member, and closes it again.
    pub(super) fn try_member(&self, mut attributes: abi::perf_event_attr) -> Result<()> {
        attributes.set_disabled(1);
        attributes.set_enable_on_exec(0);
        self.open_member(&attributes).map(drop)
    }

    /// Opens `slots` or a top-down metric. The former leads, whether it was asked for or not.
    pub(super) fn push_top_down(
        &mut self,
        attributes: abi::perf_event_attr,
        slot: usize,
    ) -> Result<()> {
        if self.members.is_empty() {
            let mut slots = attributes;
            slots.config = Part::SLOTS;
            self.push(slots, HIDDEN, None)?;
        }
        match &mut self.members[0].slot {
            leader @ &mut HIDDEN if attributes.config == Part::SLOTS => *leader = slot,
            _ => self.push(attributes, slot, None)?,
        }
        Ok(())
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
        opened.or_else(|cause| match cause.errno() {
            Some(Errno::E2BIG) => Err(Error::new(
                ErrorKind::TooMany,
                "the kernel cannot read so many events at once; use several sets",
            )),
            // If the event opens alone, the others are in its way.
            Some(Errno::EINVAL | Errno::ENOSPC) => self
                .open_alone(attributes)
                .and(Err(refusal::no_room(false))),
            _ => Err(refusal::explain(&cause, attributes, self.key.target)),
        })
    }

    fn reopen_leader(&mut self) -> Result<()> {
        let mut attributes = self.leader;
        attributes.read_format |= WHOLE_GROUP;
        self.members[0].descriptor = self.open_alone(&attributes)?;
        self.members[0].reads_group = true;
        self.schedule = Schedule::new(false, self.key.time_base);
        (self.leader, self.moved) = (attributes, true);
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
                .collect::<Result<Option<Vec<_>>>>()
            {
                Ok(Some(counters)) => self.counters.extend(counters),
                outcome => {
                    self.shortage = outcome.err();
                    self.read_by_call_from_now();
                }
            }
        }
    }

    fn read_by_call_from_now(&mut self) {
        (self.counters, self.mappable, self.moved) = (Vec::new(), false, true);
    }

    /// Closes the members that were opened for the newest event, which is at `slot`.
    pub(super) fn withdraw(&mut self, slot: usize) {
        while self.members.pop_if(|member| member.slot == slot).is_some() {}
        // What is left of it is a `slots` that leads earlier metrics.
        if let Some(leader) = self
            .members
            .first_mut()
            .filter(|leader| leader.slot == slot)
        {
            leader.slot = HIDDEN;
        }
        self.counters.truncate(self.members.len());
        self.extrapolates = self.can_extrapolate();
    }

    /// A child has none of the mappings, and may have put others at their addresses.
    pub(super) fn discard_in_child(mut self) {
        std::mem::forget(self.anchor.take().map(|anchor| anchor.page));
        let rings = self.members.iter_mut().map(|member| member.ring.take());
        rings.for_each(std::mem::forget);
        self.counters.drain(..).for_each(std::mem::forget);
    }
}
