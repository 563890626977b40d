//! The tree's layout in memory: a header, the [`Log`], and then slots, each for a node or for part of a text.
//!
//! The children of a node form a digital search tree: a search goes left or right by the next bit
//! of a hash of its key. That needs no table, keeps a young tree within a few pages, and grows by
//! one compare-and-swap on an empty link. Texts are interned in the same way, keyed by their hash.

use rpapi_os::sync::AtomicU64;
use rpapi_os::{GrowingMemory, SharedMemory};
use std::hash::{DefaultHasher, Hasher};
use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use super::{Clue, Frame, Label, Log, Name, Plan, log};

/// Changes with the layout, so that a library of another build leaves the memory alone.
const LAYOUT: u64 = u64::from_le_bytes(*b"papirec3");

/// The words of the header.
mod header {
    pub(super) const LAYOUT: usize = 0;
    pub(super) const METRICS: usize = 1;
    pub(super) const PLAN: usize = 2;
    pub(super) const IS_PAUSED: usize = 3;
    pub(super) const USED_SLOTS: usize = 4;
    pub(super) const TALLIES: usize = 8;
    pub(super) const LOGGED: usize = 20;
    pub(super) const WORDS: usize = 24;
}

/// The words of a node.
mod field {
    pub(super) const KEY: usize = 0;
    pub(super) const PARENT: usize = 1;
    /// The first child or, in a name's node, where its text is.
    pub(super) const BELOW: usize = 2;
    pub(super) const SIBLINGS: usize = 3;
    pub(super) const VALUES: usize = 5;
    /// Where a text begins in its first slot. The key is the number of its slots, and the parent `TEXT`.
    pub(super) const TEXT: usize = 2;
}

/// The parents of all names, of all notes and of all clues.
const NAMES: Node = Node(1);
const NOTES: Node = Node(2);
const CLUES: Node = Node(3);
const TEXT: Node = Node(4);
const ROOTS: u64 = 5;
const MAX_NODES: usize = 1 << 24;
const MAX_METRICS: u64 = 256;
/// The log has this many entries, if they take at most an eighth of the memory.
const LOG_ENTRIES: usize = 8192;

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
    /// Records of the kernel that `papi` did not fetch in time.
    DroppedRecords,
    /// Seccomp filters that forbid counting events.
    FiltersOfEvents,
    /// Those among them that forbid all sampling.
    FiltersOfAll,
    /// Seccomp filters that forbid reading memory through the kernel.
    FiltersOfReading,
}

/// The words in which a tree lies.
pub trait Memory: Sync {
    /// How many there are.
    fn capacity(&self) -> usize;

    /// Some of them, if they can be reached.
    fn part(&self, range: Range<usize>) -> Option<&[AtomicU64]>;
}

impl Memory for Vec<AtomicU64> {
    fn capacity(&self) -> usize {
        self.len()
    }

    fn part(&self, range: Range<usize>) -> Option<&[AtomicU64]> {
        self.get(range)
    }
}

impl Memory for SharedMemory {
    fn capacity(&self) -> usize {
        self.words().len()
    }

    fn part(&self, range: Range<usize>) -> Option<&[AtomicU64]> {
        self.words().get(range)
    }
}

impl Memory for GrowingMemory {
    fn capacity(&self) -> usize {
        self.capacity()
    }

    fn part(&self, range: Range<usize>) -> Option<&[AtomicU64]> {
        self.words(range)
    }
}

