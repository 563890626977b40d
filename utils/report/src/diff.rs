//! Two runs side by side. Regions are matched by their paths, and columns by their names.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Result, ensure};
use serde::Serialize;

use crate::gate::{Limit, NOISE, Pair};
use crate::merge::paths::{Paths, ROOT};
use crate::render::csv::{Field, Sheet};
use crate::render::{self, Cell, Outline, Style, Table, Tagged};
use crate::summary::{Column, Kind, Number, Scope, Skipped, Summary, seconds};

const FORMAT: &str = "papi-diff";
/// Raised when a member is removed or changes its meaning, not when one is added.
const VERSION: u32 = 1;

const CSV_HEADING: &str = "id,parent,path,region,name,unit,scope,estimate,\
    a,b,difference,change,a_imbalance,b_imbalance";

/// This is the JSON format of `papi report --diff`.
#[derive(Serialize)]
pub(crate) struct Diff<'a> {
    /// The first run that was named.
    a: Run<'a>,
    /// The second.
    b: Run<'a>,
    /// Those of both runs. Every list of values is in this order.
    columns: Vec<Column>,
    /// Those of both runs.
    regions: Vec<Row<'a>>,
}

/// One side: the `path` that was given, and the members of the same names from its [`Summary`].
#[derive(Serialize)]
struct Run<'a> {
    path: String,
    command: &'a [String],
    ranks: usize,
    skipped: &'a [Skipped],
    notes: &'a [String],
    #[serde(skip)]
    summary: &'a Summary,
}

/// A region or, if `whole` is set, the whole command.
#[derive(Serialize)]
struct Row<'a> {
    name: &'a str,
    /// The position of the enclosing region.
    parent: Option<usize>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    whole: bool,
    /// `a` or `b`, if the other run lacks the region.
    #[serde(skip_serializing_if = "Option::is_none")]
    only_in: Option<&'static str>,
    /// One for each column.
    values: Vec<Changes>,
    #[serde(skip)]
    label: &'a str,
}

#[derive(Serialize)]
struct Changes {
    inclusive: Change,
    exclusive: Change,
}

/// The totals `a` and `b` of one value, and its imbalance over the ranks of each run. What is not known is `null`.
#[derive(Serialize)]
struct Change {
    a: Number,
    b: Number,
    /// `b` − `a`.
    difference: Number,
    /// The difference as a share of `a`.
    change: Number,
    a_imbalance: Number,
    b_imbalance: Number,
    /// Twice the standard deviation of the difference, where repeated runs give that.
    #[serde(skip_serializing_if = "Option::is_none")]
    noise: Option<f64>,
}

/// For each run, the position of something in it.
type Positions = [Option<usize>; 2];

impl<'a> Diff<'a> {
    pub(crate) fn new(paths: [&Path; 2], runs: &'a [Summary; 2]) -> Result<Self> {
        let (columns, places) = match_columns(runs)?;
        let [a, b] = [0, 1].map(|side| Run {
            path: paths[side].display().to_string(),
            command: &runs[side].command,
            ranks: runs[side].ranks,
            skipped: &runs[side].skipped,
            notes: &runs[side].notes,
            summary: &runs[side],
        });
        Ok(Self {
            a,
            b,
            columns,
            regions: match_regions(runs, &places)?,
        })
    }

