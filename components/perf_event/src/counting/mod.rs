//! The open events of one event set.

mod clocks;
mod group;
mod hybrid;
mod open;
mod precise;
mod schedule;
mod targets;
mod throttling;
mod user_counter;

use std::os::fd::RawFd;

use group::{Group, Role};
use hybrid::Stay;
use rpapi_engine::{
    Caller, Control, Coverage, Domain, Error, ErrorKind, Interrupts, Meaning, PreciseAddress,
    Register, Resolved, Result, Sampling, Settings, Tap,
};
use rpapi_os::clock::virtual_ns;
use rpapi_os::{Errno, HasErrno};

use self::throttling::Throttling;
use crate::names::{Event, Part, PmuKind, Scale};
use crate::sys::{Descriptor, Target};
use crate::{kernel, refusal};

/// Programs read a multiplexed set just after its start, to have values to subtract later. No event
/// can have had a time slice by then, and 0 is as good as any estimate. This is how long "just after" lasts,
/// beside twice the time of the start's own read, which covers the library's share.
const JUST_STARTED_NS: i64 = 50_000;

/// The `perf_event` or the `perf_event_uncore` component's share of an event set.
///
/// Events that can be read together form a group. Most sets have one; software events never share
/// one with hardware events, which can then be read without a system call. An event that is counted
/// on several threads, CPUs or PMUs is in a group for each, and its value is their sum.
pub(crate) struct Counters {
    settings: Settings,
    targets: Vec<Target>,
    /// In the order of their ranks.
    groups: Vec<Group>,
    events: usize,
    /// One for each hardware event that interrupts.
    throttling: Vec<Throttling>,
    /// The events whose counts are multiplied, by their slots.
    scales: Vec<(usize, Scale)>,
    /// The events with the qualifier `precise`, by their slots, and the last address of each.
    precise: Vec<(usize, usize)>,
    /// The time since the start in which a multiplexed event needs no time slice.
    negligible_ns: i64,
    /// On a hybrid CPU, the stay during which every mapped group was last read.
    stay: Option<Stay>,
    /// Whether there is one plain group, whose members are the events in order.
    single: bool,
}

