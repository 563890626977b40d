//! The verdict, the text's length and the gate, on runs whose values are known.

use rpapi_report::{MPI_TIME, MpiFunction, OUTSIDE_MPI};
use serde_json::json;

use super::*;

const SECOND: i64 = 1_000_000_000;

/// Ranks that run for 10 s, and work for so many of them. MPI takes 1 s to start.
fn job(work: &[i64]) -> Vec<Report> {
    let function = |name: &str, seconds: i64, bytes| MpiFunction {
        name: name.into(),
        calls: 1,
        nanoseconds: (seconds * SECOND) as u64,
        bytes,
    };
    let report = |(number, &work): (u32, &i64)| {
        let mut report = rank(number, Vec::new());
        report.events = Vec::from([MPI_TIME, OUTSIDE_MPI].map(|name| Event {
            unit: "ns".into(),
            ..event(name)
        }));
        report.metrics.clear();
        report.runs[0].values = integers(&[(10 - work) * SECOND, work * SECOND]);
        report.mpi = vec![
            function("MPI_Init", 1, 0),
            function("MPI_Allreduce", 9 - work, 8),
        ];
        report
    };
    (0..).zip(work).map(report).collect()
}

fn verdict(reports: &[Report]) -> Vec<String> {
    let text = output(folder(reports).path(), &[]);
    let lines = text.lines().skip(1).skip_while(|line| line.is_empty());
    lines
        .take_while(|line| !line.is_empty())
        .map(|line| line.trim().into())
        .collect()
}

#[test]
fn the_efficiencies_are_those_of_pop() {
    let expected = [
        "Time: outside MPI 45.0%, MPI 45.0%, starting and ending MPI 10.0%",
        "Load balance 56.2% × communication efficiency 88.9% = parallel efficiency 50.0%",
        "Rank 2 is the slowest, with 8.000 s outside MPI against a mean of 4.500 s",
    ];
    let reports = job(&[4, 2, 8, 4]);
    assert_eq!(verdict(&reports), expected);
    let run = folder(&reports);
    assert_eq!(
        lines_of(&output(run.path(), &[]), "MPI_Allreduce"),
        ["MPI_Allreduce 4 32 4.500 1.000 7.000 1"]
    );
    // The merged file holds all that it takes.
    let kept = TempDir::new().unwrap();
    fs::write(
        kept.path().join("all.json"),
        output(run.path(), &["--json"]),
    )
    .unwrap();
    assert!(output(kept.path(), &[]).contains(&expected.join("\n  ")));
}

#[test]
fn ranks_that_are_often_off_their_cpus_are_found() {
    let verdict_with = |seconds: u64| {
        let mut reports = job(&[8, 8]);
        for run in reports.iter_mut().map(|it| &mut it.runs[0]) {
            run.user_nanoseconds = Some(seconds * SECOND as u64 / 2);
            run.system_nanoseconds = run.user_nanoseconds;
        }
        verdict(&reports).split_off(2)
    };
    assert_eq!(verdict_with(8), [""; 0]);
    assert!(verdict_with(3)[0].starts_with("The ranks ran on a CPU for only 33.3% of the time"));
}

#[test]
fn a_comparison_says_which_run_lacked_cpus() {
    let mut crowded = job(&[8, 8]);
    for run in crowded.iter_mut().map(|it| &mut it.runs[0]) {
        (run.user_nanoseconds, run.system_nanoseconds) = (Some(3 * SECOND as u64), Some(0));
    }
    let [a, b] = [job(&[8, 8]), crowded].map(|it| folder(&it));
    let text = run(&[a.path(), b.path()], &["--diff"]).unwrap().1;
    assert!(text.contains("B: The ranks ran on a CPU for only 33.3%"));
    assert!(!text.contains("A: The ranks"));
}

#[test]
fn a_comparison_without_regions_has_a_verdict_and_one_table() {
    let mut faster = job(&[4, 4]);
    for report in &mut faster {
        report.runs[0].nanoseconds = 6 * SECOND as u64;
        report.runs[0].values = integers(&[2 * SECOND, 4 * SECOND]);
    }
    let [a, b] = [job(&[2, 6]), faster].map(|it| folder(&it));
    let text = run(&[a.path(), b.path()], &["--diff"]).unwrap().1;
    let expected = [
        "Elapsed time: 10.00 s in A, 6.000 s in B (-40.0%)",
        "Load balance: 66.7% in A, 100.0% in B",
        "Communication efficiency: 66.7% in A, 80.0% in B",
        "Parallel efficiency: 44.4% in A, 80.0% in B",
        "",
        "value A B B - A change imbalance A imbalance B",
        "time [s] 10.00 6.000 -4.000 -40.0% 0.0% 0.0%",
        "MPI time [s] 12.00 4.000 -8.000 -66.7% 33.3% 0.0%",
        "time outside MPI [s] 8.000 8.000 0 0.0% 50.0% 0.0%",
        "",
    ];
    assert_eq!(lines_of(&text, "")[2..], expected);
}

