//! A lock that knows its holder. A signal handler that interrupted the holder is told so, where
//! a mutex would hang, and the fork handlers can hold it without a guard.

use crate::fault::{Fault, Result};
use rpapi_os::sync::AtomicUsize;
use rpapi_os::{sanitizer, thread};
use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// Set in the holder's identity, which is an aligned address, while a fork holds the lock.
const FOR_FORK: usize = 1;

/// Waits for another thread to do something short. Sleeping lets that thread run whatever its
/// priority, and saves it from having to wake anyone.
#[cold]
pub(crate) fn wait_until(mut done: impl FnMut() -> bool) {
    let mut round = 0_u32;
    while !done() {
        match round {
            0..8 => (0..1 << round).for_each(|_| rpapi_os::sync::spin_loop()),
            8..16 => rpapi_os::sync::yield_now(),
            _ => rpapi_os::waiting::pause(),
        }
        round = round.saturating_add(1);
    }
}

#[derive(Default)]
pub(crate) struct Lock<T> {
    holder: AtomicUsize,
    data: UnsafeCell<T>,
}

// SAFETY: the data is reached only through a guard, of which there is one at a time.
unsafe impl<T: Send> Sync for Lock<T> {}

impl<T> Lock<T> {
    pub(crate) const fn new(data: T) -> Self {
        Self {
            holder: AtomicUsize::new(0),
            data: UnsafeCell::new(data),
        }
    }

    /// Fails only if the calling thread holds the lock already.
    #[inline]
    pub(crate) fn lock(&self) -> Result<Guard<'_, T>> {
        self.acquire(thread::pointer())?;
        sanitizer::look_away();
        Ok(Guard(self))
    }

    #[inline]
    fn acquire(&self, holder: usize) -> Result<()> {
        let take = || self.holder.compare_exchange(0, holder, Acquire, Relaxed);
        match take() {
            Ok(_) => {}
            Err(other) if other | FOR_FORK == holder | FOR_FORK => return Err(Fault::Interrupted),
            Err(_) => wait_until(|| self.holder.load(Relaxed) == 0 && take().is_ok()),
        }
        Ok(())
    }

    pub(crate) fn hold_for_fork(&self) {
        // If this thread holds the lock already, it goes on to release it in both processes.
        let _ = self.acquire(thread::pointer() | FOR_FORK);
    }

    pub(crate) fn release_after_fork(&self) {
        if self.holder.load(Relaxed) == thread::pointer() | FOR_FORK {
            self.holder.store(0, Release);
        }
    }
}

pub(crate) struct Guard<'a, T>(&'a Lock<T>);

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: this is the only guard.
        unsafe { &*self.0.data.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this is the only guard.
        unsafe { &mut *self.0.data.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    fn drop(&mut self) {
        sanitizer::look_again();
        self.0.holder.store(0, Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn excludes_other_threads() {
        let lock = Lock::new(0);
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| (0..50_000).for_each(|_| *lock.lock().unwrap() += 1));
            }
        });
        assert_eq!(*lock.lock().unwrap(), 200_000);
    }

    #[test]
    fn refuses_its_holder_and_survives_a_fork_by_it() {
        let lock = Lock::new(());
        let guard = lock.lock().unwrap();
        lock.hold_for_fork();
        lock.release_after_fork();
        assert_eq!(lock.lock().err(), Some(Fault::Interrupted));
        drop(guard);
        assert!(lock.lock().is_ok());
    }
}
