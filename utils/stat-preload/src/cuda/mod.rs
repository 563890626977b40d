//! Follows the program's calls to NVIDIA's driver, so that CUDA's events are counted where and when it has work.
//!
//! This takes CUPTI's one place for a subscriber. The counters of a device start at its first work, and are read
//! with the other [`totals`]. The events that need no privilege are [`traced`].

#![forbid(unsafe_code)]

pub(crate) mod traced;

use std::sync::{Mutex, Once, OnceLock};

use rpapi_cuda::launches::{self, Call, Context, Driver, Events, Machine, Role, Subscriber};
use rpapi_highlevel::regions::table::Process;
use rpapi_highlevel::{Error, ErrorKind, Result};
use rpapi_os::{descriptors, fork, lock};
use rpapi_shared_memory::stat::Family;

use crate::boundary::guarded;
use crate::totals;

static HOOK: OnceLock<Hook> = OnceLock::new();

struct Hook {
    process: &'static Process,
    generation: u64,
    /// Each with its position in the plan.
    events: Events,
    /// It must be initialised, and so waits for the first work.
    driver: OnceLock<Option<&'static Driver>>,
    /// The context in which each device's counters count. The lock is held while they start.
    counted: Mutex<Vec<Context>>,
}

/// NVIDIA's driver calls this in `cuInit`.
pub(crate) extern "C" fn initializes() {
    static ATTACHED: Once = Once::new();
    guarded(|| {
        let process = totals::process()?;
        ATTACHED.call_once(|| descriptors::placing_all(|| Hook::install(process)));
        Some(())
    });
}

impl Hook {
    fn install(process: &'static Process) {
        let mut events = Events::default();
        for (event, name) in totals::events_of(process, Family::Cuda) {
            if let Err(error) = events.add(event, name) {
                totals::fail(process, event, &error);
            }
        }
        let hook = HOOK.get_or_init(|| Self {
            process,
            generation: fork::generation(),
            events,
            driver: OnceLock::new(),
            counted: Mutex::default(),
        });
        // This comes first: if another tool is attached, its records must be left to it.
        match launches::subscribe::<Self>(|_| true) {
            Ok(()) if hook.events.activities.is_empty() => {}
            Ok(()) => traced::start(process, &hook.events.activities),
            Err(error) => hook.fail_all(&error),
        }
    }

    /// `None` in a forked child, which cannot use CUDA and may have inherited our locks.
    fn get() -> Option<&'static Self> {
        (HOOK.get()).filter(|hook| hook.generation == fork::generation())
    }

    fn fail_all(&self, error: &Error) {
        for (event, _) in totals::events_of(self.process, Family::Cuda) {
            totals::fail(self.process, event, error);
        }
    }

    fn begin_work(&self) -> Result<&'static Driver> {
        descriptors::placing_all(Machine::start)?;
        let machine = Machine::get()?;
        let driver = machine.driver()?;
        for (event, number) in self.events.on_absent_devices(machine) {
            let message =
                format!("the process has no device {number}; CUDA numbers its own from 0");
            let error = Error::new(ErrorKind::NoSuchEvent, message);
            totals::fail(self.process, event, &error);
        }
        traced::begin_work(driver);
        totals::keep_from_now_on();
        Ok(driver)
    }

    /// Other threads wait here until counting has begun, so that their work is counted too.
    fn before(&self, call: &Call<'_>) -> Option<()> {
        if call.role() == Role::EndContext {
            let mut counted = lock(&self.counted);
            return (!counted.is_empty() && totals::stop_counters()).then(|| counted.clear());
        }
        let begin = || self.begin_work().inspect_err(|it| self.fail_all(it)).ok();
        let driver = (*self.driver.get_or_init(begin))?;
        traced::hear(call);
        if self.events.counters.is_empty() {
            return None;
        }
        let is_capture = call.role() == Role::BeginCapture;
        self.count_in(
            driver.current()?,
            launches::captures() - usize::from(is_capture),
        );
        is_capture.then(totals::read_before_capture)
    }

    fn count_in(&self, context: Context, captures: usize) {
        let mut counted = lock(&self.counted);
        let counters = self.events.counters.iter();
        let counters = counters.filter(|(_, counter)| counter.covers(context.device));
        let obstacle = match counted.iter().find(|it| it.device == context.device) {
            Some(known) if *known == context => return,
            Some(_) => {
                "GPU counters can count only one CUDA context, and the process used a second one"
            }
            None if captures > 0 => {
                "the process first used a GPU while it was capturing a graph on another"
            }
            None => {
                counted.push(context);
                let named = |(event, counter): &(usize, launches::Counter)| {
                    (
                        *event,
                        format!("{}:device={}", counter.name, context.device),
                    )
                };
                return totals::start_counters(counters.map(named).collect());
            }
        };
        let message = format!("{obstacle}; papi record counts each launch by itself");
        let error = Error::new(ErrorKind::CountsLost, message);
        counters.for_each(|&(event, _)| totals::fail(self.process, event, &error));
    }
}

impl Subscriber for Hook {
    type Kept = ();

    fn enter(call: &Call<'_>) -> Option<()> {
        let hook = Self::get().filter(|_| !launches::is_exiting())?;
        guarded(|| hook.before(call));
        None
    }

    fn leave(call: &Call<'_>, _: Option<()>) {
        Self::get().map(|_| guarded(|| traced::expect(call)));
    }
}
