//! What a program asks to be done at an event's overflows.

use std::ffi::{c_int, c_longlong, c_void};

use super::interruption::Interruption;
use crate::{Error, ErrorKind, Result};

/// A C overflow handler. It is given the set, the interrupted or precise address, the bit for the position of
/// the event that has overflowed, and the interrupted `ucontext_t`.
pub type HandlerFunction = unsafe extern "C-unwind" fn(c_int, *mut c_void, c_longlong, *mut c_void);

/// What to do when an event overflows, and how often that is.
pub struct Request {
    pub(crate) threshold: i64,
    pub(crate) polled: bool,
    pub(crate) is_cpu_time: bool,
    pub(crate) action: Action,
}

/// Some overflows of one event, and where they found its thread.
#[derive(Clone, Copy)]
pub struct Sample<'a> {
    /// How many they are.
    pub times: u64,
    /// The address that the hardware has recorded, if the event is precise.
    pub precise_address: Option<usize>,
    pub(crate) interruption: Option<&'a Interruption>,
}

impl<'a> Sample<'a> {
    /// The precise address or else the interrupted one; 0 for what is still due when the set stops.
    pub fn address(self) -> usize {
        let interrupted = || self.interruption.map_or(0, Interruption::address);
        self.precise_address.unwrap_or_else(interrupted)
    }

    /// The interrupted registers; `None` for what is still due when the set stops.
    pub fn registers(self) -> Option<&'a rpapi_os::signal::Registers> {
        self.interruption?.registers()
    }
}

pub(crate) enum Action {
    Call(Handler),
    Record(Box<dyn FnMut(Sample<'_>) + Send>),
}

/// A function that the caller of [`Request::call`] has vouched for.
#[derive(Clone, Copy)]
pub(crate) struct Handler(HandlerFunction);

impl Request {
    /// Calls `function` once for each `threshold` events.
    ///
    /// # Safety
    /// `function` runs in a signal handler, so it may do only what is async-signal-safe. That
    /// includes the calls of a [`SetHandle`](crate::SetHandle) that count and inspect.
    pub unsafe fn call(threshold: i64, function: HandlerFunction) -> Result<Self> {
        Self::new(threshold, Action::Call(Handler(function)))
    }

    /// Calls `record` once for each delivery. It is not called once the event is no longer watched.
    ///
    /// # Safety
    /// `record` runs in a signal handler, so it may do only what is async-signal-safe. It must not
    /// use the set.
    pub unsafe fn record(
        threshold: i64,
        record: impl FnMut(Sample<'_>) + Send + 'static,
    ) -> Result<Self> {
        Self::new(threshold, Action::Record(Box::new(record)))
    }

    fn new(threshold: i64, action: Action) -> Result<Self> {
        if threshold <= 0 {
            let message = "an overflow threshold must be positive";
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        Ok(Self {
            threshold,
            polled: false,
            is_cpu_time: false,
            action,
        })
    }

    /// Whether to poll the event from a timer even if it could interrupt.
    #[must_use]
    pub fn polled(self, polled: bool) -> Self {
        Self { polled, ..self }
    }

    /// Whether the event is the thread's CPU time in nanoseconds. That cannot outrun real time, so
    /// most of its samples need no read if it is alone in its set. One may then come a period early.
    #[must_use]
    pub fn of_cpu_time(self, is_cpu_time: bool) -> Self {
        Self {
            is_cpu_time,
            ..self
        }
    }
}

impl Handler {
    pub(crate) fn call(self, set: i32, vector: i64, address: usize, interruption: &Interruption) {
        let address = address as *mut c_void;
        // SAFETY: the caller of `Request::call` vouched for the function in a signal handler.
        unsafe { self.0(set, address, vector, interruption.raw_context()) }
    }
}
