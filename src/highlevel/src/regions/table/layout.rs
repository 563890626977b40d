//! How the table lies in memory. A change here needs a new `redirect::VERSION`.
//!
//! After a head come [entries](crate::regions::entry).

#![forbid(unsafe_code)]

use std::io;
use std::sync::atomic::Ordering::Relaxed;

use rpapi_engine::Domain;
use rpapi_os::process::page_size;
use rpapi_os::sync::{AtomicI64, AtomicUsize};
use rpapi_os::{SharedMemory, fork, pages};

use crate::regions::entry::{Draft, Entry, Kind, LINE};

/// The size of a table. Only the part in use takes memory.
pub const BYTES: usize = 64 << 20;
/// How deeply regions nest.
pub const MAX_DEPTH: usize = 256;

// The words of the head.
const END: usize = 1;
const DOMAIN: usize = 2;
const ALL_THREADS: usize = 3;
const LOSSES: usize = LINE;
const HEAD: usize = 2 * LINE;

/// What is counted.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The events that each thread counts for itself. They come first in a list of values.
    pub of_threads: Vec<String>,
    /// The events that a process counts once, for its regions and as a whole.
    pub of_processes: Vec<String>,
    /// The privilege levels.
    pub domain: Domain,
    /// Whether the first kind count every thread of the process, and not just the region's own.
    pub all_threads: bool,
}

impl Plan {
    /// The names of all events, in the order of their values.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        (self.of_threads.iter().chain(&self.of_processes)).map(String::as_str)
    }
}

/// What the processes could not record. The table has a count of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// Calls of a new path, when the table or a thread's share of it was full.
    NoRoom,
    /// Calls that ended after they had been given up, because regions were nested too deeply.
    TooDeep,
    /// Regions that any thread may end, and that began while too many such were open.
    TooManyRanges,
    /// Ends that matched no open region.
    Unmatched,
    /// Reads inside a region.
    Reading,
}

/// The table, as one process maps it.
#[derive(Debug)]
pub struct Table {
    memory: SharedMemory,
    /// The last page that [`prefault`](Self::prefault) asked for, and in which process.
    prefaulted: AtomicUsize,
}

/// A stretch that was overwritten, or whose writer was killed.
#[derive(Debug)]
pub struct Damage;

impl Table {
    fn new(memory: SharedMemory) -> Self {
        let prefaulted = AtomicUsize::new(0);
        Self { memory, prefaulted }
    }

    fn words(&self) -> &[AtomicI64] {
        self.memory.signed_words()
    }

    /// Keeps the first touch of `entry` out of the page faults of the regions that are open.
    fn prefault(&self, entry: &[AtomicI64]) {
        let last_page = (entry.as_ptr_range().end.addr() - 1) & !(page_size() - 1);
        // A forked child inherits the mapping without its pages.
        let mark = last_page ^ fork::generation() as usize;
        if self.prefaulted.swap(mark, Relaxed) != mark {
            pages::populate(entry);
        }
    }

    /// An empty table, which others can open for as long as this one lives. `/proc` shows its name.
    pub fn create(name: &str, plan: &Plan) -> io::Result<Self> {
        let table = Self::new(SharedMemory::create(name, BYTES)?);
        let words = table.words();
        words[END].store(HEAD as i64, Relaxed);
        words[DOMAIN].store(plan.domain.bits().into(), Relaxed);
        words[ALL_THREADS].store(plan.all_threads.into(), Relaxed);
        for (place, names) in [(0, &plan.of_threads), (1, &plan.of_processes)] {
            for name in names {
                let entry = table.append(Kind::Event, [place, 0], name.as_bytes(), 0);
                entry.ok_or(io::ErrorKind::OutOfMemory)?;
            }
        }
        Ok(table)
    }

    /// How other processes find a table that this one has made.
    pub fn address(&self) -> &str {
        self.memory.address()
    }

    /// Opens a table that another process has made, and reads the plan.
    pub(in crate::regions) fn open(address: &str) -> io::Result<(Self, Plan)> {
        let table = Self::new(SharedMemory::open(address.as_ref())?);
        let mut plan = Plan {
            of_threads: Vec::new(),
            of_processes: Vec::new(),
            domain: Domain::from_bits_truncate(table.words()[DOMAIN].load(Relaxed) as u8),
            all_threads: table.words()[ALL_THREADS].load(Relaxed) != 0,
        };
        let mut position = HEAD;
        while let Some(entry) =
            Entry::at(table.words(), position).filter(|it| it.kind == Kind::Event)
        {
            position += entry.size();
            let name = String::from_utf8_lossy(&entry.text).into_owned();
            match entry.numbers[0] {
                0 => plan.of_threads.push(name),
                _ => plan.of_processes.push(name),
            }
        }
        Ok((table, plan))
    }

    /// Adds an entry if there is room, and gives its number and its live words, which are zero.
    pub fn append(
        &self,
        kind: Kind,
        numbers: [i64; 2],
        text: &[u8],
        live_words: usize,
    ) -> Option<(u32, &[AtomicI64])> {
        let draft = Draft::new(kind, numbers, text, live_words);
        (self.place(&draft)).map(|(number, entry)| (number, draft.live(entry)))
    }

