//! Which files make a run, and what is made of the times and values of their regions.

use rpapi_highlevel::regions::Timeline;
use serde_json::json;

use super::*;

const SECOND: i64 = 1_000_000_000;

/// A rank of a job of `size` that began at `started`, with one call of `solve`.
fn member(job: &str, size: u32, started: u64, number: u32) -> Report {
    Report {
        job: Some(job.into()),
        job_size: Some(size),
        origin: Some(format!("{started} {number}")),
        started: Some(started),
        started_microseconds: Some(started * 1_000_000),
        ..rank(number, vec![vec![region("solve", None, 1, &[100])]])
    }
}

fn job(name: &str, size: u32, started: u64) -> Vec<Report> {
    Vec::from_iter((0..size).map(|number| member(name, size, started, number)))
}

fn total(summary: &Json, region: &str, column: &str) -> Json {
    cell(summary, region, column)["inclusive"]["total"].clone()
}

fn merged_text(content: impl AsRef<[u8]>) -> Json {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("rank_000000.json"), content).unwrap();
    merged(folder.path())
}

#[test]
fn a_folder_shows_its_newest_run_and_a_file_its_own() {
    // Some launchers give every job the same name.
    for second_name in ["first", "second"] {
        let folder = folder(&[job("first", 4, 1000), job(second_name, 2, 2000)].concat());
        let newest = merged(folder.path());
        assert_eq!(newest["ranks"], 2);
        let note = newest["notes"][0].as_str().unwrap();
        assert!(note.contains("newest of 2") && note.contains("0.json (4 files"));
        for (file, ranks) in [("0.json", 4), ("3.json", 4), ("5.json", 2)] {
            assert_eq!(merged(&folder.path().join(file))["ranks"], ranks, "{file}");
        }
        let some = output(&folder.path().join("0.json"), &["--rank", "1", "--json"]);
        assert_eq!(serde_json::from_str::<Json>(&some).unwrap()["ranks"], 1);
    }
}

#[test]
fn a_missing_last_rank_is_named_and_a_copy_is_no_rank() {
    let folder = folder(&job("job", 4, 1000)[..3]);
    for copy in ["1.json~", "#1.json#", "1 (copy).json"] {
        fs::copy(folder.path().join("1.json"), folder.path().join(copy)).unwrap();
    }
    let summary = merged(folder.path());
    assert_eq!(total(&summary, "solve", "faults"), 300);
    let missing = "There is no report of rank 3: it is missing from these numbers";
    assert_eq!(summary["notes"], json!([missing]));
}

#[test]
fn elapsed_time_follows_from_when_the_calls_ran() {
    let thread = |began: i64| {
        vec![Region {
            timeline: Some(Timeline::of(began * SECOND, (began + 2) * SECOND)),
            ..region("solve", None, 2, &[100])
        }]
    };
    for (beginnings, seconds) in [([0, 0, 0], 2), ([0, 2, 5], 6), ([0, 1, 7], 5)] {
        let threads = [rank(0, beginnings.map(thread).into())];
        let ranks = (0..)
            .zip(beginnings)
            .map(|(n, it)| rank(n, vec![thread(it)]));
        for reports in [threads.into(), Vec::from_iter(ranks)] {
            let summary = merged(folder(&reports).path());
            assert_eq!(total(&summary, "solve", "time"), seconds, "{beginnings:?}");
        }
    }
}

#[test]
fn usage_deviations_and_intervals_are_kept() {
    let stored = sample("stat-1.json");
    let summary = merged(&stored);
    assert_eq!(total(&summary, "", "user time"), 1_500_000_000);
    assert_eq!(total(&summary, "", "peak memory"), 4 << 20);
    let text = output(&stored, &[]);
    assert!(text.contains("14.1%"), "{text}");
    assert!(lines_of(&text, "2.000")[0].starts_with("2.000 400 "));
}

#[test]
fn only_counts_are_added_up() {
    let summary_of = |kind: &str| {
        let call = |id, watts| format!(r#""{id}":{{"name":"step","x":"{watts}"}}"#);
        let text = bad_input::high_level(&[call(0, 200), call(1, 300)].join(","));
        merged_text(text.replace("delta", kind))
    };
    assert_eq!(total(&summary_of("delta"), "step", "x"), 500);
    assert_eq!(total(&summary_of("region-average"), "step", "x"), 250);
    let unknown = summary_of("region-median");
    assert_eq!(total(&unknown, "step", "x"), Json::Null);
    assert!(
        unknown["notes"]
            .to_string()
            .contains("x has an event type that papi does not know")
    );
}

#[test]
fn sorted_keys_and_a_byte_order_mark_change_nothing() {
    let region = |id| format!(r#""{id}":{{"name":"f","parent_region_id":"{}"}}"#, id - 1);
    let clean = bad_input::high_level(&Vec::from_iter((0..12).map(region)).join(","));
    let sorted = serde_json::from_str::<Json>(&clean).unwrap().to_string();
    assert!(sorted.find(r#""10":"#) < sorted.find(r#""2":"#));
    let marked = format!("\u{feff}{clean}");
    let wide = Vec::from_iter(marked.encode_utf16().flat_map(u16::to_le_bytes));
    for content in [sorted.into_bytes(), marked.into_bytes(), wide] {
        assert_eq!(merged_text(content), merged_text(&clean));
    }
}

#[test]
fn the_files_of_papi_6_open() {
    let smooth = json!({"region_count": "5", "cycles": "4000000000", "PAPI_TOT_INS": "12345"});
    let thread = json!({"id": "42", "regions": [{"smooth": smooth}]});
    let summary = merged_text(json!({"cpu in mhz": "2000", "threads": [thread]}).to_string());
    let totals = ["calls", "time", "PAPI_TOT_INS"].map(|it| total(&summary, "smooth", it));
    assert_eq!(totals, [5, 2, 12345]);
}

#[test]
fn a_journal_and_the_reports_of_each_release_give_the_same_counts() {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../src/highlevel/tests");
    let forms = [
        "calls",
        "aggregated",
        "calls-with-run",
        "aggregated-with-run",
    ];
    let folders = forms.map(|form| samples.join("reports").join(form));
    for folder in folders.into_iter().chain([samples.join("journals")]) {
        let summary = merged(&folder);
        let totals = ["calls", "time", "perf::TASK-CLOCK"].map(|it| total(&summary, "solve", it));
        assert_eq!(totals, [2.0, 0.5, 350e6], "{folder:?}");
    }
}
