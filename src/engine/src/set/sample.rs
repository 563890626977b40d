//! Works out which overflows are due, and delivers them.
//!
//! A signal only says that it is time to look. What is due follows from the counts: one call for
//! each multiple of the threshold that an event has passed. So merged, late and lost signals lose
//! no calls, and no event is ever paused.

#![forbid(unsafe_code)]

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{Claim, Entry, Lane, Set, SetHandle};
use crate::erased::AnyControl;
use crate::events::Native;
use crate::fork::Gate;
use crate::overflow::{
    Action, Enrolment, Handler, Installed, Interruption, MAX_BACKLOG, Notifier, Request, Timer,
};
use crate::{Error, ErrorKind, EventCode, Interrupts, OnceWarning, Result, Sampling};

/// The number of bits in an overflow vector.
const MAX_WATCHED: usize = 64;
/// Handlers that take longer than their period keep themselves going. After this many such
/// deliveries in a row, the overflows that they cause are skipped, so that the program advances.
const PATIENCE: u32 = 16;
/// The most calls per event and delivery while that is suspected.
const CAUTIOUS_CALLS: u64 = 16;

static BACKLOG: OnceWarning = OnceWarning::new(
    "an event passed its overflow threshold more than 65,536 times between two deliveries, and \
     calls were dropped; raise the threshold",
);
static STARVED: OnceWarning = OnceWarning::new(
    "an overflow handler takes longer than its period, so the overflows that it causes itself are \
     dropped; raise the threshold",
);

/// What a set needs while some of its events are watched.
pub(super) struct Sampler {
    /// Polls the events that do not interrupt.
    timer: Option<Timer>,
    /// Present from a start until everything due after the stop has been delivered.
    enrolment: Option<Enrolment>,
    /// The deliveries in a row during which as many overflows came as were delivered.
    slow_deliveries: u32,
    _handler: Installed,
}

impl Sampler {
    /// Lets go of what ties the sampler to its thread.
    pub(super) fn release_thread(&mut self) {
        self.timer = None;
        self.enrolment = None;
    }
}

/// One event's overflows.
pub(super) struct Watch {
    request: Request,
    source: Interrupts,
    /// The crossings of the threshold that have been dealt with.
    handled: u64,
    /// The crossings at the last look.
    seen: u64,
    /// The calls of the last delivery.
    calls: u64,
}

impl Watch {
    pub(super) fn records(&self) -> bool {
        matches!(self.request.action, Action::Record(_))
    }

    /// Whether the handler's own work can advance the event.
    fn can_feed_itself(&self) -> bool {
        self.source != Interrupts::Notifier
    }

    /// Records what is due, or returns the handler to call `self.calls` times.
    fn take_due(&mut self, crossings: u64, address: usize, limit: u64) -> Option<Handler> {
        let due = crossings.saturating_sub(self.handled);
        (self.seen, self.calls) = (crossings, 0);
        if due == 0 {
            return None;
        }
        let limit = if self.can_feed_itself() {
            limit
        } else {
            MAX_BACKLOG
        };
        match &mut self.request.action {
            Action::Record(record) => {
                record(address, due);
                self.handled = crossings;
                None
            }
            Action::Call(handler) => {
                if due > MAX_BACKLOG {
                    BACKLOG.give();
                    self.handled = crossings - MAX_BACKLOG;
                }
                self.calls = due.min(limit);
                self.handled += self.calls;
                Some(*handler)
            }
        }
    }
}

impl Entry {
    /// The entry's watch, with the multiples of its threshold that the raw values have passed.
    fn crossings(&mut self, lanes: &[Lane]) -> Option<(&mut Watch, u64)> {
        let from_open = self.watch.as_ref()?.source == Interrupts::Kernel;
        let lane = self.lane(lanes);
        let growth =
            self.evaluate(|slot| lane.growth(slot, if from_open { 0 } else { lane.origin[slot] }));
        let watch = self.watch.as_mut()?;
        let crossings = growth.truncated().max(0) / watch.request.threshold;
        Some((watch, crossings as u64))
    }
}

