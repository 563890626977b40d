//! `papi report --trace`.

use rpapi_highlevel::regions::Timeline;
use rpapi_report::Interval;
use serde_json::json;

use super::*;

const MS: i64 = 1_000_000;

fn trace(path: &Path, flags: &[&str]) -> Vec<Json> {
    let text = output(path, &[&["--trace", "-"], flags].concat());
    let mut document: Json = serde_json::from_str(&text).unwrap();
    serde_json::from_value(document["traceEvents"].take()).unwrap()
}

/// Each has its process, thread and stack, and its two times in milliseconds. They must nest.
fn slices(events: &[Json]) -> Vec<(String, f64, f64)> {
    let (mut names, mut times, mut slices) = (Vec::new(), Vec::new(), Vec::new());
    let mut last = 0.0;
    for event in events.iter().filter(|it| it["ph"] != "C") {
        let time = event["ts"].as_f64().unwrap() / 1e3;
        match event["ph"].as_str().unwrap() {
            "M" => {
                assert!(times.is_empty(), "{names:?} has not ended");
                names.truncate(usize::from(event["name"] == "thread_name"));
                names.push(event["args"]["name"].as_str().unwrap());
            }
            "B" => {
                names.push(event["name"].as_str().unwrap());
                times.push(time);
            }
            _ => {
                slices.push((names.join("/"), times.pop().unwrap(), time));
                names.pop();
            }
        }
        assert!(event["ph"] == "M" || time >= last, "{event} is early");
        last = time;
    }
    assert!(times.is_empty());
    slices
}

/// With calls from and to these milliseconds.
fn timed(name: &str, parent: Option<usize>, calls: &[[i64; 2]]) -> Region {
    let times = calls.iter().map(|call| call.map(|it| (5000 + it) * MS));
    let timelines = times.map(|[start, end]| Timeline::of(start, end));
    Region {
        calls: calls.len() as u64,
        nanoseconds: calls
            .iter()
            .map(|[start, end]| ((end - start) * MS) as u64)
            .sum(),
        timeline: timelines.reduce(Timeline::union),
        ..region(name, parent, 0, &[1])
    }
}

#[test]
fn single_calls_are_exact_and_a_host_has_one_clock() {
    let regions = |start| {
        vec![
            timed("main", None, &[[start, 900]]),
            timed("a \"b\"\n", Some(0), &[[200, 300]]),
        ]
    };
    let ranks = folder(&[
        rank(0, vec![regions(0)]),
        rank(1, vec![regions(50), regions(100)]),
    ]);
    let slices = slices(&trace(ranks.path(), &[]));
    assert_eq!(slices.len(), 6);
    assert_eq!(
        slices[0],
        (
            "rank 0 on node/thread 0/main/a \"b\"\n".into(),
            200.0,
            300.0
        )
    );
    assert_eq!(
        slices[5],
        ("rank 1 on node/thread 1/main".into(), 100.0, 900.0)
    );
}

#[test]
fn repeated_calls_are_drawn_near_their_times() {
    let calls = |from: i64, to: i64| {
        Vec::from_iter((0..10).map(|step| [100 * step + from, 100 * step + to]))
    };
    let regions = vec![
        timed("step", None, &calls(0, 90)),
        timed("solve", Some(0), &calls(0, 60)),
        timed("halo", Some(0), &calls(60, 90)),
    ];
    let slices = slices(&trace(folder(&[rank(0, vec![regions])]).path(), &[]));
    for (name, from, to) in [
        ("step/solve", 0, 60),
        ("step/halo", 60, 90),
        ("step", 0, 90),
    ] {
        let found = Vec::from_iter(slices.iter().filter(|it| it.0.ends_with(name)));
        assert_eq!(found.len(), 10, "{found:?}");
        for ((_, start, end), [from, to]) in found.into_iter().zip(calls(from, to)) {
            // The moments are 4.2 ms apart.
            assert!((start - from as f64).abs() < 4.2 && (end - to as f64).abs() < 4.2);
        }
    }
}

#[test]
fn intervals_become_counters_of_their_rank() {
    let interval = |end: u64, length: u64, count| Interval {
        end_nanoseconds: end * MS as u64,
        sample: Sample {
            nanoseconds: length * MS as u64,
            values: integers(&[count]),
            ..Sample::default()
        },
    };
    let report = |number| Report {
        intervals: vec![
            interval(1000, 1000, 30),
            interval(1500, 500, 10 * i64::from(number)),
        ],
        started_raw_nanoseconds: Some(i64::from(7 + number) * MS),
        ..rank(number, Vec::new())
    };
    let events = trace(folder(&[report(0), report(1)]).path(), &[]);
    let pid = &events
        .iter()
        .find(|it| it["args"]["name"] == "rank 1 on node")
        .unwrap()["pid"];
    let counts = events
        .iter()
        .filter(|it| it["pid"] == *pid && it["name"] == "faults per second");
    let counts = Json::from_iter(counts.map(|it| json!([it["ts"], it["args"]["value"]])));
    assert_eq!(
        counts,
        json!([[1e3, 30.0], [1.001e6, 20.0], [1.501e6, 20.0]])
    );
}

#[test]
fn sampled_stacks_fill_their_slices_of_time() {
    let task = |tid, rank| json!({"pid": tid, "tid": tid, "process": "app", "name": "app", "rank": rank, "cpus": []});
    let node = |parent: Option<u32>, name, value| json!({"parent": parent, "frame": {"placeholder": name}, "values": [value * MS]});
    let mut profile = read_json(&sample("profile-1.json"));
    profile["tasks"] = json!([task(7, 0), task(8, 1)]);
    profile["slice_nanoseconds"] = (10 * MS).into();
    profile["nodes"] = json!([
        node(None, "main", 0),
        node(Some(0), "f", 19),
        node(Some(0), "g", 4)
    ]);
    let shares = [(0, 0, 1, 10), (0, 1, 1, 6), (0, 1, 2, 4), (1, 3, 1, 3)];
    profile["shares"] = Json::from_iter(
        shares.map(|(task, slice, node, value)| json!([task, null, slice, node, 0, value * MS])),
    );
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("0.json"), profile.to_string()).unwrap();
    let shown = |flags| {
        let slices = slices(&trace(folder.path(), flags)).into_iter();
        Vec::from_iter(slices.map(|(stack, start, end)| format!("{stack} {start}-{end}")))
    };
    let all = [
        "rank 0/thread 7 app/main/f 0-16",
        "rank 0/thread 7 app/main/g 16-20",
        "rank 0/thread 7 app/main 0-20",
        "rank 1/thread 8 app/main/f 30-33",
        "rank 1/thread 8 app/main 30-33",
    ];
    assert_eq!(shown(&[]), all);
    assert_eq!(shown(&["--from", "20ms"]), all[3..]);
    assert_eq!(
        shown(&["--by", "region"])[0],
        "rank 0/thread 7 app/<no region>/main/f 0-16"
    );
}

#[test]
fn files_without_times_are_refused() {
    for name in [
        "report-1.json",
        "papi-7.2.json",
        "profile-1.json",
        "merged-profile-1.json",
    ] {
        let error = run(&[&sample(name)], &["--trace", "-"]).unwrap_err();
        assert!(error.to_string().contains("do not say when"), "{error}");
    }
}
