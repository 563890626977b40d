//! Users store reports, so the same regions must keep giving the samples in `tests/reports` whose names end in
//! `-with-run`. The others are as the first release wrote them. The `regions` suite has PAPI's scripts read all.

use std::path::PathBuf;

use rpapi_engine::Meaning;
use rpapi_os::fork::Gate;

use super::super::columns::{self, float_bits};
use super::super::event_list::Mode;
use super::super::journal::{self, Journal};
use super::super::paths::Store;
use super::super::record::store;
use super::super::recorder::{Open, Tag};
use super::super::writer::Writer;
use super::*;
use crate::run::Launch;

const MS: i64 = 1_000_000;

/// A process that records regions, with values that it is given.
struct Example {
    heading: Heading,
    journal: &'static Journal,
    is_aggregated: bool,
    threads: Vec<&'static Written>,
}

impl Example {
    fn new(columns: Vec<Column>, is_aggregated: bool, journal: Option<PathBuf>) -> Self {
        let launch = Launch {
            rank: 3,
            size: Some(4),
            job: "SLURM_PROCID 1234 0".into(),
        };
        let heading = Heading {
            run: Run {
                launch: Some(launch),
                origin: "0123456789abcdef".into(),
                host: "node".into(),
                started: 1_700_000_000_000_000,
            },
            pid: 4321,
            multiplexed: false,
            columns,
        };
        let journal = Journal::new(journal, &heading, &Gate::enter().unwrap()).unwrap();
        for (place, column) in heading.columns.iter().enumerate() {
            (column.meaning.get().iter()).for_each(|&&meaning| journal.describe(place, meaning));
        }
        Self {
            heading,
            journal: Box::leak(Box::new(journal)),
            is_aggregated,
            threads: Vec::new(),
        }
    }

    fn thread(&mut self) -> Writer {
        let width = FIRST_EVENT + self.heading.columns.len();
        let written = Box::leak(Box::new(Written::new(width, !self.is_aggregated)));
        self.threads.push(written);
        Writer::new(written, Store::Journal(self.journal), width)
    }

    fn end(&self, region: &Open, began_ms: i64, values: &[i64]) {
        let merge = columns::merger(&self.heading.columns);
        region.path.record.finish(began_ms * MS, values, merge);
        self.journal.save(region.path.entry);
        store(region.row.events(), values[FIRST_EVENT..].iter().copied());
        region.row.finish(values[columns::TIME]);
    }

    fn write(&self, machine: Option<&Machine>, ending: Ending) -> (String, Unfinished) {
        let report = Report {
            heading: &self.heading,
            machine,
            ending,
            is_aggregated: self.is_aggregated,
        };
        let (mut text, threads) = (Vec::new(), self.threads.iter().copied());
        let unfinished = report.write(&mut text, threads.map(ThreadView::of));
        (String::from_utf8(text).unwrap(), unfinished.unwrap())
    }

    fn report(&self) -> (String, Unfinished) {
        let machine = Machine {
            cpu: "Example CPU",
            max_mhz: 3000,
            min_mhz: 800,
            cycles_per_ns: 3.0,
        };
        self.write(Some(&machine), Ending::Exit)
    }
}

fn begin(writer: &mut Writer, name: &str, outer: Option<&Open>) -> Open {
    let begun = writer.begin(outer, Tag::NAMED, name.as_bytes());
    begun.unwrap().unwrap()
}

fn solver(is_aggregated: bool, journal: Option<PathBuf>) -> Example {
    let mut columns = vec![
        Column::example("perf::TASK-CLOCK", Meaning::Count, None),
        Column::example("perf::PAGE-FAULTS", Meaning::Count, Some(Mode::Instant)),
        Column::example("sde:::solver::residual", Meaning::FloatLevel, None),
        Column::example("sde:::solver::never_registered", Meaning::Count, None),
    ];
    columns[2].component = "sde".into();
    columns[3].meaning.take();
    let sample = |ms, faults, residual| [ms * MS, ms * MS / 2, faults, float_bits(residual), 0];
    let mut example = Example::new(columns, is_aggregated, journal);
    let (mut main, mut worker) = (example.thread(), example.thread());

    let solve = begin(&mut main, "solve", None);
    let forgotten = begin(&mut main, "forgotten", Some(&solve));
    for (began, values) in [(1010, sample(100, 7, 0.5)), (1120, sample(300, 9, 0.25))] {
        let step = begin(&mut main, "step \"1\"", Some(&forgotten));
        example.end(&step, began, &values);
    }
    if !is_aggregated {
        main.read(&solve, &sample(450, 9, 0.25)).unwrap();
    }
    example.end(&solve, 1000, &sample(500, 12, 1e-12));
    let unknown = begin(&mut worker, "solve", None);
    example.end(&unknown, 1100, &sample(200, columns::MISSING, f64::NAN));
    example
}

#[test]
fn the_format_is_that_of_the_samples() {
    let samples = [
        include_str!("../../../tests/reports/calls-with-run/rank_000003.json"),
        include_str!("../../../tests/reports/aggregated-with-run/rank_000003.json"),
    ];
    for (is_aggregated, sample) in [false, true].into_iter().zip(samples) {
        let (text, unfinished) = solver(is_aggregated, None).report();
        assert_eq!(text, sample);
        assert_eq!(unfinished.count, 1);
        assert_eq!(unfinished.first_name, b"forgotten");
    }
}

#[test]
fn a_journal_of_today_or_of_version_1_gives_the_totals() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("journal");
    solver(false, Some(path.clone()));
    let (totals, _) = solver(true, None).write(None, Ending::Other { is_whole: true });
    let stored = include_bytes!("../../../tests/journals/version-1.journal");
    for bytes in [&std::fs::read(path).unwrap()[..], stored] {
        let report = journal::to_report(bytes).unwrap();
        assert_eq!(String::from_utf8(report).unwrap(), totals);
    }
}

#[test]
fn a_journal_that_is_cut_says_so() {
    let stored = include_bytes!("../../../tests/journals/version-1.journal");
    for length in (0..stored.len()).step_by(37) {
        if let Ok(report) = journal::to_report(&stored[..length]) {
            let report = String::from_utf8(report).unwrap();
            assert!(report.contains(r#""from_journal":"partial""#), "{length}");
        }
    }
}

/// The report of one call with these values.
fn one_call(columns: Vec<Column>, values: &[i64]) -> String {
    let mut example = Example::new(columns, true, None);
    let region = begin(&mut example.thread(), "short", None);
    example.end(&region, 0, values);
    example.report().0
}

#[test]
fn a_preset_is_never_negative_though_another_event_may_be() {
    let mut columns =
        ["PAPI_BR_PRC", "BALANCE"].map(|name| Column::example(name, Meaning::Count, None));
    columns[0].is_preset = true;
    let text = one_call(columns.into(), &[1, -7, -7]);
    assert!(text.contains(r#""PAPI_BR_PRC":"0""#), "{text}");
    assert!(text.contains(r#""BALANCE":"-7""#), "{text}");
}

#[test]
fn a_ratio_is_that_of_the_region_and_none_over_nothing() {
    let ratio_of = |misses, loads| {
        let mut columns =
            ["PERCENT", "misses", "loads"].map(|name| Column::example(name, Meaning::Count, None));
        columns[0].formula = Some("100 * misses / loads".into());
        one_call(columns.into(), &[1, 0, misses, loads])
    };
    assert!(ratio_of(3, 12).contains(r#""PERCENT":"25""#));
    assert!(!ratio_of(0, 0).contains(r#""PERCENT":""#));
}