#[test]
fn a_short_time_in_mpi_has_no_exponent() {
    let mut reports = job(&[8, 8]);
    (reports[0].mpi[1].nanoseconds, reports[1].mpi[1].nanoseconds) = (0, 1534);
    assert_eq!(
        lines_of(&output(folder(&reports).path(), &[]), "MPI_Allreduce"),
        ["MPI_Allreduce 2 16 0.000000767 0 0.000001534 1"]
    );
}

#[test]
fn even_ranks_have_no_slowest() {
    assert_eq!(verdict(&job(&[8, 8])).len(), 2);
}

#[test]
fn without_mpi_the_slowest_rank_is_named_with_its_innermost_region() {
    let expected = "Rank 2 is the slowest in \"solve\", with 5.000 s against a mean of 2.000 s";
    assert_eq!(verdict(&imbalanced()), [expected]);
}

#[test]
fn a_rank_that_only_waits_is_not_the_slowest() {
    let report = |number, work| {
        rank(
            number,
            vec![vec![
                region("work", None, work, &[]),
                region("barrier", None, 9 - work, &[]),
            ]],
        )
    };
    assert!(
        verdict(&[report(0, 1), report(1, 8)])[0].starts_with("Rank 1 is the slowest in \"work\"")
    );
}

#[test]
fn a_run_that_has_failed_passes_no_gate() {
    let failed = Report {
        exit: Some(rpapi_report::Exit::Signal(6)),
        ..rank(1, Vec::new())
    };
    let [a, b] = [rank(1, Vec::new()), failed].map(|it| folder(&[rank(0, Vec::new()), it]));
    let gate = |b: &TempDir| {
        run(
            &[a.path(), b.path()],
            &["--diff", "--fail-above", "elapsed time=10"],
        )
    };
    assert_eq!(gate(&a).unwrap().0, 0);
    assert!(
        gate(&b)
            .unwrap_err()
            .to_string()
            .contains("killed by signal 6")
    );
}

/// Whether the gate takes this file for that of a failed run.
fn has_failed(file: &Json) -> bool {
    let run_folder = stored(std::slice::from_ref(file));
    let path = run_folder.path().join("0.json");
    match run(&[&path, &path], &["--diff", "--fail-above", "time=10"]) {
        Ok(_) => false,
        Err(error) => {
            assert!(error.to_string().contains("have succeeded"), "{error}");
            true
        }
    }
}

#[test]
fn the_gate_goes_by_fields_and_not_by_words() {
    let file_of = |report| read_json(&folder(&[report]).path().join("0.json"));
    let mut misleading = rank(0, vec![vec![region("no runs failed", None, 1, &[1])]]);
    misleading.processes[0].threads[0].regions[0].unfinished = 1;
    let provisional = Report {
        provisional: true,
        ..rank(0, Vec::new())
    };
    let mut good_profile = profile(0, &[("main", 10)]);
    let mut bad_profile = good_profile.clone();
    good_profile["notes"] = json!(["The command had a note"]);
    bad_profile["exit"] = json!({"code": 1});
    for (file, expected) in [
        (file_of(misleading), false),
        (file_of(provisional), true),
        (good_profile, false),
        (bad_profile, true),
    ] {
        assert_eq!(has_failed(&file), expected, "{file}");
        let mut all = merged(stored(&[file]).path());
        assert_eq!(has_failed(&all), expected, "{all}");
        all["notes"] = json!([]);
        assert_eq!(has_failed(&all), expected, "{all}");
    }
}

#[test]
fn the_gate_reads_the_notes_of_files_that_lack_the_fields() {
    let good = folder(&[rank(0, Vec::new())]);
    let mut of_rank = read_json(&good.path().join("0.json"));
    assert!(!has_failed(&of_rank));
    of_rank["notes"] =
        json!(["The command had got a signal, and was still running when this was written"]);
    assert!(has_failed(&of_rank));
    for run in [good, stored(&[profile(0, &[("main", 10)])])] {
        let mut all = without_failures(merged(run.path()));
        assert!(!has_failed(&all));
        all["notes"] = json!(["Rank 1: The command exited with status 1"]);
        assert!(has_failed(&all));
    }
}

