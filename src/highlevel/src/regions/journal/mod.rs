//! The journal of a process: a file with the totals of its regions, which is up to date whenever the process dies.
//! It is removed once the report has been written. `docs/regions.md` describes it.
//!
//! Where that is safe the records lie in a mapping of the file, and cost nothing. Elsewhere they are in the
//! process's own memory, and a `Saver` copies them.

#![forbid(unsafe_code)]

mod read;
mod saver;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rpapi_engine::Meaning;
use rpapi_os::fork::{self, Gate};
use rpapi_os::live_file::LiveFile;
use rpapi_os::process::page_size;
use rpapi_os::sync::AtomicI64;
use rpapi_os::{lock, pages};

pub(super) use read::Stored;
pub use read::to_report;
pub(super) use saver::Saver;

use super::entry::{Draft, Kind, LINE, state};
use super::paths::Placed;
use super::record::{Words, store};
use super::report::Heading;

/// The bytes with which every journal begins.
pub const START: &str = r#"{"format":"papi-journal","#;
/// The end of its name.
pub const EXTENSION: &str = "journal";
/// Further entries are only in memory.
pub const MAX_BYTES: usize = 64 << 20;

const VERSION: u32 = 1;
const WORD: usize = size_of::<i64>();
/// The file doubles until it grows by this many words.
const CHUNK_WORDS: usize = 1 << 17;

pub(super) struct Journal {
    /// `None` if it could not be made.
    file: Option<(LiveFile, PathBuf)>,
    is_mapped: bool,
    generation: u64,
    /// How many words the file has.
    filed: AtomicUsize,
    space: Mutex<Space>,
    /// The first entry, and its live words: the [`state`] of each event, then whether the file lacks entries.
    process: (Placed, Words),
}

struct Space {
    /// The position of the first free word.
    position: usize,
    free: Words,
    /// All of them, so that a leak checker finds those on the heap.
    chunks: Vec<Words>,
}

fn in_memory(words: usize) -> Option<Words> {
    let mut chunk = Vec::new();
    chunk.try_reserve_exact(words).ok()?;
    // The first touch of a page would add to the page faults of the regions that are open.
    pages::populate(chunk.spare_capacity_mut());
    chunk.resize_with(words, AtomicI64::default);
    Some(chunk.leak())
}

fn whole_pages(words: usize) -> usize {
    words.next_multiple_of(page_size() / WORD)
}

/// Makes the file, with blocks for all of its `bytes`.
fn create(path: PathBuf, bytes: &[u8]) -> io::Result<(LiveFile, PathBuf)> {
    let mut options = File::options();
    let file = options
        .read(true)
        .write(true)
        .create_new(true)
        .open(&path)?;
    let filled = LiveFile::new(file).and_then(|file| file.write_at(bytes, 0).map(|()| file));
    Ok((filled.inspect_err(|_| _ = fs::remove_file(&path))?, path))
}

