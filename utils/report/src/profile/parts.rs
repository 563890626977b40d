//! Divides a profile by who took its samples, and cuts it by when. The parts are profiles again.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;

use super::{Frame, Node, Profile, Share, Task};
use crate::limits;

/// For what no thread has been found for, as a GPU's work.
const UNKNOWN: &str = "<unknown>";

const SLEEPING: &str = "<sleeping>";

/// What stands at the top of each call path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum By {
    Thread,
    Process,
    /// The file of the innermost function
    Library,
    /// The innermost open region of PAPI_hl_*
    Region,
}

/// What the user has asked for. Times are nanoseconds from the start.
#[derive(Clone, Copy, Default)]
pub(super) struct Selection {
    pub(super) by: Option<By>,
    pub(super) from: Option<u64>,
    pub(super) to: Option<u64>,
}

/// A new tree from nodes of another.
#[derive(Default)]
struct Copy {
    nodes: Vec<Node>,
    tops: FxHashMap<String, u32>,
    places: FxHashMap<(Option<u32>, u32), u32>,
}

impl Copy {
    fn push(&mut self, parent: Option<u32>, frame: Frame) -> u32 {
        let values = Vec::new();
        self.nodes.push(Node {
            parent,
            frame,
            values,
        });
        self.nodes.len() as u32 - 1
    }

    fn add(&mut self, source: &[Node], top: Option<String>, node: u32, metric: usize, amount: u64) {
        let top = top.map(|title| match self.tops.get(&title) {
            Some(&known) => known,
            None => {
                let new = self.push(None, Frame::Part(title.clone()));
                *self.tops.entry(title).or_insert(new)
            }
        });
        let path = std::iter::successors(Some(node), |&node| source[node as usize].parent);
        let missing: Vec<_> = path
            .take_while(|&it| !self.places.contains_key(&(top, it)))
            .collect();
        for node in missing.into_iter().rev() {
            let Node { parent, frame, .. } = &source[node as usize];
            let new = self.push(
                parent.map(|it| self.places[&(top, it)]).or(top),
                frame.clone(),
            );
            self.places.insert((top, node), new);
        }
        let values = &mut self.nodes[self.places[&(top, node)] as usize].values;
        values.resize(values.len().max(metric + 1), 0);
        values[metric] += amount;
    }
}

impl Selection {
    fn is_cut(&self) -> bool {
        self.from.is_some() || self.to.is_some()
    }

    /// Gives a checked profile as it is wanted. If it has several ranks, each is a part, with its number; the part
    /// without one has the other processes, and all that is not about call paths.
    pub(super) fn apply(&self, mut profile: Profile) -> Result<Vec<(Option<u32>, Profile)>> {
        let mut ranks = profile.tasks.iter().flat_map(|task| task.rank);
        let has_ranks = ranks
            .next()
            .is_some_and(|first| ranks.any(|rank| rank != first));
        // A thread or a process is in one rank anyway.
        let has_ranks = has_ranks && !matches!(self.by, Some(By::Thread | By::Process));
        let sleepers = if self.by == Some(By::Thread) {
            Vec::new()
        } else {
            sleepers(&profile)
        };
        if !has_ranks && !self.is_cut() && self.by.is_none() && sleepers.is_empty() {
            return Ok(vec![(None, profile)]);
        }
        let needs_shares = self.is_cut() || self.by.is_some_and(|by| by != By::Library);
        ensure!(
            profile.slice_nanoseconds.is_some() || !needs_shares,
            "it does not say who took its samples, or when; use a file that this release's papi record has written"
        );
        let slice = profile.slice_nanoseconds.unwrap_or(1).max(1);
        let nearest = |time: u64| time.saturating_add(slice / 2) / slice;
        let slices = self.from.map_or(0, nearest)..self.to.map_or(u64::MAX, nearest);

        let (mut parts, mut copied) = (BTreeMap::from([(None, Copy::default())]), 0);
        let mut add = |task: Option<&Task>, region, node, metric, amount| {
            let part = parts
                .entry(task.and_then(|it| it.rank).filter(|_| has_ranks))
                .or_default();
            let top = self.by.map(|by| title(by, &profile, task, region, node));
            let earlier = part.nodes.len();
            part.add(&profile.nodes, top, node, metric, amount);
            copied += part.nodes.len() - earlier;
            limits::check_profile(copied, profile.metrics.len())
        };
        let mut rests: Vec<_> = profile
            .nodes
            .iter()
            .map(|node| node.values.clone())
            .collect();
        for &Share(task, region, slice, node, metric, amount) in &profile.shares {
            let Some(rest) = rests[node as usize].get_mut(usize::from(metric)) else {
                continue;
            };
            let amount = amount.min(*rest);
            *rest -= amount;
            let is_hidden = sleepers.binary_search(&task).is_ok() && is_sleep(&profile, node);
            if slices.contains(&slice.into()) && !is_hidden {
                add(
                    Some(&profile.tasks[task as usize]),
                    region,
                    node,
                    metric.into(),
                    amount,
                )?;
            }
        }
        let rests = (0..)
            .zip(&rests)
            .flat_map(|(node, values)| values.iter().enumerate().map(move |it| (node, it)));
        let mut rests = rests.filter(|(_, (_, amount))| **amount != 0);
        if self.is_cut() {
            let seconds = |slices: u64| slices as f64 * slice as f64 / 1e9;
            let end = self
                .to
                .map_or("the end".into(), |_| format!("{} s", seconds(slices.end)));
            let others = rests
                .next()
                .map_or("", |_| "; values whose time is not known are left out");
            let (start, step) = (seconds(slices.start), seconds(1));
            profile.notes.push(format!(
                "This is the time from {start} s to {end}, in steps of {step} s{others}"
            ));
        } else {
            rests
                .try_for_each(|(node, (metric, &amount))| add(None, None, node, metric, amount))?;
        }
        if !sleepers.is_empty() {
            let note =
                "The sleep of threads that hardly ever ran is left out; --by thread shows it";
            profile.notes.push(note.into());
        }
        (profile.nodes, profile.shares, profile.tasks) = Default::default();
        let with_nodes = |(rank, copy): (Option<u32>, Copy)| {
            let heading = rank.map_or_else(
                || profile.clone(),
                |_| Profile {
                    started: profile.started,
                    metrics: profile.metrics.clone(),
                    modules: profile.modules.clone(),
                    sites: profile.sites.clone(),
                    ..Profile::default()
                },
            );
            (
                rank,
                Profile {
                    nodes: copy.nodes,
                    ..heading
                },
            )
        };
        Ok(parts.into_iter().map(with_nodes).collect())
    }
}