    fn outline(&self) -> Outline<'_> {
        Outline::new(self.regions.iter().map(|row| (row.label, row.parent)))
    }

    /// What a limit applies to: the regions of the name or path that it gives, or else the whole command, or in
    /// runs without that the outermost regions.
    pub(crate) fn pairs(&self, limit: &Limit, scope: Scope) -> Vec<Pair> {
        let (outline, has_whole) = (
            self.outline(),
            self.regions.first().is_some_and(|row| row.whole),
        );
        let mut pairs = Vec::new();
        for (index, column) in self.columns.iter().enumerate() {
            let Some(place) = limit.place_for(&column.name) else {
                continue;
            };
            for (id, row) in self.regions.iter().enumerate() {
                let is_meant = match place {
                    Some(place) => row.label == place || outline.path(id) == place,
                    None => row.parent.is_none() && row.whole == has_whole,
                };
                let scope = if row.whole {
                    Scope::Inclusive
                } else {
                    column.in_scope(scope).0
                };
                let change = row.values[index].of(scope);
                pairs.extend((is_meant && change.difference.0.is_finite()).then(|| Pair {
                    what: format!("{} of {}", column.name, outline.path(id)),
                    values: [change.a.0, change.b.0],
                    noise: change.noise.unwrap_or(0.0),
                }));
            }
        }
        pairs
    }

    pub(crate) fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        serde_json::to_writer(&mut *out, &Tagged::new(FORMAT, VERSION, self))?;
        writeln!(out)
    }

    pub(crate) fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut sheet = Sheet::new(out, CSV_HEADING)?;
        let outline = self.outline();
        for (id, row) in self.regions.iter().enumerate() {
            let path = outline.path(id);
            for (column, changes) in self.columns.iter().zip(&row.values) {
                for scope in Scope::BOTH {
                    let change = changes.of(scope);
                    if change.is_known() {
                        let region = Field::region(id, row.parent, &path, row.label);
                        let numbers = change.numbers().map(|number| Some(number).into());
                        sheet.row(
                            region
                                .into_iter()
                                .chain(column.fields(scope))
                                .chain(numbers),
                        )?;
                    }
                }
            }
        }
        sheet.finish()
    }

    pub(crate) fn write_text(
        &self,
        out: &mut dyn Write,
        style: Style,
        scope: Scope,
    ) -> io::Result<()> {
        let runs = [("A", &self.a), ("B", &self.b)];
        for (letter, run) in runs {
            let title = format!("{letter}: {} ({})", run.path, run.summary.title());
            writeln!(out, "{}", style.strong(&title))?;
        }
        render::write_verdict(out, &self.verdict())?;
        match &self.regions[..] {
            [row] if row.whole => self.write_whole(out, style, row)?,
            _ => self.write_regions(out, style, scope)?,
        }
        for (letter, run) in runs {
            let remarks = run.summary.remarks().into_iter();
            let remarks: Vec<_> = remarks.map(|text| format!("{letter}: {text}")).collect();
            render::write_notes(out, style, &remarks)?;
        }
        Ok(())
    }

    fn verdict(&self) -> Vec<String> {
        let mut lines = Vec::from_iter(self.elapsed());
        let both = self.a.summary.efficiency.zip(self.b.summary.efficiency);
        if let Some((a, b)) = both.filter(|_| self.has_ranks()) {
            let shares = [
                ("Load balance", [a.load_balance, b.load_balance]),
                (
                    "Communication efficiency",
                    [a.communication, b.communication],
                ),
                ("Parallel efficiency", [a.parallel, b.parallel]),
            ];
            lines.extend(shares.map(|(title, shares)| {
                let [a, b] = shares.map(render::percent);
                format!("{title}: {a} in A, {b} in B")
            }));
            for (name, run) in [("A", &self.a), ("B", &self.b)] {
                lines.extend(run.summary.off_cpu().map(|line| format!("{name}: {line}")));
            }
        }
        lines
    }

    fn elapsed(&self) -> Option<String> {
        let column = self.columns.iter().position(|it| it.kind == Kind::Time)?;
        let whole = self.regions.first().filter(|row| row.whole)?;
        let time = &whole.values[column].inclusive;
        time.difference.0.is_finite().then(|| {
            let [a, b] = [time.a.0, time.b.0].map(seconds);
            format!("Elapsed time: {a} in A, {b} in B ({})", time.relative())
        })
    }

    fn has_ranks(&self) -> bool {
        self.a.ranks > 1 || self.b.ranks > 1
    }

    /// One table with a row for each value, for runs without regions.
    fn write_whole(&self, out: &mut dyn Write, style: Style, whole: &Row) -> io::Result<()> {
        let values = self.columns.iter().zip(&whole.values);
        // The calls of the whole command only repeat the number of ranks.
        let values =
            values.filter(|(column, it)| column.kind != Kind::Calls && it.inclusive.is_known());
        let rows = values.map(|(column, it)| {
            (
                column.title().into(),
                it.inclusive.cells(column, whole.only_in),
            )
        });
        self.table("value", rows).write(out, style)?;
        writeln!(out)
    }

    /// A table for each value, with a row for each region.
    fn write_regions(&self, out: &mut dyn Write, style: Style, scope: Scope) -> io::Result<()> {
        let outline = self.outline();
        for (index, column) in self.columns.iter().enumerate() {
            let (scope, title) = column.in_scope(scope);
            let changes = self.regions.iter().map(|row| row.values[index].of(scope));
            if !changes.clone().any(Change::is_known) {
                continue;
            }
            let rows = self.regions.iter().zip(changes).enumerate();
            let rows = rows.filter(|(_, (row, _))| row.whole || !column.usage);
            let rows = rows.map(|(id, (row, change))| {
                (outline.indented(id), change.cells(column, row.only_in))
            });
            writeln!(out, "{}", style.strong(&title))?;
            self.table("region", rows).write(out, style)?;
            writeln!(out)?;
        }
        Ok(())
    }

    fn table(&self, what: &str, rows: impl Iterator<Item = (Cell, [Cell; 6])>) -> Table {
        let shown = if self.has_ranks() { 7 } else { 5 };
        let heading = [
            what,
            "A",
            "B",
            "B - A",
            "change",
            "imbalance A",
            "imbalance B",
        ];
        let mut table = Table::of_numbers();
        table.row(heading.map(Cell::strong).into_iter().take(shown));
        for (name, cells) in rows {
            table.row([name].into_iter().chain(cells).take(shown));
        }
        table
    }
}

