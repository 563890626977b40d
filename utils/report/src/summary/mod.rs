//! The result of a merge. These types are the JSON format of `papi report`: a member may be added,
//! but none may be renamed or change its meaning without a new version. `measure.rs`, `statistics.rs` and
//! `mpi.rs` describe the values inside. A number that is not known is `null`.

mod csv;
mod html;
mod measure;
pub(crate) mod mpi;
pub(crate) mod ranks;
mod statistics;
mod text;
mod trace;
mod verdict;

use std::io::{self, Write};

use anyhow::{Result, ensure};
use serde::{Deserialize, Deserializer, Serialize};

use crate::render::{self, Tagged};
use crate::{Metric, json, limits};
pub(crate) use measure::{Level, Measure};
pub(crate) use statistics::{Number, Point, Spread};
pub(crate) use verdict::seconds;

/// What stands for the name of the whole command.
const WHOLE: &str = "(whole command)";

/// A `papi-report` file, after its `format` and `version`.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Summary {
    /// The command and arguments of the first file.
    pub(crate) command: Vec<String>,
    /// How many files were merged.
    pub(crate) files: usize,
    /// How many hosts they name.
    pub(crate) hosts: usize,
    /// How many ranks they are of.
    pub(crate) ranks: usize,
    /// How many threads had regions.
    pub(crate) threads: usize,
    /// The files that could not be read, and so add nothing.
    pub(crate) skipped: Vec<Skipped>,
    /// Whatever else a reader must know, in sentences.
    pub(crate) notes: Vec<String>,
    /// How the command failed, in sentences; empty if it succeeded on every rank. Files of release 0.1.0 lack it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) failures: Option<Vec<String>>,
    /// Calls, time, events and metrics. Every list of values is in this order.
    #[serde(deserialize_with = "bounded_columns")]
    pub(crate) columns: Vec<Column>,
    /// The ranks behind each entry of a `by_rank` list. A bin is one rank while all those lists together have at
    /// most 600,000 numbers; beyond that, neighbouring ranks share one.
    pub(crate) bins: Vec<Bin>,
    /// Each is followed by those inside it.
    #[serde(deserialize_with = "bounded_regions")]
    pub(crate) regions: Vec<Row>,
    /// Present if the command was run several times.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) repeats: Option<Repeats>,
    /// Those of `papi stat -I`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) intervals: Vec<Interval>,
    /// MPI's functions, by their time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) mpi: Vec<mpi::Function>,
    /// Present if the run used MPI.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) efficiency: Option<mpi::Efficiency>,
    /// What the ranks' files have shown beyond these numbers, in sentences.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) findings: Vec<String>,
    /// Some ranks by themselves, the most notable first, if a page or a trace is wanted.
    #[serde(skip)]
    pub(crate) details: Vec<ranks::Rank>,
}

/// How the whole command's totals differ between repeated runs.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Repeats {
    pub(crate) runs: usize,
    /// The sample standard deviation of each column.
    #[serde(deserialize_with = "bounded_columns")]
    pub(crate) deviations: Vec<Number>,
}

/// The totals of a piece of the whole command.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Interval {
    /// When it ended, from the start of the run.
    pub(crate) end_seconds: f64,
    /// One for each column.
    #[serde(deserialize_with = "bounded_columns")]
    pub(crate) values: Vec<Number>,
}

/// A file that was left out, and why.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Skipped {
    pub(crate) file: String,
    pub(crate) reason: String,
}

/// One value that every region may have.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Column {
    pub(crate) name: String,
    pub(crate) kind: Kind,
    /// Such as `ns`. Empty for a plain number.
    pub(crate) unit: String,
    /// How a metric is computed from the other columns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) formula: Option<String>,
    /// Whether all threads of a process see the same counter.
    pub(crate) process_wide: bool,
    /// Whether all processes of a host do.
    pub(crate) node_wide: bool,
    /// Whether any of its values is an estimate.
    pub(crate) estimate: bool,
    /// Whether it is what the kernel tells of a whole command, and so has no values for regions.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) usage: bool,
    #[serde(skip)]
    pub(crate) combination: Combination,
    /// Whether it is left out unless some file has it as no such column.
    #[serde(skip)]
    pub(crate) is_optional: bool,
}

/// How values are merged, if not as their [`Kind`] has it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Combination {
    #[default]
    Usual,
    /// Each value is a mean over its call, so a thread has their mean by time.
    MeanOfCalls,
    Highest,
    /// Not at all.
    Unknown,
}

/// What a column holds. JSON has `calls`, `time`, `count`, `level` (a gauge) or `metric`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    Calls,
    Time,
    Count,
    #[serde(rename = "level")]
    Gauge,
    Metric,
}

