//! A summary as a page. `page/regions/model.js` has the types of its data.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;

use super::ranks::{Rank, Values};
use super::{Bin, Interval, Kind, Measure, Point, Row, Skipped, Spread, Summary, mpi};
use crate::detail::{self, Detail};
use crate::render::{self, Heading, Page, Room, Short};

const PAGE: Page = Page {
    frame: include_str!("../../page/regions/frame.html"),
    modules: &[
        include_str!("../../page/regions/model.js"),
        include_str!("../../page/regions/tables.js"),
        include_str!("../../page/regions/plot.js"),
        include_str!("../../page/regions/timeline.js"),
        include_str!("../../page/regions/main.js"),
    ],
};

const ROOM_FOR_REGIONS: usize = 11_000_000;
const ROOM_FOR_RANKS: usize = 6_000_000;
const ROOM_FOR_INTERVALS: usize = 1_000_000;
/// Single ranks and threads have their values in at most so many regions.
const DETAILED_REGIONS: usize = 2000;

#[derive(Serialize)]
struct Data<'a> {
    heading: Heading,
    ranks: usize,
    threads: usize,
    columns: Vec<ColumnData<'a>>,
    bins: &'a [Bin],
    regions: Vec<Region>,
    details: Vec<RankData>,
    intervals: Vec<Vec<Short>>,
    mpi: &'a [mpi::Function],
}

#[derive(Serialize)]
struct ColumnData<'a> {
    title: String,
    /// The factor to the unit in the title.
    scale: f64,
    kind: Kind,
    estimate: bool,
    formula: Option<&'a str>,
    /// Of the whole command over repeated runs.
    deviation: Option<Short>,
}

/// Its number, its parent's, its name unless it is the whole command, and each column's inclusive and exclusive cell.
#[derive(Serialize)]
struct Region(usize, Option<usize>, Option<String>, Vec<Option<Cell>>);

#[derive(Serialize)]
#[serde(untagged)]
enum Cell {
    /// The value of the only thread that has one, and its rank.
    Lone(Short, u32),
    /// The total, the spreads over ranks and threads, and the plot.
    Full(
        Short,
        Option<SpreadData>,
        Option<SpreadData>,
        Vec<PointData>,
    ),
}

/// The count, the minimum, mean and maximum, and the ranks of the two extremes.
type SpreadData = (u32, Short, Short, Short, u32, u32);

#[derive(Serialize)]
#[serde(untagged)]
enum PointData {
    One(Short),
    Range([Short; 3]),
}

#[derive(Serialize)]
struct RankData {
    number: u32,
    /// By region, the values in the order of its cells.
    values: BTreeMap<usize, Vec<Short>>,
    threads: Vec<ThreadData>,
    intervals: Vec<Vec<Short>>,
}

#[derive(Serialize)]
struct ThreadData {
    name: String,
    values: BTreeMap<usize, Vec<Short>>,
    /// By region, in seconds: the first beginning, the last end, the step, and the two ends of each span.
    times: BTreeMap<usize, Vec<Short>>,
}

fn cell(measure: &Measure) -> Option<Cell> {
    let (ranks, threads) = (measure.ranks(), measure.threads());
    if threads.count == 1 && ranks.count == 1 && threads.max == measure.total() {
        return Some(Cell::Lone(Short(threads.max), threads.max_rank));
    }
    let spread = |it: Spread| {
        let [min, mean, max] = [it.min, it.mean(), it.max].map(Short);
        (!it.is_empty()).then_some((it.count, min, mean, max, it.min_rank, it.max_rank))
    };
    let point = |point: &Point| match point.range() {
        range @ [min, _, max] if min < max => PointData::Range(range.map(Short)),
        [only, ..] => PointData::One(Short(only)),
    };
    let points = measure.points().iter().map(point).collect();
    (!measure.is_empty()).then(|| {
        Cell::Full(
            Short(measure.total()),
            spread(ranks),
            spread(threads),
            points,
        )
    })
}

fn region(index: usize, row: &Row) -> Region {
    let measures = (row.values.iter()).flat_map(|it| [&it.inclusive, &it.exclusive]);
    let name = (!row.whole).then(|| Page::text(&row.name));
    Region(index, row.parent, name, measures.map(cell).collect())
}

/// Its end, and its values.
fn interval(interval: &Interval) -> Vec<Short> {
    let values = interval.values.iter().map(|it| it.0);
    [interval.end_seconds]
        .into_iter()
        .chain(values)
        .map(Short)
        .collect()
}

