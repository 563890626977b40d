//! Gives each thread a writer, and keeps memory bounded in a program that keeps making threads.

use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::sync::Mutex;

use rpapi_os::fork::Gate;
use rpapi_os::lock;

use super::chain::{Chain, Tail};

/// Once this many threads have had writers, a new thread continues with that of one that has ended.
const MAX_SEPARATE_THREADS: usize = 256;

/// The writers `W` of one process, and what each has written: a `K`, which is kept for good.
pub(super) struct Pool<K: 'static, W> {
    /// Read without a lock at exit, which may come in a signal handler.
    pub(super) kept: &'static Chain<K>,
    /// The end of that chain, and its length.
    tail: Mutex<(Tail<K>, usize)>,
    /// `None` unless calls are aggregated: a list of calls would grow all the same.
    spare: Option<Mutex<Vec<W>>>,
}

/// A thread's use of a writer.
pub(super) struct Lease<W: 'static> {
    writer: ManuallyDrop<W>,
    /// Where the writer goes when the thread ends, if another is to continue with it.
    spare: Option<&'static Mutex<Vec<W>>>,
}

impl<K, W> Pool<K, W> {
    pub(super) fn new(aggregate: bool) -> Self {
        let kept = Box::leak(Box::new(Chain::new()));
        Self {
            kept,
            tail: Mutex::new((Tail::of(kept), 0)),
            spare: aggregate.then(Mutex::default),
        }
    }

    /// A writer that `new` makes after it has added a `K`, or a spare one that `change_hands` has seen.
    pub(super) fn lease(
        &'static self,
        new: impl FnOnce(&mut Tail<K>) -> W,
        change_hands: fn(&W),
        _gate: &Gate,
    ) -> Lease<W> {
        let (tail, count) = &mut *lock(&self.tail);
        let spare = self.spare.as_ref().and_then(|spare| lock(spare).pop());
        let writer = spare.inspect(change_hands).unwrap_or_else(|| {
            *count += 1;
            new(tail)
        });
        Lease {
            writer: ManuallyDrop::new(writer),
            spare: (self.spare.as_ref()).filter(|_| *count > MAX_SEPARATE_THREADS),
        }
    }
}

impl<W> Deref for Lease<W> {
    type Target = W;

    fn deref(&self) -> &W {
        &self.writer
    }
}

impl<W> DerefMut for Lease<W> {
    #[inline]
    fn deref_mut(&mut self) -> &mut W {
        &mut self.writer
    }
}

impl<W> Drop for Lease<W> {
    fn drop(&mut self) {
        // SAFETY: this is the last use of the field.
        let writer = unsafe { ManuallyDrop::take(&mut self.writer) };
        if let Some(spare) = self.spare
            && let Ok(_gate) = Gate::enter()
        {
            lock(spare).push(writer);
        }
    }
}
