//! A process's memory, read through the kernel, so that a wild pointer is only an error.

#![forbid(unsafe_code)]

use rpapi_os::{Errno, process};

const BLOCK: usize = 512;
const BLOCKS: usize = 8;

/// It remembers what it has read, and so serves for one moment.
pub(super) struct Memory {
    process: u32,
    blocks: [(Option<u64>, [u8; BLOCK]); BLOCKS],
    /// The one to be replaced next.
    oldest: usize,
    /// Whether the kernel forbids all reading.
    pub(super) is_refused: bool,
}

impl Memory {
    pub(super) fn of(process: u32) -> Self {
        Self {
            process,
            blocks: [(None, [0; BLOCK]); BLOCKS],
            oldest: 0,
            is_refused: false,
        }
    }

    /// The `N` bytes at `base + offset`, if they are aligned and can be read.
    pub(super) fn bytes<const N: usize>(&mut self, base: u64, offset: u64) -> Option<[u8; N]> {
        let address = base.checked_add(offset).filter(|_| base != 0)?;
        let (start, within) = (address & !(BLOCK as u64 - 1), address as usize % BLOCK);
        let known = self.blocks.iter().position(|block| block.0 == Some(start));
        let index = known.or_else(|| self.fetch(start))?;
        self.blocks[index].1[within..].first_chunk().copied()
    }

    fn fetch(&mut self, start: u64) -> Option<usize> {
        let index = self.oldest;
        let (place, bytes) = &mut self.blocks[index];
        let outcome = process::read_memory(self.process, start, bytes);
        self.is_refused |= matches!(outcome, Err(Errno::EPERM | Errno::ENOSYS | Errno::EACCES));
        *place = (outcome == Ok(BLOCK)).then_some(start);
        self.oldest = (index + 1) % BLOCKS;
        place.map(|_| index)
    }

    pub(super) fn word(&mut self, base: u64, offset: u64) -> Option<u64> {
        self.bytes(base, offset).map(u64::from_ne_bytes)
    }

    pub(super) fn integer(&mut self, base: u64, offset: u64) -> Option<i32> {
        self.bytes(base, offset).map(i32::from_ne_bytes)
    }

    pub(super) fn byte(&mut self, base: u64, offset: u64) -> Option<u8> {
        self.bytes(base, offset).map(u8::from_ne_bytes)
    }
}
