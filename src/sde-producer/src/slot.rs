//! The table of events. An event's code is its index here. Slots never move and are never freed;
//! the counters in them come and go.
//!
//! A counter is in use while a thread holds a hazard pointer on its slot (readers) or the slot's lock
//! (recorders and counting sets). It is freed only after it was taken out and both have ended.

use crate::cells::Cells;
use crate::counter::Counter;
use crate::fault::{Fault, Result};
use crate::handle::{Handle, Kind, MAX_INDEX};
use crate::hazard::{self, Hazard};
use crate::lock::{Guard, Lock};
use crate::overflow::Arming;
use rpapi_os::sync::{AtomicBool, AtomicPtr, AtomicU8, AtomicU32, AtomicU64};
use std::ffi::CString;
use std::ops::Deref;
use std::ptr::{self, NonNull};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};

const CHUNK: usize = 256;

/// Two levels and no more, because finding the slot is most of an increment. Chunks come whole.
static CHUNKS: [AtomicPtr<[Slot; CHUNK]>; (MAX_INDEX as usize + 1) / CHUNK] =
    [const { AtomicPtr::new(ptr::null_mut()) }; _];
static COUNT: AtomicU32 = AtomicU32::new(0);

/// Where in the registries a slot's name is kept.
#[derive(Clone, Copy)]
pub(crate) struct Location {
    pub(crate) registry: u32,
    pub(crate) entry: u32,
}

/// Everything but `lock`, `arming` and the counts is changed only under its registry's lock.
#[derive(Default)]
pub(crate) struct Slot {
    pub(crate) code: u32,
    registry: AtomicU8,
    entry: AtomicU32,
    /// Set once a tool knows the event. The slot then keeps this name for ever, so that a code
    /// never comes to mean another event.
    pub(crate) published: OnceLock<&'static CString>,
    /// A tool asked for the name, and it has not been registered since.
    pub(crate) pending: AtomicBool,
    pub(crate) arming: Arming,
    /// Outside the counter, so that an increment needs neither hazard pointer nor lock.
    pub(crate) cells: OnceLock<Cells>,
    /// The handle of the counter, or [`Handle::NONE`].
    live: AtomicU64,
    /// How many counters have been put here.
    generation: AtomicU32,
    counter: AtomicPtr<Counter>,
    lock: Lock<()>,
    lock_in_use: AtomicBool,
}

pub(crate) fn count() -> usize {
    COUNT.load(SeqCst) as usize
}

pub(crate) fn locks_in_use() -> impl Iterator<Item = &'static Lock<()>> {
    let slots = (0..count() as u32).flat_map(Slot::at);
    slots
        .filter(|slot| slot.lock_in_use.load(Relaxed))
        .map(|slot| &slot.lock)
}

#[cold]
fn add_chunk(number: usize) -> Result<()> {
    let mut slots = Vec::new();
    slots.try_reserve_exact(CHUNK)?;
    slots.extend((number * CHUNK..).take(CHUNK).map(|code| Slot {
        code: code as u32,
        ..Slot::default()
    }));
    // Another registry may have been quicker.
    if CHUNKS[number]
        .compare_exchange(ptr::null_mut(), slots.as_mut_ptr().cast(), SeqCst, SeqCst)
        .is_ok()
    {
        std::mem::forget(slots);
    }
    Ok(())
}

