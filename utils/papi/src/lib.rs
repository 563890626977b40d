//! The `papi` command, and PAPI's utilities with PAPI's flags, layout and exit codes.
//!
//! The crate is internal, and may change in any release.
//!
//! `catalog` finds out what the machine has, `layout` has the forms in which several utilities print
//! it, `tools` has one module for each utility, and `command` one for each subcommand of `papi`.
//!
//! ```
//! let mut output = Vec::new();
//! assert_eq!(rpapi_utils::run(["papi_version"], &mut output), 0);
//! assert!(output.starts_with(b"PAPI Version: 7."));
//! ```

#![deny(unsafe_code)]

mod catalog;
/// Its parsers are public for the fuzzer.
#[doc(hidden)]
pub mod command;
mod escape;
mod layout;
mod timing;
mod tools;

use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;
use clap::{CommandFactory, Subcommand};
pub use command::grammar;
use tools::{FAILURE, SUCCESS, Status, Utility};

/// Runs a command line and returns its exit status. If one of its first two words is the name of a
/// utility, it runs that, and otherwise `papi`. Results go to `out` and complaints to standard error.
pub fn run(words: impl IntoIterator<Item: Into<OsString>>, out: &mut dyn Write) -> u8 {
    let words: Vec<OsString> = words.into_iter().map(Into::into).collect();
    match (0..2).find_map(|at| Some((utility(words.get(at)?)?, &words[at + 1..]))) {
        Some((name, arguments)) => conclude(name, tools::run(name, arguments, out), out, FAILURE),
        None => command::run(&words, out),
    }
}

/// The command line of each utility, from which its manual page is made.
pub fn utilities() -> Vec<clap::Command> {
    Utility::command().get_subcommands().cloned().collect()
}

/// Flushes the results, and turns an error into a complaint and the status `failure`.
fn conclude(name: &str, outcome: Result<Status>, out: &mut dyn Write, failure: Status) -> Status {
    let flushed = out.flush().map_err(anyhow::Error::from);
    let status = *outcome.as_ref().unwrap_or(&SUCCESS);
    match outcome.and(flushed) {
        Err(error) if !reader_has_left(&error) => {
            remark(format_args!("{name}: {error:#}"));
            failure
        }
        _ => status,
    }
}

fn utility(path: &OsStr) -> Option<&str> {
    let name = Path::new(path).file_name()?.to_str()?;
    Utility::has_subcommand(name).then_some(name)
}

fn reader_has_left(error: &anyhow::Error) -> bool {
    let cause = error.downcast_ref::<io::Error>();
    cause.is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}

/// Writes a line to standard error, where it cannot disturb a parser of the results.
fn remark(text: impl Display) {
    // In one piece, since the ranks of a job share it. There is nowhere left to report a failure.
    let _ = io::stderr().write_all(format!("{text}\n").as_bytes());
}
