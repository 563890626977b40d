//! One of loom's atomics, standing for an atomic of any type.
//!
//! It makes up for three gaps in loom, each of which has a test in `models.rs`:
//!
//! - loom takes a sequentially consistent access for little more than an acquire or a release. Here
//!   such a load reads nothing older than the last such store.
//! - It looks for races only with an atomic's last access, so a thread that loads before it stores
//!   hides another's load. Here loads race with each other as well.
//! - It lets a store come between the halves of an exchange. Here every store is an exchange.
//!
//! Other threads can run just before each operation of loom's, and at no other point.

use std::cell::{Cell, RefCell};
use std::sync::atomic::Ordering::{self, Relaxed, Release, SeqCst};

use loom::sync::atomic::AtomicUsize;

#[derive(Default)]
pub(crate) struct Word {
    /// An index into `values`. That lets a word be made before its atomic is known.
    version: AtomicUsize,
    values: RefCell<Vec<u64>>,
    last_sequential: Cell<usize>,
    /// Each load tries to change this, and fails.
    decoy: AtomicUsize,
}

/// An exchange that fails reads the newest value, and races with every other access.
fn newest_of(atomic: &AtomicUsize, order: Ordering) -> usize {
    (atomic.compare_exchange(usize::MAX, 0, order, order)).expect_err("nothing counts so far")
}

impl Word {
    pub(crate) fn holding(self, initial: u64) -> Self {
        self.values.borrow_mut().push(initial);
        self
    }

    fn value(&self, version: usize) -> u64 {
        self.values.borrow()[version]
    }

    fn newest(&self) -> usize {
        self.values.borrow().len() - 1
    }

    fn push(&self, value: u64, order: Ordering) {
        self.values.borrow_mut().push(value);
        if order == SeqCst {
            self.last_sequential.set(self.newest());
        }
    }

    pub(crate) fn load(&self, order: Ordering) -> u64 {
        let oldest = || usize::from(order == SeqCst) * self.last_sequential.get();
        if oldest() == 0 || oldest() < self.newest() {
            newest_of(&self.decoy, Relaxed);
            let version = self.version.load(order);
            if version >= oldest() {
                return self.value(version);
            }
        }
        self.value(newest_of(&self.version, order))
    }

    pub(crate) fn store(&self, value: u64, order: Ordering) {
        (self.version).fetch_add(1, if order == SeqCst { Release } else { order });
        self.push(value, order);
    }

    pub(crate) fn update(&self, order: Ordering, change: impl Fn(u64) -> u64) -> u64 {
        let old = self.value(self.version.fetch_add(1, order));
        self.push(change(old), order);
        old
    }

    pub(crate) fn exchange(
        &self,
        expected: u64,
        new: u64,
        success: Ordering,
        failure: Ordering,
    ) -> Result<u64, u64> {
        loop {
            let newest = self.newest();
            let seen = if self.value(newest) == expected {
                (self.version).compare_exchange(newest, newest + 1, success, failure)
            } else {
                Err(newest_of(&self.version, failure))
            };
            let Err(version) = seen else {
                self.push(new, success);
                return Ok(expected);
            };
            if self.value(version) != expected {
                return Err(self.value(version));
            }
        }
    }
}