impl Counters {
    pub(crate) fn new(settings: &Settings) -> Result<Self> {
        if (settings.domain() - Domain::OTHER).is_empty() {
            let message = "the domain must include the user, the kernel or the supervisor";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let counters = Self {
            settings: settings.clone(),
            targets: targets::of(settings)?,
            groups: Vec::new(),
            events: 0,
            throttling: Vec::new(),
            scales: Vec::new(),
            precise: Vec::new(),
            negligible_ns: 0,
            stay: None,
            single: false,
        };
        // Find out now whether the settings are allowed, rather than when the first event comes.
        if counters.targets != [Target::CALLER] || settings.domain().contains(Domain::KERNEL) {
            let mut attributes = counters.plain_attributes(kernel::ANY_EVENT, settings.domain());
            attributes.set_disabled(1);
            let target = counters.targets[0];
            Descriptor::open(&attributes, target, None)
                .map_err(|cause| refusal::explain(&cause, &attributes, target))?;
        }
        Ok(counters)
    }

    /// Whether the running events are being read without a system call.
    pub(crate) fn reads_in_user_space(&mut self) -> Result<bool> {
        let shortage = self.groups.iter().find_map(|group| group.shortage.clone());
        shortage.map_or_else(
            || Ok(self.groups.iter_mut().any(Group::refresh_counters)),
            Err,
        )
    }

    /// Adds the counts of the `wanted` groups to `values`. After an error the others are still
    /// read, so that each has seen its latest times.
    fn add_groups(
        &mut self,
        values: &mut [i64],
        caller: Caller,
        wanted: impl Fn(&Group) -> bool,
    ) -> Result<()> {
        let stay = (caller == Caller::Owner)
            .then(|| Stay::present(&mut self.groups))
            .flatten();
        let unbroken = self.stay.take().filter(|&earlier| Some(earlier) == stay);
        let mut outcome = Ok(());
        for index in 0..self.groups.len() {
            match &self.groups[index] {
                group if !wanted(group) => {}
                group if unbroken.is_some_and(|stay| stay.leaves_at_rest(group)) => {
                    group.add_again(values)
                }
                _ => outcome = outcome.and(clocks::add_to(&mut self.groups, index, values, caller)),
            }
        }
        outcome.inspect(|()| self.stay = stay)
    }

    /// An event may not have had a time slice yet in some thread, or on the type of core that its thread has
    /// just moved to. Its other groups, which are next to each other, stand in.
    fn share_rates(&mut self, values: &mut [i64]) {
        let events =
            (self.groups).chunk_by_mut(|one, other| one.estimated_slot() == other.estimated_slot());
        for groups in events.filter(|groups| groups.len() > 1) {
            let rate = schedule::common_rate(groups.iter().map(Group::schedule));
            if let (Some(slot), Some(rate)) = (groups[0].estimated_slot(), rate) {
                let borrowed = groups
                    .iter_mut()
                    .map(|it| it.schedule_mut().borrow_rate(rate));
                values[slot] += borrowed.sum::<i64>();
            }
        }
    }

    /// Follows a read of every group.
    #[inline]
    fn finish_read(&mut self, values: &mut [i64]) -> Result<()> {
        if self.settings.multiplex {
            self.share_rates(values);
        }
        self.scale(values);
        if self.settings.multiplex {
            schedule::check_not_starved(self.groups.iter().map(Group::schedule))?;
        }
        clocks::check_core_types(&self.groups)
    }

    /// The kernel does not say that it has stopped an event, but its count then stands still. So may
    /// that of a rare event, which a restart does not harm.
    fn undo_throttling(&mut self, index: usize, values: &mut [i64]) -> Result<()> {
        let slot = self.throttling[index].slot;
        if let Some(count) = self.throttling[index].take_check(values) {
            self.read(values, Caller::Owner)?;
            // Outside a handler, it may be the program that has stopped all its events.
            if values[slot] == count && rpapi_engine::overflow::in_handler() {
                self.groups.iter().for_each(|group| group.restart(slot));
            }
        }
        Ok(())
    }

    fn scale(&self, values: &mut [i64]) {
        for &(slot, scale) in &self.scales {
            values[slot] = scale.apply(values[slot]);
        }
    }

    #[inline(never)]
    fn read_groups(&mut self, values: &mut [i64], caller: Caller) -> Result<()> {
        values.fill(0);
        let outcome = self.add_groups(values, caller, |_| true);
        outcome.and(self.finish_read(values))
    }

    fn enable(&mut self) -> Result<()> {
        // A thread that is being made just then can miss the request, and would pass that on to its own.
        let passes = 1 + usize::from(self.settings.follows_new_threads());
        let clocks = (self.groups).partition_point(|group| group.key().role == Role::Clock);
        let (clocks, events) = self.groups.split_at_mut(clocks);
        for _ in 0..passes {
            events.iter_mut().rev().try_for_each(Group::enable)?;
        }
        clocks.iter_mut().rev().try_for_each(Group::enable)
    }

    #[inline(never)]
    fn start_groups(&mut self, values: &mut [i64]) -> Result<()> {
        if self.settings.from_exec {
            // The kernel enables them. They may have run for a moment when they were tried out.
            return self.read_groups(values, Caller::Owner);
        }
        if self.settings.multiplex && self.groups.iter().any(|it| it.key().role == Role::Clock) {
            // The last stop read the groups while they ran. Clocks and groups must start level.
            self.add_groups(&mut [], Caller::Other, |_| true)?;
        }
        let mut started = self.enable();
        let began = self.settings.multiplex.then(virtual_ns);
        if started.is_ok() && self.groups.iter().any(Group::needs_baseline) {
            started = self.read_groups(values, Caller::Owner);
        }
        if let Some(began) = began {
            (self.groups.iter_mut()).for_each(|group| group.schedule_mut().begin_estimate());
            self.negligible_ns = JUST_STARTED_NS + 2 * (virtual_ns() - began);
        }
        // The error that matters is the one that made the start fail.
        started.inspect_err(|_| self.groups.iter().for_each(|group| drop(group.disable())))
    }

    #[inline(never)]
    fn stop_groups(&mut self, values: &mut [i64], caller: Caller) -> Result<()> {
        values.fill(0);
        // Clocks must be read before their groups, and the next start then takes a baseline.
        let reads_all = self.groups.iter().any(Group::is_multiplexed);
        let is_early = |group: &Group| reads_all || group.is_read_while_enabled();
        let mut outcome = self.add_groups(values, caller, is_early);
        for group in &self.groups {
            outcome = outcome.and(group.disable());
        }
        // Only the kernel knows where the others have stopped.
        outcome = outcome.and(self.add_groups(values, Caller::Other, |group| !is_early(group)));
        self.stay = None;
        outcome.and(self.finish_read(values))
    }
}

impl Control for Counters {
    fn add(&mut self, event: &Resolved) -> Result<()> {
        self.open(event.get(), None)
    }

