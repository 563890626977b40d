//! `papi_multiplex_cost`.

use std::fs::File;
use std::io::Write;

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, value_parser};
use rpapi_highlevel::{ComponentId, EventCode, EventSet};

use crate::catalog::{Machine, Native, Preset};
use crate::timing::{MAX_ITERATIONS, Operation, Samples};

const COLUMNS: &str = "#number of events\tmin cycles\tmax cycles\tmean cycles\tstd deviation\t\
                       sw min cycles\tsw max cycles\tsw avg cycles\tsw std dev";
/// What PAPI writes in the columns of software multiplexing when it has not timed that.
const NOT_TIMED: &str = "         0\t         0\t  0.000000\t  0.000000";

/// Measures how the costs of a multiplexed set grow with its events, and writes them to five
/// papi_*.dat files in the current folder.
#[derive(Args)]
pub(crate) struct MultiplexCost {
    /// The number of events in the smallest set
    #[arg(short, long, default_value_t = 1, value_parser = value_parser!(u16).range(1..))]
    min: u16,
    /// The number of events in the largest set
    #[arg(short = 'x', long, default_value_t = 32, value_parser = value_parser!(u16).range(1..))]
    max: u16,
    /// No effect: skips software multiplexing, which this library does not have
    #[arg(short = 's')]
    skip_software: bool,
    /// Skip the kernel's multiplexing, which leaves nothing to measure
    #[arg(short = 'k')]
    skip_kernel: bool,
    /// How often to time each operation
    #[arg(short = 't', default_value_t = 100_000, value_parser = value_parser!(u32).range(1..=MAX_ITERATIONS))]
    iterations: u32,
}

impl MultiplexCost {
    pub(super) fn run(self, out: &mut dyn Write) -> Result<()> {
        let (min, max) = (usize::from(self.min), usize::from(self.max));
        ensure!(
            min <= max,
            "-m {min} is more than -x {max}; raise -x or lower -m"
        );
        if self.skip_kernel {
            bail!("-k leaves no test to run, since the kernel does all multiplexing; drop it");
        }
        let events = choose_events(max)?;
        let found = events.len();
        ensure!(
            min <= found,
            "only {found} events can be multiplexed here; lower -m"
        );
        Machine::probe()?.remark_on_limitation();

        for (path, calls) in Operation::ALL.map(file_of) {
            File::create(path)
                .with_context(|| format!("cannot create {path}; run in a writable folder"))?;
            append(path, &format!("###Multiplexed {calls}\n{COLUMNS}\n"))?;
        }
        writeln!(out, "Timing multiplexed sets of {min} to {found} events.")?;
        if found < max {
            writeln!(out, "No more events can be multiplexed here.")?;
        }
        writeln!(out, "This can take minutes. The results go to:")?;
        for (path, _) in Operation::ALL.map(file_of) {
            writeln!(out, "  {path}")?;
        }
        out.flush()?;

        let set = multiplexed_set()?;
        for (size, event) in (1..).zip(events) {
            set.add_event(event)?;
            for operation in Operation::ALL.into_iter().filter(|_| size >= min) {
                let samples = operation.measure(&set, self.iterations)?;
                append(file_of(operation).0, &row(size, &samples))?;
            }
        }
        Ok(())
    }
}

fn multiplexed_set() -> rpapi_highlevel::Result<EventSet> {
    let set = EventSet::new()?;
    set.configure(|settings| settings.multiplex = true)?;
    Ok(set)
}

/// Up to `wanted` of the CPU's events that fit in one set: plain presets, then native events.
fn choose_events(wanted: usize) -> Result<Vec<EventCode>> {
    let cpu = ComponentId::at(0)?;
    let (presets, natives) = (Preset::available()?, Native::of(cpu, |_| true)?);
    let presets = presets
        .iter()
        .filter(|preset| !preset.is_derived() && preset.component == cpu.identity().name)
        .map(|preset| preset.code);
    let candidates = presets.chain(natives.iter().map(|event| event.code));
    let set = multiplexed_set()?;
    let fitting = candidates.filter(|&code| set.add_event(code).is_ok());
    Ok(fitting.take(wanted).collect())
}

/// The file of an operation's results, and the calls that its heading names.
fn file_of(operation: Operation) -> (&'static str, &'static str) {
    match operation {
        Operation::StartStop => ("papi_startstop.dat", "PAPI_start()/PAPI_stop()"),
        Operation::Read => ("papi_read.dat", "PAPI_read()"),
        Operation::ReadWithTime => ("papi_read_ts.dat", "PAPI_read_ts()"),
        Operation::Accumulate => ("papi_accum.dat", "PAPI_accum()"),
        Operation::Reset => ("papi_reset.dat", "PAPI_reset()"),
    }
}

fn row(size: usize, samples: &Samples) -> String {
    let (min, max) = (samples.min(), samples.max());
    let (mean, deviation) = (samples.mean(), samples.deviation());
    format!("{size:20}\t{min:10}\t{max:10}\t{mean:10.6}\t{deviation:10.6}\t{NOT_TIMED}\n")
}

/// Each row is written at once, so an interrupted run keeps its results.
fn append(path: &str, text: &str) -> Result<()> {
    let file = File::options().append(true).open(path);
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .with_context(|| format!("cannot write {path}"))
}
