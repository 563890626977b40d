//! Memory straight from the kernel. Unlike `malloc`, all of this is safe in a signal handler.

use std::ptr::NonNull;

use nix::libc;
use nix::sys::mman::{self, MapFlags, MmapAdvise, ProtFlags};

/// New zeroed memory, or `None` if there is none.
pub fn map(bytes: usize) -> Option<NonNull<u8>> {
    let (bytes, access) = (
        bytes.try_into().ok()?,
        ProtFlags::PROT_READ | ProtFlags::PROT_WRITE,
    );
    // SAFETY: a new anonymous mapping touches nothing else.
    let start = unsafe { mman::mmap_anonymous(None, bytes, access, MapFlags::MAP_PRIVATE) };
    start.ok().map(NonNull::cast)
}

/// # Safety
/// This is the whole of a mapping from this module, which is not used again.
pub unsafe fn unmap(start: NonNull<u8>, bytes: usize) {
    // SAFETY: the caller's promise.
    let _ = unsafe { mman::munmap(start.cast(), bytes) };
}

/// Asks for transparent huge pages in a range that begins at a page.
pub fn prefer_huge(start: NonNull<u8>, bytes: usize) {
    // SAFETY: the contents of the memory stay as they are.
    let _ = unsafe { mman::madvise(start.cast(), bytes, MmapAdvise::MADV_HUGEPAGE) };
}

/// Has a range that begins at a page mapped now: one system call is far cheaper than a fault for each
/// page. It is only advice: where the kernel refuses it, as before Linux 5.14, they fault one by one.
pub fn prefault(start: *mut u8, bytes: usize) {
    // SAFETY: the contents of the memory stay as they are.
    unsafe { libc::madvise(start.cast(), bytes, libc::MADV_POPULATE_WRITE) };
}

/// The start of an open file, shared. The pages are mapped now, so that their first use
/// is not counted as one of the program's faults.
pub fn map_shared(
    file: std::os::fd::RawFd,
    bytes: usize,
    is_writable: bool,
) -> std::io::Result<NonNull<u8>> {
    let bytes = bytes.try_into().map_err(|_| crate::Errno::EINVAL)?;
    let mut access = ProtFlags::PROT_READ;
    access.set(ProtFlags::PROT_WRITE, is_writable);
    let flags = MapFlags::MAP_SHARED | MapFlags::MAP_POPULATE;
    // SAFETY: a new mapping touches nothing else, and the kernel checks the descriptor.
    let start = unsafe {
        let file = std::os::fd::BorrowedFd::borrow_raw(file);
        mman::mmap(None, bytes, access, flags, file, 0)
    };
    Ok(start?.cast())
}

/// Like [`prefault`], for the pages in which a piece of writable memory lies.
pub fn populate<T>(memory: &[T]) {
    let start = memory.as_ptr().cast::<u8>().cast_mut();
    let offset = start.addr() % crate::process::page_size();
    prefault(start.wrapping_sub(offset), offset + size_of_val(memory));
}

/// Makes the page that holds an address readable and writable.
///
/// # Safety
/// The page holds no code.
pub unsafe fn allow_writing(address: *mut u8) -> std::io::Result<()> {
    let size = crate::process::page_size();
    let page = NonNull::new(address.map_addr(|it| it & !(size - 1))).ok_or(crate::Errno::EINVAL)?;
    // SAFETY: the caller's promise; data stays readable.
    Ok(unsafe {
        mman::mprotect(
            page.cast(),
            size,
            ProtFlags::PROT_READ | ProtFlags::PROT_WRITE,
        )
    }?)
}
