//! `papi_clockres`.

use std::io::{self, Write};

use anyhow::Result;
use rpapi_os::clock;

use crate::layout;
use crate::timing::Samples;

const READINGS: usize = 1_000_000;

pub(super) fn run(out: &mut dyn Write) -> Result<()> {
    writeln!(out, "Printing Clock latency and resolution.")?;
    layout::rule(out, "-", 47)?;
    report(out, "PAPI_get_real_cyc", rpapi_machine::real_cycles)?;
    report(out, "PAPI_get_real_usec", || clock::real_ns() / 1000)?;
    report(out, "PAPI_get_virt_cyc", rpapi_machine::virtual_cycles)?;
    report(out, "PAPI_get_virt_usec", || clock::virtual_ns() / 1000)?;
    Ok(())
}

fn report(out: &mut dyn Write, name: &str, clock: impl Fn() -> i64) -> io::Result<()> {
    // Filling the memory and calling the clock once keeps first uses out of the measurement.
    let mut readings = vec![clock().max(1); READINGS];
    readings.fill_with(&clock);
    let steps = readings.windows(2).map(|pair| pair[1] - pair[0]);
    let ticks = steps.clone().filter(|&step| step != 0).count();
    let steps = Samples::new(steps.collect());

    let (min, max, latency) = (steps.min() as f64, steps.max() as f64, steps.mean());
    writeln!(out, "{name}: min {min:.3}  max {max:.3} ")?;
    let deviation = steps.deviation();
    writeln!(out, "{:19}average {latency:.3} std {deviation:.3}", "")?;
    write!(out, "{name} : {latency:7.3}   ")?;
    match ticks {
        0 => writeln!(out, " the clock did not advance")?,
        // A clock that has moved at every reading is finer than can be seen.
        _ if ticks == steps.count() => writeln!(out, "<{latency:7.3}")?,
        _ => writeln!(
            out,
            " {:7.3}",
            latency * steps.count() as f64 / ticks as f64
        )?,
    }
    out.flush()
}
