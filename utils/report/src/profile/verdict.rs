//! What a profile's numbers prove: how its time divides, and which rank or thread holds the others up.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::division::Activity;
use super::merge::Merged;
use super::text::Unit;
use super::{Frame, Profile, Share, Task};
use crate::render;

/// A rank or a thread is slow from this multiple of the mean on.
const SLOW: f64 = 1.1;
/// A load balance says nothing if sampling alone can change it by more than this.
const MOST_NOISE: f64 = 0.2;
/// A thread is busy if it has samples in more than half of the slices of time, and in so many at least.
const LEAST_SLICES: usize = 8;

/// What the threads of the files so far have shown.
#[derive(Default)]
pub(super) struct Threads {
    /// The one busy thread that was found on no other CPU of a host.
    pinned: HashMap<(String, u16), String>,
    /// The first two that share one, and how many more there are.
    sharing: Option<(String, usize)>,
    /// Its work as a multiple of its team's mean, and the sentence.
    slowest: Option<(f64, String)>,
}

#[derive(Clone, Default)]
struct Load {
    work: u64,
    waits_in_team: bool,
    slices: BTreeSet<u32>,
}

/// By how much two values of a metric can differ through sampling alone: three standard errors.
pub(super) fn noise([a, b]: [f64; 2], period: u64) -> f64 {
    if period > 1 {
        3.0 * ((a + b) * period as f64).sqrt()
    } else {
        0.0
    }
}

fn is_slow(most: f64, mean: f64, period: u64) -> bool {
    most >= SLOW * mean && most - mean > noise([most, mean], period)
}

/// The activity of each node, as far as it shows without the names of functions.
fn activities(profile: &Profile) -> Vec<Activity> {
    let mut all = Vec::<Activity>::with_capacity(profile.nodes.len());
    for node in &profile.nodes {
        let outer = node
            .parent
            .map_or(Activity::Own, |parent| all[parent as usize]);
        all.push(match &node.frame {
            Frame::Placeholder(name) => {
                Activity::of_placeholder(name).map_or(outer, |own| own.max(outer))
            }
            Frame::Code(module, _) => {
                let path = &profile.modules[*module as usize].path;
                Activity::of_code(path.rsplit('/').next().unwrap_or_default(), "")
            }
            _ => Activity::Own,
        });
    }
    all
}

impl Threads {
    /// Takes a checked profile. Only its first metric of time counts.
    pub(super) fn add(&mut self, profile: &Profile) {
        let Some(metric) = profile.metrics.iter().position(|it| it.unit == "ns") else {
            return;
        };
        let (activities, mut loads) = (
            activities(profile),
            vec![Load::default(); profile.tasks.len()],
        );
        for &Share(task, _, slice, node, own, amount) in &profile.shares {
            let load = &mut loads[task as usize];
            match activities[node as usize] {
                _ if usize::from(own) != metric => {}
                Activity::Sleeping | Activity::WaitingForCpu => {}
                activity => {
                    load.waits_in_team |= activity == Activity::OpenMp;
                    load.work = load
                        .work
                        .saturating_add(amount * u64::from(activity != Activity::OpenMp));
                    load.slices.insert(slice);
                }
            }
        }
        let slices = profile
            .shares
            .iter()
            .map(|share| share.2 as usize + 1)
            .max();
        let name = |task: &Task| match task.rank.or(profile.rank) {
            Some(rank) => format!("{} (rank {rank})", task.tid),
            None => task.tid.to_string(),
        };
        let mut processes = BTreeMap::<_, Vec<_>>::new();
        for (task, load) in profile
            .tasks
            .iter()
            .zip(&loads)
            .filter(|(task, _)| task.pid != 0)
        {
            let is_busy = load.slices.len() >= LEAST_SLICES.max(slices.unwrap_or(0) / 2 + 1);
            if let ([cpu], true) = (&task.cpus[..], is_busy) {
                self.pin(name(task), &profile.host, *cpu);
            }
            if is_busy {
                processes.entry(task.pid).or_default().push((task, load));
            }
        }
        for team in processes
            .values()
            .filter(|team| team.iter().any(|it| it.1.waits_in_team))
        {
            let mean = team.iter().map(|it| it.1.work as f64).sum::<f64>() / team.len() as f64;
            let Some((task, load)) = team.iter().max_by_key(|it| it.1.work) else {
                continue;
            };
            let factor = load.work as f64 / mean;
            let is_worst = self.slowest.as_ref().is_none_or(|worst| factor > worst.0);
            if is_worst && is_slow(load.work as f64, mean, profile.metrics[metric].period) {
                let (name, size) = (name(task), team.len());
                let text = format!(
                    "Thread {name} is the slowest of its team of {size}, with {factor:.2} times their mean work"
                );
                self.slowest = Some((factor, text));
            }
        }
    }

    fn pin(&mut self, thread: String, host: &str, cpu: u16) {
        if let Some(other) = self.pinned.insert((host.into(), cpu), thread.clone()) {
            let first = || {
                (
                    format!("Threads {other} and {thread} share CPU {cpu} on host {host}"),
                    0,
                )
            };
            self.sharing = Some(
                self.sharing
                    .take()
                    .map_or_else(first, |(text, more)| (text, more + 1)),
            );
        }
    }

    pub(super) fn findings(self) -> Vec<String> {
        let sharing = self.sharing.map(|(text, more)| match more {
            0 => format!("{text}; check how they are bound"),
            _ => format!("{text}, and {more} more threads share a CPU; check how they are bound"),
        });
        self.slowest
            .map(|it| it.1)
            .into_iter()
            .chain(sharing)
            .collect()
    }
}

impl Merged {
    /// The sentences at the top of every report of these metrics.
    pub(super) fn verdict(&self, metrics: &[usize]) -> Vec<String> {
        let is_time = |metric: &&usize| self.heading.metrics[**metric].unit == "ns";
        let measured = metrics
            .iter()
            .filter(|&&metric| self.columns[metric].sum != 0);
        let Some(&metric) = measured.clone().find(is_time).or(measured.clone().next()) else {
            return Vec::new();
        };
        let (about, column) = (&self.heading.metrics[metric], &self.columns[metric]);
        let mut lines = vec![format!("{}: {}", about.name, column.division.text())];
        let (work, mean) = (column.outside_mpi, column.mean(column.outside_mpi.sum));
        if column.has_spread() && about.unit == "ns" && mean > 0.0 {
            let unit = Unit::new(about, work.max);
            let place = if column.division.of_activity(Activity::Mpi) == 0 {
                ""
            } else {
                " outside MPI"
            };
            let mut line = format!("Load balance {}", render::percent(mean / work.max as f64));
            let has_slowest = is_slow(work.max as f64, mean, about.period);
            if has_slowest {
                let [most, mean] =
                    [work.max, mean as u64].map(|it| format!("{} {}", unit.show(it), unit.name));
                line += &format!(
                    ": rank {} is the slowest, with {most}{place} against a mean of {mean}",
                    work.max_rank
                );
            }
            let is_known =
                noise([work.max as f64, mean], about.period) <= MOST_NOISE * work.max as f64;
            lines.extend((has_slowest || is_known).then_some(line));
        }
        lines.extend(self.findings.iter().cloned());
        lines
    }
}
