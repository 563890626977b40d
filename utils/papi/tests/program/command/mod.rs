//! `papi stat`, `papi list` and `papi doctor`. The suite `stat` compares the counts with perf's.

mod counting;
mod files;
mod lookup;
mod signals;

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use crate::{Outcome, command};

/// `papi stat` with `flags` on a shell script, unaffected by the user's groups and launcher.
fn stat(flags: &str, script: &str) -> Command {
    let mut stat = command(&format!("stat {flags}"));
    stat.env_clear().env("PATH", "/usr/bin:/bin");
    stat.args(["--", "sh", "-c", script]);
    stat
}

#[track_caller]
fn report_of(flags: &str, script: &str) -> Value {
    let json = Outcome::of(&mut stat(&format!("--json - {flags}"), script)).success();
    serde_json::from_str(&json).unwrap()
}

#[track_caller]
fn read_report(path: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// The value of an event or a metric.
#[track_caller]
fn total(report: &Value, name: &str) -> f64 {
    let totals = ["events", "metrics", "usage"].iter();
    let mut totals = totals.flat_map(|kind| report["totals"][kind].as_array().unwrap());
    let value = totals
        .find(|total| total["name"] == name)
        .and_then(|total| total["value"].as_f64());
    value.unwrap_or_else(|| panic!("no value of {name} in {report:#}"))
}

/// Starts a command, and waits for its first line. Its standard input stays open until it is waited for.
fn started(command: &mut Command) -> (Child, String) {
    let command = command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    let mut line = String::new();
    BufReader::new(child.stdout.as_mut().unwrap())
        .read_line(&mut line)
        .unwrap();
    (child, line)
}

#[track_caller]
fn wait_until(holds: impl Fn() -> bool) {
    let pause = || std::thread::sleep(std::time::Duration::from_millis(10));
    assert!((0..3000).any(|_| holds() || {
        pause();
        false
    }));
}
