//! Where the report of `papi stat` goes.

use std::fs;
use std::process::Command;

use super::{read_report, stat};
use crate::{Outcome, PROGRAM};

#[test]
fn each_rank_has_its_own_files_and_one_prints() {
    let folder = tempfile::tempdir().unwrap();
    for rank in [0, 12] {
        let mut stat = stat("-o a/run --json all.json --csv sheet", "true");
        stat.current_dir(&folder)
            .env("SLURM_PROCID", rank.to_string());
        assert_eq!(Outcome::of(&mut stat).err.is_empty(), rank > 0);
        let report = read_report(folder.path().join(format!("a/run/rank_{rank:06}.json")));
        assert_eq!(report["rank"], rank);
    }
    let mut names: Vec<_> = folder
        .path()
        .read_dir()
        .unwrap()
        .map(|file| file.unwrap().file_name())
        .collect();
    names.sort();
    assert_eq!(names, ["a", "all.12.json", "all.json", "sheet", "sheet.12"]);
}

#[test]
fn a_file_that_cannot_be_written_is_refused_before_the_run() {
    for (flags, complaint) in [
        (
            "--json /no/such/folder/r.json",
            "cannot write /no/such/folder/r.json",
        ),
        ("--json /dev/fd/999", "cannot write /dev/fd/999"),
        ("--csv /tmp", "is a folder"),
        ("-o /dev/null/run", "cannot make the folder"),
        ("--json - --csv -", "the same file"),
    ] {
        let outcome = Outcome::of(&mut stat(flags, "echo ran"));
        assert_eq!((outcome.status, &*outcome.out), (125, ""), "{flags}");
        assert!(outcome.err.contains(complaint), "{}", outcome.err);
    }
}

#[test]
fn after_a_full_disk_the_values_are_printed_and_kept_elsewhere() {
    for (script, status) in [("true", 125), ("exit 3", 3)] {
        let folder = tempfile::tempdir().unwrap();
        let outcome = Outcome::of(stat("-q --json /dev/full", script).env("TMPDIR", folder.path()));
        assert_eq!(outcome.status, status);
        assert!(outcome.err.contains("No space left") && outcome.err.contains("CPUs busy"));
        let rescued = folder
            .path()
            .read_dir()
            .unwrap()
            .next()
            .unwrap()
            .unwrap()
            .path();
        assert!(outcome.err.contains(rescued.to_str().unwrap()));
        assert_eq!(read_report(rescued)["command"][0], "sh");
    }
}

#[test]
fn a_limit_on_files_is_like_a_full_disk() {
    let folder = tempfile::tempdir().unwrap();
    let mut shell = Command::new("sh");
    shell.args([
        "-c",
        "ulimit -f 0; exec $0 stat -q --json r.json true",
        PROGRAM,
    ]);
    let outcome = Outcome::of(shell.current_dir(&folder));
    assert_eq!(outcome.status, 125);
    assert!(outcome.err.contains("too large") && outcome.err.contains("CPUs busy"));
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn an_earlier_file_stays_until_there_is_a_new_report() {
    let folder = tempfile::tempdir().unwrap();
    let (file, link) = (folder.path().join("r.json"), folder.path().join("link"));
    fs::write(&file, "earlier").unwrap();
    std::os::unix::fs::symlink(&file, &link).unwrap();
    let mut stat = stat("--json link", "cat r.json");
    assert_eq!(Outcome::of(stat.current_dir(&folder)).success(), "earlier");
    assert!(link.is_symlink());
    assert_eq!(read_report(file)["command"][0], "sh");
}
