//! The place of one event set in the table, and the claims through which the set is used.
//!
//! A thread claims a slot with one atomic exchange, on a cache line that others touch only when
//! they use the same set. The slot's state is one word:
//!
//! | Word | Meaning |
//! |---|---|
//! | a thread's token | that thread has claimed the slot |
//! | 0 | free |
//! | a thread's token plus 1 | free, and holds a running set that that thread can read quickly |
//! | a thread's token plus 3 | free, and that thread may use the set's taps |
//!
//! So the exchange that claims a set for a quick read also makes every check that the read needs, and
//! any other claim withdraws the taps.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use rpapi_os::fork::{self, Gate};
use rpapi_os::lock;
use rpapi_os::sync::{AtomicU32, AtomicUsize, compiler_fence};
use rpapi_os::waiting::{Patience, spin};

use super::{Path, Set, SetHandle, table};
use crate::overflow::Notifier;
use crate::{Control, Error, ErrorKind, Register, Result, Tap, threads};

const QUICK: usize = 1;
const TAPPED: usize = 3;

/// The parts of a slot's notes. The first is the kernel id of a thread to signal when the claim ends.
const TO_SIGNAL: u32 = (1 << 30) - 1;
/// The holder is in a signal handler, which has had to wait for another set.
const STALLED: u32 = 1 << 30;
/// A thread has waited for the holder in vain, so others need not.
const OVERDUE: u32 = 1 << 31;

#[repr(align(64))]
pub(super) struct Slot {
    state: AtomicUsize,
    /// Notes on the present claim, which its end takes away. They are one word, and nearly always
    /// 0, so that the end takes one test.
    notes: AtomicU32,
    set: UnsafeCell<Option<Box<Set>>>,
    /// Valid while the state says that the set can be read quickly, and during such a read.
    view: UnsafeCell<View>,
}

/// What a quick read needs of a set, so that it follows no chain of pointers. It borrows from the
/// set's one lane, and is taken anew whenever anything else has had the set.
#[derive(Clone, Copy)]
#[repr(C)]
struct View {
    registers: *const Register,
    baselines: *mut i64,
    length: usize,
}

impl View {
    const EMPTY: Self = Self {
        registers: std::ptr::null(),
        baselines: std::ptr::null_mut(),
        length: 0,
    };

    #[inline(never)]
    fn of(set: &mut Set) -> Self {
        let Some(lane) = set.lanes.first_mut() else {
            return Self::EMPTY;
        };
        match lane.control.as_ref().map(|control| control.registers()) {
            Some(registers) if registers.len() == lane.baseline.len() => Self {
                registers: registers.as_ptr(),
                baselines: lane.baseline.as_mut_ptr(),
                length: registers.len(),
            },
            _ => Self::EMPTY,
        }
    }
}

// SAFETY: only the thread that has claimed the slot touches the view or the set, which is `Send`.
unsafe impl Sync for Slot where Set: Send {}

impl Slot {
    pub(super) const fn new() -> Self {
        Self {
            state: AtomicUsize::new(0),
            notes: AtomicU32::new(0),
            set: UnsafeCell::new(None),
            view: UnsafeCell::new(View::EMPTY),
        }
    }

    #[inline(always)]
    fn try_hold(&self) -> bool {
        let state = self.state.load(Relaxed);
        (state == 0 || state & QUICK != 0) && self.exchange(state, threads::token())
    }

    #[inline(always)]
    fn hold(&self) -> Result<()> {
        if self.try_hold() { Ok(()) } else { self.wait() }
    }

    /// If the slot is held, has the thread `kernel_id` signalled at its release.
    fn hold_or_defer(&self, kernel_id: i32) -> bool {
        self.signal_at_release(kernel_id);
        let is_held = self.try_hold();
        if is_held {
            self.notes.store(0, Relaxed);
        }
        is_held
    }

    fn signal_at_release(&self, kernel_id: i32) {
        let noted = |notes| Some(notes & !TO_SIGNAL | kernel_id as u32);
        let _ = self.notes.fetch_update(SeqCst, SeqCst, noted);
    }

    fn is_held_by_caller(&self) -> bool {
        self.state.load(Relaxed) == threads::token()
    }

    /// Waits for another thread's call on the same set to end, unless it may never do so.
    #[cold]
    fn wait(&self) -> Result<()> {
        let busy = |message| Err(Error::new(ErrorKind::Busy, message));
        if self.is_held_by_caller() {
            return busy(
                "this call interrupted another on the same event set; try again after that returns",
            );
        }
        let (mut patience, mut is_nested) = (Patience::default(), None);
        while spin(|| self.try_hold().then_some(())).is_none() {
            let is_nested = *is_nested.get_or_insert_with(Self::stall_own_claims);
            let notes = self.notes.load(SeqCst);
            if is_nested && notes & STALLED != 0 {
                return busy(
                    "signal handlers on several threads have interrupted calls on event sets, and \
                     may be waiting for each other; try again after this handler returns",
                );
            }
            if notes & OVERDUE != 0 || !patience.pause() {
                self.notes.fetch_or(OVERDUE, SeqCst);
                return busy(
                    "another thread's call on this event set has not returned for 5 s; if that \
                     thread jumped out of a signal handler, use a new set",
                );
            }
        }
        Ok(())
    }

