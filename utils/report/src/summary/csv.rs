//! A summary as CSV: a line for each region, column and scope, and for each interval and column.

use std::io::{self, Write};

use super::{Column, Kind, Scope, Spread, Summary, WHOLE};
use crate::render::csv::{Dialect, Field, Sheet};

const HEADING: &str = "id,parent,path,region,name,unit,scope,estimate,total,\
    ranks,rank_min,rank_mean,rank_max,rank_imbalance,max_rank,\
    threads,thread_min,thread_mean,thread_max,thread_imbalance,deviation,end_seconds";

impl Summary {
    pub(crate) fn write_rows(&self, out: &mut dyn Write, dialect: Dialect) -> io::Result<()> {
        let mut sheet = Sheet::in_dialect(dialect, out, HEADING)?;
        let outline = self.outline();
        for (id, row) in self.regions.iter().enumerate() {
            let path = outline.path(id);
            for (index, column) in self.columns.iter().enumerate() {
                for scope in Scope::BOTH {
                    let measure = row.measure(index, scope);
                    if measure.is_empty() {
                        continue;
                    }
                    let ranks = &measure.ranks();
                    let max_rank = (!ranks.is_empty()).then_some(f64::from(ranks.max_rank));
                    let repeats = self.repeats.as_ref().filter(|_| row.whole);
                    let deviation = repeats.map(|it| it.deviations[index].0);
                    let line = Field::region(id, row.parent, &path, row.label())
                        .into_iter()
                        .chain(column.fields(scope))
                        .chain([Some(measure.total()).into()])
                        .chain(fields(ranks))
                        .chain([max_rank.into()])
                        .chain(fields(&measure.threads()))
                        .chain([deviation.into(), None.into()]);
                    sheet.row(line)?;
                }
            }
        }
        for interval in &self.intervals {
            let known = self.columns.iter().zip(&interval.values);
            for (column, value) in
                known.filter(|(it, value)| it.kind != Kind::Calls && value.0.is_finite())
            {
                let [name, unit, _, estimate] = column.fields(Scope::Inclusive);
                let line = (Field::region(0, None, WHOLE, WHOLE).into_iter())
                    .chain([
                        name,
                        unit,
                        Field::Text("interval"),
                        estimate,
                        Some(value.0).into(),
                    ])
                    .chain([None; 12].map(Field::from))
                    .chain([Some(interval.end_seconds).into()]);
                sheet.row(line)?;
            }
        }
        sheet.finish()
    }
}

impl Column {
    /// The fields `name,unit,scope,estimate`.
    pub(crate) fn fields(&self, scope: Scope) -> [Field<'_>; 4] {
        [
            Field::Text(&self.name),
            Field::Text(&self.unit),
            Field::Text(scope.name()),
            Some(f64::from(self.estimate)).into(),
        ]
    }
}

fn fields<'a>(spread: &Spread) -> [Field<'a>; 5] {
    let known = |value| (!spread.is_empty()).then_some(value).into();
    [
        Some(f64::from(spread.count)).into(),
        known(spread.min),
        known(spread.mean()),
        known(spread.max),
        known(spread.imbalance()),
    ]
}
