//! Changes to what a set holds. Each runs inside the fork gate, and either succeeds or leaves the
//! set with the events and settings that it had.

#![forbid(unsafe_code)]

use std::sync::Arc;

use rpapi_os::fork::Gate;
use rpapi_os::lock;
use rpapi_os::stderr::OnceWarning;

use super::{Entry, Lane, MAX_EVENTS, Path, Set, SetHandle};
use crate::events::{Definition, Native};
use crate::threads::{self, Thread};
use crate::{Caller, ComponentId, Error, ErrorKind, EventCode, Result, Settings};

impl Set {
    pub(super) fn new(handle: SetHandle, owner: Arc<Thread>, owned: bool) -> Self {
        threads::SET_HOOKS.get_or_init(|| super::HOOKS);
        lock(&owner.sets).insert(handle.raw());
        Self {
            handle,
            owned,
            owner,
            owner_token: threads::token(),
            settings: Settings::default(),
            bound: None,
            last_removed_from: None,
            entries: Vec::new(),
            lanes: Vec::new(),
            sampler: None,
            running: false,
            spoiled: false,
            ready: false,
            path: Path::General,
            taps: Vec::new(),
        }
    }

    /// The component that the set was bound to, or else that of its first event.
    pub(super) fn component(&self) -> Result<ComponentId> {
        self.bound
            .or(self.entries.first().map(|entry| entry.component))
            .or(self.last_removed_from)
            .ok_or(Error::new(
                ErrorKind::NoComponent,
                "the event set is empty; add an event first",
            ))
    }

    pub(super) fn position(&self, code: EventCode) -> Option<usize> {
        self.entries.iter().position(|entry| entry.code == code)
    }

    /// Runs a change on a stopped set, and works out again what follows from its contents.
    pub(super) fn change<T>(
        &mut self,
        gate: &Gate,
        change: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.check_stopped()?;
        self.ready = false;
        self.path = Path::General;
        let result = change(self);
        self.lanes.retain(|lane| !lane.natives.is_empty());
        if self.sampler.is_some() && self.entries.iter().all(|entry| entry.watch.is_none()) {
            self.sampler = None;
        }
        if self.settings.follows_new_threads() && self.caller() == Caller::Owner {
            // A thread that is created while a lane is closed would not inherit its events. If
            // opening fails now, the start tries again and reports it.
            let is_short = self.open(gate).is_err_and(|error| error.is_shortage());
            if is_short && self.settings.inherit && result.is_ok() {
                static CLOSED: OnceWarning = OnceWarning::new(
                    "an inheriting event set is closed because file descriptors or memory ran out; \
                     it will miss the threads and processes that are made before its start",
                );
                CLOSED.give();
            }
        }
        self.ready = !self.lanes.is_empty()
            && self.lanes.iter().all(|lane| lane.control.is_some())
            && self.sampler_is_ready();
        if self.ready {
            self.path = Path::Undecided;
        }
        result
    }

    /// This looks at every event, so it is left to the start and not repeated as each is added.
    #[inline(never)]
    pub(super) fn decide_path(&self) -> Path {
        let [lane] = &self.lanes[..] else {
            return Path::General;
        };
        let is_slot =
            |(slot, entry): (usize, &Entry)| entry.formula.is_none() && entry.slots == [slot];
        let is_estimated = self.settings.multiplex && lane.coverages().next().is_some();
        let mirrors =
            lane.has_counts_only() && !is_estimated && self.entries.iter().enumerate().all(is_slot);
        match &lane.control {
            Some(control) if mirrors && !control.registers().is_empty() => Path::Quick,
            Some(control) if mirrors && !control.moves_baselines() => Path::Direct,
            _ => Path::General,
        }
    }

