//! Hidden events that tell for how long a group should have been counting.
//!
//! A group's own enabled time does not tell that in two cases. On a hybrid CPU it includes the time
//! on other types of core. And kernels from about 5.13 to 6.14 drop the last stretch of it when an
//! inherited copy is off the counters as its thread ends. Its running time is always right.
//!
//! A clock starts after the groups that are measured against it and is read before them, so it never
//! runs ahead of them.

#![forbid(unsafe_code)]

use rpapi_engine::{Caller, Domain, Result};

use super::Counters;
use super::group::{Class, Group, HIDDEN, Key, Role};
use super::schedule::{self, TimeBase, Times};
use crate::core_types::{self, CoreType};
use crate::kernel::ANY_EVENT;
use crate::names::{self, Encoding};
use crate::sys::{Target, abi};

/// It has a counter of its own, and on x86-64 the NMI watchdog has the one for cycles.
const HARDWARE_CLOCK: Encoding = Encoding::hardware(if cfg!(target_arch = "x86_64") {
    abi::PERF_COUNT_HW_INSTRUCTIONS
} else {
    abi::PERF_COUNT_HW_CPU_CYCLES
});

impl Key {
    /// A software event, which is never off a counter. Its enabled time is that of the threads.
    fn thread_clock(target: Target) -> Self {
        Self::of_clock(Class::Software, target, None)
    }

    /// A pinned hardware event. Its running time is that of the threads on one type of core.
    fn core_type_clock(target: Target, pmu_type: u32) -> Self {
        let exclusive = false;
        Self::of_clock(
            Class::Pinned {
                pmu_type,
                exclusive,
            },
            target,
            Some(pmu_type),
        )
    }

    fn of_clock(class: Class, target: Target, core_type: Option<u32>) -> Self {
        Self {
            class,
            target,
            core_type,
            time_base: TimeBase::Unneeded,
            role: Role::Clock,
        }
    }

    /// The key of the clock that this group is measured against, if it needs one.
    fn clock(self) -> Option<Self> {
        match (self.time_base, self.core_type) {
            (TimeBase::Thread, _) => Some(Self::thread_clock(self.target)),
            (TimeBase::CoreType, Some(pmu_type)) => {
                Some(Self::core_type_clock(self.target, pmu_type))
            }
            _ => None,
        }
    }

    fn is_pinned_on(self, target: Target, pmu_type: u32) -> bool {
        (self.target, self.core_type) == (target, Some(pmu_type))
            && matches!(self.class, Class::Pinned { .. })
    }
}

/// A generic event as one type of core counts it, or else the first.
pub(super) fn on_core_type(core_type: Option<u32>, event: Encoding) -> Result<Encoding> {
    let is_meant = |cores: &&CoreType| core_type.is_none_or(|pmu_type| pmu_type == cores.pmu.kind);
    match core_types::all()?.iter().find(is_meant) {
        Some(cores) => Ok(names::part_on(cores, event)?.encoding),
        None => Ok(event),
    }
}

impl Counters {
    /// Opens the clocks that the groups of a new event need.
    pub(super) fn open_clocks(&mut self, keys: &[Key]) -> Result<()> {
        for clock in keys.iter().filter_map(|key| key.clock()) {
            self.open_clock(clock)?;
        }
        // What `check_core_types` adds up.
        let is_inherited = self.settings.follows_new_threads();
        for key in keys
            .iter()
            .filter(|key| is_inherited && key.core_type.is_some())
        {
            self.open_clock(Key::thread_clock(key.target))?;
            for pmu_type in core_types::all()?.iter().map(|cores| cores.pmu.kind) {
                let mut groups = self.groups.iter();
                if !groups.any(|group| group.key().is_pinned_on(key.target, pmu_type)) {
                    self.open_clock(Key::core_type_clock(key.target, pmu_type))?;
                }
            }
        }
        Ok(())
    }

    fn open_clock(&mut self, key: Key) -> Result<()> {
        if self.groups.iter().any(|group| group.key() == key) {
            return Ok(());
        }
        let attributes = |event| self.plain_attributes(event, Domain::USER);
        let software = attributes(ANY_EVENT);
        let hardware = attributes(on_core_type(key.core_type, HARDWARE_CLOCK)?);
        let group = self.group(key, false);
        if key.core_type.is_some() {
            return group.push(hardware, HIDDEN, None);
        }
        group.push(software, HIDDEN, None)?;
        // Before Linux 6.2 software events keep a time of their own, which drifts at each context
        // switch. One that has ever led a hardware event keeps the hardware events' time.
        rpapi_os::optional(group.try_member(hardware)).map(drop)
    }
}

/// Adds the counts of the group at `index` to `values`. The groups before it have just been read.
#[inline]
pub(super) fn add_to(
    groups: &mut [Group],
    index: usize,
    values: &mut [i64],
    caller: Caller,
) -> Result<()> {
    let (earlier, rest) = groups.split_at_mut(index);
    let group = &mut rest[0];
    if let Some(key) = group.key().clock()
        && let Some(clock) = earlier.iter().find(|clock| clock.key() == key)
    {
        group.schedule_mut().set_clock(clock.schedule().own_times());
    }
    group.add_to(values, caller)
}

/// After a read on a hybrid CPU: an inherited copy that loses its pinned counters says nothing, but
/// the times on the types of core then fall short of the threads' time.
pub(super) fn check_core_types(groups: &[Group]) -> Result<()> {
    let types = core_types::known();
    let is_thread_clock = |group: &&Group| group.key() == Key::thread_clock(group.key().target);
    for clock in groups.iter().take_while(is_thread_clock) {
        let time_on = |cores: &CoreType| {
            let is_there =
                |group: &&Group| (group.key()).is_pinned_on(clock.key().target, cores.pmu.kind);
            let pinned = groups.iter().filter(is_there);
            pinned
                .map(|group| group.schedule().own_since_start().running)
                .min()
        };
        if let Some(running) = types
            .iter()
            .filter_map(time_on)
            .reduce(|sum, time| sum + time)
        {
            let enabled = clock.schedule().own_since_start().enabled;
            schedule::check_complete(Times { enabled, running })?;
        }
    }
    Ok(())
}
