//! The sets that a thread's signal handler has to look at.

#![forbid(unsafe_code)]

use rpapi_os::sync::AtomicI32;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use crate::{Error, ErrorKind, Result};

/// A thread's sampled sets that are running, each as its handle plus one; 0 is a free place.
#[derive(Default)]
pub(crate) struct RunningSets([AtomicI32; 32]);

impl RunningSets {
    pub(crate) fn sets(&self) -> impl Iterator<Item = i32> {
        let taken = self
            .0
            .iter()
            .map(|place| place.load(SeqCst))
            .filter(|&value| value != 0);
        taken.map(|value| value - 1)
    }
}

/// A set's place among its thread's running sets. The set holds the thread too, so dropping this in a
/// signal handler frees nothing.
pub(crate) struct Listed {
    sets: Arc<RunningSets>,
    place: usize,
}

impl Listed {
    pub(crate) fn new(sets: &Arc<RunningSets>, set: i32) -> Result<Self> {
        let take = |place: &AtomicI32| place.compare_exchange(0, set + 1, SeqCst, SeqCst).is_ok();
        let place = sets.0.iter().position(take).ok_or(Error::new(
            ErrorKind::TooMany,
            "a thread can run at most 32 event sets with overflow; put more events in fewer sets",
        ))?;
        Ok(Self {
            sets: Arc::clone(sets),
            place,
        })
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        self.sets.0[self.place].store(0, SeqCst);
    }
}

#[cfg(all(test, rpapi_loom))]
mod models {
    use rpapi_os::sync::model::{Needs, check, interrupt, race};

    use super::*;

    #[test]
    fn a_set_keeps_its_place_while_a_handler_starts_one_and_a_thread_stops_one() {
        check(Needs::Atomicity, || {
            let running = Arc::new(RunningSets::default());
            let list = |set| Listed::new(&running, set).unwrap();
            let stopped = list(0);
            let _running = race(|| drop(stopped), || interrupt(|| list(1), || list(2)));
            let mut sets: Vec<_> = running.sets().collect();
            sets.sort_unstable();
            assert_eq!(sets, [1, 2]);
        });
    }
}
