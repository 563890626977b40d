//! Profiles whose values are known. `ctests/suites/profiles.bats` has those of real programs.

use serde_json::json;

use super::*;

const RANK: &str = "profile-1.json";
/// `main` calls `visit` and `walk`, which calls itself directly and through `visit`.
const MERGED: &str = "merged-profile-1.json";

/// The rows of the table whose title ends with `title`, with single spaces.
fn rows(text: &str, title: &str) -> Vec<String> {
    let lines = text.lines().skip_while(|line| !line.ends_with(title));
    let lines = lines.skip(2).take_while(|line| !line.is_empty());
    lines_of(&lines.collect::<Vec<_>>().join("\n"), "")
}

/// A folder of copies of [`RANK`], numbered as ranks and then changed.
fn ranks(changes: &[&dyn Fn(&mut Json)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (rank, change) in changes.iter().enumerate() {
        let mut profile = read_json(&sample(RANK));
        profile["rank"] = rank.into();
        change(&mut profile);
        fs::write(
            folder.path().join(format!("{rank}.json")),
            profile.to_string(),
        )
        .unwrap();
    }
    folder
}

#[test]
fn the_samples_are_what_we_write() {
    for name in [RANK, MERGED] {
        let stored = read_json(&sample(name));
        let profile: rpapi_report::profile::Profile =
            serde_json::from_value(stored.clone()).unwrap();
        let mut written = Vec::new();
        profile.write_json(&mut written).unwrap();
        assert_eq!(serde_json::from_slice::<Json>(&written).unwrap(), stored);
    }
    assert_eq!(
        without_failures(merged(&sample(MERGED))),
        read_json(&sample(MERGED))
    );
}

#[test]
fn folded_stacks_hold_one_metric_and_keep_names_whole() {
    let folded = |flags: &[&str]| output(&sample(RANK), flags);
    let expected = "app+0x1000 10000000\n\
        app+0x1000;<omp barrier> 20000000\n\
        app+0x1000;axpy<double> 70000000\n";
    assert_eq!(folded(&["--folded"]), expected);
    let expected = [
        r#"app+0x1000;<array </script><img src=x onerror="window.ran=1">:\n\u{1b}[2J> 24"#,
        "app+0x1000;<array density> 8000000",
    ];
    assert_eq!(
        Vec::from_iter(folded(&["--folded", "-m", "moved"]).lines()),
        expected
    );
}

#[test]
fn the_text_has_arrays_losses_and_notes() {
    let text = output(&sample(RANK), &[]);
    let arrays = rows(&text, "moved: 8,000,024 bytes, by array");
    assert_eq!(arrays[0], "8,000,000 100.0% <array density>");
    assert!(arrays[1].starts_with("24 0.0% <array </script>"), "{text}");
    assert_eq!(
        rows(&text, "100.000 ms, flat")[0],
        "70.000 70.0% 70.000 70.0% GPU axpy<double>"
    );
    for note in [
        "The results leave out 3 samples that came too late",
        "<b>A note</b>",
        "The command was killed by signal 11 (SIGSEGV)",
        "/nonexistent/app is gone, so its functions are shown as FILE+OFFSET",
    ] {
        assert!(text.lines().any(|line| line == note), "{note}: {text}");
    }
    assert!(!text.contains('\x1b') && !text.contains("libc"), "{text}");
}

#[test]
fn recursion_counts_once_in_each_view() {
    let text = output(&sample(MERGED), &["--view", "flat,top-down,bottom-up"]);
    let flat = [
        "80 80.0% 95 95.0% app visit",
        "20 20.0% 70 70.0% app walk",
        "- 100 100.0% app main",
    ];
    assert_eq!(rows(&text, "flat"), flat);
    let top_down = [
        "100 100.0% - app main",
        "70 70.0% 1 1.0% app walk",
        "69 69.0% 4 4.0% app walk",
        "65 65.0% 50 50.0% app visit",
        "15 15.0% 15 15.0% app walk",
        "30 30.0% 30 30.0% app visit",
    ];
    assert_eq!(rows(&text, "top-down"), top_down);
    let bottom_up = "
    80  80.0%  app  visit
    50  50.0%  app    walk
    50  50.0%  app      main
    30  30.0%  app    main
    20  20.0%  app  walk
    15  15.0%  app    visit
    15  15.0%  app      walk
    15  15.0%  app        main
     5   5.0%  app    main
";
    assert!(text.contains(bottom_up), "{text}");
}

#[test]
fn lines_and_the_threshold_choose_the_rows() {
    let text = output(&sample(MERGED), &["--lines", "--threshold", "71%"]);
    let flat = [
        "70 70.0% 85 85.0% app visit at app.c:10",
        "- 100 100.0% app main at app.c:30",
    ];
    assert_eq!(rows(&text, "flat"), flat);
    assert_eq!(rows(&text, "top-down").len(), 1);
}

#[test]
fn ranks_are_matched_by_the_names_of_metrics_and_frames() {
    let reordered = |profile: &mut Json| {
        profile["metrics"].as_array_mut().unwrap().reverse();
        profile["modules"].as_array_mut().unwrap().reverse();
        profile["nodes"] = json!([
            {"frame": {"code": [0, 4096]}},
            {"parent": 0, "frame": {"kernel": "_Z4axpyIdEvPT_"}, "values": [0, 190000000]},
        ]);
    };
    let renamed = |profile: &mut Json| profile["metrics"][1]["name"] = "other".into();
    let folder = ranks(&[&|_| {}, &reordered, &renamed]);
    let text = output(folder.path(), &[]);
    let top_down = [
        "390.000 100.0% 20.000 5.1% 100.000 130.000 190.000 1 app app+0x1000",
        "330.000 84.6% 330.000 84.6% 70.000 110.000 190.000 1 GPU axpy<double>",
        "40.000 10.3% 40.000 10.3% 0.000 13.333 20.000 0 <omp barrier>",
    ];
    assert_eq!(rows(&text, "390.000 ms, top-down"), top_down);
    assert!(
        text.contains("Only 2 of 3 ranks measured moved\n"),
        "{text}"
    );
    assert!(
        text.contains("leave out 9 samples that came too late\n"),
        "{text}"
    );

    let csv = records(&output(folder.path(), &["--csv", "-m", "moved"]));
    let density = "moved,bytes,array,density,,,,2,8000000,0,4000000,8000000,0";
    assert_eq!(Vec::from_iter(csv[0].iter().take(13)).join(","), density);

    // The result may lie among the ranks' files, and opens again.
    let kept = folder.path().join("all.json");
    let folded = output(folder.path(), &["--folded"]);
    for _ in 0..2 {
        output(folder.path(), &["--json", kept.to_str().unwrap()]);
    }
    assert_eq!(output(&kept, &["--folded"]), folded);
    assert_eq!(run(&[folder.path()], &["--folded"]).unwrap(), (1, folded));
}

#[test]
fn runs_are_compared_by_function() {
    let folder = TempDir::new().unwrap();
    let mut later = read_json(&sample(MERGED));
    later["nodes"][3]["values"][0] = 10.into();
    for site in later["sites"].as_array_mut().unwrap() {
        site["module"] = "app-2".into();
    }
    let path = folder.path().join("later.json");
    fs::write(&path, later.to_string()).unwrap();
    let diff = |flags: &[&str]| run(&[&sample(MERGED), &path], flags).unwrap().1;
    let expected = [
        "100 60 -40.0% (whole run)",
        "80 40 -50.0% 95 55 -42.1% app visit",
        "0 0 100 60 -40.0% app main",
        "20 20 70 30 -57.1% app walk",
    ];
    assert_eq!(rows(&diff(&["--diff"]), "faults"), expected);
    let csv = records(&diff(&["--diff", "--csv"]));
    assert_eq!(
        Vec::from_iter(csv[0].iter().skip(7)),
        ["80", "40", "95", "55"]
    );
}

#[test]
fn an_absurd_file_is_skipped_whole() {
    let deep =
        (0..20_000_u32).map(|n| json!({"parent": n.checked_sub(1), "frame": {"code": [1, n]}}));
    let many = (0..65).map(|n| json!({"name": n.to_string(), "period": 1}));
    let cases = [
        (
            "/nodes/1/parent",
            json!(1),
            "node 1 does not come after its parent",
        ),
        (
            "/nodes/1/parent",
            json!(4),
            "node 1 does not come after its parent",
        ),
        ("/nodes/1/frame/code/0", json!(2), "that is missing"),
        ("/nodes/5/frame", json!({"site": 0}), "that is missing"),
        ("/nodes/5/frame", json!({"new": 0}), "it is damaged"),
        ("/nodes/5/values", json!([1, 2, 3]), "more values than"),
        ("/nodes/5/values", json!([-1]), "it is damaged"),
        (
            "/nodes/5/values",
            json!([u64::MAX]),
            "makes a sum exceed 2^63",
        ),
        (
            "/nodes/5/values",
            json!([i64::MAX - 100_000_000]),
            "would exceed 2^63",
        ),
        ("/nodes", deep.collect(), "deeper than the limit"),
        ("/metrics", many.collect(), "limit of 64 metrics"),
        ("/metrics", json!([]), "no metric"),
        ("/metrics/1/name", json!("task-clock"), "twice"),
        ("/metrics/1/unit", json!("J"), "different unit"),
        ("/version", json!(2), "use a newer one"),
    ];
    let alone = output(&sample(RANK), &["--folded"]);
    for (pointer, value, reason) in cases {
        let damage = |profile: &mut Json| *profile.pointer_mut(pointer).unwrap() = value.clone();
        let folder = ranks(&[&|_| {}, &damage]);
        assert_eq!(
            run(&[folder.path()], &["--folded"]).unwrap(),
            (1, alone.clone())
        );
        let json = run(&[folder.path()], &["--json"]).unwrap().1;
        assert!(
            json.contains("1.json: it") || json.contains("1.json: with it"),
            "{json}"
        );
        assert!(json.contains(reason), "{reason}: {json}");
    }
}

#[test]
fn a_truncated_file_never_passes() {
    let (whole, folder) = (fs::read(sample(RANK)).unwrap(), TempDir::new().unwrap());
    let path = folder.path().join("cut.json");
    for length in (0..whole.len() - 1).step_by(7) {
        fs::write(&path, &whole[..length]).unwrap();
        assert!(run(&[&path], &[]).is_err(), "{length}");
    }
}

#[test]
fn the_deepest_tree_has_every_output() {
    let node = |n: u32| json!({"parent": n.checked_sub(1), "frame": {"code": [1, n % 2]}});
    let mut nodes: Vec<_> = (0..16_384).map(node).collect();
    nodes[16_383]["values"] = json!([5]);
    let folder = ranks(&[&|profile| profile["nodes"] = nodes.clone().into()]);
    let text = output(folder.path(), &["--view", "flat,top-down,bottom-up"]);
    assert_eq!(text.matches("[16383] ").count(), 2);
    assert_eq!(
        output(folder.path(), &["--folded"]).matches(';').count(),
        16_383
    );
    for flags in [
        &["--html"][..],
        &["--json"],
        &["--pprof", "/dev/null", "--all"],
    ] {
        assert!(output(folder.path(), flags).len() > 16_384);
    }
}

#[test]
fn flags_that_do_not_apply_are_refused() {
    let (profile, counts) = (sample(RANK), sample("stat-1.json"));
    let copy = ranks(&[&|_| {}]);
    let recorded = copy.path().join("0.json");
    let cases: [(&[&Path], &[&str], &str); 9] = [
        (
            &[&profile],
            &["-m", "cycles"],
            r#"it has ["task-clock", "moved"]"#,
        ),
        (
            &[&profile],
            &["--folded", "-m", "moved", "-m", "moved"],
            "one metric",
        ),
        (&[&profile], &["--folded", "--csv"], "two outputs"),
        (&[&profile], &["--exclusive"], "is for regions"),
        (&[&profile], &["--threshold", "nan"], "from 0 to 100"),
        (
            &[&profile],
            &["--pprof", recorded.to_str().unwrap()],
            "would be lost",
        ),
        (&[&profile, &profile], &["--diff", "--json"], "--csv"),
        (&[&profile, &counts], &["--diff"], "another profile"),
        (&[&counts], &["--folded"], "nothing to report"),
    ];
    for (paths, flags, reason) in cases {
        let error = run(paths, flags).unwrap_err().to_string();
        assert!(error.contains(reason), "{flags:?}: {error}");
    }
    let (status, text) = run(&[&profile, &counts], &[]).unwrap();
    assert!(status == 1 && text.starts_with(&output(&counts, &[])));
}
