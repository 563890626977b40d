//! A value that threads replace while signal handlers read it. A reader neither waits nor frees: an
//! old value is freed at a later change, once nobody is reading.

use rpapi_os::sync::{AtomicPtr, AtomicUsize};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, PoisonError};

pub(crate) struct Published<T> {
    /// The one that readers use. It points into `history`.
    current: AtomicPtr<T>,
    readers: AtomicUsize,
    changes: AtomicUsize,
    /// Each that a reader may still be using, the current one last.
    history: Mutex<Vec<Arc<T>>>,
}

impl<T> Published<T> {
    pub(crate) const fn new() -> Self {
        Self {
            current: AtomicPtr::new(std::ptr::null_mut()),
            readers: AtomicUsize::new(0),
            changes: AtomicUsize::new(0),
            history: Mutex::new(Vec::new()),
        }
    }

    /// Calls `read`, which must not panic, with the value if there is one. Safe in a signal handler.
    #[inline]
    pub(crate) fn with<R>(&self, read: impl FnOnce(&T) -> R) -> Option<R> {
        self.readers.fetch_add(1, SeqCst);
        // SAFETY: what has been current is freed only if, after it ceased to be, there is no reader.
        let result = unsafe { self.current.load(SeqCst).as_ref() }.map(read);
        self.readers.fetch_sub(1, SeqCst);
        result
    }

    /// How often the value was replaced. One that is read afterwards is at least that new.
    #[inline]
    pub(crate) fn changes(&self) -> usize {
        self.changes.load(SeqCst)
    }

    /// Replaces the value with its `successor`, if it has one. This locks.
    pub(crate) fn change(&self, successor: impl FnOnce(Option<&T>) -> Option<T>) {
        let mut history = self.history.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(next) = successor(history.last().map(Arc::as_ref)).map(Arc::new) else {
            return;
        };
        self.current.store(Arc::as_ptr(&next).cast_mut(), SeqCst);
        self.changes.fetch_add(1, SeqCst);
        if self.readers.load(SeqCst) == 0 {
            history.clear();
        }
        history.push(next);
    }

    /// For a forked child, into which the reading threads did not come along.
    pub(crate) fn forget_readers(&self) {
        self.readers.store(0, SeqCst);
    }
}

#[cfg(all(test, rpapi_loom))]
mod models {
    use rpapi_os::sync::model::{Data, Needs, check, interrupt, race};

    use super::*;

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
}