impl Slot {
    pub(crate) fn allocate(location: Location) -> Result<&'static Self> {
        let next = |count| (count < MAX_INDEX).then_some(count + 1);
        let code = COUNT
            .fetch_update(SeqCst, SeqCst, next)
            .map_err(|_| Fault::Full)?;
        if Self::at(code).is_err() {
            add_chunk(code as usize / CHUNK)?;
        }
        let slot = Self::at(code)?;
        slot.registry.store(location.registry as u8, Relaxed);
        slot.entry.store(location.entry, Relaxed);
        Ok(slot)
    }

    /// Of a slot that is or was in use.
    pub(crate) fn location(&self) -> Location {
        Location {
            registry: self.registry.load(Relaxed).into(),
            entry: self.entry.load(Relaxed),
        }
    }

    /// A slot that has not been allocated yet may be found too. It is empty.
    #[inline]
    pub(crate) fn at(code: u32) -> Result<&'static Self> {
        let chunk = CHUNKS.get(code as usize / CHUNK).ok_or(Fault::Gone)?;
        // SAFETY: a chunk is published whole, and never freed.
        let chunk = unsafe { chunk.load(SeqCst).as_ref() }.ok_or(Fault::Gone)?;
        Ok(&chunk[code as usize % CHUNK])
    }

    /// The slot that holds the counter with this handle.
    #[inline]
    pub(crate) fn of(handle: Handle) -> Result<&'static Self> {
        Self::at(handle.index())
            .ok()
            .filter(|slot| slot.handle() == handle)
            .ok_or(Fault::BadHandle)
    }

    #[inline]
    pub(crate) fn handle(&self) -> Handle {
        Handle(self.live.load(SeqCst))
    }

    pub(crate) fn is_live(&self) -> bool {
        self.handle() != Handle::NONE
    }

    pub(crate) fn generation(&self) -> u32 {
        self.generation.load(SeqCst)
    }

    /// The handle that the next counter of this kind will have here.
    pub(crate) fn next_handle(&self, kind: Kind) -> Handle {
        Handle::new(kind, self.generation().wrapping_add(1), self.code)
    }

    /// Puts a counter into this slot, which is empty.
    pub(crate) fn fill(&'static self, counter: Counter) {
        let handle = counter.handle;
        if handle.is(Kind::Recorder) || handle.is(Kind::CountingSet) {
            self.lock_in_use.store(true, Relaxed);
        }
        let counter = Box::into_raw(Box::new(counter));
        // In this order a reader finds the event either pending or present, and never gone. Only
        // `live` races with a tool that arms the event, and so needs the dearer store.
        self.counter.store(counter, Release);
        self.live.store(handle.0, SeqCst);
        self.generation.store(handle.generation(), Release);
        self.pending.store(false, Release);
    }

    /// Takes the counter out. Drop the result after releasing the registry: that waits for readers,
    /// and a reader's callback may be waiting for the registry.
    pub(crate) fn empty(&'static self) -> Option<Retired> {
        self.live.store(Handle::NONE.0, SeqCst);
        let counter = NonNull::new(self.counter.swap(ptr::null_mut(), SeqCst))?;
        Some(Retired {
            slot: self,
            counter,
        })
    }

    /// The counter for reading, without a lock; `None` if the slot is empty.
    #[inline]
    pub(crate) fn enter(&self) -> Result<Option<InUse<Hazard>>> {
        // Announcing itself in an empty slot again and again could keep `Retired` waiting.
        if self.counter.load(SeqCst).is_null() {
            return Ok(None);
        }
        Ok(self.in_use(Hazard::new(self.code)?))
    }

    /// The counter with this handle, under its slot's lock.
    #[inline(always)]
    pub(crate) fn lock(handle: Handle) -> Result<InUse<Guard<'static, ()>>> {
        let slot = Self::of(handle)?;
        let counter = slot.in_use(slot.lock.lock()?);
        counter
            .filter(|counter| counter.handle == handle)
            .ok_or(Fault::BadHandle)
    }

    /// The counter with this handle, without a lock; `None` if it is gone.
    pub(crate) fn enter_handle(handle: Handle) -> Result<Option<InUse<Hazard>>> {
        let Ok(slot) = Self::of(handle) else {
            return Ok(None);
        };
        Ok(slot.enter()?.filter(|counter| counter.handle == handle))
    }

    #[inline]
    fn in_use<P>(&self, protection: P) -> Option<InUse<P>> {
        let counter = NonNull::new(self.counter.load(SeqCst))?;
        Some(InUse {
            counter,
            _protection: protection,
        })
    }
}

/// A counter, kept alive by a hazard pointer or a lock.
pub(crate) struct InUse<P> {
    counter: NonNull<Counter>,
    _protection: P,
}

impl<P> Deref for InUse<P> {
    type Target = Counter;

    fn deref(&self) -> &Counter {
        // SAFETY: the pointer was loaded after the protection was taken, and `Retired` waits for
        // the protection to end before it frees the counter.
        unsafe { self.counter.as_ref() }
    }
}

/// A counter that no new user can find. Dropping it waits for the present ones, and frees it.
pub(crate) struct Retired {
    slot: &'static Slot,
    counter: NonNull<Counter>,
}

impl Drop for Retired {
    fn drop(&mut self) {
        let unread = hazard::wait_for_readers(self.slot.code);
        let unlocked = !self.slot.lock_in_use.load(Relaxed) || self.slot.lock.lock().is_ok();
        // Otherwise this thread is using the counter further up its stack, as when a callback
        // unregisters itself. The counter's few bytes are then lost.
        if unread && unlocked {
            // SAFETY: the pointer is from `fill`, and nobody else has it any more.
            drop(unsafe { Box::from_raw(self.counter.as_ptr()) });
        }
    }
}
