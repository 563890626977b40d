//! Real and virtual time. Every clock may be read in a signal handler.

use crate::frequency::max_mhz;

#[inline]
fn read_ns(clock: libc::clockid_t) -> i64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is writable. The call cannot fail, because every Linux has the clocks used here.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec * 1_000_000_000 + time.tv_nsec
}

/// Nanoseconds since 1970 by the wall clock, which jumps when the system's time is set.
#[inline]
pub fn real_ns() -> i64 {
    read_ns(libc::CLOCK_REALTIME)
}

/// Nanoseconds since some moment in the past, by a clock that never jumps.
#[inline]
pub fn monotonic_ns() -> i64 {
    read_ns(libc::CLOCK_MONOTONIC)
}

/// Like [`monotonic_ns`], at the rate of the hardware's clock, which NTP does not adjust.
#[inline]
pub fn raw_ns() -> i64 {
    read_ns(libc::CLOCK_MONOTONIC_RAW)
}

/// Nanoseconds for which the calling thread has run, in the program and in the kernel.
#[inline]
pub fn virtual_ns() -> i64 {
    read_ns(libc::CLOCK_THREAD_CPUTIME_ID)
}

/// Cycles since some moment in the past, at a constant rate whatever the CPU does.
///
/// On x86 this is the time-stamp counter. Arm's counterpart ticks at a rate unrelated to the CPU's, so there
/// it is the time multiplied by [`Hardware::max_mhz`](crate::Hardware::max_mhz).
#[inline]
pub fn real_cycles() -> i64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has the instruction, and it touches no memory.
    return unsafe { std::arch::x86_64::_rdtsc() } as i64;
    #[cfg(not(target_arch = "x86_64"))]
    return cycles_at(max_mhz(), monotonic_ns());
}

/// [`virtual_ns`] multiplied by [`Hardware::max_mhz`](crate::Hardware::max_mhz).
#[inline]
pub fn virtual_cycles() -> i64 {
    cycles_at(max_mhz(), virtual_ns())
}

/// Multiplies in two parts, because nanoseconds times MHz would overflow within weeks.
#[inline]
fn cycles_at(mhz: u32, ns: i64) -> i64 {
    let mhz = i64::from(mhz);
    ns / 1000 * mhz + ns % 1000 * mhz / 1000
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ten_years_of_cycles_are_exact() {
        let seconds = 10 * 365 * 24 * 3600;
        assert_eq!(
            cycles_at(5000, seconds * 1_000_000_000 + 7),
            seconds * 5_000_000_000 + 35
        );
    }
}
