//! Fork handlers, for code that has its own beside the gate's.

use std::cell::UnsafeCell;
use std::ffi::c_int;

use nix::libc;

type Handler = Option<extern "C" fn()>;

/// `pthread_atfork`. The C library forgets the handlers if their library is unloaded.
pub fn add_handlers(before: Handler, in_parent: Handler, in_child: Handler) {
    unsafe extern "C" {
        safe fn pthread_atfork(before: Handler, in_parent: Handler, in_child: Handler) -> c_int;
    }
    pthread_atfork(before, in_parent, in_child);
}

/// Unlike the standard library's, this does not hang a child that is forked while it runs. The child
/// runs the function again.
#[derive(Debug)]
pub struct Once(UnsafeCell<libc::pthread_once_t>);

// SAFETY: only pthread_once touches it.
unsafe impl Sync for Once {}

impl Once {
    /// One that has not run.
    #[expect(clippy::new_without_default, reason = "it is a static")]
    pub const fn new() -> Self {
        Self(UnsafeCell::new(libc::PTHREAD_ONCE_INIT))
    }

    /// Returns when `function` has run, in this call or another.
    pub fn call(&'static self, function: extern "C" fn()) {
        // SAFETY: the control word is initialised and static.
        unsafe { libc::pthread_once(self.0.get(), function) };
    }
}
