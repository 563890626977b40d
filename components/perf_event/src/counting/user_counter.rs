//! Reading a hardware counter without a system call, through the page that the kernel shares.
//!
//! The page says which counter holds the event and what to add to it. The kernel changes the page's
//! sequence number whenever that changes, always on the thread's own CPU. So the page is copied
//! only when the number has changed, and a read is two checks of it around one instruction.

use std::sync::atomic::{Ordering, compiler_fence};

use rpapi_engine::{Register, Result, Tap};
use rpapi_os::pages;
use rpapi_os::process::page_size;

use super::schedule::Times;
use crate::kernel;
use crate::sys::{Descriptor, abi};

/// `cap_user_rdpmc` in the page's capabilities.
const USER_READS_ALLOWED: u64 = 1 << 2;
const SEQUENCE_OFFSET: usize = std::mem::offset_of!(abi::perf_event_mmap_page, lock);

/// Reads a field of the page, which the kernel may change at any moment.
macro_rules! field {
    ($counter:expr, $($field:ident).+) => {
        // SAFETY: the page is mapped for as long as the counter lives.
        unsafe { (&raw const (*$counter.page()).$($field).+).read_volatile() }
    };
}

/// The mapping of an event's page. The register's guard is the page's sequence number.
#[repr(transparent)]
pub(super) struct UserCounter(Register);

/// Whether to read without system calls. `PAPI_USER_READS=0` says not to.
pub(super) fn is_wanted() -> bool {
    std::env::var_os("PAPI_USER_READS").is_none_or(|value| value != "0")
}

/// Whether it is worth trying. On Arm a read faults if the thread has just moved to another type of
/// core, and an event's page does not say that the sysctl forbids reads.
pub(super) fn may_work(hybrid: bool) -> bool {
    !cfg!(target_arch = "aarch64") || (!hybrid && kernel::setting("perf_user_access") != Some(0))
}

/// Asks for user-space access, on architectures where an event has to.
pub(super) fn request(attributes: &mut abi::perf_event_attr) {
    if cfg!(target_arch = "aarch64") {
        attributes.config1 |= 1 << 1;
    }
}

/// Reads every counter into `values`, or returns false if one needs a refresh. Only the counted
/// thread may call it.
#[inline(always)]
pub(super) fn read_all(counters: &[UserCounter], values: &mut [i64]) -> bool {
    for (counter, value) in counters.iter().zip(values) {
        let Some(count) = counter.0.read() else {
            return false;
        };
        *value = count;
    }
    true
}

pub(super) fn registers(counters: &[UserCounter]) -> &[Register] {
    // SAFETY: a counter is a transparent wrapper of its register.
    unsafe { std::slice::from_raw_parts(counters.as_ptr().cast(), counters.len()) }
}

/// Reads the counts that the kernel has left in the pages of a group that the caller has just
/// disabled, if `accept` agrees to the group's times.
#[inline(always)]
pub(super) fn read_stopped(
    counters: &[UserCounter],
    values: &mut [i64],
    accept: impl Fn(Times) -> bool,
) -> bool {
    for (counter, value) in counters.iter().zip(values) {
        if counter.is_scheduled() {
            return false;
        }
        *value = field!(counter, offset);
    }
    counters
        .first()
        .is_some_and(|leader| accept(leader.times()))
}

impl UserCounter {
    /// Maps the page of an event that is not enabled yet, if the kernel allows user-space reads.
    pub(super) fn map(descriptor: &Descriptor) -> Result<Option<Self>> {
        let Some(mapping) = rpapi_os::file::if_present(descriptor.map(0))? else {
            return Ok(None);
        };
        let page = std::mem::ManuallyDrop::new(mapping).page();
        // SAFETY: the sequence number is in the page, which stays mapped until the counter is dropped.
        let counter = Self(unsafe { Register::new(page.byte_add(SEQUENCE_OFFSET).cast()) });
        Ok(counter.is_allowed().then_some(counter))
    }

    #[inline(always)]
    fn page(&self) -> *mut abi::perf_event_mmap_page {
        let sequence = self.0.guard().as_ptr();
        sequence.wrapping_byte_sub(SEQUENCE_OFFSET).cast()
    }

    fn is_allowed(&self) -> bool {
        field!(self, __bindgen_anon_1.capabilities) & USER_READS_ALLOWED != 0
    }

    /// Whether the event is on a counter that this thread may read.
    #[inline(always)]
    pub(super) fn is_scheduled(&self) -> bool {
        field!(self, index) != 0
    }

    pub(super) fn tap(&self) -> Tap {
        // SAFETY: only a call on the control, or its drop, unmaps the page.
        unsafe { Tap::counter(&self.0) }
    }

    /// After a refresh: the page's sequence number.
    pub(super) fn sequence(&self) -> u64 {
        self.0.valid_at()
    }

    /// After a refresh: whether each type of Intel's cores has this counter. A thread may move
    /// between the check of the page and the read, which faults on a core that lacks the counter.
    pub(super) fn is_on_every_core(&self) -> bool {
        const FIXED: u32 = 1 << 30;
        self.0.number() < 6 || (FIXED..FIXED + 3).contains(&self.0.number())
    }

    fn times(&self) -> Times {
        Times {
            enabled: field!(self, time_enabled) as i64,
            running: field!(self, time_running) as i64,
        }
    }

    /// Copies the page if it has changed, and returns whether the event is on a counter that can
    /// be read, with times that `accept` agrees to.
    #[inline]
    pub(super) fn refresh(&mut self, accept: impl Fn(Times) -> bool) -> bool {
        while !self.0.is_current() {
            let sequence = field!(self, lock);
            compiler_fence(Ordering::SeqCst);
            let (index, width) = (field!(self, index), field!(self, pmc_width));
            let (offset, times) = (field!(self, offset), self.times());
            if !(self.is_allowed()
                && is_counter(index)
                && (1..=64).contains(&width)
                && accept(times))
            {
                return false;
            }
            compiler_fence(Ordering::SeqCst);
            // SAFETY: if the sequence number is still this one, then so was all that the page said
            // above, which is that the counter may be read.
            unsafe { self.0.assign(sequence, index - 1, width, offset) };
        }
        true
    }
}

impl Drop for UserCounter {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `map` made, and nothing refers to it any more.
        unsafe { pages::unmap(self.0.guard().byte_sub(SEQUENCE_OFFSET).cast(), page_size()) };
    }
}

/// Whether the page's `index` names a counter. Intel's top-down register holds fractions. Arm has 31
/// event counters, the cycle counter and the instruction counter.
fn is_counter(index: u32) -> bool {
    const TOP_DOWN_METRICS: u32 = 1 << 29;
    if cfg!(target_arch = "aarch64") {
        (1..=33).contains(&index)
    } else {
        index != 0 && (index - 1) & TOP_DOWN_METRICS == 0
    }
}
