//! What the numbers of a merge mean.

use rpapi_report::Meaning;
use serde_json::json;

use super::*;

#[test]
fn an_imbalance_shows_where_it_is() {
    let summary = merged(folder(&imbalanced()).path());
    let solve = cell(&summary, "solve", "faults");
    assert_eq!(solve["inclusive"]["total"], 800);
    assert_eq!(solve["inclusive"]["by_rank"], json!([100, 100, 500, 100]));
    assert_eq!(
        solve["inclusive"]["ranks"],
        json!({"count": 4, "sum": 800, "min": 100, "mean": 200, "max": 500, "imbalance": 1.5,
               "min_rank": 0, "max_rank": 2})
    );
    let main = cell(&summary, "main", "faults");
    assert_eq!(main["inclusive"]["total"], 840);
    assert_eq!(main["exclusive"]["total"], 40);
    assert_eq!(main["exclusive"]["ranks"]["imbalance"], 0);
    assert_eq!(cell(&summary, "main", "rate")["exclusive"]["total"], 40);
    assert_eq!(cell(&summary, "", "faults")["inclusive"]["total"], 4000);
}

#[test]
fn threads_add_their_counts_and_share_their_time() {
    let threads = vec![
        vec![region("loop", None, 2, &[30])],
        vec![region("loop", None, 4, &[10])],
    ];
    let summary = merged(folder(&[rank(0, threads)]).path());
    let value = |column| &cell(&summary, "loop", column)["inclusive"];
    let totals = ["calls", "time", "faults", "rate"].map(|column| &value(column)["total"]);
    assert_eq!(totals, [2, 4, 40, 10]);
    assert_eq!(value("faults")["threads"]["imbalance"], 0.5);
    assert_eq!(value("rate")["threads"]["max"], 15);
}

#[test]
fn a_host_counts_once_and_a_level_is_averaged() {
    let report = |(number, host, joules, degrees)| Report {
        host: String::from(host),
        events: vec![
            Event {
                node_wide: true,
                ..event("energy")
            },
            Event {
                meaning: Meaning::Gauge,
                ..event("heat")
            },
        ],
        ..rank(
            number,
            vec![vec![region("all", None, 1, &[joules, degrees])]; 2],
        )
    };
    let ranks = [(0, "a", 100, 40), (1, "b", 30, 70), (2, "a", 99, 40)].map(report);
    let summary = merged(folder(&ranks).path());
    assert_eq!(summary["hosts"], 2);
    let energy = &cell(&summary, "all", "energy")["inclusive"];
    assert_eq!(energy["total"], 130);
    assert_eq!(energy["by_rank"], json!([100, 30, 99]));
    let heat = cell(&summary, "all", "heat");
    assert_eq!(heat["inclusive"]["total"], 50);
    assert!(heat["exclusive"].is_null());
}

#[test]
fn threads_that_watch_one_counter_of_their_process_count_it_once() {
    for (component, process_wide) in [("sde", false), ("plugin", true)] {
        let mut report = rank(0, vec![vec![region("loop", None, 1, &[30])]; 2]);
        report.events[0].component = component.into();
        report.events[0].process_wide = process_wide;
        report.processes.push(report.processes[0].clone());
        let summary = merged(folder(&[report]).path());
        assert_eq!(cell(&summary, "loop", "faults")["inclusive"]["total"], 60);
    }
}

#[test]
fn ranks_may_differ_in_their_regions_and_events() {
    let first = rank(
        0,
        vec![vec![
            region("both", None, 1, &[1]),
            region("io", None, 1, &[7]),
        ]],
    );
    let second = Report {
        events: vec![event("launches"), event("faults")],
        ..rank(1, vec![vec![region("both", None, 1, &[50, 2])]])
    };
    let summary = merged(folder(&[first, second]).path());
    assert_eq!(cell(&summary, "both", "faults")["inclusive"]["total"], 3);
    assert_eq!(cell(&summary, "both", "rate")["inclusive"]["total"], 3);
    assert_eq!(
        cell(&summary, "io", "faults")["inclusive"]["by_rank"],
        json!([7, null])
    );
    let launches = &cell(&summary, "both", "launches")["inclusive"];
    assert!(launches["total"].is_null());
    assert_eq!(
        [&launches["ranks"]["count"], &launches["ranks"]["max"]],
        [1, 50]
    );
}