/// With the regions that are `wanted`, and at most so many `intervals`.
fn rank_data(rank: &Rank, wanted: &[bool], intervals: usize) -> RankData {
    let values = |rows: &[Values]| {
        let rows = rows.iter().filter(|it| wanted[it.row]);
        let cells = |it: &Values| it.cells.as_flattened().iter().copied().map(Short).collect();
        rows.map(|it| (it.row, cells(it))).collect()
    };
    let times = |values: &Values| {
        let when = values.when.as_ref().filter(|_| wanted[values.row])?;
        let head = [when.first - rank.origin, when.last - rank.origin, when.step];
        let spans = when
            .spans()
            .into_iter()
            .flatten()
            .map(|it| it - rank.origin);
        let seconds = head
            .into_iter()
            .chain(spans)
            .map(|it| Short(it as f64 / 1e9));
        Some((values.row, seconds.collect()))
    };
    let threads = rank.threads.iter().map(|thread| ThreadData {
        name: thread.name.clone(),
        values: values(&thread.rows),
        times: thread.rows.iter().filter_map(times).collect(),
    });
    RankData {
        number: rank.number,
        values: values(&rank.rows),
        threads: threads.collect(),
        intervals: rank
            .intervals
            .iter()
            .take(intervals)
            .map(interval)
            .collect(),
    }
}

impl Summary {
    pub(crate) fn write_html(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut room = Room(ROOM_FOR_REGIONS);
        let regions = (self.by_time().into_iter()).map(|index| region(index, &self.regions[index]));
        let mut regions = Vec::from_iter(regions.take_while(|it| room.take(it)));
        let longest = Vec::from_iter(regions.iter().map(|it| it.0).take(DETAILED_REGIONS));
        regions.sort_by_key(|it| it.0);

        let mut room = Room(ROOM_FOR_INTERVALS);
        let intervals = Vec::from_iter(
            self.intervals
                .iter()
                .map(interval)
                .take_while(|it| room.take(it)),
        );

        let (details, detailed) = self.rank_details(&longest, intervals.len());

        let skip = |Skipped { file, reason }: &Skipped| format!("Skipped {file}: {reason}");
        let mut remarks = self.left_out(regions.len(), details.len(), detailed, intervals.len());
        remarks.extend(
            self.remarks()
                .into_iter()
                .chain(self.skipped.iter().map(skip)),
        );
        let columns = self
            .columns
            .iter()
            .enumerate()
            .map(|(index, column)| ColumnData {
                title: Page::text(&column.title()),
                scale: column.readable().0,
                kind: column.kind,
                estimate: column.estimate,
                formula: column.formula.as_deref(),
                deviation: self
                    .repeats
                    .as_ref()
                    .map(|it| Short(it.deviations[index].0)),
            });
        let has_plots = |row: &Row| {
            row.values
                .iter()
                .any(|it| !it.inclusive.points().is_empty())
        };
        let data = Data {
            heading: Heading::new(&self.title(), &self.verdict(), &remarks),
            ranks: self.ranks,
            threads: self.threads,
            columns: columns.collect(),
            bins: if self.regions.iter().any(has_plots) {
                &self.bins
            } else {
                &[]
            },
            regions,
            details,
            intervals,
            mpi: &self.mpi,
        };
        PAGE.write(out, &data)
    }

    /// The ranks that fit, and how many of the `longest` regions they have: fewer, if no rank would fit otherwise.
    fn rank_details(&self, mut longest: &[usize], intervals: usize) -> (Vec<RankData>, usize) {
        loop {
            let (mut room, mut wanted) = (Room(ROOM_FOR_RANKS), vec![false; self.regions.len()]);
            longest.iter().for_each(|&row| wanted[row] = true);
            let ranks = self.details.iter().take(Detail::PAGE.ranks);
            let all = ranks.map(|it| rank_data(it, &wanted, intervals));
            let mut kept = Vec::from_iter(all.take_while(|it| room.take(it)));
            if !kept.is_empty() || longest.len() <= 1 {
                kept.sort_by_key(|it| it.number);
                return (kept, longest.len());
            }
            longest = &longest[..longest.len() / 2];
        }
    }

    /// What is missing from a page that has so many of each.
    fn left_out(
        &self,
        regions: usize,
        ranks: usize,
        detailed: usize,
        intervals: usize,
    ) -> Vec<String> {
        let number = |count: usize| render::integer(count as i64);
        let remarks = [
            (regions < self.regions.len()).then(|| {
                let (missing, all) = (number(self.regions.len() - regions), number(self.regions.len()));
                format!("The page leaves out the {missing} shortest of {all} regions; --csv and --json have all")
            }),
            detail::remark("page", ranks, self.ranks),
            (ranks > 0 && regions > detailed).then(|| {
                format!("The views of single ranks and threads show only the {} longest regions", number(detailed))
            }),
            (intervals < self.intervals.len()).then(|| {
                let (kept, all) = (number(intervals), number(self.intervals.len()));
                format!("The page has the first {kept} of {all} intervals; --csv and --trace have all")
            }),
        ];
        remarks.into_iter().flatten().collect()
    }
}
