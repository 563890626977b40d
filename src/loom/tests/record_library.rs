//! Models of libpapi-record.so. It replaces functions of the C library, and so can have no unit
//! tests; these files of it depend on nothing else there.

#![allow(dead_code, reason = "the library uses more than the models do")]

extern crate rpapi_loom as std;

#[path = "../../../utils/record-preload/src/published.rs"]
mod published;
#[path = "../../../utils/record-preload/src/openmp/region.rs"]
mod region;

mod models {
    use std::model::{Data, Needs, check, interrupt, race};

    use crate::published::Published;
    use crate::region::Slot;

    /// Making it and freeing it both write to its data, which outlives it.
    struct Version<'a>(usize, &'a Data);

    impl Drop for Version<'_> {
        fn drop(&mut self) {
            self.1.add(-1);
        }
    }

    fn publish<'a>(published: &Published<Version<'a>>, data: &'a [Data]) {
        published.change(|current| {
            let number = current.map_or(0, |current| current.0) + 1;
            data[number - 1].add(1);
            Some(Version(number, &data[number - 1]))
        });
    }

    fn read(published: &Published<Version<'_>>) {
        let changes = published.changes();
        let (number, alive) = published.with(|it| (it.0, it.1.get())).unwrap();
        assert!(number >= changes && alive == 1);
    }

    #[test]
    fn modules_are_whole_and_not_freed_while_they_are_read() {
        check(Needs::Ordering, || {
            let data = <[Data; 3]>::default();
            let published = Published::new();
            publish(&published, &data);
            race(
                || (0..2).for_each(|_| publish(&published, &data)),
                || interrupt(|| read(&published), || read(&published)),
            );
        });
    }

    #[test]
    fn two_regions_never_share_a_slot_and_each_is_seen_to_end() {
        check(Needs::Atomicity, || {
            let run = || {
                let slot = Slot(0).claim().unwrap();
                let region = slot.region().unwrap();
                assert!(!region.is_over());
                slot.release();
                region
            };
            let (first, second) = race(run, run);
            assert!(first.is_over() && second.is_over());
        });
    }
}
