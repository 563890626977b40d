//! The files of `tests/samples` must open, and mean the same, for ever.

use rpapi_report::{Extent, Style};

use super::*;

const NO_COUNTER: &str =
    "it never got a hardware counter during multiplexing; run for longer, or count fewer events";

fn stored() -> Report {
    serde_json::from_value(read_json(&sample("stat-1.json"))).unwrap()
}

fn written(write: impl Fn(&mut Vec<u8>) -> std::io::Result<()>) -> String {
    let mut text = Vec::new();
    write(&mut text).unwrap();
    String::from_utf8(text).unwrap()
}

#[test]
fn a_report_of_stat_is_written_as_it_was_stored() {
    let text = written(|out| stored().write_json(out));
    // The wording of a sentence is no part of the format.
    let text = text.replace(NO_COUNTER, "it never got a counter");
    let json: Json = serde_json::from_str(&text).unwrap();
    assert_eq!(json, read_json(&sample("stat-1.json")));
}

#[test]
fn the_table_of_stat_marks_what_is_uncertain() {
    let text = written(|out| stored().write_table(out, Style::default(), Extent::default()));
    let line = |first| lines_of(&text, first).remove(0);
    assert_eq!(line("page-faults"), "page-faults 1,000 ± 14.1%");
    assert_eq!(
        line("instructions"),
        "instructions ~4,000,000,000 ± 0.0% estimate, counted 50% of the time"
    );
    assert!(line("MIPS").starts_with("MIPS ~2,000"));
    assert_eq!(line("cycles"), format!("cycles - {NO_COUNTER}"));
    assert_eq!(line("IPC"), "IPC - cycles was not measured");
    assert_eq!(line("step"), "step 10 1.500 600 ~3,000,000,000 ~2,000");
    for note in [
        "PAPI_L3_TCM was not counted",
        "\"main\" never ended",
        "leave out 2 calls of regions that found the table full",
        "(SIGTERM)",
    ] {
        assert!(text.contains(note), "{note}: {text}");
    }
}

#[test]
fn intervals_line_up_under_one_heading() {
    let report = stored();
    let text = written(|out| {
        let mut intervals = report.intervals.iter();
        intervals.try_for_each(|interval| report.write_interval(out, interval, Style::default()))
    });
    let widths: Vec<_> = text.lines().map(str::len).collect();
    assert_eq!(widths, [widths[0]; 3]);
    assert!(lines_of(&text, "2.000")[0].starts_with("2.000 400 ~2,000,000,000 -"));
}

#[test]
fn the_csv_of_stat_has_totals_intervals_and_regions() {
    let records = records(&written(|out| stored().write_csv(out)));
    let values = |name: &str| -> Vec<_> {
        let lines = records.iter().filter(|line| &line[7] == name);
        lines
            .map(|line| [0, 5, 9, 11].map(|field| &line[field]).join(" "))
            .collect()
    };
    let expected = [
        "total  1000 1",
        "interval  700 1",
        "interval  400 1",
        "region main/step 600 1",
    ];
    assert_eq!(values("page-faults"), expected);
    assert_eq!(values("instructions")[3], "region main/step 3000000000 ");
    assert_eq!(values("PAPI_L3_TCM"), ["total   0"]);
}

#[test]
fn a_merged_report_opens_again_and_says_the_same() {
    let (stored, ranks) = (sample("report-1.json"), folder(&imbalanced()));
    assert_eq!(without_failures(merged(ranks.path())), read_json(&stored));
    assert_eq!(merged(&stored), read_json(&stored));
    for flags in [&[][..], &["--csv"]] {
        assert_eq!(output(&stored, flags), output(ranks.path(), flags));
    }
    assert!(output(&stored, &["--html"]).contains("timelines for only 0 of 4 ranks"));
}

#[test]
fn a_comparison_is_written_as_it_was_stored() {
    let runs = ["tests/samples/report-1.json", "tests/samples/stat-1.json"].map(Path::new);
    let (_, text) = run(&runs, &["--diff", "--json"]).unwrap();
    // The wording of a sentence is no part of the format.
    let text = text.replace(
        "The results leave out 2 calls of regions that found the table full",
        "Lost calls of regions that found the table full: 2",
    );
    let mut json: Json = serde_json::from_str(&text).unwrap();
    // The sample has no columns of usage, which are the last.
    let columns = json["columns"].as_array_mut().unwrap();
    columns.retain(|column| column["usage"] != true);
    let count = columns.len();
    for region in json["regions"].as_array_mut().unwrap() {
        region["values"].as_array_mut().unwrap().truncate(count);
    }
    assert_eq!(json, read_json(&sample("diff-1.json")));
}

