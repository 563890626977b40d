//! One system call for many pages is far cheaper than a fault for each.

const PAGE: usize = 4096;

/// Has the whole pages of a range mapped now. It is only advice: where the kernel refuses it, as
/// before Linux 5.14, they fault one by one.
pub(crate) fn prefault(start: *mut u8, bytes: usize) {
    let skipped = start.align_offset(PAGE);
    let whole = bytes.saturating_sub(skipped) / PAGE * PAGE;
    if whole > PAGE {
        // SAFETY: the contents of the memory stay as they are.
        unsafe {
            libc::madvise(
                start.wrapping_add(skipped).cast(),
                whole,
                libc::MADV_POPULATE_WRITE,
            )
        };
    }
}