/// The ranks that share a point of each plot.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Bin {
    /// The lowest rank.
    pub(crate) first: u32,
    /// The highest rank.
    pub(crate) last: u32,
    /// How many ranks it has.
    pub(crate) ranks: usize,
}

/// A region, or the whole command, which then comes first.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Row {
    pub(crate) name: String,
    /// The position of the enclosing region.
    pub(crate) parent: Option<usize>,
    /// Whether this is the whole command, which has no name and no children.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) whole: bool,
    /// One for each column.
    #[serde(deserialize_with = "bounded_columns")]
    pub(crate) values: Vec<Cell>,
}

/// One column of one region, with and without the regions inside it. What is not known is absent.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Cell {
    #[serde(skip_serializing_if = "Measure::is_empty")]
    pub(crate) inclusive: Measure,
    #[serde(skip_serializing_if = "Measure::is_empty")]
    pub(crate) exclusive: Measure,
}

/// Whether a region's values include those of the regions inside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    Inclusive,
    Exclusive,
}

impl Scope {
    pub(crate) const BOTH: [Self; 2] = [Self::Inclusive, Self::Exclusive];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Inclusive => "inclusive",
            Self::Exclusive => "exclusive",
        }
    }
}

impl Skipped {
    pub(crate) fn remark(skipped: &[Self]) -> Option<String> {
        let files = render::counted(skipped.len(), "file");
        (!skipped.is_empty())
            .then(|| format!("These numbers leave out {files} that had to be skipped"))
    }
}

impl Column {
    pub(crate) fn new(name: &str, kind: Kind, unit: &str) -> Self {
        Self {
            name: name.into(),
            kind,
            unit: unit.into(),
            formula: None,
            process_wide: false,
            node_wide: false,
            estimate: false,
            usage: false,
            combination: Combination::Usual,
            is_optional: false,
        }
    }

    /// Columns are shown in the order of this.
    pub(crate) fn rank(&self) -> (bool, bool) {
        (self.usage, self.kind == Kind::Metric)
    }

    /// The factor to the unit in which people read it, and that unit.
    pub(crate) fn readable(&self) -> (f64, &str) {
        match self.unit.as_str() {
            "B" if self.usage => (0.5_f64.powi(20), "MiB"),
            unit => render::readable_unit(unit),
        }
    }

    /// An event, whose reach follows from its component where a file does not state it.
    pub(crate) fn event(name: &str, component: &str, kind: Kind, unit: &str) -> Self {
        Self {
            process_wide: matches!(component, "cuda" | "io" | "sde"),
            node_wide: matches!(
                component,
                "amd_smi"
                    | "cray_cassini"
                    | "cray_pm"
                    | "infiniband"
                    | "net"
                    | "nvml"
                    | "perf_event_uncore"
                    | "powercap"
                    | "rapl"
                    | "rocm_smi"
                    | "stealtime"
            ),
            ..Self::new(name, kind, unit)
        }
    }

    /// Whether it is the CPU time of a process or of its other threads, which short regions lack.
    fn is_of_other_threads(&self) -> bool {
        self.process_wide && self.name.ends_with(" CPU time")
    }

    /// Whether both stand for the same thing. An event may be called `time` too.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        let is_fixed = |column: &Self| matches!(column.kind, Kind::Calls | Kind::Time);
        self.name == other.name
            && self.formula == other.formula
            && is_fixed(self) == is_fixed(other)
    }

    /// The name, with the unit in which `show` gives values.
    pub(crate) fn title(&self) -> String {
        match self.readable().1 {
            "" => self.name.clone(),
            unit => format!("{} [{unit}]", self.name),
        }
    }

    /// The scope that serves for `wanted`, and a title that names it. Calls and gauges have only one.
    pub(crate) fn in_scope(&self, wanted: Scope) -> (Scope, String) {
        match self.kind {
            Kind::Calls | Kind::Gauge => (Scope::Inclusive, self.title()),
            _ => (wanted, format!("{}, {}", self.title(), wanted.name())),
        }
    }

    pub(crate) fn show(&self, value: f64) -> String {
        let scale = self.readable().0;
        let number = match self.kind {
            Kind::Calls | Kind::Count | Kind::Gauge if scale == 1.0 => render::count(value),
            _ => render::number(value * scale),
        };
        render::marked(number, self.estimate && value.is_finite())
    }
}

impl From<&Metric> for Column {
    fn from(metric: &Metric) -> Self {
        Self {
            formula: Some(metric.formula.clone()),
            ..Self::new(&metric.name, Kind::Metric, &metric.unit)
        }
    }
}

