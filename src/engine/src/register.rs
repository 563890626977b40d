//! A counter of the CPU that its thread reads with one instruction.
//!
//! This is plain data and not a method of [`Control`](crate::Control), so that a read of an event
//! set is compiled into one function that calls nothing.

use std::ptr::NonNull;

/// Wider than any value of a guard.
const UNASSIGNED: u64 = u64::MAX;

/// Where a count is, for as long as a word that the kernel maintains, the guard, keeps its value.
/// The kernel changes the guard on the thread's own CPU, whenever it moves or reloads the counter.
#[derive(Debug)]
#[repr(C)] // Fields that are needed together are loaded together.
pub struct Register {
    guard: NonNull<u32>,
    valid_at: u64,
    offset: i64,
    number: u32,
    /// The high bits that the hardware lacks.
    spare_bits: u32,
}

// SAFETY: the guard belongs to the process, and `read` is confined to the counted thread.
unsafe impl Send for Register {}

impl Register {
    /// A register that cannot be read until it is [assigned](Self::assign).
    ///
    /// # Safety
    /// `guard` must stay readable for as long as the register is used.
    pub unsafe fn new(guard: NonNull<u32>) -> Self {
        Self {
            guard,
            valid_at: UNASSIGNED,
            offset: 0,
            number: 0,
            spare_bits: 0,
        }
    }

    /// Says that the count is `offset` plus the signed, `width` bits wide value of the CPU's
    /// counter `number`, while the guard holds `valid_at`.
    ///
    /// # Safety
    /// The counted thread must be allowed to read that counter while the guard holds that value.
    #[inline]
    pub unsafe fn assign(&mut self, valid_at: u32, number: u32, width: u16, offset: i64) {
        (self.valid_at, self.offset) = (valid_at.into(), offset);
        (self.number, self.spare_bits) = (number, 64 - u32::from(width));
    }

    /// For a [`Tap`](crate::Tap), whose maker answers for the guard.
    pub(crate) fn copy(&self) -> Self {
        Self { ..*self }
    }

    pub(crate) fn offset_mut(&mut self) -> &mut i64 {
        &mut self.offset
    }

    /// The address that it was made with.
    #[inline(always)]
    pub fn guard(&self) -> NonNull<u32> {
        self.guard
    }

    /// The guard's value at the last assignment.
    pub fn valid_at(&self) -> u64 {
        self.valid_at
    }

    /// The counter of the last assignment.
    pub fn number(&self) -> u32 {
        self.number
    }

    /// Whether the last assignment still holds.
    #[inline(always)]
    pub fn is_current(&self) -> bool {
        // SAFETY: the promise of `new`'s caller.
        u64::from(unsafe { self.guard.read_volatile() }) == self.valid_at
    }

    /// The count, or `None` if it must be assigned again. Only the counted thread may ask.
    #[inline(always)]
    pub fn read(&self) -> Option<i64> {
        // The instruction is a barrier to the compiler, which would load the fields twice. On x86 a
        // load is part of the instruction that uses it, and a copy would need more registers than a
        // function may use without saving them.
        #[cfg(target_arch = "x86_64")]
        let copy = self;
        #[cfg(not(target_arch = "x86_64"))]
        let copy = Self { ..*self };
        if !copy.is_current() {
            return None;
        }
        // SAFETY: the promise of `assign`'s caller, since the guard has not changed.
        let raw = unsafe { read_counter(copy.number) } as i64;
        let signed = raw << copy.spare_bits >> copy.spare_bits;
        copy.is_current().then(|| copy.offset.wrapping_add(signed))
    }
}

/// # Safety
/// The kernel must allow this thread to read the counter.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
unsafe fn read_counter(counter: u32) -> u64 {
    let (low, high): (u64, u64);
    // SAFETY: the caller's promise keeps the instruction from faulting.
    unsafe {
        std::arch::asm!("rdpmc", in("ecx") counter, out("rax") low, out("rdx") high, options(nostack, preserves_flags));
    }
    high << 32 | low
}

/// Each counter has an instruction of its own, so this jumps into a table of them.
///
/// # Safety
/// `counter` must be below 33, and the kernel must allow this thread to read it.
#[cfg(target_arch = "aarch64")]
#[inline(always)]
unsafe fn read_counter(counter: u32) -> u64 {
    let value;
    // SAFETY: the caller's promise keeps the jump inside the table, and the read from faulting.
    unsafe {
        std::arch::asm!(
            "adr {value}, 2f",
            "add {value}, {value}, {counter:w}, uxtw #3",
            "br {value}",
            "2:",
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30",
            "mrs {value}, pmevcntr\\n\\()_el0",
            "b 3f",
            ".endr",
            "mrs {value}, pmccntr_el0",
            "b 3f",
            "mrs {value}, s3_3_c9_c4_0", // pmicntr_el0, which older assemblers do not know
            "3:",
            value = out(reg) value,
            counter = in(reg) counter,
            options(nostack, preserves_flags),
        );
    }
    value
}