fn match_columns(runs: &[Summary; 2]) -> Result<(Vec<Column>, Vec<Positions>)> {
    let mut columns: Vec<(Column, Positions)> = Vec::new();
    for (side, run) in runs.iter().enumerate() {
        for (index, column) in run.columns.iter().enumerate() {
            let known = columns.iter().position(|(known, _)| known.is_same(column));
            let known = known.unwrap_or_else(|| {
                columns.push((column.clone(), [None; 2]));
                columns.len() - 1
            });
            let (known, places) = &mut columns[known];
            ensure!(
                (known.kind, &known.unit) == (column.kind, &column.unit),
                "{} has different units or meanings in the two runs",
                render::printable(&column.name)
            );
            known.estimate |= column.estimate;
            places[side] = Some(index);
        }
    }
    columns.sort_by_key(|(column, _)| column.rank());
    Ok(columns.into_iter().unzip())
}

fn match_regions<'a>(runs: &'a [Summary; 2], places: &[Positions]) -> Result<Vec<Row<'a>>> {
    let mut paths = Paths::default();
    let mut found: Vec<Positions> = vec![[None; 2]];
    for (side, run) in runs.iter().enumerate() {
        let mut ids = Vec::with_capacity(run.regions.len());
        for (index, row) in run.regions.iter().enumerate() {
            let parent = row.parent.map_or(ROOT, |parent| ids[parent]);
            let path = if row.whole {
                ROOT
            } else {
                paths.child(parent, &row.name)?
            };
            ids.push(path);
            found.resize(paths.len(), [None; 2]);
            found[path][side] = Some(index);
        }
    }
    let mut positions = vec![None; paths.len()];
    let mut regions = Vec::new();
    for path in paths.in_tree_order() {
        let rows = [0, 1].map(|side| found[path][side].map(|index| &runs[side].regions[index]));
        let (row, only_in) = match rows {
            [Some(row), Some(_)] => (row, None),
            [Some(row), None] => (row, Some("a")),
            [None, Some(row)] => (row, Some("b")),
            [None, None] => continue,
        };
        let changes = |places: &Positions| {
            let [inclusive, exclusive] = Scope::BOTH.map(|scope| {
                let measures = [0, 1].map(|side| {
                    let measure = rows[side]?.measure(places[side]?, scope);
                    Some((measure.total(), measure.ranks().imbalance()))
                });
                Change::new(measures, noise(runs, places).filter(|_| row.whole))
            });
            Changes {
                inclusive,
                exclusive,
            }
        };
        positions[path] = (path != ROOT).then_some(regions.len());
        regions.push(Row {
            name: &row.name,
            parent: positions[paths.parent(path)],
            whole: row.whole,
            only_in,
            values: places.iter().map(changes).collect(),
            label: row.label(),
        });
    }
    Ok(regions)
}

/// That of a column of the whole command. A run that was not repeated is taken to vary as the other does.
fn noise(runs: &[Summary; 2], places: &Positions) -> Option<f64> {
    let [a, b] = [0, 1].map(|side| {
        let deviation = runs[side].repeats.as_ref()?.deviations[places[side]?].0;
        deviation.is_finite().then_some(deviation)
    });
    Some(2.0 * a.or(b)?.hypot(b.or(a)?))
}

impl Changes {
    fn of(&self, scope: Scope) -> &Change {
        match scope {
            Scope::Inclusive => &self.inclusive,
            Scope::Exclusive => &self.exclusive,
        }
    }
}

impl Change {
    /// Takes the total and the imbalance of each run that has them.
    fn new(runs: [Option<(f64, f64)>; 2], noise: Option<f64>) -> Self {
        let [(a, a_imbalance), (b, b_imbalance)] =
            runs.map(|run| run.unwrap_or((f64::NAN, f64::NAN)));
        Self {
            a: Number(a),
            b: Number(b),
            difference: Number(b - a),
            change: Number(if a == b { 0.0 } else { (b - a) / a.abs() }),
            a_imbalance: Number(a_imbalance),
            b_imbalance: Number(b_imbalance),
            noise: noise.filter(|&it| it > 0.0 && (b - a).is_finite()),
        }
    }

    fn is_known(&self) -> bool {
        self.a.0.is_finite() || self.b.0.is_finite()
    }

    fn numbers(&self) -> [f64; 6] {
        let Self {
            a,
            b,
            difference,
            change,
            a_imbalance,
            b_imbalance,
            ..
        } = *self;
        [a, b, difference, change, a_imbalance, b_imbalance].map(|number| number.0)
    }

    /// The change as a percentage with its sign, unless it is within the noise.
    fn relative(&self) -> String {
        let [a, b, difference, change, ..] = self.numbers();
        if a != b && self.noise.is_some_and(|noise| difference.abs() <= noise) {
            return NOISE.into();
        }
        let sign = if change > 0.0 && change.is_finite() {
            "+"
        } else {
            ""
        };
        format!("{sign}{}", render::percent(change))
    }

    fn cells(&self, column: &Column, only_in: Option<&str>) -> [Cell; 6] {
        let [a, b, difference, _, a_imbalance, b_imbalance] = self.numbers();
        let change = match only_in {
            Some(side) => Cell::warning(format!("only in {}", side.to_uppercase())),
            None => self.relative().into(),
        };
        [
            column.show(a).into(),
            column.show(b).into(),
            column.show(difference).into(),
            change,
            render::percent(a_imbalance).into(),
            render::percent(b_imbalance).into(),
        ]
    }
}
