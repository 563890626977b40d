//! The files of `PAPI_hl_*`, from PAPI 7 and from our library. `docs/regions.md` describes them.

use std::io::Read;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Deserializer};

use super::call::{Call, Reader, Reading};
use super::stream::Stream;
use crate::merge::bind;
use crate::merge::measurement::Measurement;
use crate::merge::paths::{PathId, ROOT};
use crate::summary::{Column, Kind};
use crate::{Metric, limits};

/// The newest that we know of our library's additions to the format.
pub(super) const VERSION: u32 = 1;

/// These files carry no formulas, so each of these is added where its events are present.
const METRICS: [(&str, &str, &str); 8] = [
    ("CPUs used", "", "perf::TASK-CLOCK / 1e9 / time"),
    ("IPC", "", "PAPI_TOT_INS / PAPI_TOT_CYC"),
    ("FP rate", "MFLOP/s", "PAPI_FP_OPS / 1e6 / time"),
    ("SP rate", "MFLOP/s", "PAPI_SP_OPS / 1e6 / time"),
    ("DP rate", "MFLOP/s", "PAPI_DP_OPS / 1e6 / time"),
    ("FP instruction rate", "MFLIP/s", "PAPI_FP_INS / 1e6 / time"),
    ("SP vector rate", "MFLIP/s", "PAPI_VEC_SP / 1e6 / time"),
    ("DP vector rate", "MFLIP/s", "PAPI_VEC_DP / 1e6 / time"),
];

/// Parts of the names of the kernel's software events, which never wait for a counter.
const SOFTWARE: [&str; 4] = ["-CLOCK", "FAULTS", "CONTEXT-SWITCHES", "MIGRATIONS"];

#[derive(Deserialize)]
struct Definition {
    #[serde(default)]
    component: String,
    #[serde(rename = "type")]
    kind: String,
}

pub(super) fn read(input: impl Read) -> Result<Measurement> {
    let mut stream = Stream::new(input);
    let mut is_multiplexed = false;
    let mut events = None;
    let mut measurement = None;
    let mut members = stream.object()?;
    while let Some(key) = stream.key::<String>(&mut members)? {
        match key.as_str() {
            "multiplexed" => is_multiplexed = stream.value::<Reading>()?.0 == 1.0,
            "event_definitions" => events = Some(read_events(&mut stream)?),
            "threads" => {
                let events = events.take().context("it defines no events")?;
                let columns = events.iter().map(|event| column(event, is_multiplexed));
                let file = measurement.insert(Measurement::new(columns)?);
                read_threads(&mut stream, file)?;
            }
            _ => stream.skip()?,
        }
    }
    stream.end()?;
    let mut file = measurement.context("it has no threads")?;
    let metrics = METRICS.map(|(name, unit, formula)| Metric {
        name: name.into(),
        unit: unit.into(),
        formula: formula.into(),
    });
    file.metrics = metrics.iter().map(Column::from).collect();
    (file.metrics).retain(|metric| bind(&file.columns, metric).is_ok());
    Ok(file)
}

fn read_events(stream: &mut Stream<impl Read>) -> Result<Vec<(String, Definition)>> {
    let mut events: Vec<(String, Definition)> = Vec::new();
    let mut members = stream.object()?;
    while let Some(name) = stream.key(&mut members)? {
        let definition = stream.value()?;
        if events.iter().all(|(known, _)| *known != name) {
            events.push((name, definition));
            limits::check_size(0, events.len())?;
        }
    }
    Ok(events)
}

fn column((name, definition): &(String, Definition), is_multiplexed: bool) -> Column {
    let kind = match definition.kind.as_str() {
        "instant" => Kind::Level,
        _ => Kind::Count,
    };
    let upper = name.to_ascii_uppercase();
    let is_cpu = definition.component == "perf_event";
    let is_clock = is_cpu
        && ["TASK-CLOCK", "CPU-CLOCK"]
            .iter()
            .any(|it| upper.contains(it));
    let is_software = SOFTWARE.iter().any(|part| upper.contains(part));
    Column {
        estimate: is_multiplexed && is_cpu && !is_software,
        ..Column::event(
            name,
            &definition.component,
            kind,
            if is_clock { "ns" } else { "" },
        )
    }
}

fn read_threads(stream: &mut Stream<impl Read>, file: &mut Measurement) -> Result<()> {
    if stream.peek()? == Some(b'[') {
        bail!("it is from PAPI 6, whose regions have no parents; measure again with this library");
    }
    file.processes.push(Vec::new());
    let mut threads = stream.object()?;
    while stream.key::<String>(&mut threads)?.is_some() {
        let mut members = stream.object()?;
        while let Some(key) = stream.key::<String>(&mut members)? {
            match key.as_str() {
                "regions" => read_regions(stream, file)?,
                _ => stream.skip()?,
            }
        }
    }
    Ok(())
}

fn read_regions(stream: &mut Stream<impl Read>, file: &mut Measurement) -> Result<()> {
    file.begin_thread();
    // The number and the path of each region so far, in ascending order.
    let mut earlier: Vec<(u32, u32)> = Vec::new();
    let mut call = Call::default();
    let mut regions = stream.object()?;
    while let Some(Reading(number)) = stream.key(&mut regions)? {
        let (call, columns) = (&mut call, &file.columns);
        stream.value_with(|parser| parser.deserialize_map(Reader { call, columns }))?;
        let is_next = earlier.last().is_none_or(|last| last.0 < number as u32);
        let Some(parent) = path_of(&earlier, call.parent).filter(|_| is_next) else {
            let problem = format!("region {number} is out of order, or lacks its parent");
            return Err(stream.damaged(&problem));
        };
        let path = file.paths.child(parent, &call.name)?;
        file.add(path, &call.row, false)?;
        earlier.push((number as u32, path as u32));
    }
    Ok(())
}

fn path_of(earlier: &[(u32, u32)], number: f64) -> Option<PathId> {
    if number < 0.0 {
        return Some(ROOT);
    }
    let is_it = |entry: &&(u32, u32)| f64::from(entry.0) == number;
    // Unless regions were left out, a number is its own position.
    let entry = earlier.get(number as usize).filter(is_it).or_else(|| {
        let position = earlier.partition_point(|entry| f64::from(entry.0) < number);
        earlier.get(position).filter(is_it)
    })?;
    Some(entry.1 as PathId)
}