#[test]
fn an_exclusive_value_that_cannot_be_known_is_left_out() {
    let killed = |calls| Region {
        calls,
        unfinished: 1,
        ..region("killed", None, 9, &[90])
    };
    for parent in [killed(0), killed(1), region("killed", None, 1, &[5])] {
        let folder = folder(&[rank(
            0,
            vec![vec![parent, region("step", Some(0), 2, &[20])]],
        )]);
        let summary = merged(folder.path());
        assert!(cell(&summary, "killed", "faults")["exclusive"].is_null());
        assert_eq!(cell(&summary, "step", "faults")["exclusive"]["total"], 20);
    }
}

#[test]
fn a_metric_can_be_added_and_is_undefined_where_it_divides_by_zero() {
    let folder = folder(&imbalanced());
    let text = output(folder.path(), &["-m", "odd = calls/(faults-100)", "--json"]);
    let summary = serde_json::from_str(&text).unwrap();
    let odd = &cell(&summary, "solve", "odd")["inclusive"];
    assert_eq!(odd["by_rank"], json!([null, null, 0.0025, null]));
    let error = run(&[folder.path()], &["-m", "x = flops / time"]).unwrap_err();
    assert!(
        error
            .to_string()
            .starts_with("the metric x: the formula has \"flops\""),
        "{error}"
    );
}

#[test]
fn missing_and_repeated_ranks_are_pointed_out() {
    let notes = |ranks: &[u32]| {
        let reports: Vec<_> = ranks.iter().map(|&number| rank(number, vec![])).collect();
        merged(folder(&reports).path())["notes"].to_string()
    };
    assert_eq!(notes(&[1, 0, 2]), "[]");
    assert!(notes(&[0, 2, 5]).contains("no report of rank 1, nor of 2 more"));
    assert!(notes(&[0, 1, 1]).contains("Several files are of rank 1"));
}

#[test]
fn a_file_from_before_the_run_is_pointed_out() {
    const START: u64 = 1_700_000_000;
    let notes = |written: [u64; 3]| {
        let started = |number: u32| Report {
            started: Some(written[number as usize].min(START)),
            ..rank(number, vec![])
        };
        let folder = folder(&[0, 1, 2].map(started));
        for (number, seconds) in written.into_iter().enumerate() {
            let file = File::open(folder.path().join(format!("{number}.json"))).unwrap();
            let time = std::time::UNIX_EPOCH + std::time::Duration::from_secs(seconds);
            file.set_modified(time).unwrap();
        }
        merged(folder.path())["notes"].to_string()
    };
    assert_eq!(notes([START + 5, START + 86_400, START - 60]), "[]");
    assert!(notes([START, START, START - 61]).contains("file of rank 2 was written before"));
}

#[test]
fn a_file_that_is_named_twice_counts_once() {
    let folder = folder(&imbalanced());
    let (_, text) = run(&[folder.path(), &folder.path().join("2.json")], &[]).unwrap();
    assert!(
        text.starts_with("./app: 4 ranks, 4 threads, 1 host\n"),
        "{text}"
    );
}

#[test]
fn many_values_share_bins_that_keep_the_extremes() {
    let report = |number: u32| {
        let faults = if number == 37 { 9 } else { 1 };
        let count = if number == 60 { 1300 } else { 1 };
        let regions = (0..count).map(|index| region(&format!("r{index}"), None, 1, &[faults]));
        rank(number, vec![regions.collect()])
    };
    let summary = merged(folder(&(0..64).map(report).collect::<Vec<_>>()).path());
    assert_eq!(
        summary["bins"][9],
        json!({"first": 36, "last": 39, "ranks": 4})
    );
    let points = &cell(&summary, "r0", "faults")["inclusive"]["by_rank"];
    assert_eq!([&points[8], &points[9]], [&json!(1), &json!([1, 3, 9])]);
}
