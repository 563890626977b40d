//! Reads the table of regions. Its writers may have crashed, may still run, and may have written anywhere.

use std::sync::atomic::Ordering::Relaxed;

use rpapi_highlevel::Meaning;
use rpapi_highlevel::regions::Timeline;
use rpapi_highlevel::regions::columns::{FIRST_EVENT, TIME, is_number};
use rpapi_highlevel::regions::entry::{Entry, Kind, state};
use rpapi_highlevel::regions::record::Record;
use rpapi_highlevel::regions::sampler::LAST_COLUMNS;
use rpapi_highlevel::regions::table::{Table, load_event};
use rpapi_os::sync::AtomicI64;

use super::{mpi, progress};

/// How often a record is read whose writer does not hold still.
const ATTEMPTS: usize = 1000;

/// What an entry of the table says. It refers to earlier entries by their `entry`, and any such
/// reference may lead nowhere.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Item {
    /// A process that had regions or totals, with what it knew of each event.
    Process {
        entry: u32,
        pid: u32,
        name: Vec<u8>,
        events: Vec<Total>,
    },
    /// A thread, and how many later ones continued its records.
    Thread {
        entry: u32,
        process: u32,
        tid: u32,
        successors: u64,
    },
    /// One path of nested regions.
    Region(Region),
    /// Why some process could not count the event at this position of the plan.
    Failure { event: usize, reason: String },
    /// The unit of the event at this position of the plan, which only a process could look up.
    Unit { event: usize, unit: String },
    /// The `PAPI_EVENTS` of a process that has made PAPI's calls.
    Request(String),
    /// A stretch that was overwritten, or whose writer was killed.
    Damage,
}

/// What one process knew of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Total {
    /// How to read its values. [`Meaning::Pending`] if it never existed there.
    pub meaning: Meaning,
    /// Whether it was multiplexed.
    pub estimated: bool,
    /// Whether it is a mean since the start, and so has no value in regions.
    pub is_mean: bool,
    /// Whether the values that the process's regions hold are too low.
    pub has_gaps_in_regions: bool,
    /// How far the process got with its total.
    pub progress: Progress,
    /// A number that is larger for a process that finished later.
    pub moment: i64,
    /// The last reading of that total.
    pub bits: i64,
}

impl Total {
    /// That of an exact count, of which the process keeps no total.
    pub const COUNT: Self = Self {
        meaning: Meaning::Count,
        estimated: false,
        is_mean: false,
        has_gaps_in_regions: false,
        progress: Progress::NotStarted,
        moment: 0,
        bits: 0,
    };
}

/// How far a process got with the total of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// It kept none.
    NotStarted,
    /// It still runs, or ended without calling `exit`, or could not read the event any more.
    Started,
    /// Likewise, but it has read the event every so often.
    Saved,
    /// It read the event as it exited.
    Finished,
}

/// The calls of one path on one thread. A path may have several of these.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    /// What its children call it.
    pub entry: u32,
    /// The entry of its thread.
    pub thread: u32,
    /// The entry of the enclosing region.
    pub parent: Option<u32>,
    /// Any bytes.
    pub name: Vec<u8>,
    /// The calls that ended.
    pub calls: u64,
    /// The calls that began and did not end.
    pub unfinished: u64,
    /// The time in the calls that ended.
    pub nanoseconds: u64,
    /// When those ran.
    pub timeline: Option<Timeline>,
    /// The CPU time of the process's other threads meanwhile.
    pub other_threads_nanoseconds: u64,
    /// Its own thread's time in MPI meanwhile.
    pub mpi_nanoseconds: u64,
    /// For each event, an integer or the bits of a float, if it was measured.
    pub values: Vec<Option<i64>>,
}

/// What the processes have recorded of a plan with this many `events`, oldest first.
pub fn read(table: &Table, events: usize) -> impl Iterator<Item = Item> {
    let entries = table
        .entries()
        .filter(|entry| !entry.as_ref().is_ok_and(|it| it.kind == Kind::Mpi));
    entries
        .map(move |entry| (entry.ok().and_then(|it| interpret(it, events))).unwrap_or(Item::Damage))
}

/// What an entry says of MPI. There may be several for a rank or a name.
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum MpiItem {
    /// The time so far in which any thread of a process was in MPI.
    Process { rank: u32, nanoseconds: u64 },
    /// The finished calls of a function, their nanoseconds and their bytes.
    Function { name: String, counts: [u64; 3] },
}