#[test]
fn members_may_be_reordered_and_unknown() {
    let folder = TempDir::new().unwrap();
    for name in ["stat-1.json", "report-1.json", "papi-7.2.json"] {
        // This sorts the members by name.
        let mut json = read_json(&sample(name));
        json["added_later"] = serde_json::json!([{"format": 1}]);
        let path = folder.path().join(name);
        fs::write(&path, json.to_string()).unwrap();
        let calls = |path: &Path| merged(path)["regions"][1]["values"][0].clone();
        assert_eq!(calls(&path), calls(&sample(name)));
    }
}

#[test]
fn papis_own_files_open() {
    for name in ["papi-7.0.json", "papi-7.2.json"] {
        let regions = &read_json(&sample(name))["threads"]["0"]["regions"];
        let clock = |number: &str| {
            let value = &regions[number]["perf::TASK-CLOCK"];
            let text = value.get("region_value").unwrap_or(value).as_str();
            text.unwrap().parse::<i64>().unwrap()
        };
        let summary = merged(&sample(name));
        assert_eq!(cell(&summary, "inner", "calls")["inclusive"]["total"], 2);
        let outer = cell(&summary, "outer", "perf::TASK-CLOCK");
        assert_eq!(outer["inclusive"]["total"], clock("0"));
        assert_eq!(
            outer["exclusive"]["total"],
            clock("0") - clock("1") - clock("2")
        );
        assert_eq!(summary["columns"][3]["kind"], "level");
    }
}

#[test]
fn regions_read_the_same_whether_or_not_they_look_like_the_one_before() {
    let values = [
        r#""7""#,
        r#""-2""#,
        "0.5",
        r#""1e3""#,
        r#"{"region_value":"4"}"#,
        r#""4000000000000000000""#,
    ];
    let names = [("a", "a"), (r#"\"\u00e9"#, "\"é"), ("", "")];
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("file");
    for (value, expected) in values.into_iter().zip([7.0, -2.0, 0.5, 1e3, 4.0, 4e18]) {
        for (escaped, name) in names {
            let region = |id, name, value| format!(r#""{id}":{{"name":"{name}", "x":{value}}}"#);
            // Enough to cross the end of the first window.
            let usual = |id| region(id, "usual", r#""1""#);
            let regions = (0..200).map(|id| {
                if id == 1 {
                    region(id, escaped, value)
                } else {
                    usual(id)
                }
            });
            let regions = regions.collect::<Vec<_>>().join(",");
            fs::write(&path, super::bad_input::high_level(&regions)).unwrap();
            let summary = merged(&path);
            assert_eq!(cell(&summary, name, "x")["inclusive"]["total"], expected);
            assert_eq!(cell(&summary, "usual", "x")["inclusive"]["total"], 199);
        }
    }
}

fn library_sample(form: &str) -> PathBuf {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../src/highlevel/tests/reports");
    samples.join(form).join("rank_000003.json")
}

#[test]
fn both_forms_of_our_library_give_the_same() {
    let summary = merged(&library_sample("calls"));
    assert_eq!(summary, merged(&library_sample("aggregated")));
    let step = |column| &cell(&summary, "step \"1\"", column)["inclusive"]["total"];
    assert_eq!(step("calls"), 2);
    assert_eq!(step("CPUs used"), 0.5);
    assert_eq!(step("sde:::solver::residual"), 0.25);
}

#[test]
fn a_forked_child_belongs_to_its_rank() {
    let work = TempDir::new().unwrap();
    let folder = work.path().join("papi_hl_output");
    fs::create_dir(&folder).unwrap();
    for name in ["rank_000003.json", "rank_4004322.json"] {
        fs::copy(library_sample("calls"), folder.join(name)).unwrap();
    }
    let summary = merged(work.path());
    assert_eq!(
        [&summary["files"], &summary["ranks"], &summary["threads"]],
        [2, 1, 4]
    );
    assert_eq!(
        cell(&summary, "solve", "calls")["inclusive"]["ranks"]["max"],
        4
    );
}
