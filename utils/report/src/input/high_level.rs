//! The files of `PAPI_hl_*`, from PAPI 7 and from our library. `docs/regions.md` describes them.

use std::fmt;
use std::io::{self, Read};

use anyhow::{Context, Result, anyhow, ensure};
use rpapi_highlevel::regions::Timeline;
use serde::Deserialize;
use serde::de::{DeserializeSeed, Error, MapAccess};

use super::region::Region;
use crate::json::{self, Budget, Members, Number, Object, refuse};
use crate::merge::bind;
use crate::merge::measurement::Measurement;
use crate::merge::paths::{PathId, ROOT};
use crate::summary::{Column, Combination, Kind};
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

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Definition {
    component: String,
    #[serde(rename = "type")]
    kind: String,
    formula: Option<String>,
}

impl Definition {
    pub(super) fn new(component: &str, kind: &str) -> Self {
        Self {
            component: component.into(),
            kind: kind.into(),
            formula: None,
        }
    }
}

/// Why a file cannot be taken in as it streams by.
#[derive(Debug, PartialEq)]
enum Layout {
    /// Another tool has put its members in another order.
    Shuffled,
    /// It is PAPI 6's.
    Lists,
}

impl fmt::Display for Layout {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("it is damaged: it defines no events")
    }
}

/// Reads the file that `open` gives, twice if need be. `None` if it has the layout of PAPI 6.
pub(super) fn read<R: Read>(open: impl Fn() -> io::Result<R>) -> Result<Option<Measurement>> {
    let budget = Budget::default();
    let mut document = Document {
        budget: &budget,
        is_shuffled: false,
        is_multiplexed: false,
        events: None,
        from_journal: None,
        has_skipped_threads: false,
        measurement: None,
    };
    let is = |outcome: &Result<_>, layout| {
        outcome
            .as_ref()
            .is_err_and(|it| it.downcast_ref() == Some(&layout))
    };
    let mut outcome = document.read(open()?);
    if is(&outcome, Layout::Shuffled) {
        document.is_shuffled = true;
        outcome = document.read(open()?);
    }
    if is(&outcome, Layout::Lists) {
        return Ok(None);
    }
    outcome.map(Some)
}

/// An empty one, for one process with these events.
pub(super) fn measurement(
    events: &[(String, Definition)],
    is_multiplexed: bool,
) -> Result<Measurement> {
    let mut file = Measurement::new(events.iter().map(|it| column(it, is_multiplexed)))?;
    let unknown = file
        .columns
        .iter()
        .filter(|it| it.combination == Combination::Unknown);
    let note = |Column { name, .. }: &Column| {
        format!(
            "{name} has an event type that papi does not know, so its values are neither added nor averaged"
        )
    };
    file.notes = unknown.map(note).collect();
    file.processes.push(Vec::new());
    Ok(file)
}

pub(super) fn add_metrics(file: &mut Measurement) {
    let metrics = METRICS.map(|(name, unit, formula)| Metric {
        name: name.into(),
        unit: unit.into(),
        formula: formula.into(),
    });
    file.metrics = metrics.iter().map(Column::from).collect();
    (file.metrics).retain(|metric| bind(&file.columns, metric).is_ok());
}

/// The outermost object.
struct Document<'a> {
    budget: &'a Budget,
    /// Whether each thread's regions must be sorted first.
    is_shuffled: bool,
    is_multiplexed: bool,
    events: Option<Events>,
    from_journal: Option<String>,
    /// Whether they came before the events.
    has_skipped_threads: bool,
    measurement: Option<Measurement>,
}

impl Document<'_> {
    fn read(&mut self, input: impl Read) -> Result<Measurement> {
        self.budget.renew();
        self.has_skipped_threads = false;
        let mut parser = self.budget.parser(input);
        (Members(self).deserialize(&mut parser)).map_err(json::explain)?;
        parser.end().map_err(|error| match error.is_syntax() {
            true => anyhow!("it is damaged: something follows the report: {error}"),
            false => json::explain(error),
        })?;
        ensure!(!self.has_skipped_threads, Layout::Shuffled);
        let mut file = self.measurement.take().context("it has no threads")?;
        if let Some(extent) = &self.from_journal {
            let note = "A process was killed, called _exit or exec, or still runs; the report has \
                        only the regions that it had finished";
            file.notes.push(note.into());
            let note = "Some regions of a process are missing, because its journal file was \
                        truncated or the disk was full";
            file.notes.extend((extent != "whole").then(|| note.into()));
        }
        Ok(file)
    }
}