    pub(super) fn bind(&mut self, gate: &Gate, component: ComponentId) -> Result<()> {
        if self.component().is_ok() {
            let message = "the event set has a component already; clean it up first";
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        component.started(gate)?;
        self.settings = self.with_defaults(component)?;
        self.bound = Some(component);
        Ok(())
    }

    /// The set's settings, with `component`'s defaults for what the program has left open.
    pub(super) fn with_defaults(&self, component: ComponentId) -> Result<Settings> {
        let defaults = component.defaults()?;
        Ok(Settings {
            domain: self.settings.domain.or(defaults.domain),
            granularity: self.settings.granularity.or(defaults.granularity),
            ..self.settings.clone()
        })
    }

    pub(super) fn add(&mut self, gate: &Gate, code: EventCode) -> Result<()> {
        let holds = |native: &Native| self.lanes.iter().any(|lane| lane.slot_of(native).is_some());
        let definition = Definition::beside(gate, code, &holds)?;
        let name = definition.name;
        self.add_defined(gate, code, definition)
            .map_err(|error| error.about(name))
    }

    fn add_defined(&mut self, gate: &Gate, code: EventCode, definition: Definition) -> Result<()> {
        let Definition {
            component,
            natives,
            formula,
            is_signed,
            ..
        } = definition;
        self.check_room(code, component)?;
        if self.sampler.is_some() {
            super::watch::check_signal_safe(component)?;
        }
        if self.settings.follows_new_threads()
            && !self.settings.from_exec
            && component.identity().attaches
        {
            // Threads created since the last event was added would have only the earlier ones.
            self.close_lane_of(component);
        }
        self.open(gate)?;
        let (index, settings) = self.open_lane_of(gate, component)?;
        let lane = &mut self.lanes[index];
        let length = lane.natives.len();
        let slots = natives.iter().map(|native| {
            if let Some(slot) = lane.slot_of(native) {
                return Ok(slot);
            }
            let (slot, control) = (
                lane.natives.len(),
                lane.control.as_mut().expect("just opened"),
            );
            control.add(&native.event)?;
            let meaning = control.meaning(slot);
            lane.push(native, meaning);
            Ok(slot)
        });
        let slots = slots.collect::<Result<_>>().inspect_err(|_| {
            (length..lane.natives.len())
                .rev()
                .for_each(|slot| lane.remove(slot));
        })?;
        self.entries.push(Entry {
            code,
            component,
            slots,
            formula,
            least: if is_signed { i64::MIN } else { 0 },
            watch: None,
            was_absent: false,
            carry: 0.0,
        });
        if let Some(settings) = settings {
            self.settings = settings;
        }
        Ok(())
    }

    fn check_room(&self, code: EventCode, component: ComponentId) -> Result<()> {
        let (kind, message) = if self.bound.is_some_and(|bound| bound != component) {
            let message = "the event set is bound to another component; use a set that is not";
            (ErrorKind::InvalidArgument, message)
        } else if self.position(code).is_some() {
            (
                ErrorKind::Conflict,
                "the event set holds this event already",
            )
        } else if self.entries.len() >= MAX_EVENTS {
            (
                ErrorKind::TooMany,
                "an event set can hold at most 4,096 events; use several",
            )
        } else {
            return Ok(());
        };
        Err(Error::new(kind, message))
    }

    /// Finds or makes the lane of `component`. A new one comes with the settings that it was made
    /// with, which become the set's once it has taken an event.
    fn open_lane_of(
        &mut self,
        gate: &Gate,
        component: ComponentId,
    ) -> Result<(usize, Option<Settings>)> {
        match self
            .lanes
            .binary_search_by_key(&component, |lane| lane.component)
        {
            Ok(index) => Ok((index, None)),
            Err(index) => {
                // A set takes a component's defaults once, even if it has been empty since.
                let settings = if self.bound.or(self.last_removed_from) == Some(component) {
                    self.settings.clone()
                } else {
                    self.with_defaults(component)?
                };
                let mut lane = Lane::new(component);
                lane.install(component.control(gate, &settings)?);
                self.lanes.insert(index, lane);
                Ok((index, Some(settings)))
            }
        }
    }

    /// Takes an event out. It opens nothing, so it cannot fail with `EMFILE`, or because
    /// an attached process has gone.
    pub(super) fn remove(&mut self, code: EventCode) -> Result<()> {
        let absent = Error::new(ErrorKind::InvalidArgument, "the event is not in this set");
        let removed = self.entries.remove(self.position(code).ok_or(absent)?);
        self.last_removed_from = Some(removed.component);
        self.close_lane_of(removed.component);
        let lane = self
            .lanes
            .iter_mut()
            .find(|lane| lane.component == removed.component);
        let lane = lane.expect("every entry has its lane");
        let mut freed = removed.slots;
        freed.sort_unstable();
        freed.dedup();
        for slot in freed.into_iter().rev() {
            let neighbours = self
                .entries
                .iter_mut()
                .filter(|entry| entry.component == removed.component);
            let used: Vec<_> = neighbours.flat_map(|entry| &mut entry.slots).collect();
            if used.iter().all(|other| **other != slot) {
                lane.remove(slot);
                used.into_iter()
                    .filter(|other| **other > slot)
                    .for_each(|other| *other -= 1);
            }
        }
        Ok(())
    }

    pub(super) fn clear(&mut self) {
        self.entries.clear();
        self.lanes.clear();
        self.settings = Settings::default();
        self.bound = None;
        self.last_removed_from = None;
        self.spoiled = false;
    }

    pub(super) fn apply(&mut self, gate: &Gate, settings: Settings) -> Result<()> {
        if settings == self.settings {
            return Ok(());
        }
        let earlier = std::mem::replace(&mut self.settings, settings);
        self.close();
        let tried = match self.bound.or(ComponentId::all().next()) {
            // An empty set tries the settings too, so that the error comes from the call at fault.
            Some(component) if self.lanes.is_empty() && component.started(gate).is_ok() => {
                component.control(gate, &self.settings).map(drop)
            }
            _ => self.open(gate),
        };
        tried.inspect_err(|_| {
            self.settings = earlier;
            self.close();
        })
    }

    /// Opens, for the calling thread, whatever is closed.
    pub(super) fn open(&mut self, gate: &Gate) -> Result<()> {
        if self.caller() != Caller::Owner {
            self.adopt(gate)?;
        }
        for index in 0..self.lanes.len() {
            if self.lanes[index].control.is_none() {
                self.open_lane(gate, index)?;
            }
        }
        self.prepare_sampler(gate)
    }

    fn open_lane(&mut self, gate: &Gate, index: usize) -> Result<()> {
        let component = self.lanes[index].component;
        let mut control = component.control(gate, &self.settings)?;
        for slot in 0..self.lanes[index].natives.len() {
            let native = self.lanes[index].natives[slot];
            self.add_to_control(&mut *control, native, slot)?;
        }
        self.lanes[index].install(control);
        Ok(())
    }

    /// Makes the calling thread the owner.
    fn adopt(&mut self, gate: &Gate) -> Result<()> {
        let owner = Thread::current(gate)?;
        self.close();
        lock(&self.owner.sets).remove(&self.handle.raw());
        lock(&owner.sets).insert(self.handle.raw());
        self.owner = owner;
        self.owner_token = threads::token();
        Ok(())
    }

    /// Call this before a set that has failed is opened anew.
    pub(super) fn warn_if_threads_are_lost(&self) {
        static LOST: OnceWarning = OnceWarning::new(
            "an inheriting event set is opened anew after a failure; it will miss the threads and \
             processes that are running already",
        );
        let is_open = self.lanes.iter().any(|lane| lane.control.is_some());
        if is_open && self.settings.inherit && !self.settings.from_exec {
            LOST.give();
        }
    }

    pub(super) fn close(&mut self) {
        self.lanes.iter_mut().for_each(|lane| lane.control = None);
        if let Some(sampler) = &mut self.sampler {
            sampler.release_thread();
        }
    }

    pub(super) fn close_lane_of(&mut self, component: ComponentId) {
        for lane in self
            .lanes
            .iter_mut()
            .filter(|lane| lane.component == component)
        {
            lane.control = None;
        }
    }

    pub(super) fn lose_owner(&mut self, _gate: &Gate) {
        (self.ready, self.path, self.owner_token) = (false, Path::General, 0);
        for lane in &mut self.lanes {
            if !self.running {
                lane.control = None;
            } else if lane
                .control
                .as_ref()
                .is_some_and(|control| control.ends_with_thread())
            {
                self.spoiled |= lane.stop(Caller::Owner).is_err();
                self.spoiled |=
                    self.settings.multiplex && lane.coverages().any(|it| it.never_scheduled);
                lane.control = None;
            } else if let Some(control) = &mut lane.control {
                control.end_sampling();
            }
        }
        if let Some(sampler) = &mut self.sampler {
            sampler.release_thread();
        }
    }

    pub(super) fn leave_parent(&mut self, _gate: &Gate) {
        for control in self.lanes.iter_mut().filter_map(|lane| lane.control.take()) {
            control.discard_in_child();
        }
        if let Some(sampler) = &mut self.sampler {
            sampler.release_thread();
        }
        if self.caller() != Caller::Owner {
            // A new thread of the child may be given the token of one that did not come along.
            self.owner_token = 0;
        }
        self.spoiled |= self.running;
        (self.ready, self.path) = (false, Path::General);
    }
}
