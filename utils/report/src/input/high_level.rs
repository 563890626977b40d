//! The files of `PAPI_hl_*`, from PAPI 7 and from our library. `docs/regions.md` describes them.

use std::io::Read;

use anyhow::{Context, Result, anyhow};
use serde::Deserialize;
use serde::de::{DeserializeSeed, Error, MapAccess};

use super::region::Region;
use crate::json::{self, Budget, Members, Number, Object, refuse};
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
    let budget = Budget::default();
    let mut document = Document {
        budget: &budget,
        is_multiplexed: false,
        events: None,
        measurement: None,
    };
    let mut parser = budget.parser(input);
    (Members(&mut document).deserialize(&mut parser)).map_err(json::explain)?;
    parser.end().map_err(|error| match error.is_syntax() {
        true => anyhow!("it is damaged: something follows the report: {error}"),
        false => json::explain(error),
    })?;
    let mut file = document.measurement.context("it has no threads")?;
    let metrics = METRICS.map(|(name, unit, formula)| Metric {
        name: name.into(),
        unit: unit.into(),
        formula: formula.into(),
    });
    file.metrics = metrics.iter().map(Column::from).collect();
    (file.metrics).retain(|metric| bind(&file.columns, metric).is_ok());
    Ok(file)
}

/// The outermost object.
struct Document<'a> {
    budget: &'a Budget,
    is_multiplexed: bool,
    events: Option<Events>,
    measurement: Option<Measurement>,
}

impl Object for Document<'_> {
    fn member<'de, A: MapAccess<'de>>(&mut self, key: &[u8], map: &mut A) -> Result<(), A::Error> {
        match key {
            b"multiplexed" => Number::next(map).map(|flag| self.is_multiplexed = flag == 1.0),
            b"event_definitions" => {
                map.next_value_seed(Members(self.events.insert(Events::default())))
            }
            b"threads" => {
                let events = self.events.take().context("it defines no events");
                let Events(events) = events.map_err(refuse)?;
                let columns = events.iter().map(|it| column(it, self.is_multiplexed));
                let file = Measurement::new(columns).map_err(refuse)?;
                let file = self.measurement.insert(file);
                file.processes.push(Vec::new());
                map.next_value_seed(Members(&mut Threads(file, self.budget)))
            }
            _ => json::skip(map),
        }
    }
}

#[derive(Default)]
struct Events(Vec<(String, Definition)>);

impl Object for Events {
    fn member<'de, A: MapAccess<'de>>(&mut self, key: &[u8], map: &mut A) -> Result<(), A::Error> {
        let name = str::from_utf8(key).map_err(Error::custom)?;
        let definition = map.next_value()?;
        if self.0.iter().all(|(known, _)| known != name) {
            self.0.push((name.into(), definition));
        }
        limits::check_size(0, self.0.len()).map_err(refuse)
    }
}

fn column((name, definition): &(String, Definition), is_multiplexed: bool) -> Column {
    let kind = match definition.kind.as_str() {
        "instant" => Kind::Gauge,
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

struct Threads<'a>(&'a mut Measurement, &'a Budget);

impl Object for Threads<'_> {
    const IF_LIST: Option<&'static str> =
        Some("it is from PAPI 6, whose regions have no parents; measure again with this library");

    fn member<'de, A: MapAccess<'de>>(&mut self, _: &[u8], map: &mut A) -> Result<(), A::Error> {
        map.next_value_seed(Members(&mut Thread(self.0, self.1)))
    }
}

struct Thread<'a>(&'a mut Measurement, &'a Budget);

impl Object for Thread<'_> {
    fn member<'de, A: MapAccess<'de>>(&mut self, key: &[u8], map: &mut A) -> Result<(), A::Error> {
        if key != b"regions" {
            return json::skip(map);
        }
        self.0.begin_thread();
        map.next_value_seed(Members(&mut Regions {
            file: self.0,
            budget: self.1,
            earlier: Vec::new(),
            last: Region::default(),
        }))
    }
}

struct Regions<'a> {
    file: &'a mut Measurement,
    budget: &'a Budget,
    /// The number and the path of each region so far, in ascending order.
    earlier: Vec<(u32, u32)>,
    last: Region,
}

impl Object for Regions<'_> {
    fn member<'de, A: MapAccess<'de>>(&mut self, key: &[u8], map: &mut A) -> Result<(), A::Error> {
        let (file, earlier, region) = (&mut *self.file, &mut self.earlier, &mut self.last);
        let Number(number) = Number::parse(str::from_utf8(key).unwrap_or_default())?;
        region.read(map, &file.columns)?;
        self.budget.renew();
        let is_next = earlier.last().is_none_or(|last| last.0 < number as u32);
        let Some(parent) = path_of(earlier, region.parent).filter(|_| is_next) else {
            let problem = format!("region {number} is out of order, or lacks its parent");
            return Err(Error::custom(problem));
        };
        let path = file.paths.child(parent, &region.name()).map_err(refuse)?;
        earlier.push((number as u32, path as u32));
        file.add(path, &region.row, false).map_err(refuse)
    }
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
