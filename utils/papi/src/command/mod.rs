//! The `papi` command. Each subcommand is the structure of its flags, whose comments are its help.

mod attached;
mod doctor;
pub mod groups;
mod heading;
mod hypervisor;
mod launch;
mod list;
pub mod pattern;
mod preload;
pub mod record;
pub mod stat;
mod style;
mod unseen;

use std::ffi::OsString;
use std::io::{self, Write};

use anyhow::Result;
use clap::{CommandFactory, Parser};

use crate::tools::{FAILURE, SUCCESS, Status, Utility};

/// The status after a mistake in the command line.
const MISUSE: Status = 2;

/// Count what a program does on the CPU, on the GPU, in the kernel and in its own libraries
#[derive(Parser)]
#[command(name = "papi", bin_name = "papi", version)]
#[command(arg_required_else_help = true, args_conflicts_with_subcommands = true)]
struct Papi {
    /// Print the names of PAPI's utilities, which 'papi NAME' also runs
    #[arg(long)]
    utilities: bool,
    #[command(subcommand)]
    subcommand: Option<Subcommand>,
}

#[derive(clap::Subcommand)]
enum Subcommand {
    Stat(stat::Stat),
    Report(rpapi_report::Arguments),
    Record(record::Record),
    List(list::List),
    Doctor(doctor::Doctor),
}

/// The flags and help texts of `papi`, from which its manual pages and completions are made.
pub fn grammar() -> clap::Command {
    Papi::command()
}

pub(crate) fn run(words: &[OsString], out: &mut dyn Write) -> Status {
    let parsed = Papi::try_parse_from(words);
    let failure = match parsed {
        // The usual statuses are the command's.
        Ok(Papi {
            subcommand: Some(Subcommand::Stat(_) | Subcommand::Record(_)),
            ..
        }) => launch::OWN_FAILURE,
        _ => FAILURE,
    };
    let outcome = match parsed {
        Ok(papi) => papi.run(out),
        Err(mistake) if mistake.use_stderr() => {
            // There is nowhere left to report a failure.
            let _ = mistake.print();
            Ok(MISUSE)
        }
        Err(help) => show(&help.render(), out),
    };
    crate::conclude("papi", outcome, out, failure)
}

fn show(help: &clap::builder::StyledStr, out: &mut dyn Write) -> Result<Status> {
    if style::is_wanted() {
        write!(out, "{}", help.ansi())?;
    } else {
        write!(out, "{help}")?;
    }
    Ok(SUCCESS)
}

impl Papi {
    fn run(self, out: &mut dyn Write) -> Result<Status> {
        rpapi_highlevel::initialize()?;
        match self.subcommand {
            Some(Subcommand::Stat(stat)) => stat.run(out),
            Some(Subcommand::Record(record)) => record.run(out),
            Some(Subcommand::Report(report)) => {
                launch::Signals::outlast_file_size_limit();
                report.run(out, &mut io::stderr())
            }
            Some(Subcommand::List(list)) => list.run(out),
            Some(Subcommand::Doctor(doctor)) => doctor.run(out),
            None => {
                for utility in Utility::command().get_subcommands() {
                    writeln!(out, "{}", utility.get_name())?;
                }
                Ok(SUCCESS)
            }
        }
    }
}
