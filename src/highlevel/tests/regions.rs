//! Regions and rates through the Rust API. A report is written at exit, so each program is this
//! test run again in a process of its own.

use std::process::Command;
use std::time::Duration;
use std::{env, fs, thread};

use rpapi_engine::{
    Backend, Caller, ComponentId, Control, Description, Error, Identity, Resolved, Result, Settings,
};
use rpapi_highlevel::rates::{self, Counters, Rate};
use rpapi_highlevel::regions::{self, Region};
use rpapi_highlevel::{ErrorKind, EventCode};
use serde_json::Value;

const IS_PROGRAM: &str = "RPAPI_TEST_IS_PROGRAM";
const TASK_CLOCK: &str = "perf::TASK-CLOCK";

/// Runs `program`, and has `check` look at its report and its warnings.
fn run(variables: &[(&str, &str)], program: fn(), check: fn(&Value, &[&str])) {
    if env::var_os(IS_PROGRAM).is_some() {
        return program();
    }
    task_clock();
    let directory = tempfile::tempdir().unwrap();
    let output = Command::new(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap(), "--nocapture"])
        .envs([(IS_PROGRAM, "1"), ("OMPI_COMM_WORLD_RANK", "0")])
        .env("PAPI_EVENTS", TASK_CLOCK)
        .env("PAPI_OUTPUT_DIRECTORY", directory.path())
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let warnings = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{warnings}");
    let text = fs::read(directory.path().join("papi_hl_output/rank_000000.json")).unwrap();
    let warnings: Vec<_> = warnings.lines().collect();
    check(&serde_json::from_slice(&text).unwrap(), &warnings);
}

fn task_clock() -> EventCode {
    let code = rpapi_highlevel::initialize().and_then(|()| EventCode::named(TASK_CLOCK));
    let available = code.and_then(|code| code.check_available().map(|()| code));
    available.unwrap_or_else(|error| panic!("skipped: {error}"))
}

fn number(value: &Value) -> i64 {
    value.as_str().unwrap().parse().unwrap()
}

fn spin(time: Duration) {
    let end = rpapi_os::clock::virtual_ns() + time.as_nanos() as i64;
    while rpapi_os::clock::virtual_ns() < end {}
}

/// Each read gives 10 more than the last, but the second fails: the one that checks the start.
struct Faltering;

impl Backend for Faltering {
    fn identity(&self) -> Identity {
        Identity::new("faltering", "a fake")
    }

    fn list(&self) -> Result<Vec<String>> {
        Ok(vec!["reads".into()])
    }

    fn resolve(&self, _: &str) -> Result<Resolved> {
        Ok(Resolved::new(()))
    }

    fn describe(&self, _: &Resolved) -> Description {
        Description::new("reads")
    }

    fn control(&self, _: &Settings) -> Result<Box<dyn Control>> {
        Ok(Box::new(Reads(0)))
    }
}

struct Reads(i64);

impl Control for Reads {
    fn add(&mut self, _: &Resolved) -> Result<()> {
        Ok(())
    }

    fn read(&mut self, values: &mut [i64], _: Caller) -> Result<()> {
        self.0 += 10;
        values[0] = self.0;
        match self.0 {
            20 => Err(Error::new(ErrorKind::CountsLost, "injected")),
            _ => Ok(()),
        }
    }
}

#[test]
fn a_region_whose_counters_did_not_start_has_no_count() {
    const EVENT: &str = "faltering:::reads";
    let program = || {
        rpapi_highlevel::initialize().unwrap();
        ComponentId::register(Faltering).unwrap();
        drop(Region::enter("first").unwrap());
        drop(Region::enter("second").unwrap());
    };
    run(&[("PAPI_EVENTS", EVENT)], program, |report, warnings| {
        let regions = &report["threads"]["0"]["regions"];
        assert_eq!(regions["0"].get(EVENT), None);
        assert_eq!(number(&regions["1"][EVENT]), 10);
        assert!(matches!(warnings, [only] if only.contains("times but no counts")));
    });
}

#[test]
fn a_foreign_component_is_not_read_at_exit() {
    let program = || {
        rpapi_highlevel::initialize().unwrap();
        ComponentId::register(Faltering).unwrap();
        drop(Region::enter("finished").unwrap());
        regions::begin("open").unwrap();
        std::process::exit(0);
    };
    let events = [("PAPI_EVENTS", "faltering:::reads")];
    run(&events, program, |report, warnings| {
        let regions = report["threads"]["0"]["regions"].as_object().unwrap();
        assert_eq!(regions.len(), 1);
        assert!(warnings[1].contains("not in the report"), "{warnings:?}");
    });
}

