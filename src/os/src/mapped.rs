//! Large files of which little is read.

use std::fs::File;
use std::num::NonZeroUsize;
use std::{io, slice};

use nix::sys::mman::{MapFlags, ProtFlags, mmap};

/// The bytes of a regular file, until the process ends. It is for the `papi` command: whoever truncates the file
/// meanwhile causes a `SIGBUS`, as in any debugger.
pub fn map_for_good(file: &File) -> io::Result<&'static [u8]> {
    let Some(length) = NonZeroUsize::new(file.metadata()?.len() as usize) else {
        return Ok(&[]);
    };
    // SAFETY: the kernel chooses a free place, which is never unmapped or written to by us. Linkers and package
    // managers replace a program's file, and do not change it.
    unsafe {
        let (access, flags) = (ProtFlags::PROT_READ, MapFlags::MAP_PRIVATE);
        let start = mmap(None, length, access, flags, file, 0)?;
        Ok(slice::from_raw_parts(start.as_ptr().cast(), length.get()))
    }
}
