//! Real and virtual time in cycles. Both may be read in a signal handler.

use rpapi_os::clock::virtual_ns;

use crate::frequency::max_mhz;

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
    return cycles_at(max_mhz(), rpapi_os::clock::monotonic_ns());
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
