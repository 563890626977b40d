//! The Rust API for producers, read by the component in the same program.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32};
use std::sync::{Arc, Once};

use rpapi_engine::{ComponentId, ErrorKind, EventSet, Meaning, library};
use rpapi_sde_producer::{Combine, Error, Library, Mode};

fn running(events: &[&str]) -> EventSet {
    static READY: Once = Once::new();
    READY.call_once(|| {
        ComponentId::register(rpapi_sde::Sde::default()).unwrap();
        library::initialize().unwrap();
    });
    let set = EventSet::new().unwrap();
    for event in events {
        set.add_named(&format!("sde:::{event}")).unwrap();
    }
    set.start().unwrap();
    set
}

fn read<const N: usize>(set: &EventSet) -> [i64; N] {
    let mut values = [0; N];
    set.read(&mut values).unwrap();
    values
}

#[test]
fn numbers_reach_a_set() {
    static DEPTH: AtomicI32 = AtomicI32::new(-4);
    let library = Library::new("numbers").unwrap();
    let steps = library.counter("steps", Mode::DELTA).unwrap();
    library
        .variable("depth", Mode::INSTANT.writable(), &DEPTH)
        .unwrap();
    library
        .callback("share", Mode::INSTANT, || 0.5_f32)
        .unwrap();
    for (group, combine) in [
        ("sum", Combine::Sum),
        ("max", Combine::Max),
        ("min", Combine::Min),
    ] {
        library.add_to_group("steps", group, combine).unwrap();
        library.add_to_group("depth", group, combine).unwrap();
    }
    let set = running(&[
        "numbers::sum",
        "numbers::max",
        "numbers::min",
        "numbers::share",
    ]);
    steps.increment(9).unwrap();
    steps.reset().unwrap();
    steps.increment(7).unwrap();
    assert_eq!(read(&set), [3, 7, -4, 0.5_f64.to_bits() as i64]);
    assert_eq!(set.meanings().unwrap()[3], Meaning::FloatLevel);

    running(&["numbers::depth"]).write(&mut [11]).unwrap();
    assert_eq!(DEPTH.load(Relaxed), 11);
}

#[test]
fn series_and_sets_reach_a_set() {
    let library = Library::new("copies").unwrap();
    let (times, sizes) = (
        library.recorder::<f64>("times").unwrap(),
        library.counting_set("sizes").unwrap(),
    );
    times.record(100.0).unwrap();
    times.reset().unwrap();
    [-2.5, 1.0, -1.5]
        .into_iter()
        .try_for_each(|time| times.record(time))
        .unwrap();
    (0..3).try_for_each(|_| sizes.insert(b"large")).unwrap();
    sizes.remove(b"large").unwrap();
    let [count, median, list] = read(&running(&[
        "copies::times:CNT",
        "copies::times:MED",
        "copies::sizes",
    ]));
    // SAFETY: the values are the addresses of a double, and of a node that starts with its count.
    let found = unsafe { (count, *(median as *const f64), *(list as *const u32)) };
    assert_eq!(found, (3, -1.5, 2));
}

#[test]
fn a_closure_lives_until_it_is_unregistered() {
    let (library, held) = (Library::new("closures").unwrap(), Arc::new(5_i64));
    let register = |name| {
        let held = Arc::clone(&held);
        library.callback(name, Mode::INSTANT, move || *held)
    };
    assert_eq!(
        [register("held"), register("held"), register("")],
        [Ok(()), Ok(()), Err(Error::Invalid)]
    );
    assert_eq!(Arc::strong_count(&held), 2);
    assert_eq!(read(&running(&["closures::held"])), [5]);
    library.unregister("held").unwrap();
    assert_eq!(Arc::strong_count(&held), 1);
}

#[test]
fn a_panic_in_a_closure_fails_only_that_read() {
    static BROKEN: AtomicBool = AtomicBool::new(false);
    let compute = || {
        if BROKEN.load(Relaxed) {
            panic!("on purpose")
        } else {
            1_i32
        }
    };
    Library::new("panics")
        .unwrap()
        .callback("once", Mode::INSTANT, compute)
        .unwrap();
    let set = running(&["panics::once"]);
    BROKEN.store(true, Relaxed);
    assert_eq!(set.read(&mut [0]).unwrap_err().kind(), ErrorKind::Busy);
    BROKEN.store(false, Relaxed);
    assert_eq!(read(&set), [1]);
}

#[test]
fn handles_outlive_their_library_harmlessly() {
    let library = Library::new("ended").unwrap();
    let steps = library.counter("steps", Mode::DELTA).unwrap();
    library.shutdown().unwrap();
    Library::new("ended")
        .unwrap()
        .counter("steps", Mode::DELTA)
        .unwrap();
    assert_eq!(steps.increment(1), Err(Error::Invalid));
    assert_eq!(library.describe("steps", "Too late"), Err(Error::Invalid));
    assert_eq!(Library::new("nul\0").err(), Some(Error::Invalid));
}
