//! Text, CSV and comparisons. The suite `report` tests the page in a browser.

use std::io;

use serde_json::json;

use super::*;

#[test]
fn the_text_has_totals_and_spreads() {
    let folder = folder(&imbalanced());
    let text = output(folder.path(), &[]);
    let expected = [
        "main 4 6.000 840 140.0",
        "main 1.000 40 40.00",
        "main 4 2.000 3.000 6.000 100.0% 2",
        "main 4 110 210 510 142.9% 2",
        "main 4 55.00 62.50 85.00 36.0% 2",
    ];
    assert_eq!(lines_of(&text, "main"), expected);
    let text = output(folder.path(), &["--exclusive"]);
    assert_eq!(lines_of(&text, "main")[3], "main 4 10 10 10 0.0%");
}

#[test]
fn the_csv_has_a_line_for_each_value() {
    let records = records(&output(folder(&imbalanced()).path(), &["--csv"]));
    let lines: Vec<_> = records
        .iter()
        .map(|it| it.iter().collect::<Vec<_>>().join(","))
        .collect();
    let expected =
        "2,1,main/solve,solve,faults,,exclusive,0,800,4,100,200,500,1.5,2,4,100,200,500,1.5,,";
    assert!(lines.iter().any(|line| line == expected), "{lines:#?}");
}

#[test]
fn names_stay_text() {
    let names = [
        "=1+1",
        " @SUM(A1)",
        "-2+3",
        "a,\"b\";=c",
        "\t=1\n\x1b[2J",
        "</script><!--",
    ];
    let regions = names.map(|name| region(name, None, 1, &[-1]));
    let report = rank(0, vec![regions.to_vec()]);
    let folder = folder(std::slice::from_ref(&report));
    let path = folder.path();
    let mut of_stat = Vec::new();
    report.write_csv(&mut of_stat).unwrap();
    let sheets = [
        String::from_utf8(of_stat).unwrap(),
        output(path, &["--csv"]),
        run(&[path, path], &["--diff", "--csv"]).unwrap().1,
    ];
    for sheet in sheets {
        let records = records(&sheet);
        let has = |text| records.iter().flatten().any(|field| field == text);
        let safe = [
            "'=1+1",
            "' @SUM(A1)",
            "'-2+3",
            names[3],
            r"'\t=1\n\u{1b}[2J",
            "-1",
        ];
        assert_eq!(safe.map(has), [true; 6], "{sheet}");
    }
    assert!(!output(path, &[]).contains(['\x1b', '\t']));
    let page = output(path, &["--html"]);
    assert_eq!(
        (
            page.matches("</script").count(),
            page.matches("<!--").count()
        ),
        (2, 0)
    );
    assert_eq!(merged(path)["regions"][5]["name"], names[4]);
}

#[test]
fn two_runs_are_compared_by_path() {
    let regions = vec![
        region("main", None, 3, &[105]),
        region("halo", Some(0), 1, &[5]),
        region("solve", Some(0), 2, &[100]),
        region("solve", None, 1, &[1]),
    ];
    let reports: Vec<_> = (0..4)
        .map(|number| rank(number, vec![regions.clone()]))
        .collect();
    let after = folder(&reports);
    let compare = |flags| {
        run(&[&sample("report-1.json"), after.path()], flags)
            .unwrap()
            .1
    };
    let text = compare(&["--diff"]);
    assert_eq!(
        lines_of(&text, "solve")[4..6],
        [
            "solve 800 400 -400 -50.0% 150.0% 0.0%",
            "solve - 4 - only in B - 0.0%"
        ]
    );
    let diff: Json = serde_json::from_str(&compare(&["--diff", "--json"])).unwrap();
    assert_eq!(
        [&diff["format"], &diff["version"]],
        [&json!("papi-diff"), &json!(1)]
    );
    assert_eq!(
        cell(&diff, "solve", "faults")["inclusive"],
        json!({"a": 800, "b": 400, "difference": -400, "change": -0.5, "a_imbalance": 1.5, "b_imbalance": 0})
    );
    assert!(run(&[after.path()], &["--diff"]).is_err());
}

#[test]
fn no_output_replaces_a_measurement() {
    let folder = folder(&imbalanced());
    let [first, second] = ["0.json", "1.json"].map(|name| folder.path().join(name));
    let before = fs::read(&first).unwrap();
    let error = run(&[&second], &["--json", first.to_str().unwrap()]).unwrap_err();
    assert!(error.to_string().contains("holds a measurement"));
    assert_eq!(fs::read(&first).unwrap(), before);
}

#[test]
fn an_output_may_lie_in_the_folder_that_is_read() {
    let folder = folder(&imbalanced());
    let page = folder.path().join("page.html");
    for _ in 0..2 {
        assert!(output(folder.path(), &["--html", page.to_str().unwrap()]).contains("4 ranks"));
    }
}

#[test]
fn a_closed_pipe_is_no_error_and_a_full_disk_is() {
    let path = sample("report-1.json");
    for flag in ["--exclusive", "--json", "--csv", "--html"] {
        let command = Command::parse_from(["report", path.to_str().unwrap(), flag]);
        let (_, mut closed) = io::pipe().unwrap();
        assert_eq!(
            command.arguments.run(&mut closed, &mut io::sink()).unwrap(),
            0
        );
        let mut full = File::create("/dev/full").unwrap();
        assert!(command.arguments.run(&mut full, &mut io::sink()).is_err());
    }
}
