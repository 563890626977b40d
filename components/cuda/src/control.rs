//! The CUDA events of one event set.

#![forbid(unsafe_code)]

use rpapi_engine::{Caller, Control, Error, Meaning, Resolved, Result};
use rpapi_os::thread::without_cancellation;

use crate::Event;
use crate::activity::Tracing;
use crate::counters::Meter;
use crate::machine::Machine;

/// The CUDA events of one event set, on any number of devices.
pub(crate) struct GpuControl {
    slots: usize,
    meters: Vec<Meter>,
    tracing: Tracing,
    state: State,
}

enum State {
    Stopped,
    Running,
    /// An interval is missing, so no later value would be right.
    Failed(Error),
}

impl GpuControl {
    pub(crate) fn new(machine: &'static Machine) -> Self {
        Self {
            slots: 0,
            meters: Vec::new(),
            tracing: Tracing::new(machine),
            state: State::Stopped,
        }
    }

    /// The counters come last, so that their first range holds as little of this as possible.
    fn begin(&mut self) -> Result<()> {
        Machine::get()?;
        self.tracing.start()?;
        self.each_meter(Meter::start)
    }

    fn each_meter(&mut self, act: impl Fn(&mut Meter) -> Result<()>) -> Result<()> {
        self.meters.iter_mut().try_for_each(|meter| {
            act(meter).map_err(|error| error.about(format_args!("device {}", meter.device.number)))
        })
    }

    fn update(&mut self, values: &mut [i64], go_on: bool) -> Result<()> {
        if let State::Failed(error) = &self.state {
            return Err(error.clone());
        }
        let updated = without_cancellation(|| {
            self.each_meter(|meter| meter.update(go_on))?;
            self.tracing.update()
        });
        match &updated {
            Ok(()) => self.write_values(values),
            Err(error) => self.end(State::Failed(error.clone())),
        }
        updated
    }

    fn write_values(&self, values: &mut [i64]) {
        self.meters.iter().for_each(|meter| meter.write(values));
        self.tracing.write(values);
    }

    fn end(&mut self, state: State) {
        without_cancellation(|| {
            self.meters.iter_mut().for_each(Meter::end);
            self.tracing.end();
        });
        self.state = state;
    }
}

impl Control for GpuControl {
    fn add(&mut self, event: &Resolved) -> Result<()> {
        Machine::get()?;
        match event.get() {
            Event::Activity(activity) => self.tracing.add(*activity, self.slots),
            Event::Metric(metric) => {
                let mut meters = self.meters.iter_mut();
                match meters.find(|meter| meter.device.number == metric.device.number) {
                    Some(meter) => meter.add(metric, self.slots)?,
                    None => self.meters.push(Meter::new(metric, self.slots)?),
                }
            }
        }
        self.slots += 1;
        Ok(())
    }

    fn meaning(&self, index: usize) -> Meaning {
        let mut meters = self.meters.iter();
        meters
            .find_map(|meter| meter.meaning(index))
            .unwrap_or_default()
    }

    fn start(&mut self, values: &mut [i64]) -> Result<()> {
        without_cancellation(|| self.begin()).inspect_err(|_| self.end(State::Stopped))?;
        self.state = State::Running;
        self.write_values(values);
        Ok(())
    }

    fn read(&mut self, values: &mut [i64], _caller: Caller) -> Result<()> {
        self.update(values, true)
    }

    /// The counters stay as they were, since reading them waits for the GPU.
    fn glance(&mut self, values: &mut [i64], _caller: Caller) -> Result<()> {
        if let State::Failed(error) = &self.state {
            return Err(error.clone());
        }
        self.tracing.glance().map(|()| self.tracing.write(values))
    }

    fn stop(&mut self, values: &mut [i64], _caller: Caller) -> Result<()> {
        let updated = self.update(values, false);
        self.end(State::Stopped);
        updated
    }

    fn moves_baselines(&self) -> bool {
        (0..self.slots).any(|slot| self.meaning(slot).is_float())
    }

    fn move_baselines(&mut self, baselines: &mut [i64]) {
        // A stopped set is not read again, so its baselines must stay with its final values.
        if matches!(self.state, State::Running) {
            self.meters
                .iter_mut()
                .for_each(|meter| meter.clear_floats(baselines));
        }
    }

    /// The child has none of CUDA's threads, and must not call it.
    fn discard_in_child(self: Box<Self>) {
        std::mem::forget(self);
    }
}

impl Drop for GpuControl {
    fn drop(&mut self) {
        self.end(State::Stopped);
    }
}
