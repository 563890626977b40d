//! Works out which overflows are due, and delivers them.
//!
//! A signal only says that it is time to look. What is due follows from the counts: one call for
//! each multiple of the threshold that an event has passed. So merged, late and lost signals lose
//! no calls, and no event is ever paused. Nothing here locks or allocates.

#![forbid(unsafe_code)]

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use rpapi_os::stderr::OnceWarning;

use super::watch::{MAX_WATCHED, Watch};
use super::{Claim, Entry, Lane, Set, SetHandle};
use crate::overflow::{self, Action, Handler, Interruption, MAX_BACKLOG, Notifier, Sample};
use crate::running_sets::Listed;
use crate::threads::Thread;
use crate::{Caller, Interrupts, PreciseAddress, Result};

/// Handlers that take longer than their period keep themselves going. After this many such
/// deliveries in a row, the overflows that they cause are skipped, so that the program advances.
const PATIENCE: u32 = 4;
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

/// In each method `growth` is how far the event has come since its first period began.
impl Watch {
    /// Whether the handler's own work can advance the event.
    fn can_feed_itself(&self) -> bool {
        self.source != Interrupts::Notifier
    }

    fn threshold(&self) -> u64 {
        self.request.threshold as u64
    }

    fn due(&self, growth: u64) -> u64 {
        (growth / self.threshold()).saturating_sub(self.handled)
    }

    fn skip_due(&mut self, growth: u64) {
        self.handled += self.due(growth);
    }

    /// Records what is due, or returns the handler to call `self.calls` times.
    fn take_due(
        &mut self,
        growth: u64,
        interruption: Option<&Interruption>,
        cautious: bool,
    ) -> Option<Handler> {
        let due = self.due(growth);
        let limit = if cautious && self.can_feed_itself() {
            CAUTIOUS_CALLS
        } else {
            MAX_BACKLOG
        };
        (self.seen, self.calls) = (growth, 0);
        match &mut self.request.action {
            _ if due == 0 => None,
            Action::Record(record) => {
                record(Sample {
                    times: due,
                    precise_address: interruption.and(self.address),
                    interruption,
                });
                self.handled += due;
                None
            }
            Action::Call(handler) => {
                if due > MAX_BACKLOG {
                    BACKLOG.give();
                    self.handled += due - MAX_BACKLOG;
                }
                self.calls = due.min(limit);
                self.handled += self.calls;
                Some(*handler)
            }
        }
    }

    /// Whether the last calls advanced the event by a threshold each.
    fn has_fed_itself(&self, growth: u64) -> bool {
        self.can_feed_itself()
            && self.calls > 0
            && growth.saturating_sub(self.seen) / self.threshold() >= self.calls
    }
}

impl Entry {
    pub(super) fn precise_address(&self, lanes: &mut [Lane]) -> Option<PreciseAddress> {
        let mut lanes = lanes.iter_mut();
        let control = lanes
            .find(|it| it.component == self.component)?
            .control
            .as_mut()?;
        self.slots
            .iter()
            .find_map(|&slot| control.precise_address(slot))
    }

    /// Notes the address for a precise event's overflows, and returns whether it has yet to come. A
    /// count can pass its threshold a moment before the hardware writes its record, and signals.
    fn awaits_address(&mut self, lanes: &mut [Lane]) -> bool {
        let is_due = self
            .watched(lanes)
            .is_some_and(|(watch, growth)| watch.due(growth) > 0);
        let precise = is_due.then(|| self.precise_address(lanes)).flatten();
        let (Some(watch), Some(precise)) = (&mut self.watch, precise) else {
            return false;
        };
        watch.address = Some(precise.address);
        !precise.is_new
    }

    /// The entry's watch, with its growth.
    fn watched(&mut self, lanes: &[Lane]) -> Option<(&mut Watch, u64)> {
        let from_open = self.watch.as_ref()?.source == Interrupts::Kernel;
        let lane = self.lane(lanes);
        let growth =
            self.evaluate(|slot| lane.growth(slot, if from_open { 0 } else { lane.origin[slot] }));
        Some((self.watch.as_mut()?, growth.truncated().max(0) as u64))
    }
}

fn watched<'a>(
    entries: &'a mut [Entry],
    lanes: &'a [Lane],
) -> impl Iterator<Item = (&'a mut Watch, u64)> {
    entries.iter_mut().filter_map(|entry| entry.watched(lanes))
}

/// The calls of one delivery, by the position of their event: their handler, number and address.
struct Calls {
    due: [Option<(Handler, u32, usize)>; MAX_WATCHED],
    /// The set's events; nothing is due beyond them.
    events: usize,
}

impl Set {
    pub(super) fn begin_sampling(&mut self) -> Result<()> {
        let Some(sampler) = &mut self.sampler else {
            return Ok(());
        };
        if sampler.listed.is_none() {
            sampler.listed = Some(Listed::new(&self.owner.running, self.handle.raw())?);
        }
        let watches = self
            .entries
            .iter_mut()
            .filter_map(|entry| entry.watch.as_mut());
        watches
            .filter(|watch| watch.source != Interrupts::Kernel)
            .for_each(|watch| watch.handled = 0);
        sampler.start(Notifier::new(self.owner.kernel_id()));
        Ok(())
    }

