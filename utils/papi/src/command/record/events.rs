//! From `-e EVENT[@PERIOD]` to what the processes are asked to sample.

use anyhow::{Context, Result, bail, ensure};
use rpapi_engine::{EventCode, EventSet};
use rpapi_os::clock::tick_ns;
use rpapi_shared_memory::record::{Metric, MetricKind};

/// It needs no PMU, and time is what most people ask about first.
pub(super) const DEFAULT: &str = "task-clock";
const REAL_TIME: &str = "real-time";
const MAX_EVENTS: usize = 16;

/// These defaults give about a thousand samples a second on a busy thread. They are prime, so that
/// they do not keep step with a loop.
const CYCLE_PERIOD: u64 = 3_000_017;
const KERNEL_EVENT_PERIOD: u64 = 101;
const OTHER_PERIOD: u64 = 10_007;
/// A sample takes some microseconds, so at much shorter periods the program would stand still.
const SHORTEST_CLOCK_PERIOD_NS: u64 = 50_000;
const SHORTEST_CYCLE_PERIOD: u64 = 50_000;

/// A metric, with its unit.
pub(super) struct Chosen {
    pub(super) metric: Metric,
    pub(super) unit: String,
}

/// Checks each event as far as that can be done outside the command, before a run is spent on it.
pub(super) fn choose<'a>(requests: impl Iterator<Item = &'a str>) -> Result<Vec<Chosen>> {
    let mut chosen = Vec::<Chosen>::new();
    // Hardware events have to fit on the counters together.
    let trial = EventSet::new()?;
    for request in requests {
        ensure!(
            chosen.len() < MAX_EVENTS,
            "at most {MAX_EVENTS} events can be sampled"
        );
        let (name, period) = request.rsplit_once('@').unzip();
        let name = name.unwrap_or(request).trim();
        let is_new = chosen.iter().all(|earlier| earlier.metric.name != name);
        ensure!(is_new, "event {name:?} is given twice");
        let (kind, unit) = classify(name, &trial)?;
        let period = choose_period(name, period, kind, &unit);
        let metric = Metric {
            name: name.into(),
            kind,
            period: period.with_context(|| format!("event {request:?}"))?,
        };
        chosen.push(Chosen { metric, unit });
    }
    super::cuda::check(&mut chosen)?;
    Ok(chosen)
}

fn classify(name: &str, trial: &EventSet) -> Result<(MetricKind, String)> {
    if name.eq_ignore_ascii_case(REAL_TIME) {
        return Ok((MetricKind::RealTime, "ns".into()));
    }
    // A timer samples it, even where no event can be opened.
    if rpapi_perf_event::is_cpu_clock(name) {
        let [user, kernel] = rpapi_perf_event::modes_of(name);
        return Ok((MetricKind::CpuTime { user, kernel }, "ns".into()));
    }
    // These exist only inside the command.
    if rpapi_highlevel::is_software_defined(name) {
        return Ok((MetricKind::Process, String::new()));
    }
    // To add one to a set would create a CUDA context.
    if rpapi_cuda::launches::is_event(name) {
        return Ok((MetricKind::Cuda, String::new()));
    }
    let code = EventCode::named(name)?;
    ensure!(
        code.component()?.identity().name != "cuda",
        "event {name:?} is a GPU event; write it as cuda:::NAME or as a PAPI_CUDA_ preset"
    );
    trial.add_event(code)?;
    let info = code.info()?;
    let (unit, meaning) = (info.description.units, info.description.meaning);
    ensure!(
        !meaning.is_level(),
        "event {name:?} is an instantaneous value (a gauge), which cannot be sampled; 'papi stat \
         -I' shows it over time"
    );
    let kind = match info.component.index() {
        0 => MetricKind::Thread,
        _ => MetricKind::Process,
    };
    Ok((kind, unit))
}

fn choose_period(name: &str, given: Option<&str>, kind: MetricKind, unit: &str) -> Result<u64> {
    let name = name.to_ascii_lowercase();
    let names_one_of = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    let (default, shortest) = match kind {
        MetricKind::Cuda if given.is_some() => {
            bail!(
                "a CUDA event is measured at every launch, so it takes no period; leave out @PERIOD"
            )
        }
        MetricKind::Cuda => (1, 1),
        MetricKind::CpuTime { .. } | MetricKind::RealTime => (tick_ns(), SHORTEST_CLOCK_PERIOD_NS),
        MetricKind::Thread if names_one_of(&["fault", "switch", "migration", "mem:", "sys_"]) => {
            (KERNEL_EVENT_PERIOD, 1)
        }
        MetricKind::Thread
            if names_one_of(&["cycles", "_cyc", "tot_ins"]) || name.starts_with("instr") =>
        {
            (CYCLE_PERIOD, SHORTEST_CYCLE_PERIOD)
        }
        _ => (OTHER_PERIOD, 1),
    };
    let period = given.map_or(Ok(default), |text| parse_period(text.trim(), unit))?;
    ensure!(
        period >= shortest,
        "the period must be at least {shortest}{unit}"
    );
    Ok(period)
}

/// A whole number, with `k`, `M` or `G` or, for a time, with `ns`, `us`, `ms` or `s`.
fn parse_period(text: &str, unit: &str) -> Result<u64> {
    let digits = text.trim_end_matches(|c: char| !c.is_ascii_digit());
    let factor: i64 = match (text[digits.len()..].trim(), unit == "ns") {
        ("", _) | ("ns", true) => 1,
        ("k", _) | ("us" | "µs", true) => 1000,
        ("M", _) | ("ms", true) => 1_000_000,
        ("G", _) | ("s", true) => 1_000_000_000,
        (_, true) => bail!("write the period of a time as in @500us or @2ms"),
        (_, false) => bail!("write the period as a number of events, as in @5000 or @2M"),
    };
    let number = digits.parse::<i64>().ok();
    let period = number.and_then(|number| number.checked_mul(factor)?.try_into().ok());
    period.context("the period must be a whole number from 1 to 2^63")
}

#[test]
fn periods_take_multiples_and_units_of_time() {
    for (text, unit, period) in [
        ("17", "", 17),
        ("2M", "", 2_000_000),
        ("100us", "ns", 100_000),
        ("1 s", "ns", 1_000_000_000),
    ] {
        assert_eq!(parse_period(text, unit).unwrap(), period);
    }
    for text in ["", "-5", "1.5k", "2ms", "k", "99999999999G"] {
        assert!(parse_period(text, "").is_err(), "{text:?}");
    }
}