#[test]
fn ranks_that_share_a_cpu_are_found() {
    let findings = |cpus: [&str; 2], hosts: [&str; 2]| {
        let mut reports = job(&[8, 8]);
        for (report, (cpus, host)) in reports.iter_mut().zip(cpus.into_iter().zip(hosts)) {
            (report.cpus, report.host) = (cpus.into(), host.into());
        }
        verdict(&reports).split_off(2)
    };
    let shared = "2 ranks share CPU 3 on host a, among them 0 and 1; check how they are bound";
    assert_eq!(findings(["3", "3"], ["a", "a"]), [shared]);
    for (cpus, hosts) in [
        (["3", "3"], ["a", "b"]),
        (["2", "3"], ["a", "a"]),
        (["2-3", "2-3"], ["a", "a"]),
    ] {
        assert_eq!(findings(cpus, hosts), [""; 0]);
    }
}

#[test]
fn many_regions_fit_a_screen_and_the_longest_stay() {
    let regions = |_| {
        (1..=200)
            .map(|it| region(&format!("r{it}"), None, it, &[1]))
            .collect()
    };
    let run = folder(&[0, 1].map(|number| rank(number, vec![regions(number)])));
    let text = output(run.path(), &[]);
    assert!(
        text.lines().count() <= 50 && text.contains("r200") && !text.contains("r100"),
        "{text}"
    );
    assert!(output(run.path(), &["--top", "150"]).contains("r100"));
    assert!(output(run.path(), &["--all"]).contains("r1 "));
}

/// The status of a comparison of runs that were repeated with these values, and its text.
fn gate(runs: [&[i64]; 2], limit: &str) -> anyhow::Result<(u8, String)> {
    let [a, b] = runs.map(|values| {
        let mut report = rank(0, vec![vec![region("solve", None, 1, &values[..1])]]);
        let run = |&value| Sample {
            values: integers(&[value]),
            ..report.runs[0].clone()
        };
        report.runs = values.iter().map(run).collect();
        folder(&[report])
    });
    run(&[a.path(), b.path()], &["--diff", "--fail-above", limit])
}

#[test]
fn the_gate_fails_what_has_grown_beyond_its_limit_and_its_noise() {
    let status = |runs, limit| gate(runs, limit).unwrap().0;
    let steady: [&[i64]; 2] = [&[100, 101, 99], &[120, 121, 119]];
    assert_eq!(
        [status(steady, "faults=10"), status(steady, "faults=25")],
        [3, 0]
    );
    assert_eq!(
        [status(steady, "faults@solve=10"), status(steady, "time=0")],
        [3, 0]
    );
    let (status, text) = gate([&[100, 160, 40], &[120, 180, 60]], "faults=10").unwrap();
    assert!(status == 0 && text.contains("noise"), "{text}");
    // A name that is misspelt must not let every build pass.
    for limit in ["fault=10", "faults@solv=10"] {
        assert!(
            gate(steady, limit)
                .unwrap_err()
                .to_string()
                .contains("is not in both runs")
        );
    }
}

/// A profile of a rank whose `main` calls these paths, which have so many samples of 1 ms. A frame is `NAME@FILE`.
fn profile(rank: u32, paths: &[(&str, u64)]) -> Json {
    let site = |frame: &str| match frame.split_once('@') {
        Some((name, file)) => json!({"kind": "function", "name": name, "module": file, "line": 0}),
        None => json!({"kind": "placeholder", "name": frame, "line": 0}),
    };
    let (mut sites, mut nodes) = (vec![site("main@app")], vec![json!({"frame": {"site": 0}})]);
    for (path, samples) in paths {
        let mut parent = 0;
        for frame in path.split(';') {
            nodes.push(json!({"parent": parent, "frame": {"site": sites.len()}}));
            sites.push(site(frame));
            parent = nodes.len() - 1;
        }
        nodes[parent]["values"] = json!([samples * 1_000_000]);
    }
    let mut profile = read_json(&sample("profile-1.json"));
    profile["metrics"] = json!([{"name": "time", "unit": "ns", "period": 1_000_000}]);
    (
        profile["rank"],
        profile["exit"],
        profile["lost"],
        profile["notes"],
    ) = (rank.into(), json!({"code": 0}), json!([]), json!([]));
    (profile["sites"], profile["nodes"]) = (sites.into(), nodes.into());
    profile
}

fn stored(profiles: &[Json]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (index, profile) in profiles.iter().enumerate() {
        fs::write(
            folder.path().join(format!("{index}.json")),
            profile.to_string(),
        )
        .unwrap();
    }
    folder
}