/// What the processes have recorded of MPI.
pub fn read_mpi(table: &Table) -> impl Iterator<Item = MpiItem> {
    let now = rpapi_os::clock::raw_ns();
    let entries = table.entries().flatten().filter(|it| it.kind == Kind::Mpi);
    entries.filter_map(move |entry| match entry.live {
        [clock] => Some(MpiItem::Process {
            rank: entry.numbers[0].try_into().ok()?,
            nanoseconds: mpi::elapsed(clock, now),
        }),
        [calls, time, bytes] => Some(MpiItem::Function {
            name: String::from_utf8_lossy(&entry.text).into_owned(),
            counts: [calls, time, bytes].map(|it| it.load(Relaxed).max(0).cast_unsigned()),
        }),
        _ => None,
    })
}

fn interpret(entry: Entry, events: usize) -> Option<Item> {
    let [first, second] = entry.numbers.map(|number| u32::try_from(number).ok());
    let event = first.map(|it| it as usize).filter(|&event| event < events);
    Some(match entry.kind {
        Kind::Process if entry.live.len() == 2 * events => Item::Process {
            entry: entry.number,
            pid: first?,
            name: entry.text,
            events: entry.live.as_chunks().0.iter().map(total).collect(),
        },
        Kind::Thread => Item::Thread {
            entry: entry.number,
            process: first?,
            tid: second?,
            successors: entry.live.first()?.load(Relaxed).try_into().ok()?,
        },
        Kind::Region => {
            let mut sample = vec![0; FIRST_EVENT + events + LAST_COLUMNS];
            let record = Record::at(entry.live, sample.len())?;
            let calls = (0..ATTEMPTS).find_map(|_| record.try_to_load(&mut sample))?;
            // A record without calls holds what a reset has left.
            let known = |value: &i64| calls.finished > 0 && is_number(*value);
            let time = |place: usize| Some(sample[place]).filter(known).unwrap_or(0).try_into();
            let values = &sample[FIRST_EVENT..][..events];
            Item::Region(Region {
                entry: entry.number,
                thread: first?,
                parent: Some(second?).filter(|&parent| parent != 0),
                name: entry.text,
                calls: calls.finished.try_into().ok()?,
                unfinished: calls.begun.checked_sub(calls.finished)?.try_into().ok()?,
                nanoseconds: time(TIME).ok()?,
                timeline: calls.timeline,
                other_threads_nanoseconds: time(FIRST_EVENT + events).ok()?,
                mpi_nanoseconds: time(FIRST_EVENT + events + 1).ok()?,
                values: values.iter().map(|&it| Some(it).filter(known)).collect(),
            })
        }
        Kind::Failure => Item::Failure {
            event: event?,
            reason: String::from_utf8_lossy(&entry.text).into_owned(),
        },
        Kind::Unit => Item::Unit {
            event: event?,
            unit: String::from_utf8_lossy(&entry.text).into_owned(),
        },
        Kind::Request => Item::Request(String::from_utf8_lossy(&entry.text).into_owned()),
        Kind::Process | Kind::Event | Kind::Mpi => return None,
    })
}

fn total(words: &[AtomicI64; 2]) -> Total {
    let (state, bits) = load_event(words);
    let has = |flag| state & flag != 0;
    Total {
        meaning: state::meaning(state),
        estimated: has(state::ESTIMATED),
        is_mean: has(progress::MEAN),
        has_gaps_in_regions: has(progress::NOT_IN_REGIONS),
        progress: match () {
            _ if !has(progress::STARTED) => Progress::NotStarted,
            _ if has(progress::FINISHED) => Progress::Finished,
            _ if has(progress::SAVED) && !has(progress::FAILED) => Progress::Saved,
            _ => Progress::Started,
        },
        moment: state >> progress::MOMENT_SHIFT,
        bits,
    }
}

#[test]
fn a_record_with_impossible_calls_is_damage_and_spares_the_others() {
    use rpapi_highlevel::regions::table::Plan;

    let plan = Plan {
        of_threads: Vec::new(),
        of_processes: Vec::new(),
        domain: rpapi_highlevel::Domain::USER,
        all_threads: false,
    };
    let table = Table::create("test", &plan).unwrap();
    let words = Record::words(FIRST_EVENT + LAST_COLUMNS);
    let records = [(); 3].map(|()| table.append(Kind::Region, [1, 0], b"", words).unwrap().1);
    records[1][0].store(-7, Relaxed);
    let damaged = Vec::from_iter(read(&table, 0).map(|item| item == Item::Damage));
    assert_eq!(damaged, [false, true, false]);
}
