//! hashbrown's table, in a form that leak checkers understand.
//!
//! The table points only into the middle of its memory. valgrind would report that as a possible
//! leak in every program that exits with a counter registered, so its allocator keeps the start.

use allocator_api2::alloc::{AllocError, Allocator, Global, Layout};
use std::ptr::NonNull;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

pub(crate) type HashTable<T> = hashbrown::HashTable<T, KeepsStart>;

pub(crate) const fn new<T>() -> HashTable<T> {
    HashTable::new_in(KeepsStart(AtomicUsize::new(0)))
}

/// The global allocator, and the address of the last block that it gave.
pub(crate) struct KeepsStart(AtomicUsize);

// SAFETY: every block comes from `Global`, and goes back to it.
unsafe impl Allocator for KeepsStart {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        let block = Global.allocate(layout)?;
        self.0.store(block.addr().get(), Relaxed);
        Ok(block)
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's promise is the same.
        unsafe { Global.deallocate(block, layout) }
    }
}
