//! The report of a process, in PAPI's format. `docs/regions.md` describes it.

#![forbid(unsafe_code)]

mod field;

use std::io::{ErrorKind, Result, Write};
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use self::field::Field;
use super::calls::{Calls, Reading};
use super::columns::{Column, FIRST_EVENT};
use super::json::{Stream, Text};
use super::paths::TOP;
use super::record::Record;
use super::room;
use super::writer::Written;
use crate::run::Run;

/// Changes when a reader of the present format would misread the new one.
const FORMAT_VERSION: i64 = 1;
/// The release of PAPI whose format this extends.
const PAPI_VERSION: &str = "7.2.0.0";

/// What is known when the first region begins. A journal begins with this.
#[derive(Serialize, Deserialize)]
pub(super) struct Heading {
    pub(super) run: Run,
    pub(super) pid: u32,
    pub(super) multiplexed: bool,
    pub(super) columns: Vec<Column>,
}

/// What only a process on the machine can tell.
pub(super) struct Machine<'a> {
    pub(super) cpu: &'a str,
    pub(super) max_mhz: u32,
    pub(super) min_mhz: u32,
    /// The rate of `PAPI_get_real_cyc`.
    pub(super) cycles_per_ns: f64,
}

#[derive(Clone, Copy)]
pub(super) enum Ending {
    Exit,
    /// The report is made from a journal, which may lack some paths.
    Other {
        is_whole: bool,
    },
}

pub(super) struct Report<'a> {
    pub(super) heading: &'a Heading,
    pub(super) machine: Option<&'a Machine<'a>>,
    pub(super) ending: Ending,
    pub(super) is_aggregated: bool,
}

/// What one thread has recorded.
#[derive(Default)]
pub(super) struct ThreadView<'a> {
    /// How many threads it stands for.
    pub(super) count: i64,
    pub(super) paths: Vec<PathView<'a>>,
    /// If they are kept: its calls, and how many of them are of these paths.
    pub(super) calls: Option<(&'a Calls, usize)>,
}

pub(super) struct PathView<'a> {
    pub(super) name: &'a [u8],
    /// The position of an earlier one, or [`TOP`].
    pub(super) parent: u32,
    pub(super) record: Record<'a>,
}

/// The regions that were left out because they never ended.
#[derive(Debug, Default)]
pub(super) struct Unfinished {
    pub(super) count: i64,
    pub(super) first_name: Vec<u8>,
}

impl ThreadView<'static> {
    /// The thread may still be running.
    pub(super) fn of(written: &'static Written) -> Result<Self> {
        let calls = written.calls.as_ref().map(|calls| (calls, calls.len()));
        let paths = || written.paths.iter();
        // A name is escaped and listed, and a reading is listed and sorted. Lists double as they grow.
        let of_paths: usize = paths().map(|path| 256 + 2 * path.name.len()).sum();
        let readings = calls.map_or(0, |(calls, _)| calls.readings().count());
        if !room::exists_for(of_paths + 48 * readings) {
            return Err(ErrorKind::OutOfMemory.into());
        }
        let view = |path: &'static super::paths::Path| PathView {
            name: &path.name,
            parent: path.parent,
            record: path.record,
        };
        Ok(Self {
            count: written.threads.load(Relaxed),
            paths: paths().map(view).collect(),
            calls,
        })
    }
}

impl Report<'_> {
    pub(super) fn write<'t>(
        &self,
        out: impl Write,
        threads: impl Iterator<Item = Result<ThreadView<'t>>>,
    ) -> Result<Unfinished> {
        let rate = self.machine.map(|machine| machine.cycles_per_ns);
        let fields = Field::all(&self.heading.columns, rate);
        let mut unfinished = Unfinished::default();
        Stream::document(out, |json| {
            self.write_heading(json)?;
            json.object("threads", |json| {
                (0_i64..).zip(threads).try_for_each(|(number, thread)| {
                    let thread = thread?;
                    let mut writer = ThreadWriter {
                        fields: &fields,
                        names: thread.paths.iter().map(|it| Text::new(it.name)).collect(),
                        first_regions: vec![None; thread.paths.len()],
                        stand_ins: FxHashMap::default(),
                        values: vec![0; FIRST_EVENT + self.heading.columns.len()],
                        thread: &thread,
                        unfinished: &mut unfinished,
                    };
                    json.object(number, |json| writer.write(json))
                })
            })
        })?;
        Ok(unfinished)
    }

    fn write_heading(&self, json: &mut Stream<impl Write>) -> Result<()> {
        let Heading { run, columns, .. } = self.heading;
        let launch = run.launch.as_ref();
        json.member("papi_version", PAPI_VERSION)?;
        json.member("version", FORMAT_VERSION)?;
        json.member("run", &Text::new(launch.map_or("", |it| &it.job)))?;
        if let Some(launch) = launch {
            json.member("rank", i64::from(launch.rank))?;
        }
        if let Some(size) = launch.and_then(|launch| launch.size) {
            json.member("job_size", i64::from(size))?;
        }
        json.member("origin", &Text::new(&run.origin))?;
        json.member("host", &Text::new(&run.host))?;
        json.member("started_microseconds", run.started)?;
        json.member("pid", i64::from(self.heading.pid))?;
        if let Ending::Other { is_whole } = self.ending {
            json.member("from_journal", if is_whole { "whole" } else { "partial" })?;
        }
        if let Some(machine) = self.machine {
            json.member("cpu_info", &Text::new(machine.cpu))?;
            json.member("max_cpu_rate_mhz", i64::from(machine.max_mhz))?;
            json.member("min_cpu_rate_mhz", i64::from(machine.min_mhz))?;
        }
        json.member("aggregated", i64::from(self.is_aggregated))?;
        json.member("multiplexed", i64::from(self.heading.multiplexed))?;
        json.object("event_definitions", |json| {
            let mut existing = columns.iter().filter(|it| it.exists());
            existing.try_for_each(|column| {
                json.object(&Text::new(&column.name), |json| {
                    json.member("component", &Text::new(&column.component))?;
                    // Scripts must not add up means or ratios.
                    let is_derived = column.weight.is_some() || column.formula.is_some();
                    let is_sum = !column.is_instant() && !is_derived;
                    json.member("type", if is_sum { "delta" } else { "instant" })?;
                    (column.formula.iter())
                        .try_for_each(|it| json.member("formula", &Text::new(it)))
                })
            })
        })
    }
}

