//! Memory that a tool receives and gives back with `free`.

use crate::fault::{Fault, Result};
use std::ffi::c_void;
use std::ptr::{self, NonNull};

/// A block from `malloc`, aligned for any C type and uninitialised at first.
pub(crate) struct Block(NonNull<c_void>);

impl Block {
    pub(crate) fn new(size: usize) -> Result<Self> {
        // SAFETY: malloc has no preconditions.
        NonNull::new(unsafe { libc::malloc(size.max(1)) })
            .map(Self)
            .ok_or(Fault::NoMemory)
    }

    /// # Safety
    /// `size` bytes can be read at `source`.
    pub(crate) unsafe fn copy_of(source: *const u8, size: usize) -> Result<Self> {
        let block = Self::new(size)?;
        // SAFETY: the block is new, and large enough.
        unsafe { ptr::copy_nonoverlapping(source, block.start(), size) };
        Ok(block)
    }

    pub(crate) fn start(&self) -> *mut u8 {
        self.0.as_ptr().cast()
    }

    pub(crate) fn into_raw(self) -> *mut c_void {
        std::mem::ManuallyDrop::new(self).0.as_ptr()
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: the block is from malloc, and ours.
        unsafe { libc::free(self.0.as_ptr()) }
    }
}
