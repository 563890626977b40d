//! The table that handles index, and the claims through which a set is used.
//!
//! Slots never move and are never freed, so a lookup takes no lock and cannot race with the
//! destruction of a set. A thread claims a slot with one atomic exchange, on a cache line that
//! others touch only when they use the same set.

use std::cell::UnsafeCell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::{Deref, DerefMut};
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicI32, AtomicPtr, AtomicUsize, compiler_fence};

use super::{MAX_SETS, Set, SetHandle};
use crate::fork::{self, Gate};
use crate::overflow::Notifier;
use crate::waiting::wait_for;
use crate::{Error, ErrorKind, Result, lock, threads};

const CHUNK: usize = 32;

type Chunk = [Slot; CHUNK];

static CHUNKS: [AtomicPtr<Chunk>; MAX_SETS / CHUNK] =
    [const { AtomicPtr::new(std::ptr::null_mut()) }; MAX_SETS / CHUNK];
static HANDLES: Mutex<Handles> = Mutex::new(Handles {
    ever_used: 0,
    free: BinaryHeap::new(),
});

/// The lowest free handle is given out first, as in PAPI: programs index arrays with handles.
struct Handles {
    ever_used: u32,
    free: BinaryHeap<Reverse<u32>>,
}

#[derive(Default)]
#[repr(align(64))]
struct Slot {
    /// The token of the thread that has claimed the slot, or 0.
    claimant: AtomicUsize,
    /// The kernel id of a thread to signal when the claim ends, or 0.
    to_notify: AtomicI32,
    set: UnsafeCell<Option<Box<Set>>>,
}

impl Slot {
    #[inline(always)]
    fn of(handle: SetHandle) -> Option<&'static Self> {
        let index = handle.0 as usize;
        // SAFETY: a chunk is published whole and never freed.
        let chunk = unsafe { CHUNKS.get(index / CHUNK)?.load(Acquire).as_ref()? };
        Some(&chunk[index % CHUNK])
    }

    #[inline(always)]
    fn try_hold(&'static self) -> Option<Held> {
        let claimed = self
            .claimant
            .compare_exchange(0, threads::token(), Acquire, Relaxed);
        claimed.is_ok().then(|| Held(self))
    }

    #[inline(always)]
    fn hold(&'static self) -> Result<Held> {
        self.try_hold().map_or_else(|| self.wait(), Ok)
    }

    /// Waits for another thread's call on the same set to end.
    #[cold]
    fn wait(&'static self) -> Result<Held> {
        if self.claimant.load(Relaxed) == threads::token() {
            return Err(Error::new(
                ErrorKind::Busy,
                "this call interrupted another on the same event set; try again after that returns",
            ));
        }
        let is_free = || self.claimant.load(Relaxed) == 0;
        Ok(wait_for(|| is_free().then(|| self.try_hold())?))
    }

    #[cold]
    fn notify(&self) {
        match self.to_notify.swap(0, Relaxed) {
            0 => {}
            thread => Notifier::new(thread).notify(),
        }
    }
}

/// Exclusive use of a slot, full or empty.
struct Held(&'static Slot);

impl Held {
    #[inline(always)]
    fn content(&mut self) -> &mut Option<Box<Set>> {
        // SAFETY: only the holder of the slot touches its content.
        unsafe { &mut *self.0.set.get() }
    }

    #[inline(always)]
    fn into_claim(mut self) -> Option<Claim> {
        let set = std::ptr::NonNull::from(&mut **self.content().as_mut()?);
        Some(Claim { held: self, set })
    }
}

impl Drop for Held {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.claimant.store(0, Release);
        // A signal on this thread comes either after the store, and finds the slot free, or before
        // the load. One on another thread can be missed; what it found due stays due.
        compiler_fence(SeqCst);
        if self.0.to_notify.load(Relaxed) != 0 {
            self.0.notify();
        }
    }
}