#[test]
fn a_profile_begins_with_how_its_time_divides_and_folds_mpi() {
    let rank = |rank, own: u64| {
        let wait = "MPI_Wait@libmpi.so.40;opal_progress@libopen-pal.so.40;<kernel>";
        let paths = [
            ("solve@app", own),
            ("dgemm@libblas.so.3", 100),
            ("write@libc.so.6;<kernel>", 100),
            (wait, 800 - own),
        ];
        profile(rank, &paths)
    };
    let run = stored(&[rank(0, 200), rank(1, 800)]);
    let text = output(run.path(), &[]);
    let expected = "time: own code 50.0%, libraries 10.0% (mostly libblas.so.3), MPI 30.0%, kernel 10.0%\n  \
        Load balance 70.0%: rank 1 is the slowest, with 1.000 s outside MPI against a mean of 0.700 s";
    assert!(text.contains(expected), "{text}");
    assert!(
        text.contains(" MPI_Wait") && !text.contains("opal_progress"),
        "{text}"
    );
    assert!(output(run.path(), &["--mpi-insides"]).contains("opal_progress"));
}

#[test]
fn a_library_is_named_if_it_has_most_of_the_libraries_over_all_ranks() {
    let verdict = |blas| {
        let ranks = [
            profile(0, &[("dgemm@libblas.so.3", blas), ("solve@app", 60 - blas)]),
            profile(1, &[("exp@libm.so.6", 20), ("fft@libfftw3.so.3", 20)]),
        ];
        lines_of(&output(stored(&ranks).path(), &[]), "time: own")
    };
    assert_eq!(verdict(40), ["time: own code 20.0%, libraries 80.0%"]);
    assert_eq!(
        verdict(41),
        ["time: own code 19.0%, libraries 81.0% (mostly libblas.so.3)"]
    );
}

/// The names in the flat view of a profile with these paths.
fn flat_view(paths: &[(&str, u64)], flags: &[&str]) -> Vec<String> {
    let text = output(stored(&[profile(0, paths)]).path(), flags);
    let lines = text.lines().skip_while(|line| !line.ends_with("flat"));
    let rows = lines.skip(2).take_while(|line| !line.is_empty());
    rows.map(|row| row.rsplit(' ').next().unwrap().into())
        .collect()
}

#[test]
fn the_flat_view_shows_no_function_with_less_self_than_one_that_it_omits() {
    let paths = [
        ("caller@app", 1),
        ("caller@app;hot@app", 990),
        ("small@app", 9),
    ];
    assert_eq!(flat_view(&paths, &[]), ["hot"]);
    assert_eq!(
        flat_view(&paths, &["--threshold", "1"]),
        ["hot", "caller", "main"]
    );
    assert_eq!(flat_view(&paths, &["--top", "2"]), ["hot", "small"]);

    let names = Vec::from_iter((0..200).map(|it| format!("f{it}@app")));
    let even = Vec::from_iter(names.iter().map(String::as_str).zip(1000..));
    let shown = flat_view(&even, &[]);
    assert_eq!((shown.len(), &*shown[0]), (10, "f199"));
}

#[test]
fn sampling_error_is_noise_and_fails_no_gate() {
    let compare = |rare, hot, limit| {
        let [a, b] = [
            [("rare@app", 1), ("hot@app", 1000)],
            [("rare@app", rare), ("hot@app", hot)],
        ]
        .map(|it| stored(&[profile(0, &it)]));
        run(
            &[a.path(), b.path()],
            &["--diff", "--all", "--fail-above", limit],
        )
        .unwrap()
    };
    let (status, text) = compare(8, 1020, "time@rare=10");
    assert!(
        status == 0 && !text.contains("+700") && text.contains("noise"),
        "{text}"
    );
    assert_eq!(
        [
            compare(1, 1500, "time=10").0,
            compare(1, 1500, "time@hot=60").0
        ],
        [3, 0]
    );
}

#[test]
fn the_source_of_a_function_has_the_share_of_each_line() {
    let folder = TempDir::new().unwrap();
    let (source, path) = (
        folder.path().join("app.c"),
        folder.path().join("profile.json"),
    );
    fs::write(
        &source,
        String::from_iter((1..=40).map(|it| format!("line{it}();\r\n"))),
    )
    .unwrap();
    let profile = fs::read_to_string(sample("merged-profile-1.json")).unwrap();
    fs::write(
        &path,
        profile.replace("/src/app.c", source.to_str().unwrap()),
    )
    .unwrap();
    let text = output(&path, &["--source", "vis"]);
    let lines = lines_of(&text, "");
    for line in [
        "70.0% 85.0% 10 line10();",
        "10.0% 10.0% 11 line11();",
        "14 line14();",
    ] {
        assert!(lines.contains(&line.into()), "{line}: {text}");
    }
    assert!(
        !text.contains("line15") && text.contains("has changed since the run"),
        "{text}"
    );
    assert!(run(&[&path], &["--source", "absent"]).is_err());
}
