//! The formats and `papi report`, on reports whose values are known.

mod answers;
mod bad_input;
mod formats;
mod merging;
mod outputs;
mod profiles;
mod runs;
mod traces;

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use clap::Parser;
use rpapi_report::{Arguments, Event, Metric, Process, Region, Report, Sample, Thread, Value};
use serde_json::Value as Json;
use tempfile::TempDir;

#[derive(Parser)]
struct Command {
    #[command(flatten)]
    arguments: Arguments,
}

/// The exit status and the output of `papi report PATHS... FLAGS`.
fn run(paths: &[&Path], flags: &[&str]) -> anyhow::Result<(u8, String)> {
    let paths = paths.iter().map(|path| path.as_os_str());
    let words = [OsStr::new("report")].into_iter().chain(paths);
    let command = Command::try_parse_from(words.chain(flags.iter().map(OsStr::new)))?;
    let mut out = Vec::new();
    let status = command.arguments.run(&mut out, &mut std::io::sink())?;
    Ok((status, String::from_utf8(out)?))
}

/// The output of a run that must succeed.
#[track_caller]
fn output(path: &Path, flags: &[&str]) -> String {
    let (status, text) = run(&[path], flags).unwrap();
    assert_eq!(status, 0, "{text}");
    text
}

#[track_caller]
fn merged(path: &Path) -> Json {
    serde_json::from_str(&output(path, &["--json"])).unwrap()
}

/// The merged file of a run that has succeeded, less the member that the stored samples predate.
#[track_caller]
fn without_failures(mut merged: Json) -> Json {
    let failures = merged.as_object_mut().unwrap().remove("failures");
    assert_eq!(failures, Some(Json::Array(Vec::new())));
    merged
}

/// The values of the first region of that name in a column.
#[track_caller]
fn cell<'a>(summary: &'a Json, region: &str, column: &str) -> &'a Json {
    let position = |list: &str, name: &str| {
        let mut items = summary[list].as_array().unwrap().iter();
        items.position(|item| item["name"] == name).expect(name)
    };
    &summary["regions"][position("regions", region)]["values"][position("columns", column)]
}

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/samples")
        .join(name)
}

fn event(name: &str) -> Event {
    Event {
        name: name.into(),
        ..Event::default()
    }
}

fn integers(values: &[i64]) -> Vec<Option<Value>> {
    values
        .iter()
        .map(|&value| Some(Value::Integer(value)))
        .collect()
}

/// One call.
fn region(name: &str, parent: Option<usize>, seconds: u64, values: &[i64]) -> Region {
    Region {
        name: name.into(),
        parent,
        calls: 1,
        unfinished: 0,
        nanoseconds: seconds * 1_000_000_000,
        values: integers(values),
        other_threads_nanoseconds: 0,
        timeline: None,
    }
}

/// A rank that counted `faults` for 10 seconds, with these regions on each of its threads.
fn rank(number: u32, threads: Vec<Vec<Region>>) -> Report {
    let thread = |regions| Thread {
        regions,
        ..Thread::default()
    };
    Report {
        rank: Some(number),
        host: "node".into(),
        command: vec!["./app".into()],
        events: vec![event("faults")],
        metrics: vec![Metric {
            name: "rate".into(),
            unit: "1/s".into(),
            formula: "faults / time".into(),
        }],
        runs: vec![Sample {
            nanoseconds: 10_000_000_000,
            values: integers(&[1000]),
            ..Sample::default()
        }],
        processes: vec![Process {
            threads: threads.into_iter().map(thread).collect(),
            ..Process::default()
        }],
        ..Report::default()
    }
}

/// Four ranks, of which rank 2 does five times the work in `solve`.
fn imbalanced() -> Vec<Report> {
    let report = |number| {
        let load = if number == 2 { 5 } else { 1 };
        let main = region("main", None, 1 + load, &[10 + 100 * load as i64]);
        let solve = region("solve", Some(0), load, &[100 * load as i64]);
        rank(number, vec![vec![main, solve]])
    };
    (0..4).map(report).collect()
}

fn folder(reports: &[Report]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (index, report) in reports.iter().enumerate() {
        let mut text = Vec::new();
        report.write_json(&mut text).unwrap();
        fs::write(folder.path().join(format!("{index}.json")), text).unwrap();
    }
    folder
}

/// The words of each line of `text` that begins with `first`.
fn lines_of<'a>(text: &'a str, first: &str) -> Vec<String> {
    let lines = text
        .lines()
        .filter(|line| line.trim_start().starts_with(first));
    let words = |line: &'a str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    lines.map(words).collect()
}

fn records(csv: &str) -> Vec<csv::StringRecord> {
    let reader = csv::Reader::from_reader(csv.as_bytes());
    reader.into_records().map(Result::unwrap).collect()
}

fn read_json(path: &Path) -> Json {
    serde_json::from_reader(File::open(path).unwrap()).unwrap()
}