impl Object for Document<'_> {
    fn member<'de, A: MapAccess<'de>>(&mut self, key: &[u8], map: &mut A) -> Result<(), A::Error> {
        match key {
            b"multiplexed" => Number::next(map).map(|flag| self.is_multiplexed = flag == 1.0),
            b"from_journal" => map.next_value().map(|it| self.from_journal = it),
            b"event_definitions" => {
                map.next_value_seed(Members(self.events.insert(Events::default())))
            }
            b"threads" => {
                self.has_skipped_threads = self.events.is_none();
                let file = (self.events.as_ref()).map(|it| measurement(&it.0, self.is_multiplexed));
                self.measurement = file.transpose().map_err(refuse)?;
                map.next_value_seed(Members(&mut Threads(self)))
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
    let (kind, combination) = match definition.kind.as_str() {
        "delta" => (Kind::Count, Combination::Usual),
        "instant" => (Kind::Gauge, Combination::Usual),
        "region-average" => (Kind::Gauge, Combination::MeanOfCalls),
        _ => (Kind::Gauge, Combination::Unknown),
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
        formula: definition.formula.clone(),
        combination,
        ..Column::event(
            name,
            &definition.component,
            kind,
            if is_clock { "ns" } else { "" },
        )
    }
}

struct Threads<'a, 'b>(&'a mut Document<'b>);

impl Object for Threads<'_, '_> {
    fn if_list() -> Option<anyhow::Error> {
        Some(anyhow!(Layout::Lists))
    }

    fn member<'de, A: MapAccess<'de>>(&mut self, _: &[u8], map: &mut A) -> Result<(), A::Error> {
        let Some(file) = &mut self.0.measurement else {
            return json::skip(map);
        };
        file.begin_thread();
        let regions = Regions {
            file,
            budget: self.0.budget,
            earlier: Vec::new(),
            last: Region::default(),
            unsorted: self.0.is_shuffled.then(Vec::new),
        };
        let mut thread = Thread(regions, Timelines::default());
        map.next_value_seed(Members(&mut thread))?;
        thread.finish().map_err(refuse)
    }
}

struct Thread<'a>(Regions<'a>, Timelines);

impl Thread<'_> {
    fn finish(self) -> Result<()> {
        let Self(mut regions, Timelines(timelines)) = self;
        let mut unsorted = regions.unsorted.take().unwrap_or_default();
        unsorted.sort_by_key(|(number, _)| *number);
        for (number, region) in unsorted {
            regions.last = region;
            let damage =
                || format!("it is damaged: region {number} is out of order, or lacks its parent");
            regions.add_last(number)?.with_context(damage)?;
        }
        for (number, timeline) in timelines {
            if let Some(path) = path_of(&regions.earlier, number.into()) {
                regions.file.add_timeline(path, timeline);
            }
        }
        Ok(())
    }
}

impl Object for Thread<'_> {
    fn member<'de, A: MapAccess<'de>>(&mut self, key: &[u8], map: &mut A) -> Result<(), A::Error> {
        match key {
            b"regions" => map.next_value_seed(Members(&mut self.0)),
            b"timelines" => map.next_value_seed(Members(&mut self.1)),
            _ => json::skip(map),
        }
    }
}

fn number_of<E: Error>(key: &[u8]) -> Result<u32, E> {
    Number::parse(str::from_utf8(key).unwrap_or_default()).map(|Number(number)| number as u32)
}

/// Each after the number of a region with its path.
#[derive(Default)]
struct Timelines(Vec<(u32, Timeline)>);

impl Object for Timelines {
    fn member<'de, A: MapAccess<'de>>(&mut self, key: &[u8], map: &mut A) -> Result<(), A::Error> {
        self.0.push((number_of(key)?, map.next_value()?));
        Ok(())
    }
}

struct Regions<'a> {
    file: &'a mut Measurement,
    budget: &'a Budget,
    /// The number and the path of each region so far, in ascending order.
    earlier: Vec<(u32, u32)>,
    last: Region,
    /// Those that wait to be sorted, if they must be.
    unsorted: Option<Vec<(u32, Region)>>,
}

impl Regions<'_> {
    /// `None` unless it comes after the others, and after its parent.
    fn add_last(&mut self, number: u32) -> Result<Option<()>> {
        let is_next = self.earlier.last().is_none_or(|last| last.0 < number);
        let Some(parent) = path_of(&self.earlier, self.last.parent).filter(|_| is_next) else {
            return Ok(None);
        };
        let path = self.file.paths.child(parent, &self.last.name())?;
        self.earlier.push((number, path as u32));
        self.file.add(path, &self.last.row, false).map(Some)
    }
}

impl Object for Regions<'_> {
    fn member<'de, A: MapAccess<'de>>(&mut self, key: &[u8], map: &mut A) -> Result<(), A::Error> {
        let number = number_of(key)?;
        self.last.read(map, &self.file.columns)?;
        self.budget.renew();
        if let Some(unsorted) = &mut self.unsorted {
            unsorted.push((number, self.last.clone()));
            return Ok(());
        }
        let added = self.add_last(number).map_err(refuse)?;
        added.ok_or_else(|| refuse(anyhow!(Layout::Shuffled)))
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
