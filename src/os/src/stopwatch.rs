//! The [raw clock](raw_ns) for a reader in a hurry. Where the kernel keeps time by x86's time-stamp counter, the clock
//! is asked only about once a millisecond, and the counter tells how far it has come since. That takes a fifth of
//! the instructions, and no system call on kernels before 5.3, which make one for that clock.

use std::sync::OnceLock;

use crate::clock::raw_ns;
use crate::file;

/// The longest stretch that is worked out from one reading of the clock.
const MAX_TICKS: u64 = 1 << 21;
/// A stretch is at most this part of the time over which the rate was measured, and so has that part of its error.
const SHARE: u64 = 4;
/// A reading that took longer was interrupted.
const MAX_READING_TICKS: u64 = 1 << 12;
/// A rate is nanoseconds per tick, times two to the power of this.
const SCALE: u32 = 32;

/// The counter and the clock at one moment.
#[derive(Clone, Copy, Default)]
struct Moment {
    ticks: u64,
    ns: i64,
}

/// Its times never fall, and are within a microsecond of the clock's.
#[derive(Clone, Default)]
pub struct Stopwatch {
    latest: Moment,
    /// For how many ticks after that the rate may be used.
    reach: u64,
    rate: u64,
    /// From where the rate is measured.
    base: Moment,
    has_counter: bool,
}

#[inline(always)]
fn ticks() -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has the instruction, and it touches no memory.
    return unsafe { std::arch::x86_64::_rdtsc() };
    #[cfg(not(target_arch = "x86_64"))]
    return 0;
}

impl Stopwatch {
    /// Call it inside the fork gate.
    pub fn new() -> Self {
        // The kernel chooses the counter only if it is steady, and the same on every CPU.
        const SOURCE: &str = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
        static HAS_COUNTER: OnceLock<bool> = OnceLock::new();
        let is_counter = || matches!(file::text(SOURCE), Ok(Some(name)) if name.starts_with("tsc"));
        Self {
            has_counter: cfg!(target_arch = "x86_64") && *HAS_COUNTER.get_or_init(is_counter),
            ..Self::default()
        }
    }

    /// Nanoseconds of the raw clock.
    #[inline(always)]
    pub fn now(&mut self) -> i64 {
        match ticks().wrapping_sub(self.latest.ticks) {
            passed if passed < self.reach => self.after(passed),
            _ => self.ask_clock(),
        }
    }

    #[inline(always)]
    fn after(&self, ticks: u64) -> i64 {
        self.latest.ns + (ticks.wrapping_mul(self.rate) >> SCALE) as i64
    }

    #[cold]
    #[inline(never)]
    fn ask_clock(&mut self) -> i64 {
        match self.has_counter {
            true => self.set(ticks(), raw_ns(), ticks()),
            false => raw_ns(),
        }
    }

    /// Takes a reading of the clock between two of the counter.
    fn set(&mut self, before: u64, ns: i64, after: u64) -> i64 {
        let taken = after.wrapping_sub(before);
        let ticks = before.wrapping_add(taken / 2);
        let ns = ns.max(self.after(self.reach));
        (self.latest, self.reach) = (Moment { ticks, ns }, 0);
        if taken > MAX_READING_TICKS {
            return ns;
        }
        let measured = ticks.wrapping_sub(self.base.ticks).max(1);
        let rate = (((ns - self.base.ns) as u128) << SCALE) / u128::from(measured);
        let earlier = std::mem::replace(&mut self.rate, rate as u64);
        // The two part ways when the machine sleeps, or is moved to other hardware.
        let is_steady = self.rate.abs_diff(earlier) < earlier / 64;
        if is_steady {
            self.reach = MAX_TICKS.min(measured / SHARE);
        }
        if !is_steady || measured >= MAX_TICKS * SHARE * 8 {
            self.base = self.latest;
        }
        ns
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_to_the_clock_and_never_falls() {
        let (mut stopwatch, mut last) = (Stopwatch::new(), 0);
        for _ in 0..200_000 {
            let (before, now, after) = (raw_ns(), stopwatch.now(), raw_ns());
            assert!((before - 5000..after + 5000).contains(&now) && now >= last);
            last = now;
        }
    }

    #[test]
    fn the_counter_is_not_used_after_a_jump_or_an_interrupted_reading() {
        let mut stopwatch = Stopwatch::default();
        let mut reach_at = |ticks: u64, taken, ns| {
            let ticks = (1 << 40) + ticks;
            assert_eq!(stopwatch.set(ticks, ns, ticks + taken), ns);
            stopwatch.reach
        };
        let reaches = [1, 2, 3].map(|ms| reach_at(ms * 3_000_000, 0, ms as i64 * 1_000_000));
        assert_eq!(reaches, [0, 0, 750_000]);
        assert_eq!(reach_at(12_000_000, 9000, 4_000_000), 0);
        assert_eq!(reach_at(15_000_000, 0, 5_000_000), MAX_TICKS);
        assert_eq!(reach_at(18_000_000, 0, 9_000_000), 0);
        assert_eq!(reach_at(18_003_000, 0, 9_001_000), 0);
        assert_eq!(reach_at(100, 0, 10_000_000), 0);
    }
}
