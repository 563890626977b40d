//! What a run's numbers prove: how its time divides, and which rank or thread holds the others up.

use super::{Kind, Measure, Row, Scope, Spread, Summary};
use crate::render;

/// A rank or a thread is slow from this share above the mean on, in a region that has this share of the time.
const SLOW: f64 = 0.1;
const LARGE: f64 = 0.1;
/// A difference of less than so many seconds proves nothing.
const LEAST_SECONDS: f64 = 0.02;
/// A rank has far more memory with twice the mean of the others, and so many bytes more.
const LEAST_BYTES: f64 = (64 << 20) as f64;

pub(crate) fn seconds(value: f64) -> String {
    let (scale, unit) = render::readable_unit_of(value, "s");
    format!("{} {unit}", render::number(value * scale))
}

pub(super) fn is_slow(seconds: &Spread) -> bool {
    seconds.imbalance() >= SLOW && seconds.max - seconds.mean() >= LEAST_SECONDS
}

impl Summary {
    /// The sentences at the top of every report.
    pub(crate) fn verdict(&self) -> Vec<String> {
        let mut lines = self.mpi_verdict();
        if lines.is_empty() {
            lines.extend(self.division());
            lines.extend(self.slowest(Measure::ranks, |rank| format!("Rank {rank}")));
        }
        let of_threads = |it: &Measure| {
            Some(it.threads())
                .filter(|all| all.count > it.ranks().count)
                .unwrap_or_default()
        };
        let is_rank = |it: &Measure| is_slow(&it.ranks());
        lines.extend(self.slowest(
            |it| {
                if is_rank(it) {
                    Spread::default()
                } else {
                    of_threads(it)
                }
            },
            |rank| {
                if self.ranks > 1 {
                    format!("One thread of rank {rank}")
                } else {
                    "One thread".into()
                }
            },
        ));
        lines.extend(self.findings.iter().cloned());
        lines.extend(self.memory());
        lines
    }

    pub(super) fn time_column(&self) -> Option<usize> {
        self.columns.iter().position(|it| it.kind == Kind::Time)
    }

    /// The whole command's value in the column of that name.
    pub(super) fn of_whole(&self, name: &str) -> Option<Spread> {
        let column = self.columns.iter().position(|it| it.name == name)?;
        let whole = self.regions.first().filter(|row| row.whole)?;
        Some(whole.measure(column, Scope::Inclusive).ranks()).filter(|it| !it.is_empty())
    }

    fn division(&self) -> Option<String> {
        let [elapsed, user, kernel] =
            ["time", "user time", "system time"].map(|name| Some(self.of_whole(name)?.mean()));
        let (elapsed, user, kernel) = (elapsed?, user? / 1e9, kernel? / 1e9);
        let all = Some(elapsed.max(user + kernel)).filter(|&it| it > 0.0)?;
        let [user_share, kernel_share, rest] =
            [user, kernel, all - user - kernel].map(|it| render::percent(it / all));
        let parts = format!("user mode {user_share}, kernel {kernel_share}");
        let each = if self.ranks > 1 { " for each rank" } else { "" };
        Some(match (user + kernel) / elapsed {
            cpus if cpus > 1.05 => format!("Time: {parts}, on {cpus:.1} CPUs{each}"),
            _ => format!("Time: {parts}, waiting {rest}"),
        })
    }

    /// Names the large region in which the slowest takes the most beyond the mean. Of equals it takes the first, since
    /// the others wait as long in a later one, and then the innermost there.
    fn slowest(
        &self,
        spread_of: impl Fn(&Measure) -> Spread,
        who: impl Fn(u32) -> String,
    ) -> Option<String> {
        let time = self.time_column()?;
        let spread = |row: &Row| spread_of(row.measure(time, Scope::Inclusive));
        let longest = self
            .regions
            .iter()
            .map(|row| row.measure(time, Scope::Inclusive).ranks().max)
            .fold(0.0, f64::max);
        let slow = self
            .regions
            .iter()
            .map(|row| (row, spread(row)))
            .filter(|(_, it)| is_slow(it) && it.max >= LARGE * longest);
        let excess = |it: &Spread| it.max - it.mean();
        let most = slow.clone().map(|(_, it)| excess(&it)).fold(0.0, f64::max);
        let is_inside = |row: &Row, outer: &Row| {
            let mut outwards = std::iter::successors(row.parent, |&it| self.regions[it].parent);
            outer.whole || outwards.any(|it| std::ptr::eq(&self.regions[it], outer))
        };
        let (row, spread) =
            slow.filter(|(_, it)| excess(it) >= 0.9 * most)
                .reduce(|outer, next| {
                    if next.1.max_rank == outer.1.max_rank && is_inside(next.0, outer.0) {
                        next
                    } else {
                        outer
                    }
                })?;
        let place = if row.whole {
            String::new()
        } else {
            format!(" in \"{}\"", render::shortened(&row.name, 60))
        };
        let (most, mean) = (seconds(spread.max), seconds(spread.mean()));
        Some(format!(
            "{} is the slowest{place}, with {most} against a mean of {mean}",
            who(spread.max_rank)
        ))
    }

    fn memory(&self) -> Option<String> {
        let peak = self.of_whole("peak memory").filter(|it| it.count > 1)?;
        let others = (peak.mean() * f64::from(peak.count) - peak.max) / f64::from(peak.count - 1);
        let [most, mean] = [peak.max, others].map(|bytes| {
            let (scale, unit) = render::readable_unit_of(bytes, "B");
            format!("{} {unit}", render::number(bytes * scale))
        });
        (peak.max >= (2.0 * others).max(others + LEAST_BYTES)).then(|| {
            format!(
                "Rank {} uses far more memory: {most}, where the others have a mean of {mean}",
                peak.max_rank
            )
        })
    }
}
