//! Times the calls that count, for `papi_cost` and `papi_multiplex_cost`.

mod samples;

use std::hint::black_box;

use rpapi_highlevel::{EventSet, Result};
use rpapi_machine::real_cycles;
pub(crate) use samples::Samples;

/// Every sample is kept, in 8 bytes.
pub(crate) const MAX_ITERATIONS: i64 = 100_000_000;

#[derive(Clone, Copy)]
pub(crate) enum Operation {
    StartStop,
    Read,
    ReadWithTime,
    Accumulate,
    Reset,
}

impl Operation {
    pub(crate) const ALL: [Self; 5] = [
        Self::StartStop,
        Self::Read,
        Self::ReadWithTime,
        Self::Accumulate,
        Self::Reset,
    ];

    /// Times the operation on a stopped set, and leaves that stopped.
    pub(crate) fn measure(self, set: &EventSet, iterations: u32) -> Result<Samples> {
        let mut values = black_box(vec![0; set.event_count()?]);
        set.start()?;
        let samples = match self {
            Self::StartStop => measure(iterations, || {
                set.stop_and_read(&mut values)?;
                set.start()
            }),
            Self::Read => measure(iterations, || set.read(&mut values)),
            Self::ReadWithTime => measure(iterations, || {
                set.read(&mut values)?;
                black_box(real_cycles());
                Ok(())
            }),
            Self::Accumulate => measure(iterations, || set.accumulate(&mut values)),
            Self::Reset => measure(iterations, || set.reset()),
        }?;
        set.stop()?;
        Ok(samples)
    }
}

/// The cycles of each of `iterations` calls, after one that warms up.
pub(crate) fn measure(iterations: u32, mut call: impl FnMut() -> Result<()>) -> Result<Samples> {
    call()?;
    let mut cycles = Vec::with_capacity(iterations as usize);
    for _ in 0..iterations {
        let start = real_cycles();
        let outcome = call();
        let end = real_cycles();
        outcome?;
        cycles.push(end - start);
    }
    Ok(Samples::new(cycles))
}
