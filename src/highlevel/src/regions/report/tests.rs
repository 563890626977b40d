//! Users store reports, so the same regions must keep giving the samples in `tests/reports`. The
//! `regions` suite has PAPI's scripts read those.

use super::super::columns::float_bits;
use super::super::event_list::Mode;
use super::super::log::Writer;
use super::*;
use rpapi_engine::Meaning;

fn example(aggregate: bool) -> (String, Unfinished) {
    let mut columns = [
        Column::example("perf::TASK-CLOCK", Meaning::Count, None),
        Column::example("perf::PAGE-FAULTS", Meaning::Count, Some(Mode::Instant)),
        Column::example("sde:::solver::residual", Meaning::FloatLevel, None),
        Column::example("sde:::solver::never_registered", Meaning::Count, None),
    ];
    columns[2].component = "sde";
    columns[3].meaning.take();
    let merge = |index, earlier, latest| columns::merger(&columns)(index, earlier, latest);
    let sample = |ms: i64, faults, residual| {
        let ns = ms * 1_000_000;
        [3 * ns, ns, ns / 2, faults, float_bits(residual), 0]
    };
    let logs = [(); 2].map(|()| &*Box::leak(Box::new(Log::new(6, aggregate))));
    let [mut main, mut worker] = logs.map(Writer::of);

    let (solve, _) = main.begin(b"solve", None).unwrap();
    let (forgotten, _) = main.begin(b"forgotten", Some(solve)).unwrap();
    for step in [sample(100, 7, 0.5), sample(300, 9, 0.25)] {
        let (record, _) = main.begin(b"step \"1\"", Some(forgotten)).unwrap();
        record.finish(&step, merge);
    }
    if !aggregate {
        main.add_reading(solve, &sample(450, 9, 0.25)).unwrap();
    }
    solve.finish(&sample(500, 12, 1e-12), merge);
    let (unknown, _) = worker.begin(b"solve", None).unwrap();
    unknown.finish(&sample(200, columns::MISSING, f64::NAN), merge);

    let launch = Launch {
        rank: 3,
        run: "SLURM_PROCID 1234 0".into(),
    };
    let options = Options {
        aggregate,
        launch: Some(launch),
        ..Options::default()
    };
    let report = Report {
        options: &options,
        columns: &columns,
        logs: logs.into(),
        process: 4321,
        cpu: "Example CPU",
        max_mhz: 3000,
        min_mhz: 800,
    };
    let mut text = Vec::new();
    let unfinished = report.write(&mut text).unwrap();
    assert!(is_of_run(&text, options.launch.as_ref()) && !is_of_run(&text, None));
    (String::from_utf8(text).unwrap(), unfinished)
}

#[test]
fn the_format_is_that_of_the_samples() {
    let samples = [
        (
            false,
            include_str!("../../../tests/reports/calls/rank_000003.json"),
        ),
        (
            true,
            include_str!("../../../tests/reports/aggregated/rank_000003.json"),
        ),
    ];
    for (aggregate, sample) in samples {
        let (text, unfinished) = example(aggregate);
        assert_eq!(text, sample);
        assert_eq!(
            (unfinished.count, unfinished.first_name),
            (1, &b"forgotten"[..])
        );
    }
}

#[test]
fn a_preset_is_never_negative_though_another_event_may_be() {
    let mut columns =
        ["PAPI_BR_PRC", "BALANCE"].map(|name| Column::example(name, Meaning::Count, None));
    columns[0].code = crate::EventCode::presets().next();
    let log = &*Box::leak(Box::new(Log::new(4, true)));
    let (region, _) = Writer::of(log).begin(b"short", None).unwrap();
    region.finish(&[1, 1, -7, -7], columns::merger(&columns));
    let report = Report {
        options: &Options::default(),
        columns: &columns,
        logs: vec![log],
        process: 1,
        cpu: "",
        max_mhz: 1,
        min_mhz: 1,
    };
    let mut text = Vec::new();
    report.write(&mut text).unwrap();
    let text = String::from_utf8(text).unwrap();
    assert!(text.contains(r#""PAPI_BR_PRC":"0""#), "{text}");
    assert!(text.contains(r#""BALANCE":"-7""#), "{text}");
}
