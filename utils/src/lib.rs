//! PAPI's utilities, with PAPI's flags, layout and exit codes.
//!
//! `catalog` finds out what the machine has, `layout` and `json` are the forms in which several
//! utilities print it, and `tools` has one module for each utility.
//!
//! ```
//! let mut output = Vec::new();
//! assert_eq!(rpapi_utils::run(["papi_version"], &mut output), 0);
//! assert!(output.starts_with(b"PAPI Version: 7."));
//! ```

#![deny(unsafe_code)]

mod catalog;
mod escape;
mod json;
mod layout;
mod timing;
mod tools;

use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Result, bail};

use tools::{FAILURE, SUCCESS, Status, UTILITIES, Utility};

const PROGRAM: &str = "papi-utils";
const USAGE: &str = "\
Usage: papi-utils NAME [ARGUMENT]...  run the utility NAME, as a link of that name would
       papi-utils --list              print the names";

/// Runs a command line, whose first word selects the utility, and returns its exit status. Results
/// go to `out` and complaints to standard error.
pub fn run(words: impl IntoIterator<Item: Into<OsString>>, out: &mut dyn Write) -> u8 {
    let words: Vec<OsString> = words.into_iter().map(Into::into).collect();
    let selected = (0..2).find_map(|at| Some((utility(words.get(at)?)?, &words[at + 1..])));
    let (name, outcome) = match selected {
        Some((utility, arguments)) => (utility.name, (utility.run)(arguments, out)),
        None => (PROGRAM, about(words.get(1..).unwrap_or_default(), out)),
    };
    let flushed = out.flush().map_err(anyhow::Error::from);
    let status = *outcome.as_ref().unwrap_or(&SUCCESS);
    match outcome.and(flushed) {
        Err(error) if !reader_has_left(&error) => {
            remark(format_args!("{name}: {error:#}"));
            FAILURE
        }
        _ => status,
    }
}

fn utility(path: &OsStr) -> Option<&'static Utility> {
    let name = Path::new(path).file_name()?;
    UTILITIES.iter().find(|utility| name == utility.name)
}

/// What the program does under its own name.
fn about(arguments: &[OsString], out: &mut dyn Write) -> Result<Status> {
    match arguments {
        [flag] if flag == "--list" => {
            for utility in UTILITIES {
                writeln!(out, "{}", utility.name)?;
            }
        }
        [flag] if flag == "--help" || flag == "-h" => writeln!(out, "{USAGE}")?,
        [] => bail!("name a utility\n{USAGE}"),
        [name, ..] => bail!("no utility is called {name:?}\n{USAGE}"),
    }
    Ok(SUCCESS)
}

fn reader_has_left(error: &anyhow::Error) -> bool {
    let cause = error.downcast_ref::<io::Error>();
    cause.is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}

/// Writes a line to standard error, where it cannot disturb a parser of the results.
fn remark(text: impl Display) {
    // There is nowhere left to report a failure.
    let _ = writeln!(io::stderr(), "{text}");
}
