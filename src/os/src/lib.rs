//! The boundary to Linux and the C library, built on `nix`. No other crate calls them directly.
//!
//! The crate is internal, and may change in any release; what `rpapi` and the kit re-export of it is stable.
//!
//! A call is made through `libc` where `nix` has no wrapper, as for real-time signals, and as a bare system
//! call where the C library's would be a cancellation point, or needs a library of its own in glibc 2.28.

pub mod ancestry;
pub mod c_text;
pub mod child;
pub mod clock;
pub mod descriptors;
mod error;
pub mod file;
pub mod fork;
pub mod heap;
pub mod live_file;
pub mod loader;
pub mod mapped;
pub mod objects;
pub mod own_stack;
pub mod pages;
pub mod process;
pub mod sanitizer;
pub mod seccomp;
mod shared_memory;
pub mod signal;
pub mod stderr;
pub mod stdout;
pub mod stopwatch;
pub mod sync;
pub mod thread;
pub mod timer;
pub mod waiting;
mod weak;
pub mod worker;

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use error::{Error, ErrorKind, HasErrno, Result, into_message, optional};
pub use nix::errno::Errno;
pub use shared_memory::{GrowingMemory, SharedMemory};

/// Locks a mutex whose data every critical section leaves whole, even one that panics.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Gives `text` the life of the process, so that a signal handler can fail with it or a C program
/// keep it. Equal texts usually share one copy.
pub fn intern(text: &str) -> &'static str {
    static KEPT: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    // Keeping a text twice is better than waiting, perhaps for a thread that a fork has left behind.
    let Ok(mut kept) = KEPT.try_lock() else {
        return text.to_owned().leak();
    };
    kept.get(text).copied().unwrap_or_else(|| {
        let text = &*text.to_owned().leak();
        kept.insert(text);
        text
    })
}
