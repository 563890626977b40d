//! `papi_cost`.

use std::io::{self, Write};

use anyhow::Result;
use clap::{Args, value_parser};
use rpapi_highlevel::EventSet;

use crate::catalog::Preset;
use crate::timing::{self, MAX_ITERATIONS, Operation, Samples};

const HARDWARE_EVENTS: [&str; 2] = ["PAPI_TOT_CYC", "PAPI_TOT_INS"];
const SOFTWARE_EVENTS: [&str; 2] = ["perf::TASK-CLOCK", "perf::PAGE-FAULTS"];
const LONGEST_BAR: usize = 100;

/// Measures what it costs to start and stop, read, accumulate and reset a set of two events.
#[derive(Args)]
pub(crate) struct Cost {
    /// The number of bars in the histograms of -d
    #[arg(short, default_value_t = 100, value_parser = value_parser!(u32).range(1..=100_000))]
    bins: u32,
    /// Draw a histogram of each cost
    #[arg(short)]
    distribution: bool,
    /// Print the 25th, 50th, 75th and 99th percentiles
    #[arg(short)]
    percentiles: bool,
    /// Count the iterations that lie more than 1, 2, ... 10 standard deviations above the mean
    #[arg(short = 's')]
    outliers: bool,
    /// How often to time each operation
    #[arg(short = 't', default_value_t = 1_000_000, value_parser = value_parser!(u32).range(1..=MAX_ITERATIONS))]
    iterations: u32,
    /// PAPI's test scripts pass this word to every program.
    #[arg(hide = true, value_parser = ["TESTS_QUIET"])]
    quiet: Option<String>,
}

impl Cost {
    pub(super) fn run(self, out: &mut dyn Write) -> Result<()> {
        writeln!(
            out,
            "Cost of execution for PAPI start/stop, read and accum."
        )?;
        let (set, [first, second]) = match set_of(&HARDWARE_EVENTS) {
            Ok(set) => (set, HARDWARE_EVENTS),
            Err(error) => {
                let set = set_of(&SOFTWARE_EVENTS)?;
                crate::remark(format_args!("Note: timing software events: {error}"));
                (set, SOFTWARE_EVENTS)
            }
        };
        writeln!(out, "The set holds {first} and {second}.")?;

        announce(out, "loop latency test...\n")?;
        let idle = timing::measure(self.iterations, || Ok(()))?;
        self.report(out, "loop latency", &idle)?;
        for operation in Operation::ALL {
            let (test, call) = labels(operation);
            announce(out, &format!("{test} test...\n"))?;
            let samples = operation.measure(&set, self.iterations)?;
            self.report(out, &format!("{call} (2 counters)"), &samples)?;
        }
        drop(set);

        let presets = Preset::available()?;
        self.derived(out, &presets, "DERIVED_POSTFIX", &["DERIVED_POSTFIX"])?;
        let sums = ["DERIVED_ADD", "DERIVED_SUB"];
        self.derived(out, &presets, "DERIVED_[ADD|SUB]", &sums)?;
        Ok(())
    }

    /// Times the read of the first preset that is derived in one of these ways.
    fn derived(
        &self,
        out: &mut dyn Write,
        presets: &[Preset],
        label: &str,
        kinds: &[&str],
    ) -> Result<()> {
        let Some(preset) = presets.iter().find(|one| kinds.contains(&one.derived)) else {
            return Ok(writeln!(out, "\tSkipped: no {label} preset works here.")?);
        };
        let (name, counters) = (preset.name, preset.native_events.len());
        let test = format!("{label} PAPI_read({counters} counters)  test ({name})...");
        announce(out, &test)?;
        let samples = Operation::Read.measure(&set_of(&[name])?, self.iterations)?;
        let call = format!("PAPI_read (1 {} counter)", label.to_lowercase());
        Ok(self.report(out, &call, &samples)?)
    }

    fn report(&self, out: &mut dyn Write, call: &str, samples: &Samples) -> io::Result<()> {
        let count = samples.count();
        writeln!(out, "Total cost for {call} over {count} iterations")?;
        writeln!(out, "min cycles   : {}", samples.min())?;
        writeln!(out, "max cycles   : {}", samples.max())?;
        writeln!(out, "mean cycles  : {:.6}", samples.mean())?;
        writeln!(out, "std deviation: {:.6}", samples.deviation())?;
        if self.percentiles {
            for percent in [25, 50, 75, 99] {
                writeln!(out, "{percent}% cycles   : {}", samples.percentile(percent))?;
            }
        }
        if self.outliers {
            outliers(out, samples)?;
        }
        if self.distribution {
            histogram(out, samples, self.bins)?;
        }
        Ok(())
    }
}

fn set_of(names: &[&str]) -> rpapi_highlevel::Result<EventSet> {
    let set = EventSet::new()?;
    names.iter().try_for_each(|name| set.add_named(name))?;
    Ok(set)
}

/// The name of an operation's test, and of its calls.
fn labels(operation: Operation) -> (&'static str, &'static str) {
    match operation {
        Operation::StartStop => ("start/stop", "PAPI_start/stop"),
        Operation::Read => ("read", "PAPI_read"),
        Operation::ReadWithTime => ("read with timestamp", "PAPI_read_ts"),
        Operation::Accumulate => ("accum", "PAPI_accum"),
        Operation::Reset => ("reset", "PAPI_reset"),
    }
}

fn announce(out: &mut dyn Write, test: &str) -> io::Result<()> {
    writeln!(out, "\nPerforming {test}")?;
    out.flush()
}

fn outliers(out: &mut dyn Write, samples: &Samples) -> io::Result<()> {
    writeln!(
        out,
        "\n              --------# Standard Deviations Above the Mean--------\n\
         0-------1-------2-------3-------4-------5-------6-------7-------8-------9-----10"
    )?;
    let (mean, deviation) = (samples.mean(), samples.deviation());
    for multiple in 1..=10 {
        let limit = mean + f64::from(multiple) * deviation;
        write!(out, "  {}\t", samples.count_above(limit))?;
    }
    writeln!(out, "\n")
}

fn histogram(out: &mut dyn Write, samples: &Samples, bins: u32) -> io::Result<()> {
    writeln!(out, "\nCost distribution profile\n")?;
    for (start, count) in samples.histogram(bins) {
        if count > LONGEST_BAR {
            writeln!(out, "{start:8}:{0} {count} counts {0}", "*".repeat(28))?;
        } else {
            writeln!(out, "{start:8}:{}", "*".repeat(count))?;
        }
    }
    Ok(())
}
