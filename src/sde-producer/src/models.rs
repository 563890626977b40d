//! loom's models of how counters come and go while other threads and signal handlers use them.

use rpapi_os::sync::model::{Data, Needs, check, interrupt, race};
use std::ffi::{c_int, c_longlong, c_void};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use rpapi_sde_abi::{Closure, OK};

use crate::counter::{Content, Counter, Mode, OwnedClosure, Scalar};
use crate::cursor::Cursor;
use crate::fault::Fault;
use crate::group::{Group, Operation};
use crate::handle::Handle;
use crate::lock::Lock;
use crate::number::Type;
use crate::recorder::{self, Recorder};
use crate::slot::{Location, Slot};

const VALUE: i64 = 7;

fn new_slot() -> &'static Slot {
    let (registry, entry) = (0, 0);
    Slot::allocate(Location { registry, entry }).unwrap()
}

fn fill(slot: &'static Slot, content: Content) -> Handle {
    let handle = slot.next_handle(content.kind());
    slot.fill(Counter {
        handle,
        mode: Mode::COMPUTED,
        content,
        shared_baseline: 0.into(),
    });
    handle
}

/// A counter that reads `data`, which is written as it is made and as it is freed.
fn reading(data: &Data) -> Content {
    unsafe extern "C" fn call(data: *mut c_void, value: *mut c_longlong) -> c_int {
        // SAFETY: the data outlives the counter, and the value is valid for writing.
        unsafe { *value = (*data.cast::<Data>()).get() };
        OK
    }
    unsafe extern "C" fn release(data: *mut c_void) {
        // SAFETY: as above.
        unsafe { (*data.cast::<Data>()).add(-VALUE) };
    }
    data.add(VALUE);
    let closure = OwnedClosure(Closure {
        call,
        release,
        parameter: std::ptr::from_ref(data).cast_mut().cast(),
    });
    Content::Scalar(Type::LongLong, Scalar::Closure(Box::new(closure)))
}

fn value(cursor: &Cursor) -> Result<i64, Fault> {
    cursor.read().map(|reading| reading.bits)
}

fn new_recorder(slot: &'static Slot) -> Handle {
    let recorder = Recorder::new(1, None).unwrap();
    fill(slot, Content::Recorder(Arc::new(recorder)))
}

fn record(handle: Handle, value: u8) -> Result<(), Fault> {
    // SAFETY: the value is one byte.
    unsafe { recorder::record(handle, 1, &value) }
}

#[test]
fn the_lock_excludes_threads_and_forks() {
    check(Needs::Ordering, || {
        let lock = Lock::new(Data::default());
        let fork = || {
            lock.hold_for_fork();
            lock.release_after_fork();
        };
        let change = || lock.lock().unwrap().add(1);
        race(change, || (fork(), change()));
        assert_eq!(lock.lock().unwrap().get(), 2);
    });
}

#[test]
fn a_counter_is_not_freed_while_it_is_read() {
    let slot = new_slot();
    check(Needs::Ordering, move || {
        let data = Data::default();
        fill(slot, reading(&data));
        let cursor = Cursor::open(slot.code).unwrap();
        let read = || assert!(matches!(value(&cursor), Ok(VALUE) | Err(Fault::Gone)));
        race(|| drop(slot.empty()), || interrupt(read, read));
        assert_eq!(data.get(), 0);
    });
}

#[test]
fn a_pending_counter_is_never_taken_for_one_that_is_gone() {
    let slot = new_slot();
    slot.pending.store(true, SeqCst);
    check(Needs::Ordering, move || {
        let data = Data::default();
        let open = || {
            let cursor = Cursor::open(slot.code).unwrap();
            assert!(matches!(value(&cursor), Ok(0 | VALUE)));
            cursor
        };
        let (_, cursor) = race(|| fill(slot, reading(&data)), open);
        assert_eq!(value(&cursor), Ok(VALUE));
        drop(slot.empty());
    });
}

#[test]
fn a_group_that_loses_a_member_gives_an_error_and_not_less() {
    let (slot, member) = (new_slot(), new_slot());
    let group = Group::new(Operation::Sum);
    group.add(member.next_handle(crate::handle::Kind::Passive), None);
    fill(slot, Content::Group(Box::new(group)));
    check(Needs::Ordering, move || {
        let data = Data::default();
        fill(member, reading(&data));
        let cursor = Cursor::open(slot.code).unwrap();
        let unregister = || {
            if let Content::Group(group) = &slot.enter().unwrap().unwrap().content {
                group.note_loss();
            }
            drop(member.empty());
        };
        let (_, sum) = race(unregister, || value(&cursor));
        assert!(matches!(sum, Ok(VALUE) | Err(Fault::Gone)));
    });
}

#[test]
fn a_recorder_is_not_freed_while_it_records() {
    let slot = new_slot();
    check(Needs::Ordering, move || {
        let data = Data::default();
        let handle = new_recorder(slot);
        let hold = || Slot::lock(handle).map(|_recorder| data.get());
        let unregister = || {
            drop(slot.empty());
            data.add(1);
        };
        let (held, ()) = race(hold, unregister);
        assert!(matches!(held, Ok(0) | Err(Fault::BadHandle)));
    });
}

#[test]
fn threads_and_a_signal_handler_lose_no_record() {
    let slot = new_slot();
    check(Needs::Atomicity, move || {
        let handle = new_recorder(slot);
        let add = |value| record(handle, value).unwrap();
        race(|| add(1), || interrupt(|| add(2), || add(4)));
        let counter = Slot::lock(handle).unwrap();
        let Content::Recorder(recorder) = &counter.content else {
            unreachable!()
        };
        assert_eq!(recorder.len(), 3);
        let copy = recorder.copy_all().unwrap();
        // SAFETY: the copy holds three records of one byte.
        let records = unsafe { copy.start().cast::<[u8; 3]>().read() };
        assert_eq!(records.iter().sum::<u8>(), 7);
        drop(counter);
        drop(slot.empty());
    });
}

#[test]
fn two_registries_get_slots_of_their_own_in_one_chunk() {
    check(Needs::Atomicity, || {
        let (first, second) = race(new_slot, new_slot);
        assert_ne!(first.code, second.code);
        let is_found = |slot: &Slot| std::ptr::eq(Slot::at(slot.code).unwrap(), slot);
        assert!(is_found(first) && is_found(second));
    });
}
