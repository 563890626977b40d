//! The API as a program uses it, on events with known counts.

mod work;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

use rpapi::{ErrorKind, Event, EventSet, Number, Overflow, Reading, Target};
use work::touch;

const FAULTS: &str = "page-faults";
/// Code and stack that are used for the first time fault too.
const STRAY_FAULTS: u64 = 40;

struct CountingAllocator;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

// SAFETY: every call goes to the system's allocator.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

#[track_caller]
fn assert_faults(reading: &Reading, pages: u64) {
    let faults = reading.count(FAULTS).unwrap();
    assert!((pages..pages + STRAY_FAULTS).contains(&faults), "{faults}");
}

#[test]
fn a_closure_is_measured_and_its_result_returned() {
    let work = || (touch(500), "done").1;
    let (result, reading) = rpapi::measure([FAULTS, "task-clock"], work).unwrap();
    assert_eq!(result, "done");
    assert_faults(&reading, 500);
    let time = reading.get("TASK-CLOCK").unwrap();
    assert_eq!((time.name(), time.unit()), ("task-clock", "ns"));
    assert!(matches!(time.number(), Number::Integer(1..)) && !time.is_level());
}

#[test]
fn reads_go_on_and_laps_and_resets_begin_anew() {
    let mut set = EventSet::new([FAULTS]).unwrap();
    let mut running = set.start().unwrap();
    touch(100);
    assert_faults(running.read().unwrap(), 100);
    touch(200);
    assert_faults(running.lap().unwrap(), 300);
    touch(400);
    assert_faults(running.lap().unwrap(), 400);
    touch(800);
    running.reset().unwrap();
    touch(50);
    assert_faults(&running.stop().unwrap(), 50);
}

#[test]
fn reading_allocates_nothing() {
    for multiplex in [false, true] {
        let builder = EventSet::builder().multiplex(multiplex);
        let mut set = builder.build([FAULTS, "task-clock"]).unwrap();
        let mut running = set.start().unwrap();
        let before = ALLOCATIONS.get();
        running.read().unwrap().count(FAULTS).unwrap();
        running.lap().unwrap();
        running.reset().unwrap();
        assert_eq!(ALLOCATIONS.get(), before);
    }
}

#[test]
fn a_set_is_usable_after_a_panic_a_drop_and_a_failed_addition() {
    let mut set = EventSet::new([FAULTS]).unwrap();
    let panicking = AssertUnwindSafe(|| set.measure(|| panic!("expected")));
    assert!(catch_unwind(panicking).is_err());
    drop(set.start().unwrap());
    assert_eq!(set.add(FAULTS).unwrap_err().kind(), ErrorKind::Conflict);
    let ((), reading) = set.measure(|| touch(100)).unwrap();
    assert_eq!(reading.iter().len(), 1);
    assert_faults(&reading, 100);
}

#[test]
fn dropped_sets_give_their_descriptors_back() {
    // SAFETY: the call has no precondition.
    let limit = unsafe { libc::sysconf(libc::_SC_OPEN_MAX) };
    let open = || std::fs::read_dir("/proc/self/fd").unwrap().count();
    for _ in 0..limit.min(2000) + 1 {
        drop(EventSet::new([FAULTS]).unwrap().into_running().unwrap());
    }
    assert!(open() < 200, "{} descriptors are open", open());
}

#[test]
fn a_set_counts_the_thread_that_starts_it() {
    let mut set = EventSet::new([FAULTS]).unwrap();
    let elsewhere = || thread::spawn(|| touch(1000)).join().unwrap();
    assert_faults(&set.measure(elsewhere).unwrap().1, 0);
    let moved = thread::spawn(move || set.measure(|| touch(300)).unwrap().1);
    assert_faults(&moved.join().unwrap(), 300);
}

#[test]
fn new_threads_are_inherited_on_request() {
    let mut set = EventSet::builder().inherit(true).build([FAULTS]).unwrap();
    let elsewhere = || thread::spawn(|| touch(1000)).join().unwrap();
    assert_faults(&set.measure(elsewhere).unwrap().1, 1000);
}

