//! The counters, read around each launch.

#![forbid(unsafe_code)]

use std::cell::Cell;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard};

use rpapi_cuda::launches::{Call, Driver, Machine, Meter, Metric, Role, Work, captures};
use rpapi_engine::{Error, ErrorKind, Result};
use rpapi_os::lock;
use rpapi_shared_memory::record::Node;

use super::profile::Profile;

const LACK: &str = "the GPU counters were not measured for some kernel launches";

thread_local! {
    /// A launch that the driver makes within another is a part of that one.
    static IS_MEASURING: Cell<bool> = const { Cell::new(false) };
}

pub(super) struct Counting {
    profile: &'static Profile,
    machine: &'static Machine,
    pub(super) driver: &'static Driver,
    /// For each device, from its first launch on. A launch holds the lock until its kernel has run.
    devices: Vec<Mutex<Option<Device>>>,
}

/// What is counted on one device.
#[derive(Default)]
struct Device {
    /// `None` if there is nothing to count, or no hope of it.
    meter: Option<Meter>,
    slots: usize,
    /// Each event's index, and the values that it sums.
    events: Vec<(usize, Range<usize>)>,
}

/// Counters that run for one launch.
pub(super) struct Measurement {
    device: MutexGuard<'static, Option<Device>>,
    caller: Option<Node>,
    /// `None` for a graph.
    kernel: Option<Vec<u8>>,
}

impl Counting {
    pub(super) fn new(
        profile: &'static Profile,
        machine: &'static Machine,
        driver: &'static Driver,
    ) -> Self {
        Self {
            profile,
            machine,
            driver,
            devices: (0..machine.device_count())
                .map(|_| Mutex::default())
                .collect(),
        }
    }

    /// Waits for the measurements that are under way. New ones see the capture, and stay out.
    pub(super) fn begin_capture(&self) {
        if !IS_MEASURING.get() {
            self.devices.iter().for_each(|device| drop(lock(device)));
        }
    }

    pub(super) fn start(
        &'static self,
        call: &Call<'_>,
        caller: Option<Node>,
    ) -> Option<Measurement> {
        let profile = self.profile;
        if profile.events.counters.is_empty() || call.role() == Role::Copy || IS_MEASURING.get() {
            return None;
        }
        let skip = |cause: &str| {
            profile.note(&format!("{LACK}: {cause}"));
            None
        };
        let stream = call.stream();
        if captures() != 0 && stream.is_some_and(|it| self.driver.is_capturing(it)) {
            return None;
        }
        if call.role() == Role::KernelOnSeveralDevices {
            return skip("they were made on several devices in one call");
        }
        let context = self.driver.current();
        let is_own = |&context: &_| !stream.is_some_and(|it| self.driver.is_foreign(it, context));
        let Some(context) = context.filter(is_own) else {
            return skip("their stream's context was not the current one");
        };
        let mut held = lock(&self.devices[context.device]);
        if captures() != 0 {
            return skip("they were made while a graph was being captured on another stream");
        }
        let device = held.get_or_insert_with(|| Device::new(profile, self.machine, context.device));
        let meter = device.meter.as_mut()?;
        if let Err(error) = meter.start() {
            meter.end();
            device.fail(profile, &error);
            return None;
        }
        IS_MEASURING.set(true);
        let name = || call.kernel_name().unwrap_or_default().into();
        let kernel = (call.role() == Role::Kernel).then(name);
        Some(Measurement {
            device: held,
            caller,
            kernel,
        })
    }
}

impl Device {
    /// An event that cannot be counted takes no other with it.
    fn new(profile: &Profile, machine: &'static Machine, number: usize) -> Self {
        let mut device = Self::default();
        let counters = profile.events.counters.iter();
        for (index, counter) in counters.filter(|(_, counter)| counter.covers(number)) {
            let first = device.slots;
            let metrics = counter.resolve(machine, Some(number));
            match metrics.and_then(|all| all.iter().try_for_each(|metric| device.add(metric))) {
                Ok(()) => device.events.push((*index, first..device.slots)),
                Err(error) => {
                    let what = format!(
                        "the kernel launches on device {number} have no values for {}",
                        counter.name
                    );
                    profile.note_lack(&what, &error);
                }
            }
        }
        device.meter.take_if(|_| device.events.is_empty());
        device.meter.iter_mut().for_each(Meter::unbind);
        device
    }

    fn add(&mut self, metric: &Metric) -> Result<()> {
        match &mut self.meter {
            Some(meter) => meter.add(metric, self.slots)?,
            None => self.meter = Some(Meter::new(metric, self.slots)?),
        }
        self.slots += 1;
        Ok(())
    }

    /// After a refusal that will not pass, the kernels are no longer held up for nothing.
    fn fail(&mut self, profile: &Profile, error: &Error) {
        profile.note_lack(LACK, error);
        if matches!(error.kind(), ErrorKind::Permission | ErrorKind::Unsupported) {
            self.meter.take().iter_mut().for_each(Meter::end);
        }
    }

    fn read(&mut self) -> Result<Vec<(usize, u64)>> {
        let mut values = vec![0; self.slots];
        if let Some(meter) = &mut self.meter {
            meter.update(false)?;
            meter.write(&mut values);
        }
        let sum = |slots: &Range<usize>| values[slots.clone()].iter().sum::<i64>().cast_unsigned();
        Ok(self
            .events
            .iter()
            .map(|(index, slots)| (*index, sum(slots)))
            .collect())
    }
}

impl Measurement {
    pub(super) fn finish(mut self, profile: &Profile) {
        let Some(device) = &mut *self.device else {
            return;
        };
        let work = self.kernel.as_deref().map(Work::Kernel);
        match device.read() {
            Ok(amounts) => profile.charge(self.caller, work, &amounts),
            Err(error) => device.fail(profile, &error),
        }
    }
}

impl Drop for Measurement {
    fn drop(&mut self) {
        let meter = self
            .device
            .as_mut()
            .and_then(|device| device.meter.as_mut());
        meter.into_iter().for_each(Meter::end);
        IS_MEASURING.set(false);
    }
}
