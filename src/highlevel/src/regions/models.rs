//! loom's models of reading a log, and a record, while their thread writes them.

use rpapi_os::sync::AtomicI64;
use rpapi_os::sync::model::{Needs, check, race};

use super::log::{Log, Writer};
use super::record::{self, Record};

/// An aggregated record of two values.
fn aggregated() -> Record {
    let words = Vec::from_iter((0..record::aggregated_words(2)).map(|_| AtomicI64::new(0)));
    Record {
        number: 0,
        words: words.leak(),
    }
}

fn call(record: Record, value: i64) {
    record.count_beginning();
    record.finish(&[value, -value], |_, earlier, value| earlier + value);
}

/// The calls and the first value, as another process reads them. `None` before the first call ends.
fn totals(record: Record) -> Option<(i64, i64)> {
    let mut values = [0; 2];
    let (calls, begun) = record::load_aggregated(record.words, &mut values).unwrap();
    assert!(begun >= calls, "{calls} calls of {begun} have ended");
    assert!(calls == 0 || values[0] == -values[1], "{values:?} is torn");
    (calls > 0).then_some((calls, values[0]))
}

#[test]
fn a_report_sees_whole_rows_across_chunks() {
    check(Needs::Ordering, || {
        let log = &*Box::leak(Box::new(Log::new(1, false)));
        let mut writer = Writer::of(log);
        let (outer, _) = writer.begin(b"outer", None).unwrap();
        let write = || {
            writer.begin(b"open", Some(outer)).unwrap();
            let (record, _) = writer.begin(b"ended", Some(outer)).unwrap();
            record.finish(&[7], |_, _, value| value);
        };
        let report = || {
            for record in log.records().skip(1) {
                let mut value = [0];
                assert_eq!(record.parent(), Some(0));
                assert_eq!(record.name(), record.number as usize);
                assert!(record.load(&mut value) == 0 || value == [7]);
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
