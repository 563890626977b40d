//! Which CPU the thread is running on, without a call into the C library: that would be a large part
//! of an increment.

use rpapi_os::thread;
use std::sync::atomic::{AtomicIsize, Ordering};

/// How far from the thread pointer the kernel keeps the number of a thread's CPU, or 0 if it does not.
pub(crate) struct CpuFinder(AtomicIsize);

impl CpuFinder {
    pub(crate) const fn new() -> Self {
        Self(AtomicIsize::new(0))
    }

    /// glibc has registered a `struct rseq` for every thread since 2.35.
    pub(crate) fn prepare(&self) {
        const CPU_ID_OFFSET: isize = 4;
        let size = rpapi_os::linked_address!("__rseq_size").cast::<u32>();
        let offset = rpapi_os::linked_address!("__rseq_offset").cast::<isize>();
        // SAFETY: each is null, or a constant of glibc with this type.
        if let (Some(8..), Some(offset)) = unsafe { (size.as_ref(), offset.as_ref()) } {
            self.0.store(offset + CPU_ID_OFFSET, Ordering::Relaxed);
        }
    }

    /// Only a hint: the thread may move at any time, and a failure gives an arbitrary number.
    #[inline(always)]
    pub(crate) fn cpu(&self) -> Option<usize> {
        let distance = Some(self.0.load(Ordering::Relaxed)).filter(|&distance| distance != 0)?;
        let field = std::ptr::with_exposed_provenance::<u32>(
            thread::pointer().wrapping_add_signed(distance),
        );
        // SAFETY: the field lies in this thread's own storage.
        Some(unsafe { field.read_volatile() } as usize)
    }

    /// The slow way, for when [`cpu`](Self::cpu) has no answer.
    pub(crate) fn ask() -> usize {
        thread::current_cpu().unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use nix::sched::{CpuSet, sched_setaffinity};
    use nix::unistd::Pid;

    #[test]
    fn the_cpu_is_the_one_that_the_thread_is_pinned_to() {
        for cpu in 0..8 {
            let mut only = CpuSet::new();
            only.set(cpu).unwrap();
            if sched_setaffinity(Pid::from_raw(0), &only).is_ok() {
                let finder = super::CpuFinder::new();
                finder.prepare();
                assert_eq!(finder.cpu().unwrap_or_else(super::CpuFinder::ask), cpu);
            }
        }
    }
}