    /// Marks the sets whose calls the caller has interrupted, and returns whether there are any. In
    /// a ring of threads that wait for each other, each then finds the mark of the next.
    fn stall_own_claims() -> bool {
        let own = table::slots().filter(|slot| slot.is_held_by_caller());
        own.fold(false, |_, slot| {
            slot.notes.fetch_or(STALLED, SeqCst);
            true
        })
    }

    #[inline(always)]
    fn release(&self, state: usize) {
        if self.release_owing_signal(state) {
            self.notify();
        }
    }

    /// Returns whether there are notes, as of a thread to signal. Those are left to the caller.
    #[inline(always)]
    fn release_owing_signal(&self, state: usize) -> bool {
        self.state.store(state, Release);
        // A signal on this thread comes either after the store, and finds the slot free, or before
        // the load. One on another thread can be missed; what it found due stays due.
        compiler_fence(SeqCst);
        self.notes.load(Relaxed) != 0
    }

    #[cold]
    #[inline(never)]
    fn notify(&self) {
        match self.notes.swap(0, Relaxed) & TO_SIGNAL {
            0 => {}
            thread => Notifier::new(thread as i32).notify(),
        }
    }

    /// A compare-and-swap that acquires.
    #[cfg(any(not(target_arch = "aarch64"), rpapi_loom))]
    #[inline(always)]
    fn exchange(&self, expected: usize, new: usize) -> bool {
        let exchanged = self.state.compare_exchange(expected, new, Acquire, Relaxed);
        exchanged.is_ok()
    }

    /// A compare-and-swap that acquires. The compiler's own calls a helper that first tests the
    /// CPU's features. With the stack frame for that call, a read would take 83 instructions, not 60.
    #[cfg(all(target_arch = "aarch64", not(rpapi_loom)))]
    #[inline(always)]
    fn exchange(&self, expected: usize, new: usize) -> bool {
        // SAFETY: the word is an atomic, and this is the architecture's sequence for updating one.
        unsafe {
            std::arch::asm!(
                "2: ldaxr {seen}, [{word}]",
                "cmp {seen}, {expected}",
                "b.ne {differs}",
                "stxr {seen:w}, {new}, [{word}]",
                "cbnz {seen:w}, 2b",
                seen = out(reg) _,
                word = in(reg) self.state.as_ptr(),
                expected = in(reg) expected,
                new = in(reg) new,
                differs = label { return false },
                options(nostack),
            );
        }
        // A fence for the compiler's model of the program; `ldaxr` has done the work.
        compiler_fence(Acquire);
        true
    }

    /// The claim to the set of a slot that the caller holds. An empty slot is released.
    #[inline(always)]
    fn held_set(&'static self) -> Option<Claim> {
        // SAFETY: the caller holds the slot.
        let Some(set) = (unsafe { &mut *self.set.get() }) else {
            self.release(0);
            return None;
        };
        Some(Claim {
            slot: self,
            set: NonNull::from(&mut **set),
        })
    }

    /// Puts a new set into an empty slot.
    pub(super) fn fill(&self, set: Set) -> Result<()> {
        let set = Box::new(set);
        self.hold()?;
        // SAFETY: the slot is held.
        unsafe { *self.set.get() = Some(set) };
        self.release(0);
        Ok(())
    }

    /// For a forked child, in which no other thread exists.
    pub(super) fn end_claim_of_other_thread(&self) {
        self.notes.store(0, Relaxed);
        if !self.is_held_by_caller() {
            self.state.store(0, Relaxed);
        }
    }
}

/// Exclusive use of an event set.
pub(crate) struct Claim {
    slot: &'static Slot,
    set: NonNull<Set>,
}

impl Claim {
    /// Claims a set, waiting while another thread uses it. Safe in a signal handler.
    #[inline(always)]
    pub(crate) fn of(handle: SetHandle) -> Result<Self> {
        fork::settle()?;
        let slot = table::slot_of(handle).ok_or_else(no_such_set)?;
        slot.hold()?;
        slot.held_set().ok_or_else(no_such_set)
    }

    /// Claims a slot's set, unless its claim has been abandoned, as by a jump out of a signal handler.
    pub(super) fn unless_abandoned(slot: &'static Slot) -> Option<Self> {
        slot.hold().ok()?;
        slot.held_set()
    }

    /// Claims a set for the overflow handler of the thread `kernel_id`. If the set is in use, that
    /// thread is signalled again when the call ends.
    pub(crate) fn or_defer(handle: SetHandle, kernel_id: i32) -> Option<Self> {
        let slot = table::slot_of(handle)?;
        slot.hold_or_defer(kernel_id).then(|| slot.held_set())?
    }

    /// Has the set's owner signalled when the claim ends.
    pub(super) fn notify_owner_on_release(&self) {
        self.slot.signal_at_release(self.owner.kernel_id());
    }

