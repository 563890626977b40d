//! Real and virtual time. Every clock may be read in a signal handler.

#![forbid(unsafe_code)]

pub use nix::time::ClockId;

/// Reading cannot fail, because every Linux has the clocks used here.
#[inline]
fn read_ns(clock: ClockId) -> i64 {
    (clock.now()).map_or(0, |time| time.tv_sec() * 1_000_000_000 + time.tv_nsec())
}

/// Nanoseconds since 1970 by the wall clock, which jumps when the system's time is set.
#[inline]
pub fn real_ns() -> i64 {
    read_ns(ClockId::CLOCK_REALTIME)
}

/// Nanoseconds since some moment in the past, by a clock that never jumps.
#[inline]
pub fn monotonic_ns() -> i64 {
    read_ns(ClockId::CLOCK_MONOTONIC)
}

/// Like [`monotonic_ns`], at the rate of the hardware's clock, which NTP does not adjust.
#[inline]
pub fn raw_ns() -> i64 {
    read_ns(ClockId::CLOCK_MONOTONIC_RAW)
}

/// Nanoseconds for which the calling thread has run, in the program and in the kernel.
#[inline]
pub fn virtual_ns() -> i64 {
    read_ns(ClockId::CLOCK_THREAD_CPUTIME_ID)
}

/// Like [`monotonic_ns`], but it runs on while the machine is suspended.
pub fn boot_ns() -> i64 {
    read_ns(ClockId::CLOCK_BOOTTIME)
}
