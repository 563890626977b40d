//! What is counted, and how it is shown.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc;

use serde_json::Value;

use super::{report_of, started, stat, total};
use crate::{Outcome, command, require_counting, run};

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/group-v1.txt");

#[test]
fn the_table_is_plain_and_apart_from_the_commands_output() {
    let outcome = Outcome::of(&mut stat("", "echo out; echo err >&2"));
    assert_eq!((outcome.status, &*outcome.out), (0, "out\n"));
    assert!(outcome.err.starts_with("err\n") && !outcome.err.contains('\x1b'));
    for row in [
        "page-faults",
        "context-switches",
        "CPUs busy",
        "peak memory",
    ] {
        assert!(outcome.err.contains(row), "{}", outcome.err);
    }
    assert_eq!(Outcome::of(&mut stat("-q", "true")).err, "");
}

#[test]
fn the_defaults_need_no_counters_at_all() {
    let mut stat = stat("--json -", "sleep 0.01");
    let json = Outcome::of(stat.env("PAPI_DISABLE_COMPONENTS", "perf_event")).success();
    let report = serde_json::from_str(&json).unwrap();
    for name in [
        "rusage:::page-faults",
        "rusage:::context-switches",
        "CPUs busy",
    ] {
        assert!(total(&report, name) > 0.0);
    }
}

#[test]
fn a_wrong_name_stops_the_run_and_an_absent_event_does_not() {
    require_counting();
    for (flags, complaint) in [
        ("-e page-faults,nonsense", "nonsense"),
        ("-e page-faults,", "empty name"),
        ("-g nonsense", "ipc, flops"),
        ("-g ./absent.txt", "cannot read the group ./absent.txt"),
        ("-g /dev/zero", "at most 65536 bytes"),
        ("-p 2147483647", "2147483647"),
    ] {
        let outcome = Outcome::of(&mut stat(flags, "echo ran"));
        assert_eq!((outcome.status, &*outcome.out), (125, ""), "{flags}");
        assert!(outcome.err.contains(complaint), "{}", outcome.err);
    }
    // No CPU's table has this preset.
    let report = report_of("-e PAPI_TLB_SD,page-faults -e page-faults", "true");
    assert_eq!(report["uncounted"][0]["name"], "PAPI_TLB_SD");
    assert_eq!(report["events"].as_array().unwrap().len(), 1);
}

#[test]
fn a_prefix_may_be_in_any_letter_case() {
    require_counting();
    let report = report_of("--no-regions -e page-faults,SDE:::a::b", "true");
    let reason = report["uncounted"][0]["reason"].as_str().unwrap();
    assert!(
        reason.starts_with("this event can be read only inside the process"),
        "{reason}"
    );
}

#[test]
fn a_pattern_finds_the_events_of_rusage() {
    let report = report_of("--no-regions -e rusage:::p*", "true");
    let events = report["events"].as_array().unwrap().iter();
    let names: Vec<_> = events.map(|event| &event["name"]).collect();
    assert_eq!(names, ["rusage:::page-faults", "rusage:::preemptions"]);
}

#[test]
fn a_group_gives_its_metrics() {
    require_counting();
    let folder = tempfile::tempdir().unwrap();
    // The user's own group comes before the built-in one of its name.
    std::fs::copy(SAMPLE, folder.path().join("ipc.txt")).unwrap();
    let mut stat = stat("--json - -g ipc", "true");
    let json = Outcome::of(stat.env("PAPI_GROUP_PATH", folder.path())).success();
    let report = serde_json::from_str(&json).unwrap();
    let faults = total(&report, "minor-faults:u=1:k=0");
    assert!(faults > 0.0);
    assert_eq!(total(&report, "touched memory"), faults / 256.0);
    let rate = total(&report, "page-faults") / total(&report, "elapsed time");
    assert!((total(&report, "fault rate") / rate - 1.0).abs() < 1e-9);
    assert_eq!(report["uncounted"], Value::Array(vec![]));
}

#[test]
fn an_extra_event_is_counted_but_never_reported_missing() {
    let folder = tempfile::tempdir().unwrap();
    let group = folder.path().join("group.txt");
    let text = "version 1\nextra a = page-faults\nextra b = no-such-event\nevent c = nor-this-one";
    std::fs::write(&group, text).unwrap();
    let report = report_of(&format!("-g {}", group.display()), "true");
    assert!(total(&report, "page-faults") > 0.0);
    let missing = report["uncounted"].as_array().unwrap();
    assert_eq!(
        (missing.len(), &missing[0]["name"]),
        (1, &"nor-this-one".into())
    );
}

#[test]
fn each_event_of_each_built_in_group_is_counted_or_explained() {
    for group in "ipc flops flops_dp flops_sp cache branch memory energy os gpu topdown".split(' ')
    {
        let text = run(&format!("list -g {group}")).success();
        let wanted = text
            .lines()
            .filter(|line| line.starts_with("event "))
            .count();
        let report = report_of(&format!("-g {group}"), "true");
        let values = report["runs"][0]["values"].as_array().unwrap();
        let reasons = report["uncounted"].as_array().unwrap();
        assert!(values.len() + reasons.len() >= wanted, "{report:#}");
        let has_reason =
            |event: &Value| event["reason"].as_str().is_some_and(|text| text.len() > 9);
        assert!(reasons.iter().all(has_reason), "{report:#}");
    }
}

