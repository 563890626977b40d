//! The table that handles index.
//!
//! Slots never move and are never freed, so a lookup takes no lock and cannot race with the
//! destruction of a set.

use rpapi_os::sync::{AtomicPtr, AtomicU32};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use rpapi_os::fork::Gate;
use rpapi_os::lock;

use super::slot::{Claim, Slot};
use super::{MAX_SETS, Set, SetHandle};
use crate::{Error, ErrorKind, Result};

const CHUNK: usize = 1024;

type Chunk = [Slot; CHUNK];

/// Most programs need no more than these, which are found in fewer steps.
static FIRST_CHUNK: Chunk = [const { Slot::new() }; CHUNK];
static CHUNKS: [AtomicPtr<Chunk>; MAX_SETS / CHUNK] =
    [const { AtomicPtr::new(std::ptr::null_mut()) }; MAX_SETS / CHUNK];
/// The lowest free handle is given out first, as in PAPI: programs index arrays with handles.
static FREE: Mutex<BinaryHeap<Reverse<u32>>> = Mutex::new(BinaryHeap::new());
/// How many handles have been given out at some time. It changes under the lock of `FREE`.
static EVER_USED: AtomicU32 = AtomicU32::new(0);

#[inline(always)]
pub(super) fn slot_of(handle: SetHandle) -> Option<&'static Slot> {
    let index = handle.0 as usize;
    FIRST_CHUNK.get(index).or_else(|| {
        // SAFETY: a chunk is published whole and never freed.
        let chunk = unsafe { CHUNKS.get(index / CHUNK)?.load(Acquire).as_ref()? };
        Some(&chunk[index % CHUNK])
    })
}

/// Lets a new set take the handle of one that was destroyed.
pub(super) fn free(_gate: &Gate, handle: SetHandle) {
    lock(&FREE).push(Reverse(handle.0));
}

/// Stores the set that `make` builds under the lowest free handle.
pub(super) fn insert(_gate: &Gate, make: impl FnOnce(SetHandle) -> Set) -> Result<SetHandle> {
    let handle = allocate()?;
    let slot = slot_of(handle).expect("an allocated handle has its chunk");
    slot.fill(make(handle))?;
    Ok(handle)
}

fn allocate() -> Result<SetHandle> {
    let mut free = lock(&FREE);
    if let Some(Reverse(index)) = free.pop() {
        return Ok(SetHandle(index));
    }
    let index = EVER_USED.load(Relaxed);
    let chunk = CHUNKS.get(index as usize / CHUNK).ok_or(Error::new(
        ErrorKind::OutOfMemory,
        "a process can have at most 1,048,576 event sets; destroy those no longer needed",
    ))?;
    if index as usize >= CHUNK && chunk.load(Relaxed).is_null() {
        // Not by way of an array, which a thread's small stack might not hold.
        let slots: Box<[Slot]> = (0..CHUNK).map(|_| Slot::new()).collect();
        chunk.store(Box::into_raw(slots).cast(), Release);
    }
    EVER_USED.store(index + 1, Release);
    Ok(SetHandle(index))
}

/// Every slot that has had a set. Safe in a signal handler.
pub(super) fn slots() -> impl Iterator<Item = &'static Slot> {
    (0..EVER_USED.load(Acquire)).filter_map(|index| slot_of(SetHandle(index)))
}

/// Claims each set in turn.
pub(super) fn claim_each(_gate: &Gate) -> impl Iterator<Item = Claim> {
    slots().filter_map(Claim::unless_abandoned)
}

/// In a forked child, ends the claims of the threads that did not come along. They were outside
/// the gate, so they were only counting, and the sets are whole.
pub(super) fn end_vanished_claims(_gate: &Gate) {
    slots().for_each(Slot::end_claim_of_other_thread);
}

#[cfg(all(test, rpapi_loom))]
mod models {
    use rpapi_os::sync::model::{Data, Needs, check, race};

    use super::*;

    #[test]
    fn a_new_chunk_is_whole_when_a_lookup_finds_it() {
        check(Needs::Ordering, || {
            EVER_USED.store(CHUNK as u32, Relaxed);
            // It stands for the making of the slots, which loom does not see.
            let contents = Data::default();
            let grow = || {
                contents.add(1);
                allocate().unwrap()
            };
            let look_up = || slot_of(SetHandle(CHUNK as u32)).map(|_| contents.get());
            let (handle, _) = race(grow, look_up);
            assert!(slot_of(handle).is_some());
        });
    }
}
