//! `papi list` and `papi doctor`.

use super::{report_of, total};
use crate::{Outcome, command, require_counting, run};

fn names(pattern: &str) -> Vec<String> {
    let list = run(&format!("list {pattern}")).success();
    assert!(
        list.lines().all(|line| line.split('\t').count() == 4),
        "{list}"
    );
    list.lines()
        .filter_map(|line| Some(line.split('\t').next()?.into()))
        .collect()
}

#[test]
fn what_the_list_finds_can_be_counted() {
    require_counting();
    let found = names("M*OR-FAULTS");
    assert_eq!(found, ["minor-faults", "major-faults"]);
    assert!(
        total(
            &report_of(&format!("-e {}", found.join(",")), "true"),
            "minor-faults"
        ) > 0.0
    );
    assert!(names("served*memory").contains(&found[0]));
    assert!(names("group").contains(&"energy".into()));
}

#[test]
fn a_search_without_a_match_fails_and_says_why() {
    for (pattern, complaint) in [
        ("nonsense", "papi doctor"),
        ("PAPI_TLB_SD", "as for PAPI_TLB_SD"),
    ] {
        let outcome = run(&format!("list {pattern}"));
        assert_eq!((outcome.status, &*outcome.out), (1, ""));
        assert!(outcome.err.contains(complaint), "{}", outcome.err);
    }
}

#[test]
fn the_doctor_gives_the_cause_and_the_remedy() {
    let verdict = |outcome: &Outcome, subject: &str| {
        let line = outcome
            .out
            .lines()
            .find_map(|line| line.trim().strip_prefix(subject));
        line.unwrap().trim().to_owned()
    };
    let ill = Outcome::of(command("doctor").env("PAPI_DISABLE_COMPONENTS", "perf_event"));
    assert_eq!(ill.status, 1);
    assert!(
        verdict(&ill, "Programs").starts_with("no ")
            && verdict(&ill, "Programs").contains("remove it there")
    );
    assert!(verdict(&ill, "Resource usage").starts_with("yes "));
    require_counting();
    let well = run("doctor");
    assert_eq!(well.status, 0);
    assert!(verdict(&well, "Programs").starts_with("yes "));
    assert!(!verdict(&well, "Tracepoints").contains("no such event"));
    assert!(!well.out.contains("KVMKVM"), "{}", well.out);
}

#[test]
fn colour_is_for_terminals_and_no_color_wins() {
    for line in ["doctor", "--help"] {
        let has_colour = |variables: &[(&str, &str)]| {
            let mut papi = command(line);
            Outcome::of(papi.env_clear().envs(variables.iter().copied()))
                .out
                .contains('\x1b')
        };
        assert!(!has_colour(&[("TERM", "xterm")]));
        assert!(has_colour(&[("CLICOLOR_FORCE", "1")]));
        assert!(!has_colour(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
    }
}
