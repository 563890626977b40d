//! MPI's part of a run: its functions over the ranks, and the efficiencies of the POP methodology.

use serde::{Deserialize, Serialize};

use super::verdict::{is_slow, seconds};
use super::{Spread, Summary};
use crate::render::{self, Cell, Table};
use crate::stat::{MPI_TIME, OUTSIDE_MPI};

/// Ranks are said to lack CPU time below this share, in a run of at least this length.
const LEAST_CPU_SHARE: f64 = 0.75;
const LEAST_SECONDS: f64 = 1.0;

/// The calls of one of MPI's functions.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Function {
    pub(crate) name: String,
    /// These two are sums over the ranks.
    pub(crate) calls: u64,
    pub(crate) bytes: u64,
    /// Over the ranks that have called it.
    pub(crate) seconds: Spread,
}

/// Each is a share, and their product is the parallel efficiency.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Efficiency {
    pub(crate) load_balance: f64,
    pub(crate) communication: f64,
    pub(crate) parallel: f64,
}

impl Summary {
    /// The run's time is without what it takes to start and to end MPI, which is the least that any rank needed.
    pub(crate) fn efficiency(&self) -> Option<Efficiency> {
        let (useful, elapsed) = (self.of_whole(OUTSIDE_MPI)?, self.of_whole("time")?);
        let edges: f64 = self.edges().map(|it| it.seconds.min).sum();
        let load_balance = useful.mean() / useful.max;
        let communication = (useful.max / 1e9 / (elapsed.max - edges)).clamp(0.0, 1.0);
        let parallel = load_balance * communication;
        parallel.is_finite().then_some(Efficiency {
            load_balance,
            communication,
            parallel,
        })
    }

    /// The functions that start and end MPI.
    fn edges(&self) -> impl Iterator<Item = &Function> {
        let is_edge =
            |it: &&Function| ["MPI_Init", "MPI_Init_thread", "MPI_Finalize"].contains(&&*it.name);
        self.mpi.iter().filter(is_edge)
    }

    /// Empty for a run without MPI.
    pub(super) fn mpi_verdict(&self) -> Vec<String> {
        let Some((inside, outside)) = self.of_whole(MPI_TIME).zip(self.of_whole(OUTSIDE_MPI))
        else {
            return Vec::new();
        };
        let edges = self.edges().map(|it| 1e9 * it.seconds.mean()).sum::<f64>();
        // The functions of a launcher's ranks are summed, and say nothing of one rank.
        let is_one_each = self
            .edges()
            .all(|it| it.calls == u64::from(it.seconds.count));
        let edges = Some(edges).filter(|&it| it > 0.0 && it <= inside.mean() && is_one_each);
        let share = |time: f64| render::percent(time / (inside.mean() + outside.mean()));
        let mut line = format!(
            "Time: outside MPI {}, MPI {}",
            share(outside.mean()),
            share(inside.mean() - edges.unwrap_or(0.0))
        );
        line.extend(edges.map(|it| format!(", starting and ending MPI {}", share(it))));
        let mut lines = vec![line];
        lines.extend(self.efficiency.filter(|_| outside.count > 1).map(|it| {
            let [balance, communication, parallel] = [it.load_balance, it.communication, it.parallel].map(render::percent);
            format!("Load balance {balance} × communication efficiency {communication} = parallel efficiency {parallel}")
        }));
        let useful = outside.scaled(1e-9);
        lines.extend(is_slow(&useful).then(|| {
            let (most, mean) = (seconds(useful.max), seconds(useful.mean()));
            format!(
                "Rank {} is the slowest, with {most} outside MPI against a mean of {mean}",
                useful.max_rank
            )
        }));
        lines.extend(self.off_cpu().filter(|_| outside.count > 1));
        lines
    }

    /// A rank that has no CPU makes the others wait in MPI, which would be blamed on communication.
    pub(crate) fn off_cpu(&self) -> Option<String> {
        let [elapsed, user, kernel] =
            ["time", "user time", "system time"].map(|name| Some(self.of_whole(name)?.mean()));
        // Starting and ending MPI is mostly sleep.
        let seconds = elapsed? - self.edges().map(|it| it.seconds.mean()).sum::<f64>();
        let share = (user? + kernel?) / 1e9 / seconds;
        (seconds >= LEAST_SECONDS && share < LEAST_CPU_SHARE).then(|| {
            format!(
                "The ranks ran on a CPU for only {} of the time: they shared CPUs, slept or waited \
                 for I/O, which can inflate the time in MPI",
                render::percent(share)
            )
        })
    }
}

/// Without an exponent, which would be easy to miss in a column of decimals.
fn plain_seconds(value: f64) -> String {
    if value > 0.0 && value < 1e-6 {
        format!("{value:.9}")
    } else {
        render::number(value)
    }
}

/// The first `rows` of `functions`, which are in the order of their time.
pub(crate) fn table(functions: &[Function], rows: usize, ranks: usize) -> Table {
    let shown = if ranks > 1 { 7 } else { 4 };
    let time = if ranks > 1 {
        "mean time [s]"
    } else {
        "time [s]"
    };
    let mut table = Table::of_numbers();
    table.row(
        [
            "function",
            "calls",
            "bytes",
            time,
            "min",
            "max",
            "max on rank",
        ]
        .map(Cell::strong)
        .into_iter()
        .take(shown),
    );
    for Function {
        name,
        calls,
        bytes,
        seconds,
    } in functions.iter().take(rows)
    {
        // A rank that never called it has spent no time there.
        let is_in_all = seconds.count as usize >= ranks;
        let mean =
            seconds.mean() * f64::from(seconds.count) / ranks.max(seconds.count as usize) as f64;
        let counts = [*calls, *bytes].map(|it| {
            if it == 0 {
                "-".into()
            } else {
                render::integer(it.cast_signed())
            }
        });
        let times =
            [mean, if is_in_all { seconds.min } else { 0.0 }, seconds.max].map(plain_seconds);
        let cells = [name.clone()]
            .into_iter()
            .chain(counts)
            .chain(times)
            .chain([seconds.max_rank.to_string()]);
        table.row(cells.map(Cell::from).take(shown));
    }
    table
}
