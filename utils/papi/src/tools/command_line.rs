//! `papi_command_line`.

use std::hint::black_box;
use std::io::Write;

use anyhow::Result;
use clap::Args;
use rpapi_highlevel::{EventCode, EventSet, Meaning};

use crate::catalog::Native;
use crate::escape::line;
use crate::layout;

const MULTIPLICATIONS: usize = 20_000_000;
const FRESH_BYTES: usize = 16 << 20;

/// Counts the named events together over some arithmetic and memory traffic, to show that they work.
#[derive(Args)]
pub(crate) struct CommandLine {
    /// Print integers as unsigned
    #[arg(short, overrides_with = "hexadecimal")]
    unsigned: bool,
    /// Print integers in hexadecimal
    #[arg(short = 'x')]
    hexadecimal: bool,
    /// Preset or native events
    #[arg(value_name = "EVENTNAME")]
    events: Vec<String>,
}

impl CommandLine {
    pub(super) fn run(self, out: &mut dyn Write) -> Result<()> {
        writeln!(out, "\nCounting the named events over a short workload.\n")?;
        let set = EventSet::new()?;
        let mut added = Vec::new();
        for name in &self.events {
            match add(&set, name) {
                Ok(event) => {
                    writeln!(out, "Successfully added: {}", line(name))?;
                    added.push((line(name), line(&event.units)));
                }
                Err(error) => {
                    writeln!(out, "Failed adding: {}", line(name))?;
                    layout::because(out, &error.to_string())?;
                }
            }
        }
        if added.is_empty() {
            writeln!(out, "No events specified!")?;
            writeln!(
                out,
                "papi_avail -a and papi_native_avail list those that work here.\n"
            )?;
            return Ok(());
        }

        let mut values = vec![0; added.len()];
        set.start()?;
        work();
        set.stop_and_read(&mut values)?;

        writeln!(out)?;
        for (((name, units), value), meaning) in added.iter().zip(values).zip(set.meanings()?) {
            writeln!(out, "{name} : \t{}", self.format(value, meaning, units))?;
        }
        writeln!(out)?;
        layout::rule(out, "-", 34)?;
        Ok(())
    }

    fn format(&self, value: i64, meaning: Meaning, units: &str) -> String {
        // As the C interface gives an event that no library has registered.
        let value = if meaning == Meaning::Pending {
            -1
        } else {
            value
        };
        let bits = value.cast_unsigned();
        if meaning.is_float() {
            let float = f64::from_bits(bits);
            // Three decimals would show a small value as zero.
            if float != 0.0 && float.abs() < 0.001 {
                format!("{float:.3e} {units}")
            } else {
                format!("{float:.3} {units}")
            }
        } else if self.hexadecimal {
            format!("0X{bits:X}")
        } else if self.unsigned {
            format!("{bits}(u)")
        } else {
            format!("{value} {units}")
        }
    }
}

fn add(set: &EventSet, name: &str) -> rpapi_highlevel::Result<Native> {
    let event = Native::describe(EventCode::named(name)?)?;
    set.add_event(event.code)?;
    Ok(event)
}

/// Gives events of floating point, branches, caches and paging something to count.
fn work() {
    let (factor, term) = black_box((0.5, 2.2));
    black_box((0..MULTIPLICATIONS).fold(0.0_f64, |sum, _| sum * factor + term));
    let memory = black_box(vec![1_u8; FRESH_BYTES]);
    let cache_lines = memory.iter().step_by(64);
    black_box(cache_lines.map(|&byte| u64::from(byte)).sum::<u64>());
}
