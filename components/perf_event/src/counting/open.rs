//! Opens an event: each of its parts on each target, in the group where it belongs.

#![forbid(unsafe_code)]

use rpapi_engine::{Domain, Error, ErrorKind, Granularity, Result, Sampling};
use rpapi_os::{Errno, HasErrno};

use super::group::{Class, Group, Key, Role};
use super::schedule::TimeBase;
use super::{Counters, precise, targets};
use crate::names::{Encoding, Event, Part, PmuKind};
use crate::sys::{self, Target, abi};

const BOTH_MODES: Domain = Domain::USER.union(Domain::KERNEL);

impl Counters {
    /// Opens the whole event, or nothing of it.
    pub(crate) fn open(&mut self, event: &Event, sampling: Option<Sampling>) -> Result<()> {
        let slot = self.events;
        let outcome = self.open_parts(event, sampling);
        if outcome.is_ok() {
            self.events += 1;
            self.precise
                .extend(event.qualifiers.precision().map(|_| (slot, 0)));
            self.scales.extend(event.scale().map(|scale| (slot, scale)));
        } else {
            self.groups
                .iter_mut()
                .for_each(|group| group.withdraw(slot));
            self.prune();
        }
        self.stay = None;
        self.single = matches!(&self.groups[..], [group] if group.len() == self.events && group.is_plain())
            && self.scales.is_empty()
            && !self.settings.from_exec;
        outcome.map_err(|error| match error.kind() {
            ErrorKind::Permission if event.happens_in_kernel() => {
                error.about("it happens in the kernel")
            }
            _ => error,
        })
    }

    fn open_parts(&mut self, event: &Event, sampling: Option<Sampling>) -> Result<()> {
        let mut keys = Vec::new();
        let (parts, cpu) = (event.parts()?, event.qualifiers.cpu());
        for part in parts {
            let targets = targets::of_part(part, parts, cpu, &self.targets, &self.settings)?;
            let Some(&first) = targets.first() else {
                continue;
            };
            let mut attributes = self.attributes(event, part, first)?;
            if let Some(sampling) = sampling {
                event
                    .qualifiers
                    .sample(&mut attributes, sampling.threshold as u64);
                if let Some(level) = event.qualifiers.precision() {
                    precise::request(&mut attributes, level)?;
                }
            }
            for target in targets {
                let key = self.key(event, part, &attributes, target);
                match self.open_in_group(key, part, attributes, sampling) {
                    // A thread of the process has ended since they were listed.
                    Err(error) if target != first && error.errno() == Some(Errno::ESRCH) => {
                        self.prune()
                    }
                    Err(error) => return Err(on_core_type(error, event, part)),
                    Ok(()) => keys.push(key),
                }
            }
        }
        let first = keys.first().map(|key| key.target).ok_or(Error::new(
            ErrorKind::InvalidArgument,
            "the event's PMU counts none of the CPUs that were chosen, or they are offline; see lscpu -e",
        ))?;
        keys.sort_by_key(|key| key.target.thread);
        for keys in keys.chunk_by(|one, other| one.target == other.target) {
            match self.open_clocks(keys) {
                Err(error) if keys[0].target != first && error.errno() == Some(Errno::ESRCH) => {
                    self.prune()
                }
                outcome => outcome?,
            }
        }
        Ok(())
    }

    /// After a failure, closes the groups that serve no event.
    fn prune(&mut self) {
        let hardware =
            (self.groups.iter()).filter(|group| group.has_events() && group.is_hardware());
        let measured: Vec<_> = hardware.map(|group| group.key().target).collect();
        self.groups.retain(|group| match group.key().role {
            Role::Clock => group.len() > 0 && measured.contains(&group.key().target),
            _ => group.has_events(),
        });
    }

    pub(super) fn plain_attributes(
        &self,
        encoding: Encoding,
        domain: Domain,
    ) -> abi::perf_event_attr {
        let mut attributes = encoding.attributes(domain);
        let whole_process = self.settings.granularity() == Granularity::Process;
        attributes.set_inherit(self.settings.follows_new_threads().into());
        attributes.set_inherit_thread((whole_process && !self.settings.inherit).into());
        attributes.set_enable_on_exec(self.settings.from_exec.into());
        attributes
    }

