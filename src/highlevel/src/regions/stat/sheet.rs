//! One thread's part of the ledger.

#![forbid(unsafe_code)]

use rpapi_os::sync::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use rpapi_os::thread;

use super::Process;
use super::ledger::{self, Entry, Kind};

/// What one thread's paths may take, so that one which makes up names without end leaves room for
/// the others. It bounds the thread's index of those paths too.
const SHARE_BYTES: usize = ledger::BYTES / 2;

pub(in crate::regions) struct Sheet {
    process: &'static Process,
    /// `None` if the ledger had no room.
    entry: Option<Entry<'static>>,
    room: usize,
}

impl Sheet {
    /// A sheet for the calling thread.
    pub(in crate::regions) fn new(process: &'static Process) -> Self {
        let append = |entry: u32| {
            let numbers = [entry.into(), thread::kernel_id().into()];
            process.ledger.append(Kind::Thread, numbers, b"", 1)
        };
        Self {
            process,
            entry: process.entry.and_then(append),
            room: SHARE_BYTES,
        }
    }

    /// Notes that another thread writes from now on.
    pub(in crate::regions) fn change_hands(&self) {
        if let Some(entry) = &self.entry {
            entry.live[0].fetch_add(1, Relaxed);
        }
    }

    /// Makes the record of a new path, of this many words, and gives its number too.
    pub(in crate::regions) fn add(
        &mut self,
        name: &[u8],
        parent: Option<u32>,
        words: usize,
    ) -> Option<(u32, &'static [AtomicI64])> {
        let numbers = [self.entry.as_ref()?.number, parent.unwrap_or(0)].map(i64::from);
        self.room = self.room.checked_sub(8 * ledger::size(name.len(), words))?;
        let entry = (self.process.ledger).append(Kind::Region, numbers, name, words)?;
        Some((entry.number, entry.live))
    }
}
