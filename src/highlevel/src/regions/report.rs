//! The report of a process, in PAPI's format. `docs/regions.md` describes it.

#![forbid(unsafe_code)]

use std::io::{Result, Write};

use rustc_hash::FxHashMap;

use super::columns::{self, CLOCKS, Column, is_number};
use super::json::{Stream, Text, Token};
use super::launcher::Launch;
use super::log::{Log, Reading};
use super::options::Options;

/// Changes when a reader of the present format would misread the new one.
const FORMAT_VERSION: i64 = 1;
/// The release of PAPI whose format this extends.
const PAPI_VERSION: &str = "7.2.0.0";

pub(super) struct Report<'a> {
    pub(super) options: &'a Options,
    pub(super) columns: &'a [Column],
    pub(super) logs: Vec<&'a Log>,
    pub(super) process: u32,
    pub(super) cpu: &'a str,
    pub(super) max_mhz: u32,
    pub(super) min_mhz: u32,
}

/// The regions that were left out because they never ended.
#[derive(Debug, Default)]
pub(super) struct Unfinished {
    pub(super) count: i64,
    pub(super) first_name: &'static [u8],
}

/// A clock or an event, as each region shows it.
struct Field<'a> {
    key: Text,
    /// Its position in a sample.
    index: usize,
    is_float: bool,
    is_unsigned: bool,
    /// For a mean, what to divide by, after its position in a sample.
    weight: Option<(usize, &'a Column)>,
}

/// Whether `head`, the start of a file, is that of a report of the same run as `launch`.
pub(super) fn is_of_run(head: &[u8], launch: Option<&Launch>) -> bool {
    let line = [b"\n  \"run\":", run_of(launch).as_bytes(), b","].concat();
    head.windows(line.len()).any(|window| window == line)
}

fn run_of(launch: Option<&Launch>) -> Text {
    Text::new(launch.map_or("", |launch| &launch.run))
}

