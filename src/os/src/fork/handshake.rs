//! The handshake behind the fork gate. A thread announces itself and then looks for a fork; a fork
//! announces itself and then looks for threads. At least one of the two sees the other.

#![forbid(unsafe_code)]

use crate::sync::{AtomicI32, AtomicUsize};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

pub(crate) struct Handshake {
    /// The number of threads inside, and of those that are about to be turned away.
    inside: AtomicUsize,
    /// The id of the process that has closed it, or 0.
    closer: AtomicI32,
}

impl Handshake {
    pub(crate) const fn new() -> Self {
        Self {
            inside: AtomicUsize::new(0),
            closer: AtomicI32::new(0),
        }
    }

    /// Fails if it is closed, unless the caller `is_exempt`.
    pub(crate) fn try_enter(&self, is_exempt: impl FnOnce() -> bool) -> bool {
        self.enter_regardless();
        let is_admitted = self.closer().is_none() || is_exempt();
        if !is_admitted {
            self.leave();
        }
        is_admitted
    }

    pub(crate) fn enter_regardless(&self) {
        self.inside.fetch_add(1, SeqCst);
    }

    pub(crate) fn leave(&self) {
        self.inside.fetch_sub(1, SeqCst);
    }

    /// Fails if it is closed already.
    pub(crate) fn try_close(&self, closer: i32) -> bool {
        (self.closer.compare_exchange(0, closer, SeqCst, SeqCst)).is_ok()
    }

    /// Once this is 0 for a closed gate, all that was done inside is complete.
    pub(crate) fn inside(&self) -> usize {
        self.inside.load(SeqCst)
    }

    pub(crate) fn open(&self) {
        self.closer.store(0, SeqCst);
    }

    /// For a forked child, into which the threads that were being turned away did not come along.
    pub(crate) fn forget_threads(&self) {
        self.inside.store(0, SeqCst);
    }

    pub(crate) fn closer(&self) -> Option<i32> {
        Some(self.closer.load(SeqCst)).filter(|&closer| closer != 0)
    }

    /// Only a hint, except to the thread that has closed it.
    #[inline(always)]
    pub(crate) fn seems_closed(&self) -> bool {
        self.closer.load(Relaxed) != 0
    }
}

#[cfg(all(test, rpapi_loom))]
mod models {
    use crate::sync::model::{Data, Needs, check, race};

    use super::Handshake;
    use crate::waiting::wait_for;

    fn change(handshake: &Handshake, state: &Data) {
        if handshake.try_enter(|| false) {
            state.add(1);
            handshake.leave();
        }
    }

    fn while_closed(handshake: &Handshake, fork: impl FnOnce()) {
        wait_for(|| handshake.try_close(1).then_some(()));
        wait_for(|| (handshake.inside() == 0).then_some(()));
        fork();
        handshake.open();
    }

    #[test]
    fn a_fork_copies_no_change_that_is_under_way() {
        check(Needs::Ordering, || {
            let (handshake, states) = (Handshake::new(), <[Data; 2]>::default());
            let change = |index: usize| change(&handshake, &states[index]);
            let copy = || states.iter().for_each(|state| _ = state.get());
            race(
                || race(|| change(0), || change(1)),
                || while_closed(&handshake, copy),
            );
            assert_eq!(handshake.inside(), 0);
        });
    }

    #[test]
    fn one_fork_runs_at_a_time() {
        check(Needs::Atomicity, || {
            let (handshake, forks) = (Handshake::new(), Data::default());
            let fork = || while_closed(&handshake, || forks.add(1));
            race(fork, fork);
        });
    }
}