/// A view of the shared memory.
#[derive(Clone, Copy)]
pub struct Tree<'a> {
    memory: &'a dyn Memory,
    /// With the log.
    header: &'a [AtomicU64],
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
    pub fn create(memory: &'a dyn Memory, plan: &Plan) -> Option<Self> {
        let tree = Self::over(memory, plan.metrics.len() as u64)?;
        tree.header[header::METRICS].store(plan.metrics.len() as u64, Relaxed);
        tree.header[header::USED_SLOTS].store(ROOTS, Relaxed);
        let plan = tree.store_text(&serde_json::to_vec(plan).ok()?)?;
        tree.header[header::PLAN].store(plan, Relaxed);
        tree.header[header::LAYOUT].store(LAYOUT, Relaxed);
        Some(tree)
    }

    /// The tree that another process has created, and its plan.
    pub fn open(memory: &'a dyn Memory) -> Option<(Self, Plan)> {
        let word = |index: usize| Some(memory.part(index..index + 1)?[0].load(Relaxed));
        (word(header::LAYOUT)? == LAYOUT).then_some(())?;
        let tree = Self::over(memory, word(header::METRICS)?)?;
        let plan = serde_json::from_slice(&tree.load_text(word(header::PLAN)?)?).ok()?;
        Some((tree, plan))
    }

    fn over(memory: &'a dyn Memory, metrics: u64) -> Option<Self> {
        let width = field::VALUES + (metrics <= MAX_METRICS).then_some(metrics)? as usize;
        let log = LOG_ENTRIES.min(memory.capacity() / 8 / log::WORDS) * log::WORDS;
        let header = memory.part(0..header::WORDS + log)?;
        Some(Self {
            memory,
            header,
            width,
        })
    }

    /// The words of `count` slots.
    #[inline]
    fn slots(&self, first: usize, count: usize) -> Option<&'a [AtomicU64]> {
        (first.checked_add(count)? <= MAX_NODES).then_some(())?;
        let start = self.header.len() + first * self.width;
        self.memory.part(start..start + count * self.width)
    }

    #[inline]
    fn words(&self, Node(index): Node) -> Option<&'a [AtomicU64]> {
        self.slots(index as usize, 1)
    }

    /// Where samples say who took them.
    pub fn log(&self) -> Log<'a> {
        Log {
            entries: self.header[header::WORDS..].as_chunks().0,
            next: &self.header[header::LOGGED],
        }
    }

    /// While it is paused, [`add`](Self::add) does nothing.
    pub fn set_paused(&self, is_paused: bool) {
        self.header[header::IS_PAUSED].store(is_paused.into(), Relaxed);
    }

    /// See [`set_paused`](Self::set_paused).
    #[inline]
    pub fn is_paused(&self) -> bool {
        self.header[header::IS_PAUSED].load(Relaxed) != 0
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

    /// Adds to one of a node's own values, and returns whether it has.
    #[inline]
    pub fn add(&self, node: Node, metric: usize, amount: u64) -> bool {
        let words = self.words(node).filter(|_| !self.is_paused());
        let value = words.and_then(|words| words.get(field::VALUES + metric));
        value
            .map(|value| value.fetch_add(amount, Relaxed))
            .is_some()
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

    /// Leaves the text that `make` gives, unless the clue is there already.
    pub fn leave(&self, clue: Clue, make: impl Fn() -> Vec<u8>) {
        self.find_or_add(CLUES, clue.key(), || self.store_text(&make()));
    }

    /// The text of a clue that has been left.
    pub fn clue(&self, clue: Clue) -> Option<Vec<u8>> {
        self.text(Name(self.find_or_add(CLUES, clue.key(), || None)?.0))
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
        let index = self.header[header::USED_SLOTS].fetch_add(1, Relaxed);
        let node = Node(index.try_into().ok()?);
        let words = self.words(node)?;
        words[field::KEY].store(key, Relaxed);
        words[field::PARENT].store(parent.0.into(), Relaxed);
        words[field::BELOW].store(below, Relaxed);
        Some(node)
    }

    fn slots_for(&self, bytes: usize) -> usize {
        (field::TEXT + bytes.div_ceil(8)).div_ceil(self.width)
    }

    /// Returns the length in bytes and the first slot, in one word.
    fn store_text(&self, text: &[u8]) -> Option<u64> {
        let (length, count) = (u32::try_from(text.len()).ok()?, self.slots_for(text.len()));
        let start = self.header[header::USED_SLOTS].fetch_add(count as u64, Relaxed);
        let words = self.slots(start as usize, count)?;
        words[field::KEY].store(count as u64, Relaxed);
        words[field::PARENT].store(TEXT.0.into(), Relaxed);
        let words = &words[field::TEXT..];
        for (word, part) in words.iter().zip(text.chunks(8)) {
            let mut bytes = [0; 8];
            bytes[..part.len()].copy_from_slice(part);
            word.store(u64::from_ne_bytes(bytes), Relaxed);
        }
        Some(u64::from(length) << 32 | start)
    }

    fn load_text(&self, place: u64) -> Option<Vec<u8>> {
        let (length, start) = ((place >> 32) as usize, place as u32 as usize);
        let words = &self.slots(start, self.slots_for(length))?[field::TEXT..];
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
    pub fn contexts(&self) -> impl Iterator<Item = (Node, Node, Frame)> {
        self.all()
            .filter(|(_, parent, _)| ![NAMES, NOTES, CLUES].contains(parent))
            .map(|(node, parent, key)| (node, parent, Frame::unpack(key)))
    }

    /// A node's own values, one for each metric.
    pub fn values(&self, node: Node) -> impl Iterator<Item = u64> + use<'a> {
        let words = self.words(node).unwrap_or_default().iter();
        words.skip(field::VALUES).map(|value| value.load(Relaxed))
    }

    fn all(&self) -> impl Iterator<Item = (Node, Node, u64)> {
        let (used, mut next) = (self.header[header::USED_SLOTS].load(Relaxed), ROOTS);
        let slots = std::iter::from_fn(move || {
            let node = Node(u32::try_from(next).ok().filter(|_| next < used)?);
            let words = self.words(node)?;
            let (parent, key) = (
                Node(words[field::PARENT].load(Relaxed) as u32),
                words[field::KEY].load(Relaxed),
            );
            next = next.saturating_add(if parent == TEXT { key.max(1) } else { 1 });
            Some((node, parent, key))
        });
        slots.filter(|(_, parent, _)| *parent != TEXT)
    }
}