impl Report<'_> {
    pub(super) fn write(&self, out: impl Write) -> Result<Unfinished> {
        let clocks = CLOCKS.iter().enumerate().map(|(index, name)| Field {
            key: Text::new(name),
            index,
            is_float: false,
            is_unsigned: false,
            weight: None,
        });
        let events = self.events().map(|(index, column)| Field {
            key: Text::new(&column.name),
            index,
            is_float: column.is_float(),
            is_unsigned: column.is_unsigned(),
            weight: column
                .weight
                .map(|at| (CLOCKS.len() + at, &self.columns[at])),
        });
        let fields: Vec<_> = clocks.chain(events).collect();
        let mut unfinished = Unfinished::default();
        Stream::document(out, |json| {
            self.write_heading(json)?;
            json.object("threads", |json| {
                (0_i64..).zip(&self.logs).try_for_each(|(number, log)| {
                    json.object(number, |json| {
                        if log.threads() > 1 {
                            json.member("thread_count", log.threads() as i64)?;
                        }
                        json.object("regions", |json| {
                            self.write_regions(json, log, &fields, &mut unfinished)
                        })
                    })
                })
            })
        })?;
        Ok(unfinished)
    }

    /// The events that have come to exist, with their positions in a sample.
    fn events(&self) -> impl Iterator<Item = (usize, &Column)> {
        let placed = (CLOCKS.len()..).zip(self.columns);
        placed.filter(|(_, column)| column.meaning.get().is_some())
    }

    fn write_heading(&self, json: &mut Stream<impl Write>) -> Result<()> {
        let launch = self.options.launch.as_ref();
        json.member("papi_version", PAPI_VERSION)?;
        json.member("version", FORMAT_VERSION)?;
        json.member("run", &run_of(launch))?;
        if let Some(launch) = launch {
            json.member("rank", i64::from(launch.rank))?;
        }
        json.member("pid", i64::from(self.process))?;
        json.member("cpu_info", &Text::new(self.cpu))?;
        json.member("max_cpu_rate_mhz", i64::from(self.max_mhz))?;
        json.member("min_cpu_rate_mhz", i64::from(self.min_mhz))?;
        json.member("aggregated", i64::from(self.options.aggregate))?;
        json.member("multiplexed", i64::from(self.options.multiplex))?;
        json.object("event_definitions", |json| {
            self.events().try_for_each(|(_, column)| {
                json.object(&Text::new(&column.name), |json| {
                    json.member("component", &Text::new(column.component))?;
                    json.member(
                        "type",
                        // Scripts must not add up means.
                        if column.is_instant() || column.weight.is_some() {
                            "instant"
                        } else {
                            "delta"
                        },
                    )
                })
            })
        })
    }

    fn write_regions(
        &self,
        json: &mut Stream<impl Write>,
        log: &Log,
        fields: &[Field],
        unfinished: &mut Unfinished,
    ) -> Result<()> {
        let records = log.records();
        // A name is escaped and listed, and a reading is listed and sorted. Lists double as they grow.
        let of_names: usize = log.names().map(|name| 160 + 2 * name.len()).sum();
        if !super::room::exists_for(of_names + 48 * log.readings().count()) {
            return Err(std::io::ErrorKind::OutOfMemory.into());
        }
        let names: Vec<_> = log.names().map(|name| (name, Text::new(name))).collect();
        let mut readings: Vec<_> = log.readings().collect();
        readings.sort_by_key(Reading::record);
        let mut readings = &readings[..];
        // The children of an unfinished region go to its nearest finished ancestor.
        let mut stand_ins = FxHashMap::default();
        let mut values = vec![0; CLOCKS.len() + self.columns.len()];
        for record in records {
            let own = readings
                .iter()
                .take_while(|reading| reading.record() == record.number);
            let own = readings.split_off(..own.count()).unwrap_or_default();
            let parent = record.parent();
            let parent = parent.and_then(|parent| *stand_ins.get(&parent).unwrap_or(&Some(parent)));
            let (name, name_text) = &names[record.name()];
            let calls = record.load(&mut values);
            let begun = if self.options.aggregate {
                record.begun()
            } else {
                1
            };
            if unfinished.count == 0 {
                unfinished.first_name = name;
            }
            unfinished.count += begun - calls;
            if calls == 0 {
                stand_ins.insert(record.number, parent);
                continue;
            }
            json.object(i64::from(record.number), |json| {
                json.member("name", name_text)?;
                json.member("parent_region_id", parent.map_or(-1, i64::from))?;
                if self.options.aggregate {
                    json.member("region_count", calls)?;
                }
                let mut fields = fields.iter();
                fields.try_for_each(|field| field.write(json, field.value(|at| values[at]), own))
            })?;
        }
        Ok(())
    }
}

impl Field<'_> {
    /// The field's value, given each of a sample's. A mean over nothing is not known.
    #[inline]
    fn value(&self, sample: impl Fn(usize) -> i64) -> i64 {
        let value = sample(self.index);
        match self.weight {
            Some((index, weight)) if is_number(value) => {
                columns::float_bits(columns::float(value) / weight.number(sample(index)))
            }
            _ if self.is_unsigned && is_number(value) => value.max(0),
            _ => value,
        }
    }

    /// JSON has no way to write infinity or NaN.
    fn is_known(&self, value: i64) -> bool {
        is_number(value) && (!self.is_float || columns::float(value).is_finite())
    }

    #[inline]
    fn write(&self, json: &mut Stream<impl Write>, value: i64, readings: &[Reading]) -> Result<()> {
        if readings.is_empty() || !self.is_known(value) {
            return self.write_value(json, &self.key, value);
        }
        json.object(&self.key, |json| {
            self.write_value(json, "region_value", value)?;
            (1_u64..).zip(readings).try_for_each(|(number, reading)| {
                let key = Text::new(format!("read_{number}"));
                self.write_value(json, &key, self.value(|at| reading.value(at)))
            })
        })
    }

    #[inline]
    fn write_value(
        &self,
        json: &mut Stream<impl Write>,
        key: impl Token,
        value: i64,
    ) -> Result<()> {
        if !self.is_known(value) {
            Ok(())
        } else if self.is_float {
            json.member(key, columns::float(value))
        } else {
            json.member(key, value)
        }
    }
}

#[cfg(test)]
mod tests;
