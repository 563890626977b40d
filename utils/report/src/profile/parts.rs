//! Divides a profile by who took its samples, and cuts it by when. The parts are profiles again.

use std::collections::BTreeMap;
use std::ops::Range;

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

/// A part of a node's value that is wanted.
pub(super) struct Piece {
    /// These two are not known of all.
    pub(super) task: Option<u32>,
    pub(super) slice: Option<u32>,
    /// What `--by` puts above it.
    pub(super) top: Option<String>,
    pub(super) node: u32,
    pub(super) metric: usize,
    pub(super) amount: u64,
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

    /// The length of a slice of time, and the slices that are wanted.
    fn slices(&self, profile: &Profile) -> (u64, Range<u64>) {
        let slice = profile.slice_nanoseconds.unwrap_or(1).max(1);
        let nearest = |time: u64| time.saturating_add(slice / 2) / slice;
        (
            slice,
            self.from.map_or(0, nearest)..self.to.map_or(u64::MAX, nearest),
        )
    }

    fn sleepers(&self, profile: &Profile) -> Vec<u32> {
        match self.by {
            Some(By::Thread) => Vec::new(),
            _ => sleepers(profile),
        }
    }

    /// Goes through what is wanted of a checked profile, and says whether it has values whose time is not known.
    pub(super) fn visit(
        &self,
        profile: &Profile,
        mut add: impl FnMut(Piece) -> Result<()>,
    ) -> Result<bool> {
        let (slices, sleepers) = (self.slices(profile).1, self.sleepers(profile));
        let mut add = |task: Option<u32>, slice, region, node, metric, amount| {
            let whose = task.map(|it| &profile.tasks[it as usize]);
            let top = self.by.map(|by| title(by, profile, whose, region, node));
            add(Piece {
                task,
                slice,
                top,
                node,
                metric,
                amount,
            })
        };
        let mut rests = Vec::from_iter(profile.nodes.iter().map(|node| node.values.clone()));
        for &Share(task, region, slice, node, metric, amount) in &profile.shares {
            let Some(rest) = rests[node as usize].get_mut(usize::from(metric)) else {
                continue;
            };
            let amount = amount.min(*rest);
            *rest -= amount;
            let is_hidden = sleepers.binary_search(&task).is_ok() && is_sleep(profile, node);
            if slices.contains(&slice.into()) && !is_hidden {
                add(Some(task), Some(slice), region, node, metric.into(), amount)?;
            }
        }
        let mut has_rests = false;
        for (node, values) in (0..).zip(&rests) {
            for (metric, &amount) in values.iter().enumerate().filter(|it| *it.1 != 0) {
                has_rests = true;
                if !self.is_cut() {
                    add(None, None, None, node, metric, amount)?;
                }
            }
        }
        Ok(has_rests)
    }

    /// Gives a checked profile as it is wanted. If it has several ranks, each is a part, with its number; the part
    /// without one has the other processes, and all that is not about call paths.
    pub(super) fn apply(&self, mut profile: Profile) -> Result<Vec<(Option<u32>, Profile)>> {
        // A thread or a process is in one rank anyway.
        let has_ranks = profile.has_ranks() && !matches!(self.by, Some(By::Thread | By::Process));
        let sleepers = self.sleepers(&profile);
        if !has_ranks && !self.is_cut() && self.by.is_none() && sleepers.is_empty() {
            return Ok(vec![(None, profile)]);
        }
        let needs_shares = self.is_cut() || self.by.is_some_and(|by| by != By::Library);
        ensure!(
            profile.slice_nanoseconds.is_some() || !needs_shares,
            "it does not record the thread or the time of its samples; use the files that papi \
             record wrote, not a merged profile"
        );
        let (slice, slices) = self.slices(&profile);

        let (mut parts, mut copied) = (BTreeMap::from([(None, Copy::default())]), 0);
        let has_rests = self.visit(&profile, |piece| {
            let rank = piece.task.and_then(|it| profile.tasks[it as usize].rank);
            let part = parts.entry(rank.filter(|_| has_ranks)).or_default();
            let earlier = part.nodes.len();
            part.add(
                &profile.nodes,
                piece.top,
                piece.node,
                piece.metric,
                piece.amount,
            );
            copied += part.nodes.len() - earlier;
            limits::check_profile(copied, profile.metrics.len())
        })?;
        if self.is_cut() {
            let seconds = |slices: u64| slices as f64 * slice as f64 / 1e9;
            let end = self
                .to
                .map_or("the end".into(), |_| format!("{} s", seconds(slices.end)));
            let others = if has_rests {
                "; values whose time is not known are left out"
            } else {
                ""
            };
            let (start, step) = (seconds(slices.start), seconds(1));
            profile.notes.push(format!(
                "This is the time from {start} s to {end}, in steps of {step} s{others}"
            ));
        }
        if !sleepers.is_empty() {
            let note = "Threads that hardly ever ran are shown without their sleeping time; --by \
                        thread includes it";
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
