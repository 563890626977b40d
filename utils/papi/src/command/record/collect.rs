//! From the shared tree to a profile. The processes may still be running, and may have damaged it.

use std::collections::{HashMap, HashSet};

use rpapi_report::LossKind;
use rpapi_report::profile::{Frame, Node, Profile};
use rpapi_shared_memory::record::placeholder::PARTIAL;
use rpapi_shared_memory::record::{self as shared, Tally, Tree};

use super::frames::{Frames, UNNAMED};
use super::jit;

const LOSSES: [(Tally, LossKind); 4] = [
    (Tally::DroppedRecords, LossKind::DROPPED_SAMPLES),
    (Tally::LostSamples, LossKind::LATE_SAMPLES),
    (Tally::FailedUnwinds, LossKind::FAILED_UNWINDS),
    (Tally::DroppedFrames, LossKind::FULL_CALL_TREE),
];

const FILTERS: [(Tally, &str); 3] = [
    (Tally::FiltersOfAll, "was not sampled"),
    (
        Tally::FiltersOfEvents,
        "was sampled only for CPU time, and only at the kernel's timer ticks",
    ),
    (
        Tally::FiltersOfReading,
        "its call stacks show no Python functions",
    ),
];

/// Fills in what the processes have measured, and gives the place of each of the tree's nodes.
pub fn fill(profile: &mut Profile, tree: Tree<'_>) -> HashMap<shared::Node, u32> {
    profile.processes = tree.tally(Tally::Processes);
    profile.threads = tree.tally(Tally::Threads);
    profile.samples = tree.tally(Tally::Samples);
    profile.notes.extend(tree.notes());
    let (places, damaged) = copy(tree, profile);
    let losses = LOSSES.map(|(tally, kind)| (tree.tally(tally), kind));
    for (count, kind) in losses
        .into_iter()
        .chain([(damaged, LossKind::DAMAGED_CALL_PATHS)])
    {
        if count != 0 {
            profile.lost.push(kind.times(count));
        }
    }
    if let Some((_, what)) = FILTERS
        .into_iter()
        .find(|(tally, _)| tree.tally(*tally) != 0)
    {
        profile.notes.push(format!(
            "a process installed a seccomp filter that forbids system calls which the profiler \
             needs, and from then on {what}"
        ));
    }
    places
}

/// Copies each node that has values, with its ancestors. Also gives how many made no sense.
fn copy(tree: Tree<'_>, profile: &mut Profile) -> (HashMap<shared::Node, u32>, u64) {
    let mut wanted = HashSet::new();
    let mut nodes = Vec::new();
    // Children come first this way round, and each marks its parent.
    for (node, parent, frame) in Vec::from_iter(tree.contexts()).into_iter().rev() {
        let values = values_of(tree, node);
        if wanted.remove(&node) || !values.is_empty() {
            wanted.insert(parent);
            nodes.push((node, parent, frame, values));
        }
    }
    let mut frames = Frames::new(tree, profile, nodes.iter().map(|node| node.2));
    let (mut places, mut named, mut damaged) = (HashMap::new(), HashMap::new(), 0);
    for (node, parent, frame, values) in nodes.into_iter().rev() {
        let parent = match parent {
            shared::Node::ROOT => Some(None),
            _ => places.get(&parent).copied().map(Some),
        };
        let Some((parent, frame)) = parent.and_then(|p| Some((p, frames.of(frame)?))) else {
            damaged += u64::from(!values.is_empty());
            continue;
        };
        let profile = &mut *frames.profile;
        let place = match parent.filter(|&it| says_nothing(&frame, &values, it, profile)) {
            Some(parent) => parent,
            // A JIT's function has many addresses, which are now one frame.
            None if !matches!(frame, Frame::Code(..)) => *(named.entry((parent, frame.clone())))
                .or_insert_with(|| push(profile, parent, frame)),
            None => push(profile, parent, frame),
        };
        let own = &mut profile.nodes[place as usize].values;
        own.resize(own.len().max(values.len()), 0);
        (own.iter_mut().zip(values)).for_each(|(own, more)| *own = own.saturating_add(more));
        places.insert(node, place);
    }
    // Only a full tree leaves values at the root.
    let values = values_of(tree, shared::Node::ROOT);
    if !values.is_empty() {
        let place = push(profile, None, Frame::Placeholder("<no room>".into()));
        profile.nodes[place as usize].values = values;
    }
    note_unnamed_code(profile);
    (places, damaged)
}

fn push(profile: &mut Profile, parent: Option<u32>, frame: Frame) -> u32 {
    let values = Vec::new();
    profile.nodes.push(Node {
        parent,
        frame,
        values,
    });
    profile.nodes.len() as u32 - 1
}

fn is(frame: &Frame, placeholder: &str) -> bool {
    matches!(frame, Frame::Placeholder(name) if name == placeholder)
}

/// Unnamed code says nothing below its like, nor where a walk has gone astray. The stubs of Python's `-X perf` repeat
/// its functions.
fn says_nothing(frame: &Frame, values: &[u64], parent: u32, profile: &Profile) -> bool {
    let above = &profile.nodes[parent as usize].frame;
    match frame {
        Frame::Site(site) => {
            profile.sites[*site as usize].name.starts_with("py::")
                && matches!(above, Frame::Site(_))
        }
        _ => {
            is(frame, UNNAMED) && (is(above, UNNAMED) || (is(above, PARTIAL) && values.is_empty()))
        }
    }
}

/// Libraries make small stubs that nobody misses, so it takes a share of the first metric.
fn note_unnamed_code(profile: &mut Profile) {
    let value = |node: &Node| u128::from(node.values.first().copied().unwrap_or(0));
    let unnamed = profile.nodes.iter().filter(|node| is(&node.frame, UNNAMED));
    if 100 * unnamed.map(value).sum::<u128>() > profile.nodes.iter().map(value).sum() {
        profile.notes.push(jit::advice(&profile.modules));
    }
}

fn values_of(tree: Tree<'_>, node: shared::Node) -> Vec<u64> {
    let mut values: Vec<_> = tree.values(node).collect();
    while values.pop_if(|last| *last == 0).is_some() {}
    values
}
