//! Acting each time that a count has grown by a threshold.

#![allow(unsafe_code)]

use std::num::NonZeroUsize;

use rpapi_engine::EventCode;
use rpapi_engine::overflow::{Request, Sample};

use crate::{EventSet, Result};

/// What the handler of [`EventSet::on_overflow`] is told.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Overflow {
    /// The address of the instruction at which the thread was interrupted. What is still due when
    /// the set stops has none.
    pub address: Option<NonZeroUsize>,
    /// How many thresholds the event has passed since the last call: 1, unless the signal was late.
    pub times: u64,
}

impl EventSet {
    /// Calls `handler` on the counting thread each time that `event`, one of this set, has grown by
    /// `threshold`. It replaces an earlier handler of that event, and is dropped with the set.
    ///
    /// No threshold is missed: by the time that the set has stopped, the [`times`](Overflow::times)
    /// of all calls add up to the number that were passed. An event that cannot interrupt is polled.
    ///
    /// ```
    /// use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
    ///
    /// static PASSED: AtomicU64 = AtomicU64::new(0);
    ///
    /// let mut set = rpapi::EventSet::new(["page-faults"])?;
    /// let handler = |overflow: rpapi::Overflow| {
    ///     PASSED.fetch_add(overflow.times, Relaxed);
    /// };
    /// // SAFETY: the handler only adds to an atomic.
    /// unsafe { set.on_overflow("page-faults", 4, handler) }?;
    /// let (_, reading) = set.measure(|| vec![1_u8; 1 << 24])?;
    /// assert_eq!(PASSED.load(Relaxed), reading.count("page-faults")? / 4);
    /// # Ok::<(), rpapi::Error>(())
    /// ```
    ///
    /// # Safety
    ///
    /// `handler` runs in a signal handler, between any two instructions of the thread:
    /// perhaps inside the allocator, or while a lock is held. So it must not
    /// - allocate or free, which rules out growing a `Vec`, formatting a `String`, and panicking;
    /// - take a lock, as `Mutex`, channels and `println!` do;
    /// - use a `thread_local!`, which may allocate, and which the interrupted code may be changing;
    /// - call this crate, or a C function that `signal-safety(7)` does not list.
    ///
    /// It may use atomics, and whatever it owns, such as a buffer that was allocated beforehand.
    ///
    /// # Errors
    ///
    /// The event is not among the first 64 of this set, or `threshold` is 0.
    pub unsafe fn on_overflow(
        &mut self,
        event: &str,
        threshold: u64,
        mut handler: impl FnMut(Overflow) + Send + 'static,
    ) -> Result<()> {
        let record = move |sample: Sample<'_>| {
            let (address, times) = (NonZeroUsize::new(sample.address()), sample.times);
            handler(Overflow { address, times });
        };
        // No count gets further than `i64::MAX`.
        let threshold = i64::try_from(threshold).unwrap_or(i64::MAX);
        // SAFETY: the caller vouches for the handler in a signal handler, and that it leaves the set
        // alone.
        let request = unsafe { Request::record(threshold, record) }?;
        self.engine
            .watch(EventCode::named(event)?, Some(request))
            .map_err(|error| error.about(event))
    }
}