#[test]
fn another_thread_can_be_the_target() {
    // SAFETY: the call has no precondition.
    let this_thread = Target::Thread(unsafe { libc::gettid() } as u32);
    let turn = std::sync::Barrier::new(2);
    thread::scope(|scope| {
        let watcher = scope.spawn(|| {
            let set = EventSet::builder().target(this_thread).build([FAULTS]);
            let running = set.and_then(EventSet::into_running);
            turn.wait();
            turn.wait();
            running?.stop()
        });
        turn.wait();
        touch(700);
        turn.wait();
        assert_faults(&watcher.join().unwrap().unwrap(), 700);
    });
    for id in [0, u32::MAX] {
        let set = EventSet::builder().target(Target::Process(id));
        let error = set.build([FAULTS]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidArgument);
    }
}

#[test]
fn errors_print_the_cause_and_the_remedy() {
    let error = rpapi::measure(["page-fualts"], || unreachable!()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NoSuchEvent);
    for text in [format!("{error}"), format!("{error:?}")] {
        assert!(text.starts_with("event \"page-fualts\": "), "{text}");
        assert!(text.to_lowercase().contains("mean page-faults"), "{text}");
    }
    let ((), reading) = rpapi::measure([FAULTS], || ()).unwrap();
    assert_eq!(
        reading.get("cycles").unwrap_err().to_string(),
        "cycles: the set has no such event; it has page-faults"
    );
}

#[test]
fn overflows_add_up_and_the_handler_is_dropped_with_the_set() {
    let (passed, placed) = (Arc::new(AtomicU64::new(0)), Arc::new(AtomicU64::new(0)));
    let handler = {
        let (passed, placed) = (Arc::clone(&passed), Arc::clone(&placed));
        move |overflow: Overflow| {
            passed.fetch_add(overflow.times, Relaxed);
            placed.fetch_add(overflow.address.is_some().into(), Relaxed);
        }
    };
    let mut set = EventSet::new([FAULTS]).unwrap();
    // SAFETY: the handlers use nothing but atomics.
    unsafe {
        assert!(set.on_overflow(FAULTS, 0, |_| ()).is_err());
        assert!(set.on_overflow("task-clock", 1, |_| ()).is_err());
        set.on_overflow(FAULTS, 100, handler).unwrap();
    }
    assert_faults(&set.measure(|| touch(1050)).unwrap().1, 1050);
    assert_eq!((passed.load(Relaxed), placed.load(Relaxed)), (10, 10));
    drop(set);
    assert_eq!(Arc::strong_count(&passed), 1);
}

#[test]
fn listed_events_can_be_looked_up_and_counted() {
    let cpu = rpapi::components().unwrap().next().unwrap();
    assert_eq!(cpu.name(), "perf_event");
    let names = cpu.event_names().unwrap();
    let name = names.iter().find(|name| name.ends_with("TASK_CLOCK"));
    let event = Event::named(name.unwrap()).unwrap();
    assert_eq!((event.component(), event.unit()), (cpu, "ns"));
    assert!(!event.description().is_empty());
    event.check().unwrap();
    let ((), reading) = rpapi::measure([&event], || touch(10)).unwrap();
    assert!(reading.count(event.name()).unwrap() > 0);
}

#[test]
fn a_value_takes_its_type_from_an_event_that_is_registered_late() {
    use rpapi_sde_producer::{Library, Mode};

    const SHARE: &str = "sde:::late::share";
    let library = Library::new("late").unwrap();
    let mut set = EventSet::new([FAULTS, SHARE]).unwrap();
    let mut running = set.start().unwrap();
    let early = running.read().unwrap();
    let error = early.get(SHARE).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NoSuchEvent);
    assert!(early.to_string().ends_with("not counted"));
    library
        .callback("share", Mode::INSTANT, || 0.25_f64)
        .unwrap();
    let reading = running.stop().unwrap();
    let share = reading.get(SHARE).unwrap();
    assert_eq!(share.number(), Number::Float(0.25));
    assert!(share.is_level() && reading.count(SHARE).is_err());
    assert_eq!(format!("{share:6.1}"), "   0.2");
}