    fn add_sampled(&mut self, event: &Resolved, sampling: Sampling) -> Result<Interrupts> {
        let event: &Event = event.get();
        let parts = event.parts()?;
        let cannot_interrupt =
            |part: &Part| part.top_down || matches!(part.pmu, PmuKind::Uncore(_));
        if event.scale().is_some() || parts.iter().any(cannot_interrupt) {
            return self.open(event, None).map(|()| Interrupts::None);
        }
        match self.open(event, Some(sampling)) {
            // Some counters, and some virtual machines' counters, cannot interrupt.
            Err(error) if matches!(error.errno(), Some(Errno::EOPNOTSUPP | Errno::EINVAL)) => {
                match event.qualifiers.precision() {
                    Some(_) => Err(precise::refusal(
                        "this CPU and kernel record no address for it",
                    )),
                    None => self.open(event, None).map(|()| Interrupts::None),
                }
            }
            Err(error) => Err(error),
            Ok(()) => {
                if !parts[0].encoding.is_software() {
                    self.throttling.push(Throttling::new(
                        self.events - 1,
                        sampling.threshold,
                        self.targets.len(),
                    ));
                }
                Ok(Interrupts::Kernel)
            }
        }
    }

    fn meaning(&self, index: usize) -> Meaning {
        let scale = self.scales.iter().find(|(slot, _)| *slot == index);
        scale.map_or(Meaning::Count, |(_, scale)| scale.meaning())
    }

    fn coverage(&self, index: usize) -> Option<Coverage> {
        let own = self.groups.iter().filter(|group| group.holds(index));
        schedule::coverage(own.map(Group::schedule), self.negligible_ns)
    }

    #[inline]
    fn start(&mut self, values: &mut [i64]) -> Result<()> {
        match &mut self.groups[..] {
            [group] if self.single => group.start(values),
            _ => self.start_groups(values),
        }
    }

    #[inline]
    fn read(&mut self, values: &mut [i64], caller: Caller) -> Result<()> {
        match self.groups.first_mut() {
            Some(group) if self.single => group.read(values, caller),
            _ => self.read_groups(values, caller),
        }
    }

    #[inline]
    fn stop(&mut self, values: &mut [i64], caller: Caller) -> Result<()> {
        match &mut self.groups[..] {
            [group] if self.single => group.stop(values, caller),
            _ => self.stop_groups(values, caller),
        }
    }

    fn look(&mut self, values: &mut [i64], caller: Caller) -> Result<()> {
        self.read(values, caller)?;
        let is_own = caller == Caller::Owner && self.settings.counts_own_thread_only();
        for index in 0..self.throttling.len() {
            self.throttling[index].observe(values);
            if is_own && !self.settings.multiplex {
                self.undo_throttling(index, values)?;
            }
        }
        Ok(())
    }

    fn signals_by(&self, descriptor: RawFd) -> bool {
        self.groups.iter().any(|group| group.owns(descriptor))
    }

    fn precise_address(&mut self, index: usize) -> Option<PreciseAddress> {
        let (_, address) = self.precise.iter_mut().find(|(slot, _)| *slot == index)?;
        let new = self
            .groups
            .iter_mut()
            .filter_map(|group| group.take_address(index))
            .last();
        *address = new.unwrap_or(*address);
        Some(PreciseAddress {
            address: *address,
            is_new: new.is_some(),
        })
    }

    fn move_baselines(&mut self, _: &mut [i64]) {
        (self.groups.iter_mut()).for_each(|group| group.schedule_mut().reset());
    }

    fn registers(&self) -> &[Register] {
        match &self.groups[..] {
            [group] if self.single => group.registers(),
            _ => &[],
        }
    }

    fn give_taps(&self, taps: &mut Vec<Tap>) -> bool {
        let tap = |slot| self.groups.iter().find_map(|group| group.tap(slot));
        let members: usize = self.groups.iter().map(Group::len).sum();
        if members == self.events
            && self.scales.is_empty()
            && self.groups.iter().all(Group::is_plain)
        {
            taps.extend((0..self.events).map_while(tap));
        }
        taps.len() == self.events
    }

    #[inline(always)]
    fn switch_on(&mut self) -> Result<()> {
        match self.groups.first_mut() {
            Some(group) if self.single => group.switch_on(),
            _ => Ok(()),
        }
    }

    #[inline(always)]
    fn switch_off(&mut self) {
        if let Some(group) = self.groups.first_mut() {
            group.switch_off();
        }
    }

    fn ends_with_thread(&self) -> bool {
        self.settings.counts_own_thread_only()
    }

    fn discard_in_child(self: Box<Self>) {
        self.groups.into_iter().for_each(Group::discard_in_child);
    }
}
