//! The flat view as CSV: a line for each function and metric, with values in the metric's own unit.

use std::io::{self, Write};

use super::merge::Merged;
use super::{Metric, Site};
use crate::Value;
use crate::render::csv::{Dialect, Field, Sheet};

/// The heading of [`describe`]'s fields.
pub(super) const DESCRIPTION: &str = "metric,unit,kind,name,module,source,line";
const VALUES: &str = "ranks,self,self_min,self_mean,self_max,self_max_rank,\
    total,total_min,total_mean,total_max,total_max_rank";

pub(super) fn describe<'a>(metric: &'a Metric, site: &'a Site) -> [Field<'a>; 7] {
    [
        Field::Text(&metric.name),
        Field::Text(&metric.unit),
        Field::Text(site.kind.name()),
        Field::Text(&site.name),
        Field::Text(&site.module),
        Field::Text(&site.source),
        Field::Number((site.line != 0).then_some(Value::Integer(site.line.into()))),
    ]
}

pub(super) fn exact<'a>(value: u64) -> Field<'a> {
    Field::Number(Some(Value::Integer(value as i64)))
}

impl Merged {
    pub(crate) fn write_rows(
        &self,
        out: &mut dyn Write,
        dialect: Dialect,
        metrics: &[usize],
    ) -> io::Result<()> {
        let mut sheet = Sheet::in_dialect(dialect, out, &format!("{DESCRIPTION},{VALUES}"))?;
        for &metric in metrics {
            let column = &self.columns[metric];
            for row in self.flat(metric) {
                let mut line =
                    describe(&self.heading.metrics[metric], &self.sites[row.site]).to_vec();
                line.push(Field::Number(
                    column
                        .has_spread()
                        .then_some(Value::Integer(column.files.into())),
                ));
                let sums = [row.cost.own, row.cost.total];
                for (sum, extremes) in sums.into_iter().zip(column.sites[&row.site]) {
                    line.push(exact(sum));
                    line.extend(match column.has_spread() {
                        true => [
                            exact(extremes.min(column)),
                            Some(column.mean(extremes.sum)).into(),
                            exact(extremes.max),
                            (sum != 0).then_some(f64::from(extremes.max_rank)).into(),
                        ],
                        false => [Field::Number(None); 4],
                    });
                }
                sheet.row(line)?;
            }
        }
        sheet.finish()
    }
}
