//! The regions and intervals of each rank as a trace.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::io::{self, Write};
use std::iter;

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;
use serde_json::{Map, Value};

use super::ranks::{Rank, Thread};
use super::{Kind, Summary};
use crate::detail;
use crate::render::Trace;

const NOTES: [&str; 2] = [
    "The times of a region with several calls are approximate: it is drawn wherever it was open at \
     one of up to 256 evenly spaced moments",
    "On each host, time is measured from the start of the first command, or from the first region \
     if the files do not record that start",
];

impl Summary {
    /// What a trace would leave out.
    pub(crate) fn check_trace(&self) -> Result<Option<String>> {
        let has_times = |rank: &Rank| rank.times().next().is_some() || !rank.intervals.is_empty();
        ensure!(
            self.details.iter().any(has_times),
            "--trace: these files do not say when anything happened; give it the ranks' own files from a run with \
             regions, from `papi stat -I` or from `papi record`"
        );
        Ok(detail::remark("trace", self.details.len(), self.ranks))
    }

    pub(crate) fn write_trace(&self, out: &mut dyn Write) -> io::Result<()> {
        let left_out = detail::remark("trace", self.details.len(), self.ranks);
        let notes = Vec::from_iter(NOTES.map(String::from).into_iter().chain(left_out));
        let mut trace = Trace::begin(out, &self.title(), &notes)?;
        let mut ranks = Vec::from_iter(&self.details);
        ranks.sort_by_key(|rank| rank.number);
        for rank in ranks {
            trace.process(&match rank.host.as_str() {
                "" => format!("rank {}", rank.number),
                host => format!("rank {} on {host}", rank.number),
            })?;
            self.trace_counters(&mut trace, rank)?;
            for thread in &rank.threads {
                self.trace_thread(&mut trace, thread, rank.origin)?;
            }
        }
        trace.finish()
    }

    /// A count is shown as its rate, since the last interval is shorter than the others.
    fn trace_counters(&self, trace: &mut Trace, rank: &Rank) -> io::Result<()> {
        for (index, column) in self.columns.iter().enumerate() {
            let name = match column.kind {
                Kind::Calls | Kind::Time => continue,
                Kind::Count => format!("{} per second", column.title()),
                Kind::Gauge | Kind::Metric => column.title(),
            };
            let offset = rank.start.map_or(0, |start| start - rank.origin) as f64;
            let (mut start, mut last) = (0.0, None);
            for interval in &rank.intervals {
                let mut value = interval.values[index].0 * column.readable().0;
                if column.kind == Kind::Count {
                    value /= interval.end_seconds - start;
                }
                if value.is_finite() {
                    trace.counter(offset + start * 1e9, &name, value)?;
                    last = Some((interval.end_seconds, value));
                }
                start = interval.end_seconds;
            }
            last.map_or(Ok(()), |(end, value)| {
                trace.counter(offset + end * 1e9, &name, value)
            })?;
        }
        Ok(())
    }

    /// Spans that come from moments may overlap, which a track cannot show. The innermost wins, then the most exact.
    fn trace_thread(&self, trace: &mut Trace, thread: &Thread, origin: i64) -> io::Result<()> {
        let upwards = |row| iter::successors(Some(row), |&row: &usize| self.regions[row].parent);
        let mut edges = Vec::new();
        for values in &thread.rows {
            let Some(when) = &values.when else { continue };
            let claim = (upwards(values.row).count(), Reverse(when.step), values.row);
            for [start, end] in when.spans().into_iter().filter(|[start, end]| start < end) {
                edges.extend([(start, true, claim), (end, false, claim)]);
            }
        }
        edges.sort_unstable();
        let rows: FxHashMap<_, _> = thread.rows.iter().map(|it| (it.row, it)).collect();
        let describe = |row: usize| {
            let mut arguments = Map::new();
            if let Some(values) = rows.get(&row) {
                let cells = self.columns.iter().zip(&values.cells);
                arguments.extend(cells.filter(|(_, cell)| cell[0].is_finite()).map(
                    |(column, cell)| {
                        let name = format!("{} in all calls", column.title());
                        (name, (cell[0] * column.readable().0).into())
                    },
                ));
                let is_exact = values.when.as_ref().is_some_and(|it| it.step == 0);
                arguments.insert("one call".into(), is_exact.into());
            }
            (self.regions[row].name.clone(), Value::Object(arguments))
        };
        trace.thread(&thread.name)?;
        let mut claims = BTreeSet::new();
        for at_once in edges.chunk_by(|a, b| a.0 == b.0) {
            for &(_, begins, claim) in at_once {
                match begins {
                    true => claims.insert(claim),
                    false => claims.remove(&claim),
                };
            }
            let mut stack = Vec::from_iter(claims.last().into_iter().flat_map(|it| upwards(it.2)));
            stack.reverse();
            trace.stack((at_once[0].0 - origin) as f64, stack, describe)?;
        }
        Ok(())
    }
}
