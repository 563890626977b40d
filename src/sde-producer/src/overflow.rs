//! libsde's part in overflow: telling libpapi of changes to the counters that it has armed.

use crate::cells::Cells;
use rpapi_os::linked_address;
use rpapi_os::loader::global_symbol;
use rpapi_sde_abi::{Hooks, Observer};
use std::ffi::{CStr, c_int, c_longlong, c_void};
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32};
use std::{mem, ptr};

static CHECK_OVERFLOW_STATUS: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());
static SET_TIMER_FOR_OVERFLOW: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());
static OBSERVER: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());

/// Whether tools have armed an event.
#[derive(Default)]
pub(crate) struct Arming {
    /// Armings less disarmings, so that one set's disarming does not silence another's.
    watchers: AtomicU32,
    /// The last call armed the event before it was registered, so the tool has no timer for it yet.
    in_advance: AtomicBool,
}

impl Arming {
    pub(crate) fn set(&self, armed: bool, registered: bool) {
        if armed && CHECK_OVERFLOW_STATUS.load(Relaxed).is_null() {
            find_hooks();
        }
        self.in_advance.store(armed && !registered, SeqCst);
        let change = if armed { 1 } else { -1 };
        let _ = self
            .watchers
            .fetch_update(SeqCst, SeqCst, |count| count.checked_add_signed(change));
    }

    #[inline]
    pub(crate) fn is_watched(&self) -> bool {
        self.watchers.load(SeqCst) != 0
    }

    pub(crate) fn in_advance(&self) -> bool {
        self.in_advance.load(SeqCst)
    }
}

pub(crate) fn set_hooks(hooks: Hooks) {
    SET_TIMER_FOR_OVERFLOW.store(hooks.set_timer_for_overflow as *mut c_void, Release);
    CHECK_OVERFLOW_STATUS.store(hooks.check_overflow_status as *mut c_void, Release);
}

pub(crate) fn set_observer(observer: Observer) {
    OBSERVER.store(observer as *mut c_void, Release);
}

/// The tool may be unloaded after this.
pub(crate) fn forget_hooks() {
    CHECK_OVERFLOW_STATUS.store(ptr::null_mut(), Release);
    SET_TIMER_FOR_OVERFLOW.store(ptr::null_mut(), Release);
}

/// Looks when a tool arms an event, so that a libpapi loaded after the producer is found too.
fn find_hooks() {
    let find = |name: &CStr, linked: *mut c_void| {
        let found = NonNull::new(linked).or_else(|| global_symbol(name));
        found.map_or(ptr::null_mut(), NonNull::as_ptr)
    };
    let set_timer = linked_address!("papi_sde_set_timer_for_overflow");
    SET_TIMER_FOR_OVERFLOW.store(find(c"papi_sde_set_timer_for_overflow", set_timer), Release);
    let check = linked_address!("papi_sde_check_overflow_status");
    CHECK_OVERFLOW_STATUS.store(find(c"papi_sde_check_overflow_status", check), Release);
}

/// Reports what was added to a watched created counter, which for a reset is 0, and its new total.
/// The user's handler may run inside this.
#[cold]
pub(crate) fn report_change(code: u32, cells: Cells, added: c_longlong) {
    // SAFETY: the pointer is null or from `set_observer`.
    let observer: Option<Observer> = unsafe { mem::transmute(OBSERVER.load(Acquire)) };
    if let Some(observer) = observer {
        observer(code, added);
    }
    // SAFETY: the pointer is null or the function of this name, which has this type.
    let hook: Option<extern "C" fn(u32, c_longlong)> =
        unsafe { mem::transmute(CHECK_OVERFLOW_STATUS.load(Acquire)) };
    if let Some(hook) = hook {
        hook(code, cells.sum());
    }
}

/// Call with no lock held.
pub(crate) fn request_timer() {
    // SAFETY: the pointer is null or the function of this name, which has this type.
    let hook: Option<extern "C" fn() -> c_int> =
        unsafe { mem::transmute(SET_TIMER_FOR_OVERFLOW.load(Acquire)) };
    if let Some(hook) = hook {
        hook();
    }
}
