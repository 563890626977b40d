//! Memory that is there when the C library has none. Until then it is untouched, and takes only
//! addresses.

use std::alloc::Layout;
use std::cell::UnsafeCell;
use std::ptr::{self, NonNull};
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use linked_list_allocator::Heap;

const BYTES: usize = 1 << 20;

/// A list that doubles, and could have done without, must leave room for others.
const LARGEST_BLOCK: usize = BYTES / 2;

/// How long to wait for the lock. In a forked child its holder may be gone.
const PATIENCE: Duration = Duration::from_secs(2);

pub(crate) struct Reserve {
    is_in_use: AtomicBool,
    /// Manages `bytes`, from the first need on.
    heap: Mutex<Option<Heap>>,
    bytes: UnsafeCell<[u8; BYTES]>,
}

// SAFETY: the bytes are reached only through the locked heap, or by the one owner of a block.
unsafe impl Sync for Reserve {}

impl Reserve {
    pub(crate) const fn new() -> Self {
        Self {
            is_in_use: AtomicBool::new(false),
            heap: Mutex::new(None),
            bytes: UnsafeCell::new([0; BYTES]),
        }
    }

    /// Whether some block is out.
    #[inline]
    pub(crate) fn is_in_use(&self) -> bool {
        self.is_in_use.load(Relaxed)
    }

    #[inline]
    pub(crate) fn holds(&self, block: *mut u8) -> bool {
        block.addr().wrapping_sub(self.bytes.get().addr()) < BYTES
    }

    /// A block, or null.
    #[cold]
    pub(crate) fn take(&'static self, layout: Layout) -> *mut u8 {
        let allocate = |heap: &mut Heap| heap.allocate_first_fit(layout).ok();
        (layout.size() <= LARGEST_BLOCK)
            .then(|| self.with_heap(allocate).flatten())
            .flatten()
            .map_or(ptr::null_mut(), NonNull::as_ptr)
    }

    /// # Safety
    /// `block` was taken from this reserve with this layout, and is not used again.
    #[cold]
    pub(crate) unsafe fn give_back(&'static self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        self.with_heap(|heap| unsafe { heap.deallocate(NonNull::new_unchecked(block), layout) });
    }

    fn with_heap<T>(&'static self, change: impl FnOnce(&mut Heap) -> T) -> Option<T> {
        let since = Instant::now();
        while since.elapsed() < PATIENCE {
            let Ok(mut heap) = self.heap.try_lock() else {
                std::thread::yield_now();
                continue;
            };
            // SAFETY: the bytes last for ever, and are given to a heap only this once.
            let make = || unsafe { Heap::new(self.bytes.get().cast(), BYTES) };
            let heap = heap.get_or_insert_with(make);
            let result = change(heap);
            self.is_in_use.store(heap.used() > 0, Relaxed);
            return Some(result);
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of_size(bytes: usize) -> Layout {
        Layout::from_size_align(bytes, 64).unwrap()
    }

    #[test]
    fn blocks_are_used_again_while_another_stays() {
        static RESERVE: Reserve = Reserve::new();
        assert!(!RESERVE.is_in_use());
        let (small, large) = (of_size(10), of_size(LARGEST_BLOCK));
        let kept = RESERVE.take(small);
        for _ in 0..10 {
            let block = RESERVE.take(large);
            assert!(RESERVE.holds(block) && block != kept && block.addr().is_multiple_of(64));
            assert!(RESERVE.take(large).is_null());
            // SAFETY: it was just taken.
            unsafe { RESERVE.give_back(block, large) };
        }
        assert!(RESERVE.is_in_use());
        // SAFETY: it was taken above.
        unsafe { RESERVE.give_back(kept, small) };
        assert!(!RESERVE.is_in_use());
    }

    #[test]
    fn no_block_takes_all() {
        static RESERVE: Reserve = Reserve::new();
        assert!(RESERVE.take(of_size(LARGEST_BLOCK + 1)).is_null());
        assert!(!RESERVE.holds(&raw mut *Box::new(0)) && !RESERVE.holds(ptr::null_mut()));
    }
}
