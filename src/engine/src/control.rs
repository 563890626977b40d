//! The interface between an event set and one component's share of it.

#![forbid(unsafe_code)]

use std::any::Any;

use crate::overflow::Notifier;
use crate::{Error, ErrorKind, Meaning, Register, Result, Tap};

/// The events that one component counts for one event set.
///
/// A control only grows. To remove an event, change a setting or move to another thread, the
/// engine drops the control and makes a new one. It may call and drop a control on any thread,
/// but on one at a time.
///
/// Values are raw: a cumulative one may start anywhere, because the engine subtracts a baseline.
/// Each slice of values has one element per added event, in order. `start`, `read`, `stop`,
/// `move_baselines` and `meaning` can be reached from a signal handler, and should neither lock nor
/// allocate.
pub trait Control: Send + 'static {
    /// Adds an event. After an error the control must be as it was.
    fn add(&mut self, event: &Resolved) -> Result<()>;

    /// Adds an event that is to report each time that it grows by a threshold. Without this
    /// ability the engine polls the event from a timer.
    fn add_sampled(&mut self, event: &Resolved, _sampling: Sampling) -> Result<Interrupts> {
        self.add(event).map(|()| Interrupts::None)
    }

    /// How to interpret the values of the event at `index`.
    fn meaning(&self, _index: usize) -> Meaning {
        Meaning::Count
    }

    /// For an event that is multiplexed, its share of the counters up to the last read.
    fn coverage(&self, _index: usize) -> Option<Coverage> {
        None
    }

    /// Starts counting, and leaves the present values in `values`. These come in as the last stop
    /// left them (zero at first), which is right already for counters that stand still when stopped.
    fn start(&mut self, values: &mut [i64]) -> Result<()> {
        self.read(values, Caller::Owner)
    }

    /// Reads the present values.
    fn read(&mut self, values: &mut [i64], caller: Caller) -> Result<()>;

    /// Reads for the engine's own use, to reset or to see what overflows are due. Values that are
    /// costly, such as copies that the program must free, may be left as they are.
    fn look(&mut self, values: &mut [i64], caller: Caller) -> Result<()> {
        self.read(values, caller)
    }

    /// Reads at a moment that the program has not chosen, and so waits for none of its work. Values may lag
    /// behind, and those that need such a wait stay as they were.
    fn glance(&mut self, values: &mut [i64], caller: Caller) -> Result<()> {
        self.read(values, caller)
    }

    /// Whether this is a descriptor that the control has [connected](Notifier::connect).
    fn signals_by(&self, _descriptor: std::os::fd::RawFd) -> bool {
        false
    }

    /// For an event whose overflows are to have the hardware's address: the newest such address.
    fn precise_address(&mut self, _index: usize) -> Option<PreciseAddress> {
        None
    }

    /// The last act of a start. A control whose counters see the library's own instructions leaves
    /// them off in `start`, and turns them on here.
    fn switch_on(&mut self) -> Result<()> {
        Ok(())
    }

    /// One register for each event, or none. The owning thread tries them before it calls
    /// [`read`](Self::read), which should bring them up to date.
    fn registers(&self) -> &[Register] {
        &[]
    }

    /// Follows a read by the owning thread. If it can, it adds a tap for each event, in order, and returns
    /// true. They are used until the control is next called or dropped.
    fn give_taps(&self, _taps: &mut Vec<Tap>) -> bool {
        false
    }

    /// The first act of a stop, if the control has registers and its owner stops it. `stop` follows.
    fn switch_off(&mut self) {}

    /// Stops counting and reads the final values.
    fn stop(&mut self, values: &mut [i64], caller: Caller) -> Result<()> {
        self.read(values, caller)
    }

    /// Whether some count needs [`move_baselines`](Self::move_baselines).
    fn moves_baselines(&self) -> bool {
        false
    }

    /// Begins a new interval. It may correct the baselines that a start or a reset has just taken, for
    /// counts whose growth is not the difference of two raw values. Overflow still follows the raw
    /// values. It is left out for plain counts that are not multiplexed and do not ask for it.
    fn move_baselines(&mut self, _baselines: &mut [i64]) {}

    /// Writes values to the events' sources, which are then their raw values.
    fn write(&mut self, _values: &[i64]) -> Result<()> {
        Err(Error::new(
            ErrorKind::Unsupported,
            "these events cannot be written",
        ))
    }

    /// Whether nothing more can be counted once the owning thread has ended. The engine then takes
    /// a last reading and drops the control.
    fn ends_with_thread(&self) -> bool {
        false
    }

    /// Says that the owning thread has ended while the control runs on, so that no overflow can be
    /// delivered any more.
    fn end_sampling(&mut self) {}

    /// Disposes of the copy that a forked child inherited, without disturbing the parent.
    fn discard_in_child(self: Box<Self>) {}
}

/// Whatever a control needs in order to count one event, in a type that only its component knows.
pub struct Resolved(Box<dyn Any + Send + Sync>);

impl Resolved {
    /// Wraps the component's own type of event.
    pub fn new(event: impl Any + Send + Sync) -> Self {
        Self(Box::new(event))
    }

    /// What [`new`](Self::new) was given.
    pub fn get<E: Any>(&self) -> &E {
        let event = self.0.downcast_ref();
        event.expect("an event goes only to the component that resolved it")
    }
}

/// Which thread is calling a control.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caller {
    /// The thread on which the control was made.
    Owner,
    /// Any other.
    Other,
}

/// How much of the time since the start a multiplexed event was counted. Its value is an estimate
/// if that is not all of it, and says nothing if it is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Coverage {
    /// The time for which it should have been counted, summed over threads.
    pub enabled_ns: i64,
    /// The part of that for which it had a counter.
    pub counted_ns: i64,
    /// Whether it has had no counter for so long that its value of 0 is no estimate. In the moment
    /// after a start it is one.
    pub never_scheduled: bool,
}

impl Coverage {
    /// A coverage of `counted_ns` out of `enabled_ns`.
    pub const fn new(enabled_ns: i64, counted_ns: i64) -> Self {
        Self {
            enabled_ns,
            counted_ns,
            never_scheduled: false,
        }
    }

    /// The counted part of the time, from 0 to 1. Of no time at all, nothing was missed.
    pub fn share(self) -> f64 {
        match self.enabled_ns {
            ..=0 => 1.0,
            enabled => (self.counted_ns as f64 / enabled as f64).clamp(0.0, 1.0),
        }
    }
}

/// The instruction at which an event last overflowed, as the hardware recorded it.
#[derive(Clone, Copy, Debug)]
pub struct PreciseAddress {
    /// It is 0 before the first overflow.
    pub address: usize,
    /// Whether it has come since the control was last asked.
    pub is_new: bool,
}

/// A request that an event report its growth.
#[derive(Clone, Copy, Debug)]
pub struct Sampling {
    /// The growth between two reports. It is positive.
    pub threshold: i64,
    /// Where to report. A report is only a hint to look: the engine reads the control on the
    /// owning thread and works out how many calls are due, so reports may be merged or spurious.
    pub notifier: Notifier,
}

/// How a control reports the growth of a sampled event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interrupts {
    /// It does not.
    None,
    /// The kernel signals at each multiple of the threshold in the raw value, so that a period
    /// runs on across stops and starts.
    Kernel,
    /// The component notifies at each multiple of the threshold since the last start.
    Notifier,
}