#[test]
fn each_repeated_run_counts_from_zero() {
    require_counting();
    let report = report_of("-r 4 -e page-faults", "true");
    let runs = report["runs"].as_array().unwrap().iter();
    let faults: Vec<_> = runs.map(|run| run["values"][0].as_f64().unwrap()).collect();
    let mean = total(&report, "page-faults");
    assert_eq!(faults.iter().sum::<f64>(), 4.0 * mean);
    assert!(
        faults.iter().all(|run| (run / mean - 1.0).abs() < 0.25),
        "{faults:?}"
    );
}

#[test]
fn runs_are_reported_if_a_later_one_cannot_begin() {
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink("/bin/sh", folder.path().join("sh")).unwrap();
    let mut stat = stat("-r 3", "/bin/rm sh");
    let outcome = Outcome::of(stat.env("PATH", folder.path()).current_dir(&folder));
    assert_eq!(outcome.status, 127);
    assert!(
        outcome.err.contains("CPUs busy") && outcome.err.contains("Run 2 of 3 could not begin")
    );
}

#[test]
fn intervals_come_while_the_command_runs_and_add_up() {
    require_counting();
    let (mut papi, _) = started(&mut stat(
        "-I 5 -e page-faults --json -",
        "echo; read x; ls >/dev/null",
    ));
    let mut table = BufReader::new(papi.stderr.take().unwrap()).lines();
    assert!(table.nth(3).is_some());
    drop(papi.stdin.take());
    table.for_each(drop);
    let report: Value = serde_json::from_slice(&papi.wait_with_output().unwrap().stdout).unwrap();
    let intervals = report["intervals"].as_array().unwrap();
    let sum = |of: fn(&Value) -> &Value| {
        intervals
            .iter()
            .map(|one| of(one).as_u64().unwrap())
            .sum::<u64>()
    };
    assert!(intervals.len() > 1);
    assert_eq!(report["runs"][0]["values"][0], sum(|one| &one["values"][0]));
    assert_eq!(
        report["runs"][0]["nanoseconds"],
        sum(|one| &one["nanoseconds"])
    );
}

#[test]
fn csv_has_each_interval_as_it_ends_and_once() {
    require_counting();
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("live.csv");
    // The command ends only when it has seen two intervals in the file.
    let wait = "until [ $(grep -c interval.*page-faults $0) -ge 2 ]; do sleep 0.01; done 2>&-";
    let flags = format!("-q -I 5 -e page-faults --csv {}", file.display());
    Outcome::of(&mut stat(
        &flags,
        &wait.replace("$0", file.to_str().unwrap()),
    ))
    .success();
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 1);

    let mut piped = stat("-q -I 5 -e page-faults --csv -", "read x");
    let mut papi = piped
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(papi.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    let early = Vec::from_iter(lines.by_ref().take(5));
    drop(papi.stdin.take());
    let piped = early
        .into_iter()
        .chain(lines)
        .collect::<Vec<_>>()
        .join("\n");
    papi.wait().unwrap();
    for csv in [std::fs::read_to_string(file).unwrap(), piped] {
        let sum = |scope: &str| {
            let lines = csv
                .lines()
                .filter(|line| line.starts_with(scope) && line.contains("page-faults"));
            lines
                .map(|line| line.split(',').nth(9).unwrap().parse::<u64>().unwrap())
                .sum::<u64>()
        };
        assert!(
            sum("\"total") > 0 && sum("\"total") == sum("\"interval"),
            "{csv}"
        );
        assert_eq!(csv.matches("scope").count(), 1);
    }
}

#[test]
fn attaching_counts_a_thread_that_was_there_before() {
    const PAGES: usize = 20_000;
    require_counting();
    let (go, wait) = mpsc::channel();
    let worker = std::thread::spawn(move || {
        wait.recv().unwrap();
        // A block this large is mapped anew each time, and only its first page is touched.
        (0..PAGES).for_each(|_| drop(std::hint::black_box(Vec::<u8>::with_capacity(64 << 20))));
    });
    let flags = format!("-e page-faults --json - -p {}", std::process::id());
    let (papi, _) = started(&mut stat(&flags, "echo; cat"));
    go.send(()).unwrap();
    worker.join().unwrap();
    let report = serde_json::from_slice(&papi.wait_with_output().unwrap().stdout).unwrap();
    assert!(total(&report, "page-faults") >= PAGES as f64);
}

#[test]
fn attaching_follows_new_children_and_ends_with_the_process() {
    require_counting();
    let (mut target, _) =
        started(Command::new("sh").args(["-c", "echo; read x; /bin/true; /bin/true; /bin/true"]));
    let mut papi = command(&format!(
        "stat -e page-faults -I 5 --json - -p {}",
        target.id()
    ));
    let piped = std::process::Stdio::piped;
    let mut papi = papi.stdout(piped()).stderr(piped()).spawn().unwrap();
    let mut table = BufReader::new(papi.stderr.take().unwrap()).lines();
    table.next();
    target.stdin.take().unwrap().write_all(b"\n").unwrap();
    // The target is not reaped yet.
    table.for_each(drop);
    let report = serde_json::from_slice(&papi.wait_with_output().unwrap().stdout).unwrap();
    assert!(total(&report, "page-faults") > 100.0);
    target.wait().unwrap();
}