    #[inline(always)]
    fn is_quick(&self) -> bool {
        self.running & (self.path == Path::Quick)
    }

    /// Narrows the claim, if the caller owns the set and it is running on the quick path.
    #[inline(always)]
    pub(super) fn into_quick(self) -> Result<QuickClaim, Self> {
        if !self.is_quick() || self.owner_token != threads::token() {
            return Err(self);
        }
        // The registers change as the set is switched on, so the first read could not use them.
        // SAFETY: the slot is held.
        unsafe { *self.slot.view.get() = View::EMPTY };
        Ok(QuickClaim(std::mem::ManuallyDrop::new(self).slot))
    }

    /// Ends the claim of the set's owner, who has just renewed its taps.
    pub(super) fn release_to_taps(self) {
        let slot = std::mem::ManuallyDrop::new(self).slot;
        slot.release(threads::token() | TAPPED);
    }

    /// Calls `read` with a set's taps if they may be used, and returns whether that completes the call. If
    /// not, the caller must claim the set, which also sends a signal that is owed.
    #[inline(always)]
    pub(super) fn with_taps(handle: SetHandle, read: impl FnOnce(&[Tap]) -> bool) -> bool {
        let Some(slot) = table::slot_of(handle) else {
            return false;
        };
        if fork::is_unsettled() || !slot.exchange(threads::token() | TAPPED, threads::token()) {
            return false;
        }
        // SAFETY: the slot is held, and only one with a set is released in that state.
        let done = read(unsafe { &(*slot.set.get()).as_ref().unwrap_unchecked().taps });
        !slot.release_owing_signal(threads::token() | TAPPED) && done
    }

    /// Destroys the set and frees its handle.
    pub(super) fn destroy(self, gate: &Gate) {
        let (slot, handle) = (self.slot, self.handle);
        lock(&self.owner.sets).remove(&handle.raw());
        std::mem::forget(self);
        // SAFETY: the slot is still held, and the claim's pointer to the set is gone.
        let set = unsafe { (*slot.set.get()).take() };
        slot.release(0);
        drop(set);
        table::free(gate, handle);
    }
}

impl Drop for Claim {
    #[inline(always)]
    fn drop(&mut self) {
        let mut state = 0;
        if self.is_quick() {
            let view = View::of(self);
            // SAFETY: the slot is held.
            unsafe { *self.slot.view.get() = view };
            state = self.owner_token | QUICK;
        }
        self.slot.release(state);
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

/// Exclusive use, by its owner, of a running set on the quick path. It cannot change that.
pub(super) struct QuickClaim(&'static Slot);

impl QuickClaim {
    /// `None` unless the set is such a one, and is free.
    #[inline(always)]
    pub(super) fn of(handle: SetHandle) -> Option<Self> {
        let (slot, token) = (table::slot_of(handle)?, threads::token());
        (!fork::is_unsettled() && slot.exchange(token | QUICK, token)).then(|| Self(slot))
    }

    /// Calls `read` with such a set's registers and baselines, and returns whether that completes
    /// the call. If not, the caller must claim the set, which also sends a signal that is owed.
    #[inline(always)]
    pub(super) fn with_registers(
        handle: SetHandle,
        read: impl FnOnce(&[Register], &mut [i64]) -> bool,
    ) -> bool {
        let Some(claim) = Self::of(handle) else {
            return false;
        };
        // SAFETY: the slot is held.
        let view = unsafe { *claim.0.view.get() };
        // SAFETY: a view that is not empty was taken at the end of the last other use of the set.
        let done = view.length != 0
            && unsafe {
                read(
                    std::slice::from_raw_parts(view.registers, view.length),
                    std::slice::from_raw_parts_mut(view.baselines, view.length),
                )
            };
        let slot = std::mem::ManuallyDrop::new(claim).0;
        !slot.release_owing_signal(threads::token() | QUICK) && done
    }

    /// The control, to switch it on or off. The view must be empty, or [`into_claim`] must follow.
    ///
    /// [`into_claim`]: Self::into_claim
    #[inline(always)]
    pub(super) fn control(&mut self) -> &mut dyn Control {
        // SAFETY: the slot is held. Either way of making this claim has checked that it has a set
        // whose path is `Quick`, and such a set has one lane, which is open.
        unsafe {
            let set = (*self.0.set.get()).as_mut().unwrap_unchecked();
            let control = &mut set.lanes.get_unchecked_mut(0).control;
            control.as_deref_mut().unwrap_unchecked()
        }
    }

    /// Keeps the slot, for a change to the set.
    #[inline(always)]
    pub(super) fn into_claim(self) -> Claim {
        // SAFETY: as for `control`.
        unsafe {
            std::mem::ManuallyDrop::new(self)
                .0
                .held_set()
                .unwrap_unchecked()
        }
    }
}

impl Drop for QuickClaim {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.release(threads::token() | QUICK);
    }
}

#[cold]
fn no_such_set() -> Error {
    Error::new(
        ErrorKind::NoSuchSet,
        "no event set has this handle: it was never created, or was destroyed",
    )
}

#[cfg(all(test, rpapi_loom))]
mod models;
