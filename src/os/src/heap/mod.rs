//! Rust aborts the process when an allocation fails, and the process is not ours.
//!
//! So our C libraries allocate through [`WithReserve`]. When `malloc` fails, the call in progress
//! goes on in a small reserve. Whatever would keep memory calls [`check`] first, and gives an
//! error, which leaves the rest of the reserve to the calls that read, stop, report and free.

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::ptr;

mod c_block;
mod reserve;

pub use c_block::CBlock;
/// For memory that other code may free.
pub use nix::libc::{free, malloc};

use reserve::Reserve;

use crate::{Errno, Error, ErrorKind, Result};

static RESERVE: Reserve = Reserve::new();

/// The C library's heap counts as usable again when it has a block of this size.
const PROBE: Layout = Layout::new::<[u8; 64 << 10]>();

/// Whether memory has run out, and is still short. It is always false under another allocator.
#[inline]
pub fn is_exhausted() -> bool {
    RESERVE.is_in_use() && !heap_has_room()
}

/// Fails while the heap is exhausted. Call it before making anything that keeps memory.
#[inline]
pub fn check() -> Result<()> {
    match is_exhausted() {
        true => Err(exhausted()),
        false => Ok(()),
    }
}

#[cold]
fn exhausted() -> Error {
    let cause = Errno::ENOMEM.into();
    let message = "the process is out of memory; free some or raise its limit, then try again";
    Error::new(ErrorKind::OutOfMemory, message).caused_by(&cause)
}

#[cold]
fn heap_has_room() -> bool {
    // SAFETY: the size is not zero, and the block is freed as it was allocated.
    unsafe {
        let block = black_box(System.alloc(PROBE));
        if !block.is_null() {
            System.dealloc(block, PROBE);
        }
        !block.is_null()
    }
}

/// The C library's allocator, and behind it the reserve.
#[derive(Debug)]
pub struct WithReserve;

// SAFETY: each block comes from `System` or from the reserve, and its address tells which of them
// takes it back. The calls pass on their callers' promises.
unsafe impl GlobalAlloc for WithReserve {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: see above.
        let block = unsafe { System.alloc(layout) };
        match block.is_null() {
            true => RESERVE.take(layout),
            false => block,
        }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: see above.
        let mut block = unsafe { System.alloc_zeroed(layout) };
        if block.is_null() {
            block = RESERVE.take(layout);
            if !block.is_null() {
                // SAFETY: the block has that size, and is ours alone.
                unsafe { block.write_bytes(0, layout.size()) };
            }
        }
        block
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: see above.
        unsafe {
            match RESERVE.holds(block) {
                true => RESERVE.give_back(block, layout),
                false => System.dealloc(block, layout),
            }
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if !RESERVE.holds(block) {
            // SAFETY: see above.
            let resized = unsafe { System.realloc(block, layout, size) };
            if !resized.is_null() {
                return resized;
            }
        }
        // SAFETY: the caller's promises are the same.
        unsafe { relocate(block, layout, size) }
    }
}

/// # Safety
/// As for [`GlobalAlloc::realloc`].
#[cold]
unsafe fn relocate(block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
    // SAFETY: the new size makes a valid layout. Both blocks hold the bytes that are copied, and the
    // old one is freed only if there is a new one.
    unsafe {
        let moved = WithReserve.alloc(Layout::from_size_align_unchecked(size, layout.align()));
        if !moved.is_null() {
            ptr::copy_nonoverlapping(block, moved, layout.size().min(size));
            WithReserve.dealloc(block, layout);
        }
        moved
    }
}
