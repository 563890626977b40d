//! What a program pays for the calls of the Rust API that it makes a million times: on event sets, for
//! regions, and for software-defined events. The hardware events need a PMU.

use std::fmt::Debug;
use std::hint::black_box;
use std::path::Path;
use std::sync::atomic::AtomicI64;
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::Result;
use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, Criterion};
use rpapi::{EventSet, Region};
use rpapi_sde_producer::{Library, Mode};

const SOFTWARE: [&str; 4] = [
    "perf::TASK-CLOCK",
    "perf::PAGE-FAULTS",
    "perf::MINOR-FAULTS",
    "perf::CONTEXT-SWITCHES:u",
];
const HARDWARE: [&str; 2] = ["PAPI_TOT_INS", "PAPI_TOT_CYC"];

/// A recorder keeps every value, so it is emptied after this many.
const SERIES: u64 = 1 << 16;

fn time<T, E: Debug>(
    group: &mut BenchmarkGroup<WallTime>,
    name: &str,
    mut call: impl FnMut() -> Result<T, E>,
) {
    group.bench_function(name, |bencher| bencher.iter(|| call().expect(name)));
}

/// For a result that borrows from what was called.
fn used<T>(result: T) {
    black_box(result);
}

fn event_set(criterion: &mut Criterion, kind: &str, events: &[&str]) -> Result<()> {
    let name = format!("{} {kind}", events.len());
    let mut set = match EventSet::new(events) {
        Ok(set) => set,
        Err(error) => {
            eprintln!("Skipped \"{name}\": {error}");
            return Ok(());
        }
    };
    let group = &mut criterion.benchmark_group(name);
    time(group, "build", || EventSet::new(events));
    time(group, "start and stop", || set.start()?.stop());
    time(group, "measure", || set.measure(|| ()));
    let mut running = set.start()?;
    time(group, "read", || running.read().map(used));
    time(group, "read by name", || running.read()?.count(events[0]));
    // This is how the Rust API accumulates.
    time(group, "lap", || running.lap().map(used));
    time(group, "read and reset", || {
        running.read()?;
        running.reset()
    });
    Ok(())
}

fn regions(criterion: &mut Criterion) -> Result<()> {
    let group = &mut criterion.benchmark_group("region");
    time(group, "enter and leave", || Region::enter("one"));
    let names: Vec<_> = (0..1000).map(|number| format!("name {number}")).collect();
    let mut names = names.iter().cycle();
    time(group, "among 1000 names", || {
        Region::enter(names.next().unwrap())
    });
    let _outer = Region::enter("outer")?;
    time(group, "inside another", || Region::enter("inner"));
    Ok(())
}

fn software_defined(criterion: &mut Criterion) -> Result<()> {
    static VARIABLE: AtomicI64 = AtomicI64::new(0);
    let library = Library::new("bench")?;
    let counter = library.counter("counter", Mode::DELTA)?;
    let recorder = library.recorder("recorder")?;
    let set = library.counting_set("set")?;
    library.variable("variable", Mode::DELTA, &VARIABLE)?;
    library.callback("callback", Mode::INSTANT, || 1_i64)?;

    let group = &mut criterion.benchmark_group("sde");
    time(group, "increment", || counter.increment(1));
    group.bench_function("record", |bencher| {
        bencher.iter_custom(|calls| {
            let series = |first: u64| {
                recorder.reset().unwrap();
                let began = Instant::now();
                for value in first..calls.min(first + SERIES) {
                    recorder.record(value as f64).unwrap();
                }
                began.elapsed()
            };
            (0..calls).step_by(SERIES as usize).map(series).sum()
        });
    });
    let mut elements = (0..1000_u64).cycle();
    time(group, "insert among 1000 elements", || {
        set.insert(&elements.next().unwrap().to_ne_bytes())
    });
    for kind in ["counter", "variable", "callback"] {
        let mut running = EventSet::new([format!("sde:::bench::{kind}")])?.into_running()?;
        let name = format!("read a {kind}");
        time(group, &name, || running.read().map(used));
    }
    let _running = EventSet::new(["sde:::bench::counter"])?.into_running()?;
    time(group, "increment while counted", || counter.increment(1));
    Ok(())
}

fn main() -> Result<()> {
    let reports = Path::new(env!("CARGO_TARGET_TMPDIR")).join("regions");
    // It need not exist.
    let _ = fs::remove_dir_all(&reports);
    fs::create_dir_all(&reports)?;
    // SAFETY: there is no other thread yet.
    unsafe {
        env::set_var("PAPI_OUTPUT_DIRECTORY", reports);
        // A record of each call would fill the memory, and then the disk.
        env::set_var("PAPI_HL_AGGREGATE", "1");
    }
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(2))
        .configure_from_args();
    for (kind, events) in [("software", &SOFTWARE[..]), ("hardware", &HARDWARE[..])] {
        event_set(&mut criterion, kind, &events[..1])?;
        event_set(&mut criterion, kind, events)?;
    }
    software_defined(&mut criterion)?;
    regions(&mut criterion)?;
    criterion.final_summary();
    Ok(())
}
