//! The table of events. An event's code is its index here. Slots never move and are never freed;
//! the counters in them come and go.
//!
//! A counter is in use while a thread holds a hazard mark on its slot (readers) or the slot's lock
//! (recorders and counting sets). It is freed only after it was taken out and both have ended.

use crate::cells::Cells;
use crate::counter::Counter;
use crate::fault::{Fault, Result};
use crate::handle::{Handle, Kind, MAX_INDEX};
use crate::hazard::{self, Mark};
use crate::lock::{Guard, Lock};
use crate::overflow::Arming;
use crate::windows::Windows;
use std::ffi::CString;
use std::ops::Deref;
use std::ptr::{self, NonNull};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64};

static SLOTS: boxcar::Vec<Slot> = boxcar::Vec::new();

/// Where in the registries a slot's name is kept.
#[derive(Clone, Copy)]
pub(crate) struct Home {
    pub(crate) registry: u32,
    pub(crate) entry: u32,
}

/// Everything but `lock`, `arming`, `windows` and the counts is changed only under the home registry's lock.
pub(crate) struct Slot {
    pub(crate) code: u32,
    pub(crate) home: Home,
    /// Set once a tool knows the event. The slot then keeps this name for ever, so that a code
    /// never comes to mean another event.
    pub(crate) published: OnceLock<&'static CString>,
    /// A tool asked for the name, and it has not been registered since.
    pub(crate) awaited: AtomicBool,
    pub(crate) arming: Arming,
    pub(crate) windows: Windows,
    /// Outside the counter, so that an increment needs neither mark nor lock.
    pub(crate) cells: OnceLock<&'static Cells>,
    /// The handle of the counter, or [`Handle::NONE`].
    live: AtomicU64,
    /// How many counters have been put here.
    generation: AtomicU32,
    counter: AtomicPtr<Counter>,
    lock: Lock<()>,
    lock_in_use: AtomicBool,
}

pub(crate) fn count() -> usize {
    SLOTS.count()
}

pub(crate) fn locks_in_use() -> impl Iterator<Item = &'static Lock<()>> {
    SLOTS
        .iter()
        .filter(|(_, slot)| slot.lock_in_use.load(Relaxed))
        .map(|(_, slot)| &slot.lock)
}

impl Slot {
    pub(crate) fn allocate(home: Home) -> Result<&'static Self> {
        if count() >= MAX_INDEX as usize {
            return Err(Fault::Full);
        }
        let code = SLOTS.push_with(|code| Self {
            code: code as u32,
            home,
            published: OnceLock::new(),
            awaited: AtomicBool::new(false),
            arming: Arming::default(),
            windows: Windows::default(),
            cells: OnceLock::new(),
            live: AtomicU64::new(Handle::NONE.0),
            generation: AtomicU32::new(0),
            counter: AtomicPtr::default(),
            lock: Lock::new(()),
            lock_in_use: AtomicBool::new(false),
        });
        // Several threads can pass the test above at once.
        SLOTS
            .get(code)
            .filter(|_| code < MAX_INDEX as usize)
            .ok_or(Fault::Full)
    }

    #[inline]
    pub(crate) fn at(code: u32) -> Result<&'static Self> {
        SLOTS.get(code as usize).ok_or(Fault::Gone)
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
    pub(crate) fn fill(&self, counter: Counter) {
        let handle = counter.handle;
        if handle.is(Kind::Recorder) || handle.is(Kind::CountingSet) {
            self.lock_in_use.store(true, Relaxed);
        }
        // In this order a reader finds the event either awaited or present, and never gone.
        self.counter.store(Box::into_raw(Box::new(counter)), SeqCst);
        self.live.store(handle.0, SeqCst);
        self.generation.store(handle.generation(), SeqCst);
        self.awaited.store(false, SeqCst);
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
    pub(crate) fn enter(&self) -> Result<Option<InUse<Mark>>> {
        // Marking an empty slot again and again could keep `Retired` waiting.
        if self.counter.load(SeqCst).is_null() {
            return Ok(None);
        }
        Ok(self.in_use(Mark::new(self.code)?))
    }

    /// The counter with this handle, under its slot's lock.
    #[inline]
    pub(crate) fn lock(handle: Handle) -> Result<InUse<Guard<'static, ()>>> {
        let slot = Self::of(handle)?;
        let counter = slot.in_use(slot.lock.lock()?);
        counter
            .filter(|counter| counter.handle == handle)
            .ok_or(Fault::BadHandle)
    }

    /// The counter with this handle, without a lock; `None` if it is gone.
    pub(crate) fn enter_handle(handle: Handle) -> Result<Option<InUse<Mark>>> {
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

/// A counter, kept alive by a mark or a lock.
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
        // SAFETY: the counter is freed only below.
        if unsafe { self.counter.as_ref() }.plain_variable().is_some() {
            // Windows are opened under a mark, so no more can open on this counter.
            self.slot.windows.close_all();
        }
        let unlocked = !self.slot.lock_in_use.load(Relaxed) || self.slot.lock.lock().is_ok();
        // Otherwise this thread is using the counter further up its stack, as when a callback
        // unregisters itself. The counter's few bytes are then lost.
        if unread && unlocked {
            // SAFETY: the pointer is from `fill`, and nobody else has it any more.
            drop(unsafe { Box::from_raw(self.counter.as_ptr()) });
        }
    }
}