impl Row {
    pub(crate) fn label(&self) -> &str {
        if self.whole { WHOLE } else { &self.name }
    }

    pub(crate) fn measure(&self, column: usize, scope: Scope) -> &Measure {
        match scope {
            Scope::Inclusive => &self.values[column].inclusive,
            Scope::Exclusive => &self.values[column].exclusive,
        }
    }
}

fn bounded_regions<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Row>, D::Error> {
    let mut widest = 0;
    json::list(input, |row: &Row, count| {
        widest = row.values.len().max(widest);
        limits::check_tree(count, 0).and(limits::check_size(count, widest))
    })
}

fn bounded_columns<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    input: D,
) -> Result<Vec<T>, D::Error> {
    json::list(input, |_, count| limits::check_size(0, count))
}

impl Summary {
    /// What the member `format` holds.
    pub(crate) const FORMAT: &str = "papi-report";
    /// Raised when a member is removed or changes its meaning, not when one is added.
    pub(crate) const VERSION: u32 = 1;

    pub(crate) fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        serde_json::to_writer(&mut *out, &Tagged::new(Self::FORMAT, Self::VERSION, self))?;
        writeln!(out)
    }

    /// Makes sure that a stored summary has the shape of a merged one, on which the writers rely.
    pub(crate) fn check(&self) -> Result<()> {
        let series = (self.intervals.iter().map(|it| &it.values))
            .chain(self.repeats.iter().map(|it| &it.deviations));
        ensure!(
            series
                .map(Vec::len)
                .all(|length| length == self.columns.len()),
            "it is damaged: an interval or the deviations have too many or too few values"
        );
        let mut ancestors = Vec::new();
        for (index, row) in self.regions.iter().enumerate() {
            while ancestors.pop_if(|last| Some(*last) != row.parent).is_some() {}
            ensure!(
                ancestors.last() == row.parent.as_ref(),
                "it is damaged: region {index} does not follow its parent"
            );
            ancestors.push(index);
            limits::check_tree(index + 1, ancestors.len() as u32)?;
            let measures = (row.values.iter()).flat_map(|cell| [&cell.inclusive, &cell.exclusive]);
            let mut points = measures.map(|measure| measure.points().len());
            ensure!(
                row.values.len() == self.columns.len()
                    && points.all(|points| points == 0 || points == self.bins.len()),
                "it is damaged: region {index} has too many or too few values"
            );
        }
        Ok(())
    }

    /// The command and the size of the run.
    pub(crate) fn title(&self) -> String {
        let counts = [
            (self.ranks, "rank"),
            (self.threads, "thread"),
            (self.hosts, "host"),
        ];
        let counts = counts.into_iter().filter(|(count, _)| *count > 0);
        let counts: Vec<_> = counts.map(|(n, noun)| render::counted(n, noun)).collect();
        match render::command_line(&self.command).as_str() {
            "" => counts.join(", "),
            command => format!("{command}: {}", counts.join(", ")),
        }
    }

    /// The notes, and what else limits the numbers.
    pub(crate) fn remarks(&self) -> Vec<String> {
        let mut remarks = self.notes.clone();
        if self.columns.iter().any(|column| column.estimate) {
            remarks.push("~ marks an estimate: the event was multiplexed".into());
        }
        let is_partial = |&(index, column): &(usize, &Column)| {
            let mut measures =
                (self.regions.iter()).map(|row| row.measure(index, Scope::Inclusive));
            column.formula.is_none()
                && !column.is_of_other_threads()
                && measures.any(|it| it.total().is_nan() && !it.is_empty())
        };
        for (_, column) in self.columns.iter().enumerate().filter(is_partial) {
            let why = match column.node_wide && self.hosts == 0 && self.ranks > 1 {
                true => {
                    "the event counts whole hosts, and the files do not say which ranks share one"
                }
                false => "not every thread or rank has a value that can be added",
            };
            remarks.push(format!("Some totals of {} are missing: {why}", column.name));
        }
        remarks.extend(Skipped::remark(&self.skipped));
        remarks
    }

    /// Leaves only the regions.
    pub(crate) fn remove_whole(&mut self) {
        if self.regions.first().is_some_and(|row| row.whole) {
            self.regions.remove(0);
            for row in &mut self.regions {
                row.parent = row.parent.map(|parent| parent - 1);
            }
        }
    }

    pub(crate) fn outline(&self) -> render::Outline<'_> {
        render::Outline::new(self.regions.iter().map(|row| (row.label(), row.parent)))
    }
}
