//! A way to one event's count that asks neither its control nor, if it can be helped, the kernel.
//!
//! Regions read their sets through these. Like a [`Register`], a tap is plain data.

use std::os::fd::RawFd;
use std::ptr::NonNull;

use crate::Register;

/// Gives a count for as long as its thread keeps the CPU. Times are those of
/// [`raw_ns`](rpapi_os::clock::raw_ns).
#[derive(Debug)]
pub struct Tap(Source);

#[derive(Debug)]
#[repr(u8)]
enum Source {
    Counter(Register),
    Software(Software),
}

#[derive(Debug)]
enum Software {
    Steady {
        guard: NonNull<u32>,
        valid_at: u32,
        until: i64,
        offset: i64,
        /// All ones for a clock, and zero for a count that stands still.
        time_mask: i64,
    },
    Call {
        read: fn(RawFd) -> Option<i64>,
        file: RawFd,
        offset: i64,
    },
}

// SAFETY: a guard belongs to the process, and `read` is confined to the counted thread.
unsafe impl Send for Tap {}

impl Tap {
    /// A counter of the CPU.
    ///
    /// # Safety
    /// The register's guard must stay readable until the control that gives the tap is next used.
    pub unsafe fn counter(register: &Register) -> Self {
        Self(Source::Counter(register.copy()))
    }

    /// A count that is known until a time, while `guard` holds `valid_at`. That of a clock is `offset` plus
    /// the time, and any other is `offset`.
    ///
    /// # Safety
    /// As for [`counter`](Self::counter).
    pub unsafe fn steady(
        (guard, valid_at): (NonNull<u32>, u32),
        until: i64,
        offset: i64,
        is_clock: bool,
    ) -> Self {
        Self(Source::Software(Software::Steady {
            guard,
            valid_at,
            until,
            offset,
            time_mask: -i64::from(is_clock),
        }))
    }

    /// A count that only a system call on `file` gives.
    pub fn call(read: fn(RawFd) -> Option<i64>, file: RawFd) -> Self {
        let offset = 0;
        Self(Source::Software(Software::Call { read, file, offset }))
    }

    /// Has it count from `baseline`.
    pub(crate) fn subtract(&mut self, baseline: i64) {
        let offset = match &mut self.0 {
            Source::Counter(register) => register.offset_mut(),
            Source::Software(Software::Steady { offset, .. } | Software::Call { offset, .. }) => {
                offset
            }
        };
        *offset = offset.wrapping_sub(baseline);
    }

    /// The count at `now`, which has just passed, unless the control must be asked.
    #[inline(always)]
    pub(crate) fn read(&self, now: i64) -> Option<i64> {
        match self.0 {
            Source::Counter(ref register) => register.read(),
            Source::Software(Software::Steady {
                guard,
                valid_at,
                until,
                offset,
                time_mask,
            }) => {
                // SAFETY: the promise of `steady`'s caller. Any use of the control withdraws its taps.
                let holds = now < until && unsafe { guard.read_volatile() } == valid_at;
                holds.then(|| offset.wrapping_add(now & time_mask))
            }
            Source::Software(Software::Call { read, file, offset }) => {
                Some(read(file)?.wrapping_add(offset))
            }
        }
    }
}