/// Exclusive use of an event set.
pub(crate) struct Claim {
    held: Held,
    set: std::ptr::NonNull<Set>,
}

impl Claim {
    /// Claims a set, waiting while another thread uses it. Safe in a signal handler.
    #[inline(always)]
    pub(crate) fn of(handle: SetHandle) -> Result<Self> {
        fork::settle()?;
        let Some(slot) = Slot::of(handle) else {
            return Err(no_such_set());
        };
        slot.hold()?.into_claim().ok_or_else(no_such_set)
    }

    /// Claims a set for the overflow handler of the thread `kernel_id`. If the set is in use, that
    /// thread is signalled again when the call ends.
    pub(crate) fn or_defer(handle: SetHandle, kernel_id: i32) -> Option<Self> {
        let slot = Slot::of(handle)?;
        slot.to_notify.store(kernel_id, SeqCst);
        let held = slot.try_hold()?;
        slot.to_notify.store(0, Relaxed);
        held.into_claim()
    }

    /// Has the set's owner signalled when the claim ends.
    pub(super) fn notify_owner_on_release(&self) {
        self.held.0.to_notify.store(self.owner.kernel_id(), Relaxed);
    }

    /// Destroys the set and frees its handle.
    pub(super) fn destroy(mut self, _gate: &Gate) {
        let handle = self.handle;
        lock(&self.owner.sets).remove(&handle);
        *self.held.content() = None;
        drop(self);
        lock(&HANDLES).free.push(Reverse(handle.0));
    }
}

impl Deref for Claim {
    type Target = Set;

    #[inline(always)]
    fn deref(&self) -> &Set {
        // SAFETY: the set stays in its slot, untouched by others, while the slot is held.
        unsafe { self.set.as_ref() }
    }
}

impl DerefMut for Claim {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Set {
        // SAFETY: as for `deref`.
        unsafe { self.set.as_mut() }
    }
}

#[cold]
fn no_such_set() -> Error {
    Error::new(
        ErrorKind::NoSuchSet,
        "no event set has this handle: it was never created, or was destroyed",
    )
}

/// Stores the set that `make` builds under the lowest free handle.
pub(super) fn insert(_gate: &Gate, make: impl FnOnce(SetHandle) -> Set) -> Result<SetHandle> {
    let handle = allocate()?;
    let slot = Slot::of(handle).expect("an allocated handle has its chunk");
    *slot.hold()?.content() = Some(Box::new(make(handle)));
    Ok(handle)
}

fn allocate() -> Result<SetHandle> {
    let mut handles = lock(&HANDLES);
    if let Some(Reverse(index)) = handles.free.pop() {
        return Ok(SetHandle(index));
    }
    let index = handles.ever_used;
    let chunk = CHUNKS.get(index as usize / CHUNK).ok_or(Error::new(
        ErrorKind::OutOfMemory,
        "a process can have at most 1,048,576 event sets; destroy those no longer needed",
    ))?;
    if chunk.load(Relaxed).is_null() {
        chunk.store(Box::into_raw(Box::default()), Release);
    }
    handles.ever_used += 1;
    Ok(SetHandle(index))
}

/// Claims each set in turn.
pub(super) fn claim_each(_gate: &Gate) -> impl Iterator<Item = Claim> {
    let count = lock(&HANDLES).ever_used;
    (0..count).filter_map(|index| Claim::of(SetHandle(index)).ok())
}

/// In a forked child, ends the claims of the threads that did not come along. They were outside
/// the gate, so they were only counting, and the sets are whole.
pub(super) fn end_vanished_claims(_gate: &Gate) {
    let count = lock(&HANDLES).ever_used;
    for slot in (0..count).filter_map(|index| Slot::of(SetHandle(index))) {
        slot.to_notify.store(0, Relaxed);
        if slot.claimant.load(Relaxed) != threads::token() {
            slot.claimant.store(0, Relaxed);
        }
    }
}
