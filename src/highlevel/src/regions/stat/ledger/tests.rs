use super::*;
use crate::regions::record;

fn plan() -> Plan {
    Plan {
        of_threads: vec!["a, b".into()],
        of_processes: vec!["sde:::c::d".into()],
        domain: Domain::USER | Domain::KERNEL,
    }
}

/// A ledger with regions called `0`, `1` and so on, and where each begins.
fn with_regions(count: usize) -> (Ledger, Vec<usize>) {
    let ledger = Ledger::create(&plan()).unwrap();
    let add = |number: usize| {
        let (name, words) = (number.to_string(), record::aggregated_words(4));
        let entry = ledger.append(Kind::Region, [1, 0], name.as_bytes(), words);
        entry.unwrap().number as usize
    };
    let starts = (0..count).map(add).collect();
    (ledger, starts)
}

fn found(ledger: &Ledger) -> Vec<String> {
    let show = |finding| match finding {
        Finding::Region(region) => String::from_utf8(region.name).unwrap(),
        other => format!("{other:?}"),
    };
    ledger.findings(2).map(show).collect()
}

#[test]
fn another_mapping_reads_the_plan_until_the_ledger_is_dropped() {
    let ledger = Ledger::create(&plan()).unwrap();
    let address = ledger.address().to_owned();
    let (_, read) = Ledger::open(address.as_ref()).unwrap();
    assert_eq!(format!("{read:?}"), format!("{:?}", plan()));
    drop(ledger);
    let _with_the_same_descriptor = Ledger::create(&plan()).unwrap();
    assert!(Ledger::open(address.as_ref()).is_err());
}

#[test]
fn damage_to_one_entry_is_reported_and_spares_the_others() {
    // The seal, the shape, each number, the name, and the count of calls.
    for word in [0, 1, 2, 3, 4, 6] {
        let (ledger, starts) = with_regions(3);
        ledger.words()[starts[1] + word].store(-7, Relaxed);
        assert_eq!(found(&ledger), ["0", "Damage", "2"], "word {word}");
    }
}

#[test]
fn an_overwritten_end_loses_nothing_and_is_not_followed() {
    for end in [0, -1, 17, i64::MAX] {
        let (ledger, _) = with_regions(2);
        ledger.words()[END].store(end, Relaxed);
        assert_eq!(found(&ledger), ["0", "1"], "end {end}");
        if end != 17 {
            assert!(ledger.append(Kind::Thread, [0, 0], b"", 1).is_none());
        }
    }
}

#[test]
fn regions_leave_room_for_processes() {
    let ledger = Ledger::create(&plan()).unwrap();
    let nearly_full = (BYTES / 8 / 8 * 7 - LINE) as i64;
    ledger.words()[END].store(nearly_full, Relaxed);
    assert!(ledger.append(Kind::Region, [0, 0], b"name", 11).is_none());
    assert!(ledger.append(Kind::Process, [0, 0], b"name", 11).is_some());
}
