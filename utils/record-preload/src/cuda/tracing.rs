//! The events that need no privilege: each record is charged to the call that asked for the work.

#![forbid(unsafe_code)]

use std::collections::HashMap;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;
use std::{mem, thread};

use rpapi_cuda::launches::{Call, Driver, Record, Subscription};
use rpapi_engine::Result;
use rpapi_os::lock;
use rpapi_shared_memory::record::Node;

use super::profile::Profile;

/// At least so many of the latest calls are remembered, and at most twice as many. That is what a
/// table of 2^17 slots holds. A call cannot be forgotten at its first record, as it may have more.
const REMEMBERED: usize = 7 << 14;
/// What a kill may cost. CUPTI's own periodic flush returns only buffers that are full.
const FLUSH_PERIOD: Duration = Duration::from_millis(200);
const LACK: &str = "some kernels or copies are missing";

pub(super) struct Tracer {
    profile: &'static Profile,
    pub(super) records: Subscription,
    callers: Mutex<Callers>,
}

/// Where the latest calls came from, by their correlation ids.
#[derive(Default)]
struct Callers {
    newer: HashMap<u32, Node>,
    older: HashMap<u32, Node>,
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
        let activities = &profile.events.activities;
        if activities.is_empty() {
            return Ok(None);
        }
        let records = Subscription::start(activities, receive)?;
        Ok(Some(TRACER.get_or_init(|| Self {
            profile,
            records,
            callers: Mutex::default(),
        })))
    }

    /// This comes at the call's entry, since a record may arrive before it returns.
    pub(super) fn remember(&self, call: &Call<'_>, caller: Option<Node>) {
        if let Some(caller) = caller {
            lock(&self.callers).insert(call.correlation(), caller);
        }
    }

    pub(super) fn charge(&self, record: &Record) {
        let events = || self.profile.events.activities.iter();
        if record.is_untimed() && events().any(|(_, it)| it.times_kernels_of(record.device)) {
            self.profile.note(
                "some GPU kernels could not be timed, because they were still running at the exit \
                 or the GPU had no memory left for CUPTI",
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
        let work = move || {
            let note = |error: &_| self.profile.note_lack(LACK, error);
            while self.records.flush().inspect_err(note).unwrap_or(true) {
                thread::sleep(FLUSH_PERIOD);
            }
        };
        let builder = thread::Builder::new().name("papi-cuda".into());
        if let Err(cause) = rpapi_os::signal::with_signals_blocked(|| builder.spawn(work)) {
            let text = format!(
                "the thread that saves GPU records could not start ({cause}), so the latest ones \
                 are lost if the program is killed"
            );
            self.profile.note(&text);
        }
    }

    /// Takes in what is left, as the program exits.
    pub(super) fn finish(&self, driver: Option<&'static Driver>) {
        if let Err(error) = self.records.finish(driver) {
            self.profile.note_lack(LACK, &error);
        }
    }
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
