//! `io`: what a process has read and written, with all its threads and the children that it has
//! waited for.

#![forbid(unsafe_code)]

use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use rpapi_kit::{About, Component, Counters, Event, Result, Target, Value};

use crate::file::{BYTES_READ, CounterFile, READ_CALLS};
use crate::table::{Cell, Table};

/// Each row's name, which is its event's, its unit, and what it counts.
const ROWS: [(&str, &str, &str); 7] = [
    ("rchar", "bytes", "Bytes that read calls returned"),
    ("wchar", "bytes", "Bytes passed to write calls"),
    ("syscr", "", "Read calls"),
    ("syscw", "", "Write calls"),
    ("read_bytes", "bytes", "Bytes fetched from storage"),
    ("write_bytes", "bytes", "Bytes bound for storage"),
    (
        "cancelled_write_bytes",
        "bytes",
        "Bytes bound for storage that were truncated or deleted first",
    ),
];

/// The `io` component.
#[derive(Debug, Default)]
pub struct Io;

/// The events of one event set.
pub struct Accounts {
    table: Table,
    is_own_process: bool,
    corrections: Vec<Correction>,
}

/// Takes the system components' own reads out of a count, which would otherwise grow with each look
/// at it.
struct Correction {
    index: usize,
    own: &'static AtomicU64,
    /// What `own` was before the present read.
    before: u64,
    /// The last corrected value. Another thread's read may be in the kernel's count and not yet in
    /// `own`, and the count must not fall when it arrives there.
    last: i64,
}

impl Component for Io {
    type Key = Cell;
    type Counters = Accounts;

    fn about(&self) -> About {
        About::new("io", "What the process reads and writes").attaches()
    }

    fn start(&mut self) -> Result<()> {
        let advice = "the kernel needs CONFIG_TASK_IO_ACCOUNTING, and /proc mounted";
        let opened = self.open(&Target::default());
        opened.map(drop).map_err(|error| error.followed_by(advice))
    }

    fn events(&self) -> Result<Vec<Event<Cell>>> {
        let event = |(name, unit, text)| Event::new(name, text, Cell::new(name, 0)).unit(unit);
        Ok(ROWS.map(event).into())
    }

    fn open(&self, target: &Target) -> Result<Accounts> {
        let process = target.attached.map_or("self".into(), |id| id.to_string());
        let file = CounterFile::open_with(
            Path::new(&format!("/proc/{process}/io")),
            "the process's I/O cannot be read; read it before waiting for the process",
        )?;
        Ok(Accounts {
            table: Table::new(file, "I/O statistic"),
            is_own_process: target.attached.is_none()
                || Path::new("/proc/self/task").join(process).exists(),
            corrections: Vec::new(),
        })
    }
}

impl Counters for Accounts {
    type Key = Cell;

    fn add(&mut self, cell: &Cell) -> Result<()> {
        let index = self.table.len();
        self.table.add(cell)?;
        let own = match cell.row.as_str() {
            "rchar" if self.is_own_process => &BYTES_READ,
            "syscr" if self.is_own_process => &READ_CALLS,
            _ => return Ok(()),
        };
        self.corrections.push(Correction {
            index,
            own,
            before: 0,
            last: i64::MIN,
        });
        Ok(())
    }

    fn start(&mut self) -> Result<()> {
        self.table.start()
    }

    fn read(&mut self, values: &mut [Value]) -> Result<()> {
        for correction in &mut self.corrections {
            correction.before = correction.own.load(SeqCst);
        }
        self.table.read(values)?;
        for correction in &mut self.corrections {
            let value = &mut values[correction.index];
            let corrected = value.as_i64().wrapping_sub_unsigned(correction.before);
            correction.last = correction.last.max(corrected);
            *value = correction.last.into();
        }
        Ok(())
    }
}
