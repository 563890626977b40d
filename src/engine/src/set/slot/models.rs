//! loom's models of the claim to a slot. A `Data` stands for the set.

use rpapi_os::sync::model::{Data, Needs, check, interrupt, race};

use super::*;

const KERNEL_ID: i32 = 1;

/// An ordinary call. Returns whether a signal is owed after it.
fn call(slot: &Slot, set: &Data, leave_as: usize) -> bool {
    slot.hold().unwrap();
    set.add(1);
    slot.release_owing_signal(leave_as)
}

#[test]
fn a_quick_read_and_the_calls_of_other_threads_exclude_each_other() {
    check(Needs::Ordering, || {
        let (slot, set) = (Slot::new(), Data::default());
        let (owner, quick) = (threads::token(), threads::token() | QUICK);
        call(&slot, &set, quick);
        let read = || {
            if slot.exchange(quick, owner) {
                set.add(1);
                slot.release(quick);
            } else {
                call(&slot, &set, quick);
            }
        };
        race(|| [quick, 0].map(|state| call(&slot, &set, state)), read);
        assert_eq!(set.get(), 4);
    });
}

/// Waiting multiplies the executions, so beside a signal only one party does it.
fn call_if_free(slot: &Slot, set: &Data) -> Option<bool> {
    slot.try_hold().then(|| {
        set.add(1);
        slot.release_owing_signal(0)
    })
}

#[test]
fn an_overflow_that_interrupts_a_call_is_delivered_or_owed() {
    check(Needs::Ordering, || {
        let (slot, set) = (Slot::new(), Data::default());
        let deliver = || {
            let is_held = slot.hold_or_defer(KERNEL_ID);
            if is_held {
                set.add(1);
                slot.release(0);
            }
            is_held
        };
        let try_to_call = || call_if_free(&slot, &set);
        let owner = || interrupt(try_to_call, deliver);
        let (other, (own, is_delivered)) = race(try_to_call, owner);
        assert!(is_delivered || own == Some(true) || other.is_some());
        // A call on another thread can miss the request, which then stands for the next call.
        assert_ne!(is_delivered, call(&slot, &set, 0));
    });
}

#[test]
fn a_signal_handler_waits_for_other_threads_but_never_for_its_own() {
    check(Needs::Atomicity, || {
        let (slot, set) = (Slot::new(), Data::default());
        let handler = || match slot.hold() {
            Ok(()) => {
                set.add(1);
                slot.release(0);
            }
            Err(error) => assert_eq!(error.kind(), ErrorKind::Busy),
        };
        let try_to_call = || call_if_free(&slot, &set);
        race(try_to_call, || interrupt(try_to_call, handler));
    });
}
