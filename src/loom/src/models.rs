//! These atomics allow what the language allows, and no more, in the classic small cases.

use std::sync::atomic::Ordering::{self, Acquire, Relaxed, Release, SeqCst};

use crate::atomic::{AtomicBool, AtomicU8};
use crate::model::{Data, Needs, check, interrupt, race};

fn one_sees_the_other(store: Ordering, load: Ordering) {
    static FLAGS: [AtomicBool; 2] = [const { AtomicBool::new(false) }; 2];
    let raise = |own: usize| {
        FLAGS[own].store(true, store);
        FLAGS[1 - own].load(load)
    };
    assert_ne!(
        race(|| raise(0), || raise(1)),
        (false, false),
        "both missed"
    );
}

#[test]
fn a_handshake_holds_if_it_is_sequentially_consistent() {
    check(Needs::Ordering, || one_sees_the_other(SeqCst, SeqCst));
}

#[test]
#[should_panic = "both missed"]
fn a_handshake_fails_with_a_weaker_store() {
    check(Needs::Ordering, || one_sees_the_other(Release, SeqCst));
}

#[test]
#[should_panic = "both missed"]
fn a_handshake_fails_with_a_weaker_load() {
    check(Needs::Ordering, || one_sees_the_other(SeqCst, Acquire));
}

#[test]
fn a_release_publishes_data() {
    check(Needs::Ordering, || {
        let (data, ready) = (Data::default(), AtomicBool::new(false));
        let publish = || {
            data.add(1);
            ready.store(true, Release);
        };
        race(publish, || assert!(!ready.load(Acquire) || data.get() == 1));
    });
}

#[test]
#[should_panic = "it was seen"]
fn a_store_is_seen_though_its_thread_has_loaded_first() {
    check(Needs::Ordering, || {
        let flag = AtomicBool::new(false);
        let flip = || flag.store(!flag.load(Relaxed), Relaxed);
        race(flip, || assert!(!flag.load(Relaxed), "it was seen"));
    });
}

#[test]
fn a_store_does_not_come_between_the_halves_of_an_exchange() {
    check(Needs::Atomicity, || {
        let word = AtomicU8::new(0);
        let (old, ()) = race(|| word.swap(1, Relaxed), || word.store(2, Relaxed));
        assert_ne!((old, word.load(Relaxed)), (0, 1));
    });
}

#[test]
fn a_signal_comes_between_operations_and_not_within_one() {
    check(Needs::Atomicity, || {
        let count = AtomicU8::new(255);
        interrupt(
            || count.fetch_add(1, Relaxed),
            || count.fetch_add(2, Relaxed),
        );
        assert_eq!(count.load(Relaxed), 2);
    });
}

#[test]
#[should_panic = "holds without Ordering"]
fn a_model_that_cannot_fail_is_refused() {
    check(Needs::Ordering, || _ = race(|| (), || ()));
}
