//! One thread's paths of nested regions, each with a record in memory that outlasts the process.

#![forbid(unsafe_code)]

use std::hash::{BuildHasher, Hasher};
use std::sync::atomic::Ordering::Relaxed;

use hashbrown::HashTable;
use rpapi_os::thread;
use rustc_hash::FxBuildHasher;

use super::chain::{Chain, Tail};
use super::entry::{Draft, Kind};
use super::journal::Journal;
use super::record::{Record, Words};
use super::room::{self, LINK_BYTES};
use super::table::{self, Table};

/// What one thread's paths may take of a table, so that one which makes up names without end leaves room for
/// the others. It bounds the thread's own memory too.
const SHARE_BYTES: usize = table::BYTES / 2;
/// The parent of an outermost region.
pub(super) const TOP: u32 = u32::MAX;

/// A name inside another path.
pub struct Path {
    /// Any bytes.
    pub name: Box<[u8]>,
    /// The totals of its calls.
    pub record: Record<'static>,
    /// A thread's paths are numbered in the order of their first calls.
    pub(super) number: u32,
    pub(super) parent: u32,
    /// Whether threads other than its own may finish its calls, one at a time.
    is_shared: bool,
    pub(super) entry: Placed,
}

/// The position and the words of an entry.
#[derive(Clone, Copy)]
pub(super) struct Placed {
    pub(super) number: u32,
    pub(super) words: Words,
}

/// Where the entries go.
#[derive(Clone, Copy)]
pub(super) enum Store {
    /// With the entry of the process, unless that found no room.
    Table(&'static Table, Option<u32>),
    Journal(&'static Journal),
}

pub(super) struct Paths {
    pub(super) store: Store,
    /// The thread's entry, and its live word. `None` if there was no room.
    thread: Option<(Placed, Words)>,
    /// What is left of the thread's share.
    room: usize,
    /// The length of a sample.
    width: usize,
    tail: Tail<Path>,
    index: HashTable<&'static Path>,
    /// The number of the path that was last asked for, and for each the one that came after it last time.
    latest: usize,
    successors: Vec<&'static Path>,
}

impl Path {
    /// A call of `memcmp` would cost more than the comparison.
    #[inline(always)]
    pub(super) fn is_named(&self, name: &[u8]) -> bool {
        #[inline(always)]
        fn ends<const N: usize>(name: &[u8]) -> Option<(&[u8; N], &[u8; N])> {
            name.first_chunk().zip(name.last_chunk())
        }
        let own = &*self.name;
        match name.len() {
            length if length != own.len() => false,
            1 => own[0] == name[0],
            2..4 => ends::<2>(own) == ends(name),
            4..8 => ends::<4>(own) == ends(name),
            _ => {
                let mut words = own.as_chunks::<8>().0.iter().zip(name.as_chunks().0);
                words.all(|(own, other)| own == other) && own.last_chunk::<8>() == name.last_chunk()
            }
        }
    }

    #[inline(always)]
    fn is(&self, parent: Option<&Path>, name: &[u8], is_shared: bool) -> bool {
        self.parent == number_of(parent) && self.is_shared == is_shared && self.is_named(name)
    }
}

#[inline(always)]
fn number_of(parent: Option<&Path>) -> u32 {
    parent.map_or(TOP, |parent| parent.number)
}

#[inline(always)]
fn hash(parent: u32, name: &[u8]) -> u64 {
    let mut hasher = FxBuildHasher.build_hasher();
    hasher.write_u32(parent);
    hasher.write(name);
    hasher.finish()
}

impl Store {
    fn append(self, draft: &Draft) -> Option<Placed> {
        match self {
            Self::Table(table, _) => {
                (table.place(draft)).map(|(number, words)| Placed { number, words })
            }
            Self::Journal(journal) => journal.append(draft),
        }
    }
}

impl Paths {
    /// Enters the calling thread in `store`, as the one writer of the empty `list`.
    pub(super) fn new(store: Store, list: &'static Chain<Path>, width: usize) -> Self {
        let (process, room) = match store {
            Store::Table(_, process) => (process, SHARE_BYTES),
            Store::Journal(_) => (Some(0), usize::MAX),
        };
        let thread = process.and_then(|process| {
            let numbers = [process.into(), thread::kernel_id().into()];
            let draft = Draft::new(Kind::Thread, numbers, b"", 1);
            store.append(&draft).map(|it| (it, draft.live(it.words)))
        });
        Self {
            store,
            thread,
            room,
            width,
            tail: Tail::of(list),
            index: HashTable::new(),
            latest: 0,
            successors: Vec::new(),
        }
    }

    /// Notes that another thread writes from now on.
    pub(super) fn change_hands(&self) {
        if let Some((_, successors)) = self.thread {
            successors[0].fetch_add(1, Relaxed);
        }
    }

    /// The path of a name inside `parent`. `None` if it is new and finds no room; then nothing grows.
    #[inline(always)]
    pub(super) fn child(
        &mut self,
        parent: Option<&Path>,
        name: &[u8],
        is_shared: bool,
    ) -> Option<&'static Path> {
        let is_it = |path: &&Path| path.is(parent, name, is_shared);
        let known = self.index.find(hash(number_of(parent), name), is_it);
        let path = (known.copied()).or_else(|| self.add(parent, name, is_shared))?;
        self.successors[self.latest] = path;
        self.step_to(path);
        Some(path)
    }

    /// Like [`child`](Self::child), if the program takes the same turn as last time. The caller then
    /// [steps](Self::step_to) there.
    #[inline(always)]
    pub(super) fn expected(&self, parent: Option<&Path>, name: &[u8]) -> Option<&'static Path> {
        let path = *self.successors.get(self.latest)?;
        path.is(parent, name, false).then_some(path)
    }

