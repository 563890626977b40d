//! Who took the samples, and when. Time is cut into slices, which grow so that memory stays bounded.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rpapi_report::profile::{self, Profile, Share};
use rpapi_shared_memory::record::{Name, Node, Sample, Task, Tree};

const FIRST_SLICE_NS: u64 = 10_000_000;
const MAX_SLICES: u64 = 128;
/// There may be so many shares, and more for each thread up to a limit.
const SHARES: usize = 20_000;
const SHARES_PER_TASK: usize = 2000;
const MAX_SHARES: usize = 400_000;
/// Further threads are joined with those of the same names.
const MAX_TASKS: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    task: u32,
    region: Option<Name>,
    slice: u32,
    node: Node,
    metric: u16,
}

pub(super) struct Slices {
    /// By the monotonic clock.
    start: i64,
    slice_ns: u64,
    /// Each with its latest name, and its CPUs.
    tasks: Vec<(Task, BTreeSet<u16>)>,
    numbers: HashMap<Task, u32>,
    shares: HashMap<Key, u64>,
}

impl Slices {
    /// Time counts from now.
    pub(super) fn new() -> Self {
        Self {
            start: rpapi_os::clock::monotonic_ns(),
            slice_ns: FIRST_SLICE_NS,
            tasks: Vec::new(),
            numbers: HashMap::new(),
            shares: HashMap::new(),
        }
    }

    /// The number of a thread, which may rename itself.
    fn number_of(&mut self, mut task: Task) -> Option<u32> {
        let mut key = Task {
            names: [task.names[0], None],
            ..task
        };
        if !self.numbers.contains_key(&key) && self.tasks.len() >= MAX_TASKS {
            task.ids = [0; 2];
            key = task;
        }
        if !self.numbers.contains_key(&key) {
            (self.tasks.len() < 2 * MAX_TASKS).then_some(())?;
            self.numbers.insert(key, self.tasks.len() as u32);
            self.tasks.push(Default::default());
        }
        let number = self.numbers[&key];
        self.tasks[number as usize].0 = task;
        Some(number)
    }

    /// A sample that finds no room is only in the tree.
    pub(super) fn add(&mut self, sample: Sample) {
        let Some(task) = self.number_of(sample.task) else {
            return;
        };
        self.tasks[task as usize].1.extend(sample.cpu);
        let time = sample.time.saturating_sub(self.start).max(0) as u64;
        let limit = MAX_SHARES.min(SHARES + SHARES_PER_TASK * self.tasks.len());
        while time / self.slice_ns >= MAX_SLICES
            || (self.shares.len() >= limit && time >= self.slice_ns)
        {
            self.widen();
        }
        let Sample {
            region,
            node,
            metric,
            ..
        } = sample;
        let key = Key {
            task,
            region,
            slice: (time / self.slice_ns) as u32,
            node,
            metric,
        };
        if self.shares.len() < limit || self.shares.contains_key(&key) {
            let share = self.shares.entry(key).or_default();
            *share = share.saturating_add(sample.amount);
        }
    }

    fn widen(&mut self) {
        self.slice_ns *= 2;
        for (key, amount) in std::mem::take(&mut self.shares) {
            let share = self
                .shares
                .entry(Key {
                    slice: key.slice / 2,
                    ..key
                })
                .or_default();
            *share = share.saturating_add(amount);
        }
    }

    /// Adds them to a profile, in which the nodes of `tree` have these `places`.
    pub(super) fn fill(&self, profile: &mut Profile, tree: Tree<'_>, places: &HashMap<Node, u32>) {
        let text = |name: Option<Name>| {
            String::from_utf8_lossy(&name.and_then(|name| tree.text(name)).unwrap_or_default())
                .into_owned()
        };
        let task = |(task, cpus): &(Task, BTreeSet<u16>)| profile::Task {
            pid: task.ids[0],
            tid: task.ids[1],
            process: text(task.names[0]),
            name: text(task.names[1]),
            rank: task.rank,
            cpus: cpus.iter().copied().collect(),
        };
        profile.tasks = self.tasks.iter().map(task).collect();
        profile.slice_nanoseconds = Some(self.slice_ns);
        let mut regions = BTreeMap::new();
        for (key, &amount) in &self.shares {
            let Some(&node) = places
                .get(&key.node)
                .filter(|_| usize::from(key.metric) < profile.metrics.len())
            else {
                continue;
            };
            let region = key.region.map(|name| {
                *regions.entry(Name::to_raw(Some(name))).or_insert_with(|| {
                    profile.regions.push(text(Some(name)));
                    profile.regions.len() as u32 - 1
                })
            });
            profile
                .shares
                .push(Share(key.task, region, key.slice, node, key.metric, amount));
        }
        profile.shares.sort_unstable();
    }
}

#[test]
fn slices_widen_and_lose_nothing() {
    let mut slices = Slices::new();
    for second in 0..100_000 {
        slices.add(Sample {
            node: Node::from_raw(second % 1000),
            metric: 0,
            amount: 3,
            task: Task::default(),
            region: None,
            time: slices.start + i64::from(second) * 1_000_000_000,
            cpu: None,
        });
    }
    assert!(slices.shares.len() <= SHARES + SHARES_PER_TASK);
    assert!(slices.shares.keys().any(|key| key.slice > 8));
    assert_eq!(slices.shares.values().sum::<u64>(), 300_000);
}
