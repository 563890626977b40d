//! The tree's layout in memory: a header, texts, and nodes.
//!
//! The children of a node form a digital search tree: a search goes left or right by the next bit
//! of a hash of its key. That needs no table, keeps a young tree within a few pages, and grows by
//! one compare-and-swap on an empty link. Texts are interned in the same way, keyed by their hash.

use rpapi_os::sync::AtomicU64;
use std::hash::{DefaultHasher, Hasher};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use super::{Frame, Label, Name, Plan};

/// Changes with the layout, so that a library of another build leaves the memory alone.
const LAYOUT: u64 = u64::from_le_bytes(*b"papirec1");

/// The words of the header.
mod header {
    pub(super) const LAYOUT: usize = 0;
    pub(super) const METRICS: usize = 1;
    pub(super) const PLAN: usize = 2;
    pub(super) const USED_TEXT: usize = 3;
    pub(super) const USED_NODES: usize = 4;
    pub(super) const TALLIES: usize = 8;
    pub(super) const WORDS: usize = 16;
}

/// The words of a node.
mod field {
    pub(super) const KEY: usize = 0;
    pub(super) const PARENT: usize = 1;
    /// The first child or, in a name's node, where its text is.
    pub(super) const BELOW: usize = 2;
    pub(super) const SIBLINGS: usize = 3;
    pub(super) const VALUES: usize = 5;
}

/// The parents of all names, and of all notes.
const NAMES: Node = Node(1);
const NOTES: Node = Node(2);
const ROOTS: u64 = 3;
const MAX_NODES: usize = 1 << 24;
const MAX_METRICS: u64 = 256;
/// The share of the memory that is for texts.
const TEXT_SHARE: usize = 16;

/// A calling context. It means the same in every thread and process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Node(u32);

/// What is counted beside the metrics.
#[derive(Clone, Copy, Debug)]
pub enum Tally {
    /// Programs that loaded the library, and their forked children.
    Processes,
    /// Threads that were sampled.
    Threads,
    /// Threads that have called Global Arrays.
    ArrayThreads,
    /// Samples that were taken.
    Samples,
    /// Samples that were due, but were not delivered in time to have a call path.
    LostSamples,
    /// Samples whose call path does not reach the start of the thread.
    FailedUnwinds,
    /// Frames that were left out because the memory was full.
    DroppedFrames,
    /// Processes in which NVIDIA's driver called the library.
    CudaProcesses,
}

/// A view of the shared memory.
#[derive(Clone, Copy)]
pub struct Tree<'a> {
    header: &'a [AtomicU64],
    text: &'a [AtomicU64],
    nodes: &'a [AtomicU64],
    /// The words of one node.
    width: usize,
}

impl Node {
    /// The parent of the outermost frames.
    pub const ROOT: Self = Self(0);

    /// The node as a number, which an atomic or a runtime's data word can hold.
    pub const fn to_raw(self) -> u32 {
        self.0
    }

    /// The node that [`to_raw`](Self::to_raw) was called on.
    pub const fn from_raw(raw: u32) -> Self {
        Self(raw)
    }
}

impl<'a> Tree<'a> {
    /// Lays a tree out in zeroed memory. `None` if that is too small for the plan.
    pub fn create(memory: &'a [AtomicU64], plan: &Plan) -> Option<Self> {
        let tree = Self::over(memory, plan.metrics.len() as u64)?;
        tree.header[header::METRICS].store(plan.metrics.len() as u64, Relaxed);
        tree.header[header::USED_NODES].store(ROOTS, Relaxed);
        let plan = tree.store_text(&serde_json::to_vec(plan).ok()?)?;
        tree.header[header::PLAN].store(plan, Relaxed);
        tree.header[header::LAYOUT].store(LAYOUT, Relaxed);
        Some(tree)
    }