fn is_sleep(profile: &Profile, node: u32) -> bool {
    matches!(&profile.nodes[node as usize].frame, Frame::Placeholder(name) if name == SLEEPING)
}

/// The threads that sleep through most of their process's life, in order. Such helpers of a runtime would lead a
/// profile of real time. A main thread is never one.
fn sleepers(profile: &Profile) -> Vec<u32> {
    let real_time = profile
        .metrics
        .iter()
        .position(|it| it.name.eq_ignore_ascii_case("real-time"));
    // Of each thread: all its time, and that asleep.
    let mut times = vec![(0.0, 0.0); profile.tasks.len()];
    for &Share(task, _, _, node, metric, amount) in &profile.shares {
        if real_time == Some(metric.into()) {
            let (all, asleep) = &mut times[task as usize];
            *all += amount as f64;
            *asleep += if is_sleep(profile, node) {
                amount as f64
            } else {
                0.0
            };
        }
    }
    let tasks = || profile.tasks.iter().zip(&times);
    let lives: FxHashMap<_, _> = tasks()
        .filter(|(it, _)| it.pid == it.tid)
        .map(|(it, time)| (it.pid, time.0))
        .collect();
    let is_one = |(task, &(all, asleep)): (&Task, &(f64, f64))| {
        task.pid != task.tid
            && asleep > 0.98 * all
            && lives.get(&task.pid).is_some_and(|life| all > life / 2.0)
    };
    (0..)
        .zip(tasks())
        .filter(|(_, it)| is_one(*it))
        .map(|(number, _)| number)
        .collect()
}

fn title(by: By, profile: &Profile, task: Option<&Task>, region: Option<u32>, node: u32) -> String {
    let of_rank = |task: &Task| {
        task.rank
            .or(profile.rank)
            .map(|it| format!(" of rank {it}"))
            .unwrap_or_default()
    };
    match (by, task) {
        (By::Library, _) => library_of(profile, node).into(),
        (_, None) => UNKNOWN.into(),
        (By::Region, _) => region.map_or("<no region>".into(), |it| {
            format!("region {}", profile.regions[it as usize])
        }),
        (By::Process, Some(task)) if task.pid == 0 => {
            format!("other processes {}{}", task.process, of_rank(task))
        }
        (By::Process, Some(task)) => {
            format!("process {} {}{}", task.pid, task.process, of_rank(task))
        }
        (By::Thread, Some(task)) if task.pid == 0 => {
            format!("other threads {}{}", task.name, of_rank(task))
        }
        (By::Thread, Some(task)) => {
            format!(
                "thread {} {}{}{}",
                task.tid,
                task.name,
                of_rank(task),
                on_cpus(&task.cpus)
            )
        }
    }
}

fn on_cpus(cpus: &[u16]) -> String {
    let range = |run: &[u16]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let ranges = Vec::from_iter(
        cpus.chunk_by(|a, b| a.checked_add(1) == Some(*b))
            .map(range),
    );
    match cpus.len() {
        0 => String::new(),
        count => format!(
            " on CPU{} {}",
            if count > 1 { "s" } else { "" },
            ranges.join(",")
        ),
    }
}

/// What stands below the innermost code, such as `<kernel>`, counts as a library of its own.
fn library_of(profile: &Profile, node: u32) -> &str {
    let mut innermost = UNKNOWN;
    let path = std::iter::successors(Some(node), |&node| profile.nodes[node as usize].parent);
    for node in path {
        let file = match &profile.nodes[node as usize].frame {
            Frame::Code(module, _) => &profile.modules[*module as usize].path,
            Frame::Site(site) if !profile.sites[*site as usize].module.is_empty() => {
                &profile.sites[*site as usize].module
            }
            Frame::Kernel(_) => return "GPU",
            other => {
                innermost = match other {
                    Frame::Site(site) => &profile.sites[*site as usize].name,
                    Frame::Placeholder(name) => name,
                    _ => innermost,
                };
                if innermost.starts_with('<') && innermost != UNKNOWN {
                    return innermost;
                }
                continue;
            }
        };
        return file.rsplit('/').next().unwrap_or_default();
    }
    innermost
}
