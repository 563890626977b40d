//! A plug-in that holds the Rust crates.

use rpapi_sde_producer::{Library, Mode};

fn count() -> Result<u64, Box<dyn std::error::Error>> {
    let steps = Library::new("plugin")?.counter("steps", Mode::DELTA)?;
    let events = ["task-clock", "sde:::plugin::steps"];
    let (incremented, reading) = rpapi::measure(events, || steps.increment(3))?;
    incremented?;
    Ok(reading.count(events[1])?)
}

/// What `host.c` calls; 0 is success.
#[allow(unsafe_code)]
#[unsafe(no_mangle)]
pub extern "C" fn work() -> i32 {
    (count().ok() != Some(3)).into()
}
