//! One event set's use of the activity records, which any number of sets may share.

use std::cell::Cell;
use std::sync::{Mutex, Once, OnceLock};
use std::time::Duration;

use cudarc::cupti::sys::CUpti_ActivityKind as Kind;
use rpapi_engine::Result;
use rpapi_os::stderr::OnceWarning;

use super::Activity;
use super::buffers::Buffers;
use crate::machine::{Machine, is_exiting, read_at_exit};
use crate::nvidia::{Context, Driver};
use crate::{lock, lost};

/// The plain kind of kernel record would make kernels run one after another.
pub(super) const KINDS: [Kind; 3] = [
    Kind::CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
    Kind::CUPTI_ACTIVITY_KIND_MEMCPY,
    Kind::CUPTI_ACTIVITY_KIND_MEMCPY2,
];
/// How often a buffer is asked for before it is taken by force, and then before it is given up.
const TRIES: usize = 32;

/// How many running sets need each kind of record.
static USERS: Mutex<[usize; KINDS.len()]> = Mutex::new([0; KINDS.len()]);
static LAST_READING: OnceLock<Result<()>> = OnceLock::new();
static DOUBTFUL: OnceWarning = OnceWarning::new(
    "CUPTI has delivered no record of a kernel or a copy, and this version cannot show whether \
     another tool in the process takes them; if one does, the counts of these CUDA events are too \
     low",
);

pub(crate) struct Tracing {
    machine: &'static Machine,
    /// Each event, after its place among the set's values.
    events: Vec<(usize, Activity)>,
    /// The contexts that were current when events were added or the set started.
    contexts: Vec<Context>,
    running: Option<Running>,
}

struct Running {
    driver: &'static Driver,
    buffers: &'static Buffers,
    /// Which kinds of record this set is a user of.
    uses: [bool; KINDS.len()],
    /// What [`Tracing::faults`] gave at the start.
    faults: (u64, u64),
    /// How often CUPTI had called us at the start, or at the last read.
    calls: Cell<u64>,
}

impl Tracing {
    pub(crate) fn new(machine: &'static Machine) -> Self {
        Self {
            machine,
            events: Vec::new(),
            contexts: Vec::new(),
            running: None,
        }
    }

    pub(crate) fn add(&mut self, activity: Activity, slot: usize) {
        self.events.push((slot, activity));
        self.note_context();
    }

    fn note_context(&mut self) {
        let Some(driver) = self.machine.driver else {
            return;
        };
        self.contexts.retain(|&context| driver.is_alive(context));
        let new = driver.current().filter(|now| !self.contexts.contains(now));
        self.contexts.extend(new);
    }

    /// After an error, [`end`](Self::end) must follow.
    pub(crate) fn start(&mut self) -> Result<()> {
        static REGISTERED: Once = Once::new();
        if self.events.is_empty() {
            return Ok(());
        }
        let driver = self.machine.driver()?;
        let buffers = Buffers::get_or_make(self.machine.cupti)?;
        self.note_context();
        let mut running = Running {
            driver,
            buffers,
            uses: [false; KINDS.len()],
            faults: (0, 0),
            calls: Cell::new(0),
        };
        let enabled =
            running.enable(|kind| self.events.iter().any(|(_, event)| needs(event, kind)));
        // What was under way before the start must be summed before it, too.
        let collected = enabled.and_then(|()| self.collect(&running));
        running.faults = self.faults(buffers);
        running.calls.set(buffers.calls());
        self.running = Some(running);
        collected.map(|()| read_at_exit(&REGISTERED))
    }

    /// Brings the sums up to date.
    pub(crate) fn update(&self) -> Result<()> {
        let Some(running) = &self.running else {
            return Ok(());
        };
        if is_exiting() {
            let unread = || lost("the program began to exit during a call on the event set");
            LAST_READING.get().cloned().ok_or_else(unread)??;
        } else {
            self.collect(running)?;
        }
        let buffers = running.buffers;
        if buffers.is_doubtful(running.calls.replace(buffers.calls())) {
            DOUBTFUL.give();
        }
        self.check(running)
    }

    /// Sums the buffers whose work is done. It waits for no GPU.
    pub(crate) fn glance(&self) -> Result<()> {
        match self.running.as_ref().filter(|_| !is_exiting()) {
            Some(running) => running
                .buffers
                .flush(false)
                .and_then(|()| self.check(running)),
            None => Ok(()),
        }
    }

    fn check(&self, running: &Running) -> Result<()> {
        let (losses, untimed) = self.faults(running.buffers);
        if losses != running.faults.0 {
            Err(lost(
                "records of kernels or copies were lost, because CUPTI dropped them or another \
                 tool in this process took them",
            ))
        } else if untimed != running.faults.1 {
            Err(lost(
                "CUPTI could not time a kernel, because the GPU had no memory left or the kernel \
                 was still running in another thread's context",
            ))
        } else {
            Ok(())
        }
    }

