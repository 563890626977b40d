//! Locks that the library keeps for the program's own use, and never takes itself.
//!
//! Unlike a mutex, one may be released by any thread, or while it is free.

#![forbid(unsafe_code)]

use rpapi_os::sync::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use rpapi_os::fork;
use rpapi_os::waiting::wait_for;

use crate::{Error, ErrorKind, Result};

/// The number of locks.
pub const COUNT: usize = 2;

/// A held lock holds the fork generation plus one, so a forked child finds every lock free.
static LOCKS: [AtomicU64; COUNT] = [const { AtomicU64::new(0) }; COUNT];

fn at(index: usize) -> Result<&'static AtomicU64> {
    LOCKS.get(index).ok_or(Error::new(
        ErrorKind::InvalidArgument,
        "there is no such lock",
    ))
}

/// Waits until the lock at `index` is free, and takes it.
pub fn lock(index: usize) -> Result<()> {
    let (lock, held) = (at(index)?, fork::generation() + 1);
    wait_for(|| (lock.load(Relaxed) != held && lock.swap(held, Acquire) != held).then_some(()));
    Ok(())
}

/// Releases the lock at `index`.
pub fn unlock(index: usize) -> Result<()> {
    at(index).map(|lock| lock.store(0, Release))
}

#[cfg(all(test, rpapi_loom))]
mod models {
    use rpapi_os::sync::model::{Data, Needs, check, race};

    #[test]
    fn a_lock_excludes_other_threads() {
        check(Needs::Ordering, || {
            let data = Data::default();
            let change = || {
                super::lock(0).unwrap();
                data.add(1);
                super::unlock(0).unwrap();
            };
            race(change, change);
        });
    }
}
