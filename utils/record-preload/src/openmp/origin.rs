//! The context that starts a region or creates a task.
//!
//! A sample adds one path to the tree, but here every task may add one: a recursion with two calls
//! has as many paths as leaves. Two limits keep that from filling the tree.

#![forbid(unsafe_code)]

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rpapi_shared_memory::record::{Frame, Label, Node, Tree};

use super::region::Slot;
use super::{Runtime, Scope};
use crate::context;
use rpapi_shared_memory::record::placeholder;
use rpapi_unwind::{Step, Walk};

/// Regions and tasks within each other keep their own paths to this depth.
const MAX_DEPTH: u8 = 6;
/// Stands for the paths between that depth and a deeper task.
const DEEPER: &str = "<omp deeper tasks>";
/// Once the tree has so many nodes, a recursion that leads to a region or task is kept once.
const CROWDED: u32 = 100_000;
const NO_SLOT: u16 = u16::MAX;

static FOLDS_RECURSION: AtomicBool = AtomicBool::new(false);

/// What a task's frames hang under.
#[derive(Clone, Copy)]
pub(crate) struct Origin {
    pub(crate) node: Node,
    /// How many regions and tasks the node's path leads through.
    depth: u8,
}

impl Origin {
    pub(super) const THREAD: Self = Self {
        node: Node::ROOT,
        depth: 0,
    };

    /// For a region that a thread has started of which we know nothing.
    pub(super) fn unknown(tree: Tree<'_>) -> Self {
        let node = context::placeholder(tree, placeholder::PARTIAL);
        Self { node, depth: 1 }
    }

    /// The origin of what is started under this one, if that is too deep to have its own.
    pub(super) fn beyond_limit(self, tree: Tree<'_>) -> Option<Self> {
        let deeper = || Self {
            node: tree.labelled(self.node, Label::Placeholder, DEEPER),
            depth: MAX_DEPTH + 1,
        };
        match self.depth {
            ..MAX_DEPTH => None,
            MAX_DEPTH => Some(deeper()),
            _ => Some(self),
        }
    }

    /// The scope of what the runtime starts, from a walk in its callback. Its limit is for this thread.
    pub(super) fn capture(
        tree: Tree<'_>,
        runtime: &Runtime,
        around: Scope,
        walk: &Walk<'_>,
    ) -> Scope {
        let steps = runtime.at_work(walk.steps).unwrap_or(walk.steps);
        let own = steps.iter().filter(|step| !runtime.owns(step));
        // The runtime splits a taskloop in tasks of its own, which are no level of the program.
        let Some(&Step { sp: limit, .. }) = own.clone().next() else {
            return Scope::new(around.origin, around.limit);
        };
        let top = context::top(tree, around.origin.node, walk);
        let frames = own.rev().map(|step| step.frame);
        let node = if FOLDS_RECURSION.load(Relaxed) {
            tree.descend(top, without_recursion(tree, frames))
        } else {
            tree.descend(top, frames)
        };
        if node.to_raw() > CROWDED && !FOLDS_RECURSION.load(Relaxed) {
            FOLDS_RECURSION.store(true, Relaxed);
        }
        let depth = around.origin.depth + 1;
        Scope::new(Self { node, depth }, limit)
    }

    /// As a word of the runtime's, which is never zero.
    pub(super) fn pack(self, slot: Option<Slot>) -> u64 {
        let slot = slot.map_or(NO_SLOT, |slot| slot.0);
        1 << 63
            | u64::from(slot) << 40
            | u64::from(self.depth) << 32
            | u64::from(self.node.to_raw())
    }

    pub(super) fn unpack(word: u64) -> Option<(Self, Option<Slot>)> {
        let (node, depth) = (Node::from_raw(word as u32), (word >> 32) as u8);
        let slot = Some(Slot((word >> 40) as u16)).filter(|slot| slot.0 != NO_SLOT);
        (word != 0).then_some((Self { node, depth }, slot))
    }
}

/// Leaves out what lies between two calls from the same place.
fn without_recursion(tree: Tree<'_>, frames: impl Iterator<Item = Frame>) -> Vec<Frame> {
    static IS_NOTED: AtomicBool = AtomicBool::new(false);
    let mut path = Vec::new();
    for frame in frames {
        let Some(earlier) = path.iter().position(|&known| known == frame) else {
            path.push(frame);
            continue;
        };
        path.truncate(earlier + 1);
        if !IS_NOTED.load(Relaxed) {
            IS_NOTED.store(true, Relaxed);
            tree.note(
                "recursion created OpenMP regions or tasks on too many different call paths, so \
                 the later call paths are shortened",
            );
        }
    }
    path
}