    fn attributes(
        &self,
        event: &Event,
        part: &Part,
        target: Target,
    ) -> Result<abi::perf_event_attr> {
        let unless_chosen = if event.happens_in_kernel() || event.is_uncore() {
            BOTH_MODES
        } else {
            Domain::USER
        };
        let domain = event
            .qualifiers
            .domain(self.settings.domain.unwrap_or(unless_chosen));
        let mut attributes = self.plain_attributes(part.encoding, domain);
        event.qualifiers.apply(&mut attributes);
        let ignores_modes = match part.pmu {
            PmuKind::Uncore(_) => true,
            PmuKind::Other => refuses_only_filters(&attributes, target)?,
            _ => false,
        };
        if !ignores_modes {
            return Ok(attributes);
        }
        let is_chosen = self.settings.domain.is_some() || event.qualifiers.names_levels();
        if is_chosen && !domain.contains(BOTH_MODES) {
            return Err(Error::new(
                ErrorKind::Unsupported,
                "the event's PMU cannot tell user mode from the kernel; choose no domain, or one with both",
            ));
        }
        Ok(unfiltered(attributes))
    }

    fn key(
        &self,
        event: &Event,
        part: &Part,
        attributes: &abi::perf_event_attr,
        target: Target,
    ) -> Key {
        let exclusive = attributes.exclusive() != 0;
        // Top-down metrics take none of the counters for which other events queue.
        let is_multiplexed =
            self.settings.multiplex && !event.qualifiers.is_pinned() && !part.top_down;
        let pinned = |pmu_type| Class::Pinned {
            pmu_type,
            exclusive,
        };
        let class = match part.pmu {
            _ if part.encoding.is_software() => Class::Software,
            _ if is_multiplexed => Class::Multiplexed,
            PmuKind::Cores => pinned(abi::PERF_TYPE_RAW),
            PmuKind::CoreType(cores) => pinned(cores.pmu.kind),
            _ => pinned(part.encoding.kind),
        };
        let core_type = match part.pmu {
            PmuKind::CoreType(cores) if target.cpu < 0 => Some(cores.pmu.kind),
            _ => None,
        };
        let time_base = match (class, core_type) {
            (Class::Multiplexed, Some(_)) => TimeBase::CoreType,
            (_, Some(_)) => TimeBase::Unneeded,
            _ if self.settings.follows_new_threads() && part.is_on_cores() && target.cpu < 0 => {
                TimeBase::Thread
            }
            _ => TimeBase::Own,
        };
        let role = match part.top_down {
            true => Role::TopDown {
                user: attributes.exclude_user() == 0,
                kernel: attributes.exclude_kernel() == 0,
            },
            false => Role::Events,
        };
        Key {
            class,
            target,
            core_type,
            time_base,
            role,
        }
    }

    fn open_in_group(
        &mut self,
        key: Key,
        part: &Part,
        attributes: abi::perf_event_attr,
        sampling: Option<Sampling>,
    ) -> Result<()> {
        let slot = self.events;
        let own = key.target == Target::CALLER && self.settings.counts_own_thread_only();
        let is_software = key.class == Class::Software;
        let group = self.group(key, own && (is_software || part.is_on_cores()));
        match part.top_down {
            true => group.push_top_down(attributes, slot),
            false => group.push(attributes, slot, sampling.map(|it| it.notifier)),
        }
    }

    /// Finds or makes a group that takes an event with this key.
    pub(super) fn group(&mut self, key: Key, is_own: bool) -> &mut Group {
        let found = self.groups.iter().position(|group| group.accepts(key));
        let index = found.unwrap_or_else(|| {
            let index = (self.groups).partition_point(|group| group.key().rank() <= key.rank());
            self.groups.insert(index, Group::new(key, is_own));
            index
        });
        &mut self.groups[index]
    }
}

fn unfiltered(mut attributes: abi::perf_event_attr) -> abi::perf_event_attr {
    attributes.set_exclude_user(0);
    attributes.set_exclude_kernel(0);
    attributes.set_exclude_hv(0);
    attributes.set_exclude_guest(0);
    attributes.set_exclude_host(0);
    attributes
}

/// Whether the event's PMU, like `msr`, refuses to leave out any mode. Sysfs does not say.
fn refuses_only_filters(attributes: &abi::perf_event_attr, target: Target) -> Result<bool> {
    let is_invalid = |attributes| {
        let refusal = sys::refusal_of(&attributes, target);
        refusal.map(|errno| matches!(errno, Some(Errno::EINVAL | Errno::EOPNOTSUPP)))
    };
    Ok(is_invalid(*attributes)? && !is_invalid(unfiltered(*attributes))?)
}

/// Says which type of core lacks an event that was asked of them all.
fn on_core_type(error: Error, event: &Event, part: &Part) -> Error {
    match part.pmu {
        PmuKind::CoreType(cores)
            if event.parts().is_ok_and(|parts| parts.len() > 1)
                && error.kind() == ErrorKind::NoSuchEvent =>
        {
            error.about(format_args!("on the cores of type {}", cores.pmu.name))
        }
        _ => error,
    }
}
