//! Tells a preloaded tool when to read. It wants an event's count up to the end, and a library mostly
//! unregisters its events before the program exits.

use super::sde_extension;
use rpapi_sde_abi::Extension;
use std::ffi::c_void;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;
use std::{mem, ptr};

/// The tool's function, or null.
static LISTENER: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());

/// Says that a library is about to register events. Call with no lock held.
pub(super) fn announce() {
    if LISTENER.load(Relaxed).is_null()
        && rpapi_os::process::variable_is(c"PAPI_SDE_LISTENER", |_| true)
        && let Some(listener) = rpapi_os::loader::global_symbol(c"papi_sde_listener")
    {
        LISTENER.store(listener.as_ptr(), Relaxed);
    }
    tell();
}

/// Lets the events be read a last time, and then be pending again. Call with no lock held.
pub(super) fn around_removal<T>(remove: impl FnOnce() -> T) -> T {
    tell();
    let outcome = remove();
    tell();
    outcome
}

fn tell() {
    // SAFETY: the pointer is null or the function of that name, which has this type.
    let listener: Option<extern "C" fn(&'static Extension)> =
        unsafe { mem::transmute(LISTENER.load(Relaxed)) };
    if let Some(listener) = listener {
        listener(&sde_extension);
    }
}
