//! The thread that polls the counters which do not report their own changes, and its POSIX timer.
//!
//! A timer that signalled the program would interrupt its blocking calls at every tick, and PAPI's libsde
//! locks, so it cannot be read in a handler. This timer is aimed at a thread of ours, which has all signals
//! blocked and takes the tick with `sigtimedwait`. So there is no handler, and the owner of a set is
//! signalled only at a crossing. Both exist only while such a counter is armed.

#![forbid(unsafe_code)]

use std::ffi::c_int;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Duration;

use rpapi_engine::{Error, Result};
use rpapi_os::clock::ClockId;
use rpapi_os::fork::{self, Gate};
use rpapi_os::lock;
use rpapi_os::signal::{SIGSTKFLT, SignalSet};
use rpapi_os::timer::Timer;
use rpapi_os::worker::Worker;

use crate::{exit, period};

/// The timer's signal. Waiting for a signal also takes those of its number that are sent to the whole
/// process, so it is the one that Linux never sends and that has no customary use.
const TICK: c_int = SIGSTKFLT;
/// A tick is lost if, while it is pending, the program sets that signal to be ignored.
const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// Callbacks run on it.
const STACK_BYTES: usize = 2 << 20;

/// The process's poller, after the fork generation that made it. Used only inside the fork gate.
static CURRENT: Mutex<(u64, Weak<Poller>)> = Mutex::new((0, Weak::new()));

/// An armed counter.
pub(crate) trait Polled: Send + Sync {
    /// Looks at the counter, and returns its growth since the last look as a share of its
    /// threshold; `None` if there is nothing to look at for now.
    fn poll(&self) -> Option<f64>;
}

#[derive(Default)]
struct Work {
    counters: Mutex<Vec<Arc<dyn Polled>>>,
    /// Set once the thread exists; `None` if no timer could be made.
    timer: OnceLock<Option<Timer>>,
    /// A counter has started, or the thread is to end.
    has_news: AtomicBool,
    has_ended: AtomicBool,
}

/// Dropping this ends the thread, and then deletes the timer.
pub(crate) struct Poller {
    thread: Worker,
    work: Arc<Work>,
}

/// `papi_sde_set_timer_for_overflow`: a counter that was armed in advance has been registered.
pub extern "C" fn set_timer_for_overflow() -> c_int {
    exit::precede_destructors();
    // PAPI's libsde holds its lock here, so this must not wait for a fork. The next tick will do then.
    if let Some(_gate) = Gate::try_enter() {
        let poller = living(&lock(&CURRENT));
        poller.inspect(|poller| poller.wake());
    }
    rpapi_sde_abi::OK
}

/// A forked child has neither the thread nor the timer of its parent's poller.
fn living((generation, poller): &(u64, Weak<Poller>)) -> Option<Arc<Poller>> {
    (*generation == fork::generation()).then(|| poller.upgrade())?
}

impl Poller {
    /// The process's poller, started if there is none. Call inside the fork gate.
    pub(crate) fn shared() -> Result<Arc<Self>> {
        let mut current = lock(&CURRENT);
        let poller = living(&current).map_or_else(|| Self::spawn().map(Arc::new), Ok)?;
        *current = (fork::generation(), Arc::downgrade(&poller));
        Ok(poller)
    }

    fn spawn() -> Result<Self> {
        let work = Arc::<Work>::default();
        let own = Arc::clone(&work);
        let thread =
            Worker::spawn(c"papi-sde-poll", STACK_BYTES, move || own.run()).map_err(|cause| {
                Error::system(
                    "cannot start the thread that polls software-defined events",
                    &cause,
                )
            })?;
        let poller = Self { thread, work };
        let timer = Timer::new(ClockId::CLOCK_MONOTONIC, poller.thread.kernel_id(), TICK, 0)
            .map_err(|cause| {
                Error::system(
                    "cannot make a timer to poll software-defined events; raise ulimit -i",
                    &cause,
                )
            })?;
        poller.work.timer.get_or_init(|| Some(timer));
        Ok(poller)
    }

    pub(crate) fn add(&self, counter: Arc<dyn Polled>) {
        lock(&self.work.counters).push(counter);
    }

    pub(crate) fn remove(&self, counter: &dyn Polled) {
        lock(&self.work.counters).retain(|other| !std::ptr::addr_eq(&**other, counter));
    }

    /// Makes the thread look now, and start again from its shortest period. Safe in a signal handler.
    pub(crate) fn wake(&self) {
        self.work.has_news.store(true, SeqCst);
        if let Some(Some(timer)) = self.work.timer.get() {
            timer.start_once(Duration::from_nanos(1));
        }
    }
}

impl Drop for Poller {
    fn drop(&mut self) {
        self.work.timer.get_or_init(|| None);
        self.work.has_ended.store(true, SeqCst);
        self.wake();
    }
}

impl Work {
    fn run(&self) {
        let Some(timer) = self.timer.wait() else {
            return;
        };
        let (mut period, mut shares) = (period::SHORTEST, Vec::new());
        loop {
            let had_news = self.has_news.swap(false, SeqCst);
            if self.has_ended.load(SeqCst) || exit::has_begun() {
                return;
            }
            shares.clear();
            // Inside the gate, no fork catches this thread with a lock, ours or a callback's.
            let is_idle = Gate::try_enter().is_some_and(|_gate| {
                exit::hold_up(|| {
                    let counters = lock(&self.counters);
                    shares.extend(counters.iter().filter_map(|counter| counter.poll()));
                });
                shares.is_empty()
            });
            period = match had_news {
                true => period::SHORTEST,
                false => period::next(period, &shares),
            };
            // A callback may have unblocked the tick, whose default action ends the process.
            SignalSet::all().block();
            // Each tick is asked for after the last poll, so that slow callbacks leave the locks free in between.
            match is_idle {
                true => timer.stop(),
                false => timer.start_once(period),
            }
            // That may have undone a `wake`, which sets this flag before it sets the timer.
            if !self.has_news.load(SeqCst) {
                SignalSet::of(&[TICK]).take_pending(Some(LONGEST_WAIT));
            }
        }
    }
}