    pub(crate) fn write(&self, values: &mut [i64]) {
        let Some(Running { buffers, .. }) = &self.running else {
            return;
        };
        for &(slot, event) in &self.events {
            let devices = self.devices().filter(|&device| event.covers(device));
            let sums = devices.map(|device| buffers.sums.get(device, event.quantity));
            values[slot] = sums.fold(0, u64::wrapping_add).cast_signed();
        }
    }

    pub(crate) fn end(&mut self) {
        if let Some(running) = self.running.take() {
            running.disable();
        }
    }

    fn devices(&self) -> impl Iterator<Item = usize> {
        0..self.machine.devices.len()
    }

    /// The losses of records so far, and the kernels that this set's times lack.
    fn faults(&self, buffers: &Buffers) -> (u64, u64) {
        let is_timed = |&device: &usize| {
            let mut events = self.events.iter();
            events.any(|(_, event)| event.times_kernels_of(device))
        };
        let untimed = self.devices().filter(is_timed);
        let untimed = untimed.map(|device| buffers.sums.untimed(device));
        (buffers.sums.losses(), untimed.sum())
    }

    fn collect(&self, running: &Running) -> Result<()> {
        let is_counted = |device| self.events.iter().any(|(_, event)| event.covers(device));
        synchronize(running.driver, &self.contexts, is_counted)?;
        // A buffer holds the records of every device, so work on any of them can hold it up.
        drain(running.buffers, || {
            drop(synchronize(running.driver, &self.contexts, |_| true));
        })
    }
}

impl Running {
    fn enable(&mut self, needs: impl Fn(Kind) -> bool) -> Result<()> {
        let (cupti, mut users) = (self.buffers.cupti, lock(&USERS));
        if users.iter().all(|&count| count == 0) {
            self.buffers.register()?;
            self.buffers.try_out_probe();
        }
        for (index, kind) in KINDS
            .into_iter()
            .enumerate()
            .filter(|&(_, kind)| needs(kind))
        {
            if users[index] == 0 {
                // SAFETY: the callbacks are registered.
                let status = unsafe { (cupti.api.cuptiActivityEnable)(kind) };
                cupti.check("cuptiActivityEnable", status)?;
            }
            users[index] += 1;
            self.uses[index] = true;
        }
        Ok(())
    }

    fn disable(self) {
        let mut users = lock(&USERS);
        for index in (0..KINDS.len()).filter(|&index| self.uses[index]) {
            users[index] -= 1;
            if users[index] == 0 && !is_exiting() {
                // SAFETY: the kind is enabled. If it stays so, its records only go unread.
                unsafe { (self.buffers.cupti.api.cuptiActivityDisable)(KINDS[index]) };
            }
        }
    }
}

pub(super) fn needs(event: &Activity, kind: Kind) -> bool {
    event.is_of_kernels() == (kind == Kind::CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
}

/// Waits for the `known`, the current and the primary contexts of the `wanted` devices. It
/// creates none.
pub(super) fn synchronize(
    driver: &'static Driver,
    known: &[Context],
    wanted: impl Fn(usize) -> bool,
) -> Result<()> {
    let mut primaries = Vec::new();
    for device in (0..driver.device_count()).filter(|&device| wanted(device)) {
        primaries.extend(driver.active_primary(device)?);
    }
    let mut contexts: Vec<_> = primaries.iter().map(|primary| primary.context).collect();
    for context in known.iter().copied().chain(driver.current()) {
        if wanted(context.device) && !contexts.contains(&context) && driver.is_alive(context) {
            contexts.push(context);
        }
    }
    let mut contexts = contexts.into_iter();
    contexts.try_for_each(|context| driver.enter(context)?.synchronize())
}

/// Gets back every buffer that CUPTI has now, since any may hold records of finished work.
pub(super) fn drain(buffers: &Buffers, wait_for_gpus: impl Fn()) -> Result<()> {
    let calls = buffers.calls();
    // The first flush may itself ask for buffers, to move records out of the GPU's memory.
    buffers.flush(false)?;
    let mark = buffers.mark();
    for attempt in 0..2 * TRIES {
        if buffers.are_back(mark) {
            return buffers.check_receiver(calls);
        }
        match attempt {
            ..TRIES => wait_for_gpus(),
            // Force costs the times of the kernels that are still running.
            TRIES => {}
            _ => std::thread::sleep(Duration::from_millis(1)),
        }
        buffers.flush(attempt == TRIES)?;
    }
    if !buffers.are_back(mark) {
        buffers.write_off(mark);
    }
    Ok(())
}

/// Sums what is left as the program exits. The driver may have shut down already; CUPTI then has
/// the records of all the work that ended.
pub(crate) fn take_last_reading() {
    let is_in_use = USERS
        .try_lock()
        .is_ok_and(|users| users.iter().any(|&count| count > 0));
    let driver = Machine::get().and_then(Machine::driver);
    if let (true, Some(buffers), Ok(driver)) = (is_in_use, Buffers::get(), driver) {
        let wait = || drop(synchronize(driver, &[], |_| true));
        wait();
        LAST_READING.get_or_init(|| drain(buffers, wait));
    }
}
