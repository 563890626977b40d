//! The files that `papi report` reads.

use std::path::Path;

use rpapi_report::Report;
use rpapi_report::profile::Profile;

use crate::outputs::{check_csv, check_html, json, report, text};
use crate::put;

const OTHER_REPORT: &str = include_str!("../../utils/report/tests/samples/stat-1.json");
const OTHER_PROFILE: &str = include_str!("../../utils/report/tests/samples/profile-1.json");

/// Reports of `papi stat`, of `PAPI_hl_*` and of `papi report`. The merged JSON reads back equal.
pub fn reports(input: &[u8]) -> bool {
    if serde_json::from_slice::<Profile>(input).is_ok() {
        return false;
    }
    let file = put("input", input);
    let merged = report(&[&file], &["--json"]).ok();
    // A key means the same if it is written with an escape.
    let escaped = put("escaped", replaced(input, br#""name""#, br#""n\u0061me""#));
    assert_eq!(report(&[&escaped], &["--json"]).ok(), merged);
    let Some(merged) = merged else { return false };

    let stored = put("stored", &merged);
    assert_eq!(report(&[&stored], &["--json"]).unwrap(), merged);
    check_outputs(&stored);
    text(&[&file], &["--exclusive"]);

    // A copy of the input would be left out.
    let other = put("other", OTHER_REPORT.replace("node7", "another host"));
    if let Ok(both) = report(&[&file, &other], &["--json"]) {
        assert_eq!(json(&both)["files"], 2);
    }
    if let Ok(difference) = report(&[&stored, &other], &["--diff", "--csv"]) {
        check_csv(&difference);
        text(&[&stored, &other], &["--diff"]);
    }
    if let Ok(report) = serde_json::from_slice::<Report>(input) {
        let mut written = Vec::new();
        report.write_json(&mut written).unwrap();
        assert_eq!(serde_json::from_slice::<Report>(&written).unwrap(), report);
    }
    true
}

/// Profiles of `papi record` and of `papi report`. Merging loses nothing, and its JSON reads back equal.
pub fn profiles(input: &[u8]) -> bool {
    let Ok(profile) = serde_json::from_slice::<Profile>(input) else {
        return false;
    };
    // The target `system` has the programs' files.
    if (profile.modules.iter()).any(|module| Path::new(&module.path).exists()) {
        return false;
    }
    let file = put("input", input);
    // The flag has anything but a profile refused.
    let Ok(merged) = report(&[&file], &["--lines", "--json"]) else {
        return false;
    };
    let stored = put("stored", &merged);
    let [once, twice] = [merged, report(&[&stored], &["--json"]).unwrap()]
        .map(|text| serde_json::from_str::<Profile>(&text).unwrap());
    assert_eq!(sums(&once), sums(&profile));
    assert_eq!(sums(&twice), sums(&profile));
    // Merging leaves out the frames of start-up, and can find more of them in its own result.
    if twice.nodes.len() == once.nodes.len() {
        assert_eq!((twice.nodes, twice.sites), (once.nodes, once.sites));
    }

    let value = |line: &str| line.rsplit_once(' ').unwrap().1.parse::<u64>().unwrap();
    let folded: u64 = text(&[&file], &["--folded"]).lines().map(value).sum();
    assert_eq!(folded, sums(&profile)[0]);
    check_outputs(&file);
    text(&[&file], &["--view=bottom-up", "--threshold=0", "--lines"]);
    report(&[&file], &["--pprof=/dev/null"]).unwrap();

    let other = put("other", OTHER_PROFILE);
    if report(&[&file, &other], &["--json"]).is_ok() {
        text(&[&file, &other], &[]);
    }
    if let Ok(difference) = report(&[&file, &other], &["--diff", "--csv"]) {
        check_csv(&difference);
        text(&[&file, &other], &["--diff"]);
    }
    true
}

fn check_outputs(file: &Path) {
    text(&[file], &[]);
    check_csv(&report(&[file], &["--csv"]).unwrap());
    check_html(&report(&[file], &["--html"]).unwrap());
}

/// Of each metric.
pub(crate) fn sums(profile: &Profile) -> Vec<u64> {
    let sum = |metric| {
        let nodes = profile.nodes.iter();
        nodes.filter_map(|node| node.values.get(metric)).sum()
    };
    (0..profile.metrics.len()).map(sum).collect()
}

fn replaced(mut bytes: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let mut result = Vec::new();
    while let Some(at) = bytes.windows(old.len()).position(|part| part == old) {
        result.extend([&bytes[..at], new].concat());
        bytes = &bytes[at + old.len()..];
    }
    [&result, bytes].concat()
}
