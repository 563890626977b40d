//! The rows of `hardware.c` and `software.c` that the Rust API has too, for `benches/compare`:
//! `rust_api TITLE library` prints one cost, or nothing if there is no such row.

use std::hint::black_box;
use std::time::{Duration, Instant};

use rpapi::{EventSet, Result};

const HARDWARE: [&str; 2] = ["perf::INSTRUCTIONS", "perf::CYCLES"];
const SOFTWARE: [&str; 4] = [
    "perf::TASK-CLOCK",
    "perf::PAGE-FAULTS",
    "perf::MINOR-FAULTS",
    "perf::CONTEXT-SWITCHES:u",
];

/// Nanoseconds for one call in the best of many batches, as `harness.c` takes them.
#[inline(never)]
fn time(mut call: impl FnMut() -> Result<()>) -> Result<f64> {
    let (first_began, mut size, mut best) = (Instant::now(), 1_u32, f64::INFINITY);
    while first_began.elapsed() < Duration::from_millis(50) {
        let began = Instant::now();
        (0..size).try_for_each(|_| call())?;
        let elapsed = began.elapsed();
        best = best.min(elapsed.as_nanos() as f64 / f64::from(size));
        size <<= u32::from(elapsed < Duration::from_micros(500));
    }
    Ok(best)
}

fn read(events: &[&str]) -> Result<f64> {
    let mut running = EventSet::new(events)?.into_running()?;
    time(|| running.read().map(black_box).map(drop))
}

fn main() -> Result<()> {
    let cost = match std::env::args().nth(1).as_deref() {
        Some("Read one hardware counter") => read(&HARDWARE[..1]),
        Some("Read two") => read(&HARDWARE),
        Some("Read task-clock") => read(&SOFTWARE[..1]),
        Some("Read four, two of them page faults") => read(&SOFTWARE),
        _ => return Ok(()),
    };
    println!("{:.1}", cost?);
    Ok(())
}