#[test]
fn a_guard_ends_its_region_even_in_a_panic() {
    let program = || {
        let outer = Region::enter("outer").unwrap();
        let _ = std::panic::catch_unwind(|| {
            let _inner = Region::enter("inner").unwrap();
            spin(Duration::from_millis(5));
            std::panic::resume_unwind(Box::new(()));
        });
        outer.read().unwrap();
        thread::sleep(Duration::from_millis(50));
    };
    run(&[], program, |report, warnings| {
        let regions = &report["threads"]["0"]["regions"];
        let (outer, inner) = (&regions["0"], &regions["1"]);
        assert_eq!(
            (&inner["name"], number(&inner["parent_region_id"])),
            (&"inner".into(), 0)
        );
        assert!(number(&inner[TASK_CLOCK]) >= 4_000_000);
        let real_time = &outer["real_time_nsec"];
        assert!(number(&real_time["region_value"]) - number(&real_time["read_1"]) >= 50_000_000);
        assert!(warnings.is_empty(), "{warnings:?}");
    });
}

#[test]
fn every_name_gives_valid_json() {
    let program = || {
        let long = vec![b'"'; 1 << 20];
        let bytes = (0..=u8::MAX).map(|byte| vec![byte]);
        for name in bytes.chain([long, "größe 🦀".into(), Vec::new()]) {
            regions::begin(&name)
                .and_then(|()| regions::end(&name))
                .unwrap();
        }
    };
    run(&[], program, |report, _| {
        let regions = &report["threads"]["0"]["regions"];
        let name = |number: u32| regions[number.to_string()]["name"].as_str().unwrap();
        (0..128).for_each(|byte| assert_eq!(name(byte).as_bytes(), [byte as u8]));
        assert_eq!((name(255), name(257), name(258)), (r"\xff", "größe 🦀", ""));
        assert_eq!(name(256).len(), 1 << 20);
    });
}

#[test]
fn each_mistake_is_named_once_and_costs_no_finished_region() {
    let program = || {
        for _ in 0..3 {
            let worker = thread::spawn(|| {
                assert_eq!(
                    regions::end("stray").unwrap_err().kind(),
                    ErrorKind::NotRunning
                );
                regions::begin("forgotten").unwrap();
                drop(Region::enter("finished").unwrap());
                assert_eq!(
                    regions::end("stray").unwrap_err().kind(),
                    ErrorKind::InvalidArgument
                );
            });
            worker.join().unwrap();
        }
    };
    let events = [("PAPI_EVENTS", " UNKNOWN , perf::TASK-CLOCK,")];
    run(&events, program, |report, warnings| {
        assert_eq!(warnings.len(), 3, "{warnings:?}");
        for (warning, subject) in warnings.iter().zip(["stray", "UNKNOWN", "forgotten"]) {
            assert!(warning.contains(subject), "{warning}");
        }
        for thread in ["0", "1", "2"] {
            let regions = report["threads"][thread]["regions"].as_object().unwrap();
            assert_eq!(regions.len(), 1);
            assert!(number(&regions["1"][TASK_CLOCK]) > 0);
        }
    });
}

#[test]
fn aggregation_sums_the_calls_of_a_path() {
    let program = || {
        for _ in 0..10 {
            let _step = Region::enter("step").unwrap();
            spin(Duration::from_millis(1));
        }
    };
    run(&[("PAPI_HL_AGGREGATE", "1")], program, |report, _| {
        let regions = report["threads"]["0"]["regions"].as_object().unwrap();
        assert_eq!(
            (regions.len(), number(&regions["0"]["region_count"])),
            (1, 10)
        );
        assert!(number(&regions["0"][TASK_CLOCK]) >= 9_000_000);
    });
}

#[test]
fn a_rate_gives_the_latest_interval_and_the_total() {
    let code = task_clock();
    let measure = || rates::measure(Rate::PerSecond(code)).unwrap();
    assert_eq!(measure(), rates::Measurement::default());
    spin(Duration::from_millis(20));
    let first = measure();
    thread::sleep(Duration::from_millis(20));
    let second = measure();
    assert_eq!(first.latest, first.total);
    assert_eq!(
        second.total.events,
        first.total.events + second.latest.events
    );
    // The clock counts a billion a second, and more if the hypervisor takes the CPU away.
    assert!(first.latest.per_second() > 0.9e9);
    assert!(second.latest.real_time > 2 * second.latest.processor_time);
    rates::stop().unwrap();
    assert_eq!(rates::stop().unwrap_err().kind(), ErrorKind::NotRunning);
}

#[test]
fn counters_count_on_from_zero() {
    let code = task_clock();
    let (mut long, mut short) = ([0], [0]);
    Counters::start([code]).unwrap();
    spin(Duration::from_millis(50));
    Counters::read(&mut long).unwrap();
    Counters::stop(Some(&mut short)).unwrap();
    assert!(
        long[0] >= 45_000_000 && short[0] < long[0] / 2,
        "{long:?} {short:?}"
    );
}
