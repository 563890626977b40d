//! Each record by itself, in a process in which no event set takes records.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::Duration;

use rpapi_engine::{Error, ErrorKind, Result};
use rpapi_os::signal::with_signals_blocked;

use super::buffers::Buffers;
use super::tracing::{KINDS, drain, needs, synchronize};
use super::{Activity, Record};
use crate::launches::{Call, Role, captures};
use crate::lock;
use crate::nvidia::{Context, Cupti, Driver};

/// How long the exit waits for the GPUs. A kernel may be meant to run until the process ends.
const PATIENCE: Duration = Duration::from_secs(5);

thread_local!(static LAST_CONTEXT: Cell<Option<u32>> = const { Cell::new(None) });

/// Records that keep coming until the process ends.
pub struct Subscription {
    buffers: &'static Buffers,
    has_kernels: bool,
    has_copies: bool,
    /// Those that have been given work.
    contexts: Mutex<Vec<Context>>,
    /// The calls that gave a GPU work. Fewer records than these show up another tool that takes them.
    kernels: AtomicU64,
    copies: AtomicU64,
    /// Whether the last records have been fetched. It is held during a flush.
    is_finished: Mutex<bool>,
}

impl Subscription {
    /// Has the records of `events` shown to `listener`, on any thread. That must not panic. The
    /// caller is CUPTI's subscriber, and may be inside `cuInit`.
    pub fn start(events: &[(usize, Activity)], listener: fn(&Record)) -> Result<Self> {
        let events = || events.iter().map(|(_, event)| event);
        let cupti = Cupti::load(Some(Driver::installed_version()?))?;
        let buffers = Buffers::get_or_make(cupti)?;
        buffers.listener.get_or_init(|| listener);
        buffers.take_over()?;
        let is_needed = |&kind: &_| events().any(|event| needs(event, kind));
        for kind in KINDS.into_iter().filter(is_needed) {
            // SAFETY: the callbacks are registered.
            let status = unsafe { (cupti.api.cuptiActivityEnable)(kind) };
            cupti.check("cuptiActivityEnable", status)?;
        }
        Ok(Self {
            buffers,
            has_kernels: events().any(|event| event.is_of_kernels()),
            has_copies: events().any(|event| !event.is_of_kernels()),
            contexts: Mutex::default(),
            kernels: AtomicU64::new(0),
            copies: AtomicU64::new(0),
            is_finished: Mutex::default(),
        })
    }

    /// Hears of a call that is about to return.
    pub fn expect(&self, call: &Call<'_>, driver: &Driver) {
        let context = Some(call.context_number());
        if LAST_CONTEXT.replace(context) != context
            && let Some(current) = driver.current()
        {
            let mut contexts = lock(&self.contexts);
            if !contexts.contains(&current) {
                contexts.retain(|&known| driver.is_alive(known));
                contexts.push(current);
            }
        }
        match call.role() {
            _ if !call.has_succeeded() || captures() != 0 => 0,
            Role::Kernel => self.kernels.fetch_add(1, Relaxed),
            Role::Copy => self.copies.fetch_add(1, Relaxed),
            _ => 0,
        };
    }

    /// Fetches the buffers whose work is done. It waits for no GPU. Returns false after the [finish](Self::finish).
    pub fn flush(&self) -> Result<bool> {
        let is_finished = lock(&self.is_finished);
        if !*is_finished {
            self.buffers.flush(false)?;
            self.check(false)?;
        }
        Ok(!*is_finished)
    }

    /// Waits for the GPUs, and fetches the records of all the work so far.
    pub fn catch_up(&self, driver: &'static Driver) -> Result<()> {
        let contexts = lock(&self.contexts).clone();
        synchronize(driver, &contexts, |_| true)?;
        self.flush().map(drop)
    }

    /// Fetches what is left as the program exits, if need be without the times of kernels that still run.
    pub fn finish(&self, driver: Option<&'static Driver>) -> Result<()> {
        // Other threads may go on launching, and the records of that need not come.
        let [kernels, copies] = [&self.kernels, &self.copies].map(|calls| calls.load(Relaxed));
        if let Some(driver) = driver {
            let contexts = lock(&self.contexts).clone();
            let (done, wait) = mpsc::channel();
            let work = move || _ = done.send(synchronize(driver, &contexts, |_| true));
            let builder = thread::Builder::new().name("papi-cuda".into());
            if with_signals_blocked(|| builder.spawn(work)).is_ok() {
                let _ = wait.recv_timeout(PATIENCE);
            }
        }
        *lock(&self.is_finished) = true;
        drain(self.buffers, || ())?;
        let (launches, transfers) = self.buffers.sums.records();
        // Some copies have no record, such as those of no bytes.
        let lacks_copies = self.has_copies && copies > 0 && transfers == 0;
        self.check(lacks_copies || (self.has_kernels && launches < kernels))
    }

    fn check(&self, is_short: bool) -> Result<()> {
        if is_short || self.buffers.sums.losses() != 0 {
            let message = "CUPTI dropped their records, or another tool in the program took them; \
                           turn the program's own GPU profiling off";
            return Err(Error::new(ErrorKind::CountsLost, message));
        }
        Ok(())
    }
}
