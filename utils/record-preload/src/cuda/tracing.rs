//! The events that need no privilege: each record is charged to the call that asked for the work.

#![forbid(unsafe_code)]

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock, mpsc};
use std::time::Duration;
use std::{io, mem, thread};

use rpapi_cuda::launches::{Call, Context, Driver, Record, Role, Subscription, Work, synchronize};
use rpapi_engine::Result;
use rpapi_os::lock;
use rpapi_shared_memory::record::Node;

use super::profile::Profile;

/// At least so many of the latest calls are remembered, and at most twice as many. That is what a
/// table of 2^17 slots holds. A call cannot be forgotten at its first record, as it may have more.
const REMEMBERED: usize = 7 << 14;
/// What a kill may cost. CUPTI's own periodic flush returns only buffers that are full.
const FLUSH_PERIOD: Duration = Duration::from_millis(200);
/// How long the exit waits for the GPUs. A kernel may be meant to run until the process ends.
const PATIENCE: Duration = Duration::from_secs(5);

thread_local!(static LAST_CONTEXT: Cell<Option<u32>> = const { Cell::new(None) });

pub(super) struct Tracer {
    profile: &'static Profile,
    records: Subscription,
    callers: Mutex<Callers>,
    /// Those that have been given work.
    contexts: Mutex<Vec<Context>>,
    /// Whether the last records have been fetched. It is held during a flush.
    is_finished: Mutex<bool>,
    kernels: Balance,
    copies: Balance,
}

/// Where the latest calls came from, by their correlation ids.
#[derive(Default)]
struct Callers {
    newer: HashMap<u32, Node>,
    older: HashMap<u32, Node>,
}

/// Shows up another tool that takes the records.
#[derive(Default)]
struct Balance {
    calls: AtomicU64,
    records: AtomicU64,
}

impl Callers {
    fn insert(&mut self, correlation: u32, caller: Node) {
        if self.newer.len() == REMEMBERED {
            mem::swap(&mut self.newer, &mut self.older);
            self.newer.clear();
        }
        self.newer.insert(correlation, caller);
    }

    fn get(&self, correlation: u32) -> Option<Node> {
        let newer = self.newer.get(&correlation);
        newer.or_else(|| self.older.get(&correlation)).copied()
    }
}

impl Tracer {
    /// `None` if no event needs records. `receive` is to hand them to [`charge`](Self::charge).
    pub(super) fn start(
        profile: &'static Profile,
        receive: fn(&Record),
    ) -> Result<Option<&'static Self>> {
        static TRACER: OnceLock<Tracer> = OnceLock::new();
        let events = profile.events.activities.iter();
        let activities: Vec<_> = events.map(|&(_, event)| event).collect();
        if activities.is_empty() {
            return Ok(None);
        }
        let records = Subscription::start(&activities, receive)?;
        Ok(Some(TRACER.get_or_init(|| Self {
            profile,
            records,
            callers: Mutex::default(),
            contexts: Mutex::default(),
            is_finished: Mutex::default(),
            kernels: Balance::default(),
            copies: Balance::default(),
        })))
    }

    /// This comes at the call's entry, since a record may arrive before it returns.
    pub(super) fn expect(&self, call: &Call<'_>, caller: Option<Node>, driver: &Driver) {
        if let Some(caller) = caller {
            lock(&self.callers).insert(call.correlation(), caller);
        }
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
    }

    /// Counts a call that has given a GPU work.
    pub(super) fn count(&self, role: Role) {
        match role {
            Role::Kernel => self.kernels.calls.fetch_add(1, Relaxed),
            Role::Copy => self.copies.calls.fetch_add(1, Relaxed),
            _ => 0,
        };
    }

    pub(super) fn charge(&self, record: &Record) {
        let balance = match record.work() {
            Work::Kernel(_) => &self.kernels,
            Work::Copy(_) => &self.copies,
        };
        balance.records.fetch_add(1, Relaxed);
        let events = || self.profile.events.activities.iter();
        if record.is_untimed() && events().any(|(_, it)| it.times_kernels_of(record.device)) {
            self.profile.note(
                "some kernels lack their time, because they were still running at the exit or the \
                 GPU had no memory left for CUPTI",
            );
        }
        let amounts = events().map(|&(index, event)| (index, event.amount_in(record)));
        let amounts: Vec<_> = amounts.filter(|&(_, amount)| amount != 0).collect();
        if !amounts.is_empty() {
            let caller = lock(&self.callers).get(record.correlation);
            self.profile.charge(caller, Some(record.work()), &amounts);
        }
    }

    pub(super) fn keep_flushing(&'static self) {
        let flushing = spawn(move || {
            loop {
                thread::sleep(FLUSH_PERIOD);
                let is_finished = lock(&self.is_finished);
                if *is_finished {
                    return;
                }
                self.report(self.records.flush(), false);
            }
        });
        if let Err(cause) = flushing {
            let text =
                format!("a kill would lose the GPU's latest work: no thread starts: {cause}");
            self.profile.note(&text);
        }
    }

    /// Takes in what is left, as the program exits.
    pub(super) fn finish(&self, driver: Option<&'static Driver>) {
        // Other threads may go on launching, and the records of that need not come.
        let [kernels, copies] = [&self.kernels, &self.copies].map(|it| it.calls.load(Relaxed));
        if let Some(driver) = driver {
            let contexts = lock(&self.contexts).clone();
            let (done, wait) = mpsc::channel();
            if spawn(move || _ = done.send(synchronize(driver, &contexts, |_| true))).is_ok() {
                let _ = wait.recv_timeout(PATIENCE);
            }
        }
        *lock(&self.is_finished) = true;
        let drained = self.records.drain();
        let mut events = self.profile.events.activities.iter();
        let has_kernels = events.any(|(_, it)| it.is_of_kernels());
        let lacks_kernels = has_kernels && self.kernels.records.load(Relaxed) < kernels;
        // Some copies have no record, such as those of no bytes.
        let lacks_copies = copies > 0 && self.copies.records.load(Relaxed) == 0;
        self.report(drained, lacks_kernels || lacks_copies);
    }

    fn report(&self, flushed: Result<()>, is_short: bool) {
        const LACK: &str = "some kernels or copies are missing";
        match flushed {
            Err(error) => self.profile.note_lack(LACK, &error),
            Ok(()) if is_short || self.records.has_losses() => self.profile.note(&format!(
                "{LACK}: CUPTI dropped their records, or another tool in the program took them; \
                 turn the program's own GPU profiling off"
            )),
            Ok(()) => {}
        }
    }
}

/// Starts a thread to which none of the program's signals is delivered.
fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let builder = thread::Builder::new().name("papi-cuda".into());
    rpapi_os::signal::with_signals_blocked(|| builder.spawn(work)).map(drop)
}

#[test]
fn the_latest_calls_are_remembered_in_bounded_memory() {
    let (mut callers, calls) = (Callers::default(), 3 * REMEMBERED as u32 + 1);
    (0..calls).for_each(|id| callers.insert(1024 * id, Node::from_raw(id)));
    let remembered = (0..calls)
        .rev()
        .take_while(|&id| callers.get(1024 * id) == Some(Node::from_raw(id)));
    assert_eq!(remembered.count(), REMEMBERED + 1);
    assert_eq!(callers.newer.len() + callers.older.len(), REMEMBERED + 1);
}