    #[inline(always)]
    pub(super) fn step_to(&mut self, path: &Path) {
        self.latest = path.number as usize;
    }

    #[cold]
    #[inline(never)]
    fn add(
        &mut self,
        parent: Option<&Path>,
        name: &[u8],
        is_shared: bool,
    ) -> Option<&'static Path> {
        let numbers = [
            self.thread?.0.number,
            parent.map_or(0, |it| it.entry.number),
        ];
        let live_words = Record::words(self.width);
        let draft = Draft::new(Kind::Region, numbers.map(i64::from), name, live_words);
        let room = self.room.checked_sub((8 * draft.size()).max(name.len()))?;
        let (mut copy, rehash) = (Vec::new(), |it: &&Path| hash(it.parent, &it.name));
        copy.try_reserve_exact(name.len()).ok()?;
        self.index.try_reserve(1, rehash).ok()?;
        self.successors.try_reserve(1).ok()?;
        let number = u32::try_from(self.index.len()).ok()?;
        room::exists_to_keep(LINK_BYTES).then_some(())?;
        let entry = self.store.append(&draft)?;
        copy.extend_from_slice(name);
        let path = self.tail.push(Path {
            name: copy.into(),
            record: Record::at(draft.live(entry.words), self.width)?,
            number,
            parent: number_of(parent),
            is_shared,
            entry,
        });
        self.index.insert_unique(rehash(&path), path, rehash);
        self.successors.push(path);
        self.room = room;
        Some(path)
    }

    /// Those that only their own thread finishes, in no order.
    pub(super) fn all(&self) -> impl Iterator<Item = &'static Path> {
        self.index.iter().copied().filter(|path| !path.is_shared)
    }
}

#[test]
fn names_of_any_length_differ_in_any_byte() {
    let words = Vec::from_iter((0..Record::words(1)).map(|_| Default::default())).leak();
    for length in 0..40 {
        let path = Path {
            name: vec![b'a'; length].into(),
            record: Record::at(words, 1).unwrap(),
            number: 0,
            parent: TOP,
            is_shared: false,
            entry: Placed { number: 0, words },
        };
        assert!(path.is_named(&path.name.clone()) && !path.is_named(&vec![b'a'; length + 1]));
        for place in 0..length {
            let mut other = path.name.clone();
            other[place] = b'b';
            assert!(!path.is_named(&other), "{place} of {length}");
        }
    }
}
