//! A forked child inherits every counter in a consistent state, and no held lock.

use crate::{hazard, registry, slot};
use std::cell::UnsafeCell;

/// Call before taking any lock.
pub(crate) fn install_handlers() {
    struct Once(UnsafeCell<libc::pthread_once_t>);
    // SAFETY: only pthread_once touches it.
    unsafe impl Sync for Once {}
    // Unlike the standard library's, this one does not hang a child forked while it runs.
    static ONCE: Once = Once(UnsafeCell::new(libc::PTHREAD_ONCE_INIT));

    extern "C" fn install() {
        // SAFETY: the handlers are plain functions, and running them twice is harmless.
        unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
    }
    // SAFETY: the control word is initialised and static.
    unsafe { libc::pthread_once(ONCE.0.get(), install) };
}

extern "C" fn before() {
    // With the registries held, no further slot lock can come into use.
    registry::locks().for_each(|lock| lock.hold_for_fork());
    slot::locks_in_use().for_each(|lock| lock.hold_for_fork());
}

extern "C" fn in_parent() {
    slot::locks_in_use().for_each(|lock| lock.release_after_fork());
    registry::locks().for_each(|lock| lock.release_after_fork());
}

extern "C" fn in_child() {
    hazard::forget_other_threads();
    in_parent();
}