/// Configuration, inside the fork gate.
impl Set {
    pub(super) fn watch(
        &mut self,
        gate: &Gate,
        code: EventCode,
        request: Option<Request>,
    ) -> Result<()> {
        let absent = Error::new(
            ErrorKind::NoSuchEvent,
            "the event is not in this set; add it first",
        );
        let index = self.position(code).ok_or(absent)?;
        let component = self.entries[index].component;
        let Some(request) = request else {
            let unwatched = Error::new(
                ErrorKind::InvalidArgument,
                "the event has no overflow to turn off",
            );
            self.entries[index].watch.take().ok_or(unwatched)?;
            self.close_lane_of(component);
            return Ok(());
        };
        if index >= MAX_WATCHED {
            let message = "only the first 64 events of a set can overflow; add this one earlier";
            return Err(Error::new(ErrorKind::TooMany, message));
        }
        if self.sampler.is_none() {
            let _handler = Installed::new(gate)?;
            self.sampler = Some(Sampler {
                timer: None,
                enrolment: None,
                slow_deliveries: 0,
                _handler,
            });
        }
        let watch = Watch {
            request,
            source: Interrupts::None,
            handled: 0,
            seen: 0,
            calls: 0,
        };
        let earlier = self.entries[index].watch.replace(watch);
        self.close_lane_of(component);
        self.open(gate).inspect_err(|_| {
            self.entries[index].watch = earlier;
            self.close_lane_of(component);
        })
    }

    /// Adds a native event to a new control, sampled if a watched entry is that very event. Of two
    /// such entries the second is polled.
    pub(super) fn add_to_control(
        &mut self,
        control: &mut dyn AnyControl,
        native: &Native,
        slot: usize,
    ) -> Result<()> {
        let notifier = Notifier::new(self.owner.kernel_id());
        let is_native = |entry: &&mut Entry| {
            entry.component == native.component && entry.formula.is_none() && entry.slots == [slot]
        };
        let entries = self.entries.iter_mut().take(MAX_WATCHED).filter(is_native);
        let mut watches = entries
            .filter_map(|entry| entry.watch.as_mut())
            .filter(|watch| {
                !watch.request.polled || native.component.identity().samples_in_software
            });
        let Some(watch) = watches.next() else {
            return control.add(&*native.event, None).map(drop);
        };
        watches.for_each(|other| other.source = Interrupts::None);
        let sampling = Sampling {
            threshold: watch.request.threshold,
            notifier,
        };
        watch.source = control.add(&*native.event, Some(sampling))?;
        watch.handled = 0;
        Ok(())
    }

    fn needs_timer(&self) -> bool {
        let mut watches = self.entries.iter().filter_map(|entry| entry.watch.as_ref());
        watches.any(|watch| watch.source == Interrupts::None)
    }

    pub(super) fn timer_is_ready(&self) -> bool {
        self.sampler
            .as_ref()
            .is_none_or(|sampler| sampler.timer.is_some() == self.needs_timer())
    }

    pub(super) fn prepare_timer(&mut self) -> Result<()> {
        if self.timer_is_ready() {
            return Ok(());
        }
        // A thread that counts only itself need not be woken while it sleeps.
        let on_cpu_time = self.settings.counts_own_thread_only()
            && self
                .lanes
                .iter()
                .flat_map(|lane| &lane.control)
                .all(|control| control.ends_with_thread());
        let timer = self
            .needs_timer()
            .then(|| Timer::new(self.owner.kernel_id(), on_cpu_time));
        if let Some(sampler) = &mut self.sampler {
            sampler.timer = timer.transpose()?;
        }
        Ok(())
    }
}

/// The calls of one delivery, by the position of their event.
struct Calls([Option<(Handler, u32)>; MAX_WATCHED]);

/// The signal path: nothing here locks or allocates.
impl Set {
    pub(super) fn begin_sampling(&mut self) -> Result<()> {
        let Some(sampler) = &mut self.sampler else {
            return Ok(());
        };
        if sampler.enrolment.is_none() {
            sampler.enrolment = Some(Enrolment::new(&self.owner, self.handle)?);
        }
        sampler.slow_deliveries = 0;
        let watches = self
            .entries
            .iter_mut()
            .filter_map(|entry| entry.watch.as_mut());
        watches
            .filter(|watch| watch.source != Interrupts::Kernel)
            .for_each(|watch| watch.handled = 0);
        sampler.timer.iter().for_each(Timer::start);
        Ok(())
    }

