//! One list of events for each thread, as PAPI had before version 6.

use rpapi_engine::{Error, ErrorKind, EventCode, EventSet, Result};
use rpapi_os::fork;

use crate::per_thread::PerThread;
use crate::{builtin, regions, sharing};

static RUNNING: PerThread<Running> = PerThread::new();

struct Running {
    generation: u64,
    set: EventSet,
    events: usize,
}

/// The events that the calling thread counts without an [`EventSet`] of its own.
///
/// Every call but [`start`](Self::start) gives [`ErrorKind::NotRunning`] if the thread counts none,
/// and [`ErrorKind::InvalidArgument`] if the slice is shorter than the list of events.
#[derive(Debug)]
#[non_exhaustive]
pub struct Counters;

impl Counters {
    /// Starts counting all of `events`, or none.
    pub fn start(events: impl IntoIterator<Item = EventCode>) -> Result<()> {
        RUNNING.with(|slot| {
            if current(slot).is_ok() {
                let message = "this thread's counters are running; stop them first";
                return Err(Error::new(ErrorKind::Running, message));
            }
            builtin::initialize()?;
            let set = EventSet::new()?;
            for event in events {
                sharing::with_counters_from(regions::release, || set.add_event(event))?;
            }
            let mut values = vec![0; set.event_count()?];
            sharing::with_counters_from(regions::release, || {
                sharing::start_and_check(&set, &mut values)
            })?;
            let running = slot.insert(Running {
                generation: fork::generation(),
                set,
                events: values.len(),
            });
            running.set.reset().inspect_err(|_| *slot = None)
        })
    }

    /// Gives the counts, and counts on from zero.
    pub fn read(values: &mut [i64]) -> Result<()> {
        RUNNING.with(|slot| {
            let running = current(slot)?;
            let values = running.fit(values)?;
            values.fill(0);
            running.set.accumulate(values)
        })
    }

    /// Adds the counts to `totals`, and counts on from zero.
    pub fn accumulate(totals: &mut [i64]) -> Result<()> {
        RUNNING.with(|slot| {
            let running = current(slot)?;
            running.set.accumulate(running.fit(totals)?)
        })
    }

    /// Stops counting, and gives the counts if they are wanted.
    pub fn stop(values: Option<&mut [i64]>) -> Result<()> {
        if !RUNNING.is_used() {
            return Err(not_running());
        }
        RUNNING.with(|slot| {
            let running = current(slot)?;
            let stopped = match values {
                Some(values) => running.set.stop_and_read(running.fit(values)?),
                None => running.set.stop(),
            };
            *slot = None;
            stopped
        })
    }
}

impl Running {
    fn fit<'a>(&self, values: &'a mut [i64]) -> Result<&'a mut [i64]> {
        let message = "the array needs one element for each event that was started";
        let fitted = values.get_mut(..self.events);
        fitted.ok_or(Error::new(ErrorKind::InvalidArgument, message))
    }
}

/// A forked child does not go on with its parent's counters.
fn current(slot: &Option<Running>) -> Result<&Running> {
    let running = slot
        .as_ref()
        .filter(|running| running.generation == fork::generation());
    running.ok_or_else(not_running)
}

fn not_running() -> Error {
    let message = "this thread's counters are not running; start them first";
    Error::new(ErrorKind::NotRunning, message)
}