struct ThreadWriter<'a> {
    fields: &'a [Field<'a>],
    thread: &'a ThreadView<'a>,
    /// Of each path: its name, and the first region that was written for it.
    names: Vec<Text>,
    first_regions: Vec<Option<u32>>,
    /// The children of an unfinished region go to its nearest finished ancestor.
    stand_ins: FxHashMap<u32, u32>,
    /// Those of the region that is being written.
    values: Vec<i64>,
    unfinished: &'a mut Unfinished,
}

/// A call, or all calls of a path.
struct Region<'a> {
    number: u32,
    parent: u32,
    path: usize,
    finished: i64,
    begun: i64,
    readings: &'a [Reading],
}

impl ThreadWriter<'_> {
    fn write(&mut self, json: &mut Stream<impl Write>) -> Result<()> {
        if self.thread.count > 1 {
            json.member("thread_count", self.thread.count)?;
        }
        json.object("regions", |json| match self.thread.calls {
            Some((calls, count)) => self.write_calls(json, calls, count),
            None => self.write_totals(json),
        })?;
        json.object("timelines", |json| {
            let mut paths = self.thread.paths.iter().zip(&self.first_regions);
            paths.try_for_each(|(path, first)| {
                match first.zip(path.record.load(&mut []).timeline) {
                    Some((first, timeline)) => {
                        json.member(i64::from(first), &Text::new(timeline.to_string()))
                    }
                    None => Ok(()),
                }
            })
        })
    }

    fn write_totals(&mut self, json: &mut Stream<impl Write>) -> Result<()> {
        (0..)
            .zip(&self.thread.paths)
            .try_for_each(|(number, path)| {
                let calls = path.record.load(&mut self.values);
                let region = Region {
                    number,
                    parent: path.parent,
                    path: number as usize,
                    finished: calls.finished,
                    begun: calls.begun,
                    readings: &[],
                };
                self.write_region(json, region)
            })
    }

    fn write_calls(
        &mut self,
        json: &mut Stream<impl Write>,
        calls: &Calls,
        count: usize,
    ) -> Result<()> {
        let mut readings: Vec<_> = calls.readings().collect();
        readings.sort_by_key(Reading::call);
        let mut readings = &readings[..];
        for (number, (parent, path, row)) in (0..).zip(calls.all().take(count)) {
            let own = readings.iter().take_while(|it| it.call() == number).count();
            let region = Region {
                number,
                parent,
                path: path as usize,
                finished: row.load(&mut self.values).into(),
                begun: 1,
                readings: readings.split_off(..own).unwrap_or_default(),
            };
            self.write_region(json, region)?;
        }
        Ok(())
    }

    #[inline]
    fn write_region(&mut self, json: &mut Stream<impl Write>, region: Region) -> Result<()> {
        let parent = *self.stand_ins.get(&region.parent).unwrap_or(&region.parent);
        if region.begun > region.finished {
            if self.unfinished.count == 0 {
                self.unfinished.first_name = self.thread.paths[region.path].name.into();
            }
            self.unfinished.count =
                (self.unfinished.count).saturating_add(region.begun - region.finished);
        }
        if region.finished == 0 {
            self.stand_ins
                .try_reserve(1)
                .map_err(|_| ErrorKind::OutOfMemory)?;
            self.stand_ins.insert(region.number, parent);
            return Ok(());
        }
        self.first_regions[region.path].get_or_insert(region.number);
        json.object(i64::from(region.number), |json| {
            json.member("name", &self.names[region.path])?;
            json.member(
                "parent_region_id",
                if parent == TOP { -1 } else { i64::from(parent) },
            )?;
            if self.thread.calls.is_none() {
                json.member("region_count", region.finished)?;
            }
            let mut fields = self.fields.iter();
            fields.try_for_each(|field| field.write(json, &self.values, region.readings))
        })
    }
}

#[cfg(test)]
mod tests;