    /// Follows a stop, and returns whether overflows are still due.
    pub(super) fn end_sampling(&mut self) -> bool {
        let mut watches = self
            .entries
            .iter_mut()
            .filter_map(|entry| entry.crossings(&self.lanes));
        let due = !self.spoiled && watches.any(|(watch, crossings)| crossings > watch.handled);
        let Some(sampler) = &mut self.sampler else {
            return false;
        };
        sampler.timer.iter().for_each(Timer::stop);
        if !due {
            sampler.enrolment = None;
        }
        sampler.enrolment.is_some()
    }

    fn take_due(&mut self, address: usize) -> Option<Calls> {
        self.sampler.as_ref()?.enrolment.as_ref()?;
        let refreshed = self.look();
        let sampler = self.sampler.as_mut()?;
        if !self.running {
            sampler.enrolment = None;
        }
        refreshed.ok()?;
        let cautious = self.running && sampler.slow_deliveries > 0;
        let limit = if cautious {
            CAUTIOUS_CALLS
        } else {
            MAX_BACKLOG
        };
        let mut calls = Calls([None; MAX_WATCHED]);
        for (call, entry) in calls.0.iter_mut().zip(&mut self.entries) {
            if let Some((watch, crossings)) = entry.crossings(&self.lanes) {
                *call = watch
                    .take_due(crossings, address, limit)
                    .map(|handler| (handler, watch.calls as u32));
            }
        }
        calls.0.iter().any(Option::is_some).then_some(calls)
    }

    /// Looks at what the handlers have caused themselves, and skips it if it would never end.
    fn check_progress(&mut self) -> Option<()> {
        let mut watches = self.entries.iter().filter_map(|entry| entry.watch.as_ref());
        (self.running && watches.any(Watch::can_feed_itself)).then_some(())?;
        self.look().ok()?;
        let sampler = self.sampler.as_mut()?;
        let mut slow = false;
        for (watch, crossings) in self
            .entries
            .iter_mut()
            .filter_map(|entry| entry.crossings(&self.lanes))
        {
            if watch.can_feed_itself() && watch.calls > 0 && crossings >= watch.seen + watch.calls {
                slow = true;
                if sampler.slow_deliveries >= PATIENCE {
                    STARVED.give();
                    watch.handled = crossings;
                }
            }
        }
        sampler.slow_deliveries = if slow {
            sampler.slow_deliveries.saturating_add(1)
        } else {
            0
        };
        Some(())
    }
}

impl Calls {
    /// Makes the calls. Events that are due together and share a handler share a call.
    fn make(mut self, set: SetHandle, interruption: &Interruption) {
        while let Some((handler, _)) = self.0.iter().flatten().next().copied() {
            let shares =
                |call: &Option<(Handler, u32)>| call.is_some_and(|(other, _)| other == handler);
            let times = self
                .0
                .iter()
                .filter(|call| shares(call))
                .flatten()
                .map(|call| call.1)
                .min();
            let (times, mut vector) = (times.unwrap_or(1), 0);
            for (index, call) in self
                .0
                .iter_mut()
                .enumerate()
                .filter(|(_, call)| shares(call))
            {
                vector |= 1 << index;
                *call = call
                    .map(|(_, due)| (handler, due - times))
                    .filter(|(_, due)| *due > 0);
            }
            (0..times).for_each(|_| handler.call(set, vector, interruption));
        }
    }
}

/// Delivers what is due on one set, in the signal handler of the set's thread `kernel_id`. The set
/// is not claimed while the program's handlers run, so that they can use it.
pub(crate) fn deliver(handle: SetHandle, kernel_id: i32, interruption: &Interruption) {
    fn with_set<T>(
        handle: SetHandle,
        kernel_id: i32,
        f: impl FnOnce(&mut Set) -> Option<T>,
    ) -> Option<T> {
        let claimed = || {
            let mut set = Claim::or_defer(handle, kernel_id)?;
            (set.owner.kernel_id() == kernel_id).then(|| f(&mut set))?
        };
        catch_unwind(AssertUnwindSafe(claimed)).ok().flatten()
    }
    if let Some(calls) = with_set(handle, kernel_id, |set| {
        set.take_due(interruption.address())
    }) {
        calls.make(handle, interruption);
        with_set(handle, kernel_id, Set::check_progress);
    }
}
