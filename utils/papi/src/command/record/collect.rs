//! From the shared tree to a profile. The processes may still be running, and may have damaged it.

use std::collections::{HashMap, HashSet};

use rpapi_report::Loss;
use rpapi_report::profile::{Frame, Module, Node, Profile};
use rpapi_shared_memory::record::{self as shared, Label, Name, Tally, Tree};

const LOSSES: [(Tally, &str); 4] = [
    (
        Tally::DroppedRecords,
        "samples that came faster than papi could fetch them; lengthen the period",
    ),
    (
        Tally::LostSamples,
        "samples that came too late to have a call path (in <not sampled>)",
    ),
    (
        Tally::FailedUnwinds,
        "samples whose stack could not be unwound to its start (in <partial call path>)",
    ),
    (
        Tally::DroppedFrames,
        "frames for which the tree had no room (their samples are charged to a caller)",
    ),
];

const FILTERS: [(Tally, &str); 2] = [
    (Tally::FiltersOfAll, "was not sampled"),
    (
        Tally::FiltersOfEvents,
        "was sampled only by CPU time, at the scheduler's ticks",
    ),
];

/// Fills in what the processes have measured, and gives the place of each of the tree's nodes.
pub fn fill(profile: &mut Profile, tree: Tree<'_>) -> HashMap<shared::Node, u32> {
    profile.processes = tree.tally(Tally::Processes);
    profile.threads = tree.tally(Tally::Threads);
    profile.samples = tree.tally(Tally::Samples);
    profile.notes.extend(tree.notes());
    let mut copier = Copier {
        tree,
        profile,
        modules: HashMap::new(),
    };
    let (places, damaged) = copier.copy();
    let losses = LOSSES.map(|(tally, what)| (tree.tally(tally), what));
    let damage = (damaged, "call paths that the program overwrote in memory");
    for (count, what) in losses.into_iter().chain([damage]) {
        if count != 0 {
            let (what, count) = (what.into(), Some(count));
            profile.lost.push(Loss { what, count });
        }
    }
    if let Some((_, what)) = FILTERS
        .into_iter()
        .find(|(tally, _)| tree.tally(*tally) != 0)
    {
        profile.notes.push(format!(
            "a process has installed a seccomp filter, and from then on {what}"
        ));
    }
    places
}

struct Copier<'a> {
    tree: Tree<'a>,
    profile: &'a mut Profile,
    modules: HashMap<Name, u32>,
}

impl Copier<'_> {
    /// Copies each node that has values, with its ancestors. Also gives how many made no sense.
    fn copy(&mut self) -> (HashMap<shared::Node, u32>, u64) {
        let mut wanted = HashSet::new();
        let mut nodes = Vec::new();
        // Children come first this way round, and each marks its parent.
        for (node, parent, frame) in Vec::from_iter(self.tree.contexts()).into_iter().rev() {
            let values = self.values(node);
            if wanted.remove(&node) || !values.is_empty() {
                wanted.insert(parent);
                nodes.push((node, parent, frame, values));
            }
        }
        let (mut places, mut damaged) = (HashMap::new(), 0);
        for (node, parent, frame, values) in nodes.into_iter().rev() {
            let parent = match parent {
                shared::Node::ROOT => Some(None),
                _ => places.get(&parent).copied().map(Some),
            };
            let Some((parent, frame)) = parent.and_then(|p| Some((p, self.frame(frame)?))) else {
                damaged += u64::from(!values.is_empty());
                continue;
            };
            places.insert(node, self.profile.nodes.len() as u32);
            self.profile.nodes.push(Node {
                parent,
                frame,
                values,
            });
        }
        // Only a full tree leaves values at the root.
        let values = self.values(shared::Node::ROOT);
        if !values.is_empty() {
            self.profile.nodes.push(Node {
                parent: None,
                frame: Frame::Placeholder("<no room>".into()),
                values,
            });
        }
        (places, damaged)
    }

    fn values(&self, node: shared::Node) -> Vec<u64> {
        let mut values: Vec<_> = self.tree.values(node).collect();
        while values.pop_if(|last| *last == 0).is_some() {}
        values
    }

    fn frame(&mut self, frame: shared::Frame) -> Option<Frame> {
        Some(match frame {
            shared::Frame::Code { module, address } => Frame::Code(self.module(module)?, address),
            shared::Frame::Named(Label::Placeholder, name) => Frame::Placeholder(self.text(name)?),
            shared::Frame::Named(Label::Kernel, name) => Frame::Kernel(self.text(name)?),
            shared::Frame::Named(Label::Array, name) => Frame::Array(self.text(name)?),
        })
    }

    fn module(&mut self, name: Name) -> Option<u32> {
        if !self.modules.contains_key(&name) {
            let identity = self.text(name)?;
            let (build_id, path) = identity.split_once(' ')?;
            self.modules.insert(name, self.profile.modules.len() as u32);
            self.profile.modules.push(Module {
                functions: Vec::new(),
                path: path.into(),
                build_id: (!build_id.is_empty()).then(|| build_id.into()),
            });
        }
        self.modules.get(&name).copied()
    }

    fn text(&self, name: Name) -> Option<String> {
        Some(String::from_utf8_lossy(&self.tree.text(name)?).into())
    }
}
