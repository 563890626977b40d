//! A file that cannot be used is named, adds nothing, and spoils nothing.

use serde_json::json;

use super::*;

/// Why a file with this content is skipped when it is named beside the folder of four ranks.
#[track_caller]
fn reason(content: impl AsRef<[u8]>) -> String {
    let folder = folder(&imbalanced());
    let expected = merged(folder.path());
    let elsewhere = TempDir::new().unwrap();
    let bad = elsewhere.path().join("bad.json");
    fs::write(&bad, content).unwrap();
    let (status, text) = run(&[folder.path(), &bad], &["--json"]).unwrap();
    let summary: Json = serde_json::from_str(&text).unwrap();
    assert_eq!(status, 1);
    assert_eq!(summary["skipped"][0]["file"], bad.to_str().unwrap());
    for member in [
        "files", "ranks", "threads", "notes", "columns", "bins", "regions",
    ] {
        assert_eq!(summary[member], expected[member], "{member}");
    }
    summary["skipped"][0]["reason"].as_str().unwrap().into()
}

pub(crate) fn high_level(regions: &str) -> String {
    let head = r#""papi_version":"7.0.0.0","event_definitions":{"x":{"type":"delta"}}"#;
    format!(r#"{{{head},"threads":{{"0":{{"regions":{{{regions}}}}}}}}}"#)
}

#[test]
fn a_file_may_be_cut_anywhere() {
    for name in ["stat-1.json", "papi-7.2.json"] {
        let whole = fs::read(sample(name)).unwrap();
        let last = whole.trim_ascii_end().len() - 1;
        for length in (1..last).step_by(53).chain([last]) {
            assert_eq!(
                reason(&whole[..length]),
                "it is truncated",
                "{name} at {length}"
            );
        }
    }
    assert_eq!(reason(""), "it is empty");
}

#[test]
fn foreign_files_are_told_by_their_content() {
    let nested = format!("{{\"a\":{}{}}}", "[".repeat(100_000), "]".repeat(100_000));
    for content in [
        "\x7fELF",
        "[1]",
        "{}",
        "{\\rtf1}",
        r#"{"format":"other","version":1}"#,
        &nested,
    ] {
        assert!(reason(content).starts_with("it is not from papi"));
    }
    assert!(reason(fs::read(sample("report-1.json")).unwrap()).contains("opened alone"));
}

#[test]
fn a_newer_version_of_any_format_is_refused() {
    let formats = ["stat", "report", "profile", "merged-profile"];
    let heads = formats.map(|name| format!(r#""format":"papi-{name}""#));
    for head in heads
        .into_iter()
        .chain([r#""papi_version":"7.2.0.0""#.into()])
    {
        let complaint = "its format has version 2, and this papi reads up to 1; use a newer one";
        assert_eq!(reason(format!(r#"{{{head},"version":2}}"#)), complaint);
    }
}

#[test]
fn a_damaged_file_is_skipped_whole() {
    let good = r#""0":{"name":"good","parent_region_id":"-1","x":"1"}"#;
    for (bad, problem) in [
        (
            r#""1":{"name":"a","parent_region_id":"1"}"#,
            "lacks its parent",
        ),
        (
            r#""0":{"name":"a","parent_region_id":"-1"}"#,
            "out of order",
        ),
        (r#""1":{"name":"a","x":"many"}"#, "expected a number"),
        (
            r#""1":{"name":"un"escaped"}"#,
            "it is damaged: expected `,` or `}` at line 1 column 165",
        ),
        (r#""1":{"x":"1"}"#, "missing field `name`"),
    ] {
        let reason = reason(high_level(&format!("{good},{bad}")));
        assert!(reason.contains(problem), "{reason}");
    }
    assert!(reason(high_level(good).repeat(2)).contains("something follows"));

    let changed = |pointer: &str, value: Json| {
        let mut json = read_json(&sample("stat-1.json"));
        json["host"] = "the last".into();
        *json.pointer_mut(pointer).unwrap() = value;
        reason(json.to_string())
    };
    assert!(
        changed("/processes/0/threads/0/regions/1/parent", json!(1)).contains("before its parent")
    );
    assert!(changed("/events/0/name", json!("cycles")).contains("two events"));
    assert!(changed("/events/3/name", json!("faults")).contains("different unit or meaning"));
}

#[test]
fn the_limits_are_as_stated() {
    let nested = |depth: i32| {
        let region = |id| format!(r#""{id}":{{"name":"f","parent_region_id":"{}"}}"#, id - 1);
        high_level(&(0..depth).map(region).collect::<Vec<_>>().join(","))
    };
    let too_deep = "its regions nest deeper than the limit of 4096";
    assert_eq!(reason(nested(4097)), too_deep);
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("deep");
    fs::write(&path, nested(4096)).unwrap();
    assert_eq!(
        lines_of(&output(&path, &["--all"]), "[4095]"),
        ["[4095] f 1"]
    );

    fs::copy(sample("stat-1.json"), &path).unwrap();
    let huge = File::options().write(true).open(&path).unwrap();
    huge.set_len((256 << 20) + 1).unwrap();
    let (_, text) = run(&[&path, &sample("stat-1.json")], &["--json"]).unwrap();
    assert!(text.contains("larger than the limit of 256 MiB"));
}

#[test]
fn a_damaged_merged_report_is_refused() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("merged.json");
    for (pointer, value) in [
        ("/regions/1/parent", json!(2)),
        ("/regions/2/values", json!([])),
        ("/bins", json!([])),
    ] {
        let mut json = read_json(&sample("report-1.json"));
        *json.pointer_mut(pointer).unwrap() = value;
        fs::write(&path, json.to_string()).unwrap();
        assert!(run(&[&path], &[]).is_err(), "{pointer}");
    }
}

#[test]
fn nothing_to_read_is_an_error() {
    let empty = TempDir::new().unwrap();
    for path in [empty.path(), &empty.path().join("absent")] {
        let error = run(&[path], &[]).unwrap_err().to_string();
        assert!(error.contains("nothing to report"));
    }
}