    /// Likewise, but gives all its words. Regions leave an eighth of the room to the rest, so that the totals
    /// of later processes are still known.
    pub(in crate::regions) fn place(&self, draft: &Draft) -> Option<(u32, &[AtomicI64])> {
        let (words, size) = (self.words(), draft.size());
        let room = match draft.kind {
            Kind::Region | Kind::Thread => words.len() / 8 * 7,
            _ => words.len(),
        };
        let take = |end: i64| {
            let fits = (HEAD as i64..=room as i64 - size as i64).contains(&end);
            fits.then(|| end + size as i64)
        };
        let start = words[END].fetch_update(Relaxed, Relaxed, take).ok()? as usize;
        let entry = &words[start..start + size];
        self.prefault(entry);
        draft.write(start, entry);
        Some((start as u32, entry))
    }

    /// What the processes have added, oldest first. They may have crashed, may still run, and may have
    /// written anywhere.
    pub fn entries(&self) -> impl Iterator<Item = Result<Entry<'_>, Damage>> {
        let words = self.words();
        // The end is only a hint: if it was overwritten, the first long blank stands for it.
        let claimed = words[END].load(Relaxed) as usize;
        let (mut position, mut blank, mut damaged) = (HEAD, 0, false);
        std::iter::from_fn(move || {
            const LONG_BLANK: usize = 1 << 13;
            while position < words.len() {
                if let Some(entry) = Entry::at(words, position) {
                    position += entry.size();
                    (blank, damaged) = (0, false);
                    if entry.kind != Kind::Event {
                        return Some(Ok(entry));
                    }
                    continue;
                }
                let line = &words[position..position + LINE];
                let is_blank = line.iter().all(|word| word.load(Relaxed) == 0);
                let is_used = position < claimed && claimed <= words.len();
                if is_blank && !is_used && (position == claimed || blank >= LONG_BLANK) {
                    break;
                }
                position += LINE;
                blank = if is_blank { blank + LINE } else { 0 };
                if (is_used || !is_blank) && !std::mem::replace(&mut damaged, true) {
                    return Some(Err(Damage));
                }
            }
            None
        })
    }

    /// Adds one to the count of a loss.
    pub fn count_loss(&self, loss: Loss) {
        self.words()[LOSSES + loss as usize].fetch_add(1, Relaxed);
    }

    /// How often something was lost, in all processes together.
    pub fn losses(&self, loss: Loss) -> u64 {
        self.words()[LOSSES + loss as usize].load(Relaxed) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::regions::record::Record;

    fn plan() -> Plan {
        Plan {
            of_threads: vec!["a, b".into()],
            of_processes: vec!["sde:::c::d".into()],
            domain: Domain::USER | Domain::KERNEL,
            all_threads: true,
        }
    }

    fn table() -> Table {
        Table::create("test", &plan()).unwrap()
    }

    /// A table with regions called `0`, `1` and so on, and where each begins.
    fn with_regions(count: usize) -> (Table, Vec<usize>) {
        let table = table();
        let add = |number: usize| {
            let (name, words) = (number.to_string(), Record::words(4));
            let entry = table.append(Kind::Region, [1, 0], name.as_bytes(), words);
            entry.unwrap().0 as usize
        };
        let starts = (0..count).map(add).collect();
        (table, starts)
    }

    fn found(table: &Table) -> Vec<String> {
        let name = |entry: Entry| String::from_utf8(entry.text).unwrap();
        let show = |entry: Result<_, _>| entry.map_or("Damage".into(), name);
        table.entries().map(show).collect()
    }

    #[test]
    fn another_mapping_reads_the_plan_until_the_table_is_dropped() {
        let first = table();
        let address = first.address().to_owned();
        let (_, read) = Table::open(&address).unwrap();
        assert_eq!(format!("{read:?}"), format!("{:?}", plan()));
        drop(first);
        let _with_the_same_descriptor = table();
        assert!(Table::open(&address).is_err());
    }

    #[test]
    fn damage_to_one_entry_is_reported_and_spares_the_others() {
        // The seal, the shape, each number, and the name.
        for word in 0..5 {
            let (table, starts) = with_regions(3);
            table.words()[starts[1] + word].store(-7, Relaxed);
            assert_eq!(found(&table), ["0", "Damage", "2"], "word {word}");
        }
    }

    #[test]
    fn an_overwritten_end_loses_nothing_and_is_not_followed() {
        for end in [0, -1, 17, i64::MAX] {
            let (table, _) = with_regions(2);
            table.words()[END].store(end, Relaxed);
            assert_eq!(found(&table), ["0", "1"], "end {end}");
            if end != 17 {
                assert!(table.append(Kind::Thread, [0, 0], b"", 1).is_none());
            }
        }
    }

    #[test]
    fn regions_leave_room_for_processes() {
        let table = table();
        let nearly_full = (BYTES / 8 / 8 * 7 - LINE) as i64;
        table.words()[END].store(nearly_full, Relaxed);
        assert!(table.append(Kind::Region, [0, 0], b"name", 11).is_none());
        assert!(table.append(Kind::Process, [0, 0], b"name", 11).is_some());
    }
}
