//! Names, help, bad arguments, and outputs that cannot be written.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use crate::{Outcome, PROGRAM, command, run};

fn names() -> Vec<String> {
    let list = run("--utilities").success();
    list.lines().map(String::from).collect()
}

#[test]
fn a_link_runs_the_utility_of_its_name() {
    let folder = tempfile::tempdir().unwrap();
    let link = folder.path().join("papi_version");
    std::os::unix::fs::symlink(PROGRAM, &link).unwrap();
    let output = Outcome::of(&mut Command::new(&link)).success();
    assert_eq!(output, "PAPI Version: 7.2.0.0\n");
    // The name of another utility is then only an argument.
    assert_eq!(Outcome::of(Command::new(link).arg("papi_avail")).status, 1);
}

#[test]
fn the_program_says_how_to_name_a_utility() {
    assert_eq!(names().len(), 14);
    assert!(run("--help").success().contains("--utilities"));
    for line in ["", "papi_nothing", "--utilities list"] {
        let outcome = run(line);
        assert_eq!((outcome.status, outcome.out.as_str()), (2, ""), "{line}");
        assert!(outcome.err.contains("--help"), "{}", outcome.err);
    }
}

#[test]
fn help_ends_as_papis_does() {
    let succeeding = "clockres error_codes mem_info multiplex_cost version xml_event_info";
    for name in names() {
        let succeeds = succeeding.split(' ').any(|end| name[5..] == *end);
        for flag in ["-h", "--help"] {
            let outcome = run(&format!("{name} {flag}"));
            assert_eq!(outcome.status, i32::from(!succeeds), "{name}");
            assert!(outcome.out.contains(&format!("Usage: {name}")), "{name}");
        }
    }
}

#[test]
fn every_utility_refuses_an_unknown_flag() {
    for name in names() {
        let outcome = run(&format!("{name} --nonsense"));
        assert_eq!((outcome.status, outcome.out.as_str()), (1, ""), "{name}");
        assert!(outcome.err.contains("--nonsense"), "{}", outcome.err);
    }
}

#[test]
fn bad_arguments_are_named_before_any_work() {
    let folder = tempfile::tempdir().unwrap();
    for (line, complaint) in [
        ("papi_avail -e", "EVENTNAME"),
        ("papi_avail --json -e nonsense", "nonsense"),
        ("papi_native_avail -i", "TEXT"),
        ("papi_native_avail --json -e nonsense", "nonsense"),
        ("papi_cost -t 0", "1..=100000000"),
        ("papi_cost -t 100000001", "1..=100000000"),
        ("papi_cost -t many", "many"),
        ("papi_cost -b 0", "1..=100000"),
        ("papi_multiplex_cost -m 3 -x 2", "raise -x"),
        ("papi_multiplex_cost -m 0", "1..=65535"),
        ("papi_multiplex_cost -k", "-k leaves no test"),
        ("papi_event_chooser", "Usage"),
        ("papi_event_chooser PRESET", "EVENTNAME"),
        ("papi_event_chooser BOTH PAPI_TOT_INS", "NATIVE, PRESET"),
        ("papi_xml_event_info -c 64", "papi_component_avail"),
        ("papi_xml_event_info nonsense", "nonsense"),
    ] {
        let outcome = Outcome::of(command(line).current_dir(&folder));
        assert_eq!((outcome.status, outcome.out.as_str()), (1, ""), "{line}");
        assert!(outcome.err.contains(complaint), "{line}: {}", outcome.err);
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn odd_names_are_refused() {
    let long = "x".repeat(100_000);
    for name in [&b""[..], b"\xff", b"a\nb", long.as_bytes()] {
        let outcome = Outcome::of(command("papi_native_avail -e").arg(OsStr::from_bytes(name)));
        assert_eq!(outcome.status, 1);
        assert!(!outcome.out.contains("a\nb"));
    }
}

#[test]
fn a_closed_pipe_ends_a_utility_quietly() {
    for (line, status) in [
        ("papi_avail -d", 0),
        ("papi_avail --json", 0),
        ("papi_clockres", 0),
        ("papi_version", 0),
        ("papi_xml_event_info", 0),
        ("papi_native_avail -e nonsense", 1),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let outcome = Outcome::of(command(line).stdout(writer));
        let complaints = outcome.err.lines().filter(|l| !l.starts_with("Note: "));
        assert_eq!(complaints.count(), 0, "{line}: {}", outcome.err);
        assert_eq!(outcome.status, status, "{line}");
    }
}

#[test]
fn a_full_disk_is_an_error() {
    for line in ["papi_version", "papi_avail --json"] {
        let outcome = Outcome::of(command(line).stdout(File::create("/dev/full").unwrap()));
        assert_eq!(outcome.status, 1);
        assert!(outcome.err.contains("No space left"), "{}", outcome.err);
    }
}
