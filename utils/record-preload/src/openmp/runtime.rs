//! Tells the runtime's frames from the program's.

use std::ops::Range;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::{ptr, slice};

use rpapi_unwind::Step;

/// What it points to is never freed, because a handler may be reading it.
static ATTACHED: AtomicPtr<Runtime> = AtomicPtr::new(ptr::null_mut());

/// The runtime that calls us back.
pub(crate) struct Runtime {
    pub(super) code: Range<u64>,
    /// That of this library.
    pub(super) our_code: Range<u64>,
    pub(super) task_info: super::tool::TaskInfo,
}

impl Runtime {
    /// Safe in a signal handler.
    #[inline]
    pub(crate) fn attached() -> Option<&'static Self> {
        // SAFETY: the pointer is null or a leaked box.
        unsafe { ATTACHED.load(Acquire).as_ref() }
    }

    /// Fails if there is another.
    pub(super) fn attach(self) -> bool {
        let new = Box::into_raw(Box::new(self));
        let exchanged = ATTACHED.compare_exchange(ptr::null_mut(), new, AcqRel, Acquire);
        exchanged.is_ok()
    }

    /// The runtime may now be unloaded, and other code put in its place.
    pub(super) fn detach() {
        ATTACHED.store(ptr::null_mut(), Release);
    }

    #[inline]
    pub(crate) fn owns(&self, step: &Step) -> bool {
        self.code.contains(&step.address)
    }

    /// If the runtime is at work, and not the program: the steps from its innermost one outwards.
    ///
    /// The runtime calls the C library by name, and the program through pointers. Nothing else tells
    /// its own `memset` from a task that ends in a jump to `memset`.
    pub(crate) fn at_work<'a>(&self, steps: &'a [Step]) -> Option<&'a [Step]> {
        let (inner, outer) = steps.split_at(steps.iter().position(|step| self.owns(step))?);
        let is_working = inner.last().is_none_or(|callee| {
            self.our_code.contains(&callee.address) || self.calls_by_name(outer[0].address + 1)
        });
        is_working.then_some(outer)
    }

    /// The runtime's last bytes before `end`.
    fn code_before<const N: usize>(&self, end: u64) -> Option<[u8; N]> {
        let start = end.checked_sub(N as u64)?;
        (self.code.start <= start && end <= self.code.end).then_some(())?;
        // SAFETY: the bytes are the runtime's code, which stays mapped while this thread runs it.
        let bytes = unsafe { slice::from_raw_parts(start as *const u8, N) };
        bytes.try_into().ok()
    }

    #[cfg(target_arch = "x86_64")]
    fn calls_by_name(&self, return_address: u64) -> bool {
        match self.code_before::<6>(return_address) {
            // call *slot(%rip), as -fno-plt has it
            Some([0xff, 0x15, ..]) => true,
            // call stub
            Some([_, 0xe8, distance @ ..]) => {
                let distance = i32::from_le_bytes(distance).into();
                let target = return_address.wrapping_add_signed(distance);
                self.code.contains(&target)
            }
            _ => false,
        }
    }

    #[cfg(target_arch = "aarch64")]
    fn calls_by_name(&self, return_address: u64) -> bool {
        const BRANCH_WITH_LINK: u32 = 0b10_0101;
        let instruction = self.code_before(return_address).map(u32::from_le_bytes);
        instruction.is_some_and(|word| word >> 26 == BRANCH_WITH_LINK)
    }
}
