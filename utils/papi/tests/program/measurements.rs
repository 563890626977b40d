//! The utilities that count and time. No test here depends on how fast anything is.

use std::fs;

use crate::{Outcome, after, command, require_counting, run};

fn numbers(text: &str, label: &str) -> Vec<f64> {
    let values = after(text, label).into_iter();
    values.map(|value| value.parse().unwrap()).collect()
}

#[test]
fn command_line_counts_what_it_can_and_explains_the_rest() {
    require_counting();
    let output = run("papi_command_line perf::TASK-CLOCK nonsense perf::FAULTS").success();
    let added = ["perf::TASK-CLOCK", "perf::FAULTS"];
    assert_eq!(after(&output, "Successfully added:"), added);
    assert_eq!(after(&output, "Failed adding:"), ["nonsense"]);
    assert!(after(&output, "because:")[0].contains("papi list"));
    assert!(after(&output, "perf::TASK-CLOCK :")[0].ends_with(" ns"));
    // The work touches 16 MiB, in pages of at least 4 KiB.
    assert!((1.0..4200.0).contains(&numbers(&output, "perf::FAULTS :")[0]));
}

#[test]
fn command_line_without_events_says_where_to_find_some() {
    for line in ["papi_command_line", "papi_command_line nonsense"] {
        let output = run(line).success();
        assert!(output.contains("No events specified!\npapi_avail -a"));
    }
}

#[test]
fn cost_accounts_for_every_iteration() {
    require_counting();
    let output = run("papi_cost -t 40 -b 7 -d -s -p TESTS_QUIET").success();
    let reports: Vec<_> = output.split("Total cost for ").skip(1).collect();
    let calls = ["start/stop", "read", "read_ts", "accum", "reset"];
    assert!(reports.len() > calls.len());
    for (report, call) in reports[1..].iter().zip(calls) {
        assert!(report.starts_with(&format!("PAPI_{call} (2 counters) over 40 iterations")));
        let ranks = ["min", "25%", "50%", "75%", "99%", "max"];
        let ranks = ranks.map(|rank| numbers(report, &format!("{rank} cycles   :"))[0]);
        assert!(ranks.is_sorted() && ranks[5] > 0.0, "{report}");
        assert!((ranks[0]..=ranks[5]).contains(&numbers(report, "mean cycles  :")[0]));
        assert!(report.contains("Standard Deviations Above the Mean"));
        assert_eq!(report.matches('*').count(), 40, "{report}");
    }
    let plain = run("papi_cost -t 1").success();
    assert!(!plain.contains(['*', '%', '#']) && !plain.contains("NaN"));
}

#[test]
fn multiplex_cost_writes_a_row_for_each_size() {
    require_counting();
    let folder = tempfile::tempdir().unwrap();
    let in_folder = |line| Outcome::of(command(line).current_dir(&folder));
    in_folder("papi_multiplex_cost -t 5 -m 2 -x 4 -s").success();
    // A run that is refused leaves those results alone.
    let refused = in_folder("papi_multiplex_cost -t 5 -m 60000 -x 60000");
    assert_eq!(refused.status, 1);
    assert!(refused.err.contains("lower -m"), "{}", refused.err);

    for name in ["startstop", "read", "read_ts", "accum", "reset"] {
        let table = fs::read_to_string(folder.path().join(format!("papi_{name}.dat"))).unwrap();
        let rows = table.lines().filter(|line| !line.starts_with('#'));
        let sizes = rows.map(|row| {
            let row = Vec::from_iter(row.split('\t').map(|v| v.trim().parse::<f64>().unwrap()));
            assert!(row.len() == 9 && row[2] > 0.0 && (row[1]..=row[2]).contains(&row[3]));
            row[0]
        });
        assert_eq!(Vec::from_iter(sizes), [2.0, 3.0, 4.0]);
    }
}

#[test]
fn multiplex_cost_names_a_file_that_it_cannot_create() {
    require_counting();
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("papi_read.dat")).unwrap();
    let outcome = Outcome::of(command("papi_multiplex_cost").current_dir(&folder));
    assert_eq!(outcome.status, 1);
    assert!(outcome.err.contains("cannot create papi_read.dat"));
}

#[test]
fn clockres_reports_four_clocks_that_advance() {
    let output = run("papi_clockres").success();
    for clock in ["real_cyc", "real_usec", "virt_cyc", "virt_usec"] {
        let figures = after(&output, &format!("PAPI_get_{clock} :"))[0].replace('<', " ");
        let figures = figures.split_whitespace().map(|v| v.parse().unwrap());
        let [latency, resolution]: [f64; 2] = Vec::from_iter(figures).try_into().unwrap();
        assert!(0.0 < latency && latency <= resolution, "{output}");
    }
}
