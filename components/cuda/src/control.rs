//! The CUDA events of one event set.

#![forbid(unsafe_code)]

use rpapi_engine::{Caller, Control, Error, ErrorKind, Meaning, Resolved, Result};
use rpapi_os::thread::without_cancellation;

use crate::Event;
use crate::activity::Tracing;
use crate::counters::{Meter, Metric};
use crate::machine::{Machine, is_exiting};

/// The CUDA events of one event set, on any number of devices.
pub(crate) struct GpuControl {
    machine: &'static Machine,
    slots: usize,
    /// Each after its slot, and on the device where it is counted.
    metrics: Vec<(usize, Metric)>,
    /// The device for the metrics whose names give none: the one that was current at the last add or start.
    home: Option<usize>,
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
            machine,
            slots: 0,
            metrics: Vec::new(),
            home: None,
            meters: Vec::new(),
            tracing: Tracing::new(machine),
            state: State::Stopped,
        }
    }

    /// The counters come last, so that their first range holds as little of this as possible.
    fn begin(&mut self) -> Result<()> {
        Machine::get()?;
        self.follow_the_program()?;
        self.tracing.start()?;
        self.each_meter(Meter::start)
    }

    /// Moves the metrics whose names give no device to the one that the program uses.
    fn follow_the_program(&mut self) -> Result<()> {
        let known = self.machine.current_device().or(self.home);
        self.home = known.or_else(|| self.machine.devices_in_use().next());
        let metrics = self
            .metrics
            .iter()
            .map(|(slot, it)| (*slot, self.at_home(it)));
        let metrics: Vec<_> = metrics.collect();
        let number = |(_, metric): &(usize, Metric)| metric.device.number;
        if !metrics
            .iter()
            .map(number)
            .eq(self.metrics.iter().map(number))
        {
            let mut meters = Vec::new();
            (metrics.iter()).try_for_each(|(slot, metric)| add_to(&mut meters, metric, *slot))?;
            meters
                .iter_mut()
                .for_each(|it| it.keep_context_of(&self.meters));
            (self.metrics, self.meters) = (metrics, meters);
        }
        Ok(())
    }

    fn at_home(&self, metric: &Metric) -> Metric {
        let home = self.home.map(|number| &self.machine.devices[number]);
        metric.moved_to(home.unwrap_or(metric.device))
    }

    /// A set that started before the program used any device has had to guess which it would be.
    fn check_guess(&self, values: &[i64]) -> Result<()> {
        let unbound = || self.metrics.iter().filter(|(_, metric)| !metric.is_bound);
        let is_idle = self.home.is_none() && unbound().all(|&(slot, _)| values[slot] == 0);
        let Some((_, metric)) = unbound().next().filter(|_| is_idle && !is_exiting()) else {
            return Ok(());
        };
        let counted = metric.device.number;
        match self.machine.devices_in_use().find(|&it| it != counted) {
            None => Ok(()),
            Some(used) => Err(Error::new(
                ErrorKind::CountsLost,
                format!(
                    "the set counts device {counted}, because it was started before the program chose \
                     device {used}; start it after cudaSetDevice, or add :device=N to its events"
                ),
            )),
        }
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
            self.tracing.update()?;
            self.write_values(values);
            self.check_guess(values)
        });
        updated.inspect_err(|error| self.end(State::Failed(error.clone())))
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

fn add_to(meters: &mut Vec<Meter>, metric: &Metric, slot: usize) -> Result<()> {
    match meters
        .iter_mut()
        .find(|it| it.device.number == metric.device.number)
    {
        Some(meter) => meter.add(metric, slot),
        None => Meter::new(metric, slot).map(|meter| meters.push(meter)),
    }
}

impl Control for GpuControl {
    fn add(&mut self, event: &Resolved) -> Result<()> {
        Machine::get()?;
        match event.get() {
            Event::Activity(activity) => self.tracing.add(*activity, self.slots),
            Event::Metric(metric) => {
                self.follow_the_program()?;
                let metric = self.at_home(metric);
                add_to(&mut self.meters, &metric, self.slots)?;
                self.metrics.push((self.slots, metric));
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
