//! The time that passes, as an event. The engine polls it from a timer that does not stand still
//! while a thread waits.

#![forbid(unsafe_code)]

use std::time::Instant;

use rpapi_kit::{About, Component, Counters, Event, Result, Target, Value};

pub(crate) const EVENT: &str = "papi_record:::real-time";

pub(crate) struct RealTime;

pub(crate) struct Clock(Instant);

impl Component for RealTime {
    type Key = ();
    type Counters = Clock;

    fn about(&self) -> About {
        About::new("papi_record", "The clock of papi record")
    }

    fn events(&self) -> Result<Vec<Event<()>>> {
        Ok(vec![Event::new("real-time", "Time", ()).unit("ns")])
    }

    fn open(&self, _: &Target) -> Result<Clock> {
        Ok(Clock(Instant::now()))
    }
}

impl Counters for Clock {
    type Key = ();

    fn add(&mut self, (): &()) -> Result<()> {
        Ok(())
    }

    fn read(&mut self, values: &mut [Value]) -> Result<()> {
        values.fill((self.0.elapsed().as_nanos() as u64).into());
        Ok(())
    }
}
