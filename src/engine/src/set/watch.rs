//! Which events of a set are watched for overflow, and by what means. All this happens inside the
//! fork gate.

#![forbid(unsafe_code)]

use std::time::Instant;

use rpapi_os::clock::ClockId;
use rpapi_os::fork::Gate;
use rpapi_os::timer::Timer;

use super::{Entry, Set};
use crate::events::Native;
use crate::overflow::{
    Action, Installed, InterruptGuard, Notifier, Request, polling_period, polling_timer,
};
use crate::running_sets::Listed;
use crate::{
    ComponentId, Control, Error, ErrorKind, EventCode, Granularity, Interrupts, Result, Sampling,
};

/// The number of bits in an overflow vector.
pub(super) const MAX_WATCHED: usize = 64;

/// What a set needs while some of its events are watched.
pub(super) struct Sampler {
    /// Polls the events that do not interrupt.
    pub(super) timer: Option<Timer>,
    /// Present if some events do.
    interrupts: Option<InterruptGuard>,
    /// Present from a start until everything due after the stop has been delivered.
    pub(super) listed: Option<Listed>,
    /// The deliveries in a row during which as many overflows came as were delivered.
    pub(super) slow_deliveries: u32,
    handler: Installed,
}

impl Sampler {
    /// Call this on the set's own thread, which `notifier` signals.
    pub(super) fn start(&mut self, notifier: Notifier) {
        self.slow_deliveries = 0;
        self.handler.renew();
        notifier.forget_lost_signal();
        self.interrupts.iter().for_each(InterruptGuard::start);
        self.timer
            .iter()
            .for_each(|timer| timer.start(polling_period()));
    }

    pub(super) fn stop(&self) {
        self.timer.iter().for_each(Timer::stop);
        self.interrupts.iter().for_each(InterruptGuard::stop);
    }

    /// Lets go of what ties the sampler to its thread.
    pub(super) fn release_thread(&mut self) {
        self.timer = None;
        self.interrupts = None;
        self.listed = None;
    }
}

/// One event's overflows.
pub(super) struct Watch {
    pub(super) request: Request,
    pub(super) source: Interrupts,
    /// The crossings of the threshold that have been dealt with.
    pub(super) handled: u64,
    /// How far the event had grown at the last look.
    pub(super) seen: u64,
    /// The calls of the last delivery.
    pub(super) calls: u64,
    /// Of CPU time: when the last signal came, if the event itself sent it.
    pub(super) signalled: Option<Instant>,
    /// Of a precise event: where the hardware has last seen it overflow.
    pub(super) address: Option<usize>,
}

impl Watch {
    pub(super) fn records(&self) -> bool {
        matches!(self.request.action, Action::Record(_))
    }
}

/// Overflow is found in a signal handler, where the program's handler may read the whole set.
pub(super) fn check_signal_safe(component: ComponentId) -> Result<()> {
    let identity = component.identity();
    let message = "this component cannot be read in a signal handler, so a set with its events \
                   cannot overflow; put them into a set of their own";
    let refusal = || Error::new(ErrorKind::Unsupported, message).about(identity.name);
    identity.signal_safe.then_some(()).ok_or_else(refusal)
}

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
        let mut components = self.lanes.iter().map(|lane| lane.component);
        components.try_for_each(check_signal_safe)?;
        if self.sampler.is_none() {
            let handler = Installed::new(gate, super::deliver::deliver)?;
            self.sampler = Some(Sampler {
                timer: None,
                interrupts: None,
                listed: None,
                slow_deliveries: 0,
                handler,
            });
        }
        let watch = Watch {
            request,
            source: Interrupts::None,
            handled: 0,
            seen: 0,
            calls: 0,
            signalled: None,
            address: None,
        };
        let earlier = self.entries[index].watch.replace(watch);
        self.close_lane_of(component);
        let opened = self.open(gate).and_then(|()| self.check_precision(index));
        opened.inspect_err(|_| {
            self.entries[index].watch = earlier;
            self.close_lane_of(component);
        })
    }

    /// A timer would give its own address for the hardware's.
    fn check_precision(&mut self, index: usize) -> Result<()> {
        let entry = &self.entries[index];
        let is_polled = (entry.watch.as_ref()).is_some_and(|it| it.source != Interrupts::Kernel);
        if is_polled && entry.precise_address(&mut self.lanes).is_some() {
            return Err(Error::new(
                ErrorKind::Unsupported,
                "the event's overflow would be polled, which gives no precise address; leave out \
                 :p or :precise, or PAPI_OVERFLOW_FORCE_SW",
            ));
        }
        Ok(())
    }

    /// Adds a native event to a new control, sampled if a watched entry is that very event. Of two
    /// such entries the second is polled.
    pub(super) fn add_to_control(
        &mut self,
        control: &mut dyn Control,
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
            return control.add(&native.event);
        };
        watches.for_each(|other| other.source = Interrupts::None);
        let sampling = Sampling {
            threshold: watch.request.threshold,
            notifier,
        };
        watch.source = control.add_sampled(&native.event, sampling)?;
        watch.handled = 0;
        Ok(())
    }

    fn is_watched_by(&self, source: Interrupts) -> bool {
        let mut watches = self.entries.iter().filter_map(|entry| entry.watch.as_ref());
        watches.any(|watch| watch.source == source)
    }

    pub(super) fn sampler_is_ready(&self) -> bool {
        self.sampler.as_ref().is_none_or(|sampler| {
            sampler.timer.is_some() == self.is_watched_by(Interrupts::None)
                && sampler.interrupts.is_some() == self.is_watched_by(Interrupts::Kernel)
        })
    }

    /// The clock that stands still when the events do, so that the thread is not woken for nothing.
    fn polling_clock(&self) -> ClockId {
        let settings = &self.settings;
        let follow_threads = self
            .lanes
            .iter()
            .all(|lane| lane.component.identity().attaches);
        let in_process = settings.attached.is_none()
            && matches!(
                settings.granularity(),
                Granularity::Thread | Granularity::Process
            );
        match (follow_threads && in_process, settings.follows_new_threads()) {
            (true, false) => ClockId::CLOCK_THREAD_CPUTIME_ID,
            (true, true) => ClockId::CLOCK_PROCESS_CPUTIME_ID,
            (false, _) => ClockId::CLOCK_MONOTONIC,
        }
    }

    pub(super) fn prepare_sampler(&mut self, gate: &Gate) -> Result<()> {
        if self.sampler_is_ready() {
            return Ok(());
        }
        let thread = self.owner.kernel_id();
        let timer = self
            .is_watched_by(Interrupts::None)
            .then(|| polling_timer(thread, self.polling_clock()));
        let interrupts = self
            .is_watched_by(Interrupts::Kernel)
            .then(|| InterruptGuard::new(gate, thread));
        if let Some(sampler) = &mut self.sampler {
            (sampler.timer, sampler.interrupts) = (timer.transpose()?, interrupts.transpose()?);
        }
        Ok(())
    }
}
