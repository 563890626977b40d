//! `stealtime`: the time for which a hypervisor kept this machine's CPUs waiting.

use std::path::Path;

use rpapi_kit::{About, Component, Event, Result, Target};

use crate::file::CounterFile;
use crate::table::{Cell, Table};

/// The place of steal time among a CPU's times.
const COLUMN: usize = 7;

/// The `stealtime` component.
#[derive(Debug, Default)]
pub struct Stealtime;

impl Component for Stealtime {
    type Key = Cell;
    type Counters = Table;

    fn about(&self) -> About {
        About::new("stealtime", "Time that the hypervisor took from the CPUs").node_wide()
    }

    fn events(&self) -> Result<Vec<Event<Cell>>> {
        let rows = self.open(&Target::default())?.rows_with(COLUMN)?;
        Ok(rows.iter().filter_map(|row| event(row)).collect())
    }

    fn open(&self, _: &Target) -> Result<Table> {
        let file = CounterFile::open(Path::new("/proc/stat"))?;
        Ok(Table::new(file, "processor"))
    }
}

fn event(row: &str) -> Option<Event<Cell>> {
    let (name, whom) = match row.strip_prefix("cpu")? {
        "" => ("TOTAL".to_owned(), "all CPUs".to_owned()),
        // PAPI numbers the CPUs from 1.
        cpu => (
            format!("CPU{}", cpu.parse::<u32>().ok()? + 1),
            format!("the kernel's CPU {cpu}"),
        ),
    };
    let cell = Cell {
        step: 1_000_000 / rpapi_os::process::ticks_per_second(),
        ..Cell::new(row, COLUMN)
    };
    Some(Event::new(name, format!("Time stolen from {whom}"), cell).unit("us"))
}

#[cfg(test)]
mod tests {
    use rpapi_kit::Counters;

    use super::*;
    use crate::sample::{Tree, read};

    #[test]
    fn ticks_of_the_eighth_column_become_microseconds() {
        let tree = Tree::new();
        let path = tree.put(
            "stat",
            "cpu  1 2 3 4 5 6 7 88 9 10\ncpu3 1 2 3 4 5 6 7 8 9 10",
        );
        let mut table = Table::new(CounterFile::open(&path).unwrap(), "processor");
        for (row, name) in [("cpu", "TOTAL"), ("cpu3", "CPU4")] {
            let event = event(row).unwrap();
            assert_eq!(event.name, name);
            table.add(&event.key).unwrap();
        }
        assert_eq!(read(&mut table).unwrap(), [880_000, 80_000]);
        assert!(event("softirq").is_none());
    }
}
