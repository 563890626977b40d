//! Counting without an event set: rates such as instructions per cycle, and [`Counters`].
//!
//! Each thread has its own. The first call starts counting and gives zeroes, and each later one
//! gives what has happened since the call before.
//!
//! ```no_run
//! use rpapi_highlevel::rates::{self, Rate};
//!
//! rates::measure(Rate::InstructionsPerCycle)?;
//! // ...
//! let interval = rates::measure(Rate::InstructionsPerCycle)?.latest;
//! println!("{} instructions per cycle", interval.per_cycle());
//! rates::stop()?;
//! # Ok::<(), rpapi_highlevel::Error>(())
//! ```

#![forbid(unsafe_code)]

mod counters;

use std::time::Duration;

pub use counters::Counters;
use rpapi_engine::{Error, ErrorKind, EventCode, EventSet, Meaning, Result};
use rpapi_os::stderr::OnceWarning;
use rpapi_os::{clock, fork};

use crate::per_thread::PerThread;
use crate::{builtin, regions, sharing};

static METER: PerThread<Meter> = PerThread::new();

/// What to measure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rate {
    /// Instructions and core cycles.
    InstructionsPerCycle,
    /// An event, core cycles, and reference cycles if the CPU counts them.
    PerCycle(EventCode),
    /// An event alone.
    PerSecond(EventCode),
}

/// What happened on a thread between two calls. What the [`Rate`] does not count is zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Interval {
    /// The time that passed.
    pub real_time: Duration,
    /// The time for which the thread ran.
    pub processor_time: Duration,
    /// The count of the rate's event.
    pub events: i64,
    /// Cycles of the core's clock.
    pub cycles: i64,
    /// Cycles of a clock of constant frequency.
    pub reference_cycles: i64,
}

/// The result of [`measure`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Measurement {
    /// Since the call before.
    pub latest: Interval,
    /// Since the call that started counting.
    pub total: Interval,
}

impl Interval {
    /// Events for each core cycle, or zero if there were no cycles.
    pub fn per_cycle(&self) -> f64 {
        self.per(self.cycles as f64)
    }

    /// Events for each second of processor time, or zero if there was none.
    pub fn per_second(&self) -> f64 {
        self.per(self.processor_time.as_secs_f64())
    }

    fn per(&self, amount: f64) -> f64 {
        if amount > 0.0 {
            self.events as f64 / amount
        } else {
            0.0
        }
    }

    fn since(self, earlier: Self) -> Self {
        Self {
            real_time: self.real_time.saturating_sub(earlier.real_time),
            processor_time: self.processor_time.saturating_sub(earlier.processor_time),
            events: self.events.wrapping_sub(earlier.events),
            cycles: self.cycles.wrapping_sub(earlier.cycles),
            reference_cycles: self.reference_cycles.wrapping_sub(earlier.reference_cycles),
        }
    }
}

/// Gives what the calling thread has done since its last call. If that was for another rate, or
/// there was none, it starts counting and gives zeroes.
pub fn measure(rate: Rate) -> Result<Measurement> {
    static TAKEN: OnceWarning = OnceWarning::new(
        "a rate lost its counters to other events, and starts again from zero; count fewer events \
         at a time",
    );
    METER.with(|slot| {
        if let Some(meter) = slot
            && meter.rate == rate
            && meter.generation == fork::generation()
        {
            match meter.measure() {
                Err(error) if error.kind() == ErrorKind::Conflict => TAKEN.give(),
                outcome => return outcome,
            }
        }
        *slot = None;
        *slot = Some(Meter::start(rate)?);
        Ok(Measurement::default())
    })
}

/// Stops the counting that [`measure`] started on this thread.
///
/// # Errors
///
/// [`ErrorKind::NotRunning`] if there is none.
pub fn stop() -> Result<()> {
    let take = |slot: &mut Option<Meter>| Ok(slot.take().map(|meter| meter.generation));
    if METER.is_used() && METER.with(take)? == Some(fork::generation()) {
        return Ok(());
    }
    let message = "no rate is being measured on this thread";
    Err(Error::new(ErrorKind::NotRunning, message))
}

/// [`stop`], for regions that need the counters. It says whether there were any.
pub extern "C" fn release() -> bool {
    std::panic::catch_unwind(|| stop().is_ok()).unwrap_or(false)
}

struct Meter {
    rate: Rate,
    generation: u64,
    set: EventSet,
    /// Where the set has the event, the cycles and the reference cycles. These may be the same.
    places: [Option<usize>; 3],
    first: Interval,
    previous: Interval,
}

impl Meter {
    fn start(rate: Rate) -> Result<Self> {
        builtin::initialize()?;
        sharing::stop_rates_with(release);
        let cycles = EventCode::named("PAPI_TOT_CYC")?;
        let (event, cycles, reference) = match rate {
            Rate::InstructionsPerCycle => (EventCode::named("PAPI_TOT_INS")?, Some(cycles), None),
            Rate::PerCycle(event) => (event, Some(cycles), Some(EventCode::named("PAPI_REF_CYC")?)),
            Rate::PerSecond(event) => (event, None, None),
        };
        let (set, mut codes) = (EventSet::new()?, Vec::new());
        let mut add = |code| {
            if !codes.contains(&code) {
                sharing::with_counters_from(regions::release, || set.add_event(code))?;
                codes.push(code);
            }
            Ok::<_, Error>(codes.iter().position(|&added| added == code))
        };
        let places = [
            add(event)?,
            cycles.map_or(Ok(None), &mut add)?,
            reference.and_then(|reference| add(reference).ok()?),
        ];
        if set
            .meanings()?
            .iter()
            .any(|&meaning| meaning != Meaning::Count)
        {
            let message =
                "a rate needs an event that exists and is a whole, growing count; use an event set";
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        sharing::with_counters_from(regions::release, || {
            sharing::start_and_check(&set, &mut [0; 3])
        })?;
        let mut meter = Self {
            rate,
            generation: fork::generation(),
            set,
            places,
            first: Interval::default(),
            previous: Interval::default(),
        };
        meter.first = meter.measure()?.total;
        Ok(meter)
    }

    fn measure(&mut self) -> Result<Measurement> {
        let mut values = [0; 3];
        self.set.read(&mut values)?;
        let counts = self
            .places
            .map(|place| place.map_or(0, |place| values[place]));
        let now = Interval {
            real_time: Duration::from_nanos(clock::monotonic_ns() as u64),
            processor_time: Duration::from_nanos(clock::virtual_ns() as u64),
            events: counts[0],
            cycles: counts[1],
            reference_cycles: counts[2],
        };
        Ok(Measurement {
            latest: now.since(std::mem::replace(&mut self.previous, now)),
            total: now.since(self.first),
        })
    }
}