impl Journal {
    /// Without a path, or if the file cannot be made, the entries are only in memory. `None` if there is none.
    pub(super) fn new(path: Option<PathBuf>, heading: &Heading, _gate: &Gate) -> Option<Self> {
        let members = serde_json::to_string(heading).ok()?;
        let mut bytes = format!(r#"{START}"version":{VERSION},{}"#, &members[1..]).into_bytes();
        bytes.resize((bytes.len() + 1).next_multiple_of(LINE * WORD) - 1, b' ');
        bytes.push(b'\n');
        let draft = Draft::new(Kind::Process, [0, 0], b"", heading.columns.len() + 1);
        let (start, end) = (bytes.len() / WORD, bytes.len() / WORD + draft.size());
        bytes.resize(whole_pages(end) * WORD, 0);

        let file = path.and_then(|path| create(path, &bytes).ok());
        let mappable = file.as_ref().filter(|(file, _)| file.is_safe_to_map());
        let mapped = mappable.and_then(|(file, _)| file.map(0, bytes.len()).ok());
        let chunk = mapped.or_else(|| in_memory(bytes.len() / WORD))?;
        let (number, words) = (start as u32, &chunk[start..end]);
        draft.write(start, words);
        let journal = Self {
            filed: AtomicUsize::new(file.as_ref().map_or(0, |_| chunk.len())),
            file,
            is_mapped: mapped.is_some(),
            generation: fork::generation(),
            space: Mutex::new(Space {
                position: end,
                free: &chunk[end..],
                chunks: vec![chunk],
            }),
            process: (Placed { number, words }, draft.live(words)),
        };
        journal.save(journal.process.0);
        Some(journal)
    }

    /// False in a forked child, whose copies of the records are out of date.
    fn is_ours(&self) -> bool {
        self.generation == fork::generation()
    }

    /// Whether changes reach the file only through [`save`](Self::save).
    pub(super) fn needs_saving(&self) -> bool {
        self.file.is_some() && !self.is_mapped
    }

    /// Adds an entry, unless memory has run out.
    pub(super) fn append(&self, draft: &Draft) -> Option<Placed> {
        let _gate = Gate::enter().ok()?;
        let space = &mut *lock(&self.space);
        if space.free.len() < draft.size() {
            self.grow(space, draft.size())?;
        }
        let (number, words) = (
            u32::try_from(space.position).ok()?,
            &space.free[..draft.size()],
        );
        draft.write(space.position, words);
        (space.position, space.free) = (space.position + words.len(), &space.free[words.len()..]);
        let entry = Placed { number, words };
        self.save(entry);
        Some(entry)
    }

    /// What is left of the last chunk stays zero, which a reader passes over.
    fn grow(&self, space: &mut Space, needed: usize) -> Option<()> {
        let start = space.position + space.free.len();
        let words = whole_pages(start.min(CHUNK_WORDS).max(needed));
        space.chunks.try_reserve(1).ok()?;
        let file = self.file.as_ref().map(|(file, _)| file);
        let has_room = self.filed.load(Relaxed) == start && (start + words) * WORD <= MAX_BYTES;
        let is_extended = |file: &&LiveFile| {
            static ZEROES: [u8; 4096] = [0; _];
            let mut offsets = (start * WORD..(start + words) * WORD).step_by(ZEROES.len());
            has_room && offsets.all(|offset| file.write_at(&ZEROES, offset).is_ok())
        };
        let extended = file.filter(is_extended);
        let mapped = (extended.filter(|_| self.is_mapped))
            .and_then(|file| file.map(start * WORD, words * WORD).ok());
        let chunk = mapped.or_else(|| in_memory(words))?;
        if extended.is_some() && mapped.is_some() == self.is_mapped {
            self.filed.store(start + words, Relaxed);
        } else {
            self.set_word(self.process.1.len() - 1, 1);
        }
        space.chunks.push(chunk);
        (space.position, space.free) = (start, chunk);
        Some(())
    }

    /// Tells a reader how to take the values of the event at `place`.
    pub(super) fn describe(&self, place: usize, meaning: Meaning) {
        self.set_word(place, state::of(meaning, false));
    }

    fn set_word(&self, index: usize, value: i64) {
        if self.process.1[index].load(Relaxed) != value {
            store(&self.process.1[index..], [value]);
            self.save(self.process.0);
        }
    }

    /// Copies an entry to the file, if that is needed. A failure costs only a process that is killed.
    pub(super) fn save(&self, Placed { number, words }: Placed) {
        let is_due = !self.is_mapped && (number as usize) < self.filed.load(Relaxed);
        if let Some((file, _)) = self.file.as_ref().filter(|_| is_due)
            && let Ok(_gate) = Gate::enter()
        {
            let bytes = words.iter().flat_map(|it| it.load(Relaxed).to_le_bytes());
            let _ = file.write_at(&Vec::from_iter(bytes), number as usize * WORD);
        }
    }

    pub(super) fn path(&self) -> Option<&Path> {
        self.file.as_ref().map(|(_, path)| &**path)
    }

    /// For when the report has been written.
    pub(super) fn remove(&self) {
        if let Some(path) = self.path() {
            // If it stays, `papi report` sees that the report supersedes it.
            let _ = fs::remove_file(path);
        }
    }
}
