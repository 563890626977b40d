//! The `papi` program, run as a user would run it.

mod command;
mod invocation;
mod listings;
mod measurements;

use std::process::{Command, Output};

use serde_json::Value;

const PROGRAM: &str = env!("CARGO_BIN_EXE_papi");

struct Outcome {
    status: i32,
    out: String,
    err: String,
}

impl Outcome {
    fn of(command: &mut Command) -> Self {
        let Output {
            status,
            stdout,
            stderr,
        } = command.output().unwrap();
        Self {
            status: status.code().expect("no signal ends a utility"),
            out: String::from_utf8(stdout).unwrap(),
            err: String::from_utf8(stderr).unwrap(),
        }
    }

    /// The output of a run that must have succeeded.
    #[track_caller]
    fn success(self) -> String {
        assert_eq!(self.status, 0, "{}{}", self.out, self.err);
        self.out
    }
}

/// A command line, split at spaces.
fn command(line: &str) -> Command {
    let mut command = Command::new(PROGRAM);
    command.args(line.split_whitespace());
    command.env_remove("PAPI_DISABLE_COMPONENTS");
    command
}

fn run(line: &str) -> Outcome {
    Outcome::of(&mut command(line))
}

#[track_caller]
fn json(line: &str) -> Value {
    serde_json::from_str(&run(line).success()).unwrap()
}

/// What follows `label` on each line that starts with it.
fn after<'a>(text: &'a str, label: &str) -> Vec<&'a str> {
    let rests = text.lines().filter_map(|line| line.strip_prefix(label));
    rests.map(str::trim).collect()
}

/// Skips the test unless the kernel lets this process count.
fn require_counting() {
    rpapi_highlevel::initialize().unwrap();
    let opened =
        rpapi_highlevel::EventCode::named("perf::TASK-CLOCK").and_then(|c| c.check_available());
    opened.unwrap_or_else(|error| panic!("skipped: {error}"));
}
