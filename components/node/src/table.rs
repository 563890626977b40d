//! Counts that share a file of `/proc`, in rows that begin with a name. One pass reads them all.

#![forbid(unsafe_code)]

use std::ops::ControlFlow;

use rpapi_kit::{Counters, Error, ErrorKind, Result, Value};
use rpapi_os::intern;

use crate::file::{CounterFile, parse};
use crate::rising::Rising;

/// The kernel gives a page at a time.
const BUFFER_BYTES: usize = 4096;

/// Where a count stands in its table.
#[derive(Clone, Debug)]
pub struct Cell {
    pub(crate) row: String,
    /// 0 is the first number after the row's name.
    pub(crate) column: usize,
    /// What one step of the number is, in the event's unit.
    pub(crate) step: u64,
}

impl Cell {
    pub(crate) fn new(row: &str, column: usize) -> Self {
        Self {
            row: row.to_owned(),
            column,
            step: 1,
        }
    }
}

/// The cells of one event set.
pub struct Table {
    file: CounterFile,
    /// What a row stands for, such as an interface.
    subject: &'static str,
    buffer: Box<[u8]>,
    cells: Vec<Watched>,
}

struct Watched {
    cell: Cell,
    /// What the last pass found.
    reading: Option<u64>,
    rising: Rising,
    absence: &'static str,
}

/// A row's name and its numbers. Not even a space need follow the name's colon.
fn split_row(line: &[u8]) -> (&[u8], impl Iterator<Item = &[u8]> + Clone) {
    let words = line.split(|&byte| byte == b' ' || byte == b':');
    let mut words = words.filter(|word| !word.is_empty());
    (words.next().unwrap_or_default(), words)
}

impl Table {
    pub(crate) fn new(file: CounterFile, subject: &'static str) -> Self {
        Self {
            file,
            subject,
            buffer: vec![0; BUFFER_BYTES].into(),
            cells: Vec::new(),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.cells.len()
    }

    /// The names of the rows that have a number in `column`.
    pub(crate) fn rows_with(mut self, column: usize) -> Result<Vec<String>> {
        let mut rows = Vec::new();
        self.file.lines(&mut self.buffer, |line| {
            let (name, mut numbers) = split_row(line);
            if numbers.nth(column).and_then(parse::<u64>).is_some() {
                rows.extend(parse::<String>(name));
            }
            ControlFlow::Continue(())
        })?;
        Ok(rows)
    }

    fn pass(&mut self) -> Result<()> {
        self.cells.iter_mut().for_each(|cell| cell.reading = None);
        let mut missing = self.cells.len();
        self.file.lines(&mut self.buffer, |line| {
            let (name, numbers) = split_row(line);
            for watched in &mut self.cells {
                if watched.cell.row.as_bytes() == name && watched.reading.is_none() {
                    watched.reading = numbers.clone().nth(watched.cell.column).and_then(parse);
                    missing -= usize::from(watched.reading.is_some());
                }
            }
            match missing {
                0 => ControlFlow::Break(()),
                _ => ControlFlow::Continue(()),
            }
        })
    }
}

impl Counters for Table {
    type Key = Cell;

    fn add(&mut self, cell: &Cell) -> Result<()> {
        let row = format!("{} {}", self.subject, cell.row);
        let absence = intern(&format!("the kernel no longer lists the {row}"));
        self.cells.push(Watched {
            cell: cell.clone(),
            reading: None,
            rising: Rising::new(format_args!("a count of the {row}")),
            absence,
        });
        let found = self.pass().and_then(|()| {
            let reading = self.cells.last().and_then(|added| added.reading);
            reading.ok_or(Error::new(ErrorKind::NoSuchEvent, absence))
        });
        found.map(drop).inspect_err(|_| drop(self.cells.pop()))
    }

    fn start(&mut self) -> Result<()> {
        self.cells.iter_mut().for_each(|cell| cell.rising.start());
        Ok(())
    }

    fn read(&mut self, values: &mut [Value]) -> Result<()> {
        self.pass()?;
        for (value, watched) in values.iter_mut().zip(&mut self.cells) {
            let absent = Error::new(ErrorKind::CountsLost, watched.absence);
            let reading = watched.rising.check(watched.reading.ok_or(absent)?)?;
            *value = reading.wrapping_mul(watched.cell.step).into();
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample::{Tree, read};

    #[test]
    fn rows_may_move_but_not_vanish_or_fall() {
        let tree = Tree::new();
        let path = tree.put("dev", "face |bytes packets\n  ib0: 1 2\n  ib01:30 40");
        let mut table = Table::new(CounterFile::open(&path).unwrap(), "interface");
        table.add(&Cell::new("ib01", 0)).unwrap();
        let unknown = table.add(&Cell::new("ib", 0)).unwrap_err();
        assert_eq!(unknown.kind(), ErrorKind::NoSuchEvent);
        table.add(&Cell::new("ib0", 1)).unwrap();
        assert_eq!(read(&mut table).unwrap(), [30, 2]);

        let others: String = (0..2000).map(|n| format!("veth{n}: 7 7\n")).collect();
        tree.put("dev", format!("ib01: 31 40\n{others}ib0: 1 5"));
        assert_eq!(read(&mut table).unwrap(), [31, 5]);

        for (text, complaint) in [
            ("ib0: 1 5", "no longer lists the interface ib01"),
            ("ib0: 1 5\nib01: 3 0", "interface ib01 fell"),
            ("ib0: 1 5\nib01: 99 0", "interface ib01 fell"),
        ] {
            tree.put("dev", text);
            let error = read::<2>(&mut table).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::CountsLost);
            assert!(error.message().contains(complaint), "{error}");
        }
        table.start().unwrap();
        assert_eq!(read(&mut table).unwrap(), [99, 5]);
    }
}
