//! Reading a variable in place, with no call into libsde and no atomic exchange.

use core::ptr;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicI64, AtomicPtr, compiler_fence};

/// One reader's view of a registered `long long`.
///
/// The reader announces itself with a plain store. The cost of ordering that store falls on
/// libsde, which interrupts every thread of the process when it unregisters a variable that a set holds.
#[repr(C, align(64))]
#[derive(Default)]
pub struct Window {
    variable: AtomicPtr<AtomicI64>,
    reading: AtomicBool,
}

impl Window {
    /// The variable's value, or `None` if the window is closed.
    ///
    /// # Safety
    /// The caller has the use of the cursor that the window came from.
    #[inline(always)]
    pub unsafe fn read(&self) -> Option<i64> {
        self.reading.store(true, Relaxed);
        compiler_fence(SeqCst);
        // SAFETY: the variable stays valid until `is_being_read` has returned false.
        let value = unsafe { self.variable.load(Relaxed).as_ref() }.map(|it| it.load(Relaxed));
        self.reading.store(false, Release);
        value
    }

    /// For libsde.
    ///
    /// # Safety
    /// `variable` is aligned, and stays valid until the window was closed, every thread has passed a
    /// memory barrier, and [`is_being_read`](Self::is_being_read) has then returned false.
    pub unsafe fn open(&self, variable: *mut AtomicI64) {
        self.variable.store(variable, SeqCst);
    }

    /// For libsde.
    pub fn close(&self) {
        self.variable.store(ptr::null_mut(), SeqCst);
    }

    /// For libsde.
    pub fn is_being_read(&self) -> bool {
        self.reading.load(Acquire)
    }

    /// For libsde, when the cursor is closed. In a forked child its reader may have vanished.
    pub fn abandon(&self) {
        self.close();
        self.reading.store(false, Release);
    }
}

#[cfg(test)]
mod models {
    use core::model::{Needs, assume_membarrier, check, race};
    use core::sync::atomic::fence;

    use super::*;

    #[test]
    fn a_variable_is_not_read_after_it_was_unregistered() {
        check(Needs::Ordering, || {
            assume_membarrier();
            let (window, mut variable) = (Window::default(), AtomicI64::new(7));
            // SAFETY: the variable outlives the window's use.
            unsafe { window.open(&raw mut variable) };
            let unregister = || {
                window.close();
                fence(SeqCst);
                while window.is_being_read() {
                    core::hint::spin_loop();
                }
                variable.store(-1, Relaxed);
            };
            // SAFETY: this is the window's one reader.
            let (value, ()) = race(|| unsafe { window.read() }, unregister);
            assert!(matches!(value, Some(7) | None));
        });
    }
}
