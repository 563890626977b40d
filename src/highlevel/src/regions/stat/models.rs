//! loom's models of the ledger. Threads stand for the processes that share it.

use rpapi_os::sync::model::{Needs, check, race};
use std::sync::atomic::Ordering::Relaxed;

use super::Process;
use super::ledger::{Finding, Kind, Ledger, Plan, Progress, state};

fn ledger() -> (&'static Ledger, &'static Plan) {
    let plan = Box::leak(Box::new(Plan {
        of_threads: Vec::new(),
        of_processes: vec!["event".into()],
        domain: crate::Domain::USER,
    }));
    (Box::leak(Box::new(Ledger::create(plan).unwrap())), plan)
}

#[test]
fn entries_do_not_overlap_and_none_is_read_in_part() {
    let (ledger, _) = ledger();
    check(Needs::Atomicity, move || {
        let append = |unit: &str| _ = ledger.append(Kind::Unit, [0, 0], unit.as_bytes(), 0);
        let units = |count| {
            let unit = |finding| match finding {
                Finding::Unit { unit, .. } => Some(unit),
                Finding::Damage => None,
                other => panic!("{other:?} was never written"),
            };
            let mut units: Vec<_> = ledger.findings(1).take(count).filter_map(unit).collect();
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
    let (ledger, plan) = ledger();
    let process = &*Box::leak(Box::new(Process::new(ledger, plan)));
    check(Needs::Ordering, move || {
        let exit = || {
            process.events[1].store(7, Relaxed);
            process.mark(0, state::STARTED | state::FINISHED);
        };
        let (_, Some(Finding::Process { events, .. })) = race(exit, || ledger.findings(1).next())
        else {
            panic!("the process is not found");
        };
        assert!(events[0].progress != Progress::Finished || events[0].bits == 7);
    });
}
