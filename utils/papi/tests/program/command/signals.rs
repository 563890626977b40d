//! `papi stat` ends as its command does, and its report outlives both.

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};

use rpapi_os::signal::{self, SIGKILL, SIGPIPE, SIGSEGV, SIGTERM};
use serde_json::{Value, json};

use super::{read_report, started, stat, total, wait_until};
use crate::{Outcome, PROGRAM, run};

fn send(child: &Child, number: i32) {
    signal::send(child.id() as i32, number).unwrap();
}

#[test]
fn the_status_is_the_commands() {
    assert_eq!(Outcome::of(&mut stat("", "exit 42")).status, 42);
    assert_eq!(Outcome::of(&mut stat("-r 2", "exit 3")).status, 3);
    for signal in [SIGSEGV, SIGKILL, SIGPIPE, SIGTERM] {
        let output = stat("", &format!("ulimit -c 0; kill -{signal} $$"))
            .output()
            .unwrap();
        assert_eq!(output.status.signal(), Some(signal));
        assert!(String::from_utf8_lossy(&output.stderr).contains("CPUs busy"));
    }
}

#[test]
fn a_signal_from_the_command_comes_back_only_if_it_asks_for_an_end() {
    let output = stat("", "kill -USR1 $PPID; kill -TERM $PPID; exec sleep 60").output();
    assert_eq!(output.unwrap().status.signal(), Some(SIGTERM));
}

#[test]
fn a_command_that_cannot_be_run_gives_the_shells_status_and_no_table() {
    for (program, status) in [
        ("/no/such/program", 127),
        ("no-such-program", 127),
        ("/dev/null", 126),
        ("/", 126),
    ] {
        let outcome = run(&format!("stat {program}"));
        assert_eq!(outcome.status, status, "{program}");
        assert!(
            outcome
                .err
                .starts_with(&format!("papi: cannot run {program}: "))
        );
        assert_eq!(outcome.err.lines().count(), 1);
    }
}

#[test]
fn the_command_inherits_the_signal_state_and_descriptors_that_papi_did() {
    let state = |wrapper: &[&str], probe: &[&str]| {
        let mut shell = Command::new("bash");
        shell.args(["-c", "trap '' HUP CHLD PIPE; exec \"$@\"", "bash"]);
        Outcome::of(shell.args(wrapper).args(probe)).success()
    };
    for probe in [
        &["grep", "^Sig[BI]", "/proc/self/status"][..],
        &["ls", "/proc/self/fd"],
    ] {
        assert_eq!(state(&[PROGRAM, "stat"], probe), state(&[], probe));
    }
}

#[test]
fn a_signal_ends_the_command_and_the_repetition() {
    let folder = tempfile::tempdir().unwrap();
    let mut stat = stat(
        "-r 9 --json r.json",
        "[ -e once ] || exec touch once; echo; exec sleep 60",
    );
    let (mut papi, _) = started(stat.current_dir(&folder));
    send(&papi, SIGTERM);
    assert_eq!(papi.wait().unwrap().signal(), Some(SIGTERM));
    let report = read_report(folder.path().join("r.json"));
    assert_eq!(report["exit"], json!({ "signal": 15 }));
    assert_eq!(report["runs"].as_array().unwrap().len(), 1);
}

#[test]
fn under_nohup_a_hangup_ends_nothing() {
    let mut nohup = Command::new("nohup");
    nohup.args([PROGRAM, "stat", "-r", "3", "--json", "-"]);
    // The subshell is not the command itself, whose signals are treated apart.
    nohup.args(["sh", "-c", "(kill -HUP $PPID); true"]);
    let report: Value = serde_json::from_str(&Outcome::of(&mut nohup).success()).unwrap();
    assert_eq!(report["runs"].as_array().unwrap().len(), 3);
}

#[test]
fn a_report_is_written_before_a_time_limit_kills_the_job() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("run/rank_000000.json");
    let mut stat = stat("-o run", "trap '' TERM; echo $$; exec sleep 60");
    let (mut papi, pid) = started(stat.current_dir(&folder));
    send(&papi, SIGTERM);
    wait_until(|| file.exists());
    send(&papi, SIGKILL);
    papi.wait().unwrap();
    let report = read_report(file);
    assert!(report["exit"].is_null() && total(&report, "elapsed time") > 0.0);
    // The command does not outlive papi.
    let state = || std::fs::read_to_string(format!("/proc/{}/stat", pid.trim()));
    wait_until(|| !state().is_ok_and(|state| !state.contains(") Z ")));
}

#[test]
fn without_a_file_that_report_is_a_table() {
    let (mut papi, _) = started(&mut stat("", "trap '' TERM; echo; read x; exit 7"));
    send(&papi, SIGTERM);
    let mut table = BufReader::new(papi.stderr.take().unwrap())
        .lines()
        .map(Result::unwrap);
    assert!(table.any(|line| line.contains("had not ended")));
    assert_eq!(papi.wait().unwrap().code(), Some(7));
    assert!(table.any(|line| line.contains("status 7")));
}