    /// Follows a stop, and returns whether calls are still due.
    pub(super) fn end_sampling(&mut self) -> bool {
        // A handler that stops its set wants no more calls, and may be about to free their data.
        let by_handler = self.caller() == Caller::Owner && overflow::in_handler();
        if by_handler {
            self.owner
                .stopped_by_handler
                .store(self.handle.raw() + 1, SeqCst);
        }
        let mut due = false;
        for (watch, growth) in watched(&mut self.entries, &self.lanes).filter(|_| !self.spoiled) {
            if watch.records() {
                // The program may free the buffers once the stop returns. No address is known.
                watch.take_due(growth, None, false);
            } else if by_handler {
                watch.skip_due(growth);
            }
            due |= watch.due(growth) > 0;
        }
        let Some(sampler) = &mut self.sampler else {
            return false;
        };
        sampler.stop();
        sampler.listed.take_if(|_| !due);
        sampler.listed.is_some()
    }

    /// Records one period of CPU time without a read, if the event's own signal has come too soon
    /// after its last for two to have passed. The next read makes up for any drift.
    fn take_in_step(&mut self, interruption: &Interruption) -> Option<()> {
        let ([entry], [lane], true) = (&mut self.entries[..], &self.lanes[..], self.running) else {
            return None;
        };
        let watch = entry.watch.as_mut();
        let watch = watch.filter(|watch| watch.request.is_cpu_time && watch.records())?;
        let last = watch.signalled.take();
        let control = lane.control.as_ref()?;
        control.signals_by(interruption.descriptor?).then_some(())?;
        let elapsed = watch.signalled.insert(Instant::now()).duration_since(last?);
        let period = watch.threshold();
        (elapsed.as_nanos() < u128::from(period + period / 2)).then(|| {
            watch.take_due((watch.handled + 1) * period, Some(interruption), false);
        })
    }

    fn take_due(&mut self, interruption: &Interruption) -> Option<Calls> {
        self.sampler.as_ref()?.listed.as_ref()?;
        if self.take_in_step(interruption).is_some() {
            return None;
        }
        let looked = self.look_at_watched();
        let sampler = self.sampler.as_mut()?;
        sampler.listed.take_if(|_| !self.running);
        looked.ok()?;
        let cautious = self.running && sampler.slow_deliveries > 0;
        let mut calls = Calls {
            due: [None; MAX_WATCHED],
            events: self.entries.len().min(MAX_WATCHED),
        };
        for (call, entry) in calls.due.iter_mut().zip(&mut self.entries) {
            let waits = entry.awaits_address(&mut self.lanes) && self.running;
            if let Some((watch, growth)) = entry.watched(&self.lanes) {
                let growth = if waits { 0 } else { growth };
                let handler = watch.take_due(growth, Some(interruption), cautious);
                let address = watch.address.unwrap_or(interruption.address());
                *call = handler.map(|handler| (handler, watch.calls as u32, address));
            }
        }
        calls.due[..calls.events]
            .iter()
            .any(Option::is_some)
            .then_some(calls)
    }

    /// Looks at what the handlers have caused themselves, and skips it if it would never end.
    fn check_progress(&mut self) -> Option<()> {
        let mut watches = self.entries.iter().filter_map(|entry| entry.watch.as_ref());
        (self.running && watches.any(Watch::can_feed_itself)).then_some(())?;
        self.look_at_watched().ok()?;
        let sampler = self.sampler.as_mut()?;
        let earlier = std::mem::take(&mut sampler.slow_deliveries);
        for (watch, growth) in watched(&mut self.entries, &self.lanes) {
            if watch.has_fed_itself(growth) {
                sampler.slow_deliveries = earlier.saturating_add(1);
                if earlier >= PATIENCE {
                    STARVED.give();
                    watch.skip_due(growth);
                }
            }
        }
        Some(())
    }
}

impl Calls {
    /// Each call is for one event. Handlers written for PAPI's interrupts expect a vector of one bit.
    fn make(&self, set: SetHandle, thread: &Thread, interruption: &Interruption) {
        thread.stopped_by_handler.store(0, SeqCst);
        let goes_on = |_: &u32| thread.stopped_by_handler.load(SeqCst) != set.raw() + 1;
        for (index, due) in self.due[..self.events].iter().enumerate() {
            let Some((handler, times, address)) = *due else {
                continue;
            };
            (0..times)
                .take_while(goes_on)
                .for_each(|_| handler.call(set.raw(), 1 << index, address, interruption));
        }
    }
}

/// Delivers what is due on one set, in the signal handler of its thread. The set is not claimed
/// while the program's handlers run, so that they can use it.
pub(super) fn deliver(handle: i32, thread: &Thread, interruption: &Interruption) {
    let handle = SetHandle::from_raw(handle);
    fn with_set<T>(
        handle: SetHandle,
        thread: &Thread,
        f: impl FnOnce(&mut Set) -> Option<T>,
    ) -> Option<T> {
        let claimed = || {
            let mut set = Claim::or_defer(handle, thread.kernel_id())?;
            (set.owner.serial == thread.serial).then(|| f(&mut set))?
        };
        catch_unwind(AssertUnwindSafe(claimed)).ok().flatten()
    }
    if let Some(calls) = with_set(handle, thread, |set| set.take_due(interruption)) {
        // The signal may have interrupted a call into the library, which cannot be unwound.
        rpapi_os::thread::without_cancellation(|| calls.make(handle, thread, interruption));
        with_set(handle, thread, Set::check_progress);
    }
}