    /// The tree that another process has created, and its plan.
    pub fn open(memory: &'a [AtomicU64]) -> Option<(Self, Plan)> {
        let word = |index: usize| Some(memory.get(index)?.load(Relaxed));
        (word(header::LAYOUT)? == LAYOUT).then_some(())?;
        let tree = Self::over(memory, word(header::METRICS)?)?;
        let plan = serde_json::from_slice(&tree.load_text(word(header::PLAN)?)?).ok()?;
        Some((tree, plan))
    }

    fn over(memory: &'a [AtomicU64], metrics: u64) -> Option<Self> {
        let width = field::VALUES + (metrics <= MAX_METRICS).then_some(metrics)? as usize;
        let (header, rest) = memory.split_at_checked(header::WORDS)?;
        let (text, nodes) = rest.split_at(rest.len() / TEXT_SHARE);
        Some(Self {
            header,
            text,
            nodes: &nodes[..nodes.len().min(MAX_NODES * width)],
            width,
        })
    }

    #[inline]
    fn words(&self, Node(index): Node) -> Option<&'a [AtomicU64]> {
        let start = index as usize * self.width;
        self.nodes.get(start..start + self.width)
    }

    /// The child of `parent` for `frame`, made if need be. If there is no room it is `None`.
    #[inline]
    pub fn child(&self, parent: Node, frame: Frame) -> Option<Node> {
        self.find_or_add(parent, frame.pack(), || Some(0))
    }

    /// Follows `frames`, the outermost first, down from `from`, as far as there is room.
    pub fn descend(&self, from: Node, frames: impl IntoIterator<Item = Frame>) -> Node {
        let (mut node, mut frames) = (from, frames.into_iter());
        while let Some(frame) = frames.next() {
            let Some(child) = self.child(node, frame) else {
                self.count(Tally::DroppedFrames, 1 + frames.count() as u64);
                break;
            };
            node = child;
        }
        node
    }

    /// The child of `parent` that is known by `text`; or `parent`, if there is no room.
    pub fn labelled(&self, parent: Node, label: Label, text: impl AsRef<[u8]>) -> Node {
        let frame = self.name(text).map(|name| Frame::Named(label, name));
        self.count(Tally::DroppedFrames, frame.is_none().into());
        self.descend(parent, frame)
    }

    /// Adds to one of a node's own values.
    #[inline]
    pub fn add(&self, node: Node, metric: usize, amount: u64) {
        let words = self.words(node);
        if let Some(value) = words.and_then(|words| words.get(field::VALUES + metric)) {
            value.fetch_add(amount, Relaxed);
        }
    }

    /// Adds to a tally.
    #[inline]
    pub fn count(&self, tally: Tally, amount: u64) {
        if amount != 0 {
            self.header[header::TALLIES + tally as usize].fetch_add(amount, Relaxed);
        }
    }

    /// The name that stands for `text`. If there is no room it is `None`.
    pub fn name(&self, text: impl AsRef<[u8]>) -> Option<Name> {
        self.intern(NAMES, text.as_ref())
    }

    /// Leaves a message for the user, who sees it once however often it is left.
    pub fn note(&self, text: &str) {
        self.intern(NOTES, text.as_bytes());
    }

    fn intern(&self, kind: Node, text: &[u8]) -> Option<Name> {
        // Its keys are fixed, so every process of one build gets the same hash.
        let mut hasher = DefaultHasher::new();
        hasher.write(text);
        let node = self.find_or_add(kind, hasher.finish(), || self.store_text(text))?;
        Some(Name(node.0))
    }

    #[inline]
    fn find_or_add(&self, parent: Node, key: u64, below: impl Fn() -> Option<u64>) -> Option<Node> {
        let mut link = &self.words(parent)?[field::BELOW];
        // The factor is odd, so different keys part within 64 turns.
        let turns = key.wrapping_mul(0x9e37_79b9_7f4a_7c15).reverse_bits();
        let mut own = None;
        for depth in 0..=u64::BITS {
            let mut found = link.load(Acquire);
            if found == 0 {
                let new = own.or_else(|| self.new_node(parent, key, below()?))?;
                match link.compare_exchange(0, new.0.into(), AcqRel, Acquire) {
                    Ok(_) => return Some(new),
                    Err(other) => (found, own) = (other, Some(new)),
                }
            }
            let found = Node(found as u32);
            let words = self.words(found)?;
            if words[field::KEY].load(Relaxed) == key {
                return Some(found);
            }
            link = &words[field::SIBLINGS + (turns.wrapping_shr(depth) & 1) as usize];
        }
        None
    }

    fn new_node(&self, parent: Node, key: u64, below: u64) -> Option<Node> {
        let index = self.header[header::USED_NODES].fetch_add(1, Relaxed);
        let node = Node(index.try_into().ok()?);
        let words = self.words(node)?;
        words[field::KEY].store(key, Relaxed);
        words[field::PARENT].store(parent.0.into(), Relaxed);
        words[field::BELOW].store(below, Relaxed);
        Some(node)
    }

    /// Returns the length in bytes and the first word, in one word.
    fn store_text(&self, text: &[u8]) -> Option<u64> {
        let length = u32::try_from(text.len()).ok()?;
        let count = text.len().div_ceil(8);
        let start = self.header[header::USED_TEXT].fetch_add(count as u64, Relaxed);
        let words = self.text.get(start as usize..)?.get(..count)?;
        for (word, part) in words.iter().zip(text.chunks(8)) {
            let mut bytes = [0; 8];
            bytes[..part.len()].copy_from_slice(part);
            word.store(u64::from_ne_bytes(bytes), Relaxed);
        }
        Some(u64::from(length) << 32 | start)
    }

    fn load_text(&self, place: u64) -> Option<Vec<u8>> {
        let (length, start) = ((place >> 32) as usize, place as u32 as usize);
        let words = self.text.get(start..start + length.div_ceil(8))?;
        let bytes = words.iter().flat_map(|w| w.load(Relaxed).to_ne_bytes());
        Some(bytes.take(length).collect())
    }
}

