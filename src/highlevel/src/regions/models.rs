//! loom's models of reading a thread's calls, and a record, while the thread writes them.

use rpapi_os::sync::AtomicI64;
use rpapi_os::sync::model::{Needs, check, race};

use super::calls::{Calls, Log, Row};
use super::paths::TOP;
use super::record::{Record, store};

/// A record of two values.
fn aggregated() -> Record<'static> {
    let words = Vec::from_iter((0..Record::words(2)).map(|_| AtomicI64::new(0)));
    Record::at(words.leak(), 2).unwrap()
}

fn call(record: Record, value: i64) {
    let row = Row(Box::leak(Box::new([0; 2].map(AtomicI64::new))));
    record.count_beginning();
    if !record.finish_plainly(&[0, 0], &[value, -value], row) {
        record.finish(0, &[value, -value], |_, earlier, value| earlier + value);
    }
}

/// The calls and the first value, as another process reads them. `None` before the first call ends.
fn totals(record: Record) -> Option<(i64, i64)> {
    let mut values = [0; 2];
    let calls = record.load(&mut values);
    assert!(calls.begun >= calls.finished, "{calls:?}");
    let is_whole = calls.finished == 0 || values[0] == -values[1];
    assert!(is_whole, "{values:?} is torn");
    (calls.finished > 0).then_some((calls.finished, values[0]))
}

#[test]
fn a_report_sees_whole_rows_across_chunks() {
    check(Needs::Ordering, || {
        let calls = &*Box::leak(Box::new(Calls::new(2)));
        let mut log = Log::of(calls);
        let (outer, _) = log.begin(TOP, 0).unwrap();
        let write = || {
            log.begin(outer, 1).unwrap();
            let (_, row) = log.begin(outer, 2).unwrap();
            store(row.events(), [8]);
            row.finish(7);
        };
        let report = || {
            for (number, (parent, path, row)) in (0..).zip(calls.all()).skip(1) {
                let mut values = [0; 2];
                assert_eq!((parent, path), (0, number));
                assert!(!row.load(&mut values) || values == [7, 8]);
            }
        };
        race(write, report);
    });
}

#[test]
fn totals_are_those_of_a_whole_number_of_calls() {
    check(Needs::Ordering, || {
        let record = aggregated();
        call(record, 5);
        // The second of these overwrites the copy that is valid now.
        let write = || (0..2).for_each(|_| call(record, 5));
        let (_, seen) = race(write, || totals(record));
        assert!(seen.is_none_or(|(calls, value)| value == 5 * calls));
    });
}

#[test]
fn totals_are_those_before_or_after_a_reset() {
    check(Needs::Ordering, || {
        let record = aggregated();
        call(record, 5);
        let write = || {
            record.reset();
            call(record, 7);
        };
        let (_, seen) = race(write, || totals(record));
        assert!(matches!(seen, Some((1, 5 | 7)) | None));
    });
}
