//! Memory that a C program receives, and gives back with `free`.

use std::ffi::c_void;
use std::ptr::{self, NonNull};

use nix::libc;

/// A block from `malloc`, aligned for any C type and uninitialised at first.
#[derive(Debug)]
pub struct CBlock(NonNull<c_void>);

impl CBlock {
    /// `None` if there is no memory.
    pub fn new(size: usize) -> Option<Self> {
        // SAFETY: malloc has no preconditions.
        NonNull::new(unsafe { libc::malloc(size.max(1)) }).map(Self)
    }

    /// `None` if there is no memory.
    ///
    /// # Safety
    /// `size` bytes can be read at `source`.
    pub unsafe fn copy_of(source: *const u8, size: usize) -> Option<Self> {
        let block = Self::new(size)?;
        // SAFETY: the block is new, and large enough.
        unsafe { ptr::copy_nonoverlapping(source, block.start(), size) };
        Some(block)
    }

    /// Its address.
    pub fn start(&self) -> *mut u8 {
        self.0.as_ptr().cast()
    }

    /// Leaves it to the receiver to free.
    pub fn into_raw(self) -> *mut c_void {
        std::mem::ManuallyDrop::new(self).0.as_ptr()
    }
}

impl Drop for CBlock {
    fn drop(&mut self) {
        // SAFETY: the block is from malloc, and ours.
        unsafe { libc::free(self.0.as_ptr()) }
    }
}
