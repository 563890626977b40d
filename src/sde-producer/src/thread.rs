//! Which thread is running, and on which CPU, without a call into the C library: that would be a
//! large part of an increment. Thread-local storage is no way, because it may allocate.

use std::sync::atomic::{AtomicIsize, Ordering};

/// The thread pointer: aligned, and never 0. A forked child has that of the thread that forked.
#[inline(always)]
pub(crate) fn this_thread() -> usize {
    #[cfg(test)]
    if let Some(pointer) = std::model::thread_pointer() {
        return pointer;
    }
    let pointer;
    // SAFETY: both ABIs keep the thread pointer there, and reading it has no effect.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("mov {}, fs:0", out(reg) pointer, options(nostack, pure, nomem, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("mrs {}, tpidr_el0", out(reg) pointer, options(nostack, pure, nomem, preserves_flags));
    }
    pointer
}

/// How far from the thread pointer the kernel keeps the number of a thread's CPU, or 0 if it does not.
pub(crate) struct CpuFinder(AtomicIsize);

impl CpuFinder {
    pub(crate) const fn new() -> Self {
        Self(AtomicIsize::new(0))
    }

    /// glibc has registered a `struct rseq` for every thread since 2.35.
    pub(crate) fn prepare(&self) {
        const CPU_ID_OFFSET: isize = 4;
        let size = rpapi_sde_abi::linked_address!("__rseq_size").cast::<u32>();
        let offset = rpapi_sde_abi::linked_address!("__rseq_offset").cast::<isize>();
        // SAFETY: each is null, or a constant of glibc with this type.
        if let (Some(8..), Some(offset)) = unsafe { (size.as_ref(), offset.as_ref()) } {
            self.0.store(offset + CPU_ID_OFFSET, Ordering::Relaxed);
        }
    }

    /// Only a hint: the thread may move at any time, and a failure gives an arbitrary number.
    #[inline(always)]
    pub(crate) fn cpu(&self) -> Option<usize> {
        let distance = Some(self.0.load(Ordering::Relaxed)).filter(|&distance| distance != 0)?;
        let field =
            std::ptr::with_exposed_provenance::<u32>(this_thread().wrapping_add_signed(distance));
        // SAFETY: the field lies in this thread's own storage.
        Some(unsafe { field.read_volatile() } as usize)
    }

    /// The slow way, for when [`cpu`](Self::cpu) has no answer.
    pub(crate) fn ask() -> usize {
        // SAFETY: sched_getcpu has no preconditions.
        unsafe { libc::sched_getcpu() as usize }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_cpu_is_the_one_that_the_thread_is_pinned_to() {
        for cpu in 0..8 {
            // SAFETY: all zeroes is an empty set, and the calls are given its size.
            let pinned = unsafe {
                let mut only = std::mem::zeroed();
                libc::CPU_SET(cpu, &mut only);
                libc::sched_setaffinity(0, size_of_val(&only), &only) == 0
            };
            if pinned {
                let finder = super::CpuFinder::new();
                finder.prepare();
                assert_eq!(finder.cpu().unwrap_or_else(super::CpuFinder::ask), cpu);
            }
        }
    }
}
