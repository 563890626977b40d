//! loom's models of the table. Threads stand for the processes that share it.

use rpapi_os::sync::model::{Needs, check, race};

use super::{Plan, Process, Table, load_event};
use crate::regions::entry::{Entry, Kind, state};

fn table() -> (&'static Table, &'static Plan) {
    let plan = Box::leak(Box::new(Plan {
        of_threads: Vec::new(),
        of_processes: vec!["event".into()],
        domain: rpapi_engine::Domain::USER,
        all_threads: false,
    }));
    let table = Table::create("model", plan).unwrap();
    (Box::leak(Box::new(table)), plan)
}

#[test]
fn entries_do_not_overlap_and_none_is_read_in_part() {
    let (table, _) = table();
    check(Needs::Atomicity, move || {
        let append = |unit: &str| _ = table.append(Kind::Unit, [0, 0], unit.as_bytes(), 0);
        let units = |count| {
            let unit = |entry: Entry| {
                assert_eq!(entry.kind, Kind::Unit, "no other was written");
                String::from_utf8(entry.text).unwrap()
            };
            let mut units: Vec<_> = table.entries().take(count).flatten().map(unit).collect();
            units.sort();
            units.join(" ")
        };
        let (_, (_, early)) = race(|| append("J"), || (append("W"), units(1)));
        assert!(["", "J", "W"].contains(&&*early), "{early}");
        assert_eq!(units(3), "J W");
    });
}

#[test]
fn a_total_that_is_marked_as_final_is_final() {
    const FINAL: i64 = state::FIRST_FREE;
    let (table, plan) = table();
    let process = &*Box::leak(Box::new(Process::new(table, plan)));
    check(Needs::Ordering, move || {
        let exit = || {
            process.set_total(0, 7);
            process.mark(0, FINAL);
        };
        let read = || load_event(table.entries().next()?.ok()?.live.first_chunk()?).into();
        let (_, Some((flags, total))) = race(exit, read) else {
            panic!("the process is not found");
        };
        assert!(flags & FINAL == 0 || total == 7);
    });
}