/// Reading what the processes have left.
impl<'a> Tree<'a> {
    /// The sum of a tally.
    pub fn tally(&self, tally: Tally) -> u64 {
        self.header[header::TALLIES + tally as usize].load(Relaxed)
    }

    /// The text of a name. `None` if the memory was damaged.
    pub fn text(&self, Name(index): Name) -> Option<Vec<u8>> {
        self.load_text(self.words(Node(index))?[field::BELOW].load(Relaxed))
    }

    /// The notes, each once, in the order in which they were first left.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        for (Node(index), ..) in self.all().filter(|&(_, parent, _)| parent == NOTES) {
            let text = self.text(Name(index)).unwrap_or_default();
            let note = String::from_utf8_lossy(&text).into_owned();
            if !notes.contains(&note) {
                notes.push(note);
            }
        }
        notes
    }

    /// Each context with its parent and its frame. A parent comes before its children, unless the
    /// memory was damaged. A node that lost a race, or its maker, has no values and no children.
    pub fn contexts(&self) -> impl DoubleEndedIterator<Item = (Node, Node, Frame)> {
        self.all()
            .filter(|(_, parent, _)| ![NAMES, NOTES].contains(parent))
            .map(|(node, parent, key)| (node, parent, Frame::unpack(key)))
    }

    /// A node's own values, one for each metric.
    pub fn values(&self, node: Node) -> impl Iterator<Item = u64> + use<'a> {
        let words = self.words(node).unwrap_or_default().iter();
        words.skip(field::VALUES).map(|value| value.load(Relaxed))
    }

    fn all(&self) -> impl DoubleEndedIterator<Item = (Node, Node, u64)> {
        let used = self.header[header::USED_NODES].load(Relaxed) as usize;
        let nodes = self.nodes.chunks_exact(self.width).enumerate();
        nodes.take(used).skip(ROOTS as usize).map(|(index, words)| {
            let parent = Node(words[field::PARENT].load(Relaxed) as u32);
            (Node(index as u32), parent, words[field::KEY].load(Relaxed))
        })
    }
}
