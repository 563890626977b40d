//! The columns of all files so far, and the evaluation of the metrics among them.

use anyhow::{Result, ensure};
use rpapi_formula::Formula;

use super::measurement::{Measurement, TIME};
use crate::formula::Bound;
use crate::summary::{Column, Kind};

#[derive(Default)]
pub(super) struct Columns {
    pub(super) all: Vec<Column>,
    metrics: Vec<(usize, Bound)>,
}

impl Columns {
    fn find(&self, column: &Column) -> Option<usize> {
        self.all.iter().position(|known| known.is_same(column))
    }

    /// How many columns there would be with those of `file`, which must not contradict ours.
    pub(super) fn len_with(&self, file: &Measurement) -> Result<usize> {
        let mut len = self.all.len();
        for column in file.columns.iter().chain(&file.metrics) {
            let Some(known) = self.find(column).map(|index| &self.all[index]) else {
                len += 1;
                continue;
            };
            ensure!(
                (known.kind, &known.unit) == (column.kind, &column.unit),
                "its {} has a different unit or meaning than in the files before it",
                column.name
            );
        }
        Ok(len)
    }

    /// Adds the columns of `file`, and gives our place for each of those in its rows.
    pub(super) fn adopt(&mut self, file: &Measurement) -> Vec<usize> {
        let places = file.columns.iter().map(|new| self.place(new)).collect();
        // An event with a formula is worked out like a metric, and before those.
        let ratios = file.columns.iter().filter(|it| it.formula.is_some());
        for metric in ratios.chain(&file.metrics) {
            if self
                .metrics
                .iter()
                .all(|(place, _)| !self.all[*place].is_same(metric))
                && let Ok(bound) = bind(&self.all, metric)
            {
                let place = self.place(metric);
                self.metrics.push((place, bound));
            }
        }
        places
    }

    fn place(&mut self, column: &Column) -> usize {
        let Some(index) = self.find(column) else {
            self.all.push(column.clone());
            return self.all.len() - 1;
        };
        self.all[index].estimate |= column.estimate;
        self.all[index].is_optional &= column.is_optional;
        index
    }

    /// Turns a row of sums into what is reported: time in seconds, and the metrics filled in.
    pub(super) fn complete(&self, row: &mut Vec<f64>) {
        row.resize(self.all.len(), f64::NAN);
        row[TIME] /= 1e9;
        for (place, bound) in &self.metrics {
            row[*place] = bound.evaluate(row);
        }
    }

    /// The position of each column that is reported. The metrics follow the events, and the usage is last.
    pub(super) fn order(&self) -> Vec<usize> {
        let mut order: Vec<_> = (0..self.all.len())
            .filter(|&it| !self.all[it].is_optional)
            .collect();
        order.sort_by_key(|&place| self.all[place].rank());
        order
    }

    /// Those in `order`. A metric is an estimate if an operand is one.
    pub(super) fn finish(mut self, order: &[usize]) -> Vec<Column> {
        for (place, bound) in &self.metrics {
            let mut operands = bound.places().iter();
            self.all[*place].estimate = operands.any(|&operand| self.all[operand].estimate);
        }
        order.iter().map(|&place| self.all[place].clone()).collect()
    }
}

/// Finds the operands of `metric`. An event goes before the time or the calls of the same name.
pub(crate) fn bind(columns: &[Column], metric: &Column) -> Result<Bound, String> {
    let place = |name: &str| {
        let is_operand = |column: &Column| column.kind != Kind::Metric && column.name == name;
        columns.iter().rposition(is_operand)
    };
    let operands = columns
        .iter()
        .filter(|it| it.kind != Kind::Metric && !it.is_optional);
    let names: Vec<_> = operands.map(|column| column.name.as_str()).collect();
    let text = metric.formula.as_deref().unwrap_or_default();
    Bound::new(Formula::parse_among(text, &names), place)
}
